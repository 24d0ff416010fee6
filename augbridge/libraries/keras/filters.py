"""Blurs, noise and erasing, to and from `keras.layers`."""

from typing import Any

import numpy as np

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, scaled
from augbridge.libraries.calls import Call
from augbridge.libraries.keras.tables import EXPORTS, IMPORTS, in_range, layer, rate
from augbridge.libraries.matches import Match, anywhere, mapped, stock
from augbridge.libraries.reader import Reader, stays_uniform
from augbridge.ops import Op

_DARK_RIM = "it takes the outside for black, which marks the rim"


@EXPORTS.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    factor = mapped(op.factor, lambda sharpness: min(sharpness / 2, 1.0))
    match = stock(layer("RandomSharpness", factor=factor, value_range=frame.value_range))
    match = match.always_applied(op).but(bounds(op.factor)[1] > 2, "it stops at a factor of 2")
    return match.but(True, _DARK_RIM)


@IMPORTS.of("RandomSharpness")
def _read_sharpness(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    reader.defect(True, _DARK_RIM)
    return in_range(reader, value_range, ops.Sharpness(scaled(factor, 2)))


@EXPORTS.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    low, high = mapped(op.sigma, lambda sigma: max(sigma, 0.01))
    kernel = {"kernel_size": 2 * op.radius + 1, "sigma": (min(low, 1.0), high)}
    match = stock(layer("RandomGaussianBlur", factor=(op.p, op.p), **kernel, value_range=frame.value_range))
    return match.but(True, "it draws once a batch, and darkens the rim")


@IMPORTS.of("RandomGaussianBlur")
def _read_blur(reader: Reader, factor: Pair, kernel_size: Pair, sigma: Pair, value_range: Pair) -> list[Op]:
    reader.defect(True, _DARK_RIM)
    reader.differs(min(kernel_size) < 6 * sigma[1], "kernel_size cuts its kernel short")
    return in_range(reader, value_range, *reader.gated([ops.GaussianBlur(sigma)], rate(factor)))


@EXPORTS.of(ops.GaussianNoise)
def _gaussian_noise(op: ops.GaussianNoise, frame: Frame) -> Match:
    low, high = op.value_range(frame)
    noise = layer("GaussianNoise", stddev=sum(bounds(op.std)) / 2)
    match = stock(layer("Rescaling", scale=1 / (high - low)), noise, layer("Rescaling", scale=high - low))
    return match.always_applied(op).but(True, "it has one deviation, and does not clip")


def _erasing(op: ops.Cutout | ops.RandomErasing, frame: Frame, scale: Pair) -> Call:
    fill = None if op.fill_value == "noise" else op.fill_value
    box = {"scale": scale, "fill_value": fill}
    return layer("RandomErasing", factor=(op.p, op.p), **box, value_range=frame.value_range)


@EXPORTS.of(ops.Cutout)
def _cutout(op: ops.Cutout, frame: Frame) -> Match:
    sides = op.height or op.size
    erasing = _erasing(op, frame, mapped(sides, lambda side: side**2))
    match = stock(erasing).drawn_as(sides, lambda side: side**2, "the square of each side")
    match = match.but((op.width or op.size) != sides, "its width and height share one range")
    match = match.but(op.fill_value == "noise", "its noise is half black")
    match = match.but(frame.value_range is None, "it clips the fill to 0..255")
    return match.but(not anywhere(op), "it puts the box anywhere")


@EXPORTS.of(ops.RandomErasing)
def _random_erasing(op: ops.RandomErasing, frame: Frame) -> Match:
    made = _erasing(op, frame, bounds(op.area))
    return stock(made).but(True, "it draws the square of each side, not an area and an aspect")


@IMPORTS.of("RandomErasing")
def _read_erasing(reader: Reader, factor: Pair, scale: Pair, fill_value: Any, value_range: Pair) -> list[Op]:
    reader.defect(fill_value is None, "its noise is half black")
    reader.differs(fill_value is not None and len(set(np.ravel(fill_value))) > 1, "it fills with a colour")
    reader.differs(not stays_uniform(scale, np.sqrt), "it draws the square of each side, far from uniformly")
    fill: Any = "noise" if fill_value is None else float(np.clip(np.ravel(fill_value)[0], *value_range))
    return reader.gated([ops.Cutout(scaled(np.sqrt(scale)), fill_value=fill)], rate(factor))

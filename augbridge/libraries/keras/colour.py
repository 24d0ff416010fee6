"""Colours, tones and normalisation, to and from `keras.layers`."""

from typing import Any

import numpy as np

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.optional import require
from augbridge.core.ranges import Pair, bounds, is_number, scaled, tidy
from augbridge.libraries.calls import Call
from augbridge.libraries.keras.tables import EXPORTS, IMPORTS, either_way, in_range, layer, rate
from augbridge.libraries.matches import Match, is_symmetric, mapped, nothing, reach, stock
from augbridge.libraries.reader import Reader, normalizing, stays_uniform
from augbridge.ops import Op

_OF_WEIGHTS = [f"{a}_{b}" for a in ("beta", "gamma") for b in ("initializer", "regularizer", "constraint")]
JITTER = ("brightness_factor", "contrast_factor", "saturation_factor", "hue_factor")

IMPORTS.fixed("Identity", made=[])


@EXPORTS.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    factor = op.offset or mapped(op.gain, lambda gain: min((gain - 1) / 2, 1.0))
    match = stock(layer("RandomBrightness", factor=factor, value_range=frame.value_range))
    return match.always_applied(op).but(op.gain, "it adds an offset instead of multiplying")


@IMPORTS.of("RandomBrightness")
def _read_brightness(reader: Reader, factor: Any, value_range: Pair) -> list[Op]:
    return in_range(reader, value_range, ops.Brightness(offset=either_way(factor)))


def contrast_about_channels(op: ops.Contrast, frame: Frame, made: Call) -> Match:
    luma = op.pivot == "luma" and frame.channels != 1
    return stock(made).always_applied(op).but(luma, "it pivots on each channel's mean, not on the luma")


@EXPORTS.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    low, high = bounds(op.factor)
    down, up = tidy(1 - low), tidy(high - 1)
    # Keras reads (a, b) as 1 - a to 1 + b, but sorts the pair first.
    factor = (down, up) if down <= up else (down, down)
    made = layer("RandomContrast", factor=factor, value_range=frame.value_range)
    match = contrast_about_channels(op, frame, made).noting("a pair, because a number only raises contrast")
    return match.but(down > up, "its range cannot reach further down than up")


@IMPORTS.of("RandomContrast")
def _read_contrast(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (0, number).
    down, up = (factor[1], factor[1]) if reader.intent and factor[0] == 0 else factor
    return in_range(reader, value_range, ops.Contrast(scaled((-down, up), bias=1)))


def hsv_saturation(op: ops.Saturation, frame: Frame, **options: Any) -> Match:
    def to_factor(gain: Any) -> Any:
        return gain / (1 + gain)

    match = stock(layer("RandomSaturation", factor=mapped(op.factor, to_factor), **options))
    match = match.always_applied(op).drawn_as(op.factor, to_factor, "factor / (1 + factor)")
    return match.but(op.value_range(frame)[0] != 0, "it takes 0 for black")


@EXPORTS.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    if op.model == "hsv":
        match = hsv_saturation(op, frame, value_range=(0.0, 1.0))
        return match.noting("value_range=(0, 1), because the layer clips saturation to it, not pixels")
    low, high = mapped(op.factor, lambda factor: 1 - factor)
    made = layer("RandomColorDegeneration", factor=(low, max(high, -1.0)), value_range=frame.value_range)
    return stock(made).always_applied(op).but(high < -1, "its range must begin at 2 or below")


def read_hsv_saturation(reader: Reader, factor: Pair) -> list[Op]:
    def gain(value: Any) -> Any:
        return value / (1 - value)

    reader.differs(factor[0] < 0, "a negative factor gives the opposite colours")
    uneven = factor[1] >= 1 or not stays_uniform(factor, gain)
    reader.differs(uneven, "it draws factor / (1 - factor), far from uniformly")
    reader.defect(not reader.frame.value_range or reader.frame.value_range[0] != 0, "it takes 0 for black")
    return [ops.Saturation(scaled(map(gain, factor)), model="hsv")]


@IMPORTS.of("RandomSaturation")
def _read_saturation(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (-number, number), and documented as (0, number).
    factor = (max(factor[0], 0), factor[1]) if reader.intent else factor
    clips = tuple(value_range) == (0, 1) or (factor[1] <= 0.5 and value_range[0] <= 0 and value_range[1] >= 1)
    reader.defect(not clips, "it lets saturation pass 1, which gives negative values")
    return read_hsv_saturation(reader, factor)


@IMPORTS.of("RandomColorDegeneration")
def _read_degeneration(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (-number, number), and documented as (0, number).
    factor = (0, factor[1]) if reader.intent and factor[0] == -factor[1] else factor
    return in_range(reader, value_range, ops.Saturation(scaled(factor, -1, 1)))


@EXPORTS.of(ops.Hue)
def _hue(op: ops.Hue, frame: Frame) -> Match:
    match = stock(layer("RandomHue", factor=(0.0, reach(op.degrees) / 180), value_range=frame.value_range))
    return match.always_applied(op).but(not is_symmetric(op.degrees), "it turns either way at random")


@IMPORTS.of("RandomHue")
def _read_hue(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    # It draws a size from the range, and then a sign.
    low, high = scaled(factor, 180)
    if low > 0:
        made = reader.one_of([[ops.Hue((low, high))], [ops.Hue((-high, -low))]], [1, 1])
    else:
        reader.differs(low not in (0, -high), "its range reaches further one way than the other")
        made = [ops.Hue((-high, high))] if high > 0 else []
    return in_range(reader, value_range, *made)


@IMPORTS.of("RandomColorJitter", also=("value_range", *JITTER))
def read_jitter(reader: Reader) -> list[Op]:
    """It holds a layer for each factor that it was given."""
    names = [name.removesuffix("_factor") for name in JITTER if reader.arguments[name] is not None]
    return reader.in_order([getattr(reader.step, f"random_{name}") for name in names])


@EXPORTS.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    if op.channels:
        return nothing("its layer keeps three channels")
    return stock(layer("RandomGrayscale", factor=op.p)).but(op.p == 1, "it is off outside training")


@IMPORTS.of("RandomGrayscale")
def _read_grayscale(reader: Reader, factor: float) -> list[Op]:
    # On its own with p=1, the op would also run outside training.
    return [ops.Group(ops.Grayscale())] if factor == 1 else reader.gated([ops.Grayscale()], factor)


@EXPORTS.of(ops.Invert)
def _invert(op: ops.Invert, frame: Frame) -> Match:
    match = stock(layer("RandomInvert", factor=(op.p, op.p), value_range=frame.value_range))
    return match.but(op.value_range(frame)[0] != 0, "it takes 0 for black")


@IMPORTS.of("RandomInvert")
def _read_invert(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    reader.defect(value_range[0] != 0, "it takes 0 for black")
    return in_range(reader, value_range, *reader.gated([ops.Invert()], rate(factor)))


@EXPORTS.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    low, high = bounds(op.threshold)
    match = stock(layer("Solarization", threshold_factor=(0.0, high), value_range=frame.value_range))
    return match.always_applied(op).but(low, "its threshold always ranges from black")


def solarizing(reader: Reader, addition: Pair, threshold: Pair, value_range: Pair) -> list[Op]:
    """`addition` and `threshold` are in levels of 255."""
    added = [ops.Brightness(offset=scaled(addition, 1 / 255))] if any(addition) else []
    return in_range(reader, value_range, *added, ops.Solarize(scaled(threshold, 1 / 255)))


@IMPORTS.of("Solarization")
def _read_solarize(
    reader: Reader, addition_factor: Pair, threshold_factor: Pair, value_range: Pair
) -> list[Op]:
    def levels(factor: Pair) -> Pair:
        return factor[0] * (255 if reader.intent else 1), factor[1] * 255

    return solarizing(reader, levels(addition_factor), levels(threshold_factor), value_range)


def truncating(match: Match, frame: Frame) -> Match:
    """For layers that cast to whole levels, where rescaling can leave a level a hair short."""
    return match.but(frame.value_range != (0, 255), "it rounds rescaled values down")


@EXPORTS.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    fewest, most = bounds(op.bits)
    factor = fewest, most + (fewest < most)
    match = stock(layer("RandomPosterization", factor=factor, value_range=frame.value_range))
    return truncating(match.always_applied(op).noting("its upper bound is exclusive", fewest < most), frame)


@IMPORTS.of("RandomPosterization")
def read_posterization(reader: Reader, factor: Pair, value_range: Pair) -> list[Op]:
    fewest, most = factor
    reader.defect(tuple(value_range) != (0, 255), "it rounds rescaled values down")
    bits = (fewest, most - (fewest < most)) if not reader.intent else (most if fewest == 1 else fewest, most)
    return in_range(reader, value_range, ops.Posterize(bits))


@EXPORTS.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    match = stock(layer("AutoContrast", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it also runs outside training")


@IMPORTS.of("AutoContrast")
def _read_auto_contrast(reader: Reader, value_range: Pair) -> list[Op]:
    reader.defect(True, "it also runs outside training")
    return in_range(reader, value_range, ops.AutoContrast())


@EXPORTS.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    match = stock(layer("Equalization", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it pools one histogram over the whole batch")


@IMPORTS.of("Equalization")
def _read_equalization(reader: Reader, value_range: Pair, bins: int) -> list[Op]:
    reader.differs(bins != 256, f"its histogram has {bins} bins")
    reader.defect(True, "its formula or its histogram is not that of Equalize")
    return in_range(reader, value_range, ops.Equalize())


@EXPORTS.of(ops.CLAHE)
def _clahe(op: ops.CLAHE, frame: Frame) -> Match:
    settings = {"clip_limit": sum(bounds(op.limit)) / 2, "tile_grid_size": (op.tiles, op.tiles)}
    made = layer("ContrastLimitedAdaptiveHistogramEqualization", value_range=frame.value_range, **settings)
    return stock(made).always_applied(op).but(True, "it has one limit, and equalises each channel")


@EXPORTS.of(ops.Rescale, ops.Normalize)
def _linear_units(op: ops.Rescale | ops.Normalize, frame: Frame) -> Match:
    if isinstance(op, ops.Rescale):
        return stock(layer("Rescaling", scale=op.scale, offset=op.offset or None))
    gain, bias = op.coefficients()
    # A `Normalization` with given statistics fails inside a `Pipeline`.
    scale, offset = (list(each) if len(gain) > 1 else each[0] for each in (gain, bias))
    return stock(layer("Rescaling", scale=scale, offset=offset))


@IMPORTS.of("Rescaling")
def _read_rescaling(reader: Reader, scale: Any, offset: Any) -> list[Op]:
    if is_number(scale) and is_number(offset):
        return [] if (scale, offset) == (1, 0) else [ops.Rescale(scale, offset)]
    by_channel = max(np.ndim(scale), np.ndim(offset)) <= 1 and np.min(scale) > 0
    reader.differs(not by_channel, "it is no positive scale a channel")
    return [normalizing(-np.divide(offset, scale), np.divide(1, scale))]


@IMPORTS.of("Normalization")
def _read_normalization(reader: Reader, axis: Any, mean: Any, variance: Any, invert: bool) -> list[Op]:
    reader.differs(tuple(axis) not in ((), (-1,), (3,)), "its statistics are not one a channel")
    if mean is None and not has_statistics(reader.step):
        return [ops.Normalize()] if reader.intent else []
    keras = require("keras")
    if mean is None:
        mean, variance = map(keras.ops.convert_to_numpy, (reader.step.mean, reader.step.variance))
    mean, std = np.ravel(mean), np.maximum(np.sqrt(np.ravel(variance)), keras.config.epsilon())
    return [normalizing(-mean / std, 1 / std) if invert else normalizing(mean, std)]


def has_statistics(step: Any) -> bool:
    if step.input_mean is not None or not step.built:
        return step.input_mean is not None
    some = require("keras").ops.any
    return bool(some(step.mean != 0) or some(step.variance != 1))


@EXPORTS.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    match = stock(layer("LayerNormalization", axis=(1, 2, 3), epsilon=1e-12, center=False, scale=False))
    return match.but(True, "it takes batches alone, and runs in tf.data only on TensorFlow")


@IMPORTS.of("LayerNormalization", also=_OF_WEIGHTS)
def _read_layer_norm(reader: Reader, axis: Any, epsilon: float, center: bool, scale: bool) -> list[Op]:
    reader.differs(center or scale, "it has weights")
    low, high = reader.frame.value_range or (0, 1)
    reader.differs(sorted(np.ravel(axis) % 4) != [1, 2, 3], "it does not normalise over the whole image")
    reader.differs(epsilon > 1e-5 * (high - low) ** 2, "its epsilon is large enough to show")
    return [ops.Standardize()]

"""The warp, as gathers: the stock affine kernels do not compile under TensorFlow's XLA."""

import math
from typing import NamedTuple

from augbridge.core.arrays import Array, Size, Value, is_constant
from augbridge.core.frame import FillMode, Sampling
from augbridge.core.primitives import Box, Warp
from augbridge.engines.graph.namespaces import TensorNamespace

# Coordinates are multiples of one over this.
_SUBPIXELS = 2.0**16


class _Axis(NamedTuple):
    """One axis of the source: the window's place on it, and its full length."""

    start: Value
    length: Value
    side: Size


class _Tap(NamedTuple):
    index: Array
    weight: Array | None
    """None is 1."""


def warp(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    """Takes images of any dtype. A warp that only copies keeps it, and any other gives float32."""
    if step.antialias:
        return _shrink(xp, _shrink(xp, xp.floats(images), 1, step.size[0]), 2, step.size[1])
    if step.whole_pixels and step.stays_inside and step.matrix.is_axis_aligned:
        block = _fixed_block(step, images)
        if block is not None:
            return _flip(xp, _flip(xp, block, 1, step.matrix.yy), 2, step.matrix.xx)
    return _gather(xp, step, images)


def _fixed_block(step: Warp, images: Array) -> Array | None:
    """What a copy shows before its flips, if that is one slice for all samples."""
    height, width = images.shape[1:3]
    box = step.window or Box(0, 0, width, height)
    if not all(map(is_constant, (*box, *step.size))) or step.size != (box.height, box.width):
        return None
    return images[:, int(box.y) : int(box.y + box.height), int(box.x) : int(box.x + box.width)]


def _flip(xp: TensorNamespace, images: Array, axis: int, direction: Value) -> Array:
    if is_constant(direction):
        return images if direction > 0 else xp.flip(images, axis)
    return xp.select(xp.per_sample(direction) < 0.0, xp.flip(images, axis), images)


def _gather(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    window = step.window or Box(0.0, 0.0, xp.length(width), xp.length(height))
    left, top, across, down = (xp.per_sample(value, 3) for value in window)
    xx, xy, x0, yx, yy, y0 = (xp.per_sample(value, 3) for value in step.matrix)
    rows = (xp.floats(xp.arange(step.size[0])) + 0.5)[None, :, None]
    columns = (xp.floats(xp.arange(step.size[1])) + 0.5)[None, None, :]
    x, y = _coordinate(xp, x0, (xy, rows), (xx, columns)), _coordinate(xp, y0, (yy, rows), (yx, columns))
    x_taps = _taps(xp, step.sampling, x, _Axis(left, across, width))
    y_taps = _taps(xp, step.sampling, y, _Axis(top, down, height))
    pixels = xp.reshape(images, (count * height * width, channels))
    first_rows = xp.arange(count)[:, None, None] * height

    def read_row(row: Array) -> Array:
        starts = (first_rows + row) * width
        return _mix(xp, step.sampling, [xp.take(pixels, starts + tap.index) for tap in x_taps], x_taps)

    return _mix(xp, step.sampling, [read_row(tap.index) for tap in y_taps], y_taps)


def _coordinate(xp: TensorNamespace, offset: Value, *products: tuple[Value, Array]) -> Array:
    """`offset` plus the products, with the same bits wherever XLA computes it.

    XLA may compute a coordinate twice, for the index and for the weight, and fuse a multiply-add in only one
    of them. Where the two straddle a whole number, the pixel is wrong. Rounding each product rules that out.
    """
    terms = [
        (slope * _SUBPIXELS) * place for slope, place in products if not (is_constant(slope) and slope == 0)
    ]
    return sum((xp.floor(term) for term in terms), xp.floor(offset * _SUBPIXELS)) * (1 / _SUBPIXELS)


def _taps(xp: TensorNamespace, sampling: Sampling, point: Array, axis: _Axis) -> list[_Tap]:
    if sampling.interpolation == "nearest":
        return [_tap(xp, sampling.fill, xp.floor(point), None, axis)]
    before = xp.floor(point - 0.5)
    share = point - 0.5 - before
    return [
        _tap(xp, sampling.fill, before, 1.0 - share, axis),
        _tap(xp, sampling.fill, before + 1.0, share, axis),
    ]


def _tap(xp: TensorNamespace, fill: FillMode, place: Array, weight: Array | None, axis: _Axis) -> _Tap:
    if fill == "constant":
        weight = xp.where((place >= 0.0) & (place < axis.length), 1.0 if weight is None else weight, 0.0)
    # These limits are the edge fill. They also hold when a crop is too large, until its check fails.
    last = xp.clip(axis.start + axis.length, 1.0, xp.length(axis.side)) - 1.0
    index = xp.clip(_fold(xp, fill, place, axis.length) + axis.start, xp.maximum(axis.start, 0.0), last)
    return _Tap(xp.ints(index), None if weight is None else weight[..., None])


def _fold(xp: TensorNamespace, fill: FillMode, place: Array, length: Value) -> Array:
    """Bring a whole-numbered place into 0..length - 1, for the fills that repeat the image."""

    def modulo(period: Value) -> Array:
        return place - period * xp.floor((place + 0.5) * (1.0 / period))

    if fill == "wrap":
        return modulo(length)
    if fill == "reflect":
        return length - 0.5 - abs(modulo(2.0 * length) - (length - 0.5))
    if fill == "mirror":
        return length - 1.0 - abs(modulo(xp.maximum(2.0 * length - 2.0, 1.0)) - (length - 1.0))
    return place


def _mix(xp: TensorNamespace, sampling: Sampling, values: list[Array], taps: list[_Tap]) -> Array:
    """Interpolate along one axis."""
    if sampling.fill == "constant":
        weights = [tap.weight for tap in taps]
        terms = (xp.floats(value) * weight for value, weight in zip(values, weights, strict=True))
        return sum(terms, (1.0 - sum(weights[1:], weights[0])) * sampling.fill_value)
    if len(values) == 1:
        return values[0]
    before, after = map(xp.floats, values)
    return before + (after - before) * taps[1].weight


def _shrink(xp: TensorNamespace, images: Array, axis: int, size: Size) -> Array:
    """Resize one axis with a triangle filter as wide as the step between outputs."""
    length = xp.length(xp.shape(images)[axis])
    scale = length / xp.length(size)
    reach = max(scale, 1.0) if is_constant(scale) else xp.maximum(scale, 1.0)
    count = math.ceil(2 * reach) if is_constant(reach) else xp.size(-xp.floor(-2.0 * reach))
    centres = _coordinate(xp, -0.5, (scale, xp.floats(xp.arange(size))[:, None] + 0.5))
    places = xp.floor(centres - reach) + 1.0 + xp.floats(xp.arange(count))
    weights = xp.maximum(1.0 - abs(places - centres) / reach, 0.0)
    weights = xp.where((places >= 0.0) & (places < length), weights, 0.0)
    weights = weights / xp.sum(weights, 1)[:, None]
    taps = xp.take(images, xp.ints(xp.clip(places, 0.0, length - 1.0)), axis)
    return xp.sum(taps * weights[(..., *[None] * (3 - axis))], axis + 1)

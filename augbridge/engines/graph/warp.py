"""The warp, as gathers: the stock affine kernels do not compile under TensorFlow's XLA."""

import math
from typing import NamedTuple

from augbridge.core.arrays import Array, Size, Value, is_constant
from augbridge.core.frame import FillMode
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Warp
from augbridge.engines.graph.namespaces import TensorNamespace


class _Tap(NamedTuple):
    index: Array
    weight: Value


def warp(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    if step.antialias:
        return _shrink(xp, _shrink(xp, xp.floats(images), 1, step.size[0]), 2, step.size[1])
    count, height, width, channels = xp.shape(images)
    window = step.window or Box(0.0, 0.0, xp.length(width), xp.length(height))
    left, top, across, down = (xp.per_sample(value, 3) for value in window)
    rows, columns = (xp.floats(xp.arange(side)) + 0.5 for side in step.size)
    matrix = Matrix(*(xp.per_sample(value, 3) for value in step.matrix))
    x, y = matrix.point(columns[None, None, :], rows[None, :, None])
    x_taps, y_taps = _taps(xp, step, x, left, across, width), _taps(xp, step, y, top, down, height)
    pixels = xp.reshape(images, (count * height * width, channels))
    first_row = xp.arange(count)[:, None, None] * height
    result = seen = 0.0
    for row in y_taps:
        for column in x_taps:
            weight = row.weight * column.weight
            weight = weight if is_constant(weight) else weight[..., None]
            result += xp.floats(xp.take(pixels, (first_row + row.index) * width + column.index)) * weight
            seen += weight
    if step.sampling.fill == "constant":
        result += (1.0 - seen) * step.sampling.fill_value
    return result


def _taps(xp: TensorNamespace, step: Warp, point: Array, start: Value, length: Value, side: Size) -> list[_Tap]:
    fill = step.sampling.fill
    if step.sampling.interpolation == "nearest":
        places: list[tuple[Array, Value]] = [(xp.floor(point), 1.0)]
    else:
        before = xp.floor(point - 0.5)
        share = point - 0.5 - before
        places = [(before, 1.0 - share), (before + 1.0, share)]
    taps = []
    for place, weight in places:
        if fill == "constant":
            weight = xp.where((place >= 0.0) & (place < length), weight, 0.0)
        index = xp.clip(_fold(xp, fill, place, length) + start, 0.0, xp.length(side) - 1.0)
        taps.append(_Tap(xp.ints(index), weight))
    return taps


def _fold(xp: TensorNamespace, fill: FillMode, place: Array, length: Value) -> Array:
    """The pixel in 0..length - 1 that the fill shows at a whole-numbered place."""

    def modulo(period: Value) -> Array:
        return place - period * xp.floor((place + 0.5) * (1.0 / period))

    if fill == "wrap":
        return modulo(length)
    if fill == "reflect":
        return length - 0.5 - abs(modulo(2.0 * length) - (length - 0.5))
    if fill == "mirror":
        return length - 1.0 - abs(modulo(xp.maximum(2.0 * length - 2.0, 1.0)) - (length - 1.0))
    return xp.clip(place, 0.0, length - 1.0)


def _shrink(xp: TensorNamespace, images: Array, axis: int, size: Size) -> Array:
    """Resize one axis with a triangle filter as wide as the step between outputs."""
    length = xp.length(xp.shape(images)[axis])
    scale = length / xp.length(size)
    reach = max(scale, 1.0) if is_constant(scale) else xp.maximum(scale, 1.0)
    count = math.ceil(2 * reach) if is_constant(reach) else xp.size(-xp.floor(-2.0 * reach))
    centres = (xp.floats(xp.arange(size))[:, None] + 0.5) * scale - 0.5
    places = xp.floor(centres - reach) + 1.0 + xp.floats(xp.arange(count))
    weights = xp.maximum(1.0 - abs(places - centres) / reach, 0.0)
    weights = xp.where((places >= 0.0) & (places < length), weights, 0.0)
    weights = weights / xp.sum(weights, 1)[:, None]
    taps = xp.take(images, xp.ints(xp.clip(places, 0.0, length - 1.0)), axis)
    return xp.sum(taps * weights[(..., *[None] * (3 - axis))], axis + 1)

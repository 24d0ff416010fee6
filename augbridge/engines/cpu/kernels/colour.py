"""Kernels that change each pixel on its own. Those that clip have the two limits as their last values."""

import math
from typing import Any, NamedTuple

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.primitives import LUMA
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    clip,
    floor,
    magnitude,
    maximum,
    minimum,
    ramp,
    total,
    where,
)
from augbridge.engines.cpu.simd.memory import load, part, store, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, check, step_for
from augbridge.engines.cpu.tile import MEASURED, POINTWISE, Tile

_NO_CLIP = (-math.inf, math.inf)


def linear(step: Any, tile: Tile, layout: Any) -> None:
    planes, values, channels, count = tile.planes, tile.values, step.channels, tile.rows * step.width
    low, high = values[-2], values[-1]
    for c in range(channels):
        gain, bias = values[c], values[channels + c]
        for x in range(0, count, LANES):
            store(planes, c, x, clip(load(planes, c, x) * gain + bias, low, high))


def mix_rgb(step: Any, tile: Tile, layout: Any) -> None:
    planes, values, channels = tile.planes, tile.values, step.channels
    low, high = values[-2], values[-1]
    first = values[0], values[1], values[2]
    last = values[-5], values[-4], values[-3]
    middle = (values[3], values[4], values[5]) if channels == 3 else last
    for x in range(0, tile.rows * step.width, LANES):
        r, g, b = load(planes, 0, x), load(planes, 1, x), load(planes, 2, x)
        store(planes, 0, x, clip(r * first[0] + g * first[1] + b * first[2], low, high))
        if channels == 3:
            store(planes, 1, x, clip(r * middle[0] + g * middle[1] + b * middle[2], low, high))
            store(planes, 2, x, clip(r * last[0] + g * last[1] + b * last[2], low, high))


def mix_channels(step: Any, tile: Tile, layout: Any) -> None:
    planes, values, inputs = tile.planes, tile.values, step.source_channels
    for x in range(0, tile.rows * step.width, LANES):
        for c in range(inputs):
            store(tile.spare, c * LANES, load(planes, c, x))
        for row in range(step.channels):
            mixed = broadcast(0)
            for c in range(inputs):
                mixed += load(tile.spare, c * LANES) * values[row * inputs + c]
            store(planes, row, x, clip(mixed, values[-2], values[-1]))


def hsv(step: Any, tile: Tile, layout: Any) -> None:
    planes, turns, saturation, black = tile.planes, tile.values[0], tile.values[1], tile.values[2]
    for x in range(0, tile.rows * step.width, LANES):
        r, g, b = load(planes, 0, x), load(planes, 1, x), load(planes, 2, x)
        top = maximum(r, maximum(g, b))
        chroma = top - minimum(r, minimum(g, b))
        lean = where(top == r, g - b, where(top == g, b - r + chroma * 2, r - g + chroma * 4))
        hue = lean / maximum(chroma * 6, 1e-30) + turns
        sixths = (hue - floor(hue)) * 6
        chroma = minimum(chroma * saturation, top - black)
        store(planes, 0, x, top - chroma * clip(2 - magnitude(sixths - 3), 0, 1))
        store(planes, 1, x, top - chroma * clip(magnitude(sixths - 2) - 1, 0, 1))
        store(planes, 2, x, top - chroma * clip(magnitude(sixths - 4) - 1, 0, 1))


class _Moments(NamedTuple):
    """For each channel, the sum of its values and of their squares."""

    sums: np.ndarray
    squares: np.ndarray


@helper
def _moments(step: Any, tile: Tile) -> _Moments:
    both = view_as(tile.measures, np.float64)
    return _Moments(part(both, 0, step.channels), part(both, step.channels, step.channels))


def add_moments(step: Any, tile: Tile, layout: Any) -> None:
    planes, count, moments = tile.planes, tile.rows * step.source_width, _moments(step, tile)
    in_vectors = count & -LANES
    for c in range(step.source_channels):
        # Distances from one of the values keep float32 sums precise, and exact for a flat image.
        origin = np.float64(planes[c, 0])
        sums = where(ramp() < count - in_vectors, load(planes, c, in_vectors) - origin, 0)
        squares = sums * sums
        for x in range(0, in_vectors, LANES):
            distance = load(planes, c, x) - origin
            sums += distance
            squares += distance * distance
        earlier = (moments.sums[c], moments.squares[c]) if tile.top else (0.0, 0.0)
        moments.sums[c] = earlier[0] + total(sums) + count * origin
        moments.squares[c] = earlier[1] + total(squares) + origin * (2 * total(sums) + count * origin)


@helper
def _mean_luma(moments: _Moments, area: int) -> float:
    return (moments.sums[0] * LUMA[0] + moments.sums[1] * LUMA[1] + moments.sums[2] * LUMA[2]) / area


def stretch(step: Any, tile: Tile, layout: Any) -> None:
    planes, area, count = tile.planes, step.height * step.width, tile.rows * step.width
    factor, about_luma, low, high = tile.values[0], tile.values[1], tile.values[2], tile.values[3]
    moments = _moments(step, tile)
    for c in range(step.channels):
        pivot = _mean_luma(moments, area) if about_luma else moments.sums[c] / area
        for x in range(0, count, LANES):
            store(planes, c, x, clip((load(planes, c, x) - pivot) * factor + pivot, low, high))


def unit_variance(step: Any, tile: Tile, layout: Any) -> None:
    planes, size, count = tile.planes, step.height * step.width * step.channels, tile.rows * step.width
    moments, sums, squares = _moments(step, tile), 0.0, 0.0
    for c in range(step.channels):
        sums += moments.sums[c]
        squares += moments.squares[c]
    mean = sums / size
    scale = 1 / (math.sqrt(maximum(squares / size - mean * mean, 0)) + tile.values[0])
    for c in range(step.channels):
        for x in range(0, count, LANES):
            store(planes, c, x, (load(planes, c, x) - mean) * scale)


@step_for.register
def _linear_step(primitive: p.Linear, shape: ImageShape) -> Step:
    repeats = shape.channels if len(primitive.gain) == 1 else 1
    values = primitive.gain * repeats + primitive.bias * repeats
    check(primitive, shape, len(values) == 2 * shape.channels)
    neutral = (1.0,) * shape.channels + (0.0,) * shape.channels
    return Step(POINTWISE, linear, shape, (*values, *(primitive.clip or _NO_CLIP)), neutral)


@step_for.register
def _stretch_step(primitive: p.Stretch, shape: ImageShape) -> Step:
    check(primitive, shape, shape.channels == 3 or not primitive.luma)
    values = primitive.factor, primitive.luma, *primitive.clip
    return _with_moments(Step(MEASURED, stretch, shape, values, (1.0,)))


@step_for.register
def _colour_matrix_step(primitive: p.ColourMatrix, shape: ImageShape) -> Step:
    check(primitive, shape, {len(row) for row in primitive.rows} == {shape.channels})
    result = shape._replace(channels=len(primitive.rows))
    kernel = mix_rgb if shape.channels == 3 and result.channels in (1, 3) else mix_channels
    values = *(weight for row in primitive.rows for weight in row), *(primitive.clip or _NO_CLIP)
    identity = tuple(np.eye(shape.channels).flat) if result.channels == shape.channels else ()
    return Step(POINTWISE, kernel, result, values, identity)


@step_for.register
def _hsv_step(primitive: p.Hsv, shape: ImageShape) -> Step:
    check(primitive, shape, shape.channels == 3)
    values = primitive.turns, primitive.saturation, primitive.value_range[0]
    return Step(POINTWISE, hsv, shape, values, (0.0, 1.0))


@step_for.register
def _unit_variance_step(primitive: p.UnitVariance, shape: ImageShape) -> Step:
    return _with_moments(Step(MEASURED, unit_variance, shape, (primitive.epsilon,)))


def _with_moments(step: Step) -> Step:
    return step._replace(assistant=add_moments, room=4 * step.shape.channels)

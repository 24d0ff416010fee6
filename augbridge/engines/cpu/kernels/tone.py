"""Kernels that send each value through a curve. Their first two values are the value range."""

import math
from typing import Any, NamedTuple

import numpy as np

from augbridge.core import primitives as p
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    confine,
    floor,
    greatest,
    least,
    maximum,
    minimum,
    reinterpret,
    rounded,
    to_floats,
    truncate,
    where,
)
from augbridge.engines.cpu.simd.memory import load, store, store_where
from augbridge.engines.cpu.steps import ImageShape, Step, step_for
from augbridge.engines.cpu.tile import MEASURED, POINTWISE, Tile

LEVELS = 256
_MANTISSA_BITS = 23
_ROOT_OF_A_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
_LOG_SERIES = tuple(2 / math.log(2) / n for n in (1, 3, 5, 7))
_EXP_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(7))


class Scale(NamedTuple):
    low: float
    high: float
    levels_a_unit: float
    units_a_level: float


@helper
def scale_of(tile: Tile) -> Scale:
    low, high = tile.values[0], tile.values[1]
    return Scale(low, high, (LEVELS - 1) / (high - low), (high - low) / (LEVELS - 1))


@helper
def to_level(x: Any, scale: Scale) -> Any:
    """Safe as an index, whatever `x` is."""
    return confine(rounded((x - scale.low) * scale.levels_a_unit), 0, LEVELS - 1)


@helper
def from_level(level: Any, scale: Scale) -> Any:
    return minimum(level * scale.units_a_level + scale.low, scale.high)


@helper
def _log2(x: Any) -> Any:
    bits = reinterpret(x)
    exponent = (bits - _ROOT_OF_A_HALF) >> _MANTISSA_BITS
    near_one = reinterpret(bits - (exponent << _MANTISSA_BITS))
    t = (near_one - 1) / (near_one + 1)
    square, (a, b, c, d) = t * t, _LOG_SERIES
    return to_floats(exponent) + t * (a + square * (b + square * (c + square * d)))


@helper
def _exp2(x: Any) -> Any:
    """For -125 to 0."""
    whole, (a, b, c, d, e, f, g) = rounded(x), _EXP_SERIES
    t = x - whole
    near_one = a + t * (b + t * (c + t * (d + t * (e + t * (f + t * g)))))
    return reinterpret(reinterpret(near_one) + (truncate(whole) << _MANTISSA_BITS))


def power(step: Any, tile: Tile, layout: Any) -> None:
    planes, count = tile.planes, tile.rows * step.width
    low, width, exponent = tile.values[0], tile.values[1] - tile.values[0], tile.values[2]
    for c in range(step.channels):
        # Two short loops overlap their vectors better than a long one.
        for x in range(0, count, LANES):
            share = confine((load(planes, c, x) - low) * (1 / width), 0, 1)
            store(planes, c, x, where(share == 0, -math.inf, _log2(share) * exponent))
        for x in range(0, count, LANES):
            logarithm = load(planes, c, x)
            store(
                planes, c, x, where(logarithm < -100, low, _exp2(confine(logarithm, -100, 0)) * width + low)
            )


def fold(step: Any, tile: Tile, layout: Any) -> None:
    planes, both_ends, threshold = tile.planes, tile.values[0] + tile.values[1], tile.values[2]
    for c in range(step.channels):
        for x in range(0, tile.rows * step.width, LANES):
            value = load(planes, c, x)
            store_where(planes, c, x, value >= threshold, both_ends - value)


def quantize(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, size = tile.planes, scale_of(tile), tile.values[2]
    for c in range(step.channels):
        for x in range(0, tile.rows * step.width, LANES):
            level = to_level(load(planes, c, x), scale)
            store(planes, c, x, from_level(floor(level * (1 / size)) * size, scale))


def find_extremes(step: Any, tile: Tile, layout: Any) -> None:
    planes, extremes, count = tile.planes, tile.measures, tile.rows * step.width
    for c in range(step.channels):
        # Repeating one value fills the last pair of vectors.
        for x in range(count, count + 2 * LANES, LANES):
            store(planes, c, x, broadcast(planes[c, 0]))
        lows = broadcast(extremes[2 * c] if tile.top else math.inf)
        highs = broadcast(extremes[2 * c + 1] if tile.top else -math.inf)
        for x in range(0, count, 2 * LANES):
            first, second = load(planes, c, x), load(planes, c, x + LANES)
            lows, highs = minimum(minimum(first, second), lows), maximum(maximum(first, second), highs)
        extremes[2 * c], extremes[2 * c + 1] = least(lows), greatest(highs)


def full_range(step: Any, tile: Tile, layout: Any) -> None:
    planes, low, high = tile.planes, tile.values[0], tile.values[1]
    for c in range(step.channels):
        darkest, lightest = tile.measures[2 * c], tile.measures[2 * c + 1]
        gain = (high - low) / (lightest - darkest)
        for x in range(0, tile.rows * step.width if lightest > darkest else 0, LANES):
            store(planes, c, x, confine((load(planes, c, x) - darkest) * gain + low, low, high))


@step_for.register
def _power_step(primitive: p.Power, shape: ImageShape) -> Step:
    return Step(POINTWISE, power, shape, (*primitive.value_range, primitive.exponent))


@step_for.register
def _fold_step(primitive: p.Fold, shape: ImageShape) -> Step:
    return Step(POINTWISE, fold, shape, (*primitive.value_range, primitive.threshold))


@step_for.register
def _quantize_step(primitive: p.Quantize, shape: ImageShape) -> Step:
    return Step(POINTWISE, quantize, shape, (*primitive.value_range, primitive.step))


@step_for.register
def _full_range_step(primitive: p.FullRange, shape: ImageShape) -> Step:
    step = Step(MEASURED, full_range, shape, primitive.value_range)
    return step._replace(assistant=find_extremes, room=2 * shape.channels)

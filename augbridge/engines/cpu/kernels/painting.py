"""Kernels whose effect on a value depends on where it lies."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.arrays import Value
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.hashing import units_at
from augbridge.engines.cpu.simd.lanes import LANES, clip, confine, floor, maximum, ramp, truncate
from augbridge.engines.cpu.simd.memory import gather, load, store, store_where, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, step_for
from augbridge.engines.cpu.tile import POINTWISE, Tile

_UNITS = 2**16


@helper
def _key(value: float) -> int:
    return int(confine(value, 0, 2**30))


@cache
def normal_quantiles() -> np.ndarray:
    """Of each value that `pixel_units` can give."""
    lower = np.array(
        [*map(NormalDist().inv_cdf, ((np.arange(_UNITS // 2) + 0.5) / _UNITS).tolist())], np.float32
    )
    return np.concatenate([lower, -lower[::-1]])


def noise(step: Any, tile: Tile, layout: Any) -> None:
    planes, values, channels, count = tile.planes, tile.values, step.channels, tile.rows * step.width
    key, deviation, low, high = _key(values[0]), values[1], values[2], values[3]
    picks = view_as(tile.spare, np.int32)
    for c in range(channels):
        places = truncate(ramp()) * channels + (tile.top * step.width * channels + c)
        for x in range(0, count, LANES):
            store(picks, x, truncate(confine(units_at(key, places) * _UNITS, 0, _UNITS - 1)))
            places += LANES * channels
        for x in range(0, count, LANES):
            store(
                planes,
                c,
                x,
                clip(load(planes, c, x) + gather(tile.table, picks, x, 0) * deviation, low, high),
            )


@helper
def box_in(step: Any, tile: Tile) -> tuple[Any, int, int]:
    """The tile's rows in the box that the values begin with, and the box's left and right."""
    width, x, y, height = tile.values[0], tile.values[1], tile.values[2] - tile.top, tile.values[3]
    rows = range(int(confine(y, 0, tile.rows)), int(confine(y + height, 0, tile.rows)))
    return rows, int(confine(x, 0, step.width)), int(confine(x + width, 0, step.width))


def erase(step: Any, tile: Tile, layout: Any) -> None:
    planes, paint, (rows, left, right) = tile.planes, tile.values[4], box_in(step, tile)
    for row in rows:
        for c in range(step.channels):
            for x in range(left, right, LANES):
                at = row * step.width + x
                store_where(planes, c, at, ramp() < right - x, paint)


def scramble(step: Any, tile: Tile, layout: Any) -> None:
    planes, channels, (rows, left, right) = tile.planes, step.channels, box_in(step, tile)
    key, low, high = _key(tile.values[4]), tile.values[5], tile.values[6]
    for row in rows:
        for c in range(channels):
            for x in range(left, right, LANES):
                at = row * step.width + x
                places = truncate(ramp()) * channels + ((tile.top * step.width + at) * channels + c)
                paint = units_at(key, places) * (high - low) + low
                store_where(planes, c, at, ramp() < right - x, paint)


def lattice(step: Any, tile: Tile, layout: Any) -> None:
    planes, values, phases = tile.planes, tile.values, tile.spare
    xx, yx, side, paint = values[0], values[3], values[6], values[7]
    for row in range(tile.rows):
        y, centres = tile.top + row + 0.5, ramp() + 0.5
        u0, v0 = values[1] * y + values[2], values[4] * y + values[5]
        for x in range(0, step.width, LANES):
            u, v = centres * xx + u0, centres * yx + v0
            store(phases, row * step.width + x, maximum(u - floor(u), v - floor(v)))
            centres += LANES
    for c in range(step.channels):
        for x in range(0, tile.rows * step.width, LANES):
            store_where(planes, c, x, load(phases, x) < side, paint)


@step_for.register
def _erase_step(primitive: p.Erase, shape: ImageShape) -> Step:
    return Step(POINTWISE, erase, shape, (*box_values(primitive.box), primitive.value), (0.0,))


@step_for.register
def _noise_step(primitive: p.Noise, shape: ImageShape) -> Step:
    values = primitive.key, primitive.deviation, *primitive.clip
    return Step(POINTWISE, noise, shape, values, table=normal_quantiles())


@step_for.register
def _scramble_step(primitive: p.Scramble, shape: ImageShape) -> Step:
    values = *box_values(primitive.box), primitive.key, *primitive.value_range
    return Step(POINTWISE, scramble, shape, values, (0.0,))


@step_for.register
def _lattice_step(primitive: p.Lattice, shape: ImageShape) -> Step:
    return Step(POINTWISE, lattice, shape, (*primitive.matrix, primitive.side, primitive.value))


def box_values(box: p.Box) -> tuple[Value, ...]:
    """The width comes first, so that a step can name 0 as neutral."""
    return box.width, box.x, box.y, box.height

"""Readers that sample the image at the points which their assistant has located."""

from typing import Any

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.points import (
    CONSTANT,
    FILL,
    WRAP,
    Axis,
    X,
    Y,
    axis_of,
    fill_in,
    pair_at,
    pixel_at,
)
from augbridge.engines.cpu.simd.lanes import LANES, confine, floor, minimum, truncate, where
from augbridge.engines.cpu.simd.memory import (
    gather,
    gather_pairs,
    gather_pairs_back,
    group_size,
    load,
    pixels_of,
    prefetch,
    store,
)
from augbridge.engines.cpu.tile import Tile

_FAR = 2**12


@helper
def _cover(step: Any, tile: Tile, u: Axis, v: Axis) -> None:
    if tile.values[FILL] == CONSTANT:
        for x in range(0, tile.rows * step.width, LANES):
            fill_in(step, tile, x, load(u.coverage, x) * load(v.coverage, x))


@helper
def _axes(step: Any, tile: Tile) -> tuple[Axis, Axis]:
    return axis_of(step, tile, np.intp(X)), axis_of(step, tile, np.intp(Y))


@helper
def _drift(tile: Tile, axis: int) -> int:
    """How far along an axis the source points move in two tiles."""
    return int(confine(tile.values[3 * axis + 1] * 2 * tile.rows, -_FAR, _FAR))


def bilinear(step: Any, tile: Tile, layout: Any) -> None:
    """For images of at least 2x2 pixels whose channels move at once, and any fill but `wrap`."""
    image, planes, count = pixels_of(tile.source, layout), tile.planes, tile.rows * step.width
    u, v = _axes(step, tile)
    offsets, channels = u.offsets, group_size(layout)
    stride = step.source_width * channels
    for x in range(0, count, LANES):
        (left, across), (top, down) = pair_at(u, x), pair_at(v, x)
        store(u.points, x, across)
        store(v.points, x, down)
        store(offsets, x, truncate(top) * stride + truncate(left) * channels)
    # A slanted path through the image is one that the CPU cannot foresee.
    ahead = _drift(tile, np.intp(Y)) * stride + _drift(tile, np.intp(X)) * channels
    for x in range(0, count, LANES):
        prefetch(image, offsets[x] + ahead)
        above = gather_pairs(image, offsets, x, 0, layout)
        below = gather_pairs_back(image, offsets, x, stride, layout)
        across, down = load(u.points, x), load(v.points, x)
        for c in range(channels):
            upper = above[c] + (above[channels + c] - above[c]) * across
            lower = below[c] + (below[channels + c] - below[c]) * across
            store(planes, c, x, upper + (lower - upper) * down)
    _cover(step, tile, u, v)


@helper
def _neighbours(axis: Axis, x: int, wraps: bool, stride: int) -> tuple[Any, Any, Any]:
    """The offsets of the pixels on either side of each point, and the second's weight."""
    point = confine(load(axis.points, x), 0, axis.length if wraps else axis.length - 1)
    before = minimum(floor(point), axis.length - 1)
    after = where(before == axis.length - 1, 0 if wraps else axis.length - 1, before + 1)
    return (truncate(before) + axis.start) * stride, (truncate(after) + axis.start) * stride, point - before


def bilinear_anywhere(step: Any, tile: Tile, layout: Any) -> None:
    """Reads each of the four neighbours on its own, so it takes any image and fill."""
    image, channels, wraps = pixels_of(tile.source, layout), step.channels, tile.values[FILL] == WRAP
    u, v = _axes(step, tile)
    offsets = u.offsets
    for x in range(0, tile.rows * step.width, LANES):
        left, right, across = _neighbours(u, x, wraps, channels)
        top, bottom, down = _neighbours(v, x, wraps, step.source_width * channels)
        store(offsets, 0, top + left)
        store(offsets, LANES, top + right)
        store(offsets, 2 * LANES, bottom + left)
        store(offsets, 3 * LANES, bottom + right)
        for c in range(channels):
            upper, lower = gather(image, offsets, 0, c), gather(image, offsets, 2 * LANES, c)
            upper += (gather(image, offsets, LANES, c) - upper) * across
            lower += (gather(image, offsets, 3 * LANES, c) - lower) * across
            store(tile.planes, c, x, upper + (lower - upper) * down)
    _cover(step, tile, u, v)


def nearest(step: Any, tile: Tile, layout: Any) -> None:
    image, planes, count = pixels_of(tile.source, layout), tile.planes, tile.rows * step.width
    u, v = _axes(step, tile)
    offsets, channels, source_width = u.offsets, step.channels, step.source_width
    for x in range(0, count, LANES):
        store(offsets, x, (pixel_at(v, x) * source_width + pixel_at(u, x)) * channels)
    for x in range(0, count, LANES):
        for c in range(channels):
            store(planes, c, x, gather(image, offsets, x, c))
    _cover(step, tile, u, v)

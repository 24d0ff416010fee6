"""Readers for a warp. Each finds the source point of every pixel, folds it into the window, and samples.

Their values are the matrix, the window, the fill's number and the fill's value.
"""

from typing import Any, NamedTuple

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.lanes import (
    LANES,
    backwards,
    confine,
    every,
    floor,
    magnitude,
    maximum,
    minimum,
    ramp,
    truncate,
    where,
)
from augbridge.engines.cpu.memory import (
    gather,
    gather_squares,
    group_size,
    load,
    load_pixels,
    part,
    pixels_of,
    store,
    view_as,
)
from augbridge.engines.cpu.tile import Tile

FILLS = ("constant", "edge", "reflect", "mirror", "wrap")
_CONSTANT, _EDGE, _REFLECT, _MIRROR, _WRAP = range(len(FILLS))
_WINDOW, _FILL, _FILL_VALUE = 6, 10, 11
SPARE_PLANES = 4


class Axis(NamedTuple):
    """Where the tile's pixels lie along one axis of the window, whose pixel centres are whole numbers."""

    points: np.ndarray
    start: int
    length: int


@helper
def _window(values: np.ndarray, axis: int, full: int) -> tuple[int, int]:
    start = int(confine(values[_WINDOW + axis], 0, full - 1))
    return start, int(confine(values[_WINDOW + 2 + axis], 1, full - start))


@helper
def _locate(step: Any, tile: Tile, nearest: bool) -> tuple[Axis, Axis, np.ndarray, np.ndarray]:
    """Both axes after the fill, the share of each pixel that a constant fill leaves, and room for offsets."""
    values, width, pitch, fill = tile.values, step.width, tile.planes.shape[1], int(tile.values[_FILL])
    coverage, count = part(tile.spare, 2 * pitch, pitch), tile.rows * width
    left, window_width = _window(values, 0, step.source_width)
    top, window_height = _window(values, 1, step.source_height)
    for axis in range(2):
        points, length = part(tile.spare, axis * pitch, pitch), window_height if axis else window_width
        across, down, shift = values[3 * axis], values[3 * axis + 1], values[3 * axis + 2]
        for row in range(tile.rows):
            origin = down * (tile.top + row + 0.5) + shift - (0.0 if nearest else 0.5)
            columns = ramp() + 0.5
            for x in range(row * width, (row + 1) * width, LANES):
                point = columns * across + origin
                store(points, x, floor(point) if nearest else point)
                columns += LANES
        if fill == _CONSTANT:
            for x in range(0, count, LANES):
                share = confine(minimum(load(points, x) + 1, length - load(points, x)), 0, 1)
                store(coverage, x, share * load(coverage, x) if axis else share)
        elif fill == _WRAP:
            for x in range(0, count, LANES):
                store(points, x, load(points, x) - floor(load(points, x) / length) * length)
        elif fill != _EDGE:
            # Both repeat about an axis: the window's edge for reflect, its first pixel for mirror.
            margin, period = (0.5, 2 * length) if fill == _REFLECT else (0.0, maximum(2 * length - 2, 1))
            for x in range(0, count, LANES):
                point = load(points, x) + margin
                store(points, x, magnitude(point - floor(point * (1 / period) + 0.5) * period) - margin)
    return (
        Axis(part(tile.spare, 0, pitch), left, window_width),
        Axis(part(tile.spare, pitch, pitch), top, window_height),
        coverage,
        view_as(part(tile.spare, 3 * pitch, pitch), np.int32),
    )


@helper
def _cover(step: Any, tile: Tile, coverage: np.ndarray) -> None:
    if tile.values[_FILL] == _CONSTANT:
        planes, value, count = tile.planes, tile.values[_FILL_VALUE], tile.rows * step.width
        for c in range(step.channels):
            for x in range(0, count, LANES):
                share, sample = load(coverage, x), load(planes, c, x)
                store(planes, c, x, where(share == 1, sample, (sample - value) * share + value))


def bilinear(step: Any, tile: Tile, layout: Any) -> None:
    """For images of at least 2x2 pixels whose channels move at once, and any fill but `wrap`."""
    image, planes, count = pixels_of(tile.image, layout), tile.planes, tile.rows * step.width
    u, v, coverage, offsets = _locate(step, tile, False)
    channels, source_width = group_size(layout), step.source_width
    # The last pixel is read as the far end of the pair before it.
    last_left, last_top = maximum(u.length - 2, -u.start), maximum(v.length - 2, -v.start)
    corner = v.start * source_width + u.start
    for x in range(0, count, LANES):
        column = confine(load(u.points, x), 0, u.length - 1)
        row = confine(load(v.points, x), 0, v.length - 1)
        left, top = minimum(floor(column), last_left), minimum(floor(row), last_top)
        store(u.points, x, column - left)
        store(v.points, x, row - top)
        store(offsets, x, (truncate(top) * source_width + truncate(left) + corner) * channels)
    for x in range(0, count, LANES):
        square = gather_squares(image, offsets, x, source_width * channels, layout)
        across, down = load(u.points, x), load(v.points, x)
        for c in range(channels):
            upper = square[c] + (square[channels + c] - square[c]) * across
            lower = square[2 * channels + c] + (square[3 * channels + c] - square[2 * channels + c]) * across
            store(planes, c, x, upper + (lower - upper) * down)
    _cover(step, tile, coverage)


@helper
def _neighbours(axis: Axis, x: int, wraps: bool, stride: int) -> tuple[Any, Any, Any]:
    """The offsets of the pixels on either side of each point, and the second's weight."""
    point = confine(load(axis.points, x), 0, axis.length if wraps else axis.length - 1)
    before = minimum(floor(point), axis.length - 1)
    after = where(before == axis.length - 1, 0 if wraps else axis.length - 1, before + 1)
    return (truncate(before) + axis.start) * stride, (truncate(after) + axis.start) * stride, point - before


def bilinear_anywhere(step: Any, tile: Tile, layout: Any) -> None:
    """Reads each of the four neighbours on its own, so it takes any image and fill."""
    image, channels, wraps = pixels_of(tile.image, layout), step.channels, tile.values[_FILL] == _WRAP
    u, v, coverage, offsets = _locate(step, tile, False)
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
    _cover(step, tile, coverage)


@helper
def _copy_rows(step: Any, tile: Tile, layout: Any) -> bool:
    """Do the tile if it is made of whole runs of source rows, as after a crop or a flip."""
    image, planes, values, width = pixels_of(tile.image, layout), tile.planes, tile.values, step.width
    group, across, down = group_size(layout), values[0], values[4]
    if step.channels != group or width < LANES or abs(across) != 1 or values[1] != 0 or values[3] != 0:
        return False
    left, window_width = _window(values, 0, step.source_width)
    top, window_height = _window(values, 1, step.source_height)
    leftmost = values[2] + (0.5 if across > 0 else 0.5 - width)
    if not 0 <= leftmost < window_width - width + 1:
        return False
    for row in range(tile.rows):
        y = down * (tile.top + row + 0.5) + values[5]
        if not 0 <= y < window_height:
            return False
        start = (top + int(y)) * step.source_width + left + int(leftmost)
        for block in range(0, width, LANES):
            x = minimum(block, width - LANES)
            pixels = load_pixels(image, (start + x) * group, layout)
            for c in range(group):
                if across > 0:
                    store(planes, c, row * width + x, pixels[c])
                else:
                    store(planes, c, (row + 1) * width - LANES - x, backwards(pixels[c]))
    return True


def nearest(step: Any, tile: Tile, layout: Any) -> None:
    if _copy_rows(step, tile, layout):
        return
    image, planes, count = pixels_of(tile.image, layout), tile.planes, tile.rows * step.width
    u, v, coverage, offsets = _locate(step, tile, True)
    channels, source_width = step.channels, step.source_width
    group, corner = group_size(layout), v.start * source_width + u.start
    for x in range(0, count, LANES):
        column = truncate(confine(load(u.points, x), 0, u.length - 1))
        row = truncate(confine(load(v.points, x), 0, v.length - 1))
        store(offsets, x, (row * source_width + column + corner) * channels)
    for x in range(0, count, LANES):
        if channels == group and every(load(offsets, x) == truncate(ramp()) * group + offsets[x]):
            pixels = load_pixels(image, offsets[x], layout)
            for c in range(group):
                store(planes, c, x, pixels[c])
        else:
            for c in range(channels):
                store(planes, c, x, gather(image, offsets, x, c))
    _cover(step, tile, coverage)

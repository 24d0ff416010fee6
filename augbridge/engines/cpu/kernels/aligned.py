"""Kernels for a warp whose matrix is axis-aligned, so that all rows read the same columns.

Those for the nearest pixel also take a matrix that swaps the axes.
"""

from typing import Any

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.points import (
    CONSTANT,
    FILL,
    SPARE_PLANES,
    Axis,
    X,
    Y,
    axis_of,
    fill_in,
    fill_to_copy,
    locate_lines,
    pair_at,
    pixel_at,
)
from augbridge.engines.cpu.simd.lanes import LANES, backwards, every, maximum, minimum, ramp, truncate, where
from augbridge.engines.cpu.simd.memory import (
    CACHE_LINE,
    gather,
    gather_pairs,
    gather_pairs_back,
    group_size,
    load,
    load_pixels,
    move_line,
    move_pixel,
    move_pixels,
    move_pixels_backwards,
    part,
    pixels_of,
    prefetch,
    store,
    unsigned,
    view_as,
)
from augbridge.engines.cpu.tile import Tile

LINES = 2
"""How many resampled source rows `bilinear` keeps."""
# Going down this many source rows at a time keeps them in the cache for the next column.
_STRIP = 32
# How far ahead kernels prefetch, and from what length a run is copied by whole cache lines.
_ROWS_AHEAD, _BYTES_AHEAD, _LONG_RUN_BYTES = 4, 8192, 2 * CACHE_LINE


@helper
def _cover(step: Any, tile: Tile, u: Axis, v: Axis) -> None:
    if tile.values[FILL] == CONSTANT:
        for row in range(tile.rows):
            for x in range(0, step.width, LANES):
                coverage = load(u.coverage, x) * v.coverage[tile.top + row]
                # A vector that overhangs the row must leave the next one as it is.
                fill_in(step, tile, row * step.width + x, where(ramp() < step.width - x, coverage, 1))


@helper
def _ahead(step: Any, v: Axis, y: int, rows: int) -> int:
    """From row `y` to one that is read soon. Kernels prefetch it, as the CPU cannot foresee the jump."""
    return v.offsets[minimum(y + rows, step.height - 1)] - v.offsets[y]


def bilinear(step: Any, tile: Tile, layout: Any) -> None:
    """Resamples each source row once, then blends rows. It takes the images that `warp.bilinear` takes."""
    image, planes, width = pixels_of(tile.source, layout), tile.planes, step.width
    channels, pitch = group_size(layout), planes.shape[1]
    u, v = axis_of(step, tile, np.intp(X)), axis_of(step, tile, np.intp(Y))
    if tile.top == 0:
        for number in range(2):
            axis = locate_lines(step, tile, number, number, False)
            for x in range(0, step.height if number == Y else width, LANES):
                first, weight = pair_at(axis, x)
                store(axis.points, x, weight)
                store(axis.offsets, x, truncate(first) * (1 if number == Y else channels))
    lines = part(tile.spare, SPARE_PLANES * pitch, LINES * channels, pitch)
    stride = step.source_width * channels
    for y in range(tile.top, tile.top + tile.rows):
        top, ahead = v.offsets[y], _ahead(step, v, y, np.intp(_ROWS_AHEAD))
        for line in range(top, top + LINES):
            if y > 0 and 0 <= line - v.offsets[y - 1] < LINES:
                continue
            for x in range(0, width, LANES):
                prefetch(image, (line + ahead) * stride + u.offsets[unsigned(x)])
                if line:
                    pair = gather_pairs_back(image, u.offsets, x, line * stride, layout)
                else:
                    pair = gather_pairs(image, u.offsets, x, 0, layout)
                across = load(u.points, x)
                for c in range(channels):
                    store(
                        lines, (line & 1) * channels + c, x, pair[c] + (pair[channels + c] - pair[c]) * across
                    )
        down, at = v.points[y], (y - tile.top) * width
        above, below = (top & 1) * channels, (~top & 1) * channels
        for x in range(0, width, LANES):
            for c in range(channels):
                upper = load(lines, above + c, x)
                store(planes, c, at + x, upper + (load(lines, below + c, x) - upper) * down)
    _cover(step, tile, u, v)


@helper
def _swaps_axes(tile: Tile) -> bool:
    return tile.values[0] == 0 and tile.values[1] != 0


@helper
def _locate_nearest(step: Any, tile: Tile, layout: Any) -> tuple[Axis, Axis, np.ndarray]:
    """Gives each column and row its offset, and finds the runs.

    A run is whole vectors of columns that lie side by side in the source too. The entry at its first column
    is its length, negative if it goes from right to left, and 0 for a vector that is part of none.
    """
    swap, group = np.intp(_swaps_axes(tile)), group_size(layout)
    u, v = axis_of(step, tile, X ^ swap), axis_of(step, tile, Y ^ swap)
    runs = view_as(u.points, np.int32)
    if tile.top == 0:
        for along in range(2):
            axis = locate_lines(step, tile, along ^ swap, along, True)
            stride = step.channels * (step.source_width if along ^ swap == Y else 1)
            for x in range(0, step.height if along == Y else step.width, LANES):
                store(axis.offsets, x, pixel_at(axis, x) * stride)
        in_vectors = step.width & -LANES
        runs[in_vectors] = 0
        for x in range(in_vectors - LANES, -1, -LANES):
            runs[x], direction = 0, 1 if u.offsets[x + 1] > u.offsets[x] else -1
            is_covered = tile.values[FILL] != CONSTANT or every(load(u.coverage, x) == 1)
            is_run = every(
                load(u.offsets, x) == truncate(ramp()) * (direction * step.channels) + u.offsets[x]
            )
            if is_covered and is_run and (step.channels == group or direction > 0):
                rest = runs[x + LANES]
                goes_on = (
                    rest * direction > 0
                    and u.offsets[x + LANES] - u.offsets[x] == direction * step.channels * LANES
                )
                runs[x] = direction * LANES + (rest if goes_on else 0)
    return u, v, runs


def nearest(step: Any, tile: Tile, layout: Any) -> None:
    image, planes, width, channels = pixels_of(tile.source, layout), tile.planes, step.width, step.channels
    (u, v, runs), group = _locate_nearest(step, tile, layout), group_size(layout)
    for row in range(tile.rows):
        start, x = v.offsets[tile.top + row], 0
        while x < width:
            run, origin, at = runs[x] if channels == group else 0, start + u.offsets[x], row * width + x
            for i in range(0, run, LANES):
                pixels = load_pixels(image, origin + i * group, layout)
                for c in range(group):
                    store(planes, c, at + i, pixels[c])
            for i in range(0, -run, LANES):
                pixels = load_pixels(image, origin - (i + LANES - 1) * group, layout)
                for c in range(group):
                    store(planes, c, at + i, backwards(pixels[c]))
            if run == 0:
                for c in range(channels):
                    store(planes, c, at, gather(image, u.offsets, x, start + c))
            x += maximum(abs(run), LANES)
    _cover(step, tile, u, v)


@helper
def _copy_run(tile: Tile, to: int, start: int, length: int, ahead: int) -> None:
    """All are in bytes. The last line overlaps the one before it."""
    source, target = tile.source, tile.target
    for i in range(0, length - CACHE_LINE, CACHE_LINE):
        prefetch(source, start + ahead + i)
        move_line(target, to + i, source, start + i)
    prefetch(source, start + ahead + length - 1)
    move_line(target, to + length - CACHE_LINE, source, start + length - CACHE_LINE)


@helper
def _copy_swapped(step: Any, tile: Tile, u: Axis, v: Axis, layout: Any) -> None:
    """For a quarter turn with no fill, whose pixels move one by one."""
    image, target, group = pixels_of(tile.source, layout), pixels_of(tile.target, layout), group_size(layout)
    height, width, in_vectors = step.height, step.width, step.width & -LANES
    for left in range(0, width, _STRIP):
        for y in range(height):
            start, at = v.offsets[y], y * width * group
            for x in range(left, minimum(left + _STRIP, in_vectors), LANES):
                for i in range(LANES):
                    move_pixel(
                        target, at + (x + i) * group, image, start + u.offsets[unsigned(x + i)], layout
                    )
            for x in range(in_vectors, width if left + _STRIP >= width else 0):
                move_pixel(target, at + x * group, image, start + u.offsets[unsigned(x)], layout)


def copy(step: Any, tile: Tile, layout: Any) -> None:
    """`nearest`, straight from the source to a target of the same dtype, so that no value changes."""
    image, target, width = pixels_of(tile.source, layout), pixels_of(tile.target, layout), step.width
    (u, v, runs), group, channels = _locate_nearest(step, tile, layout), group_size(layout), step.channels
    fills, value, size = tile.values[FILL] == CONSTANT, fill_to_copy(tile, layout), image.itemsize
    if _swaps_axes(tile) and channels == group and not fills:
        _copy_swapped(step, tile, u, v, layout)
        return
    rows_ahead, long_run = _BYTES_AHEAD // (width * channels * size) + 1, _LONG_RUN_BYTES // (channels * size)
    for y in range(step.height):
        start, x, is_outside = v.offsets[y], 0, fills and v.coverage[y] == 0
        while x < width:
            run, origin = 0 if is_outside else runs[unsigned(x)], start + u.offsets[unsigned(x)]
            at, rest = (y * width + x) * channels, minimum(width - x, LANES)
            if run > long_run:
                ahead = _ahead(step, v, y, rows_ahead)
                _copy_run(tile, at * size, origin * size, run * channels * size, ahead * size)
            elif run:
                for i in range(0, run * channels, LANES * group):
                    move_pixels(target, at + i, image, origin + i, layout)
                for i in range(0, -run, LANES):
                    move_pixels_backwards(
                        target, at + i * group, image, origin - (i + LANES - 1) * group, layout
                    )
            elif rest == LANES and channels == group and not fills:
                for i in range(LANES):
                    move_pixel(target, at + i * group, image, start + u.offsets[unsigned(x + i)], layout)
            else:
                for i in range(rest):
                    origin = start + u.offsets[unsigned(x + i)]
                    is_fill = is_outside or (fills and u.coverage[unsigned(x + i)] == 0)
                    for c in range(group if group > 1 else channels):
                        target[unsigned(at + i * channels + c)] = (
                            value if is_fill else image[unsigned(origin + c)]
                        )
            x += maximum(abs(run), LANES)

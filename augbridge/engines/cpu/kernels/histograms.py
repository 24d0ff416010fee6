"""Equalisation, of the whole image and cell by cell. Each histogram turns into a curve in its own place."""

from typing import Any, NamedTuple

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.primitives import LUMA
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.points import list_mirrored
from augbridge.engines.cpu.kernels.tone import LEVELS, Scale, from_level, scale_of, to_level
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    confine,
    floor,
    maximum,
    minimum,
    ramp,
    rounded,
    to_floats,
    total,
    truncate,
)
from augbridge.engines.cpu.simd.memory import gather, load, part, store, store_where, unsigned, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, check, step_for
from augbridge.engines.cpu.tile import MEASURED, Tile

COPIES = 4
"""Neighbours often share a level. Counting them in separate histograms spares the CPU a wait."""


@helper
def _clear(counts: np.ndarray) -> None:
    for i in range(0, len(counts), LANES):
        store(counts, i, truncate(broadcast(0)))


def count(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, pixels = tile.planes, scale_of(tile), tile.rows * step.width
    bins, copies = view_as(tile.spare, np.int32), truncate(ramp() - floor(ramp() / COPIES) * COPIES) * LEVELS
    for c in range(step.channels):
        curve = part(tile.measures, c * COPIES * LEVELS, COPIES * LEVELS)
        counts = view_as(curve, np.int32)
        if tile.top == 0:
            _clear(counts)
        for x in range(0, pixels, LANES):
            store(bins, x, truncate(to_level(load(planes, c, x), scale)) + copies)
        for x in range(0, pixels & -LANES, LANES):
            for lane in range(LANES):
                counts[unsigned(bins[unsigned(x + lane)])] += 1
        for x in range(pixels & -LANES, pixels):
            counts[unsigned(bins[unsigned(x)])] += 1
        if tile.top + tile.rows == step.height:
            _flatten(counts, curve, step.height * step.width, scale)


@helper
def _flatten(counts: np.ndarray, curve: np.ndarray, area: int, scale: Scale) -> None:
    darkest = so_far = 0
    for level in range(LEVELS):
        for copy in range(COPIES):
            so_far += counts[copy * LEVELS + level]
        darkest = darkest or so_far
        counts[level] = so_far - darkest
    gain = np.float32(LEVELS - 1) / np.float32(area - darkest)
    for level in range(0, LEVELS, LANES):
        flat = ramp() + level if darkest == area else rounded(to_floats(load(counts, level)) * gain)
        store(curve, level, from_level(flat, scale))


def equalize(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, pixels = tile.planes, scale_of(tile), tile.rows * step.width
    levels = view_as(tile.spare, np.int32)
    for c in range(step.channels):
        for x in range(0, pixels, LANES):
            store(levels, x, truncate(to_level(load(planes, c, x), scale)))
        curve = part(tile.measures, c * COPIES * LEVELS, LEVELS)
        for x in range(0, pixels, LANES):
            store(planes, c, x, gather(curve, levels, x, 0))


class _Grid(NamedTuple):
    cells: int
    """Along each side."""
    height: int
    width: int
    """Of a cell."""
    curves: np.ndarray
    levels: np.ndarray
    """Of the whole image."""
    rows: np.ndarray
    columns: np.ndarray
    """The source of each row and column, once the image is padded to whole cells."""


@helper
def _grid(step: Any, tile: Tile, channel: int) -> _Grid:
    cells = int(tile.values[3])
    # OpenCV pads both axes if either does not divide.
    pads = step.height % cells != 0 or step.width % cells != 0
    height, width = step.height // cells + pads, step.width // cells + pads
    curves, words = cells * cells * LEVELS, (step.height * step.width + LANES) // 4 + 1
    start, sources = cells * (height + width) + channel * (curves + words), view_as(tile.measures, np.int32)
    levels = view_as(part(tile.measures, start + curves, words), np.uint8)
    rows, columns = part(sources, 0, cells * height), part(sources, cells * height, cells * width)
    return _Grid(cells, height, width, part(tile.measures, start, curves), levels, rows, columns)


def count_locally(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, is_rgb = tile.planes, scale_of(tile), step.channels == 3
    for c in range(1 if is_rgb else step.channels):
        grid = _grid(step, tile, c)
        for x in range(0, tile.rows * step.width, LANES):
            level = to_level(load(planes, c, x), scale)
            if is_rgb:
                green, blue = to_level(load(planes, 1, x), scale), to_level(load(planes, 2, x), scale)
                level = level * LUMA[0] + green * LUMA[1] + blue * LUMA[2]
            store(grid.levels, tile.top * step.width + x, level)
        if tile.top + tile.rows == step.height:
            list_mirrored(grid.rows, np.intp(0), step.height)
            list_mirrored(grid.columns, np.intp(0), step.width)
            for row in range(grid.cells):
                _count_cells(grid, row, step.width)
                for cell in range(row * grid.cells, (row + 1) * grid.cells):
                    _limit(part(grid.curves, cell * LEVELS, LEVELS), grid.height * grid.width, tile.values[2])


@helper
def _count_cells(grid: _Grid, row: int, width: int) -> None:
    counts = view_as(part(grid.curves, row * grid.cells * LEVELS, grid.cells * LEVELS), np.int32)
    columns = grid.columns
    _clear(counts)
    for y in range(row * grid.height, (row + 1) * grid.height):
        line = part(grid.levels, grid.rows[y] * width, width)
        # Going from cell to cell keeps equal levels apart.
        for first in range(grid.width):
            for cell in range(grid.cells):
                level = line[unsigned(columns[unsigned(first + cell * grid.width)])]
                counts[unsigned(cell * LEVELS + level)] += 1


@helper
def _limit(curve: np.ndarray, area: int, limit: float) -> None:
    """Cut the histogram's peaks, deal them out evenly, and sum it up."""
    counts, most = view_as(curve, np.int32), int(confine(np.floor(limit * area / LEVELS), 1, area))
    kept = truncate(broadcast(0))
    for level in range(0, LEVELS, LANES):
        cut = minimum(load(counts, level), most)
        store(counts, level, cut)
        kept += cut
    excess = maximum(area - int(total(to_floats(kept))), 0)
    each, rest = excess // LEVELS, excess % LEVELS
    gap = LEVELS // maximum(rest, 1)
    for i in range(rest):
        counts[unsigned(i * gap)] += 1
    so_far = 0
    for level in range(LEVELS):
        so_far += counts[level] + each
        counts[level] = so_far
    gain = np.float32(LEVELS - 1) / np.float32(area)
    for level in range(0, LEVELS, LANES):
        store(curve, level, rounded(to_floats(load(counts, level)) * gain))


def equalize_locally(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, is_rgb, width = tile.planes, scale_of(tile), step.channels == 3, step.width
    offsets = view_as(tile.spare, np.int32)
    for c in range(1 if is_rgb else step.channels):
        grid = _grid(step, tile, c)
        last, stride = grid.cells - 1, grid.cells * LEVELS
        for row in range(tile.rows):
            position = (tile.top + row) / grid.height - 0.5
            above, below = (
                int(confine(position, 0, last)) * stride,
                int(confine(position + 1, 0, last)) * stride,
            )
            down = position - np.floor(position)
            for x in range(0, width, LANES):
                level, at = load(grid.levels, (tile.top + row) * width + x), row * width + x
                across = (ramp() + x) * (1 / grid.width) - 0.5
                before = floor(across)
                across -= before
                store(offsets, 0, truncate(confine(before, 0, last) * LEVELS + level))
                store(offsets, LANES, truncate(confine(before + 1, 0, last) * LEVELS + level))
                upper, lower = gather(grid.curves, offsets, 0, above), gather(grid.curves, offsets, 0, below)
                upper += (gather(grid.curves, offsets, LANES, above) - upper) * across
                lower += (gather(grid.curves, offsets, LANES, below) - lower) * across
                change = rounded(upper + (lower - upper) * down) - level
                for k in range(c, 3 if is_rgb else c + 1):
                    # A vector that overhangs the row must leave the next one as it is.
                    changed = from_level(
                        confine(to_level(load(planes, k, at), scale) + change, 0, LEVELS - 1), scale
                    )
                    store_where(planes, k, at, ramp() < width - x, changed)


@step_for.register
def _equalization_step(primitive: p.Equalization, shape: ImageShape) -> Step:
    step = Step(MEASURED, equalize, shape, primitive.value_range)
    return step._replace(assistant=count, room=COPIES * LEVELS * shape.channels)


@step_for.register
def _local_equalization_step(primitive: p.LocalEqualization, shape: ImageShape) -> Step:
    check(primitive, shape, primitive.tiles > 0)
    values = *primitive.value_range, primitive.limit, primitive.tiles
    grids, padded_sides = (
        1 if shape.channels == 3 else shape.channels,
        shape.height + shape.width + 2 * primitive.tiles,
    )
    room = padded_sides + grids * (primitive.tiles**2 * LEVELS + (shape.height * shape.width + LANES) / 4 + 1)
    return Step(MEASURED, equalize_locally, shape, values, assistant=count_locally, room=room)

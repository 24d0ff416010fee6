"""Where a warp reads: each pixel's source point, folded into the window by the fill.

A warp's values are its matrix, the margins that its window leaves (left, top, right, bottom), the fill's
number, the fill's value and whether it samples the nearest pixel. Those of its own follow.
"""

from typing import Any, NamedTuple

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    confine,
    every,
    floor,
    magnitude,
    maximum,
    minimum,
    ramp,
    truncate,
)
from augbridge.engines.cpu.simd.memory import gather, load, part, pixels_of, store, store_where, view_as
from augbridge.engines.cpu.tile import Tile

FILLS = ("constant", "edge", "reflect", "mirror", "wrap")
CONSTANT, EDGE, REFLECT, MIRROR, WRAP = range(len(FILLS))
WINDOW, FILL, FILL_VALUE, NEAREST, OWN = 6, 10, 11, 12, 13
X, Y = 0, 1
SPARE_PLANES = 6
"""The two axes take this much of a tile's spare room."""


class Axis(NamedTuple):
    """One axis of the window, on which the centres of pixels are whole numbers."""

    start: int
    length: int
    points: np.ndarray
    coverage: np.ndarray
    """The share of each point that a constant fill leaves to the image."""
    offsets: np.ndarray
    """Room for the sampler."""


@helper
def axis_of(step: Any, tile: Tile, number: int) -> Axis:
    full, pitch = step.source_height if number == Y else step.source_width, tile.planes.shape[1]
    start = int(confine(tile.values[WINDOW + number], 0, full - 1))
    length = int(confine(full - start - tile.values[WINDOW + 2 + number], 1, full - start))
    first = 3 * number * pitch
    points, coverage = part(tile.spare, first, pitch), part(tile.spare, first + pitch, pitch)
    return Axis(
        start, length, points, coverage, view_as(part(tile.spare, first + 2 * pitch, pitch), np.int32)
    )


@helper
def _line(points: np.ndarray, first: int, count: int, slope: float, origin: float, nearest: bool) -> None:
    centres, origin = ramp() + 0.5, origin if nearest else origin - 0.5
    for x in range(first, first + count, LANES):
        point = centres * slope + origin
        store(points, x, floor(point) if nearest else point)
        centres += LANES


@helper
def _fold(axis: Axis, count: int, fill: float) -> None:
    """What this leaves beyond the outermost centres is the sampler's to confine."""
    points, length = axis.points, axis.length
    if fill == CONSTANT:
        for x in range(0, count, LANES):
            store(axis.coverage, x, confine(minimum(load(points, x) + 1, length - load(points, x)), 0, 1))
    elif fill == WRAP:
        for x in range(0, count, LANES):
            store(points, x, load(points, x) - floor(load(points, x) / length) * length)
    elif fill != EDGE:
        # Both repeat about an axis: the window's edge for reflect, its first pixel for mirror.
        margin, period = (0.5, 2 * length) if fill == REFLECT else (0.0, maximum(2 * length - 2, 1))
        for x in range(0, count, LANES):
            point = load(points, x) + margin
            store(points, x, magnitude(point - floor(point * (1 / period) + 0.5) * period) - margin)


@helper
def _settle(step: Any, tile: Tile, axis: Axis, row: int, x: int, point: Any) -> None:
    """Store a point that is measured from the window's corner."""
    store(axis.points, row * step.width + x, floor(point) if tile.values[NEAREST] else point - 0.5)


def affine(step: Any, tile: Tile, layout: Any) -> None:
    """This and the next two assist a sampler, and give it a point for each pixel of the tile."""
    values, width, nearest = tile.values, step.width, tile.values[NEAREST] != 0
    for number in range(2):
        axis = axis_of(step, tile, number)
        across, down, shift = values[3 * number], values[3 * number + 1], values[3 * number + 2]
        for row in range(tile.rows):
            _line(axis.points, row * width, width, across, down * (tile.top + row + 0.5) + shift, nearest)
        _fold(axis, tile.rows * width, values[FILL])


def perspective(step: Any, tile: Tile, layout: Any) -> None:
    values, wx, wy = tile.values, tile.values[OWN], tile.values[OWN + 1]
    for number in range(2):
        axis = axis_of(step, tile, number)
        across, down, shift = values[3 * number], values[3 * number + 1], values[3 * number + 2]
        for row in range(tile.rows):
            y, centres = tile.top + row + 0.5, ramp() + 0.5
            for x in range(0, step.width, LANES):
                point = (centres * across + (down * y + shift)) / (centres * wx + (wy * y + 1))
                _settle(step, tile, axis, row, x, point)
                centres += LANES
        _fold(axis, tile.rows * step.width, values[FILL])


@helper
def _cell(centres: Any, side: int, nodes: int, smooth: float) -> tuple[Any, Any]:
    """The node before each point, and the weight of the next."""
    position = centres * ((nodes - 1) / side)
    first = confine(floor(position), 0, nodes - 2)
    t = position - first
    return truncate(first), t * t * (3 - 2 * t) if smooth else t


def displaced(step: Any, tile: Tile, layout: Any) -> None:
    """Its own values are whether to smooth, the grid's rows and columns, and the nodes of dx and dy."""
    values, width, u = tile.values, step.width, axis_of(step, tile, np.intp(X))
    smooth, rows, columns = values[OWN], int(values[OWN + 1]), int(values[OWN + 2])
    # Each row of nodes, spread over the columns of the image.
    lines = part(tile.spare, SPARE_PLANES * tile.planes.shape[1], 2 * rows, width + LANES)
    for x in range(0, width if tile.top == 0 else 0, LANES):
        first, weight = _cell(ramp() + (x + 0.5), width, columns, smooth)
        store(u.offsets, 0, first)
        for line in range(2 * rows):
            nodes = OWN + 3 + line * columns
            left, right = gather(values, u.offsets, 0, nodes), gather(values, u.offsets, 0, nodes + 1)
            store(lines, line, x, left + (right - left) * weight)
    for row in range(0, tile.rows, LANES):
        first, weight = _cell(ramp() + (tile.top + row + 0.5), step.height, rows, smooth)
        store(u.offsets, row, first)
        store(tile.planes, 0, row, weight)
    for number in range(2):
        axis = axis_of(step, tile, number)
        for row in range(tile.rows):
            line, down = number * rows + u.offsets[row], tile.planes[0, row]
            centres = broadcast(tile.top + row + 0.5) if number == Y else ramp() + 0.5
            for x in range(0, width, LANES):
                above, below = load(lines, line, x), load(lines, line + 1, x)
                _settle(step, tile, axis, row, x, centres + (above + (below - above) * down))
                centres += 0 if number == Y else LANES
        _fold(axis, tile.rows * width, values[FILL])


@helper
def locate_lines(step: Any, tile: Tile, number: int, along: int, nearest: bool) -> Axis:
    """For a source axis that runs `along` one of the result's: a point for each column, or each row."""
    axis, count = axis_of(step, tile, number), step.height if along == Y else step.width
    slope, origin = tile.values[3 * number + along], np.float64(tile.values[3 * number + 2])
    _line(axis.points, np.intp(0), count, slope, origin, nearest)
    _fold(axis, count, tile.values[FILL])
    return axis


@helper
def pixel_at(axis: Axis, x: int) -> Any:
    """The pixels of the image that nearest points name."""
    return truncate(confine(load(axis.points, x), 0, axis.length - 1)) + axis.start


@helper
def pair_at(axis: Axis, x: int) -> tuple[Any, Any]:
    """The first of two neighbouring pixels in the image, and the second's weight.

    The window's last pixel is read as the far end of the pair before it.
    """
    point = confine(load(axis.points, x), 0, axis.length - 1)
    before = minimum(floor(point), maximum(axis.length - 2, -axis.start))
    return before + axis.start, point - before


@helper
def fill_in(step: Any, tile: Tile, x: int, coverage: Any) -> None:
    """Blend a vector of each plane with the constant fill."""
    if not every(coverage == 1):
        planes, value = tile.planes, tile.values[FILL_VALUE]
        for c in range(step.channels):
            store_where(planes, c, x, coverage < 1, (load(planes, c, x) - value) * coverage + value)


@helper
def fill_to_copy(tile: Tile, layout: Any) -> Any:
    """The constant fill in the image's own dtype, which a copier has as its table."""
    return pixels_of(view_as(tile.table, np.uint8), layout)[0]


@helper
def list_mirrored(sources: np.ndarray, first: int, length: int) -> None:
    """The pixel that a `mirror` fill shows at each place of an axis, from the `first` on."""
    period = maximum(2 * length - 2, 1)
    for i in range(len(sources)):
        place = abs(first + i)
        if place >= length:
            place %= period
        sources[i] = place if place < length else period - place

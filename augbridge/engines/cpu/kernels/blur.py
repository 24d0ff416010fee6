"""Readers that correlate the image with weights, over a mirrored rim.

The rows within reach wait in a ring, so that each is read once. The table holds the filter's side.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.arrays import Value
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.points import list_mirrored
from augbridge.engines.cpu.kernels.transfer import split
from augbridge.engines.cpu.simd.lanes import LANES, broadcast, minimum
from augbridge.engines.cpu.simd.memory import load, part, pixels_of, store, unsigned, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, check, step_for
from augbridge.engines.cpu.tile import READER, Kernel, Tile

# Four sums at once keep the multiplier busy.
_AT_ONCE = 4 * LANES


class _Ring(NamedTuple):
    radius: int
    places: np.ndarray
    """Where the ring holds each row, from -radius on."""
    columns: np.ndarray
    """The source of each column, from -radius on."""
    pitch: int
    lines: np.ndarray
    """For each place, and one to spare before them, a line for each channel."""
    weights: np.ndarray
    """Those that are not 0, with the `rows` and `shifts` at which they lie."""
    rows: np.ndarray
    shifts: np.ndarray
    starts: np.ndarray
    """Room for the line that each weight applies to."""


@helper
def _ring(step: Any, tile: Tile) -> _Ring:
    spare, most, reach = tile.spare, len(tile.values), view_as(tile.table, np.int32)[0] - 1
    weights, words, count = part(spare, 0, most), view_as(spare, np.int32), 0
    for i in range(most):
        if tile.values[i] != 0:
            if tile.top == 0:
                weights[count] = tile.values[i]
                words[most + count], words[2 * most + count] = i // (reach + 1), i % (reach + 1)
            count += 1
    places = part(words, 4 * most, step.height + reach)
    columns = part(words, 4 * most + len(places), step.width + reach)
    if tile.top == 0:
        list_mirrored(places, -reach // 2, step.height)
        list_mirrored(columns, -reach // 2, step.width)
        for y in range(len(places)):
            places[y] %= reach + 1
    aligned = (4 * most + len(places) + len(columns) + _AT_ONCE) & -_AT_ONCE
    return _Ring(
        reach // 2,
        places,
        columns,
        (step.width + reach + 2 * _AT_ONCE) & -_AT_ONCE,
        part(spare, aligned, len(spare) - aligned),
        part(weights, 0, count),
        part(words, most, count),
        part(words, 2 * most, count),
        part(words, 3 * most, count),
    )


@helper
def _read_row(step: Any, tile: Tile, ring: _Ring, y: int, start: int, layout: Any) -> None:
    radius, width = ring.radius, step.width
    inner = part(ring.lines, start + radius, step.channels, ring.pitch)
    split(pixels_of(tile.source, layout), y * width, width, step.channels, inner, layout)
    for c in range(step.channels):
        line = part(ring.lines, start + c * ring.pitch, ring.pitch)
        for x in range(radius):
            left, right = unsigned(x), unsigned(radius + width + x)
            line[left], line[right] = (
                inner[c, unsigned(ring.columns[left])],
                inner[c, unsigned(ring.columns[right])],
            )


@helper
def _weigh(ring: _Ring, starts: np.ndarray, first: int, width: int, target: np.ndarray, to: int) -> None:
    lines = ring.lines
    for x in range(0, width, _AT_ONCE):
        a = b = c = d = broadcast(0)
        for tap in range(len(starts)):
            weight, at = ring.weights[tap], starts[tap] + first + x
            a += load(lines, at) * weight
            b += load(lines, at + LANES) * weight
            c += load(lines, at + 2 * LANES) * weight
            d += load(lines, at + 3 * LANES) * weight
        store(target, to + x, a)
        store(target, to + x + LANES, b)
        store(target, to + x + 2 * LANES, c)
        store(target, to + x + 3 * LANES, d)


@helper
def _new_rows(step: Any, ring: _Ring, y: int) -> Any:
    """Those that come within reach at row `y`."""
    return range(y + ring.radius if y else 0, minimum(y + ring.radius + 1, step.height))


def separable(step: Any, tile: Tile, layout: Any) -> None:
    ring, width = _ring(step, tile), step.width
    stride = step.channels * ring.pitch
    for y in range(tile.top, tile.top + tile.rows):
        for new in _new_rows(step, ring, y):
            _read_row(step, tile, ring, new, np.intp(0), layout)
            start = (1 + ring.places[ring.radius + new]) * stride
            for c in range(step.channels):
                _weigh(ring, ring.shifts, c * ring.pitch, width, ring.lines, start + c * ring.pitch)
        for tap in range(len(ring.starts)):
            ring.starts[tap] = (1 + ring.places[unsigned(y + ring.shifts[tap])]) * stride
        for c in range(step.channels):
            _weigh(ring, ring.starts, c * ring.pitch, width, tile.planes[c], (y - tile.top) * width)


def square(step: Any, tile: Tile, layout: Any) -> None:
    ring, width = _ring(step, tile), step.width
    stride = step.channels * ring.pitch
    for y in range(tile.top, tile.top + tile.rows):
        for new in _new_rows(step, ring, y):
            _read_row(step, tile, ring, new, ring.places[ring.radius + new] * stride, layout)
        for tap in range(len(ring.starts)):
            ring.starts[tap] = ring.places[unsigned(y + ring.rows[tap])] * stride + ring.shifts[tap]
        for c in range(step.channels):
            _weigh(ring, ring.starts, c * ring.pitch, width, tile.planes[c], (y - tile.top) * width)


@step_for.register
def _separable_filter_step(primitive: p.SeparableFilter, shape: ImageShape) -> Step:
    side = len(primitive.weights)
    check(primitive, shape, side % 2 == 1)
    return _step(separable, shape, side, primitive.weights)


@step_for.register
def _filter_step(primitive: p.Filter, shape: ImageShape) -> Step:
    side, weights = len(primitive.weights), [weight for row in primitive.weights for weight in row]
    check(primitive, shape, side % 2 == 1 and {*map(len, primitive.weights)} == {side})
    return _step(square, shape, side, weights)


def _step(kernel: Kernel, shape: ImageShape, side: int, weights: Sequence[Value]) -> Step:
    lists = 4 * len(weights) + shape.height + shape.width + 2 * side + _AT_ONCE
    lines = (side + 1) * shape.channels * (shape.width + side + 2 * _AT_ONCE)
    return Step(READER, kernel, shape, weights, table=(side,), room=lists + lines)

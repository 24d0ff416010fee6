"""Readers that weigh many source values into each result."""

from typing import Any

import numpy as np

from augbridge.core import primitives as p
from augbridge.engines.cpu.kernels.transfer import split
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    clip,
    confine,
    floor,
    magnitude,
    maximum,
    minimum,
    ramp,
    truncate,
    where,
)
from augbridge.engines.cpu.simd.memory import gather, load, part, pixels_of, store, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, check, step_for
from augbridge.engines.cpu.tile import READER, Tile


def sharpen(step: Any, tile: Tile, layout: Any) -> None:
    planes, height, width = tile.planes, step.height, step.width
    factor, low, high = tile.values[0], tile.values[1], tile.values[2]
    first, end = maximum(tile.top - 1, 0), minimum(tile.top + tile.rows + 1, height)
    source = part(tile.spare, 0, step.channels, planes.shape[1] + 2 * width)
    split(pixels_of(tile.source, layout), first * width, (end - first) * width, step.channels, source, layout)
    for c in range(step.channels):
        for row in range(tile.rows):
            y, to = tile.top + row, row * width
            at = (y - first) * width
            if y == 0 or y == height - 1:
                for x in range(0, width, LANES):
                    store(planes, c, to + x, clip(load(source, c, at + x), low, high))
                continue
            for x in range(1, width - 1, LANES):
                centre = load(source, c, at + x)
                smooth = centre * 4
                for line in (at + x - width, at + x, at + x + width):
                    smooth += load(source, c, line - 1) + load(source, c, line) + load(source, c, line + 1)
                smooth /= 13
                store(planes, c, to + x, clip(smooth + (centre - smooth) * factor, low, high))
            for x in (to, to + width - 1):
                planes[c, x] = clip(source[c, at + x - to], low, high)


def resize_smoothly(step: Any, tile: Tile, layout: Any) -> None:
    """A triangle filter as wide as an output pixel: down the columns first, then along the row."""
    image, planes, channels = pixels_of(tile.source, layout), tile.planes, step.channels
    length, last_column = step.source_width * channels, step.source_width - 1
    offsets, line = view_as(part(tile.spare, 0, LANES), np.int32), part(tile.spare, LANES, length)
    down, across = step.source_height / step.height, step.source_width / step.width
    tall, wide = maximum(down, 1), maximum(across, 1)
    in_vectors = length & -LANES
    for row in range(tile.rows):
        middle = (tile.top + row + 0.5) * down - 0.5
        first, end = int(maximum(middle - tall + 1, 0)), int(minimum(middle + tall + 1, step.source_height))
        column_weight = 0.0
        for y in range(first, end):
            share = maximum(1 - abs(y - middle) / tall, 0)
            column_weight += share
            for i in range(0, in_vectors, LANES):
                term = load(image, y * length + i) * share
                store(line, i, term if y == first else term + load(line, i))
            for i in range(in_vectors, length):
                line[i] = image[y * length + i] * share + (0 if y == first else line[i])
        for x in range(0, step.width, LANES):
            centre, at = (ramp() + (x + 0.5)) * across - 0.5, row * step.width + x
            column, weights = floor(centre - wide), broadcast(0)
            for tap in range(int(2 * wide) + 1):
                column += 1
                inside = confine(column, 0, last_column)
                weight = where(inside == column, maximum(1 - magnitude(column - centre) * (1 / wide), 0), 0)
                weights += weight
                store(offsets, 0, truncate(inside) * channels)
                for c in range(channels):
                    term = gather(line, offsets, 0, c) * weight
                    store(planes, c, at, term + load(planes, c, at) if tap else term)
            for c in range(channels):
                store(planes, c, at, load(planes, c, at) / (weights * column_weight))


def project(step: Any, tile: Tile, layout: Any) -> None:
    """The flat image times the table. Unlike BLAS, it sums in one order whatever the batch."""
    image, matrix, result = pixels_of(tile.source, layout), tile.table, tile.spare
    size, count = len(image), tile.rows * step.width
    first, length = tile.top * step.width * step.channels, count * step.channels
    in_vectors = length & -LANES
    for j in range(0, length, LANES):
        store(result, j, broadcast(0))
    for i in range(size):
        value, row = image[i], i * size + first
        for j in range(0, in_vectors, LANES):
            store(result, j, load(result, j) + load(matrix, row + j) * value)
        for j in range(in_vectors, length):
            result[j] += matrix[row + j] * value
    for x in range(count):
        for c in range(step.channels):
            tile.planes[c, x] = result[x * step.channels + c]


@step_for.register
def _sharpen_step(primitive: p.Sharpen, shape: ImageShape) -> Step:
    return Step(READER, sharpen, shape, (primitive.factor, *primitive.clip), (1.0,))


@step_for.register
def _project_step(primitive: p.Project, shape: ImageShape) -> Step:
    side = len(primitive.matrix)
    check(primitive, shape, primitive.matrix.shape == (side, side))
    table = np.ascontiguousarray(primitive.matrix, np.float32)
    return Step(READER, project, shape, table=table, fits=shape.height * shape.width * shape.channels == side)

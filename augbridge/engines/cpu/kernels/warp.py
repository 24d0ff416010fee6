"""Kernels that sample the image at the points which their assistant has located, and the steps of warps."""

import struct
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels import aligned, filters, points
from augbridge.engines.cpu.kernels.points import (
    CONSTANT,
    FILL,
    WRAP,
    Axis,
    X,
    Y,
    axis_of,
    fill_in,
    fill_to_copy,
    pair_at,
    pixel_at,
)
from augbridge.engines.cpu.simd.lanes import LANES, confine, floor, minimum, truncate, where
from augbridge.engines.cpu.simd.memory import (
    MAX_GROUP,
    gather,
    gather_pairs,
    gather_pairs_back,
    group_size,
    load,
    move_pixel,
    part,
    pixels_of,
    prefetch,
    store,
    unsigned,
)
from augbridge.engines.cpu.steps import ImageShape, Step, check, step_for
from augbridge.engines.cpu.tile import COPIER, READER, Kernel, Tile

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


@helper
def _locate_nearest(step: Any, tile: Tile) -> tuple[Axis, Axis]:
    """Leaves each pixel's offset in the source with the first axis."""
    (u, v), channels, source_width = _axes(step, tile), step.channels, step.source_width
    for x in range(0, tile.rows * step.width, LANES):
        store(u.offsets, x, (pixel_at(v, x) * source_width + pixel_at(u, x)) * channels)
    return u, v


def nearest(step: Any, tile: Tile, layout: Any) -> None:
    image, planes, (u, v) = pixels_of(tile.source, layout), tile.planes, _locate_nearest(step, tile)
    for x in range(0, tile.rows * step.width, LANES):
        for c in range(step.channels):
            store(planes, c, x, gather(image, u.offsets, x, c))
    _cover(step, tile, u, v)


def copy(step: Any, tile: Tile, layout: Any) -> None:
    """`nearest`, straight from the source to a target of the same dtype, so that no value changes."""
    image, (u, v), group = pixels_of(tile.source, layout), _locate_nearest(step, tile), group_size(layout)
    count, channels = tile.rows * step.width, step.channels
    target = part(pixels_of(tile.target, layout), tile.top * step.width * channels, count * channels)
    if channels == group:
        for x in range(count):
            move_pixel(target, x * group, image, u.offsets[x], layout)
    else:
        for x in range(count):
            for c in range(channels):
                target[unsigned(x * channels + c)] = image[unsigned(u.offsets[x] + c)]
    if tile.values[FILL] == CONSTANT:
        value = fill_to_copy(tile, layout)
        for x in range(count):
            for c in range(0 if u.coverage[x] * v.coverage[x] else channels):
                target[unsigned(x * channels + c)] = value


@step_for.register
def _warp_step(primitive: p.Warp, shape: ImageShape) -> Step:
    result = ImageShape(*primitive.size, shape.channels)
    if primitive.antialias:
        # The one value is always neutral, so a sample that has the size already skips the step.
        return Step(READER, filters.resize_smoothly, result, (0.0,), (0.0,))
    sampling = (
        replace(primitive.sampling, interpolation="nearest") if primitive.whole_pixels else primitive.sampling
    )
    step = _sampler(points.affine, shape, primitive.matrix, sampling, primitive.window)
    if (primitive.whole_pixels or primitive.matrix.is_axis_aligned) and step.kernel in _ALIGNED:
        step = step._replace(kernel=_ALIGNED[step.kernel], assistant=None)
    return step._replace(shape=result, neutral=(*Matrix(), *_NO_MARGINS))


@step_for.register
def _homography_step(primitive: p.Homography, shape: ImageShape) -> Step:
    step = _sampler(points.perspective, shape, primitive.matrix, primitive.sampling)
    return step._replace(values=(*step.values, primitive.wx, primitive.wy))


@step_for.register
def _displace_step(primitive: p.Displace, shape: ImageShape) -> Step:
    lines, grid = (*primitive.dx, *primitive.dy), (len(primitive.dx), len(primitive.dx[0]))
    check(primitive, shape, min(grid) > 1 and [*map(len, lines)] == [grid[1]] * 2 * grid[0])
    step = _sampler(points.displaced, shape, Matrix(), primitive.sampling)
    values = *step.values, primitive.smooth, *grid, *(node for line in lines for node in line)
    return step._replace(values=values, room=len(lines) * (shape.width + LANES))


def _sampler(
    locate: Kernel, shape: ImageShape, matrix: Matrix, sampling: Sampling, window: p.Box | None = None
) -> Step:
    is_nearest = sampling.interpolation == "nearest"
    if is_nearest:
        kernel = nearest
    elif sampling.fill == "wrap" or shape.channels > MAX_GROUP:
        kernel = bilinear_anywhere
    else:
        kernel = bilinear
    margins = _NO_MARGINS
    if window:
        x, y, width, height = window
        margins = x, y, shape.width - x - width, shape.height - y - height
    values = *matrix, *margins, points.FILLS.index(sampling.fill), sampling.fill_value, is_nearest
    return Step(
        READER,
        kernel,
        shape,
        values,
        assistant=locate,
        reads_pairs=kernel is bilinear,
        has_window=bool(window),
    )


def for_any_size(step: Step) -> Step:
    """The step on a slower kernel, if its own cannot take a source that is one pixel high or wide."""
    if not step.reads_pairs:
        return step
    return step._replace(
        kernel=bilinear_anywhere, assistant=step.assistant or points.affine, reads_pairs=False
    )


def as_copier(step: Step, dtype: np.dtype) -> Step | None:
    """The step for a source and a target that both have `dtype`, if it only picks pixels."""
    if step.kernel not in _COPYING or not isinstance(fill := step.values[points.FILL_VALUE], Real):
        return None
    bits = np.array(fill if dtype.kind == "f" else round(fill)).astype(dtype).tobytes().ljust(8, b"\0")
    return step._replace(role=COPIER, kernel=_COPYING[step.kernel], table=struct.unpack("2i", bits))


_NO_MARGINS = 0.0, 0.0, 0.0, 0.0
_ALIGNED: dict[Kernel | None, Kernel] = {nearest: aligned.nearest, bilinear: aligned.bilinear}
_COPYING: dict[Kernel | None, Kernel] = {nearest: copy, aligned.nearest: aligned.copy}

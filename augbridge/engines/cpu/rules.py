"""Which kernel runs each primitive, and with what numbers. A new primitive needs a kernel and a rule."""

import math
from dataclasses import replace
from functools import singledispatch

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.arrays import Value
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.engines.cpu.kernels import (
    aligned,
    blur,
    colour,
    filters,
    histograms,
    jpeg,
    painting,
    points,
    tone,
    warp,
)
from augbridge.engines.cpu.simd.lanes import LANES
from augbridge.engines.cpu.simd.memory import MAX_GROUP
from augbridge.engines.cpu.steps import Shape, Step
from augbridge.engines.cpu.tile import MEASURED, POINTWISE, READER, Kernel

_NO_CLIP = (-math.inf, math.inf)
_ALIGNED: dict[Kernel | None, Kernel] = {warp.nearest: aligned.nearest, warp.bilinear: aligned.bilinear}


@singledispatch
def step_for(primitive: p.Primitive, shape: Shape) -> Step:
    raise UnsupportedError(f"The cpu engine has no kernel for {type(primitive).__name__}.")


@step_for.register
def _warp(primitive: p.Warp, shape: Shape) -> Step:
    result = Shape(int(primitive.size[0]), int(primitive.size[1]), shape.channels)
    if primitive.antialias and result != shape:
        return Step(READER, filters.resize_smoothly, result)
    sampling = (
        replace(primitive.sampling, interpolation="nearest") if primitive.whole_pixels else primitive.sampling
    )
    step = _sampler(points.affine, shape, primitive.matrix, sampling, primitive.window)
    if (primitive.whole_pixels or primitive.matrix.is_axis_aligned) and step.kernel in _ALIGNED:
        step = step._replace(kernel=_ALIGNED[step.kernel], assistant=None)
    return step._replace(shape=result, neutral=(*Matrix(), *_whole(shape)) if result == shape else ())


@step_for.register
def _homography(primitive: p.Homography, shape: Shape) -> Step:
    step = _sampler(points.perspective, shape, primitive.matrix, primitive.sampling)
    return step._replace(values=(*step.values, primitive.wx, primitive.wy))


@step_for.register
def _displace(primitive: p.Displace, shape: Shape) -> Step:
    lines, grid = (*primitive.dx, *primitive.dy), (len(primitive.dx), len(primitive.dx[0]))
    check(primitive, shape, min(grid) > 1 and [*map(len, lines)] == [grid[1]] * 2 * grid[0])
    step = _sampler(points.displaced, shape, Matrix(), primitive.sampling)
    values = *step.values, primitive.smooth, *grid, *(node for line in lines for node in line)
    return step._replace(values=values, room=len(lines) * (shape.width + LANES))


def _sampler(
    locate: Kernel, shape: Shape, matrix: Matrix, sampling: Sampling, window: p.Box | None = None
) -> Step:
    nearest = sampling.interpolation == "nearest"
    if nearest:
        kernel = warp.nearest
    elif sampling.fill == "wrap" or shape.channels > MAX_GROUP or min(shape.height, shape.width) < 2:
        kernel = warp.bilinear_anywhere
    else:
        kernel = warp.bilinear
    values = (
        *matrix,
        *(window or _whole(shape)),
        points.FILLS.index(sampling.fill),
        sampling.fill_value,
        nearest,
    )
    return Step(READER, kernel, shape, values, assistant=locate)


def _whole(shape: Shape) -> p.Box:
    return p.Box(0, 0, shape.width, shape.height)


@step_for.register
def _linear(primitive: p.Linear, shape: Shape) -> Step:
    repeats = shape.channels if len(primitive.gain) == 1 else 1
    values = primitive.gain * repeats + primitive.bias * repeats
    check(primitive, shape, len(values) == 2 * shape.channels)
    neutral = (1.0,) * shape.channels + (0.0,) * shape.channels
    return Step(POINTWISE, colour.linear, shape, (*values, *(primitive.clip or _NO_CLIP)), neutral)


@step_for.register
def _stretch(primitive: p.Stretch, shape: Shape) -> Step:
    check(primitive, shape, shape.channels == 3 or not primitive.luma)
    values = primitive.factor, primitive.luma, *primitive.clip
    return _with_moments(Step(MEASURED, colour.stretch, shape, values, (1.0,)))


@step_for.register
def _colour_matrix(primitive: p.ColourMatrix, shape: Shape) -> Step:
    check(primitive, shape, {len(row) for row in primitive.rows} == {shape.channels})
    result = shape._replace(channels=len(primitive.rows))
    kernel = colour.mix_rgb if shape.channels == 3 and result.channels in (1, 3) else colour.mix_channels
    values = *(weight for row in primitive.rows for weight in row), *(primitive.clip or _NO_CLIP)
    return Step(POINTWISE, kernel, result, values, tuple(np.eye(shape.channels).flat) * (result == shape))


@step_for.register
def _hsv(primitive: p.Hsv, shape: Shape) -> Step:
    check(primitive, shape, shape.channels == 3)
    values = primitive.turns, primitive.saturation, primitive.value_range[0]
    return Step(POINTWISE, colour.hsv, shape, values, (0.0, 1.0))


@step_for.register
def _sharpen(primitive: p.Sharpen, shape: Shape) -> Step:
    return Step(READER, filters.sharpen, shape, (primitive.factor, *primitive.clip), (1.0,))


@step_for.register
def _erase(primitive: p.Erase, shape: Shape) -> Step:
    return Step(POINTWISE, painting.erase, shape, (*box_values(primitive.box), primitive.value), (0.0,))


@step_for.register
def _unit_variance(primitive: p.UnitVariance, shape: Shape) -> Step:
    return _with_moments(Step(MEASURED, colour.unit_variance, shape, (primitive.epsilon,)))


@step_for.register
def _project(primitive: p.Project, shape: Shape) -> Step:
    if primitive.matrix.shape != (math.prod(shape),) * 2:
        raise DataError(f"A matrix of {primitive.matrix.shape} cannot project images of {tuple(shape)}.")
    return Step(READER, filters.project, shape, table=np.ascontiguousarray(primitive.matrix, np.float32))


@step_for.register
def _power(primitive: p.Power, shape: Shape) -> Step:
    return Step(POINTWISE, tone.power, shape, (*primitive.value_range, primitive.exponent))


@step_for.register
def _fold(primitive: p.Fold, shape: Shape) -> Step:
    return Step(POINTWISE, tone.fold, shape, (*primitive.value_range, primitive.threshold))


@step_for.register
def _quantize(primitive: p.Quantize, shape: Shape) -> Step:
    return Step(POINTWISE, tone.quantize, shape, (*primitive.value_range, primitive.step))


@step_for.register
def _full_range(primitive: p.FullRange, shape: Shape) -> Step:
    step = Step(MEASURED, tone.full_range, shape, primitive.value_range)
    return step._replace(assistant=tone.find_extremes, room=2 * shape.channels)


@step_for.register
def _equalization(primitive: p.Equalization, shape: Shape) -> Step:
    step = Step(MEASURED, histograms.equalize, shape, primitive.value_range)
    return step._replace(assistant=histograms.count, room=histograms.COPIES * tone.LEVELS * shape.channels)


@step_for.register
def _local_equalization(primitive: p.LocalEqualization, shape: Shape) -> Step:
    check(primitive, shape, primitive.tiles > 0)
    values = *primitive.value_range, primitive.limit, primitive.tiles
    table, room = histograms.local_layout(*shape, primitive.tiles)
    step = Step(MEASURED, histograms.equalize_locally, shape, values, table=table)
    return step._replace(assistant=histograms.count_locally, room=room)


@step_for.register
def _jpeg(primitive: p.Jpeg, shape: Shape) -> Step:
    step = Step(MEASURED, jpeg.decode, shape, (*primitive.value_range, primitive.quality), table=jpeg.TABLE)
    return step._replace(assistant=jpeg.encode, room=jpeg.room(*shape))


@step_for.register
def _separable_filter(primitive: p.SeparableFilter, shape: Shape) -> Step:
    side = len(primitive.weights)
    check(primitive, shape, side % 2 == 1)
    table, room = blur.layout_of(*shape, side, side)
    return Step(READER, blur.separable, shape, primitive.weights, table=table, room=room)


@step_for.register
def _filter(primitive: p.Filter, shape: Shape) -> Step:
    side, weights = len(primitive.weights), [weight for row in primitive.weights for weight in row]
    check(primitive, shape, side % 2 == 1 and {*map(len, primitive.weights)} == {side})
    table, room = blur.layout_of(*shape, side, len(weights))
    return Step(READER, blur.square, shape, weights, table=table, room=room)


@step_for.register
def _noise(primitive: p.Noise, shape: Shape) -> Step:
    values = primitive.key, primitive.deviation, *primitive.clip
    return Step(POINTWISE, painting.noise, shape, values, table=painting.normal_quantiles())


@step_for.register
def _scramble(primitive: p.Scramble, shape: Shape) -> Step:
    values = *box_values(primitive.box), primitive.key, *primitive.value_range
    return Step(POINTWISE, painting.scramble, shape, values, (0.0,))


@step_for.register
def _lattice(primitive: p.Lattice, shape: Shape) -> Step:
    return Step(POINTWISE, painting.lattice, shape, (*primitive.matrix, primitive.side, primitive.value))


def box_values(box: p.Box) -> tuple[Value, ...]:
    """The width comes first, so that a step can name 0 as neutral."""
    return box.width, box.x, box.y, box.height


def _with_moments(step: Step) -> Step:
    return step._replace(assistant=colour.add_moments, room=4 * step.shape.channels)


def check(primitive: p.Primitive, shape: Shape, fits: bool) -> None:
    """Kernels trust their sizes, so a wrong lowering has to stop here."""
    if not fits:
        raise DataError(
            f"An op's {type(primitive).__name__} is malformed, or does not fit images of {tuple(shape)}."
        )

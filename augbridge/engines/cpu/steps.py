"""Which kernel runs each primitive, and with what numbers. A new primitive needs a kernel and a rule."""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from augbridge.core.arrays import Value
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.pixels import cast
from augbridge.core.primitives import (
    ColourMatrix,
    Erase,
    Hsv,
    Linear,
    Primitive,
    Project,
    Sharpen,
    Stretch,
    UnitVariance,
    Warp,
)
from augbridge.engines.cpu.kernels import aligned, colour, filters, points, transfer, warp
from augbridge.engines.cpu.memory import MAX_GROUP
from augbridge.engines.cpu.tile import COPIER, MEASURED, POINTWISE, READER, WRITER, Kernel

_NO_CLIP = (-math.inf, math.inf)


class Shape(NamedTuple):
    height: int
    width: int
    channels: int


class Step(NamedTuple):
    role: int
    kernel: Kernel
    shape: Shape
    """Of the result."""
    values: Sequence[Value] = ()
    neutral: Sequence[float] = ()
    """A sample skips the step if its values begin with these."""
    table: np.ndarray | None = None


def steps_for(
    primitives: Sequence[Primitive], shape: Shape, source: np.dtype, result: np.dtype
) -> list[Step]:
    """The steps that take images of `shape` from one dtype to the other."""
    # Numba has no float16.
    may_copy, steps = source == result != np.float16, []
    if may_copy and not primitives:
        primitives = [Warp(Matrix(), (shape.height, shape.width), Sampling("edge", interpolation="nearest"))]
    for primitive in primitives:
        steps.append(step_for(primitive, shape))
        shape = steps[-1].shape
    if may_copy and [step.kernel for step in steps] == [aligned.nearest]:
        *values, fill_value = steps[0].values
        return [Step(COPIER, aligned.copy, shape, (*values, cast(np.array([fill_value]), result)[0]))]
    return [*steps, Step(WRITER, transfer.write, shape)]


@singledispatch
def step_for(primitive: Primitive, shape: Shape) -> Step:
    raise UnsupportedError(f"The cpu engine has no kernel for {type(primitive).__name__}.")


@step_for.register
def _warp(primitive: Warp, shape: Shape) -> Step:
    sampling, whole = primitive.sampling, (0, 0, shape.width, shape.height)
    result = Shape(int(primitive.size[0]), int(primitive.size[1]), shape.channels)
    if primitive.antialias and result != shape:
        return Step(READER, filters.resize_smoothly, result)
    family = aligned if primitive.matrix.is_axis_aligned else warp
    if primitive.whole_pixels or sampling.interpolation == "nearest":
        kernel = family.nearest
    elif sampling.fill == "wrap" or shape.channels > MAX_GROUP or min(shape.height, shape.width) < 2:
        kernel = warp.bilinear_anywhere
    else:
        kernel = family.bilinear
    fill = points.FILLS.index(sampling.fill), sampling.fill_value
    values = *primitive.matrix, *(primitive.window or whole), *fill
    return Step(READER, kernel, result, values, (*Matrix(), *whole) if result == shape else ())


@step_for.register
def _linear(primitive: Linear, shape: Shape) -> Step:
    repeats = shape.channels if len(primitive.gain) == 1 else 1
    values = primitive.gain * repeats + primitive.bias * repeats
    _check_channels(primitive, shape, len(values) == 2 * shape.channels)
    neutral = (1.0,) * shape.channels + (0.0,) * shape.channels
    return Step(POINTWISE, colour.linear, shape, (*values, *(primitive.clip or _NO_CLIP)), neutral)


@step_for.register
def _stretch(primitive: Stretch, shape: Shape) -> Step:
    _check_channels(primitive, shape, shape.channels == 3 or not primitive.luma)
    return Step(MEASURED, colour.stretch, shape, (primitive.factor, primitive.luma, *primitive.clip), (1.0,))


@step_for.register
def _colour_matrix(primitive: ColourMatrix, shape: Shape) -> Step:
    _check_channels(primitive, shape, {len(row) for row in primitive.rows} == {shape.channels})
    result = shape._replace(channels=len(primitive.rows))
    kernel = colour.mix_rgb if shape.channels == 3 and result.channels in (1, 3) else colour.mix_channels
    values = *(weight for row in primitive.rows for weight in row), *(primitive.clip or _NO_CLIP)
    return Step(
        POINTWISE, kernel, result, values, np.eye(shape.channels).ravel().tolist() * (result == shape)
    )


@step_for.register
def _hsv(primitive: Hsv, shape: Shape) -> Step:
    _check_channels(primitive, shape, shape.channels == 3)
    values = primitive.turns, primitive.saturation, primitive.value_range[0]
    return Step(POINTWISE, colour.hsv, shape, values, (0.0, 1.0))


@step_for.register
def _sharpen(primitive: Sharpen, shape: Shape) -> Step:
    return Step(READER, filters.sharpen, shape, (primitive.factor, *primitive.clip), (1.0,))


@step_for.register
def _erase(primitive: Erase, shape: Shape) -> Step:
    x, y, width, height = primitive.box
    return Step(POINTWISE, colour.erase, shape, (width, x, y, height, primitive.value), (0.0,))


@step_for.register
def _unit_variance(primitive: UnitVariance, shape: Shape) -> Step:
    return Step(MEASURED, colour.unit_variance, shape, (primitive.epsilon,))


@step_for.register
def _project(primitive: Project, shape: Shape) -> Step:
    if primitive.matrix.shape != (math.prod(shape),) * 2:
        raise DataError(f"A matrix of {primitive.matrix.shape} cannot project images of {tuple(shape)}.")
    return Step(READER, filters.project, shape, table=primitive.matrix)


def _check_channels(primitive: Primitive, shape: Shape, fits: bool) -> None:
    """Kernels trust their sizes, so a wrong lowering has to stop here."""
    if not fits:
        raise DataError(
            f"An op's {type(primitive).__name__} does not fit images of {shape.channels} channels."
        )

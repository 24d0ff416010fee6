"""The steps that take an image through primitives, by the shortest way that gives the same result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.pixels import cast
from augbridge.engines.arrays import ARRAYS
from augbridge.engines.cpu.kernels import (
    aligned,
    points,
    tone,
    transfer,
)
from augbridge.engines.cpu.rules import box_values, check, step_for
from augbridge.engines.cpu.simd.memory import RUN
from augbridge.engines.cpu.steps import FIRST_SLOT, Route, Shape, Step
from augbridge.engines.cpu.tile import (
    BORROW,
    COPIER,
    KEEPER,
    READER,
    RECALL,
    WRITER,
)
from augbridge.engines.mixing import partners

_CURVES = (p.Linear, p.Power, p.Fold, p.Quantize)
_WIDEST_FLAT_ROW = 2**16


def route_for(primitives: Sequence[p.Primitive], shape: Shape, source: np.dtype, result: np.dtype) -> Route:
    # Numba has no float16.
    may_copy = source == result != np.float16
    if may_copy and not primitives:
        primitives = [p.Warp(Matrix(), shape[:2], Sampling("edge", interpolation="nearest"))]
    if shape.width * shape.channels <= _WIDEST_FLAT_ROW and all(map(_ignores_channels, primitives)):
        return _without_channels(primitives, shape, source, result)
    steps = _written(primitives, shape)
    if may_copy and [step.kernel for step in steps[:-1]] == [aligned.nearest]:
        values = list(steps[0].values)
        if fill_value := values[points.FILL_VALUE]:
            values[points.FILL_VALUE] = cast(np.array([fill_value]), result)[0]
        steps = (Step(COPIER, aligned.copy, steps[0].shape, values),)
    return Route(steps, shape, steps[-1].shape)


def route_for_mix(mix: p.Mix, shape: Shape, count: int) -> Route:
    """Writes the image itself, then each patch over it."""
    # Without warps, channels are no more than columns.
    warps = mix.own or any(patch.warp for patch in mix.patches)
    seen = shape if warps or shape.width * shape.channels > _WIDEST_FLAT_ROW else _flat(shape)
    steps = [*_written([mix.own] if mix.own else [], seen)]
    for patch, rows in zip(mix.patches, partners(ARRAYS, mix, count), strict=True):
        *warp, _ = _written([patch.warp] if patch.warp else [], seen)
        box = box_values(_widened(patch.box, seen.width // shape.width))
        steps += [Step(BORROW, None, seen, (rows,), on=patch.weight, span=len(warp) + 1), *warp]
        steps += [Step(WRITER, transfer.lay, seen, (*box, patch.weight))]
    check(mix, shape, all(step.shape == seen for step in steps))
    return Route(tuple(steps), seen, shape)


def _ignores_channels(primitive: p.Primitive) -> bool:
    if isinstance(primitive, p.Linear):
        return len(primitive.gain) == 1
    return isinstance(primitive, (*_CURVES, p.Noise, p.Erase, p.Scramble, p.UnitVariance))


def _flat(shape: Shape) -> Shape:
    return Shape(shape.height, shape.width * shape.channels, 1)


def _widened(box: p.Box, factor: int) -> p.Box:
    return box._replace(x=box.x * factor, width=box.width * factor)


def _without_channels(
    primitives: Sequence[p.Primitive], shape: Shape, source: np.dtype, result: np.dtype
) -> Route:
    """Taking channels for columns spares the reader and the writer their shuffles."""
    kinds = {type(primitive) for primitive in primitives}
    # The other curves are quicker to compute than to look up.
    if source == np.uint8 and p.Power in kinds and kinds <= {*_CURVES}:
        ramp = Shape(1, tone.LEVELS, 1)
        first, last = Step(READER, transfer.every_byte, ramp), Step(WRITER, transfer.look_up, ramp)
        return Route((first, *_chain(primitives, ramp, FIRST_SLOT), last), ramp, shape)
    if (
        source == np.uint8
        and len(primitives) == 1
        and isinstance(line := primitives[0], p.Linear)
        and math.prod(shape) >= RUN
    ):
        # Bytes saturate by themselves.
        line = replace(line, clip=None) if result == np.uint8 and line.clip == (0, 255) else line
        values = step_for(line, _flat(shape)).values
        return Route((Step(COPIER, transfer.rescale_bytes, _flat(shape), values),), _flat(shape), shape)
    widened = [
        replace(each, box=_widened(each.box, shape.channels))
        if isinstance(each, p.Erase | p.Scramble)
        else each
        for each in primitives
    ]
    return Route(_written(widened, _flat(shape)), _flat(shape), shape)


def _written(primitives: Sequence[p.Primitive], shape: Shape) -> tuple[Step, ...]:
    steps = tuple(_chain(primitives, shape, FIRST_SLOT))
    return *steps, Step(WRITER, transfer.write, steps[-1].shape if steps else shape)


def _chain(primitives: Sequence[p.Primitive], shape: Shape, free_slot: int) -> Iterator[Step]:
    for primitive in primitives:
        first, *rest = (
            _blend(primitive, shape, free_slot)
            if isinstance(primitive, p.Blend)
            else [step_for(primitive, shape)]
        )
        yield first._replace(on=primitive.on, span=len(rest)) if isinstance(primitive, p.Switched) else first
        yield from rest
        shape = first.shape


def _blend(primitive: p.Blend, shape: Shape, free_slot: int) -> Iterator[Step]:
    original, mixture = free_slot, free_slot + 1
    check(primitive, shape, len(primitive.branches) == len(primitive.weights) > 0)
    yield Step(KEEPER, transfer.write, shape, slot=original)
    for earlier, (branch, weight) in enumerate(zip(primitive.branches, primitive.weights, strict=True)):
        steps = [Step(RECALL, None, shape, slot=original), *_chain(branch, shape, free_slot + 2)]
        check(primitive, shape, steps[-1].shape == shape)
        yield from steps
        yield Step(KEEPER, transfer.accumulate, shape, (weight, earlier), slot=mixture)
    yield Step(RECALL, None, shape, slot=mixture)

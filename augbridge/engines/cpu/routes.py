"""The steps that take an image through primitives, by the shortest way that gives the same result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.arrays import NUMPY
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.engines.cpu.kernels import tone, transfer, warp
from augbridge.engines.cpu.kernels.painting import box_values
from augbridge.engines.cpu.steps import FIRST_SLOT, ImageShape, Route, Step, check, step_for
from augbridge.engines.cpu.tile import BORROW, COPIER, KEEPER, READER, RECALL, WRITER
from augbridge.engines.mixing import partners


def route_for(
    primitives: Sequence[p.Primitive], shape: ImageShape, source: np.dtype, result: np.dtype, usual: bool
) -> Route:
    """A `usual` route takes short cuts that images of extreme sizes cannot."""
    if source == result and (copiers := _copiers(primitives, shape, source)):
        return Route(copiers, shape, copiers[-1].shape)
    if usual and all(map(_ignores_channels, primitives)):
        return _without_channels(primitives, shape, source, result)
    steps = _written(primitives, shape, usual)
    return Route(steps, shape, steps[-1].shape)


def route_for_mix(mix: p.Mix, shape: ImageShape, count: int, usual: bool) -> Route:
    """Writes the image itself, then each patch over it."""
    has_warps = mix.own or any(patch.warp for patch in mix.patches)
    factor = shape.channels if usual and not has_warps else 1
    seen = _flat(shape) if factor > 1 else shape

    def written(moved: p.Warp | None) -> tuple[Step, ...]:
        return _written([replace(moved, size=shape[:2])] if moved else [], seen, usual)

    steps = [*written(mix.own)]
    for patch, rows in zip(mix.patches, partners(NUMPY, mix, count), strict=True):
        *moving, _ = written(patch.warp)
        steps += [Step(BORROW, None, seen, (rows,), on=patch.weight, span=len(moving) + 1), *moving]
        steps += [Step(WRITER, transfer.lay, seen, (*box_values(_widened(patch.box, factor)), patch.weight))]
    return Route(tuple(steps), seen, shape)


def _copiers(primitives: Sequence[p.Primitive], shape: ImageShape, dtype: np.dtype) -> tuple[Step, ...]:
    """Steps that move pixels of any dtype bit for bit. Empty unless that is all the primitives do."""
    if not all(primitive.moves_pixels for primitive in primitives):
        return ()
    # A sample that skips every step runs the last one, which so has to be a warp that then copies.
    if not (primitives and isinstance(primitives[-1], p.Warp)):
        size = p.size_after(primitives, shape[:2])
        primitives = [*primitives, p.Warp(Matrix(), size, Sampling("edge", interpolation="nearest"))]
    copiers = [warp.as_copier(step, dtype) for step in _chain(primitives, shape, FIRST_SLOT)]
    return () if any(step is None for step in copiers) else tuple(filter(None, copiers))


def _ignores_channels(primitive: p.Primitive) -> bool:
    if isinstance(primitive, p.Linear):
        return len(primitive.gain) == 1
    return primitive.is_curve or isinstance(primitive, p.Noise | p.Erase | p.Scramble | p.UnitVariance)


def _flat(shape: ImageShape) -> ImageShape:
    return ImageShape(shape.height, shape.width * shape.channels, 1)


def _widened(box: p.Box, factor: int) -> p.Box:
    return box._replace(x=box.x * factor, width=box.width * factor)


def _without_channels(
    primitives: Sequence[p.Primitive], shape: ImageShape, source: np.dtype, result: np.dtype
) -> Route:
    """Takes the channels for further columns, which spares the reader and the writer their shuffles."""
    flat, has_power = _flat(shape), any(isinstance(primitive, p.Power) for primitive in primitives)
    # Of the curves, only a power is slower to compute than to look up.
    if source == np.uint8 and has_power and all(primitive.is_curve for primitive in primitives):
        ramp = ImageShape(1, tone.LEVELS, 1)
        first, last = Step(READER, transfer.every_byte, ramp), Step(WRITER, transfer.look_up, ramp)
        return Route((first, *_chain(primitives, ramp, FIRST_SLOT), last), ramp, shape)
    if source == np.uint8 and len(primitives) == 1 and isinstance(line := primitives[0], p.Linear):
        # Writing bytes clips by itself.
        line = replace(line, clip=None) if result == np.uint8 and line.clip == (0, 255) else line
        return Route((Step(COPIER, transfer.rescale_bytes, flat, step_for(line, flat).values),), flat, shape)
    widened = [
        replace(each, box=_widened(each.box, shape.channels))
        if isinstance(each, p.Erase | p.Scramble)
        else each
        for each in primitives
    ]
    return Route(_written(widened, flat, True), flat, shape)


def _written(primitives: Sequence[p.Primitive], shape: ImageShape, usual: bool) -> tuple[Step, ...]:
    steps = [step if usual else warp.for_any_size(step) for step in _chain(primitives, shape, FIRST_SLOT)]
    return *steps, Step(WRITER, transfer.write, steps[-1].shape if steps else shape)


def _chain(primitives: Sequence[p.Primitive], shape: ImageShape, free_slot: int) -> Iterator[Step]:
    for primitive in primitives:
        if isinstance(primitive, p.Blend):
            first, *rest = _blend(primitive, shape, free_slot)
        else:
            first, rest = step_for(primitive, shape), []
        yield first._replace(on=primitive.on, span=len(rest)) if isinstance(primitive, p.Switched) else first
        yield from rest
        shape = first.shape


def _blend(primitive: p.Blend, shape: ImageShape, free_slot: int) -> Iterator[Step]:
    original, mixture = free_slot, free_slot + 1
    check(primitive, shape, len(primitive.branches) == len(primitive.weights) > 0)
    yield Step(KEEPER, transfer.write, shape, slot=original)
    for earlier, (branch, weight) in enumerate(zip(primitive.branches, primitive.weights, strict=True)):
        steps = [Step(RECALL, None, shape, slot=original), *_chain(branch, shape, free_slot + 2)]
        height, width, channels = steps[-1].shape
        check(primitive, shape, channels == shape.channels)
        yield from steps
        keeps_size = (height == shape.height) & (width == shape.width)
        yield Step(KEEPER, transfer.accumulate, shape, (weight, earlier), slot=mixture, fits=keeps_size)
    yield Step(RECALL, None, shape, slot=mixture)

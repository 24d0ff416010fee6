"""What one draw does to each kind of picture in a sample. Both executors go by this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size
from augbridge.core.batch import MASK_KINDS, STACK_KINDS, Batch, Pictures, kind_of, name_of
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError, UnsupportedError, suggest
from augbridge.core.frame import Sampling, Seen
from augbridge.core.fusing import fuse
from augbridge.core.matrices import Matrix
from augbridge.core.pixels import holds
from augbridge.core.primitives import (
    TIE_BREAK,
    Blend,
    Box,
    Displace,
    Homography,
    Mix,
    Moving,
    Primitive,
    Warp,
    flattened,
    map_values,
)
from augbridge.engines.mixing import mix_instances, mix_pixels
from augbridge.ops.choice import Choice, outside_training
from augbridge.ops.lowering import lower_op
from augbridge.spec import Spec
from augbridge.targets import outlines

ApplyPrimitives: TypeAlias = Callable[[list[Primitive], Pictures], Pictures]


class Subject(NamedTuple):
    """A kind of picture. Pictures of one subject get the same primitives."""

    role: Literal["image", "target_image", "mask"]
    channels: int
    """Of the image that the ops are drawn for."""
    fill: float | None = None
    """What a mask shows outside the image. None is what the image shows."""
    own_channels: int = 0
    scale: Size = 1
    """A target image has this many times the image's height and width."""


def subject_of(
    spec: Spec, key: str, image: Sequence[Any], picture: Sequence[Any], dtype: np.dtype | str
) -> Subject:
    """`image` and `picture` are shapes. They end in the channels, after the size if it is a target image."""
    kind, name = kind_of(key), name_of(key)
    if kind in MASK_KINDS:
        fills = spec.mask_fills
        fill = fills.get(name) if isinstance(fills, Mapping) else None if kind == "box_masks" else fills
        if fill and not holds(str(dtype), fill):
            raise DataError(
                f"mask_fill={fill:g} does not fit the mask {name!r} of {dtype}. Change one of the two."
            )
        # An object has one mask, so a reflection of it is no part of that.
        return Subject("mask", image[-1], fill or 0.0 if kind == "box_masks" else fill)
    if kind == "target_image":
        try:
            spec.for_eval().output(None, None, picture[-1])
        except (DataError, SpecError) as error:
            raise DataError(
                f"The target image {name!r} gets the ops that also run outside training. {error} "
                f'If it should only be moved, declare targets={{{name!r}: "mask"}}.'
            ) from None
        return Subject("target_image", image[-1], None, picture[-1], picture[-3] // image[-3])
    if picture[-1] != image[-1] and any(isinstance(op, Choice) for op in spec.ops):
        # Ops in a choice share their draws out by the channel count.
        raise DataError(
            f"{name!r} has {picture[-1]} channels and the image {image[-1]}, so the ops of a choice "
            "cannot treat them alike. Give them the same channels, or declare "
            f'targets={{{name!r}: "target_image"}}.'
        )
    return Subject("image", picture[-1])


def check_mask_fills(spec: Spec, keys: Iterable[str]) -> None:
    """A fill without its mask, beside a mask without a fill, is a misspelling."""
    if isinstance(fills := spec.mask_fills, Mapping):
        masks = [name_of(key) for key in keys if kind_of(key) in MASK_KINDS]
        if set(masks) - fills.keys() and (unknown := sorted(fills.keys() - set(masks))):
            raise DataError(
                f"mask_fill names {unknown[0]!r}, and there is no such mask. {suggest(unknown[0], masks)}"
            )


def seen_in(xp: Namespace, batch: Batch) -> Seen:
    """The targets as an op reads them."""
    count, targets = xp.shape(batch.images)[0], batch.targets
    # One row that is no box lets an op reduce over the boxes of an image that has none.
    boxes, share = (xp.broadcast_to(xp.floats(0.0), (count, 1, *columns)) for columns in ((4,), ()))
    if "edges" in targets:
        boxes = xp.concatenate([xp.stack(outlines.extent(xp, targets["edges"])), boxes], 1)
        share = xp.concatenate([targets["share"], share], 1)
    masks = [value for key, value in targets.items() if kind_of(key) == "mask"]
    return Seen(boxes, share > 0.0, masks)


class Lowered:
    """One draw of a spec, with each op's primitives."""

    def __init__(self, xp: Namespace, spec: Spec, by_op: list[list[Primitive]]) -> None:
        self._xp, self._spec, self._by_op = xp, spec, by_op

    @cached_property
    def fused(self) -> list[Primitive]:
        return fuse(self._xp, list(chain(*self._by_op)))

    def moving(self) -> list[Primitive]:
        """What boxes and keypoints follow."""
        return fuse(self._xp, _moving(self.fused))

    def primitives(self, subject: Subject) -> list[Primitive]:
        if subject.role == "image":
            return self.fused
        if subject.role == "mask":
            return fuse(self._xp, [_on_masks(primitive, subject.fill) for primitive in _moving(self.fused)])
        frame, primitives = self._spec.entry(None, None, subject.own_channels), []
        for op, lowered in zip(self._spec.ops, self._by_op, strict=True):
            primitives += [_enlarged(self._xp, subject.scale, each) for each in _moving(lowered)]
            for kept in () if op.moves_pixels else outside_training([op]):
                # What also runs outside training draws nothing.
                steady, frame = lower_op(kept, Draws(self._xp, None), frame)
                primitives += steady
        return fuse(self._xp, primitives)


def for_batch_of(
    xp: Namespace, count: Size, spec: Spec, by_op: list[list[Primitive]]
) -> list[list[Primitive]]:
    """An image that is alone in its batch has nothing to be mixed with, and stays as it is."""
    if isinstance(count, int) and count > 1:
        return by_op

    def limited(mix: Mix) -> Mix:
        has_partners = xp.broadcast_to(xp.floats(count), (count,)) > 1.0
        return mix.only_where(xp, has_partners, spec.entry(*mix.own.size) if mix.own else spec.entry())

    return [[limited(each) if isinstance(each, Mix) else each for each in primitives] for primitives in by_op]


def _moving(primitives: Iterable[Primitive]) -> list[Primitive]:
    moving = [each for each in primitives if any(inner.moves_pixels for inner in flattened([each]))]
    if any(isinstance(primitive, Blend) for primitive in moving):
        raise UnsupportedError(
            "AugMix blends copies that move differently, so masks, boxes and keypoints cannot follow it. "
            "Use RandAugment or TrivialAugment."
        )
    return moving


def _with_warps(mix: Mix, change: Callable[[Any], Any]) -> Mix:
    patches = tuple(patch._replace(warp=patch.warp and change(patch.warp)) for patch in mix.patches)
    return replace(mix, patches=patches, own=mix.own and change(mix.own))


def _on_masks(primitive: Any, fill: float | None) -> Primitive:
    if isinstance(primitive, Mix):
        return _with_warps(primitive, partial(_on_masks, fill=fill))
    as_images = fill is None or (isinstance(primitive, Warp) and primitive.stays_inside)
    sampling = Sampling(primitive.sampling.fill if as_images else "constant", fill or 0.0, "nearest")
    if isinstance(primitive, Warp) and not primitive.whole_pixels:
        matrix = Matrix(x0=TIE_BREAK, y0=TIE_BREAK) @ primitive.matrix
        primitive = replace(primitive, matrix=matrix, antialias=False)
    return replace(primitive, sampling=sampling)


def _enlarged(xp: Namespace, scale: Size, primitive: Moving | Mix | Any) -> Primitive:
    """The same motion for a picture with `scale` times the height and width."""
    if isinstance(scale, int) and scale == 1:
        return primitive
    factor = scale if isinstance(scale, int) else xp.floats(scale)
    times: Callable[[Any], Any] = partial(map_values, lambda value: None if value is None else value * factor)
    if isinstance(primitive, Mix):
        patches = tuple(patch._replace(box=Box(*times(patch.box))) for patch in primitive.patches)
        return _with_warps(replace(primitive, patches=patches), partial(_enlarged, xp, scale))
    if isinstance(primitive, Displace):
        return replace(primitive, dx=times(primitive.dx), dy=times(primitive.dy))
    matrix = primitive.matrix._replace(x0=times(primitive.matrix.x0), y0=times(primitive.matrix.y0))
    if isinstance(primitive, Homography):
        return replace(primitive, matrix=matrix, wx=primitive.wx / factor, wy=primitive.wy / factor)
    # A side that each sample draws is a float.
    size = tuple(side * (factor if len(getattr(side, "shape", ())) else scale) for side in primitive.size)
    return replace(primitive, matrix=matrix, size=size, window=times(primitive.window))


def through(
    xp: Namespace,
    key: str,
    primitives: list[Primitive],
    pictures: Pictures,
    run: ApplyPrimitives,
    run_stack: ApplyPrimitives,
) -> Pictures:
    """Take a target's pictures through its primitives. A `Mix` needs them dense."""
    kind = kind_of(key)
    is_stack = kind in STACK_KINDS
    for mixes, group in groupby(primitives, lambda primitive: primitive.mixes):
        if not mixes:
            pictures = (run_stack if is_stack else run)(list(group), pictures)
            continue
        # A mix treats all channels alike, so the pictures of a stack can pass as channels.
        channels, flat = pictures.shape[-1], as_channels(xp, pictures) if is_stack else pictures
        if flat.shape[-1] == 0:
            # Nothing is there to mix, and a mix keeps the size.
            continue
        for mix in group:
            assert isinstance(mix, Mix)
            if kind not in MASK_KINDS:
                flat = run([mix], flat)
            elif kind == "box_masks" or mix.opaque:
                mixer = mix_instances if kind == "box_masks" else mix_pixels
                flat = mixer(xp, mix, flat, lambda warp, masks: run([warp], masks))
            else:
                raise UnsupportedError("MixUp blends two images, and masks cannot be blended. Use CutMix.")
        pictures = as_stack(xp, flat, channels) if is_stack else flat
    return pictures


def as_channels(xp: Namespace, stack: Array) -> Array:
    """(N, T, H, W, C) as (N, H, W, T * C)."""
    count, depth, height, width, channels = xp.shape(stack)
    return xp.reshape(xp.transpose(stack, (0, 2, 3, 1, 4)), (count, height, width, depth * channels))


def as_stack(xp: Namespace, pictures: Array, channels: int) -> Array:
    count, height, width, all_channels = xp.shape(pictures)
    parted = xp.reshape(pictures, (count, height, width, all_channels // channels, channels))
    return xp.transpose(parted, (0, 3, 1, 2, 4))


def for_rows(xp: Namespace, primitives: list[Primitive], rows: Array) -> list[Primitive]:
    """The primitives for pictures that belong to these samples."""

    def taken(value: Any) -> Any:
        return xp.take(value, rows) if len(getattr(value, "shape", ())) == 1 else value

    return map_values(taken, primitives)

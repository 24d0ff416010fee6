"""Runs a program on a batch of tensors: draw, lower, fuse, then one kernel a primitive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from augbridge.core import primitives
from augbridge.core.arrays import Array, is_constant
from augbridge.core.draws import Draws
from augbridge.core.primitives import Blend, Displace, Homography, Mix, Primitive, Program, Switched, Warp
from augbridge.engines.graph import filters, jpeg, kernels, levels, warp
from augbridge.engines.graph.levels import Kernel, on_levels
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.mixing import mix_pixels
from augbridge.engines.plan import fuse
from augbridge.engines.targets.follow import Moving

Override: TypeAlias = Callable[[TensorNamespace, Primitive, Array], Array | None]
"""Gives the result of a primitive on float32 images, or None to leave it to our kernel."""


def augment(
    xp: TensorNamespace, program: Program, images: Array, keys: Array, override: Override | None = None
) -> Array:
    """Augment an (N, H, W, C) tensor into float32. `keys` come from `sample_keys`, one an image."""
    return xp.call_as_written(lambda: xp.floats(run(xp, plan(xp, program, images, keys), images, override)))


def augment_compiled(xp: TensorNamespace, program: Program, images: Array, keys: Array, dtype: str) -> Array:
    """`augment` into `dtype`, for a TensorFlow graph that is not compiled itself.

    XLA compiles for each size that it meets, so it takes over at the first step whose size is fixed.
    """

    def finish(steps: list[Primitive], source: Array) -> Array:
        result = xp.floats(run(xp, steps, source))
        if dtype.startswith("uint"):
            result = xp.clip(xp.round(result), 0.0, float(np.iinfo(dtype).max))
        return xp.cast(result, dtype)

    def whole(source: Array, keys: Array) -> Array:
        return finish(plan(xp, program, source, keys), source)

    if program.draws_per_batch:
        return whole(images, keys)
    if _has_size(images):
        return xp.compile(whole)(images, keys)
    steps = plan(xp, program, images, keys)
    while steps and not _has_size(images):
        images = run(xp, [steps.pop(0)], images)
    return xp.compile(partial(finish, steps))(images) if steps else finish(steps, images)


def _has_size(images: Array) -> bool:
    return None not in tuple(images.shape)[1:3]


def plan(xp: TensorNamespace, program: Program, images: Array, keys: Array) -> list[Primitive]:
    _, height, width, channels = xp.shape(images)
    return fuse(xp, program.lower(Draws(xp, keys), height, width, channels))


def run(
    xp: TensorNamespace, steps: Sequence[Primitive], images: Array, override: Override | None = None
) -> Array:
    """The result is float32, unless every step only copies pixels."""
    for position, primitive in enumerate(steps):
        result = override(xp, primitive, xp.floats(images)) if override else None
        if result is None:
            if position and not isinstance(primitive, _READ_ONCE):
                images = xp.barrier(images)
            result = _apply(xp, _stored(xp, primitive), images)
        images = result
    return images


def _apply(xp: TensorNamespace, primitive: Primitive, images: Array) -> Array:
    # Bytes are gathered faster than floats, so what moves pixels gets the images as they came.
    source = images if isinstance(primitive, Moving | Mix) else xp.floats(images)
    result = _KERNELS[type(primitive)](xp, primitive, source)
    if not isinstance(primitive, Switched) or (is_constant(primitive.on) and primitive.on):
        return result
    return xp.select(xp.per_sample(xp.floats(primitive.on)) > 0.0, result, xp.cast(source, xp.dtype(result)))


def _blend(xp: TensorNamespace, step: Blend, images: Array) -> Array:
    terms = [
        xp.floats(xp.barrier(run(xp, fuse(xp, list(branch)), images))) * xp.per_sample(weight)
        for branch, weight in zip(step.branches, step.weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _mix(xp: TensorNamespace, step: Mix, images: Array) -> Array:
    copies = step.opaque and not (step.own or any(patch.warp for patch in step.patches))

    def move(primitive: Warp, source: Array) -> Array:
        return xp.floats(warp.warp(xp, _stored(xp, primitive), xp.barrier(source)))

    return mix_pixels(xp, step, images if copies else xp.floats(images), move)


def _stored(xp: TensorNamespace, primitive: Primitive) -> Primitive:
    """Keep XLA from hashing and drawing again inside the loop over pixels."""

    def store(value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(store, value))
        return xp.barrier(value) if xp.ops.is_tensor(value) and len(value.shape) else value

    if isinstance(primitive, _TABULATED):
        return primitive
    return replace(primitive, **{name: store(value) for name, value in vars(primitive).items()})


_KERNELS: dict[type[Primitive], Kernel] = {
    Warp: warp.warp,
    Homography: warp.homography,
    Displace: warp.displace,
    primitives.Linear: kernels.linear,
    primitives.Stretch: kernels.stretch,
    primitives.ColourMatrix: kernels.colour_matrix,
    primitives.Hsv: kernels.hsv,
    primitives.Sharpen: kernels.sharpen,
    primitives.Erase: kernels.erase,
    primitives.Scramble: kernels.scramble,
    primitives.Lattice: kernels.lattice,
    primitives.Noise: kernels.noise,
    primitives.Power: kernels.power,
    primitives.Fold: kernels.fold,
    primitives.FullRange: kernels.full_range,
    primitives.UnitVariance: kernels.unit_variance,
    primitives.Project: kernels.project,
    primitives.Quantize: on_levels(levels.quantize),
    primitives.Equalization: on_levels(levels.equalization),
    primitives.LocalEqualization: on_levels(levels.local_equalization),
    primitives.Jpeg: on_levels(jpeg.jpeg),
    primitives.SeparableFilter: filters.separable_filter,
    primitives.Filter: filters.square_filter,
    Blend: _blend,
    Mix: _mix,
}
# These read each value once, so they can share a loop with what comes before. The rest would repeat it.
_READ_ONCE = (
    primitives.Linear,
    primitives.Erase,
    primitives.Scramble,
    primitives.Lattice,
    primitives.Noise,
    primitives.Power,
    primitives.Fold,
    primitives.Quantize,
)
# Their kernels store their many values as one table.
_TABULATED = (Displace, primitives.SeparableFilter, primitives.Filter)

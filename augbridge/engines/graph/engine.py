"""Runs a program on a batch of tensors: draw, lower, fuse, then one kernel a primitive."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.draws import Draws
from augbridge.core.primitives import (
    ColourMatrix,
    Erase,
    Hsv,
    Linear,
    Primitive,
    Program,
    Project,
    Sharpen,
    Stretch,
    UnitVariance,
    Warp,
)
from augbridge.engines.graph import kernels
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.warp import warp
from augbridge.engines.plan import fuse

Override: TypeAlias = Callable[[TensorNamespace, Primitive, Array], Array | None]
"""Gives the result of a primitive on float32 images, or None to leave it to our kernel."""

_KERNELS: dict[type[Primitive], Callable[[TensorNamespace, Any, Array], Array]] = {
    Warp: warp,
    Linear: kernels.linear,
    Stretch: kernels.stretch,
    ColourMatrix: kernels.colour_matrix,
    Hsv: kernels.hsv,
    Sharpen: kernels.sharpen,
    Erase: kernels.erase,
    UnitVariance: kernels.unit_variance,
    Project: kernels.project,
}
# These read each value once, so they can share a loop with what comes before. The rest would repeat it.
_READ_ONCE = (Linear, Erase)


def augment(
    xp: TensorNamespace, program: Program, images: Array, keys: Array, override: Override | None = None
) -> Array:
    """Augment an (N, H, W, C) tensor into float32. `keys` come from `sample_keys`, one an image."""
    return xp.call_as_written(lambda: _run(xp, _plan(xp, program, images, keys), images, override))


def augment_compiled(xp: TensorNamespace, program: Program, images: Array, keys: Array, dtype: str) -> Array:
    """`augment` into `dtype`, for a TensorFlow graph that is not compiled itself.

    XLA compiles for each size that it meets, so it takes over at the first step whose size is fixed.
    """

    def finish(plan: list[Primitive], source: Array) -> Array:
        result = _run(xp, plan, source)
        if dtype.startswith("uint"):
            result = xp.clip(xp.round(result), 0.0, float(np.iinfo(dtype).max))
        return xp.cast(result, dtype)

    def whole(source: Array, keys: Array) -> Array:
        return finish(_plan(xp, program, source, keys), source)

    if program.draws_per_batch:
        return whole(images, keys)
    if _has_size(images):
        return xp.compile(whole)(images, keys)
    plan = _plan(xp, program, images, keys)
    while plan and not _has_size(images):
        images = _run(xp, [plan.pop(0)], images)
    return xp.compile(partial(finish, plan))(images) if plan else finish(plan, images)


def _has_size(images: Array) -> bool:
    return None not in tuple(images.shape)[1:3]


def _plan(xp: TensorNamespace, program: Program, images: Array, keys: Array) -> list[Primitive]:
    _, height, width, channels = xp.shape(images)
    return fuse(xp, program.lower(Draws(xp, keys), height, width, channels))


def _run(
    xp: TensorNamespace, plan: list[Primitive], images: Array, override: Override | None = None
) -> Array:
    for position, primitive in enumerate(plan):
        result = override(xp, primitive, xp.floats(images)) if override else None
        if result is None:
            if position and not isinstance(primitive, _READ_ONCE):
                images = xp.barrier(images)
            # A warp reads bytes faster than floats, so it gets the images as they came.
            source = images if isinstance(primitive, Warp) else xp.floats(images)
            result = _KERNELS[type(primitive)](xp, _with_stored_values(xp, primitive), source)
        images = result
    return xp.floats(images)


def _with_stored_values(xp: TensorNamespace, primitive: Primitive) -> Primitive:
    """Keep XLA from hashing and drawing again inside the loop over pixels."""

    def store(value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(store, value))
        return xp.barrier(value) if xp.ops.is_tensor(value) and len(value.shape) else value

    return replace(primitive, **{name: store(value) for name, value in vars(primitive).items()})

"""Runs a program on a batch of tensors: draw, lower, fuse, then one kernel a primitive."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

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
    return xp.call_as_written(_augment, xp, program, images, keys, override)


def _augment(
    xp: TensorNamespace, program: Program, images: Array, keys: Array, override: Override | None
) -> Array:
    _, height, width, channels = xp.shape(images)
    for position, primitive in enumerate(fuse(xp, program.lower(Draws(xp, keys), height, width, channels))):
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

"""Runs primitives on a batch of tensors, with one kernel a primitive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from augbridge.core import primitives
from augbridge.core.arrays import Array, is_constant
from augbridge.core.primitives import (
    Blend,
    Displace,
    Homography,
    Mix,
    Moving,
    Primitive,
    Switched,
    Warp,
)
from augbridge.engines.graph import filters, jpeg, kernels, levels, warp
from augbridge.engines.graph.levels import Kernel, on_levels
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.mixing import mix_pixels

Override: TypeAlias = Callable[[TensorNamespace, Primitive, Array], Array | None]
"""Gives the result of a primitive on float32 images, or None to leave it to our kernel."""


def run(
    xp: TensorNamespace, steps: Sequence[Primitive], images: Array, override: Override | None = None
) -> Array:
    """The result is float32, unless every step only copies pixels."""
    for position, primitive in enumerate(steps):
        result = override(xp, primitive, xp.floats(images)) if override else None
        if result is None:
            if position and not primitive.reads_one_value:
                # Sharing a loop with what comes before would repeat that for each value read.
                images = xp.barrier(images)
            result = _apply(xp, primitive, images)
        images = result
    return images


def _apply(xp: TensorNamespace, primitive: Primitive, images: Array) -> Array:
    # Bytes are gathered faster than floats, and need no rounding and less clipping.
    source = (
        images
        if isinstance(primitive, Moving | Mix | primitives.OnLevels | primitives.Linear)
        else xp.floats(images)
    )
    result = _KERNELS[type(primitive)](xp, primitive, source)
    if not isinstance(primitive, Switched) or (is_constant(primitive.on) and primitive.on):
        return result
    return xp.select(xp.per_sample(xp.floats(primitive.on)) > 0.0, result, xp.cast(source, xp.dtype(result)))


def _blend(xp: TensorNamespace, step: Blend, images: Array) -> Array:
    terms = [
        xp.floats(xp.barrier(run(xp, branch, images))) * xp.per_sample(weight)
        for branch, weight in zip(step.branches, step.weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


def _mix(xp: TensorNamespace, step: Mix, images: Array) -> Array:
    copies = step.opaque and not (step.own or any(patch.warp for patch in step.patches))

    def move(primitive: Warp, source: Array) -> Array:
        return xp.floats(warp.warp(xp, primitive, xp.barrier(source)))

    return mix_pixels(xp, step, images if copies else xp.floats(images), move)


def stored(xp: TensorNamespace, value: Any) -> Any:
    """Keep XLA from hashing and drawing again inside each loop over pixels."""
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(stored(xp, entry) for entry in value)
    if isinstance(value, Primitive) and not isinstance(value, _TABULATED):
        return replace(value, **{name: stored(xp, entry) for name, entry in vars(value).items()})
    return xp.barrier(value) if xp.ops.is_tensor(value) and len(value.shape) else value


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
# Their kernels store their many values as one table.
_TABULATED = (Displace, primitives.SeparableFilter, primitives.Filter)

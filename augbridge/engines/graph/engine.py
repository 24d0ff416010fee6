"""Runs primitives on a batch of tensors, with one kernel a primitive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from augbridge.core.arrays import Array, is_constant
from augbridge.core.primitives import Blend, Mix, Primitive, Switched, Warp
from augbridge.engines.graph import filters, jpeg, kernels, levels, warp  # noqa: F401 (they register kernels)
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import registered, runs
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
                # This kernel reads several values for each result. Without a barrier, XLA would compute
                # the earlier steps anew for each of them.
                images = xp.barrier(images)
            result = _apply(xp, primitive, images)
        images = result
    return images


def _apply(xp: TensorNamespace, primitive: Primitive, images: Array) -> Array:
    kernel, any_dtype, _ = registered(type(primitive))
    source = images if any_dtype else xp.floats(images)
    result = kernel(xp, primitive, source)
    if not isinstance(primitive, Switched) or (is_constant(primitive.on) and primitive.on):
        return result
    return xp.select(xp.per_sample(xp.floats(primitive.on)) > 0.0, result, xp.cast(source, xp.dtype(result)))


@runs(Blend)
def _blend(xp: TensorNamespace, step: Blend, images: Array) -> Array:
    terms = [
        xp.floats(xp.barrier(run(xp, branch, images))) * xp.per_sample(weight)
        for branch, weight in zip(step.branches, step.weights, strict=True)
    ]
    return sum(terms[1:], terms[0])


@runs(Mix, any_dtype=True)
def _mix(xp: TensorNamespace, step: Mix, images: Array) -> Array:
    copies = step.opaque and not (step.own or any(patch.warp for patch in step.patches))

    def move(primitive: Warp, source: Array) -> Array:
        return xp.floats(warp.warp(xp, primitive, xp.barrier(source)))

    return mix_pixels(xp, step, images if copies else xp.floats(images), move)


def stored(xp: TensorNamespace, value: Any) -> Any:
    """Primitives with a barrier on each drawn value. XLA would otherwise repeat the draw for every pixel."""
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(stored(xp, entry) for entry in value)
    if isinstance(value, Primitive) and not registered(type(value)).builds_table:
        return replace(value, **{name: stored(xp, entry) for name, entry in vars(value).items()})
    return xp.barrier(value) if xp.ops.is_tensor(value) and len(value.shape) else value

"""Blurs with weights of each sample's own, as sums of shifted views. XLA fuses each sum into one loop."""

from collections.abc import Iterable

from augbridge.core.arrays import Array, Size
from augbridge.core.primitives import Filter, SeparableFilter
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.taps import filled_indices

_TERMS_A_LOOP = 64


def separable_filter(xp: TensorNamespace, step: SeparableFilter, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    size, weights = len(step.weights), xp.table(step.weights, count)
    rows = _mirrored_rows(xp, images, size // 2)
    rows = xp.barrier(_weighted(xp, weights, (rows[:, i : i + height] for i in range(size))))
    shifted = (rows[:, :, i * channels : (i + width) * channels] for i in range(size))
    return xp.reshape(_weighted(xp, weights, shifted), xp.shape(images))


def square_filter(xp: TensorNamespace, step: Filter, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    size, weights = len(step.weights), xp.table(sum(step.weights, ()), count)
    rows = _mirrored_rows(xp, images, size // 2)
    shifted = (
        rows[:, i : i + height, j * channels : (j + width) * channels]
        for i in range(size)
        for j in range(size)
    )
    return xp.reshape(_weighted(xp, weights, shifted), xp.shape(images))


def _mirrored_rows(xp: TensorNamespace, images: Array, radius: int) -> Array:
    """The images within a mirrored rim, as (N, rows, values): a loop over a whole row vectorises."""
    count, height, width, channels = xp.shape(images)

    def indices(side: Size) -> Array:
        return filled_indices(xp, "mirror", side, -radius, side + 2 * radius)

    wide = xp.barrier(xp.take(images, indices(width), 2))
    rows = xp.reshape(wide, (count, height, (width + 2 * radius) * channels))
    return xp.barrier(xp.take(rows, indices(height), 1))


def _weighted(xp: TensorNamespace, weights: Array, views: Iterable[Array]) -> Array:
    total = None
    for position, view in enumerate(views):
        term = view * weights[:, position, None, None]
        total = term if total is None else total + term
        total = total if (position + 1) % _TERMS_A_LOOP else xp.barrier(total)
    return total

"""Blurs with weights of each sample's own, as sums of shifted views. XLA fuses each sum into one loop."""

from collections.abc import Iterable

from augbridge.core.arrays import Array, Size
from augbridge.core.primitives import Filter, SeparableFilter
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import runs
from augbridge.engines.graph.taps import filled_indices

_TERMS_A_LOOP = 64


@runs(SeparableFilter, builds_table=True)
def separable_filter(xp: TensorNamespace, step: SeparableFilter, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    size, weights = len(step.weights), xp.table(step.weights, count)
    down = xp.barrier(_mirrored(xp, height, size // 2))
    rows = _as_rows(xp, images)
    rows = xp.barrier(_weighted(xp, weights, (xp.lines(rows, down[i : i + height], 1) for i in range(size))))
    rows = _widened(xp, xp.reshape(rows, xp.shape(images)), size // 2)
    shifted = (rows[:, :, i * channels : (i + width) * channels] for i in range(size))
    return xp.reshape(xp.barrier(_weighted(xp, weights, shifted)), xp.shape(images))


@runs(Filter, builds_table=True)
def square_filter(xp: TensorNamespace, step: Filter, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    size, weights = len(step.weights), xp.table(sum(step.weights, ()), count)
    rows = _widened(xp, xp.lines(images, _mirrored(xp, height, size // 2), 1), size // 2)
    shifted = (
        rows[:, i : i + height, j * channels : (j + width) * channels]
        for i in range(size)
        for j in range(size)
    )
    return xp.reshape(xp.barrier(_weighted(xp, weights, shifted)), xp.shape(images))


def _mirrored(xp: TensorNamespace, side: Size, radius: int) -> Array:
    return filled_indices(xp, "mirror", side, -radius, side + 2 * radius)


def _widened(xp: TensorNamespace, images: Array, radius: int) -> Array:
    """The rows, with mirrored ends."""
    return xp.barrier(_as_rows(xp, xp.lines(images, _mirrored(xp, xp.shape(images)[2], radius), 2)))


def _as_rows(xp: TensorNamespace, images: Array) -> Array:
    """(N, H, W * C): a loop over a whole row vectorises."""
    count, height, width, channels = xp.shape(images)
    return xp.reshape(images, (count, height, width * channels))


def _weighted(xp: TensorNamespace, weights: Array, views: Iterable[Array]) -> Array:
    total = None
    for position, view in enumerate(views):
        term = view * weights[:, position, None, None]
        total = term if total is None else total + term
        total = total if (position + 1) % _TERMS_A_LOOP else xp.barrier(total)
    return total

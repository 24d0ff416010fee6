"""The primitives that work on 256 levels. Their kernels take and give whole float32 from 0 to 255."""

from typing import Any

from augbridge.core.arrays import Array, Size
from augbridge.core.primitives import LUMA, Equalization, LocalEqualization, OnLevels, Quantize
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import Kernel, runs
from augbridge.engines.graph.taps import filled_indices

LEVELS = 256


def on_levels(kernel: Kernel) -> Kernel:
    """Wrap a kernel that works on levels, so that it takes and gives values in the primitive's range."""

    def run(xp: TensorNamespace, step: OnLevels, images: Array) -> Array:
        low, high = step.value_range
        values = xp.floats(images)
        if step.value_range == (0, 255):
            return kernel(xp, step, values if xp.dtype(images) == "uint8" else nearest_level(xp, values))
        levels = nearest_level(xp, (values - low) * (255 / (high - low)))
        return kernel(xp, step, levels) * ((high - low) / 255) + low

    return run


def nearest_level(xp: TensorNamespace, values: Array) -> Array:
    return xp.clip(xp.round(values), 0.0, 255.0)


def quotient(xp: TensorNamespace, whole: Array, divisor: Any) -> Array:
    """Floor division of whole numbers, which stays right where XLA multiplies by a reciprocal."""
    return xp.floor((whole + 0.5) / divisor)


@runs(Quantize, any_dtype=True)
@on_levels
def quantize(xp: TensorNamespace, step: Quantize, levels: Array) -> Array:
    size = xp.per_sample(step.step)
    return xp.floor((levels + 0.5) * (1.0 / size)) * size


@runs(Equalization, any_dtype=True)
@on_levels
def equalization(xp: TensorNamespace, step: Equalization, levels: Array) -> Array:
    count, _, _, channels = xp.shape(levels)
    bins = _bins(xp, _planes(xp, levels), levels)
    below = xp.floats(xp.cumsum(_histograms(xp, bins, count * channels)))
    total = below[:, -1:]
    darkest = xp.least(xp.where(below > 0.0, below, total), 1)[:, None]
    curves = nearest_level(xp, (below - darkest) * (255.0 / xp.maximum(total - darkest, 1.0)))
    curves = xp.where(total > darkest, curves, xp.floats(xp.arange(LEVELS)))
    return xp.take(xp.barrier(xp.reshape(curves, (-1,))), bins)


@runs(LocalEqualization, any_dtype=True)
@on_levels
def local_equalization(xp: TensorNamespace, step: LocalEqualization, levels: Array) -> Array:
    if levels.shape[3] != 3:
        return _clahe(xp, step, levels)
    red, green, blue = (levels[..., j : j + 1] * weight for j, weight in enumerate(LUMA))
    luma = xp.barrier(xp.round(red + green + blue))
    return xp.clip(levels + xp.barrier(_clahe(xp, step, luma) - luma), 0.0, 255.0)


def _clahe(xp: TensorNamespace, step: LocalEqualization, levels: Array) -> Array:
    (_, height, width, _), tiles = xp.shape(levels), step.tiles
    # OpenCV pads both sides, by up to a whole row of tiles, unless both divide evenly.
    uneven = (height % tiles + width % tiles + 2 * tiles - 1) // (2 * tiles)
    tall, wide = height // tiles + uneven, width // tiles + uneven
    curves = _tile_curves(xp, step, levels, tall, wide)
    first = _bins(xp, _planes(xp, levels) * (tiles * tiles), levels)

    def neighbours(side: Size, tile: Size) -> tuple[Array, Array, Array]:
        place = xp.barrier(xp.floats(xp.arange(side)) / xp.length(tile) - 0.5)
        before, after = (
            xp.ints(xp.clip(xp.floor(place) + offset, 0.0, tiles - 1.0)) for offset in (0.0, 1.0)
        )
        return before * LEVELS, after * LEVELS, place - xp.floor(place)

    top, bottom, down = (xp.barrier(part)[None, :, None, None] for part in neighbours(height, tall))
    left, right, across = (xp.barrier(part)[None, None, :, None] for part in neighbours(width, wide))
    upper, lower = (
        xp.take(curves, first + row * tiles + left) * (1.0 - across)
        + xp.take(curves, first + row * tiles + right) * across
        for row in (top, bottom)
    )
    return xp.round(upper * (1.0 - down) + lower * down)


def _tile_curves(
    xp: TensorNamespace, step: LocalEqualization, levels: Array, tall: Size, wide: Size
) -> Array:
    """Flat, in the order of sample, channel, row of tiles, column of tiles and level."""
    (count, height, width, channels), tiles = xp.shape(levels), step.tiles
    padded = xp.lines(levels, filled_indices(xp, "mirror", height, 0, tall * tiles), 1)
    padded = xp.lines(padded, filled_indices(xp, "mirror", width, 0, wide * tiles), 2)
    rows, columns = xp.arange(tall * tiles) // tall, xp.arange(wide * tiles) // wide
    tile = xp.barrier(rows[:, None] * tiles + columns)[None, :, :, None]
    bins = _bins(xp, _planes(xp, levels) * (tiles * tiles) + tile, padded)
    counts = xp.floats(_histograms(xp, bins, count * channels * tiles * tiles))
    counts, area = xp.reshape(counts, (count, channels * tiles * tiles, LEVELS)), xp.length(tall * wide)
    kept = xp.minimum(counts, xp.maximum(xp.floor(xp.per_sample(step.limit, 3) * (area / LEVELS)), 1.0))
    # What was clipped is shared out evenly, and the remainder at even steps from level 0.
    clipped = xp.barrier(area - xp.sum(kept, 2)[..., None])
    each, level = xp.floor(clipped / LEVELS), xp.floats(xp.arange(LEVELS))
    rest = clipped - each * LEVELS
    stride = quotient(xp, xp.floats(LEVELS), xp.maximum(rest, 1.0))
    below = xp.cumsum(kept) + each * (level + 1.0) + xp.minimum(quotient(xp, level, stride) + 1.0, rest)
    return xp.barrier(xp.reshape(nearest_level(xp, below * (255.0 / area)), (-1,)))


def _planes(xp: TensorNamespace, levels: Array) -> Array:
    """A number for each channel of each sample, as (N, 1, 1, C)."""
    count, _, _, channels = xp.shape(levels)
    return xp.arange(count)[:, None, None, None] * channels + xp.arange(channels)


def _bins(xp: TensorNamespace, histogram: Array, levels: Array) -> Array:
    return histogram * LEVELS + xp.ints(levels)


def _histograms(xp: TensorNamespace, bins: Array, count: Size) -> Array:
    return xp.reshape(xp.histogram(xp.reshape(bins, (-1,)), count * LEVELS), (count, LEVELS))

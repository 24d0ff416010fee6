"""The primitives that leave pixels in place. Each kernel maps (N, H, W, C) images to float32."""

import math
from collections.abc import Sequence

import numpy as np

from augbridge.core.arrays import Array, Value, is_constant
from augbridge.core.draws import pixel_units
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import (
    LUMA,
    ColourMatrix,
    Erase,
    Fold,
    FullRange,
    Hsv,
    Lattice,
    Linear,
    Noise,
    Power,
    Project,
    Scramble,
    Sharpen,
    Stretch,
    UnitVariance,
)
from augbridge.core.ranges import Pair
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import runs
from augbridge.engines.graph.taps import centres

_TINY = 1e-20


@runs(Linear, any_dtype=True)
def linear(xp: TensorNamespace, step: Linear, images: Array) -> Array:
    limits = None if xp.dtype(images) == "uint8" and _keeps_bytes_inside(step) else step.clip
    images = xp.floats(images)
    if not _all_equal(step.gain, 1):
        images = images * _per_channel(xp, step.gain)
    if not _all_equal(step.bias, 0):
        images = images + _per_channel(xp, step.bias)
    return _clip(xp, images, limits)


def _keeps_bytes_inside(step: Linear) -> bool:
    if not step.clip or not all(map(is_constant, (*step.gain, *step.bias))):
        return False
    ends = (
        level * gain + bias for gain, bias in zip(step.gain, step.bias, strict=True) for level in (0, 255)
    )
    return all(step.clip[0] <= end <= step.clip[1] for end in ends)


@runs(Stretch)
def stretch(xp: TensorNamespace, step: Stretch, images: Array) -> Array:
    pivot = _channel_means(xp, images)
    if step.luma:
        pivot = xp.sum(pivot * xp.floats(LUMA), 3)[..., None]
    return _blend(xp, pivot, images, step.factor, step.clip)


@runs(ColourMatrix)
def colour_matrix(xp: TensorNamespace, step: ColourMatrix, images: Array) -> Array:
    columns = zip(*step.rows, strict=True)
    terms = [images[..., j : j + 1] * _per_channel(xp, column) for j, column in enumerate(columns)]
    return _clip(xp, sum(terms[1:], terms[0]), step.clip)


@runs(Hsv)
def hsv(xp: TensorNamespace, step: Hsv, images: Array) -> Array:
    red, green, blue = (images[..., j : j + 1] for j in range(3))
    top = xp.maximum(xp.maximum(red, green), blue)
    chroma = top - xp.minimum(xp.minimum(red, green), blue)
    if _all_equal([step.turns], 0):
        depth = (top - images) / xp.maximum(chroma, _TINY)
    else:
        rising = xp.where(green >= blue, blue - red + 2 * chroma, red - green + 4 * chroma)
        sixths = xp.where(red >= top, green - blue, rising) / xp.maximum(chroma, _TINY)
        # A channel is full within a sixth of a turn of its own hue, and empty beyond two sixths.
        away = sixths + xp.per_sample(step.turns * 6.0) - xp.floats((0.0, 2.0, 4.0))
        depth = xp.clip(abs(away - 6.0 * xp.round(away * (1 / 6))) - 1.0, 0.0, 1.0)
    if not _all_equal([step.saturation], 1):
        chroma = xp.minimum(chroma * xp.per_sample(step.saturation), top - step.value_range[0])
    return _clip(xp, top - chroma * depth, step.value_range)


@runs(Sharpen)
def sharpen(xp: TensorNamespace, step: Sharpen, images: Array) -> Array:
    _, height, width, _ = xp.shape(images)
    padded = xp.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    smooth = (rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:] + 4.0 * images) * (1 / 13)
    inner = _inside(xp, images, 1.0, 1.0, xp.length(width) - 2.0, xp.length(height) - 2.0)
    return _blend(xp, xp.where(inner, smooth, images), images, step.factor, step.clip)


@runs(Erase)
def erase(xp: TensorNamespace, step: Erase, images: Array) -> Array:
    return xp.where(_inside(xp, images, *step.box), step.value, images)


@runs(Scramble)
def scramble(xp: TensorNamespace, step: Scramble, images: Array) -> Array:
    low, high = step.value_range
    return xp.where(_inside(xp, images, *step.box), _units(xp, step.key, images) * (high - low) + low, images)


@runs(Lattice)
def lattice(xp: TensorNamespace, step: Lattice, images: Array) -> Array:
    _, height, width, _ = xp.shape(images)
    matrix = Matrix(*map(xp.per_sample, step.matrix))
    x, y = matrix.point(centres(xp, width)[None, None, :, None], centres(xp, height)[None, :, None, None])
    painted = xp.maximum(x - xp.floor(x), y - xp.floor(y)) < xp.per_sample(step.side)
    return xp.where(painted, step.value, images)


@runs(Noise)
def noise(xp: TensorNamespace, step: Noise, images: Array) -> Array:
    quantiles = xp.erfinv(_units(xp, step.key, images) * 2.0 - 1.0)
    return _clip(xp, images + quantiles * xp.per_sample(step.deviation * math.sqrt(2)), step.clip)


@runs(Power)
def power(xp: TensorNamespace, step: Power, images: Array) -> Array:
    low, high = step.value_range
    share = xp.clip((images - low) * (1 / (high - low)), _TINY, 1.0)
    raised = xp.exp(xp.log(share) * xp.per_sample(step.exponent))
    return xp.where(images > low, raised * (high - low) + low, low)


@runs(Fold)
def fold(xp: TensorNamespace, step: Fold, images: Array) -> Array:
    return xp.where(images >= xp.per_sample(step.threshold), sum(step.value_range) - images, images)


@runs(FullRange)
def full_range(xp: TensorNamespace, step: FullRange, images: Array) -> Array:
    low, high = step.value_range
    least, most = (
        xp.barrier(end(xp.barrier(end(images, 1)), 1))[:, None, None] for end in (xp.least, xp.most)
    )
    # Interpolation can leave a flat channel with ripples of a few float32 steps.
    varies = most - least > (high - low) * 2.0**-18
    gain = xp.barrier(xp.where(varies, (high - low) / xp.where(varies, most - least, 1.0), 1.0))
    return xp.where(varies, xp.minimum((images - least) * gain + low, high), images)


@runs(UnitVariance)
def unit_variance(xp: TensorNamespace, step: UnitVariance, images: Array) -> Array:
    def mean(x: Array) -> Array:
        flat = _flatten(xp, x)
        return xp.per_sample(xp.sum(flat, 1) / xp.length(xp.shape(flat)[1]))

    centred = xp.barrier(images - mean(images))
    # The mean has a rounding error, which dividing by the deviation of a flat image would magnify.
    error = mean(centred)
    deviation = xp.sqrt(xp.maximum(mean(centred * centred) - error * error, 0.0))
    return (centred - error) * (1.0 / (deviation + step.epsilon))


@runs(Project)
def project(xp: TensorNamespace, step: Project, images: Array) -> Array:
    flat, size = _flatten(xp, images), len(step.matrix)
    xp.require(
        xp.shape(flat)[1] == size,
        f"The spec was fitted on images of {size} values, and these differ. Resize them, or fit it again.",
    )
    return xp.reshape(xp.matmul(flat, xp.floats(step.matrix.copy())), xp.shape(images))


def _units(xp: TensorNamespace, key: Value, images: Array) -> Array:
    """A draw for each value of the images."""
    _, height, width, channels = xp.shape(images)
    places = xp.arange(height * width * channels)[None, :]
    return xp.reshape(pixel_units(xp, xp.per_sample(key, 2), places), (-1, height, width, channels))


def _flatten(xp: TensorNamespace, images: Array) -> Array:
    count, height, width, channels = xp.shape(images)
    return xp.reshape(images, (count, height * width * channels))


def _all_equal(values: Sequence[Value], constant: float) -> bool:
    return all(is_constant(value) and value == constant for value in values)


def _per_channel(xp: TensorNamespace, values: Sequence[Value]) -> Array:
    """One value a channel, shaped to broadcast over the images."""
    if all(map(is_constant, values)):
        return xp.floats(values)
    # XLA turns a concatenation into a branch inside the loop over pixels, but computes this sum only once.
    units = np.eye(len(values), dtype=np.float32)
    terms = [xp.per_sample(value) * xp.floats(unit) for value, unit in zip(values, units, strict=True)]
    return sum(terms[1:], terms[0])


def _clip(xp: TensorNamespace, images: Array, limits: Pair | None) -> Array:
    return images if limits is None else xp.clip(images, *limits)


def _blend(xp: TensorNamespace, base: Array, images: Array, factor: Value, limits: Pair) -> Array:
    # In this form a factor of 1 gives the images back exactly.
    weight = xp.per_sample(factor)
    return _clip(xp, images * weight + base * (1.0 - weight), limits)


def _channel_means(xp: TensorNamespace, images: Array) -> Array:
    """(N, 1, 1, C). Adding rows first vectorises, and the division stops XLA from merging the sums."""
    _, height, width, _ = xp.shape(images)
    return xp.sum(xp.sum(images, 1) / xp.length(height), 1)[:, None, None] / xp.length(width)


def _inside(xp: TensorNamespace, images: Array, x: Value, y: Value, width: Value, height: Value) -> Array:
    """Whether each pixel lies in a box."""

    def between(place: Array, start: Value, length: Value) -> Array:
        return (place >= xp.per_sample(start)) & (place < xp.per_sample(start + length))

    _, rows, columns, channels = xp.shape(images)
    across = between(xp.floats(xp.arange(columns))[None, None, :, None], x, width)
    down = between(xp.floats(xp.arange(rows))[None, :, None, None], y, height)
    # Repeating the mask for each channel lets XLA vectorise a row as one run of values.
    return xp.barrier(xp.broadcast_to(across, (xp.shape(across)[0], 1, columns, channels))) & xp.barrier(down)

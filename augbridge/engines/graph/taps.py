"""Which source pixels an output pixel reads along one axis, and how much of each."""

import math
from typing import NamedTuple

from augbridge.core.arrays import Array, Size, Value, is_constant
from augbridge.core.frame import FillMode, Sampling
from augbridge.engines.graph.namespaces import TensorNamespace

_SUBPIXELS = 2.0**16


class Axis(NamedTuple):
    """One axis of the source: the window's place on it, and its full length."""

    start: Value
    length: Value
    side: Size


class Tap(NamedTuple):
    index: Array
    weight: Array
    """None means a plain copy. Where a pixel's weights sum to less than 1, the rest is constant fill."""


def coordinate(xp: TensorNamespace, offset: Value, *products: tuple[Value, Array]) -> Array:
    """`offset` plus the products, with the same bits wherever XLA computes it.

    XLA may compute a coordinate twice, for the index and for the weight, and fuse a multiply-add in only
    one. Where the two straddle a whole number, the pixel is wrong. Rounding each product rules that out.
    """
    total = xp.floor(offset * _SUBPIXELS)
    for slope, place in products:
        if not (is_constant(slope) and slope == 0):
            total = total + xp.floor((slope * _SUBPIXELS) * place)
    return total * (1 / _SUBPIXELS)


def centres(xp: TensorNamespace, size: Size) -> Array:
    return xp.floats(xp.arange(size)) + 0.5


def sampling_taps(xp: TensorNamespace, sampling: Sampling, point: Array, axis: Axis) -> list[Tap]:
    fill = sampling.fill
    if sampling.interpolation == "nearest":
        return [_tap(xp, fill, xp.floor(point), None, axis)]
    if has_seam(sampling):
        before = xp.floor(point - 0.5)
        share = point - 0.5 - before
        return [_tap(xp, fill, before, 1.0 - share, axis), _tap(xp, fill, before + 1.0, share, axis)]
    # With the other fills the two pixels stay side by side, so the fill is applied once, to the point.
    place, last = _source_place(xp, fill, point - 0.5, axis), xp.length(axis.side) - 1.0
    before = xp.minimum(xp.floor(place), xp.maximum(last - 1.0, 0.0))
    share, index = place - before, xp.ints(before)
    return [Tap(index, 1.0 - share), Tap(index + xp.ints(last > 0.0), share)]


def has_seam(sampling: Sampling) -> bool:
    """Whether a bilinear pair can be anything but two pixels side by side in the source."""
    return sampling.fill in ("constant", "wrap")


def _tap(xp: TensorNamespace, fill: FillMode, place: Array, weight: Array | None, axis: Axis) -> Tap:
    if fill == "constant":
        weight = xp.where((place >= 0.0) & (place < axis.length), 1.0 if weight is None else weight, 0.0)
    return Tap(xp.ints(_source_place(xp, fill, place, axis)), weight)


def _source_place(xp: TensorNamespace, fill: FillMode, place: Array, axis: Axis) -> Array:
    """Where in the source the fill finds `place`. Pixel centres are whole numbers here."""
    start, length, side = axis

    def modulo(x: Array, period: Value) -> Array:
        return x - period * xp.floor(x * (1.0 / period))

    if fill == "wrap":
        place = modulo(place + 0.5, length) - 0.5
    elif fill == "reflect":
        place = length - 0.5 - abs(modulo(place + 0.5, 2.0 * length) - length)
    elif fill == "mirror":
        place = length - 1.0 - abs(modulo(place, xp.maximum(2.0 * length - 2.0, 1.0)) - (length - 1.0))
    # Clipping is the edge fill. It also keeps a crop that is too large from failing in a gather, with the
    # framework's error in place of the crop's own.
    last = xp.clip(start + length, 1.0, xp.length(side)) - 1.0
    return xp.clip(place + start, xp.maximum(start, 0.0), last)


def filled_indices(xp: TensorNamespace, fill: FillMode, side: Size, first: int, count: Size) -> Array:
    """The pixels of an axis that the fill shows at `count` places from `first` on."""
    places = xp.floats(xp.arange(count)) + float(first)
    return xp.ints(_source_place(xp, fill, places, Axis(0.0, xp.length(side), side)))


def filter_taps(xp: TensorNamespace, side: Size, size: Size) -> Tap:
    """A triangle filter as wide as the step between outputs, as (size, taps) indices and weights."""
    length = xp.length(side)
    scale = length / xp.length(size)
    reach = max(scale, 1.0) if is_constant(scale) else xp.maximum(scale, 1.0)
    count = math.ceil(2 * reach) if is_constant(reach) else xp.size(-xp.floor(-2.0 * reach))
    middle = coordinate(xp, -0.5, (scale, centres(xp, size)[:, None]))
    places = xp.floor(middle - reach) + 1.0 + xp.floats(xp.arange(count))
    weights = xp.maximum(1.0 - abs(places - middle) / reach, 0.0)
    weights = xp.where((places >= 0.0) & (places < length), weights, 0.0)
    return Tap(xp.ints(xp.clip(places, 0.0, length - 1.0)), weights / xp.sum(weights, 1)[:, None])

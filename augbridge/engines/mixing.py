"""Lays other images of a batch over each image. It serves both engines, and masks as well as images."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from augbridge.core.arrays import Array, Namespace, Size
from augbridge.core.primitives import Box, Mix, Warp

ApplyWarp: TypeAlias = Callable[[Warp, Array], Array]


def partners(xp: Namespace, mix: Mix, count: Size) -> list[Array]:
    """For each patch, the rows that it takes. An image's partners are all different, if there are enough."""
    others = xp.maximum(xp.length(count) - 1.0, 1.0)
    rows = xp.floats(xp.arange(count))
    steps = (
        1.0 + (xp.floor(patch.pick * others) + order) % others for order, patch in enumerate(mix.patches)
    )
    return [xp.ints((rows + step) % xp.length(count)) for step in steps]


def mix_pixels(xp: Namespace, mix: Mix, images: Array, warp: ApplyWarp) -> Array:
    """An opaque mix only copies, so it keeps any dtype. Otherwise the images are float32."""
    result = warp(mix.own, images) if mix.own else images
    for other, covered, weight in _patches(xp, mix, images, warp):
        result = xp.select(covered, other if mix.opaque else result + (other - result) * weight, result)
    return result


def mix_instances(xp: Namespace, mix: Mix, masks: Array, warp: ApplyWarp) -> Array:
    """For masks with one channel an object: the image's own, and then those that each patch brings along."""
    own, brought = warp(mix.own, masks) if mix.own else masks, []
    nothing = xp.cast(xp.ints(0), xp.dtype(masks))
    for other, covered, _ in _patches(xp, mix, masks, warp):
        own = xp.select(covered, nothing, own) if mix.opaque else own
        brought.append(xp.select(covered, other, nothing))
    return xp.concatenate([own, *brought], -1)


def _patches(xp: Namespace, mix: Mix, images: Array, warp: ApplyWarp) -> Iterator[tuple[Array, Array, Array]]:
    """For each patch the partners' pixels, where it covers the images, and its opacity."""
    count, height, width, _ = xp.shape(images)
    x = xp.floats(xp.arange(width))[None, None, :, None] + 0.5
    y = xp.floats(xp.arange(height))[None, :, None, None] + 0.5
    for patch, rows in zip(mix.patches, partners(xp, mix, count), strict=True):
        other, weight = xp.take(images, rows), xp.per_sample(xp.floats(patch.weight))
        yield (
            warp(patch.warp, other) if patch.warp else other,
            inside(xp, patch.box, x, y) & (weight > 0.0),
            weight,
        )


def inside(xp: Namespace, box: Box, x: Array, y: Array) -> Array:
    left, top, width, height = (xp.per_sample(value, len(x.shape)) for value in box)
    return ((x >= left) & (x <= left + width)) & ((y >= top) & (y <= top + height))

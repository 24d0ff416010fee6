"""Lays other images of a batch over each image. It serves both engines, and masks as well as images."""

from collections.abc import Callable
from typing import TypeAlias

from augbridge.core.arrays import Array, Size
from augbridge.core.primitives import Box, Mix, Warp
from augbridge.engines.arrays import ArrayNamespace

ApplyWarp: TypeAlias = Callable[[Warp, Array], Array]


def partners(xp: ArrayNamespace, mix: Mix, count: Size) -> list[Array]:
    """For each patch, the rows that it takes. An image's partners are all different, if there are enough."""
    others = xp.maximum(xp.length(count) - 1.0, 1.0)
    rows = xp.floats(xp.arange(count))
    steps = (
        1.0 + (xp.floor(patch.pick * others) + order) % others for order, patch in enumerate(mix.patches)
    )
    return [xp.ints((rows + step) % xp.length(count)) for step in steps]


def mix_pixels(xp: ArrayNamespace, mix: Mix, images: Array, warp: ApplyWarp) -> Array:
    """An opaque mix only copies, so it keeps any dtype. Otherwise the images are float32."""
    count, height, width, _ = xp.shape(images)
    result = warp(mix.own, images) if mix.own else images
    for patch, rows in zip(mix.patches, partners(xp, mix, count), strict=True):
        other, weight = xp.take(images, rows), xp.per_sample(xp.floats(patch.weight))
        other = warp(patch.warp, other) if patch.warp else other
        x = xp.floats(xp.arange(width))[None, None, :, None] + 0.5
        y = xp.floats(xp.arange(height))[None, :, None, None] + 0.5
        covered = inside(xp, patch.box, x, y) & (weight > 0.0)
        result = xp.select(covered, other if mix.opaque else result + (other - result) * weight, result)
    return result


def inside(xp: ArrayNamespace, box: Box, x: Array, y: Array) -> Array:
    left, top, width, height = (xp.per_sample(value, len(x.shape)) for value in box)
    return ((x >= left) & (x <= left + width)) & ((y >= top) & (y <= top + height))

"""Between an image's interleaved values and float32 planes."""

from typing import Any

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.lanes import LANES, minimum
from augbridge.engines.cpu.memory import (
    group_size,
    load,
    load_pixels,
    part,
    pixels_of,
    scatter,
    store,
    store_pixels,
    unsigned,
)
from augbridge.engines.cpu.tile import Tile


@helper
def split(image: np.ndarray, first: int, count: int, channels: int, planes: np.ndarray, layout: Any) -> None:
    """Copy `count` pixels, from the `first` on, to the start of the planes."""
    group = group_size(layout)
    in_vectors = count & -LANES if channels == group else 0
    for x in range(0, in_vectors, LANES):
        pixels = load_pixels(image, (first + x) * group, layout)
        for c in range(group):
            store(planes, c, x, pixels[c])
    for x in range(in_vectors, count):
        for c in range(channels):
            planes[c, unsigned(x)] = image[unsigned((first + x) * channels + c)]


def read(step: Any, tile: Tile, layout: Any) -> None:
    image, width = pixels_of(tile.source, layout), step.source_width
    split(image, tile.top * width, tile.rows * width, step.source_channels, tile.planes, layout)


@helper
def _join(step: Any, tile: Tile, layout: Any) -> None:
    image, planes, channels = pixels_of(tile.target, layout), tile.planes, step.source_channels
    first, count, group = tile.top * step.source_width, tile.rows * step.source_width, group_size(layout)
    in_vectors = count & -LANES if channels == group else 0
    for x in range(0, in_vectors, LANES):
        store_pixels(image, (first + x) * group, planes, x, layout)
    for x in range(in_vectors, count, LANES):
        for c in range(channels):
            scatter(
                image, (first + x) * channels + c, channels, minimum(count - x, LANES), load(planes, c, x)
            )


def write(step: Any, tile: Tile, layout: Any) -> None:
    _join(step, tile, layout)


def accumulate(step: Any, tile: Tile, layout: Any) -> None:
    """Write the planes times a weight, on top of the target if anything was written earlier."""
    planes, count, weight, earlier = tile.planes, tile.rows * step.width, tile.values[0], tile.values[1]
    beneath = part(tile.spare, 0, step.channels, planes.shape[1])
    if earlier:
        split(pixels_of(tile.target, layout), tile.top * step.width, count, step.channels, beneath, layout)
    for c in range(step.channels):
        for x in range(0, count, LANES):
            share = load(planes, c, x) * weight
            store(planes, c, x, share + load(beneath, c, x) if earlier else share)
    _join(step, tile, layout)

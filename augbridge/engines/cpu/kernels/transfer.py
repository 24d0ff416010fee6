"""Between an image's interleaved values and float32 planes."""

from typing import Any

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.painting import box_in
from augbridge.engines.cpu.simd.lanes import LANES, broadcast, clip, minimum, ramp
from augbridge.engines.cpu.simd.memory import (
    RUN,
    finish_streaming,
    group_size,
    load,
    load_pixels,
    part,
    pixels_of,
    scatter,
    store,
    store_pixels,
    store_run,
    store_where,
    stream_pixels,
    unsigned,
    view_as,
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
def _join(step: Any, tile: Tile, planes: np.ndarray, layout: Any) -> None:
    image, channels = pixels_of(tile.target, layout), step.source_channels
    first, count, group = tile.top * step.source_width, tile.rows * step.source_width, group_size(layout)
    in_vectors = count & -LANES if channels == group else 0
    in_runs = count & -RUN if group == 1 and channels == 1 else 0
    for x in range(0, in_runs, RUN):
        a, b = load(planes, 0, x), load(planes, 0, x + LANES)
        store_run(image, first + x, a, b, load(planes, 0, x + 2 * LANES), load(planes, 0, x + 3 * LANES))
    for x in range(in_runs, in_vectors, LANES):
        store_pixels(image, (first + x) * group, planes, x, layout)
    _scatter(step, tile, planes, in_vectors, count, layout)


@helper
def _scatter(step: Any, tile: Tile, planes: np.ndarray, start: int, end: int, layout: Any) -> None:
    """Write some pixels of the tile, value by value."""
    image, channels, first = (
        pixels_of(tile.target, layout),
        step.source_channels,
        tile.top * step.source_width,
    )
    for x in range(start, end, LANES):
        for c in range(channels):
            scatter(image, (first + x) * channels + c, channels, minimum(end - x, LANES), load(planes, c, x))


def write(step: Any, tile: Tile, layout: Any) -> None:
    _join(step, tile, tile.planes, layout)


def stream(step: Any, tile: Tile, layout: Any) -> None:
    """`write` for large float32 results whose channels move at once. The CPU need not read them first."""
    image, group, count = pixels_of(tile.target, layout), group_size(layout), tile.rows * step.width
    first, start = tile.top * step.width * group, np.intp(0)
    while start < count and (np.intp(image.ctypes.data) + 4 * (first + start * group)) % (4 * LANES):
        start += 1
    end = start + ((count - start) & -LANES)
    _scatter(step, tile, tile.planes, np.intp(0), start, layout)
    for x in range(start, end, LANES):
        stream_pixels(image, first + x * group, tile.planes, x, layout)
    _scatter(step, tile, tile.planes, end, count, layout)
    if tile.top + tile.rows == step.height:
        finish_streaming()


@helper
def _on_line(source: np.ndarray, x: int, line: Any) -> Any:
    gain, bias, low, high = line
    value = load(source, x) * gain + bias
    return value if low == -np.inf else clip(value, low, high)


def rescale_bytes(step: Any, tile: Tile, layout: Any) -> None:
    """`colour.linear` with one gain, straight from a uint8 source to the target."""
    source, target = tile.source, pixels_of(tile.target, layout)
    line = tile.values[0], tile.values[1], tile.values[2], tile.values[3]
    if len(source) < RUN:
        for x in range(len(source)):
            scatter(target, x, 1, 1, clip(broadcast(source[x]) * line[0] + line[1], line[2], line[3]))
        return
    for start in range(0, len(source), RUN):
        # The last run overlaps the one before it.
        x = minimum(start, len(source) - RUN)
        a, b = _on_line(source, x, line), _on_line(source, x + LANES, line)
        store_run(
            target, x, a, b, _on_line(source, x + 2 * LANES, line), _on_line(source, x + 3 * LANES, line)
        )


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
    _join(step, tile, planes, layout)


def lay(step: Any, tile: Tile, layout: Any) -> None:
    """Lay the planes over the target. The values are a box and an opacity."""
    planes, weight, (rows, left, right) = tile.planes, tile.values[4], box_in(step, tile)
    image, channels, width = pixels_of(tile.target, layout), step.channels, step.width
    beneath = part(tile.spare, 0, channels, planes.shape[1])
    if len(rows) == 0:
        return
    split(image, tile.top * width, tile.rows * width, channels, beneath, layout)
    for c in range(channels):
        for row in rows:
            for x in range(left, right, LANES):
                old, new = load(beneath, c, row * width + x), load(planes, c, row * width + x)
                store_where(
                    beneath,
                    c,
                    row * width + x,
                    ramp() < right - x,
                    new if weight == 1 else old + (new - old) * weight,
                )
    _join(step, tile, beneath, layout)


def every_byte(step: Any, tile: Tile, layout: Any) -> None:
    """Stands in for the image, so that `look_up` finds what the steps between make of each value."""
    for x in range(0, step.width, LANES):
        store(tile.planes, 0, x, ramp() + x)


def look_up(step: Any, tile: Tile, layout: Any) -> None:
    source, target, table = tile.source, pixels_of(tile.target, layout), pixels_of(tile.spare, layout)
    for x in range(0, step.width, LANES):
        store(table, x, load(tile.planes, 0, x))
    # Reading a word at a time leaves the CPU's loads to the table.
    words = view_as(source, np.uint32)
    for i in range(len(words)):
        word = words[i]
        for byte in range(4):
            target[unsigned(4 * i + byte)] = table[unsigned(word >> 8 * byte & 255)]
    for i in range(4 * len(words), len(source)):
        target[i] = table[source[i]]

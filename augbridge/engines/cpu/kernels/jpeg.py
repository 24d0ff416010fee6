"""What a JPEG loses, with libjpeg's roundings. Entropy coding loses nothing, so there is none."""

from typing import Any

import numpy as np

from augbridge.core import primitives as p
from augbridge.core.primitives import LUMA
from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.kernels.tone import LEVELS, from_level, scale_of, to_level
from augbridge.engines.cpu.simd.lanes import (
    LANES,
    broadcast,
    confine,
    floor,
    interleave,
    magnitude,
    maximum,
    minimum,
    ramp,
    unzip,
    where,
)
from augbridge.engines.cpu.simd.memory import load, part, store, view_as
from augbridge.engines.cpu.steps import ImageShape, Step, step_for
from augbridge.engines.cpu.tile import MEASURED, Tile
from augbridge.engines.jpeg_tables import CHROMA_STEPS, LUMA_STEPS

_BLOCK = 64
_MIDDLE = LEVELS // 2
# The left half of the cosine transform in libjpeg's 13 bits. Odd rows change sign in the right half.
_HALF = np.array(
    [
        *([8192, 8192, 8192, 8192], [11363, 9633, 6437, 2260]),
        *([10703, 4433, -4433, -10703], [9633, -2259, -11362, -6436]),
        *([8192, -8192, -8192, 8192], [6437, -11362, 2261, 9633]),
        *([4433, -10704, 10704, -4433], [2260, -6436, 9633, -11363]),
    ]
)
_COSINES = np.hstack([_HALF, _HALF[:, ::-1] * (-1) ** np.arange(8)[:, None]])
_PASSES = _COSINES.T / 2**11, _COSINES / 2**15, _COSINES.T / 2**11, _COSINES / 2**18
TABLE = np.concatenate([*_PASSES, LUMA_STEPS, CHROMA_STEPS], None).astype(np.float32)
# Each row of a component has this much room on either side.
_MARGIN = 2 * LANES


@helper
def _component(step: Any, tile: Tile, number: int) -> tuple[np.ndarray, bool]:
    """Its levels, and whether they are chroma."""
    rows, pitch = step.height + LANES, step.width + 3 * _MARGIN
    plane = part(view_as(tile.measures, np.uint8), number * rows * pitch, rows, pitch)
    return plane, step.channels == 3 and number > 0


@helper
def _extend(plane: np.ndarray, y: int, width: int) -> None:
    """Repeat the row's first and last value."""
    plane[y, _MARGIN - 1] = plane[y, _MARGIN]
    for x in range(width, width + _MARGIN, LANES):
        store(plane, y, _MARGIN + x, broadcast(plane[y, _MARGIN + width - 1]))


def encode(step: Any, tile: Tile, layout: Any) -> None:
    """Gather the components, and take them through the transform and back once they are whole."""
    planes, scale, width, is_rgb = tile.planes, scale_of(tile), step.width, step.channels == 3
    for x in range(0, tile.rows * width, LANES):
        for c in range(step.channels):
            store(planes, c, x, to_level(load(planes, c, x), scale))
        if is_rgb:
            r, g, b = load(planes, 0, x), load(planes, 1, x), load(planes, 2, x)
            store(planes, 0, x, floor(r * LUMA[0] + g * LUMA[1] + b * LUMA[2] + 0.5001))
            store(planes, 1, x, floor((b - g) * 0.5 + (g - r) * 0.16874 + (_MIDDLE + 0.4999)))
            store(planes, 2, x, floor((r - g) * 0.5 + (g - b) * 0.08131 + (_MIDDLE + 0.4999)))
    for c in range(step.channels):
        plane, is_chroma = _component(step, tile, c)
        for row in range(tile.rows):
            for x in range(0, width, LANES):
                store(plane, tile.top + row, _MARGIN + x, load(planes, c, row * width + x))
            _extend(plane, tile.top + row, width)
        if tile.top + tile.rows == step.height:
            rows, columns = ((step.height + 1) // 2, (width + 1) // 2) if is_chroma else (step.height, width)
            if is_chroma:
                _halve(plane, step.height, width)
            _quantize(tile, plane, rows, columns, is_chroma)
            for y in range(rows):
                _extend(plane, y, columns)


@helper
def _halve(plane: np.ndarray, height: int, width: int) -> None:
    bias = 1 + ramp() - 2 * floor(ramp() / 2)
    for y in range(0, height, 2):
        below = minimum(y + 1, height - 1)
        for x in range(_MARGIN, _MARGIN + width, 2 * LANES):
            first = load(plane, y, x) + load(plane, below, x)
            even, odd = unzip(first, load(plane, y, x + LANES) + load(plane, below, x + LANES))
            store(plane, y >> 1, (x + _MARGIN) >> 1, floor((even + odd + bias) * 0.25))


@helper
def _multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """Of 8x8 matrices, rounded."""
    for i in range(0, _BLOCK, LANES):
        row = broadcast(0.5)
        for j in range(LANES):
            row += load(right, j * LANES) * left[i + j]
        store(product, i, floor(row))


@helper
def _quantize(tile: Tile, plane: np.ndarray, height: int, width: int, is_chroma: bool) -> None:
    table, quality = tile.table, int(confine(tile.values[2], 1, 100))
    passes, blocks = part(table, 0, 4, _BLOCK), part(tile.spare, 0, 3, _BLOCK)
    block, other, steps = blocks[0], blocks[1], blocks[2]
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    for i in range(0, _BLOCK, LANES):
        usual = load(table, (4 + is_chroma) * _BLOCK + i)
        store(steps, i, confine(floor((usual * percent + 50) / 100), 1, 255))
    for top in range(0, height, LANES):
        for left in range(_MARGIN, _MARGIN + width, LANES):
            for y in range(LANES):
                store(block, y * LANES, load(plane, minimum(top + y, height - 1), left) - _MIDDLE)
            _multiply(block, passes[0], other)
            _multiply(passes[1], other, block)
            for i in range(0, _BLOCK, LANES):
                eightfold, size = load(block, i), load(steps, i)
                kept = floor(magnitude(eightfold) * 0.125 / size + 0.5) * size
                store(block, i, where(eightfold < 0, 0 - kept, kept))
            _multiply(passes[2], block, other)
            _multiply(other, passes[3], block)
            for y in range(LANES):
                store(plane, top + y, left, load(block, y * LANES) + _MIDDLE)


@helper
def _double(step: Any, plane: np.ndarray, y: int, target: np.ndarray) -> None:
    """One row of chroma at full size. libjpeg interpolates unless the image is very narrow."""
    near, far = (3, 1) if step.width > 4 else (4, 0)
    row = y >> 1
    neighbour = minimum(maximum(row + 2 * (y & 1) - 1, 0), (step.height - 1) >> 1)
    for x in range(0, step.width, 2 * LANES):
        at = _MARGIN + (x >> 1)
        left = load(plane, row, at - 1) * near + load(plane, neighbour, at - 1) * far
        middle = (load(plane, row, at) * near + load(plane, neighbour, at) * far) * near
        right = load(plane, row, at + 1) * near + load(plane, neighbour, at + 1) * far
        both = interleave(floor((middle + left * far + 8) / 16), floor((middle + right * far + 7) / 16))
        store(target, x, both[0])
        store(target, x + LANES, both[1])


def decode(step: Any, tile: Tile, layout: Any) -> None:
    planes, scale, width, is_rgb = tile.planes, scale_of(tile), step.width, step.channels == 3
    for c in range(step.channels):
        plane, is_chroma = _component(step, tile, c)
        for row in range(tile.rows):
            if is_chroma:
                _double(step, plane, tile.top + row, planes[c, row * width :])
                continue
            for x in range(0, width, LANES):
                store(planes, c, row * width + x, load(plane, tile.top + row, _MARGIN + x))
    for x in range(0, tile.rows * width, LANES):
        if is_rgb:
            luma, blue, red = load(planes, 0, x), load(planes, 1, x) - _MIDDLE, load(planes, 2, x) - _MIDDLE
            store(planes, 0, x, luma + floor(red * 1.402 + 0.5))
            store(planes, 1, x, luma + floor(0.5 - blue * 0.34414 - red * 0.71414))
            store(planes, 2, x, luma + floor(blue * 1.772 + 0.5))
        for c in range(step.channels):
            store(planes, c, x, from_level(maximum(load(planes, c, x), 0), scale))


@step_for.register
def _jpeg_step(primitive: p.Jpeg, shape: ImageShape) -> Step:
    step = Step(MEASURED, decode, shape, (*primitive.value_range, primitive.quality), table=TABLE)
    room = shape.channels * (shape.height + LANES) * (shape.width + 3 * _MARGIN) / 4 + 1
    return step._replace(assistant=encode, room=room)

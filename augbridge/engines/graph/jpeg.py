"""What a round trip through libjpeg does to the pixels. Its entropy coding loses nothing, and is left out."""

import numpy as np

from augbridge.core.arrays import Array, Size, Value
from augbridge.core.primitives import LUMA, Jpeg
from augbridge.engines.graph.levels import nearest_level, on_levels, quotient
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import runs
from augbridge.engines.graph.taps import filled_indices
from augbridge.engines.jpeg_tables import CHROMA_STEPS, LUMA_STEPS

_COSINES = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
_COSINES[0] /= np.sqrt(2)
_DCT = np.kron(_COSINES, _COSINES).astype(np.float32)
_TO_CHROMA = np.array([[-0.168736, 0.5], [-0.331264, -0.418688], [0.5, -0.081312]], np.float32)
_FROM_CHROMA = np.array([[0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
# libjpeg rounds a chroma that lies halfway down.
_BELOW_HALF = 2.0**-12


@runs(Jpeg, any_dtype=True)
@on_levels
def jpeg(xp: TensorNamespace, step: Jpeg, levels: Array) -> Array:
    _, height, width, channels = xp.shape(levels)
    if channels != 3:
        return _code(xp, levels, LUMA_STEPS, step.quality)
    luma = xp.round(_combine(xp, levels, np.array(LUMA, np.float32)[:, None]))
    chroma = xp.round(_combine(xp, levels, _TO_CHROMA) + (128.0 - _BELOW_HALF))
    small = _code(xp, _halve(xp, chroma), CHROMA_STEPS, step.quality)[:, :, : (width + 1) // 2]
    colour = _combine(xp, xp.barrier(_double(xp, small, height, width)) - 128.0, _FROM_CHROMA)
    return nearest_level(xp, _code(xp, luma, LUMA_STEPS, step.quality) + colour)


def _combine(xp: TensorNamespace, values: Array, weights: np.ndarray) -> Array:
    terms = [values[..., j : j + 1] * xp.floats(row) for j, row in enumerate(weights)]
    return sum(terms[1:], terms[0])


def _extended(xp: TensorNamespace, planes: Array, height: Size, width: Size) -> Array:
    """Repeat the last row and column, up to this size."""
    for axis, size in ((1, height), (2, width)):
        side = xp.shape(planes)[axis]
        if not (isinstance(side, int) and side == size):
            planes = xp.lines(planes, filled_indices(xp, "edge", side, 0, size), axis)
    return planes


def _code(xp: TensorNamespace, planes: Array, table: np.ndarray, quality: Value) -> Array:
    """Quantise the cosine transform of each 8x8 block."""
    count, height, width, channels = xp.shape(planes)
    rows, columns = (height + 7) // 8, (width + 7) // 8
    blocks = xp.reshape(_extended(xp, planes, rows * 8, columns * 8), (count, rows, 8, columns, 8, channels))
    blocks = xp.reshape(xp.transpose(blocks, (0, 1, 3, 5, 2, 4)), (-1, 64)) - 128.0
    # libjpeg holds a coefficient in eighths.
    eighths = xp.round(xp.matmul(blocks, xp.floats(_DCT.T * 8)))
    eighths, steps = xp.reshape(eighths, (count, rows * columns * channels, 64)), _steps(xp, table, quality)
    kept = quotient(xp, abs(eighths) + 4.0 * steps, 8.0 * steps) * xp.where(eighths < 0.0, -steps, steps)
    blocks = nearest_level(xp, xp.matmul(xp.reshape(kept, (-1, 64)), xp.floats(_DCT)) + 128.0)
    blocks = xp.transpose(xp.reshape(blocks, (count, rows, columns, channels, 8, 8)), (0, 1, 4, 2, 5, 3))
    return xp.barrier(xp.reshape(blocks, (count, rows * 8, columns * 8, channels))[:, :height, :width])


def _steps(xp: TensorNamespace, table: np.ndarray, quality: Value) -> Array:
    quality = xp.per_sample(xp.floats(quality), 3)
    percent = xp.where(quality < 50.0, quotient(xp, xp.floats(5000.0), quality), 200.0 - 2.0 * quality)
    return xp.barrier(xp.clip(quotient(xp, xp.floats(table.ravel()) * percent + 50.0, 100.0), 1.0, 255.0))


def _halve(xp: TensorNamespace, chroma: Array) -> Array:
    """Columns are extended to whole blocks before they are averaged, and rows after."""
    count, height, width, _ = xp.shape(chroma)
    rows, columns = (height + 1) // 2, (width + 15) // 16 * 8
    fours = xp.reshape(
        xp.barrier(_extended(xp, chroma, rows * 2, columns * 2)), (count, rows, 2, columns, 2, 2)
    )
    total = (fours[:, :, 0, :, 0] + fours[:, :, 0, :, 1]) + (fours[:, :, 1, :, 0] + fours[:, :, 1, :, 1])
    return xp.barrier(xp.floor((total + 1.0 + xp.floats(xp.arange(columns) % 2)[:, None]) / 4))


def _double(xp: TensorNamespace, small: Array, height: Size, width: Size) -> Array:
    """A triangle filter, except that libjpeg repeats the pixels of an image up to four wide."""
    smooths = xp.floats(xp.length(width) > 4.0)

    def along(values: Array, axis: int, size: Size) -> Array:
        place = xp.arange(size)
        beside = xp.floats(place // 2) + xp.floats(place % 2 * 2 - 1) * smooths
        beside = xp.ints(xp.clip(beside, 0.0, xp.length(xp.shape(values)[axis]) - 1.0))
        near, far = (xp.lines(values, xp.barrier(index), axis) for index in (place // 2, beside))
        return 3.0 * near + far

    total = along(xp.barrier(along(small, 2, width)), 1, height)
    return xp.floor((total + 8.0 - xp.floats(xp.arange(width) % 2)[:, None]) / 16)

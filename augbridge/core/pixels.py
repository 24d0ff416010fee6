"""Checks and conversions for arrays of images."""

from typing import Any

import numpy as np

from augbridge.core.errors import DataError
from augbridge.core.ranges import Pair

DTYPES = ("uint8", "uint16", "float16", "float32", "float64")
# A dtype takes microseconds to give its name.
_CODES = "".join(np.dtype(name).char for name in DTYPES)
# Past this, the last axis of an ambiguous shape is more likely a width than a channel count.
_USUAL_CHANNELS = 16


def as_batch(images: Any) -> tuple[np.ndarray, int]:
    """`images` as (N, H, W, C), and the number of axes that they came with."""
    try:
        array = np.asarray(images)
    except ValueError as error:
        raise DataError("The images differ in shape. Pass them one at a time, or resize them.") from error
    if array.dtype.char not in _CODES:
        raise DataError(
            f"Images must be uint8, uint16 or float, but this {type(images).__name__} holds {array.dtype}. "
            'Convert it, as in np.asarray(images).astype("float32").'
        )
    check_shape(array.shape)
    batch = array[None, :, :, None] if array.ndim == 2 else array[None] if array.ndim == 3 else array
    return batch if batch.dtype.isnative else batch.astype(batch.dtype.newbyteorder("=")), array.ndim


def like_input(batch: np.ndarray, ndim: int) -> np.ndarray:
    """Take off the axes that `as_batch` added."""
    return batch[0, :, :, 0] if ndim == 2 else batch[0] if ndim == 3 else batch


def check_shape(shape: tuple[int | None, ...]) -> None:
    """Refuse what is not (H, W), (H, W, C) or (N, H, W, C). None is a size not yet known."""
    if len(shape) not in (2, 3, 4) or 0 in shape[-3:]:
        raise DataError(
            f"Images of shape {shape} cannot be augmented. Give one image as (height, width, channels) "
            "or a batch as (count, height, width, channels), with no empty side."
        )
    if len(shape) == 2 or (shape[-1] or 0) <= _USUAL_CHANNELS:
        return
    if len(shape) == 3:
        raise DataError(
            f"The shape {shape} is ambiguous. For a batch of grey images pass images[..., None]; for one "
            f"image of {shape[-1]} channels pass image[None]; for channels first, move that axis to the end."
        )
    if shape[1] in (1, 3, 4):
        raise DataError(
            f"The shape {shape} looks like channels first. Put them last: images.transpose(0, 2, 3, 1)."
        )


def check_values(batch: np.ndarray, value_range: Pair) -> bool:
    """Refuse data that plainly contradicts `value_range`. False means too dark to tell."""
    if not batch.size:
        return False
    low, high = value_range
    least, most = float(batch.min()), float(batch.max())
    if not np.isfinite([least, most]).all():
        raise DataError("The images hold NaN or infinity. Replace those values, as with np.nan_to_num.")
    if least in (0, 1) and most in (0, 1) and _is_dark_frame(batch):
        return False
    if contradicts(least, most, batch.dtype, value_range):
        raise DataError(
            f"The spec has value_range=({low:g}, {high:g}), but these {batch.dtype} images hold "
            f"{least:g} to {most:g}. Declare their range, as in Spec(..., value_range="
            f"{_likely_range(batch, least, most)}), or convert the images."
        )
    return most > least


def contradicts(least: Any, most: Any, dtype: np.dtype, value_range: Pair) -> Any:
    """Whether images with these extremes cannot be in `value_range`. They may be scalar tensors."""
    low, high = value_range
    if dtype.kind == "u":
        return (least < low) | (most > high) | (low < 0 or high > np.iinfo(dtype).max)
    # Bicubic resizing overshoots a little, which contradicts nothing.
    slack = (high - low) / 2
    outside = (least < low - slack) | (most > high + slack)
    normalised = ((least >= -1.5) & (most <= 1.5)) | ((least < 0) & (most < 8) & (low == 0))
    return outside | (normalised & (high - low >= 255))


def _is_dark_frame(batch: np.ndarray) -> bool:
    return not batch.any() or (len(batch) == 1 and bool(np.isin(batch, (0, 1)).all()))


def _likely_range(batch: np.ndarray, least: float, most: float) -> tuple[int, int]:
    if batch.dtype == np.uint8:
        return 0, 255
    usual = ((0, 1), (-1, 1), (0, 255), (0, 65535))
    enclosing = int(np.floor(least)), int(np.ceil(most))
    fits = (pair for pair in usual if pair[0] <= least and most <= pair[1])
    return next(fits, enclosing)


def cast(images: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`. Integers are rounded and kept from wrapping around."""
    if images.dtype == dtype:
        return images
    if dtype.kind == "u" and not np.can_cast(images.dtype, dtype):
        rounded = np.rint(images, dtype=np.float32)
        images = np.clip(rounded, 0, np.iinfo(dtype).max, out=rounded)
    return images.astype(dtype)

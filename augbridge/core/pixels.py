"""Checks and conversions for arrays of images."""

from typing import Any

import numpy as np

from augbridge.core.errors import DataError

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


def cast(images: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`. Integers are rounded and kept from wrapping around."""
    if images.dtype == dtype:
        return images
    if dtype.kind == "u" and not np.can_cast(images.dtype, dtype):
        rounded = np.rint(images, dtype=np.float32)
        images = np.clip(rounded, 0, np.iinfo(dtype).max, out=rounded)
    return images.astype(dtype)


def holds(dtype: str, value: float) -> bool:
    """Whether `value` is one of this dtype's."""
    if dtype == "bool":
        return value in (0, 1)
    return "float" in dtype or (value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)

"""Checks and conversions for arrays of images."""

from typing import Any

import numpy as np

from augbridge.core.errors import DataError

DTYPES = ("uint8", "uint16", "int16", "float16", "float32", "float64")
"""What the engines take and give. Other integers go through them as float32."""
NATIVE_DTYPES = frozenset(map(np.dtype, DTYPES))
# Past this, the last axis of an ambiguous shape is more likely a width than a channel count.
_USUAL_CHANNELS = 16
_LARGEST_FLOAT16 = 65504.0


def as_array(value: Any, shown: str) -> np.ndarray:
    """`np.asarray` in the machine's byte order, with our own errors."""
    if getattr(value, "mode", None) in ("CMYK", "YCbCr"):
        value = value.convert("RGB")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise DataError(f"The parts of {shown} differ in shape. Give them all alike.") from error
    except (TypeError, RuntimeError) as error:
        raise DataError(
            f"NumPy cannot read {shown}, a {type(value).__name__}, and ab.build runs on NumPy arrays. In "
            "place of dataset.map use ab.map_dataset(spec, dataset), and in a model use ab.as_layer(spec)."
        ) from error
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_pixels(images: Any, shown: str = "the images") -> np.ndarray:
    # The numbers of a PIL image with a palette are no brightness.
    array = as_array(images.convert("RGB") if getattr(images, "mode", None) == "P" else images, shown)
    if array.dtype not in NATIVE_DTYPES:
        check_dtype(array.dtype.name, images)
    return array


def as_batch(images: Any) -> tuple[np.ndarray, int]:
    """`images` as (N, H, W, C), and the number of axes that they came with."""
    array = images if type(images) is np.ndarray and images.dtype in NATIVE_DTYPES else as_pixels(images)
    check_shape(array.shape)
    batch = array[None, :, :, None] if array.ndim == 2 else array[None] if array.ndim == 3 else array
    return batch, array.ndim


def like_input(batch: np.ndarray, ndim: int) -> np.ndarray:
    """Take off the axes that `as_batch` added."""
    return batch[0, :, :, 0] if ndim == 2 else batch[0] if ndim == 3 else batch


def check_dtype(name: str, images: object) -> None:
    if not name.startswith(("int", "uint", "float", "bfloat")):
        raise DataError(
            f"Images must be integers or floats, but this {type(images).__name__} holds {name}. Decode "
            "them, or cast them to float32."
        )


def check_shape(shape: tuple[int | None, ...], is_one_image: bool = False) -> None:
    """Refuse what is not (H, W), (H, W, C) or (N, H, W, C). None is a size not yet known.

    `is_one_image` says that the caller's key or list speaks for one image, however many bands it has.
    """
    if len(shape) not in (2, 3, 4) or 0 in shape[-3:]:
        raise DataError(
            f"Images of shape {shape} cannot be augmented. Give one image as (height, width, channels) "
            "or a batch as (count, height, width, channels), with no empty side."
        )
    if len(shape) == 2 or (last := shape[-1] or 0) <= _USUAL_CHANNELS:
        return
    if shape[-3] in (1, 3, 4) and (len(shape) == 4 or is_one_image):
        raise DataError(
            f"The shape {shape} looks like channels first. Put them last: np.moveaxis(x, -3, -1)."
        )
    if len(shape) == 4:
        return
    first, second = shape[:2]
    if is_one_image:
        # Grey images are often square, and their batches small.
        has_bands = first == second or (second != last and 2 * (first or 0) > min(second or 0, last))
    else:
        # Grey images are seldom twice as high as they are wide.
        has_bands = last < (first or 0) and 2 * last <= (second or 0)
    if not has_bands:
        raise DataError(
            f"The shape {shape} is ambiguous. For a batch of grey images pass images[..., None]; for one "
            f"image of {last} channels pass image= or image[None]; for channels first, move that axis last."
        )


def cast(images: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`. Integers are rounded, and nothing wraps around or overflows."""
    if images.dtype == dtype:
        return images
    if dtype.kind in "iu" and not np.can_cast(images.dtype, dtype):
        rounded, limits = np.rint(images, dtype=np.float32), np.iinfo(dtype)
        # In float32 the greatest int32 rounds up, out of its range.
        images = np.clip(rounded, limits.min, np.nextafter(np.float32(limits.max + 1.0), 0), out=rounded)
    elif dtype == np.float16:
        images = np.clip(images, -_LARGEST_FLOAT16, _LARGEST_FLOAT16, dtype=np.float32)
    return images.astype(dtype)


def holds(dtype: str, value: float) -> bool:
    """Whether `value` is one of this dtype's."""
    if dtype == "bool":
        return value in (0, 1)
    return "float" in dtype or (value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)

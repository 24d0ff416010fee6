"""From a file to upright 8-bit pixels, or a mask's class numbers, of the wanted size."""

import os
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from augbridge.core.errors import DataError
from augbridge.data.files import PathLike
from augbridge.data.options import ColorMode, ResizeFilter

MAX_PIXELS = 2**30
"""OpenCV refuses more from the header alone. The largest cameras and A3 scans stay under half of it."""

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
MASK_DTYPE = np.dtype(np.uint16)

_TO_RGBA = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_BGR2RGBA, 4: cv2.COLOR_BGRA2RGBA}
# OpenCV's "grayscale" flags are the bare reductions, which combine with a flag for colour.
_REDUCED = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
# A smooth filter gives the same picture from a JPEG decoded at this multiple of the target size.
_REDUCTION_MARGIN = 6
_SMOOTH = ("bilinear", "bicubic", "lanczos")
# The markers of baseline, extended and progressive frames.
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
# The EXIF orientations that need a transpose, and after it each flip.
_TRANSPOSED, _MIRRORED, _UPSIDE_DOWN = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


class UnreadableImageError(DataError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return (
            f"Cannot read {self.path}: {self.reason}. Replace or remove it, or give the flow "
            'on_error="skip". `augbridge check FOLDER` lists all such files.'
        )


class Decoded(NamedTuple):
    pixels: np.ndarray
    stored_size: tuple[int, int]
    """The upright height and width before resizing."""


def read_image(
    path: PathLike,
    size: tuple[int, int] | None = None,
    color_mode: ColorMode = "rgb",
    interpolation: ResizeFilter = "nearest",
    keep_aspect_ratio: bool = False,
) -> Decoded:
    """The picture in a file as uint8 (height, width, channels), resized to `size` = (height, width).

    `keep_aspect_ratio` cuts the centre to the new shape first. The filters are Pillow's.
    """
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.readall()
    except OSError as error:
        raise UnreadableImageError(os.fspath(path), error.strerror or str(error)) from error
    may_reduce = interpolation in _SMOOTH and color_mode != "rgba"
    reduction, stored = _reduction(data, max(size)) if size and may_reduce else (1, None)
    image, orientation = _decode(os.fspath(path), data, color_mode, reduction)
    height, width = stored or image.shape[:2]
    if orientation in _TRANSPOSED:
        image, height, width = cv2.transpose(image), width, height
    # A reduced JPEG ends in a partial column and row, which a flip brings to the front.
    left = top = 0
    if orientation in _MIRRORED:
        image, left = cv2.flip(image, 1), -width % reduction
    if orientation in _UPSIDE_DOWN:
        image, top = cv2.flip(image, 0), -height % reduction
    if size and interpolation == "nearest" and not keep_aspect_ratio:
        # The same pixels as Pillow's, without the copies to it and back.
        image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    elif size:
        kept = _centre(width, height, size) if keep_aspect_ratio else (0, 0, width, height)
        x0, y0, x1, y1 = np.add(kept, (left, top, left, top)) / reduction
        resampling = Image.Resampling[interpolation.upper()]
        image = np.array(Image.fromarray(image).resize(size[::-1], resampling, (x0, y0, x1, y1)))
    return Decoded(image.reshape(*image.shape[:2], -1), (height, width))


def read_mask(path: str, image_size: tuple[int, int]) -> np.ndarray:
    """The (height, width) numbers in a file. A palette gives its indices, which OpenCV cannot."""
    try:
        with open(path, "rb") as file:
            numbers = np.atleast_3d(np.asarray(ImageOps.exif_transpose(Image.open(file))))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(path, getattr(error, "strerror", None) or str(error)) from error
    if numbers.shape[:2] != image_size:
        sizes = "it is {} high and {} wide, and its image {} by {}".format(*numbers.shape[:2], *image_size)
        raise UnreadableImageError(path, sizes)
    if numbers.shape[2] > 2 and (numbers[..., 1:3] != numbers[..., :1]).any():
        raise UnreadableImageError(path, "it holds colours, and a mask must hold class numbers")
    mask = numbers[..., 0].astype(MASK_DTYPE)
    if not np.can_cast(numbers.dtype, MASK_DTYPE) and (mask != numbers[..., 0]).any():
        raise UnreadableImageError(path, "a mask must hold whole numbers from 0 to 65535")
    return mask


def resize_mask(mask: np.ndarray, size: tuple[int, int], keep_aspect_ratio: bool) -> np.ndarray:
    if keep_aspect_ratio:
        left, top, right, bottom = _centre(mask.shape[1], mask.shape[0], size)
        mask = mask[top:bottom, left:right]
    return cv2.resize(mask, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[..., None]


def _decode(path: str, data: bytes, color_mode: ColorMode, reduction: int) -> tuple[np.ndarray, int]:
    """The pixels as stored, and their EXIF orientation."""
    if not data:
        raise UnreadableImageError(path, "it is empty")
    colour = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCED.get(reduction, 0)
    flags = cv2.IMREAD_UNCHANGED if color_mode == "rgba" else colour
    try:
        # Unlike imread, which gives half a picture, this refuses a truncated JPEG.
        image, kinds, blocks = cv2.imdecodeWithMetadata(np.frombuffer(data, np.uint8), flags=flags)
    except cv2.error as error:
        too_large = "CV_IO_MAX_IMAGE" in error.err
        reason = f"it is over the limit of {MAX_PIXELS:,} pixels" if too_large else error.err
        raise UnreadableImageError(path, reason) from error
    if image is None or image.dtype.kind != "u" or image.itemsize > 2:
        raise UnreadableImageError(path, "it is truncated, damaged, or not an image of 8 or 16 bits")
    if color_mode == "rgba":
        levels = (image >> 8).astype(np.uint8) if image.itemsize == 2 else image
        image = cv2.cvtColor(levels, _TO_RGBA[np.atleast_3d(levels).shape[2]])
    elif color_mode == "grayscale":
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return image, _orientation(dict(zip(kinds, blocks, strict=True)).get(cv2.IMAGE_METADATA_EXIF))


def _orientation(block: Any) -> int:
    if block is None:
        return 1
    exif = Image.Exif()
    try:
        exif.load(block.tobytes())
        return exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, OSError, struct.error):
        return 1  # Broken tags do not spoil the picture.


def _reduction(data: bytes, target_side: int) -> tuple[int, tuple[int, int] | None]:
    """How many times smaller a JPEG may be decoded, and its stored height and width."""
    if not (stored := _jpeg_size(data)):
        return 1, None
    height, width = stored
    most = min(width, height) / (_REDUCTION_MARGIN * target_side) if width * height <= MAX_PIXELS else 1
    return next((factor for factor in _REDUCED if factor <= most), 1), (height, width)


def _jpeg_size(data: bytes) -> tuple[int, int] | None:
    """The height and width in a JPEG's header. Pillow will not tell those of the largest photos."""
    start = 2 if data.startswith(b"\xff\xd8") else len(data)
    while start + 9 <= len(data) and data[start] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, start + 1)
        if marker in _JPEG_FRAMES:
            return height, width
        start += 1 if marker == 0xFF else 2 + length
    return None


def _centre(width: int, height: int, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the largest central part with the shape of `size`."""
    kept_width = max(1, min(width, height * size[1] // size[0]))
    kept_height = max(1, min(height, width * size[0] // size[1]))
    left, top = (width - kept_width) // 2, (height - kept_height) // 2
    return left, top, left + kept_width, top + kept_height

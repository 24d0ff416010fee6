"""From a file to upright 8-bit pixels of the wanted size."""

import os
import threading

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from augbridge.adapters.files import PathLike
from augbridge.adapters.options import ColorMode, Resampling
from augbridge.core.errors import DataError

MAX_PIXELS = 500_000_000
"""Above a 400-megapixel pixel-shift photo, and an A3 scan at 1200 dpi."""

_MODES = {"rgb": "RGB", "rgba": "RGBA", "grayscale": "L"}
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# A smooth filter gives the same picture from a JPEG decoded at this multiple of the target size.
_DRAFT_MARGIN = 6
_SMOOTH = ("bilinear", "bicubic", "lanczos")


class UnreadableImageError(DataError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return (
            f"Cannot read {self.path}: {self.reason}. Replace or remove it, or give the flow "
            'on_error="skip". `augbridge check FOLDER` lists all such files.'
        )


def channel_count(color_mode: ColorMode) -> int:
    return Image.getmodebands(_MODES[color_mode])


def read_image(
    path: PathLike,
    *,
    size: tuple[int, int] | None = None,
    color_mode: ColorMode = "rgb",
    interpolation: Resampling = "nearest",
    keep_aspect_ratio: bool = False,
) -> np.ndarray:
    """The picture in a file as uint8 (height, width, channels), resized to `size` = (height, width).

    `keep_aspect_ratio` cuts the centre to the new shape first.
    """
    least = _DRAFT_MARGIN * max(size) if size and interpolation in _SMOOTH else None
    image, reduction, full = _decode(path, _MODES[color_mode], least)
    if size:
        left, top, right, bottom = full
        width, height = round((right - left) * reduction), round((bottom - top) * reduction)
        x0, y0, x1, y1 = _centre(width, height, size) if keep_aspect_ratio else (0, 0, width, height)
        box = (left + x0 / reduction, top + y0 / reduction, left + x1 / reduction, top + y1 / reduction)
        image = image.resize(size[::-1], Image.Resampling[interpolation.upper()], box)
    return np.asarray(image).reshape(image.height, image.width, -1)


def unreadable(path: PathLike) -> UnreadableImageError | None:
    """Why the file cannot be read, if it cannot."""
    try:
        # Decoding at the smallest scale still reads every byte.
        _decode(path, "RGB", least=1)
    except UnreadableImageError as error:
        return UnreadableImageError(error.path, error.reason)  # The traceback would hold the pixels.
    return None


def _decode(path: PathLike, mode: str, least: int | None) -> tuple[Image.Image, int, tuple[float, ...]]:
    """The upright image, how many times smaller than the file's it is, and the box that it fills."""
    try:
        with _RAISED_LIMIT, open(path, "rb") as file:
            image: Image.Image = Image.open(file, formats=_FORMATS)
            stored_width = image.width
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            draft = image.draft(None, (least, least)) if least else None
            image.load()
            orientation = image.getexif().get(ExifTags.Base.Orientation)
        # A reduced JPEG ends in a partial row and column, which a turn moves to other sides.
        width, height = draft[1][2:] if draft else image.size
        reduction = round(stored_width / width) if draft else 1
        image = _in_mode(image, mode)
    except Exception as error:  # Decoders raise many types on damaged input.
        raise UnreadableImageError(os.fspath(path), _reason(error)) from error
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    left = image.width - width if orientation in (2, 3, 6, 7) else 0
    top = image.height - height if orientation in (3, 4, 7, 8) else 0
    return image, reduction, (left, top, left + width, top + height)


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    # Pillow's own conversion clips deep grey images to white.
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its pixels are signed or 32-bit numbers, which have no set black and white")
    if mode != "RGBA":
        image.info.pop("transparency", None)
    return image if image.mode == mode else image.convert(mode)


def _centre(width: int, height: int, size: tuple[int, int]) -> tuple[int, int, int, int]:
    kept_width = max(1, min(width, height * size[1] // size[0]))
    kept_height = max(1, min(height, width * size[0] // size[1]))
    left, top = (width - kept_width) // 2, (height - kept_height) // 2
    return left, top, left + kept_width, top + kept_height


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"it is over the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, UnidentifiedImageError):
        return "it is empty, or not an image in a known format"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


class _RaisedLimit:
    """Raises Pillow's global pixel limit, which refuses some phones' photos, while files are read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._readers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                Image.MAX_IMAGE_PIXELS = self._usual


_RAISED_LIMIT = _RaisedLimit()

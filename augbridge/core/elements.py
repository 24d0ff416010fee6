"""Where the images are in a dict of training data."""

from collections.abc import Mapping
from typing import Any

from augbridge.core.errors import DataError, UnsupportedError

_IMAGE_KEYS = ("images", "image")
_TARGET_WORDS = ("mask", "box", "keypoint")


def image_key(element: Mapping[str, Any], moves_pixels: bool) -> str:
    """The key that holds the images. Every other entry passes through as it is."""
    keys = [key for key in _IMAGE_KEYS if key in element]
    if len(keys) != 1:
        raise DataError(
            f'A dict must hold its images under "images" or "image". This one has {list(element)}.'
        )
    targets = [key for key in element if any(word in str(key).lower() for word in _TARGET_WORDS)]
    if targets and moves_pixels:
        raise UnsupportedError(
            f"The spec moves pixels, and {targets} would not follow them: augbridge transforms images only. "
            "Use a spec of colour ops, or take those entries out."
        )
    return keys[0]

"""`save_to_dir`: augmented images as files, to look at."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np

from augbridge.core.errors import SpecError
from augbridge.core.ranges import Pair
from augbridge.data.options import FlowOptions


class ImageSaver:
    def __init__(self, options: FlowOptions, channels: int | None) -> None:
        self._folder = Path(options.save_to_dir)
        self._prefix, self._format = options.save_prefix, options.save_format
        if channels not in (1, 3, 4) or (channels == 4 and self._format in ("jpg", "jpeg")):
            raise SpecError(
                f"save_format={self._format!r} cannot hold {channels} channels. "
                'Use "png", which holds 1, 3 or 4, or remove save_to_dir=.'
            )
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SpecError(f"Cannot make save_to_dir={self._folder}: {error.strerror}.") from error

    def save(self, images: np.ndarray, ids: np.ndarray, value_range: Pair | None) -> None:
        for image, number in zip(images, ids, strict=True):
            low, high = value_range or (image.min(), image.max())
            # The random part keeps a later epoch or run from overwriting this file.
            name = f"{self._prefix}_{number}_{secrets.token_hex(6)}.{self._format}"
            as_picture((image - low) * (255 / ((high - low) or 1))).save(self._folder / name)


def as_picture(levels: np.ndarray) -> Any:
    """(H, W, C) levels from 0 to 255 as a Pillow image."""
    from PIL import Image

    whole = np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8)
    return Image.fromarray(whole[..., 0] if whole.shape[-1] == 1 else whole)

"""`save_to_dir`: augmented images as files, to look at."""

import secrets
from pathlib import Path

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
        from PIL import Image

        for image, number in zip(images, ids, strict=True):
            low, high = value_range or (image.min(), image.max())
            levels = np.rint((image - low) * (255 / ((high - low) or 1))).clip(0, 255).astype(np.uint8)
            # The random part keeps a later epoch or run from overwriting this file.
            name = f"{self._prefix}_{number}_{secrets.token_hex(6)}.{self._format}"
            Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels).save(self._folder / name)

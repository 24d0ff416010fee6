"""Image files and their masks as stacks of arrays, kept decoded as far as a memory budget goes."""

import math
from typing import Any

import numpy as np

from augbridge.core.ranges import Pair
from augbridge.data.decoding import CHANNELS, MASK_DTYPE, read_image, read_mask, resize_mask
from augbridge.data.options import FileOptions
from augbridge.data.sources import in_range


class CachedFiles:
    """Keeps the first files that fit. Eviction would gain nothing, as every epoch reads each file once."""

    def __init__(
        self, paths: list[str], mask_paths: list[str] | None, options: FileOptions, value_range: Pair
    ) -> None:
        self._paths, self._mask_paths = paths, mask_paths
        self._options, self._value_range = options, value_range
        self.shape = len(paths), *options.target_size, CHANNELS[options.color_mode]
        # Without masks this has no channels, so the arrays of masks are empty.
        self._mask_shape = *options.target_size, int(mask_paths is not None)
        each = math.prod(self.shape[1:]) + math.prod(self._mask_shape) * MASK_DTYPE.itemsize
        room = min(len(paths), options.cache_bytes // each)
        # These take no memory until they are written.
        self._images = np.empty((room, *self.shape[1:]), np.uint8)
        self._masks = np.empty((room, *self._mask_shape), MASK_DTYPE)
        self._is_kept = np.zeros(len(paths), bool)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        images = np.empty((len(rows), *self.shape[1:]), np.uint8)
        # Every framework has int32, and it has room for an ignore label of -1.
        masks = np.empty((len(rows), *self._mask_shape), np.int32)
        for place, row in enumerate(rows.tolist()):
            kept = self._is_kept[row]
            images[place], masks[place] = (self._images[row], self._masks[row]) if kept else self._decode(row)
        return in_range(images, self._value_range), None if self._mask_paths is None else masks

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedFiles, (self._paths, self._mask_paths, self._options, self._value_range)

    def _decode(self, row: int) -> tuple[np.ndarray, np.ndarray | int]:
        options = self._options
        size, keep = options.target_size, options.keep_aspect_ratio
        image, stored = read_image(self._paths[row], size, options.color_mode, options.interpolation, keep)
        mask = resize_mask(read_mask(self._mask_paths[row], stored), size, keep) if self._mask_paths else 0
        # No lock: two threads would write the same bytes, and the flag goes up last.
        if row < len(self._images):
            self._images[row], self._masks[row] = image, mask
            self._is_kept[row] = True
        return image, mask

"""Image files as a stack of arrays, kept decoded as far as a memory budget goes."""

from typing import Any

import numpy as np

from augbridge.adapters.decoding import CHANNELS, read_image
from augbridge.adapters.options import FileOptions
from augbridge.adapters.sources import in_range
from augbridge.core.ranges import Pair


class CachedFiles:
    """Keeps the first files that fit. Eviction would gain nothing, as every epoch reads each file once."""

    def __init__(self, paths: list[str], options: FileOptions, value_range: Pair) -> None:
        self._arguments = paths, options, value_range
        self._paths, self._options, self._value_range = self._arguments
        image_shape = *options.target_size, CHANNELS[options.color_mode]
        self.shape = len(paths), *image_shape
        room = min(len(paths), options.cache_bytes // int(np.prod(image_shape)))
        # The system commits these pages only as they are written.
        self._kept = np.empty((room, *image_shape), np.uint8)
        self._is_kept = np.zeros(len(paths), bool)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        batch = np.empty((len(rows), *self.shape[1:]), np.uint8)
        for place, row in enumerate(rows.tolist()):
            batch[place] = self._kept[row] if self._is_kept[row] else self._read(row)
        return in_range(batch, self._value_range)

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedFiles, self._arguments

    def _read(self, row: int) -> np.ndarray:
        options = self._options
        image = read_image(
            self._paths[row],
            size=options.target_size,
            color_mode=options.color_mode,
            interpolation=options.interpolation,
            keep_aspect_ratio=options.keep_aspect_ratio,
        )
        # No lock: two threads would write the same bytes, and the flag goes up last.
        if row < len(self._kept):
            self._kept[row] = image
            self._is_kept[row] = True
        return image

"""What a flow reads: images, and the arrays that go with them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from augbridge.core.ranges import Pair


class ImageSource(Protocol):
    """A stack of images."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """New arrays of these rows' images, and of their masks if they have any."""
        ...


@dataclass(frozen=True)
class ChosenRows:
    """Some rows of an array, without a copy, so that a memory map stays on disk."""

    array: np.ndarray
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.array.shape[1:]

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, None]:
        return self.array[self.rows[rows]], None


def in_range(levels: np.ndarray, value_range: Pair) -> np.ndarray:
    """8-bit levels as values from the black to the white of `value_range`."""
    if value_range == (0, 255):
        return levels
    return np.linspace(*value_range, 256, dtype=np.float32)[levels]

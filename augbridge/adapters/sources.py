"""What a flow reads: images, and the arrays that go with them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from augbridge.core.ranges import Pair


class Images(Protocol):
    """A stack of images that gives a new array for an array of rows. An ndarray is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class ChosenRows:
    """Some rows of an array, without a copy, so that a memory map stays on disk."""

    array: np.ndarray
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.array.shape[1:]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.array[self.rows[rows]]


def in_range(levels: np.ndarray, value_range: Pair) -> np.ndarray:
    """8-bit levels as values from the black to the white of `value_range`."""
    if value_range == (0, 255):
        return levels
    return np.linspace(*value_range, 256, dtype=np.float32)[levels]

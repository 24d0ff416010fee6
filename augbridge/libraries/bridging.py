"""What the bridges that work on one NumPy image share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augbridge.core.arrays import Value
from augbridge.core.batch import Batch
from augbridge.core.draws import Samples
from augbridge.core.matrices import Matrix
from augbridge.libraries.library import Library
from augbridge.runtime.arrays import ArrayExecutor
from augbridge.runtime.backend import Backend
from augbridge.spec import Section


class BridgedOp:
    """A section's one op, for a library that hands over one sample and draws a 31-bit key for it."""

    def __init__(self, section: Section, library: Library) -> None:
        self.section = section
        # The key is this step's alone, so a foreign step takes it as it is, whatever its position.
        unplaced = section.replace(first=0) if section.foreign_steps else section
        self._executor = ArrayExecutor(unplaced, Backend(kernels=library.kernels), threads=1)

    def __call__(self, batch: Batch, key: int) -> Batch:
        dtype = np.dtype(np.float32) if self.section.normalizes else batch.images.dtype
        return self._executor(batch, Samples(None, 0, np.array([key])), dtype)


def image_by_image(kernel: Callable[[Any, int, np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
    """A kernel for batches, from one that takes a primitive, a row of the batch and its image."""

    def run(primitive: Any, images: np.ndarray) -> np.ndarray:
        return np.stack([np.atleast_3d(kernel(primitive, row, image)) for row, image in enumerate(images)])

    return run


def at(value: Value, row: int) -> float:
    """One sample's number."""
    return float(value[row] if np.ndim(value) else value)


def index_matrix(matrix: Matrix, row: int) -> np.ndarray:
    """One sample's map from output to source as a 3x3 array, with a pixel's centre at its index."""
    entries = Matrix(*(at(entry, row) for entry in matrix)).between_indices()
    return np.array([*entries, 0, 0, 1]).reshape(3, 3)

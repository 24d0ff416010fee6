"""What the bridges that work on one NumPy image share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augbridge.core import pixels
from augbridge.core.arrays import NUMPY, Value
from augbridge.core.batch import Batch
from augbridge.core.draws import Draws
from augbridge.core.matrices import Matrix
from augbridge.engines import stepwise
from augbridge.ops.foreign import Foreign
from augbridge.spec import Section
from augbridge.targets.on_arrays import follower_of


def bridge_one(section: Section, batch: Batch, key: int, kernels: stepwise.Kernels) -> Batch:
    """Augment a batch of one image with the section's one op and the draws of a 31-bit `key`."""
    (images, targets), [op], draws = batch, section.ops, Draws(NUMPY, np.array([key], np.int32))
    if isinstance(op, Foreign):
        if not draws.chance(op.p)[0]:
            return batch
        images, targets = op.apply(
            batch._replace(images=np.float32(images)), [key], section.entry(*images.shape[1:])
        )[0]
        return Batch(pixels.cast(images, result_dtype(section, batch.images)), targets)
    primitives = section.lower(draws, *images.shape[1:])
    targets = follower_of(section).follow(targets, primitives, images.shape[1:3]) if targets else targets
    return Batch(stepwise.run(primitives, images, result_dtype(section, images), kernels), targets)


def result_dtype(section: Section, images: np.ndarray) -> np.dtype:
    return stepwise.FLOAT32 if section.normalizes else images.dtype


def image_by_image(
    kernel: Callable[[Any, int, np.ndarray], np.ndarray],
) -> Callable[[Any, np.ndarray], np.ndarray]:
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

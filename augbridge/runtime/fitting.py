"""The images that `Spec.fit` takes its statistics from."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from augbridge.core import pixels
from augbridge.core.batch import Batch
from augbridge.core.draws import Samples
from augbridge.core.errors import DataError
from augbridge.core.value_range import RangeCheck
from augbridge.runtime.arrays import ArrayExecutor
from augbridge.runtime.backend import Backend
from augbridge.spec import Spec
from augbridge.targets.deciding import main_leaf
from augbridge.targets.leaves import form_of, leaves

_BATCH_VALUES = 2**23


def results_of(spec: Spec, data: Any) -> Iterator[np.ndarray]:
    """Float32 batches of what the spec makes of the data, unmixed."""
    executor = ArrayExecutor(spec.with_ops([op for op in spec.ops if not op.mixes]), Backend())
    check_range, empty = RangeCheck(spec.value_range), True
    for images in _batches(spec, data):
        check_range(images)
        empty, samples = False, Samples(0, 0, np.arange(len(images)))
        # As a list, the images may come back in different sizes.
        results = executor(Batch(list(images), {}), samples, np.dtype(np.float32)).images
        yield from (image[None] for image in results) if type(results) is list else [results]
    if empty:
        raise DataError("fit was given no images.")


def _batches(spec: Spec, data: Any) -> Iterator[np.ndarray]:
    if isinstance(data, np.ndarray):
        images, _ = pixels.as_batch(data)
        size = max(1, _BATCH_VALUES // int(np.prod(images.shape[1:])))
        yield from (images[start : start + size] for start in range(0, len(images), size))
        return
    is_pair = isinstance(data, tuple) and len({len(form_of(part)[0] or ()) for part in data}) > 1
    samples = [data] if isinstance(data, Mapping) or is_pair else data
    # A flow iterates without end, but its length and indexing cover one epoch.
    indexed = hasattr(samples, "__len__") and hasattr(samples, "__getitem__")
    for sample in (samples[i] for i in range(len(samples))) if indexed else samples:
        leaf = main_leaf(sample, list(leaves(sample, spec.roles)))
        rank = len(leaf.known_shape())
        # Neither the images of a list nor the clips of a batch can be stacked into one batch.
        in_parts = (rank == 4 and leaf.is_list) or (rank == 5 and leaf.role == "frames")
        for part in leaf.value if in_parts else [leaf.value]:
            yield from _batches(spec, pixels.as_pixels(part))

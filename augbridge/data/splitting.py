"""Which samples belong to a subset, a shard and a batch. Nothing here depends on a seed."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from augbridge.core.draws import derive_seed
from augbridge.core.errors import DataError
from augbridge.data.options import FlowOptions


def subset_rows(names: Sequence[Any], labels: Sequence[Hashable] | None, options: FlowOptions) -> np.ndarray:
    """The rows of `options.subset`. Rows with one name stay together, in whatever order they come."""
    if options.subset is None:
        return np.arange(len(names))
    held_out = _held_out(names, labels or [None] * len(names), options.validation_split)
    rows = np.flatnonzero([(name in held_out) == (options.subset == "validation") for name in names])
    if not len(rows):
        raise DataError(
            f"validation_split={options.validation_split:g} of {len(names)} images leaves the "
            f"{options.subset} subset empty. Choose another fraction, or add images."
        )
    return rows


def shard_rows(rows: np.ndarray, options: FlowOptions) -> tuple[np.ndarray, int]:
    """This shard's rows, and the number of batches that every shard serves."""
    rank, count = options.shard
    if len(rows) < count:
        raise DataError(f"{len(rows)} images cannot fill {count} shards. Use fewer shards.")
    return rows[rank::count], math.ceil(len(rows[::count]) / options.batch_size)


def batch_bounds(samples: int, batches: int, batch_size: int) -> np.ndarray:
    """Where each batch starts, and the last one ends.

    Synchronous workers hang unless they take equally many steps, so a short shard spreads its last samples.
    """
    steps = np.arange(min(batches, samples) + 1)
    return np.minimum(steps * batch_size, samples - steps[::-1])


def _held_out(names: Sequence[Any], labels: Sequence[Hashable], fraction: float) -> set[Any]:
    labels_by_name = defaultdict(set)
    for name, label in zip(names, labels, strict=True):
        labels_by_name[name].add(label)
    classes = defaultdict(list)
    for name, its_labels in labels_by_name.items():
        classes[frozenset(its_labels)].append(name)
    # Labels that seldom repeat, such as measurements, are too fine to split one by one.
    too_fine = len(labels_by_name) * fraction < len(classes)
    held_out = set()
    for members in [list(labels_by_name)] if too_fine else classes.values():
        ranked = sorted(members, key=lambda name: (derive_seed(str(name).replace("\\", "/")), name))
        held_out.update(ranked[: int(len(members) * fraction)])
    return held_out

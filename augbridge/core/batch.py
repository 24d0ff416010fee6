"""Images and their targets on the way through a spec."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from augbridge.core.arrays import Array

Targets: TypeAlias = dict[str, Array]
"""Arrays whose first axis is the batch. Any of these may be present:

- "mask:NAME": (N, H, W, C).
- "edges": (N, K, S, 4), each box's outline as S segments (x0, y0, x1, y1) in pixels, in no order.
- "share": (N, K), how much of each box is still in sight. 0 means gone.
- "box_labels": (N, K, ...).
- "points": (N, I, K, 2), K keypoints for each of I instances, in pixels.
- "visible": (N, I, K), each keypoint's visibility flag. 0 means hidden.
- "labels": (N, classes) float32, only where the spec mixes images.
"""
MASK_PREFIX = "mask:"


class Batch(NamedTuple):
    images: Array
    """(N, H, W, C)."""
    targets: Targets

    @property
    def has_places(self) -> bool:
        """Whether any target has to follow the pixels."""
        return any(name != "labels" for name in self.targets)

    def split(self) -> list["Batch"]:
        rows = (slice(i, i + 1) for i in range(len(self.images)))
        return [
            Batch(self.images[row], {name: value[row] for name, value in self.targets.items()})
            for row in rows
        ]


def joined(batches: Sequence[Batch]) -> list[Batch]:
    """One batch if the images have one shape, else the batches as they are."""
    if len(batches) == 1 or len({batch.images.shape[1:] for batch in batches}) > 1:
        return list(batches)
    targets = {name: _join([batch.targets[name] for batch in batches], name) for name in batches[0].targets}
    return [Batch(np.concatenate([batch.images for batch in batches]), targets)]


def _join(parts: list[np.ndarray], name: str) -> np.ndarray:
    if name == "edges":
        # Not every outline has met the same warps. A repeated segment is harmless.
        most = max(part.shape[2] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, 0), (0, most - part.shape[2]), (0, 0)], "edge") for part in parts]
    return np.concatenate(parts)

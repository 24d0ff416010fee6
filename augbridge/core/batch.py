"""Images and their targets on the way through a spec."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augbridge.core.arrays import Array, Size

Pictures: TypeAlias = Any
"""(N, H, W, C). On arrays it may also be a list of (H, W, C) arrays that differ in size."""
Targets: TypeAlias = dict[str, Array]
"""Whatever goes with the images, with one entry a sample. Any of these may be present:

- "image:NAME", "target_image:NAME", "mask:NAME": more `Pictures`.
- "frames:NAME", "masks:NAME", "box_masks:NAME": stacks of pictures, (N, T, H, W, C). In a list, each sample
  has its own size and its own T. "box_masks" has one mask a box.
- "edges": (N, K, S, 4), each box's outline as S segments (x0, y0, x1, y1) in pixels, in no order.
- "share": (N, K), how much of each box is still in sight. 0 means gone.
- "box_rows:NAME": (N, K, ...), such as the boxes' labels.
- "points": (N, I, K, 2), K keypoints for each of I instances, in pixels.
- "visible": (N, I, K), each keypoint's visibility flag. 0 means hidden.
- "point_rows": (N, I, K, ...), the keypoints' further columns.
- "labels:NAME": (N, classes) float32, only where the spec mixes images.
"""
STACK_KINDS = frozenset({"frames", "masks", "box_masks"})
MASK_KINDS = frozenset({"mask", "masks", "box_masks"})
PICTURE_KINDS = STACK_KINDS | {"image", "target_image", "mask"}
IMAGE_KINDS = frozenset({"image", "frames"})
"""Pictures that get every op, and so need the images' value range."""
PIXEL_KINDS = IMAGE_KINDS | {"images", "target_image"}
"""All pictures but masks. "images" is the kind of the main image in a schema."""
MASK_PREFIX = "mask:"


def key_of(kind: str, name: object) -> str:
    return f"{kind}:{name}"


def kind_of(key: str) -> str:
    return key.partition(":")[0]


def name_of(key: str) -> str:
    return key.partition(":")[2]


class Batch(NamedTuple):
    images: Pictures
    targets: Targets

    @property
    def has_places(self) -> bool:
        """Whether any target has to follow the pixels."""
        return any(kind_of(key) != "labels" for key in self.targets)

    @property
    def has_objects(self) -> bool:
        """Whether there are boxes or keypoints."""
        return "edges" in self.targets or "points" in self.targets

    def take(self, rows: Sequence[int]) -> "Batch":
        """Some of the samples. Their pictures come as lists, so that nothing large is copied."""
        targets = {
            key: [value[row] for row in rows] if kind_of(key) in PICTURE_KINDS else value[rows]
            for key, value in self.targets.items()
        }
        return Batch([self.images[row] for row in rows], targets)

    def split(self) -> list["Batch"]:
        rows = (slice(i, i + 1) for i in range(len(self.images)))
        return [
            Batch(self.images[row], {key: value[row] for key, value in self.targets.items()}) for row in rows
        ]


def sizes_of(pictures: Pictures) -> tuple[Size, Size]:
    """The height and the width: ints, or one of each a sample for a list."""
    if type(pictures) is not list:
        return pictures.shape[1:3]
    heights, widths = np.array([picture.shape[:2] for picture in pictures], np.float32).T
    return heights, widths


def stacked(pictures: Pictures) -> Pictures:
    """One array if the pictures have one shape, and else the list as it is."""
    if type(pictures) is not list or len({np.shape(picture) for picture in pictures}) != 1:
        return pictures
    return np.asarray(pictures[0])[None] if len(pictures) == 1 else np.stack(pictures)


def joined(parts: Sequence[Batch], rows: Sequence[int] | None = None) -> Batch:
    """The samples of all `parts` as one batch. `rows` says where each of them belongs."""
    if len(parts) == 1:
        return parts[0]
    order = np.arange(sum(len(part.images) for part in parts)) if rows is None else np.argsort(rows)

    def join(key: str, values: list[Any]) -> Any:
        if kind_of(key) in PICTURE_KINDS:
            samples = [sample for value in values for sample in value]
            return stacked([samples[row] for row in order])
        if key == "edges":
            # Not every outline has met the same warps. A repeated segment is harmless.
            most = max(value.shape[2] for value in values)
            values = [np.pad(v, [(0, 0), (0, 0), (0, most - v.shape[2]), (0, 0)], "edge") for v in values]
        return np.concatenate(values)[order]

    targets = {key: join(key, [part.targets[key] for part in parts]) for key in parts[0].targets}
    return Batch(join("image", [part.images for part in parts]), targets)

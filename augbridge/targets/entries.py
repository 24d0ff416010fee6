"""From a dict of tensors to a batch with targets, and back. Shapes stay fixed: boxes are never removed."""

from collections.abc import Mapping
from typing import Any

from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.batch import Batch
from augbridge.core.elements import named_masks
from augbridge.engines.arrays import ArrayNamespace
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.spec import Spec
from augbridge.targets import checks, formats
from augbridge.targets.shapes import Entries, map_entries

_OWNERS = {"box_labels": "boxes", "box_valid": "boxes", "keypoint_visible": "keypoints"}


def touched(spec: Spec, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the roles whose entries the spec reads. The rest pass through."""
    return {
        role: key
        for role, key in keys.items()
        if (spec.mixes if role == "labels" else _OWNERS.get(role, role) in keys)
    }


def entries_of(element: Mapping[str, Any], keys: Mapping[str, str]) -> Entries:
    return {
        role: named_masks(element[key]) if role == "masks" else element[key] for role, key in keys.items()
    }


def as_batch(entries: Entries) -> Entries:
    """The entries with a batch axis, and the images as (N, H, W, C)."""
    rank = len(entries["images"].shape)
    batched = entries if rank == 4 else map_entries(lambda value: value[None], entries)
    return batched | {"images": batched["images"][..., None]} if rank == 2 else batched


def like_input(entries: Entries, rank: int) -> Entries:
    """Take off the axes that `as_batch` added to images of this rank."""
    targets = {role: value for role, value in entries.items() if role != "images"}
    targets = targets if rank == 4 else map_entries(lambda value: value[0], targets)
    return {"images": pixels.like_input(entries["images"], rank), **targets}


def read(xp: TensorNamespace, spec: Spec, entries: Entries) -> Batch:
    images = entries["images"]
    targets = formats.read(xp, entries, _size(xp, images), spec.box_format)
    if "labels" in entries:
        targets["labels:"] = formats.label_rows(xp, entries["labels"], spec.classes)
    return Batch(images, targets)


def write(xp: TensorNamespace, spec: Spec, batch: Batch, given: Entries) -> Entries:
    size = _size(xp, batch.images)
    targets = formats.write(xp, batch.targets, given, size, spec.box_format, spec.min_visibility)
    return {"images": batch.images, **targets}


def checked(xp: TensorNamespace, spec: Spec, entries: Entries) -> Entries:
    """`entries`, for a TensorFlow graph that checks them first."""
    if len(entries) == 1:
        return entries
    # Reading finds the faults that shapes alone show.
    read(xp, spec, entries)
    return xp.after_checks(lambda recorder: check_targets(recorder, spec, entries), entries)


def check_targets(xp: ArrayNamespace, spec: Spec, entries: Entries) -> None:
    """What only the data can show. It needs values, or a TensorFlow graph without XLA."""
    size = _size(xp, entries["images"])
    for name, mask in entries.get("masks", {}).items():
        for side, wanted in zip(_size(xp, mask), size, strict=True):
            xp.require(side == wanted, mask_size_problem(name))
    if "boxes" in entries:
        for role in entries.keys() & {"box_labels", "box_valid"}:
            alike = (
                xp.shape(entries[role])[1:2] and xp.shape(entries[role])[1] == xp.shape(entries["boxes"])[1]
            )
            xp.require(alike, f"{role} must have one entry for each box of each image.")
        checks.check_boxes(xp, entries, size, spec.box_format)
    if "labels" in entries:
        checks.check_class_numbers(xp, entries["labels"], spec.classes)


def mask_size_problem(name: str) -> str:
    return (
        f"The mask {name!r} differs in size from its image. Resize it. If it is no mask, use a dict, with "
        '"boxes", "keypoints" or a key of your own.'
    )


def _size(xp: ArrayNamespace, images: Array) -> Any:
    return xp.shape(images)[1:3]

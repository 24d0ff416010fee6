"""Ragged tensors, padded on the way into a spec and made ragged again on the way out."""

from typing import Any

from augbridge.core.arrays import Array
from augbridge.core.optional import require
from augbridge.targets.entries import mask_size_problem
from augbridge.targets.shapes import Entries, map_entries


def is_ragged(value: Any) -> bool:
    tf = require("tensorflow")
    return isinstance(value, tf.RaggedTensor | tf.RaggedTensorSpec)


def padded(entries: Entries, batched: bool) -> Entries:
    """Padding is zeros, which are no box. Keypoints are marked as padding instead."""
    tf = require("tensorflow")
    dense = map_entries(lambda value: value.to_tensor() if is_ragged(value) else value, entries)
    boxes: Any = entries.get("boxes")
    points: Any = entries.get("keypoints")
    if is_ragged(boxes) and boxes.shape[-1] is None:
        dense["boxes"] = boxes.to_tensor(shape=[*[None] * (len(boxes.shape) - 1), 4])
    if batched and is_ragged(points) and "keypoint_visible" not in entries:
        present = tf.sequence_mask(points.row_lengths(), tf.shape(dense["keypoints"])[1])
        dense["keypoint_visible"] = present if len(points.shape) == 3 else present[..., None]
    return dense


def image_sizes(entries: Entries) -> Array:
    """The (N, 2) heights and widths in a batch of ragged images, which its masks must share."""
    tf, sizes = require("tensorflow"), _sizes(entries["images"])
    checks = [
        tf.debugging.Assert(tf.reduce_all(_sizes(mask) == sizes), [mask_size_problem(name)])
        for name, mask in entries.get("masks", {}).items()
    ]
    with tf.control_dependencies(checks):
        return tf.identity(sizes)


def unpadded(results: Entries, given: Entries, batched: bool, mixed: bool) -> Entries:
    """Where each image has its own number of boxes, those that are gone are removed, as in `build`."""
    tf, results = require("tensorflow"), dict(results)
    boxes = given.get("boxes")
    if boxes is not None and (
        is_ragged(boxes) if batched else boxes.shape[0] is None and "box_valid" not in given
    ):
        valid = results["box_valid"] if "box_valid" in given else results.pop("box_valid")
        for role in results.keys() & {"boxes", "box_labels", "box_valid"}:
            results[role] = tf.ragged.boolean_mask(results[role], valid)
    if batched and is_ragged(given.get("keypoints")) and not mixed:
        lengths = given["keypoints"].row_lengths()
        for role in ("keypoints", "keypoint_visible"):
            results[role] = tf.RaggedTensor.from_tensor(results[role], lengths)
    return results


def _sizes(pictures: Any) -> Array:
    tf = require("tensorflow")
    pictures = pictures if is_ragged(pictures) else tf.RaggedTensor.from_tensor(pictures)
    sides = pictures.row_lengths(1), tf.reduce_max(pictures.row_lengths(2), 1)
    return tf.cast(tf.stack(sides, 1), "int32")

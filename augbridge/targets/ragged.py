"""TensorFlow's ragged tensors, padded on the way into a spec and made ragged again on the way out."""

from typing import Any

from augbridge.core.arrays import Array
from augbridge.core.batch import STACK_KINDS
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.targets import checks
from augbridge.targets.schema import Entry, Schema, Values


def is_ragged(value: Any) -> bool:
    tf = require("tensorflow")
    return isinstance(value, tf.RaggedTensor | tf.RaggedTensorSpec)


def padded(schema: Schema, values: Values) -> tuple[Values, dict[str, Array]]:
    """Dense values, and the (N, 2) sizes of the pictures in each entry if the images are a ragged batch."""
    tf, dense, assertions = require("tensorflow"), dict(values), []
    own_sizes = schema.batched and is_ragged(values[schema.main])
    if own_sizes and schema.main != "images":
        raise DataError("Frames cannot come as a ragged batch. Call map_dataset before batching them.")
    sizes = {"images": _sizes(values["images"])} if own_sizes else {}
    for key, value in values.items():
        entry = schema.entries[key]
        if own_sizes and key in schema.pictures and key != "images":
            sizes[key] = sizes["images"] if entry.kind in STACK_KINDS else _sizes(value)
        if not is_ragged(value):
            continue
        if schema.batched and entry.per_box:
            alike = tf.reduce_all(value.row_lengths() == _row_lengths(values["boxes"]))
            assertions.append(tf.debugging.Assert(alike, [checks.rows_problem(entry)]))
        if key in ("boxes", "keypoints"):
            dense[key] = _padded_places(tf.cast(value, "float32"), 4 if key == "boxes" else 2, assertions)
        elif schema.batched and entry.kind in STACK_KINDS:
            image_sizes = _sizes(values["images"] if "images" in values else values[schema.main][:, 0])
            dense[key] = _padded_stacks(entry, value, image_sizes, assertions)
        else:
            dense[key] = value.to_tensor()
    with tf.control_dependencies(assertions):
        return (tf.nest.map_structure(tf.identity, dense) if assertions else dense), sizes


def unpadded(schema: Schema, results: Values, given: Values) -> Values:
    """Where each image has its own number of boxes, those that are gone are removed, as in `build`."""
    tf, results, axis = require("tensorflow"), dict(results), int(schema.batched)
    removed = ["boxes", "box_valid", *schema.box_rows] if schema.removes_rows else []
    kept = results.get("box_valid")
    if schema.removes_rows and schema.keeps_rows:
        kept = _present(given["boxes"], results["boxes"], axis)
    for key in removed:
        if key != "keypoints":
            results[key] = tf.ragged.boolean_mask(results[key], kept)
    for key, entry in schema.pictures.items():
        if entry.kind in STACK_KINDS and is_ragged(given[key]) and axis and key not in removed:
            rows = None if schema.spec.mixes and entry.per_box else given[key].row_lengths()
            results[key] = tf.RaggedTensor.from_tensor(results[key], rows)
    if "keypoints" in given and (rows := _rows_of_points(schema, results, given, kept)) is not None:
        for key in ("keypoints", "keypoint_visible"):
            results[key] = tf.ragged.boolean_mask(results[key], rows)
    return results


def _rows_of_points(schema: Schema, results: Values, given: Values, kept: Array) -> Array | None:
    """The keypoints or instances that come back. None is all of them, as a dense tensor."""
    tf, points, axis = require("tensorflow"), given["keypoints"], int(schema.batched)
    varies = is_ragged(points) if axis else points.shape[0] is None
    by_instance = len(points.shape) == axis + 3 and varies
    is_tied = schema.removes_rows and (by_instance or schema.entries["keypoints"].per_box)
    if schema.spec.mixes:
        everything = tf.ones(tf.shape(results["keypoints"])[: axis + 1], bool)
    else:
        everything = _present(points, results["keypoints"], axis)
    if not is_tied:
        return everything if axis and varies and not schema.spec.mixes else None
    # Instances belong to the boxes where they are as many. Once images are mixed, that takes all of them.
    counts = (
        _row_lengths(each) if axis else tf.shape(each, "int64")[:1] for each in (points, given["boxes"])
    )
    tied = tf.equal(*counts)
    tied = tf.reduce_all(tied) if schema.spec.mixes or not axis else tied[:, None]
    rows = tf.shape(everything)[-1]
    kept = tf.concat([kept, everything], -1)[..., :rows]
    return tf.ensure_shape(tf.where(tied, kept, everything), [None] * (axis + 1))


def _present(given: Array, result: Array, axis: int) -> Array:
    """Which rows of a result are not padding."""
    tf = require("tensorflow")
    if not axis:
        return tf.ones(tf.shape(result)[:1], bool)
    return tf.sequence_mask(_row_lengths(given), tf.shape(result)[1])


def _row_lengths(rows: Array) -> Array:
    tf = require("tensorflow")
    return rows.row_lengths() if is_ragged(rows) else tf.fill(tf.shape(rows)[:1], tf.shape(rows, "int64")[1])


def _padded_stacks(entry: Entry, stacks: Array, image_sizes: Array, assertions: list[Any]) -> Array:
    """Padded to the images' size, as a batch that holds no mask at all has none of its own."""
    tf = require("tensorflow")
    alike = tf.reduce_all(_sizes(stacks.values) == tf.repeat(image_sizes, stacks.row_lengths(), 0))
    assertions.append(tf.debugging.Assert(alike, [checks.size_problem(entry)]))
    shape = stacks.bounding_shape(out_type="int32")
    shape = tf.concat([shape[:2], tf.reduce_max(image_sizes, 0), shape[4:]], 0)
    return tf.ensure_shape(stacks.to_tensor(shape=shape), stacks.shape)


def _padded_places(rows: Array, usual: int, assertions: list[Any]) -> Array:
    """Padded with -1, which is no box and a missing keypoint. Ragged columns must be the `usual` ones."""
    tf, columns = require("tensorflow"), rows.shape[-1]
    if columns is None:
        lengths = rows.nested_row_lengths()[-1]
        problem = "Further columns of ragged boxes and keypoints need a static shape: give ragged_rank=1."
        assertions.append(tf.debugging.Assert(tf.reduce_all(lengths == usual), [problem]))
    return rows.to_tensor(-1.0, shape=[*[None] * (len(rows.shape) - 1), columns or usual])


def _sizes(pictures: Array) -> Array:
    tf = require("tensorflow")
    if not is_ragged(pictures):
        return tf.tile(tf.shape(pictures)[None, 1:3], [tf.shape(pictures)[0], 1])
    sides = pictures.row_lengths(1), tf.reduce_max(pictures.row_lengths(2), 1)
    return tf.cast(tf.stack(sides, 1), "int32")

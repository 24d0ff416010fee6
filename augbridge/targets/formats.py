"""Between a sample's batched and padded values and a `Batch`, for arrays and tensors alike."""

from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Namespace, Value
from augbridge.core.batch import STACK_KINDS, Batch, Pictures, Targets, key_of, sizes_of
from augbridge.core.errors import DataError
from augbridge.core.roles import BoxFormat
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.targets import checks, outlines
from augbridge.targets.schema import Entry, Schema, Values

_LEAST_SIDE = 1e-3
# A keypoint on the frame's edge may have been rounded to just below 0.
_LEAST_COORDINATE = -1e-3
_BOX_COLUMNS = key_of("box_rows", "")


def with_batch_axis(schema: Schema, values: Values) -> Values:
    return values if schema.batched else {key: value[None] for key, value in values.items()}


def without_batch_axis(schema: Schema, values: Values) -> Values:
    return values if schema.batched else {key: value[0] for key, value in values.items()}


def images_of(schema: Schema, values: Values) -> Pictures:
    """The (N, H, W, C) images. A sample that has only frames gives the first of them."""
    pictures = values[schema.main]
    if schema.main != "images":
        pictures = [clip[0] for clip in pictures] if type(pictures) is list else pictures[:, 0]
    return _with_channels(pictures) if schema.entries[schema.main].flat else pictures


def read(xp: Namespace, schema: Schema, values: Values, check_values: bool = False) -> Batch:
    """Shapes are checked as far as they are known.

    `check_values` checks the rest too, which works on arrays and in a TensorFlow graph without XLA.
    """
    images, targets = images_of(schema, values), {}
    for key, entry in schema.pictures.items():
        if key != "images":
            targets[key] = _with_channels(values[key]) if entry.flat else values[key]
            _check_picture(xp, entry, targets[key], images, check_values)
    if "boxes" in values:
        targets |= _read_boxes(xp, schema, values, images, check_values)
    if "keypoints" in values:
        targets |= _read_points(xp, schema, values, check_values)
    for key, entry in schema.labels.items():
        targets[key] = label_rows(xp, entry, values[key])
        if check_values:
            checks.check_class_numbers(xp, entry, values[key])
    return Batch(images, targets)


def read_after_checks(xp: TensorNamespace, schema: Schema, values: Values) -> Batch:
    """`read`, for a TensorFlow graph that checks the values first. It could else fail with a vaguer error."""
    if len(values) > 1:
        values = xp.after_checks(lambda recorder: read(recorder, schema, values, check_values=True), values)
    return read(xp, schema, values)


def write(xp: Namespace, schema: Schema, batch: Batch, given: Values) -> Values:
    """What `read` was `given`, after the spec. Boxes gain "box_valid", and keypoints "keypoint_visible"."""
    images, targets = batch
    results = {}
    for key, entry in schema.entries.items():
        value = images if key == "images" else targets.get(key)
        if value is not None:
            results[key] = _without_channels(value) if entry.flat else value
    if "boxes" in given:
        results |= _write_boxes(xp, schema, batch)
    if "keypoints" in given:
        results |= _write_points(xp, schema, targets, given["keypoints"])
    return results


def _with_channels(pictures: Pictures) -> Pictures:
    return [_with_channels(each) for each in pictures] if type(pictures) is list else pictures[..., None]


def _without_channels(pictures: Pictures) -> Pictures:
    return [_without_channels(each) for each in pictures] if type(pictures) is list else pictures[..., 0]


def _check_picture(xp: Namespace, entry: Entry, pictures: Pictures, images: Pictures, in_graph: bool) -> None:
    is_stack = entry.kind in STACK_KINDS
    if type(pictures) is list or type(images) is list:
        pairs = [
            (each.shape[isinstance(own, np.ndarray) and is_stack :], image.shape)
            for own, image in zip(pictures, images, strict=True)
            for each in (own if type(own) is list else [own])
        ]
    else:
        pairs = [(xp.shape(pictures)[1 + is_stack :], xp.shape(images)[1:])]
    multiple = None if entry.kind == "target_image" else 1
    for shape, wanted in pairs:
        if len(shape) != 3:
            raise DataError(
                f"{entry.shown} has too many axes or too few. Give each picture as (height, width) or "
                "(height, width, channels), at the images' size."
            )
        multiple = shape[0] // wanted[0] if multiple is None else multiple
        if type(pictures) is not np.ndarray or shape[:2] != wanted[:2]:
            checks.check_size(xp, entry, shape[:2], wanted[:2], multiple, in_graph)


def label_rows(xp: Namespace, entry: Entry, labels: Array) -> Array:
    """Labels as the rows of weights that mixing needs."""
    labels, classes = labels[:, None] if entry.flat else labels, entry.classes
    rank, is_float = len(labels.shape), "float" in xp.dtype(labels)
    if rank == 2 and (labels.shape[1] != 1 or (is_float and not classes)):
        if classes and labels.shape[1] not in (None, classes):
            raise DataError(
                f"The spec has classes={classes}, but {entry.shown} has {labels.shape[1]} columns."
            )
        return xp.floats(labels)
    if rank > 2 or not classes:
        raise DataError(checks.unmixable(entry))
    numbers = xp.floats(xp.reshape(labels, (-1, 1)))
    return xp.floats(abs(numbers - xp.floats(xp.arange(classes))) < 0.5)


def _sides(xp: Namespace, images: Pictures) -> tuple[Value, Value]:
    """The width and the height, which broadcast to (N, K)."""
    if type(images) is list:
        heights, widths = sizes_of(images)
        return xp.per_sample(widths, 2), xp.per_sample(heights, 2)
    _, height, width, _ = xp.shape(images)
    return xp.length(width), xp.length(height)


def _read_boxes(xp: Namespace, schema: Schema, values: Values, images: Pictures, check: bool) -> Targets:
    boxes, entry, box_format = values["boxes"], schema.entries["boxes"], schema.spec.box_format
    checks.check_columns(entry, tuple(boxes.shape), (3,), 4)
    targets, count = {}, xp.shape(boxes)[1]
    for key in (*schema.box_rows, "box_valid") if "box_valid" in values else schema.box_rows:
        # The lengths in a list of masks were compared with those of the boxes before these were padded.
        if type(rows := values[key]) is not list:
            fits = len(rows.shape) > 1 and xp.shape(rows)[1] == count
            if checks.may_fail(fits, check):
                xp.require(fits, checks.rows_problem(schema.entries[key]))
        if schema.entries[key].kind == "box_rows":
            targets[key] = rows
    if boxes.shape[2] not in (None, 4):
        boxes, targets[_BOX_COLUMNS] = boxes[..., :4], boxes[..., 4:]
    valid = xp.floats(values["box_valid"]) if "box_valid" in values else 1.0
    function = _outlined_with_signs if check else outlined
    edges, share, *signs = xp.box_by_box(function, xp.floats(boxes), valid, box_format, *_sides(xp, images))
    if check:
        checks.check_box_signs(xp, entry, signs[0], box_format)
    return {"edges": edges, "share": share, **targets}


def outlined(
    xp: Namespace, boxes: Array, valid: Array, box_format: BoxFormat, width: Value, height: Value
) -> tuple[Array, ...]:
    left, top, right, bottom = corners(boxes, box_format, width, height)
    left, right = xp.clip(left, 0.0, width), xp.clip(right, 0.0, width)
    top, bottom = xp.clip(top, 0.0, height), xp.clip(bottom, 0.0, height)
    return outlines.outline(xp, left, top, right, bottom), xp.floats((right > left) & (bottom > top)) * valid


def _outlined_with_signs(
    xp: Namespace, boxes: Array, valid: Array, box_format: BoxFormat, width: Value, height: Value
) -> tuple[Array, ...]:
    signs = checks.box_sign(xp, boxes, corners(boxes, box_format, width, height), width, height)
    return *outlined(xp, boxes, valid, box_format, width, height), signs * valid


def corners(
    boxes: Array, box_format: BoxFormat, width: Any, height: Any
) -> tuple[Array, Array, Array, Array]:
    """Left, top, right and bottom, in pixels."""
    a, b, c, d = (boxes[..., column] for column in range(4))
    layout = box_format.removeprefix("rel_")
    if layout == "yxyx":
        a, b, c, d = b, a, d, c
    elif layout == "xywh":
        c, d = a + c, b + d
    elif layout == "cxcywh":
        a, b, c, d = a - c / 2, b - d / 2, a + c / 2, b + d / 2
    return (a, b, c, d) if layout == box_format else (a * width, b * height, c * width, d * height)


def _write_boxes(xp: Namespace, schema: Schema, batch: Batch) -> Values:
    spec, targets, padding = schema.spec, batch.targets, -1.0 if schema.pads_with_minus_one else 0.0
    settings = spec.box_format, *_sides(xp, batch.images), spec.min_visibility - 1e-4, padding
    boxes, valid = xp.box_by_box(enclosed, targets["edges"], targets["share"], *settings)
    valid = valid > 0.0
    if _BOX_COLUMNS in targets:
        boxes = _with_columns(xp, boxes, _padded(xp, targets[_BOX_COLUMNS], valid, padding))
    results = {"boxes": boxes, "box_valid": valid}
    for key in schema.box_rows if schema.pads_with_minus_one else ():
        if schema.entries[key].kind == "box_rows":
            results[key] = _padded(xp, targets[key], valid, padding)
    return results


def padded_dtype(dtype: str) -> str:
    """The dtype of rows once they are padded with -1."""
    return "int32" if dtype.startswith("uint") else dtype


def _padded(xp: Namespace, rows: Array, valid: Array, padding: float) -> Array:
    """`padding` in the rows of dropped boxes, if they hold numbers."""
    dtype = padded_dtype(xp.dtype(rows))
    if not (padding and dtype.startswith(("int", "float"))):
        return rows
    valid = valid[(..., *[None] * (len(rows.shape) - 2))]
    return xp.select(valid, xp.cast(rows, dtype), xp.cast(int(padding), dtype))


def _with_columns(xp: Namespace, first: Array, further: Array) -> Array:
    # NumPy widens the result until it holds both, so ids stay exact and text stays text.
    return xp.concatenate([first, further if type(further) is np.ndarray else xp.floats(further)], -1)


def enclosed(
    xp: Namespace,
    edges: Array,
    share: Array,
    box_format: BoxFormat,
    width: Value,
    height: Value,
    least_share: Value,
    padding: Value,
) -> tuple[Array, Array]:
    limits = zip(outlines.extent(xp, edges), (width, height) * 2, strict=True)
    left, top, right, bottom = (xp.clip(side, 0.0, limit) for side, limit in limits)
    seen = (share > 1e-6) & (share >= least_share)
    valid = seen & (right - left > _LEAST_SIDE) & (bottom - top > _LEAST_SIDE)
    layout = box_format.removeprefix("rel_")
    if layout != box_format:
        left, top, right, bottom = left / width, top / height, right / width, bottom / height
    columns = {
        "xyxy": (left, top, right, bottom),
        "yxyx": (top, left, bottom, right),
        "xywh": (left, top, right - left, bottom - top),
        "cxcywh": ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top),
    }
    return xp.where(valid[..., None], xp.stack(columns[layout]), padding), xp.floats(valid)


def _read_points(xp: Namespace, schema: Schema, values: Values, check: bool) -> Targets:
    entry, given = schema.entries["keypoints"], xp.floats(values["keypoints"])
    checks.check_columns(entry, tuple(given.shape), (3, 4), 2)
    columns, points = given.shape[-1] or 2, given[..., :2]
    present = _is_present(points)
    visible = xp.where(present, given[..., 2] if columns > 2 else 1.0, 0.0)
    if "keypoint_visible" in values:
        flags = xp.floats(values["keypoint_visible"])
        for side, wanted in zip(xp.shape(flags)[::-1], xp.shape(visible)[::-1], strict=False):
            if checks.may_fail(fits := side == wanted, check):
                xp.require(fits | (side == 1), "keypoint_visible must have one flag for each keypoint.")
        visible = visible * flags
    targets = {"points": xp.where(present[..., None], points, 0.0), "visible": visible}
    if columns > 3 or type(present) is not np.ndarray or not present.all():
        # A missing point carries its own coordinates along, and gets them back at the end.
        marks = xp.where(present[..., None], 0.0, points)
        targets["point_rows"] = xp.concatenate([marks, given[..., 3:]], -1) if columns > 3 else marks
    return targets if len(given.shape) == 4 else {key: value[:, None] for key, value in targets.items()}


def _is_present(points: Array) -> Array:
    """False for NaN too."""
    return (points[..., 0] >= _LEAST_COORDINATE) & (points[..., 1] >= _LEAST_COORDINATE)


def _write_points(xp: Namespace, schema: Schema, targets: Targets, given: Array) -> Values:
    points, visible, rows = targets["points"], targets["visible"], targets.get("point_rows")
    columns = given.shape[-1] or 2
    if columns == 2 and "keypoint_visible" not in schema.outputs:
        # A tuple has no place for the flags, so a hidden point is marked as missing.
        points = xp.where(visible[..., None] > 0.0, points, -1.0)
    if rows is not None:
        points = xp.where(_is_present(rows)[..., None], points, rows[..., :2])
    if columns > 2:
        further = [rows[..., 2:]] if rows is not None and columns > 3 else []
        points = xp.concatenate([points, visible[..., None], *further], -1)
    count, instances, each = xp.shape(visible)
    shape = (count, instances, each) if len(given.shape) == 4 else (count, instances * each)
    return {
        "keypoints": xp.reshape(points, (*shape, columns)),
        "keypoint_visible": xp.reshape(visible, shape) > 0.0,
    }

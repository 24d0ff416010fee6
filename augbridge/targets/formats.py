"""Between the arrays that users hold and the targets that follow the pixels."""

from collections.abc import Mapping
from typing import Any

from augbridge.core.arrays import Array, Size, Value
from augbridge.core.batch import MASK_PREFIX, Targets
from augbridge.core.errors import DataError
from augbridge.core.roles import BoxFormat
from augbridge.engines.arrays import ArrayNamespace
from augbridge.targets import outlines

_LEAST_SIDE = 1e-3


def read(
    xp: ArrayNamespace, entries: Mapping[str, Any], size: tuple[Size, Size], box_format: BoxFormat
) -> Targets:
    """`entries` are batched and padded, under the plural names. "masks" maps names to masks."""
    targets = {
        MASK_PREFIX + name: _read_mask(xp, name, mask, size)
        for name, mask in entries.get("masks", {}).items()
    }
    if "boxes" in entries:
        targets |= _read_boxes(xp, entries, size, box_format)
    if "keypoints" in entries:
        targets |= _read_points(xp, entries)
    return targets


def write(
    xp: ArrayNamespace,
    targets: Targets,
    given: Mapping[str, Any],
    size: tuple[Size, Size],
    box_format: BoxFormat,
    min_visibility: float,
) -> dict[str, Any]:
    """The entries that `read` was `given`, after the spec, with their validity masks."""
    entries: dict[str, Any] = {"labels": targets["labels:"]} if "labels:" in targets else {}
    if "masks" in given:
        masks = (
            (name, targets[MASK_PREFIX + name], len(mask.shape)) for name, mask in given["masks"].items()
        )
        entries["masks"] = {name: mask if rank == 4 else mask[..., 0] for name, mask, rank in masks}
    if "boxes" in given:
        entries |= _write_boxes(xp, targets, size, box_format, min_visibility)
    if "keypoints" in given:
        entries |= _write_points(xp, targets, given["keypoints"])
    return entries


def label_rows(xp: ArrayNamespace, labels: Array, classes: int | None) -> Array:
    """Labels as the rows of weights that mixing needs."""
    rank, is_float = len(labels.shape), "float" in xp.dtype(labels)
    if rank == 2 and (labels.shape[1] != 1 or (is_float and not classes)):
        if classes and labels.shape[1] not in (None, classes):
            raise DataError(f"The spec has classes={classes}, but the labels have {labels.shape[1]} columns.")
        return xp.floats(labels)
    if rank > 2 or not classes:
        raise DataError(
            f"Labels of shape {tuple(labels.shape)} cannot be mixed. For class numbers give the op their "
            "count, as in MixUp(classes=10). Otherwise pass float rows: one-hot, or (N, 1) for one score."
        )
    numbers = xp.floats(xp.reshape(labels, (-1, 1)))
    return xp.floats(abs(numbers - xp.floats(xp.arange(classes))) < 0.5)


def _read_mask(xp: ArrayNamespace, name: str, mask: Array, size: tuple[Size, Size]) -> Array:
    known = [
        (a, b)
        for a, b in zip(mask.shape[1:3], size, strict=False)
        if isinstance(a, int) and isinstance(b, int)
    ]
    if len(mask.shape) not in (3, 4) or any(a != b for a, b in known):
        raise DataError(
            f"The mask {name!r} is {tuple(mask.shape[1:])} for each image, and the images are {size}. "
            "Give (height, width) or (height, width, channels) at the images' size."
        )
    return mask if len(mask.shape) == 4 else mask[..., None]


def _read_boxes(
    xp: ArrayNamespace, entries: Mapping[str, Any], size: tuple[Size, Size], box_format: BoxFormat
) -> Targets:
    boxes, height, width = xp.floats(entries["boxes"]), xp.length(size[0]), xp.length(size[1])
    if len(boxes.shape) != 3 or boxes.shape[2] not in (None, 4):
        raise DataError(f"Boxes are (boxes, 4) for each image, but these are {tuple(boxes.shape[1:])}.")
    valid = xp.floats(entries.get("box_valid", 1.0))
    edges, share = xp.box_by_box(_outlined, boxes, valid, box_format, width, height)
    labels = {"box_rows:": entries["box_labels"]} if "box_labels" in entries else {}
    return {"edges": edges, "share": share, **labels}


def _outlined(
    xp: ArrayNamespace, boxes: Array, valid: Array, box_format: BoxFormat, width: Value, height: Value
) -> tuple[Array, Array]:
    left, top, right, bottom = corners(boxes, box_format, width, height)
    left, right = xp.clip(left, 0.0, width), xp.clip(right, 0.0, width)
    top, bottom = xp.clip(top, 0.0, height), xp.clip(bottom, 0.0, height)
    return outlines.outline(xp, left, top, right, bottom), xp.floats((right > left) & (bottom > top)) * valid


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


def _write_boxes(
    xp: ArrayNamespace,
    targets: Targets,
    size: tuple[Size, Size],
    box_format: BoxFormat,
    min_visibility: float,
) -> dict[str, Array]:
    settings = box_format, xp.length(size[1]), xp.length(size[0]), min_visibility - 1e-4
    boxes, valid = xp.box_by_box(_enclosed, targets["edges"], targets["share"], *settings)
    labels = {"box_labels": targets["box_rows:"]} if "box_rows:" in targets else {}
    return {"boxes": boxes, "box_valid": valid > 0.0, **labels}


def _enclosed(
    xp: ArrayNamespace,
    edges: Array,
    share: Array,
    box_format: BoxFormat,
    width: Value,
    height: Value,
    least_share: Value,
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
    return xp.where(valid[..., None], xp.stack(columns[layout]), 0.0), xp.floats(valid)


def _read_points(xp: ArrayNamespace, entries: Mapping[str, Any]) -> Targets:
    given = xp.floats(entries["keypoints"])
    if len(given.shape) not in (3, 4) or given.shape[-1] not in (2, 3):
        raise DataError(
            "Keypoints are (points, 2) or (instances, points, 2) for each image, with an optional third "
            f"column for visibility, but these are {tuple(given.shape[1:])}."
        )
    visible = given[..., 2] if given.shape[-1] == 3 else xp.broadcast_to(xp.floats(1.0), xp.shape(given)[:-1])
    visible, points = visible * xp.floats(entries.get("keypoint_visible", 1.0)), given[..., :2]
    if len(given.shape) == 3:
        points, visible = points[:, None], visible[:, None]
    return {"points": points, "visible": visible}


def _write_points(xp: ArrayNamespace, targets: Targets, given: Array) -> dict[str, Array]:
    points, visible = targets["points"], targets["visible"]
    if len(given.shape) == 3:
        count, instances, each = xp.shape(visible)
        visible = xp.reshape(visible, (count, instances * each))
        points = xp.reshape(points, (count, instances * each, 2))
    flagged = xp.concatenate([points, visible[..., None]], -1) if given.shape[-1] == 3 else points
    return {"keypoints": flagged, "keypoint_visible": visible > 0.0}

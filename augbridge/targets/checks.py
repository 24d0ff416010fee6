"""Refuses targets whose shapes or values plainly contradict the spec, in arrays and in tensors alike."""

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value
from augbridge.core.errors import DataError
from augbridge.core.roles import BoxFormat
from augbridge.targets.schema import Entry, Schema, Values

_LARGEST_FLOAT32 = 3.4e38
_MOST_CLASSES = 1000.0
# The signs that a box can show. The highest one in a batch tells its format.
_FRACTION, _ABOVE_ONE, _IN_PIXELS, _REVERSED, _NOT_FINITE = 1.0, 2.0, 3.0, 4.0, 5.0
_BOX_FAULTS = {_NOT_FINITE: "hold NaN or infinity", _REVERSED: "end before they begin"}
_PIXEL_BOX_FAULTS = _BOX_FAULTS | {_FRACTION: "are fractions of the image"}
_RELATIVE_BOX_FAULTS = _BOX_FAULTS | {_IN_PIXELS: "are in pixels"}


def may_fail(condition: Array, in_graph: bool = True) -> bool:
    """Whether a condition needs `xp.require`. One that only a running graph can tell does so `in_graph`."""
    return not condition if isinstance(condition, bool | np.bool_) else in_graph


def check_size(
    xp: Namespace,
    entry: Entry,
    own: tuple[Size, ...],
    wanted: tuple[Size, ...],
    multiple: Size,
    in_graph: bool,
) -> None:
    """Compare a picture's height and width with those of its image."""
    for side, image_side in zip(own, wanted, strict=True):
        if may_fail(fits := side == image_side * multiple, in_graph):
            xp.require(fits, size_problem(entry, own, wanted))


def size_problem(entry: Entry, own: tuple[Size, ...] = (), wanted: tuple[Size, ...] = ()) -> str:
    known = own and all(isinstance(side, int) for side in (*own, *wanted))
    found = " It is {}x{}, and they are {}x{}.".format(*own, *wanted) if known else ""
    multiple = ", or all the same whole multiple of it" if entry.kind == "target_image" else ""
    return (
        f"{entry.shown} must have the images' size{multiple}.{found} Resize it, or give it another role in "
        "Spec(..., targets=)."
    )


def rows_problem(entry: Entry) -> str:
    role = "mask" if entry.kind == "box_masks" else "keep"
    return (
        f"{entry.shown} must have one entry for each box of each image. If it does not belong to the boxes, "
        f'say so: Spec(..., targets={{{entry.path[-1]!r}: "{role}"}}).'
    )


def count_problem(entry: Entry) -> str:
    return f"There are not as many images as entries in {entry.shown}. Give one entry an image."


def box_sign(xp: Namespace, boxes: Array, corners: tuple[Array, ...], width: Value, height: Value) -> Array:
    """The highest sign that each box shows."""

    def any_side(flags: Array) -> Array:
        return xp.most(xp.floats(flags), -1)

    left, top, right, bottom = corners
    signs = [
        any_side(boxes > xp.floor(boxes)) * xp.floats(xp.minimum(height, width) > 4.0) * _FRACTION,
        any_side(boxes > 1.01) * _ABOVE_ONE,
        any_side(boxes > 2.0) * _IN_PIXELS,
        xp.floats((right < left) | (bottom < top)) * _REVERSED,
        any_side(~(abs(boxes) < _LARGEST_FLOAT32)) * _NOT_FINITE,
    ]
    # Rows of zeros or of -1 are padding.
    return xp.most(xp.stack(signs), -1) * any_side(~(boxes <= 0.0))


def check_box_signs(xp: Namespace, entry: Entry, signs: Array, box_format: BoxFormat) -> None:
    """Refuse boxes that are plainly in another format. A box over the edge is clipped."""
    highest = _greatest(xp, signs)
    for sign, fault in (_RELATIVE_BOX_FAULTS if box_format[0] == "r" else _PIXEL_BOX_FAULTS).items():
        if may_fail(fits := highest != sign):
            xp.require(
                fits,
                f'The spec has box_format="{box_format}", but the boxes in {entry.shown} {fault}. Fix them, '
                'or declare their format, as in Spec(..., box_format="xywh") or "rel_xyxy".',
            )


def check_class_numbers(xp: Namespace, entry: Entry, labels: Array) -> None:
    if entry.classes and tuple(labels.shape[1:]) in ((), (1,)):
        xp.require(
            _are_class_numbers(xp, labels, entry.classes),
            f"With classes={entry.classes}, {entry.shown} must hold whole numbers from 0 to "
            f"{entry.classes - 1}.",
        )


def unmixable(entry: Entry) -> str:
    return (
        f"The labels in {entry.shown} cannot be mixed as they are. For class numbers give the op their "
        "count, as in MixUp(classes=10). Otherwise pass float rows: one-hot, or (N, 1) for one score."
    )


def check_first_sample(xp: Namespace, schema: Schema, values: Values, is_later: Array = False) -> None:
    """Refuse what is a mistake at the start of a run, and a coincidence in the middle of one."""
    for key, entry in schema.labels.items():
        if key in schema.doubtful and key not in schema.trusted:
            xp.require(~_are_class_numbers(xp, values[key], _MOST_CLASSES) | is_later, unmixable(entry))
    if "keypoints" in values and "keypoints" not in schema.trusted:
        points = xp.floats(values["keypoints"])[..., :2]
        points = xp.where(points >= 0.0, points, 0.0)
        # Beside boxes in pixels, 0.5 is taken for the centre of the first pixel.
        steps = points if schema.spec.box_format.startswith("rel_") else points * 2.0
        xp.require(
            (_greatest(xp, points) > 1.1) | (_greatest(xp, steps - xp.floor(steps)) <= 0.0) | is_later,
            f"The keypoints in {schema.entries['keypoints'].shown} are fractions of the image, but keypoints "
            "are in pixels, whatever the box_format. Multiply them by the image's (width, height).",
        )


def check_columns(entry: Entry, shape: tuple[int | None, ...], ranks: tuple[int, ...], least: int) -> None:
    if len(shape) not in ranks or (shape[-1] is not None and shape[-1] < least):
        wanted = "(boxes, 4)" if entry.kind == "boxes" else "(points, 2) or (instances, points, 2)"
        raise DataError(
            f"{entry.shown} is {shape[1:]} for each image, but {entry.kind} are {wanted}, with any further "
            "columns after those."
        )


def _are_class_numbers(xp: Namespace, labels: Array, classes: float) -> Array:
    numbers = xp.floats(labels)
    fits = (numbers >= 0.0) & (numbers < classes) & (numbers <= xp.floor(numbers))
    return _greatest(xp, xp.floats(~fits)) <= 0.0


def _greatest(xp: Namespace, values: Array) -> Array:
    """The greatest value, and at least 0."""
    if type(values) is np.ndarray:
        return np.maximum.reduce(values, None, initial=0.0)
    return xp.most(xp.concatenate([xp.floats([0.0]), xp.reshape(values, (-1,))], 0), 0)

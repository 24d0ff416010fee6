"""Refuses targets whose values plainly contradict the spec, in arrays and in tensors alike."""

from collections.abc import Mapping
from typing import Any

from augbridge.core.arrays import Array, Size, Value
from augbridge.core.roles import BoxFormat
from augbridge.engines.arrays import ArrayNamespace
from augbridge.targets.formats import corners, label_rows

_LARGEST_FLOAT32 = 3.4e38


def check_boxes(
    xp: ArrayNamespace, entries: Mapping[str, Any], size: tuple[Size, Size], box_format: BoxFormat
) -> None:
    """Refuse boxes that are plainly in another format. A box over the edge is clipped."""
    boxes, height, width = xp.floats(entries["boxes"]), xp.length(size[0]), xp.length(size[1])
    valid = xp.floats(entries.get("box_valid", 1.0))
    [signs] = xp.box_by_box(_signs, boxes, valid, box_format, width, height)
    # A row of zeros keeps a batch without boxes from having no greatest value.
    found = xp.most(xp.concatenate([xp.floats([[0.0] * 5]), xp.reshape(signs, (-1, 5))], 0), 0) > 0.0
    problems = {"hold NaN or infinity": found[0], "end before they begin": found[1]}
    if box_format.startswith("rel_"):
        problems["are in pixels"] = found[2]
    else:
        problems["are fractions of the image"] = found[3] & ~found[4]
    for problem, wrong in problems.items():
        xp.require(
            ~wrong,
            f'The spec has box_format="{box_format}", but these boxes {problem}. Fix them, or declare their '
            'format, as in Spec(..., box_format="xywh") or "rel_xyxy".',
        )


def _signs(
    xp: ArrayNamespace, boxes: Array, valid: Array, box_format: BoxFormat, width: Value, height: Value
) -> tuple[Array]:
    """Whether each box is not finite, reversed, above 2, not whole in a real image, and above 1."""

    def any_side(flags: Array) -> Array:
        return xp.most(xp.floats(flags), -1)

    left, top, right, bottom = corners(boxes, box_format, width, height)
    signs = [
        any_side(~(abs(boxes) < _LARGEST_FLOAT32)),
        xp.floats((right < left) | (bottom < top)),
        any_side(boxes > 2.0),
        any_side(boxes > xp.floor(boxes)) * xp.floats(xp.minimum(height, width) > 4.0),
        any_side(boxes > 1.01),
    ]
    # Rows of zeros or of -1 are padding.
    return (xp.stack(signs) * (any_side(~(boxes <= 0.0)) * valid)[..., None],)


def check_class_numbers(xp: ArrayNamespace, labels: Array, classes: int | None) -> None:
    """Refuse numbers for which `label_rows` has no column."""
    rows = label_rows(xp, labels, classes)
    if classes and tuple(labels.shape[1:]) in ((), (1,)):
        numbers = xp.floats(xp.reshape(labels, (-1,)))
        xp.require(
            ~_any(xp, (xp.most(rows, 1) < 1.0) | (numbers > xp.floor(numbers))),
            f"With classes={classes}, labels must be whole numbers from 0 to {classes - 1}.",
        )


def _any(xp: ArrayNamespace, flags: Array) -> Array:
    return xp.most(xp.concatenate([xp.floats([0.0]), xp.reshape(xp.floats(flags), (-1,))], 0), 0) > 0.0

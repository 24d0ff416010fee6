"""Refuses targets whose values plainly contradict the spec, in arrays and in tensors alike."""

from collections.abc import Mapping
from typing import Any

from augbridge.core.arrays import Array, Size
from augbridge.core.elements import BoxFormat
from augbridge.engines.arrays import ArrayNamespace
from augbridge.engines.targets.formats import corners, label_rows

_LARGEST_FLOAT32 = 3.4e38


def check_boxes(
    xp: ArrayNamespace, entries: Mapping[str, Any], size: tuple[Size, Size], box_format: BoxFormat
) -> None:
    """Refuse boxes that are plainly in another format. A box over the edge is clipped."""
    boxes, height, width = xp.floats(entries["boxes"]), xp.length(size[0]), xp.length(size[1])
    # Rows of zeros or of -1 are padding.
    used = (xp.most(xp.floats(~(boxes <= 0.0)), -1) * xp.floats(entries.get("box_valid", 1.0)) > 0.0)[
        ..., None
    ]

    def refuse(wrong: Array, problem: str) -> None:
        xp.require(
            ~wrong,
            f'The spec has box_format="{box_format}", but these boxes {problem}. Fix them, or declare their '
            'format, as in Spec(..., box_format="xywh") or "rel_xyxy".',
        )

    refuse(_any(xp, used & ~(abs(boxes) < _LARGEST_FLOAT32)), "hold NaN or infinity")
    left, top, right, bottom = corners(boxes, box_format, width, height)
    refuse(_any(xp, used & ((right < left) | (bottom < top))[..., None]), "end before they begin")
    if box_format.startswith("rel_"):
        refuse(_any(xp, used & (boxes > 2.0)), "are in pixels")
    else:
        fractions = _any(xp, used & (boxes > xp.floor(boxes))) & ~_any(xp, used & (boxes > 1.01))
        refuse(fractions & (xp.minimum(height, width) > 4.0), "are fractions of the image")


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

"""The shapes and dtypes of tensors before and after a spec, as far as they are known before it runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.errors import DataError
from augbridge.core.primitives import Mix
from augbridge.ops.base import nested
from augbridge.ops.choice import Choice
from augbridge.spec import Spec

Shape: TypeAlias = tuple[int | None, ...]
Entries: TypeAlias = dict[str, Any]
"""Images and targets by role. "masks" maps names to masks."""


def known_shape(tensor: Array) -> Shape:
    """The shape of a tensor or its description, with None for each size not yet known."""
    if getattr(tensor.shape, "rank", 0) is None:
        raise DataError(
            "The number of axes of the images or their targets is not known, as after tf.io.decode_image. "
            "Pass it channels=3 and expand_animations=False, or call tf.ensure_shape(x, (None, None, 3))."
        )
    return tuple(tensor.shape)


def check_dtype(name: str, also: Sequence[str] = ()) -> None:
    if name not in (*pixels.DTYPES, *also):
        raise DataError(
            f"Images must be uint8, uint16 or float, but these are {name}. Decode them, or cast to float32."
        )


def check_channels_known(shape: Shape) -> None:
    if len(shape) > 2 and shape[-1] is None:
        raise DataError(
            f"The graph backend needs the number of channels, and these images have shape {shape}. "
            "Decode them with channels=3, or call tf.ensure_shape(image, (None, None, 3))."
        )


def output_shape(spec: Spec, shape: Shape) -> Shape:
    """What is known of the images' shape after the spec. Raises if the spec cannot take such images."""
    pixels.check_shape(shape)
    if len(shape) == 2:
        return spec.output(shape[0], shape[1], 1).size
    after = spec.output(*shape[-3:])
    return *shape[:-3], *after.size, after.channels


def describe(spec: Spec, entries: Entries, dtype: str, make: Callable[[Shape, Any], Any]) -> Entries:
    """`make(shape, dtype)` for each entry of the result. The images are given `dtype`."""
    images = output_shape(spec, known_shape(entries["images"]))
    axis = int(len(images) == 4)

    def rows(role: str) -> Shape:
        shape = known_shape(entries[role])
        return (
            *shape[:axis],
            *(side and side * _copies(spec) for side in shape[axis:][:1]),
            *shape[axis + 1 :],
        )

    result = {"images": make(images, dtype)}
    if "masks" in entries:
        result["masks"] = {
            name: make((*images[: axis + 2], *known_shape(mask)[axis + 2 :]), mask.dtype)
            for name, mask in entries["masks"].items()
        }
    if "boxes" in entries:
        result |= {"boxes": make(rows("boxes"), "float32"), "box_valid": make(rows("boxes")[:-1], "bool")}
    if "box_labels" in entries:
        result["box_labels"] = make(rows("box_labels"), entries["box_labels"].dtype)
    if "keypoints" in entries:
        result["keypoints"] = make(rows("keypoints"), "float32")
        result["keypoint_visible"] = make(rows("keypoints")[:-1], "bool")
    if "labels" in entries:
        columns = spec.classes or (None, *known_shape(entries["labels"]))[-1]
        result["labels"] = make((*images[:axis], columns), "float32")
    return result


def map_entries(function: Callable[..., Any], *alike: Any) -> Any:
    """`function` of each tensor of the first entries, and of its counterparts in the others."""
    if not isinstance(alike[0], Mapping):
        return function(*alike)
    return {role: map_entries(function, *(each[role] for each in alike)) for role in alike[0]}


def _copies(spec: Spec) -> int:
    """How many images' boxes and keypoints each result has room for."""
    inner = (each for op in spec.ops for each in nested(op) if not isinstance(each, Choice))
    return math.prod(
        1 + len(step.patches) for op in inner for step in op.sketch or () if isinstance(step, Mix)
    )

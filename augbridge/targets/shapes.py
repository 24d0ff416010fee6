"""The shapes and dtypes of tensors before and after a spec, as far as they are known before it runs."""

import math
from collections.abc import Callable
from typing import Any

from augbridge.core.batch import PIXEL_KINDS, STACK_KINDS
from augbridge.core.errors import DataError
from augbridge.core.primitives import Mix
from augbridge.ops.base import nested
from augbridge.ops.choice import Choice
from augbridge.spec import Spec
from augbridge.targets.formats import padded_dtype
from augbridge.targets.leaves import Shape, form_of
from augbridge.targets.schema import Schema, Values


def picture_shape(schema: Schema, values: Values, key: str | None = None) -> Shape:
    """(H, W, C) of each picture of an entry, or of the images."""
    entry = schema.entries[key or schema.main]
    shape = tuple(values[key or schema.main].shape)[schema.batched + (entry.kind in STACK_KINDS) :]
    return (*shape, 1) if entry.flat else shape


def check_channels_known(schema: Schema, values: Values) -> None:
    for key, entry in schema.pictures.items():
        if entry.kind in PIXEL_KINDS and (shape := picture_shape(schema, values, key))[-1] is None:
            raise DataError(
                f"The graph backend needs the number of channels of {entry.shown}, whose shape is {shape}. "
                "Decode with channels=3, or call tf.ensure_shape(image, (None, None, 3))."
            )


def describe(
    schema: Schema, spec: Spec, values: Values, dtype: str, make: Callable[[Shape, str], Any]
) -> Values:
    """`make(shape, dtype)` for each result of `formats.write`. Raises if the spec cannot take the images.

    The images are given `dtype`. `spec` is the schema's own, or what runs of it outside training.
    """
    before = picture_shape(schema, values)
    after, axis, copies = spec.output(*before), int(schema.batched), _copies(spec)
    images_dtype, results = form_of(values[schema.main])[1], {}
    for key, entry in schema.entries.items():
        own, own_dtype = tuple(values[key].shape), form_of(values[key])[1]
        shape = list(own)
        if entry.per_box or key in ("boxes", "keypoints"):
            shape[axis] = own[axis] and own[axis] * copies
        if key in schema.pictures:
            first = axis + (entry.kind in STACK_KINDS)
            shape[first : first + 2] = after.size
            if entry.kind == "target_image":
                multiple = own[first] and before[0] and own[first] // before[0]
                shape[first : first + 2] = (side and multiple and side * multiple for side in after.size)
            if entry.kind in PIXEL_KINDS:
                own_dtype = (
                    dtype if own_dtype == images_dtype else "float32" if spec.normalizes else own_dtype
                )
                if not entry.flat:
                    acting = spec.for_eval() if entry.kind == "target_image" else spec
                    shape[-1] = acting.output(channels=own[-1]).channels
        elif key in ("boxes", "keypoints"):
            own_dtype = "float32"
            results["box_valid" if key == "boxes" else "keypoint_visible"] = make(tuple(shape[:-1]), "bool")
        elif entry.kind == "labels":
            own_dtype, shape[axis:] = "float32", [entry.classes] if entry.classes else own[axis:]
        elif entry.kind != "box_rows":
            continue
        elif schema.pads_with_minus_one:
            own_dtype = padded_dtype(own_dtype)
        results[key] = make(tuple(shape), own_dtype)
    return results


def _copies(spec: Spec) -> int:
    """How many images' boxes and keypoints each result has room for."""
    inner = (op for op in nested(*spec.ops) if not isinstance(op, Choice))
    return math.prod(
        1 + len(step.patches) for op in inner for step in op.sketch or () if isinstance(step, Mix)
    )

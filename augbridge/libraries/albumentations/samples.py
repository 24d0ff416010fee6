"""Runs a spec on the arguments of a call to a Compose, where stock transforms would get the targets wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from augbridge.core.draws import Samples
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.primitives import flattened
from augbridge.core.roles import Key, Role
from augbridge.core.value_range import RangeCheck
from augbridge.libraries.albumentations import ALBUMENTATIONS
from augbridge.libraries.albumentations.targets import BOX_LIMITS, TARGETS
from augbridge.ops import Op
from augbridge.ops.base import nested
from augbridge.runtime.arrays import ArrayExecutor
from augbridge.spec import Spec
from augbridge.targets.deciding import Schemas
from augbridge.targets.packing import pack

_ROLES: dict[str, Role] = {target: role for role, target in TARGETS.items()}
_ROLES |= {"masks": "mask", "volume": "frames", "mask3d": "mask"}
_SEVERAL_VOLUMES = ("volumes", "masks3d")
_RECORDS = ("replay", "applied_transforms")


class SampleRunner:
    """`names` are the Compose's additional targets.

    `processors` are those of a Compose around it, which hands boxes and keypoints over in the library's inner
    formats, with their label fields as further columns. Without one they are in the spec's own formats.
    """

    def __init__(self, spec: Spec, names: Mapping[str, str], processors: Mapping[str, Any]) -> None:
        self._declared, self._names, self._processors = spec.roles, dict(names), processors
        fields = (name for each in processors.values() for name in each.params.label_fields or ())
        self._not_ours = {*_RECORDS, *fields}
        roles: dict[Key, Role] = {"images": "frames", "volume": "frames", "mask3d": "mask"}
        roles |= {key: _ROLES[target] for key, target in names.items() if target in _ROLES}
        filling = filter(_shows_outside, nested(*spec.ops))
        repeats = any((getattr(op, "fill", None) or spec.fill) != "constant" for op in filling)
        self._wrong_in_stock = {
            "mask": spec.mask_fill is not None,
            "boxes": repeats or spec.min_visibility or "bboxes" not in processors,
            "keypoints": repeats or spec.keypoint_pairs or "keypoints" not in processors,
        }
        if boxes := processors.get("bboxes"):
            # The Compose around cannot see how much of a box was cut off, and expects all masks back.
            least = max(spec.min_visibility, boxes.params.min_visibility)
            spec, roles["masks"] = spec.replace(box_format="rel_xyxy", min_visibility=least), "mask"
        self._spec = spec.replace(targets=roles | spec.roles)
        self._schemas, self._check_range = Schemas(self._spec), RangeCheck(spec.value_range)
        self._executor = ArrayExecutor(self._spec, ALBUMENTATIONS.backend, threads=1)

    def is_needed(self, data: dict[str, Any], known: set[str]) -> bool:
        """`known` are the keys that the transforms take."""
        sample, unknown = self._sample(data), set()
        for key in sample:
            role = _ROLES.get(self._names.get(key, key))
            if role and (self._wrong_in_stock.get(role) or self._declared.get(key, role) != role):
                return True
            if not (role or key in known or key in _SEVERAL_VOLUMES):
                unknown.add(key)
        entries = self._schemas.of(sample).entries.values() if unknown else ()
        return any(entry.path[0] in unknown for entry in entries)

    def __call__(self, data: dict[str, Any], key: int) -> dict[str, Any]:
        sample = self._sample(data)
        if volumes := [name for name in sample if self._names.get(name, name) in _SEVERAL_VOLUMES]:
            raise UnsupportedError(f"{volumes[0]!r} cannot follow this spec. Pass one volume a call.")
        points = self._processors.get("keypoints")
        if points and (names := [name for name in points.data_fields if name in sample]):
            return data | self._run_with_points(sample, key, names[0], points.params)
        return data | self._run(sample, key)

    def _sample(self, data: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in data.items() if value is not None and key not in self._not_ours}

    def _run_with_points(self, sample: dict[str, Any], key: int, name: str, params: Any) -> dict[str, Any]:
        if params.format not in ("xy", "yx", "xyz"):
            raise UnsupportedError(
                f"The angles and scales of {name!r} follow only stock transforms, which need a spec with "
                'fill="constant" and no other settings for targets. Use one, or the format "xy".'
            )
        # Albumentations puts a pixel's centre at its index. A spec's third column is the visibility.
        given = sample[name] if len(sample[name]) else np.zeros((0, 2), np.float32)
        points = np.column_stack([given[:, :2] + 0.5, np.ones(len(given), np.float32), given[:, 2:]])
        result = self._run(sample | {name: points}, key)
        moved = np.column_stack([result[name][:, :2] - 0.5, result[name][:, 3:]])
        if labels := len(params.label_fields or ()):
            # A label names a row, such as the left eye, whichever point a mirror image puts there.
            moved[:, -labels:] = given[:, -labels:]
        visible = result.pop("keypoint_visible")
        return result | {name: moved[visible] if params.remove_invisible else moved}

    def _run(self, sample: dict[str, Any], key: int) -> dict[str, Any]:
        schema, packed = pack(self._schemas, sample)
        boxes = self._processors.get("bboxes")
        if schema.box_rows and boxes and any(getattr(boxes.params, name) for name in BOX_LIMITS):
            raise DataError(
                f"A.BboxParams drops boxes by their size, and {schema.entries[schema.box_rows[0]].shown} "
                "would not stay in line with them. Add it to the label_fields."
            )
        images = packed.batch.images
        self._check_range.of_batch(packed.batch)
        dtype = np.dtype(np.float32) if self._spec.normalizes else images[0].dtype
        batch = self._executor(packed.batch, Samples(key, 0, np.arange(len(images))), dtype)
        return schema.put(sample, packed.unpack(batch, restores_dtypes=not self._spec.normalizes))


def _shows_outside(op: Op) -> bool:
    moving = (primitive for primitive in flattened(op.sketch or ()) if primitive.moves_pixels)
    return not all(getattr(primitive, "stays_inside", False) for primitive in moving)

"""Turns a user's dict of NumPy data into batches with targets, and the results back into such a dict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augbridge.core import pixels
from augbridge.core.batch import Batch, Targets
from augbridge.core.elements import named_masks, roles, with_entries
from augbridge.core.errors import DataError
from augbridge.spec import Spec
from augbridge.targets import checks, formats
from augbridge.targets.on_arrays import TAPED_ARRAYS

_PER_ROW = ("boxes", "box_labels", "box_valid", "keypoints", "keypoint_visible")


class Packed:
    """`batches` is one batch, or one for each image where their sizes differ."""

    def __init__(self, element: Mapping[str, Any], spec: Spec) -> None:
        self._element, self._spec = element, spec
        self._keys = roles(element, spec.moves_pixels)
        images, self._ndim = _image_batches(element[self._keys["images"]])
        self.count = sum(map(len, images))
        given = {role: element[key] for role, key in self._keys.items()}
        self._listed = {
            role for role in _PER_ROW if role in given and (self._ndim < 4 or _is_list(given[role]))
        }
        self._lengths = (
            [len(rows) for rows in self._per_image(given["keypoints"])] if "keypoints" in self._listed else []
        )
        self._check_box_labels(given)
        entries = {role: self._padded(role, given[role]) for role in _PER_ROW if role in given}
        if "keypoints" in self._listed and "keypoint_visible" not in entries:
            present = np.arange(entries["keypoints"].shape[1]) < np.array(self._lengths)[:, None]
            entries["keypoint_visible"] = present if entries["keypoints"].ndim == 3 else present[..., None]
        masks = named_masks(given["masks"]) if "masks" in given else {}
        labels = self._labels(given["labels"]) if spec.mixes and "labels" in given else {}
        self.batches = []
        for position, batch in enumerate(images):
            rows = slice(None) if len(images) == 1 else slice(position, position + 1)
            self._entries: dict[str, Any] = {role: value[rows] for role, value in entries.items()}
            self._entries |= (
                {"masks": {name: self._mask(name, mask, rows) for name, mask in masks.items()}}
                if masks
                else {}
            )
            targets = formats.read(TAPED_ARRAYS, self._entries, batch.shape[1:3], spec.box_format)
            if "boxes" in entries:
                checks.check_boxes(TAPED_ARRAYS, self._entries, batch.shape[1:3], spec.box_format)
            self.batches.append(Batch(batch, targets | {name: value[rows] for name, value in labels.items()}))

    def unpack(self, images: np.ndarray, targets: Targets) -> dict[str, Any]:
        spec = self._spec
        entries = formats.write(
            TAPED_ARRAYS, targets, self._entries, images.shape[1:3], spec.box_format, spec.min_visibility
        )
        if "boxes" in self._listed and "box_valid" not in self._keys:
            valid = entries.pop("box_valid")
            for role in entries.keys() & {"boxes", "box_labels"}:
                entries[role] = [rows[kept] for rows, kept in zip(entries[role], valid, strict=True)]
        for role in (
            ("keypoints", "keypoint_visible") if "keypoints" in self._listed and not spec.mixes else ()
        ):
            entries[role] = [rows[:length] for rows, length in zip(entries[role], self._lengths, strict=True)]
        if self._ndim < 4:
            masks = {name: mask[0] for name, mask in entries.pop("masks", {}).items()}
            entries = {role: value[0] for role, value in entries.items()} | (
                {"masks": masks} if masks else {}
            )
        return with_entries(
            self._element, self._keys, entries | {"images": pixels.like_input(images, self._ndim)}
        )

    def _per_image(self, value: Any) -> Sequence[Any]:
        return [value] if self._ndim < 4 else value

    def _check_count(self, role: str, value: Any) -> Any:
        if np.isscalar(value) or len(value) != self.count:
            found = "none" if np.isscalar(value) else len(value)
            raise DataError(
                f"There are {self.count} images, and {role} for {found}. Give one entry an image."
            )
        return value

    def _padded(self, role: str, value: Any) -> np.ndarray:
        value = self._check_count(role, self._per_image(value))
        if role not in self._listed:
            return np.asarray(value)
        rows = [np.asarray(entry) for entry in value]
        if len(rows) == 1 and len(rows[0]):
            return rows[0][None]
        filled = [entry for entry in rows if len(entry)]
        if len({entry.shape[1:] for entry in filled}) > 1:
            raise DataError(f"The {role} have different columns from image to image. Give them all alike.")
        columns = {"boxes": (4,), "keypoints": (2,)}.get(role, ())
        shape = (filled or rows)[0].shape[1:] or columns * (not filled)
        padded = np.zeros((self.count, max(map(len, rows)), *shape), np.result_type(*filled or rows))
        for target, entry in zip(padded, rows, strict=True):
            target[: len(entry)] = entry.reshape(len(entry), *shape)
        return padded

    def _mask(self, name: str, mask: Any, rows: slice) -> np.ndarray:
        try:
            return np.asarray(self._check_count(f"the mask {name!r}", self._per_image(mask))[rows])
        except ValueError as error:
            raise DataError(f"The mask {name!r} must have its image's size: {error}") from error

    def _labels(self, labels: Any) -> Targets:
        labels, classes = np.asarray(self._check_count("labels", self._per_image(labels))), self._spec.classes
        if labels.dtype.kind not in "biuf":
            raise DataError(f"Labels of {labels.dtype} cannot be mixed. Number the classes from 0.")
        checks.check_class_numbers(TAPED_ARRAYS, labels, classes)
        return {"labels:": formats.label_rows(TAPED_ARRAYS, labels, classes)}

    def _check_box_labels(self, given: Mapping[str, Any]) -> None:
        def lengths(value: Any) -> list[int | None]:
            if isinstance(batch := self._per_image(value), np.ndarray) and batch.ndim > 1:
                return [batch.shape[1]] * len(batch)
            return [len(rows) if np.ndim(rows) else None for rows in batch]

        if "boxes" not in given:
            return
        for role in given.keys() & {"box_labels", "box_valid"}:
            if lengths(given[role]) != lengths(given["boxes"]):
                raise DataError(f"{role} must have one entry for each box of each image.")
        unlabelled = "boxes" in self._listed and "box_labels" not in given
        if unlabelled and "labels" in given and lengths(given["labels"]) == lengths(given["boxes"]):
            raise DataError(
                '"labels" are the labels of whole images, and would not be dropped with a box. '
                'Pass the labels of boxes as "box_labels".'
            )


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def differ_in_size(images: Any) -> bool:
    return _is_list(images) and len({getattr(image, "shape", None) for image in images}) > 1


def _image_batches(images: Any) -> tuple[list[np.ndarray], int]:
    if not differ_in_size(images):
        batch, ndim = pixels.as_batch(images)
        return [batch], ndim
    batches = [pixels.as_batch(image)[0] for image in images]
    if len({(len(batch), batch.shape[3], batch.dtype) for batch in batches}) > 1 or len(batches[0]) != 1:
        raise DataError("Images in a list may differ in size alone. Give them one dtype and channel count.")
    return batches, 4

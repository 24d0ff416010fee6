"""Decides the role of each entry of a sample, from its key, its rank and the kind of its values."""

from collections.abc import Mapping
from typing import Any

from augbridge.core import pixels
from augbridge.core.batch import key_of, kind_of
from augbridge.core.errors import DataError, SpecError, suggest
from augbridge.core.roles import DOCUMENTED, Role
from augbridge.spec import Spec
from augbridge.targets.leaves import Leaf, Path, Shape, at, leaves, structure
from augbridge.targets.schema import Entry, Schema
from augbridge.targets.undeclared import BOX_CLASS_KEYS, Undeclared, Verdicts

_FLAGS = {"box_valid": "boxes", "keypoint_visible": "keypoints"}
_SCHEMAS_KEPT = 256


class Schemas:
    """The schemas of the NumPy samples that one spec meets, each worked out once for its structure."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._known: dict[object, Schema] = {}
        self._verdicts: Verdicts = {}
        self._trusted: set[str] = set()

    def of(self, sample: Any, afresh: bool = False) -> Schema:
        key = structure(sample)
        schema = self._known.get(key)
        if schema is None or afresh:
            if len(self._known) >= _SCHEMAS_KEPT:
                self._known.clear()
            schema = schema_of(sample, self._spec, self._verdicts)
            schema.trusted = self._trusted
            is_dict = isinstance(sample, Mapping)
            schema.check_can_mix(is_dict, "Pass several at once, as in a DataLoader's collate_fn.")
            self._known[key] = schema
        for path, length in schema.fixed_lengths.items():
            labels = at(sample, path)
            if any(len(rows) != length for rows in (labels if schema.batched else [labels])):
                raise DataError(
                    f"{path[-1]!r} was taken for the whole image's label, but its length varies. If it has "
                    f'one row a box, say so: Spec(..., targets={{{path[-1]!r}: "per_box"}}). Else say "keep".'
                )
        return schema


def check_keywords(entries: Mapping[str, Any], spec: Spec) -> None:
    """Unlike a dict, keywords hold nothing that passes through undeclared, or a misspelt option would."""
    for key in entries:
        if key not in DOCUMENTED and key not in spec.roles:
            others = [*_FLAGS, *BOX_CLASS_KEYS, "bounding_boxes"]
            if key not in others:
                known = map(str, ["index", "epoch", "training", *DOCUMENTED, *others, *spec.roles])
                raise SpecError(
                    f"There is no argument {key!r}. {suggest(key, known)} An entry of your own needs a role, "
                    f'as in Spec(..., targets={{{key!r}: "per_box"}}).'
                )


def schema_of(
    sample: Any, spec: Spec, verdicts: Verdicts | None = None, fixed_shapes: bool = False
) -> Schema:
    """Decide the role of each entry. Without `verdicts` the entries are tensors, or will become tensors.

    With `fixed_shapes` no box is ever removed.
    """
    return _Builder(sample, spec, verdicts, fixed_shapes).schema


class _Builder:
    def __init__(self, sample: Any, spec: Spec, verdicts: Verdicts | None, fixed_shapes: bool) -> None:
        self._spec, self._is_arrays, self._fixed_shapes = spec, verdicts is not None, fixed_shapes
        everything = list(leaves(sample, spec.roles))
        main = main_leaf(sample, everything)
        batched, self._picture = _picture_shape(main)
        self.schema = Schema(spec, batched)
        self._undeclared = Undeclared(spec, everything, main, self._picture, batched, verdicts)
        self._main, self._everything = main, everything
        if main.role == "frames":
            self._add_role(main, "frames")
        else:
            self._add("images", main, flat=self._is_flat(main, 2))
        others = [leaf for leaf in everything if leaf is not main]
        # The other entries are judged against the boxes, so those come first.
        for leaf in sorted(others, key=lambda leaf: (leaf.role != "boxes", leaf.is_nested)):
            if leaf.key in _FLAGS and not leaf.role and not self._is_metadata(leaf):
                self._add(str(leaf.key), leaf)
            elif leaf.role and self._key_decides(leaf):
                self._add_role(leaf, leaf.role)
            else:
                self._add_role(leaf, self._undeclared.role(leaf))
        self._finish(sample)

    def _is_metadata(self, leaf: Leaf) -> bool:
        return leaf.is_nested and not any(
            each.role in ("boxes", "keypoints") and each.path[:-1] == leaf.path[:-1]
            for each in self._everything
        )

    def _key_decides(self, leaf: Leaf) -> bool:
        """Whether a leaf has the role of its key. Some documented keys have other uses too."""
        if leaf.declared:
            return True
        if leaf.role == "image" and leaf.path[:-1] == self._main.path[:-1]:
            raise DataError(f"The dict has both {self._main} and {leaf}. Keep one of them.")
        if leaf.role in ("image", "label"):
            return False
        if leaf.role == "frames":
            return leaf.is_numeric and len(self._shape(leaf)) >= 3
        # A dict of metadata may hold a mask's file name, or a copy of the boxes that nothing moves.
        is_copy = leaf.role in self.schema.entries and not self._spec.moves_pixels
        return not (leaf.is_nested and (is_copy or not leaf.shape))

    def _add_role(self, leaf: Leaf, role: Role) -> None:
        name = str(leaf.name)
        if role in ("image", "target_image", "frames"):
            self._add(key_of(role, name), leaf, flat=self._is_flat(leaf, 3 if role == "frames" else 2))
        elif role == "mask":
            self._add_mask(leaf, per_box=False)
        elif role == "boxes":
            self._add_boxes(leaf)
        elif role == "keypoints":
            self._add("keypoints", leaf)
        elif role == "label" and self._spec.mixes:
            self._add_labels(leaf)
        elif role == "per_box":
            self._add_per_box(leaf)

    def _add(self, key: str, leaf: Leaf, **traits: Any) -> None:
        entries = self.schema.entries
        if key in entries and key == kind_of(key):
            raise DataError(
                f"{entries[key].shown} and {leaf} both hold {key}, and a sample has one set. Join them, or "
                f'say Spec(..., targets={{{leaf.name!r}: "keep"}}).'
            )
        key = f"{key} at {leaf.path}" if key in entries else key
        entries[key] = Entry(kind_of(key), leaf.path, str(leaf) if leaf.path else "the images", **traits)
        self.schema.outputs[key] = leaf.path

    def _add_boxes(self, leaf: Leaf) -> None:
        self._add("boxes", leaf)
        if len(shape := self._shape(leaf)) not in (1, 2):
            raise DataError(f"Boxes are (boxes, 4) for each image, but {leaf} is {shape}.")
        if self._fixed_shapes:
            varies = False
        elif not self._is_arrays:
            is_ragged = "Ragged" in type(leaf.value).__name__
            varies = is_ragged if self.schema.batched else shape[0] is None
        elif self.schema.batched:
            varies = leaf.is_list
        else:
            varies = leaf.is_list or "bounding_boxes" not in leaf.path
        has_flags = any(each.key == "box_valid" for each in self._everything)
        self._undeclared.boxes = leaf
        self._undeclared.removes_rows = varies and (
            not has_flags or (self.schema.batched and not self._is_arrays)
        )

    def _add_mask(self, leaf: Leaf, per_box: bool) -> None:
        shape, undeclared = self._shape(leaf), self._undeclared
        is_stack = self._is_stack(leaf)
        if undeclared.boxes and not leaf.declared:
            if is_stack and self._main.role == "frames":
                undeclared.refuse_if_rows_change(leaf, "may be one a frame or one a box")
            elif is_stack:
                per_box = undeclared.rows_change or undeclared.has_as_many_rows_as_boxes(leaf)
            elif leaf.key == "masks" and len(shape) == 3 and undeclared.has_a_channel_a_box(leaf):
                undeclared.refuse_if_rows_change(leaf, "has as many channels as there are boxes")
        boxes_last = per_box and not is_stack
        if boxes_last and not (self._is_arrays and len(shape) == 3):
            raise DataError(f"Masks that are one a box are (boxes, height, width), but {leaf} is {shape}.")
        kind = "box_masks" if per_box else "masks" if is_stack else "mask"
        # `mask_fill` knows a sample's usual mask as "masks", whatever its key.
        is_usual = not leaf.declared and (DOCUMENTED.get(leaf.key) == "mask" or not isinstance(leaf.key, str))
        fills = self._spec.mask_fills
        name = "masks" if is_usual and not (isinstance(fills, dict) and leaf.key in fills) else leaf.name
        flat = len(shape) <= (2 if kind == "mask" else 3)
        self._add(key_of(kind, name), leaf, flat=flat, per_box=per_box, boxes_last=boxes_last)

    def _add_per_box(self, leaf: Leaf) -> None:
        if not self._undeclared.boxes:
            raise DataError(f"{leaf} has one row a box, and there are no boxes. Pass them as 'boxes'.")
        shape, role = self._shape(leaf), DOCUMENTED.get(leaf.key)
        places = [shape[1:3], shape[:2]] if len(shape) == 3 and self._is_arrays else [shape[1:3]]
        is_picture = role == "mask" or any(sides in (self._picture[:2], (None, None)) for sides in places)
        has_points = len(shape) == 3 and shape[2] in (2, 3) and shape[1:] != (3, 3)
        can_move = leaf.declared and leaf.is_numeric
        if can_move and (role == "keypoints" or (has_points and not is_picture)):
            self._add("keypoints", leaf, per_box=True)
        elif can_move and is_picture:
            self._add_mask(leaf, per_box=True)
        else:
            self._add(key_of("box_rows", leaf.name), leaf, per_box=True)

    def _add_labels(self, leaf: Leaf) -> None:
        if not leaf.is_numeric:
            raise DataError(
                f"{leaf} holds text or objects, which cannot be mixed. Number the classes from 0."
            )
        is_float, shape = "float" in leaf.dtype, self._shape(leaf)
        # `classes` counts those of the main labels. Further floats, such as sample weights, are scores.
        is_further = (
            is_float
            and leaf.declared
            and any(_is_label(each) for each in self._everything if each is not leaf)
        )
        classes, key = None if is_further else self._spec.classes, key_of("labels", leaf.name)
        are_scores = is_float and not (shape or classes)
        self._add(key, leaf, flat=are_scores, classes=classes)
        if are_scores and not is_further:
            self.schema.doubtful.append(key)

    def _finish(self, sample: Any) -> None:
        schema, undeclared, entries = self.schema, self._undeclared, self.schema.entries
        schema.removes_rows, schema.keeps_rows = undeclared.removes_rows, undeclared.keeps_rows
        schema.fixed_lengths = undeclared.fixed_lengths
        if "keypoints" in entries:
            schema.doubtful.append("keypoints")
        for flags, owner in _FLAGS.items():
            if flags in entries and owner not in entries:
                raise DataError(
                    f"The sample has {flags!r} and no {owner!r}. Pass the {owner} under that key."
                )
            if flags in entries or owner not in entries:
                continue
            place = entries[owner].path[:-1]
            has_room = isinstance(at(sample, place), Mapping)
            if owner == "boxes":
                has_room = has_room and not self._is_in_keras_form(place) and not schema.removes_rows
                schema.pads_with_minus_one = not (has_room or schema.removes_rows)
            if has_room:
                schema.outputs[flags] = (*place, flags)

    def _is_in_keras_form(self, place: Path) -> bool:
        """Whether the boxes have a dict of their own, with their classes."""
        paths = {entry.path for entry in self.schema.entries.values() if entry.per_box}
        has_classes = any((*place, key) in paths for key in ("labels", "classes"))
        return place != self._main.path[:-1] and (has_classes or "bounding_boxes" in place)

    def _shape(self, leaf: Leaf) -> Shape:
        return leaf.known_shape()[self.schema.batched :]

    def _is_flat(self, leaf: Leaf, rank: int) -> bool:
        # Grey images in a list get their axis of channels as they are packed, and keep it.
        is_listed = self._is_arrays and self.schema.batched and leaf.is_list and rank == 2
        return len(self._shape(leaf)) == rank and not is_listed

    def _has_size(self, sides: Shape) -> bool:
        pairs = zip(sides, self._picture, strict=False)
        return len(sides) == 2 and all(a == b or None in (a, b) for a, b in pairs)

    def _is_stack(self, leaf: Leaf) -> bool:
        """Whether each image has several masks along a first axis, and not one (H, W) or (H, W, C)."""
        shape = self._shape(leaf)
        own = leaf.value[0] if self.schema.batched and leaf.is_list and leaf.value else leaf.value
        if len(shape) != 3:
            return len(shape) == 4 or shape == (0,)
        if isinstance(own, list | tuple) and not (own and isinstance(own[0], list)):
            return True
        if shape == (None, None, None):
            return self._undeclared.boxes is not None and leaf.key not in ("mask", "segmentation_mask")
        varies_first = shape[0] is None and shape[1] is not None
        return self._has_size(shape[1:]) and (varies_first or not self._has_size(shape[:2]))


def _is_label(leaf: Leaf) -> bool:
    return leaf.role == "label" or (leaf.path == (1,) and not leaf.role)


def main_leaf(sample: Any, everything: list[Leaf]) -> Leaf:
    """The images: what comes first in a tuple, or else what has the role by its key."""
    named = [leaf for leaf in everything if leaf.role == "image"]
    named.sort(key=lambda leaf: (leaf.is_nested, leaf.declared))
    first = everything[0] if everything else None
    is_first = first and not first.role and all(step == 0 for step in first.path)
    if first and is_first and (not named or len(first.known_shape()) >= 2):
        return first
    for leaf in [*named, *(leaf for leaf in everything if leaf.role == "frames")]:
        return leaf
    keys = list(sample) if isinstance(sample, Mapping) else [leaf.key for leaf in everything]
    raise DataError(
        f'A dict must hold its images under "images", or declare their key, as in Spec(..., targets='
        f'{{"photo": "image"}}). This one has {keys}.'
    )


def _picture_shape(main: Leaf) -> tuple[bool, Shape]:
    """Whether a sample is a batch, and the shape of its first picture."""
    shape = main.known_shape()
    pixels.check_dtype(main.dtype, main.value)
    if main.role == "frames":
        if len(shape) not in (3, 4, 5):
            raise DataError(f"Frames are (frames, height, width, channels), but {main} is {shape}.")
        return len(shape) == 5, shape[2:] if len(shape) == 5 else shape[1:]
    if main.is_list and len(shape) in (3, 4) and not isinstance(main.value[0], list | tuple):
        pixels.check_shape(shape[1:], is_one_image=True)
        return True, shape[1:]
    pixels.check_shape(shape, is_one_image=main.key == "image" or main.declared)
    return len(shape) == 4, shape[len(shape) == 4 :]

"""The roles of entries that no key speaks for. What the spec would leave out of step is an error."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NoReturn, TypeAlias

import numpy as np

from augbridge import ops
from augbridge.core import pixels
from augbridge.core.errors import DataError
from augbridge.core.roles import Role
from augbridge.ops.base import nested
from augbridge.ops.choice import Choice
from augbridge.spec import Spec
from augbridge.targets.formats import corners
from augbridge.targets.leaves import Leaf, Path, Shape, record_keys

Verdicts: TypeAlias = dict[Hashable, int | None]
"""For an entry beside boxes: None if it has one row a box, and else the length that showed it has not.

The first sample decides for good, so that a later one whose lengths happen to match changes nothing.
"""

BOX_CLASS_KEYS = ("class_labels", "classes", "labels", "label")
_TARGET_WORDS: dict[Role, str] = {"mask": "mask", "boxes": "box", "keypoints": "keypoint|landmarks|kpts"}
# These words have other uses, so they count only for rows of two or three numbers.
_POINT_WORDS = re.compile("points|landmark|joints|polygon|corners")
# These mark masks that are no pictures, the names of files, counts and flags.
_PLAIN_WORDS = re.compile("attention|padding|path|name|^num_|^has_|count$|_id$")
_WHOLE_IMAGE_WORDS = re.compile(
    "^image|^img|file|path|caption|shape|(^|orig.*|target.*)size$|scale_factor|^(id|idx|index)$"
)
_OBJECT_WORDS = re.compile("categor|class|label|crowd|area|score|track|difficult|truncat|occlu|ids$")
_LABEL_WORDS = re.compile("categor|class|label|score|target|weight|hot|^y$")
# A matrix, such as a camera's, has shorter sides than this.
_LEAST_PICTURE_SIDE = 8
_KEEP_EVERY_BOX = (
    *(ops.HorizontalFlip, ops.VerticalFlip, ops.Rotate90, ops.Transpose, ops.Pad, ops.PadTo, ops.Letterbox),
    *(ops.ResizeLongest, ops.ResizeShortest, ops.RandomHeight, ops.RandomWidth, Choice),
)


class Undeclared:
    """Gives roles within one sample. `images` is the leaf whose pictures have the shape `picture`."""

    def __init__(
        self,
        spec: Spec,
        everything: Sequence[Leaf],
        images: Leaf,
        picture: Shape,
        batched: bool,
        verdicts: Verdicts | None,
    ) -> None:
        """`verdicts` is None for tensors, whose values cannot be read."""
        self._spec, self._images, self._picture = spec, images, picture
        self._axis, self._has_values = int(batched), verdicts is not None
        self._verdicts = {} if verdicts is None else verdicts
        self._moves = spec.moves_pixels or spec.mixes
        self._classes = [leaf for leaf in everything if leaf.key in ("box_labels", *BOX_CLASS_KEYS)]
        self._labels = [leaf for leaf in everything if leaf.role == "label" and not leaf.is_nested]
        self.boxes: Leaf | None = None
        self.removes_rows = False
        """Whether only the boxes that are left come back."""
        self.keeps_rows = False
        """Whether an entry may be one a box and passes through, so that even an empty box must stay."""
        self.fixed_lengths: dict[Path, int] = {}
        """Labels that were taken for the whole image's. A change in their length disproves that."""

    def role(self, leaf: Leaf) -> Role:
        shape = leaf.known_shape() if self._is_positional(leaf) and self._moves else leaf.shape or ()
        shape = shape[self._axis :]
        if leaf.is_numeric and (self._is_picture(leaf, shape) or (self._is_target(leaf) and len(shape) > 1)):
            return self._picture_role(leaf, shape)
        if self.boxes and shape and self._has_one_row_a_box(leaf):
            if leaf.key in BOX_CLASS_KEYS:
                return "per_box"
            if self.rows_change:
                _refuse(leaf, "The spec may drop or add boxes", "would not stay in line with them", "per_box")
            self.keeps_rows = True
        if self._moves:
            self._check_is_no_target(leaf, shape)
        return self._role_in_mixing(leaf) if self._spec.mixes else "keep"

    @property
    def rows_change(self) -> bool:
        """Whether the boxes may come back in other rows than they came in."""
        drops = any(op.moves_pixels and not _keeps_every_box(op) for op in nested(*self._spec.ops))
        return self._spec.mixes or (self.removes_rows and drops)

    def has_as_many_rows_as_boxes(self, leaf: Leaf) -> bool:
        assert self.boxes
        rows, boxes = self._row_counts(leaf), self._row_counts(self.boxes)
        return rows == boxes or rows == [None]

    def has_a_channel_a_box(self, masks: Leaf) -> bool:
        """For (H, W, C) masks. One channel beside one box says nothing, so a later sample decides."""
        assert self.boxes
        channels = masks.known_shape()[-1]
        if set(self._row_counts(self.boxes)) != {channels}:
            self._verdicts[masks.path] = channels
        return channels != 1 and masks.path not in self._verdicts

    def refuse_if_rows_change(self, leaf: Leaf, doubt: str, otherwise: Role = "mask") -> None:
        if self.rows_change:
            raise DataError(
                f"The spec may drop or add boxes, and {leaf} {doubt}. If it goes with the boxes, say "
                f'Spec(..., targets={{{leaf.name!r}: "per_box"}}). Else say "{otherwise}".'
            )

    def _check_is_no_target(self, leaf: Leaf, shape: Shape) -> None:
        if key := next(filter(_named_role, record_keys(leaf.value)), None):
            raise DataError(
                f"The spec moves pixels, and {key!r} would not follow them from inside a list of dicts, "
                f'{leaf}. Gather it into an entry of its own, as in {{"image": x, "boxes": [...]}}, or say '
                f'Spec(..., targets={{{leaf.name!r}: "keep"}}).'
            )
        if shape == (4,) and self._has_values and self._is_target(leaf) and self._is_one_box(leaf):
            raise DataError(
                f"The spec moves pixels, and {leaf} looks like a box that would not follow them. Give it as "
                f'(1, 4) an image, with Spec(..., targets={{{leaf.name!r}: "boxes"}}). Else say "label".'
            )
        role = _named_role(leaf.key)
        if not (role or self._is_with_boxes(leaf) or _says(leaf, _PLAIN_WORDS)):
            role = next(filter(None, map(_named_role, leaf.path)), None)
        if shape[1:] and shape[-1] in (2, 3) and _says(leaf, _POINT_WORDS):
            role = "keypoints"
        if role and leaf.is_numeric:
            _refuse(leaf, "The spec moves pixels", "would not follow them", role)

    def _is_with_boxes(self, leaf: Leaf) -> bool:
        return self.boxes is not None and leaf.path[:-1] == self.boxes.path[:-1]

    def _is_positional(self, leaf: Leaf) -> bool:
        """Whether a leaf lies in tuples alone."""
        return leaf.is_numeric and not any(isinstance(step, str) for step in leaf.path)

    def _is_after_inputs(self, leaf: Leaf) -> bool:
        return type(leaf.path[0]) is int and leaf.path[0] != self._images.path[0]

    def _is_target(self, leaf: Leaf) -> bool:
        """Whether a leaf is a model's target, with no key to tell what kind."""
        return self._is_positional(leaf) and self._is_after_inputs(leaf)

    def _has_picture_size(self, leaf: Leaf, sides: Shape) -> bool:
        # Beside images of unknown size, only a model's target is likely to have theirs if its own is known.
        return len(sides) == 2 and all(
            side in (None, wanted) or (wanted is None and self._is_after_inputs(leaf))
            for side, wanted in zip(sides, self._picture, strict=False)
        )

    def _is_picture(self, leaf: Leaf, shape: Shape) -> bool:
        """Whether two neighbouring axes have the images' size, or their proportions."""
        height, width = self._picture[:2]
        for rows, columns in pairwise(shape[:3]):
            if self._has_picture_size(leaf, (rows, columns)):
                return True
            if not (rows and columns and height and width) or min(rows, columns) < _LEAST_PICTURE_SIDE:
                continue
            # A smaller copy has had its sides rounded.
            if abs(rows * width - columns * height) < max(height, width):
                return True
        return False

    def _picture_role(self, leaf: Leaf, shape: Shape) -> Role:
        is_photo = leaf.dtype == self._images.dtype and shape[2:] == (3,)
        if is_photo and (self._moves or (self._spec.normalizes and self._is_positional(leaf))):
            raise DataError(
                f"{leaf} looks like a second photo, and would not follow the images. Say what it is, as in "
                f'Spec(..., targets={{{leaf.name!r}: "image"}}), or "target_image", "mask" or "keep". '
                "For a batch pass a list."
            )
        if not self._moves:
            return "keep"
        if not (self._is_after_inputs(leaf) and len(shape) <= 3 and self._has_picture_size(leaf, shape[:2])):
            role: Role = "boxes" if shape[1:] == (4,) else "mask"
            _refuse(leaf, "The spec moves pixels", f"has shape {shape} and would not follow them", role)
        return "mask"

    def _has_one_row_a_box(self, leaf: Leaf) -> bool:
        is_label, is_with_boxes = leaf.role == "label", self._is_with_boxes(leaf)
        is_beside = is_with_boxes or not leaf.is_nested
        # Where the boxes have classes of their own, other labels are the whole image's.
        if is_label and any(
            each.key == "box_labels" or (self._is_with_boxes(each) and not is_with_boxes)
            for each in self._classes
        ):
            return False
        if _says(leaf, _WHOLE_IMAGE_WORDS) or not (is_beside or _says(leaf, _OBJECT_WORDS)):
            return False
        if leaf.key in BOX_CLASS_KEYS and not is_label and is_beside and self.rows_change:
            return True
        place = leaf.path, self._axis, len(leaf.known_shape())
        if (verdict := self._verdicts.get(place, -1)) == -1:
            fits = self.has_as_many_rows_as_boxes(leaf) and not (is_label and self._is_whole_label(leaf))
            if fits and is_label and self._may_be_weights(leaf):
                self.refuse_if_rows_change(leaf, "may be the whole image's one-hot row or scores", "label")
                self.keeps_rows = True
                return False
            verdict = None if fits else leaf.known_shape()[self._axis] or 0
            # An entry that is about to be refused is judged afresh in the next sample.
            if not fits or leaf.key in BOX_CLASS_KEYS:
                self._verdicts[place] = verdict
        if is_label and verdict is not None and self.rows_change:
            self.fixed_lengths[leaf.path] = verdict
        return verdict is None

    def _fits_one_image(self, leaf: Leaf) -> bool:
        """Whether labels have the place and the shape that those of a whole image would have."""
        shape = leaf.known_shape()[self._axis :]
        return self._is_with_boxes(self._images) and len(shape) == 1 and shape[0] is not None

    def _is_whole_label(self, leaf: Leaf) -> bool:
        """Whether labels that are as many as the boxes are still plainly the whole image's."""
        length, classes = leaf.known_shape()[-1], self._spec.classes
        is_mixed = bool(classes) and not self.removes_rows and length in (1, classes)
        return self._fits_one_image(leaf) and (is_mixed or (length == 1 and leaf.key == "label"))

    def _may_be_weights(self, leaf: Leaf) -> bool:
        """Floats such as [0, 1] are a one-hot row as well as two class numbers."""
        if not self._fits_one_image(leaf) or ("float" not in leaf.dtype and leaf.dtype != "bool"):
            return False
        return not self._has_values or all(map(_are_weights, self._per_image(leaf)))

    def _is_one_box(self, leaf: Leaf) -> bool:
        """Whether four numbers an image, as in learning to locate one object, are each a box inside it."""
        if self._axis and set(self._row_counts(leaf)) != {4}:
            return False
        height, width = self._picture[:2]
        rows = pixels.as_array(self._per_image(leaf), str(leaf)).astype(np.float64)
        left, top, right, bottom = corners(rows, self._spec.box_format, width, height)
        is_box = (rows >= 0).all(1) & (left < right) & (top < bottom) & (right <= width) & (bottom <= height)
        are_class_rows = np.isclose(rows.sum(1), 1, atol=1e-3) | np.isin(rows, (0, 1)).all(1)
        # Real annotations have a few boxes that are empty or over the edge.
        return 2 * is_box.sum() > len(rows) and not are_class_rows.all()

    def _per_image(self, leaf: Leaf) -> Any:
        return leaf.value if self._axis else [leaf.value]

    def _row_counts(self, leaf: Leaf) -> list[int | None]:
        shape = leaf.known_shape()
        if self._axis and self._has_values:
            return [len(rows) if hasattr(rows, "__len__") else 0 for rows in leaf.value]
        return [shape[self._axis]]

    def _role_in_mixing(self, leaf: Leaf) -> Role:
        if leaf.role == "label" and not leaf.is_nested:
            return "label"
        if not leaf.is_numeric or (_says(leaf, _WHOLE_IMAGE_WORDS) and "label" not in str(leaf.key)):
            return "keep"
        if leaf.path == (1,) and all(each.declared for each in self._labels):
            return "label"
        is_metadata = leaf.is_nested and self._labels
        is_label = _says(leaf, _LABEL_WORDS) and not is_metadata
        if self._spec.needs_labels and (is_label or self._is_positional(leaf) or self._is_after_inputs(leaf)):
            fate = "would not be mixed with them, as sample weights, other inputs and other outputs must be"
            _refuse(leaf, "The spec mixes images", fate, "label")
        return "keep"


def _refuse(leaf: Leaf, cause: str, fate: str, likely: Role) -> NoReturn:
    raise DataError(
        f"{cause}, and {leaf} {fate}. Give it a role, as in Spec(..., targets={{{leaf.name!r}: "
        f'"{likely}"}}), or "keep" if it is to stay as it is.'
    )


def _named_role(key: object) -> Role | None:
    """The kind of target that a key speaks of."""
    name = str(key).lower()
    roles = (role for role, words in _TARGET_WORDS.items() if re.search(words, name))
    return None if _PLAIN_WORDS.search(name) else next(roles, None)


def _says(leaf: Leaf, words: re.Pattern[str]) -> bool:
    return bool(words.search(str(leaf.key).lower()))


def _keeps_every_box(op: ops.Op) -> bool:
    return isinstance(op, _KEEP_EVERY_BOX) or (isinstance(op, ops.Resize) and not op.crop)


def _are_weights(labels: object) -> bool:
    """Whether floats are scores or a one-hot row, and not class numbers."""
    values = pixels.as_array(labels, "the labels").astype(np.float64)
    return bool((values % 1 > 0).any()) or set(values.tolist()) == {0, 1}

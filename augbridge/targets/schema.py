"""The schema of a sample: which of its entries a spec acts on, as what, and where the results go."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

from augbridge.core.batch import PICTURE_KINDS, PIXEL_KINDS
from augbridge.core.errors import DataError
from augbridge.spec import Spec
from augbridge.targets.leaves import Path, at, replaced

Values: TypeAlias = dict[str, Any]
"""The entries that a spec acts on, flat. The keys are "images", "boxes", "box_valid", "keypoints",
"keypoint_visible", and those of a `Batch` for pictures, rows and labels, such as "mask:depth"."""


class Entry(NamedTuple):
    kind: str
    path: Path
    shown: str
    """How errors name it."""
    flat: bool = False
    """A picture without an axis of channels, or labels that are one score an image."""
    per_box: bool = False
    boxes_last: bool = False
    """Masks that are (H, W, boxes)."""
    classes: int | None = None


@dataclass
class Schema:
    spec: Spec
    batched: bool
    entries: dict[str, Entry] = field(default_factory=dict)
    outputs: dict[str, Path] = field(default_factory=dict)
    """The place of each result. `box_valid` and `keypoint_visible` may be new."""
    removes_rows: bool = False
    """Whether only the boxes that are left come back."""
    keeps_rows: bool = False
    """Whether none may be removed all the same, because an entry that passes through may be one a box."""
    pads_with_minus_one: bool = False
    """Whether a dropped box and its rows become -1, as in Keras, with no `box_valid` to tell."""
    fixed_lengths: dict[Path, int] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)
    """The keys of what `checks.check_first_sample` looks at."""
    trusted: set[str] = field(default_factory=set)
    """Those of them that have passed it."""

    @cached_property
    def pictures(self) -> dict[str, Entry]:
        kinds = PICTURE_KINDS | PIXEL_KINDS
        return {key: entry for key, entry in self.entries.items() if entry.kind in kinds}

    @cached_property
    def labels(self) -> dict[str, Entry]:
        return {key: entry for key, entry in self.entries.items() if entry.kind == "labels"}

    @cached_property
    def box_rows(self) -> list[str]:
        """The keys of what has one row a box, but for the boxes themselves."""
        return [key for key, entry in self.entries.items() if entry.per_box]

    @cached_property
    def main(self) -> str:
        """The key of the images, or of the frames if there are only those."""
        return next(iter(self.entries))

    @cached_property
    def image_and_masks(self) -> list[tuple[str, str, bool]]:
        """If a plain dict holds only one image and its masks: each one's key, place and `flat`."""
        entries = self.entries
        if self.batched or any(entry.kind not in ("images", "mask") for entry in entries.values()):
            return []
        return [(key, step, entries[key].flat) for key, step in self._flat_outputs]

    def dense(self) -> Self:
        """The schema of these samples once they are batched and padded."""
        return replace(self, batched=True, removes_rows=False)

    def take(self, sample: Any) -> Values:
        return {key: at(sample, entry.path) for key, entry in self.entries.items()}

    def put(self, sample: Any, results: Values) -> Any:
        """A copy of `sample` with the results in their places."""
        if self._flat_outputs:
            sample = dict(sample)
            for key, step in self._flat_outputs:
                sample[step] = results[key]
            return sample
        for key, path in self.outputs.items():
            sample = replaced(sample, path, results[key])
        return sample

    def check_can_mix(self, accepts_no_labels: bool, way_out: str) -> None:
        """`way_out` says how to come by a batch."""
        if self.spec.needs_labels and not self.batched:
            raise DataError(
                "The spec mixes the images of a batch, and their labels must be mixed too, but this is one "
                f"image. {way_out}"
            )
        if self.spec.needs_labels and len(self.entries) == 1 and not accepts_no_labels:
            raise DataError(
                "The spec mixes images, so their labels must be mixed too. Pass (images, labels) or "
                '{"images": x, "labels": y}. Outside a layer, {"images": x} says that there are none.'
            )

    @cached_property
    def _flat_outputs(self) -> list[tuple[str, str]]:
        """The outputs of a plain dict, which is the usual sample and needs no walking."""
        is_flat = all(len(path) == 1 and isinstance(path[0], str) for path in self.outputs.values())
        return [(key, path[0]) for key, path in self.outputs.items()] if is_flat else []

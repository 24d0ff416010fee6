"""An Albumentations pipeline as ops: its containers, its settings for targets, and its saved files."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from augbridge import ops
from augbridge.core.errors import SpecError, suggest
from augbridge.core.ranges import Pair
from augbridge.libraries.albumentations.host import A, LibraryHost, declared_range, is_stock, leaves_of
from augbridge.libraries.albumentations.import_rules import RULES
from augbridge.libraries.albumentations.objects import Bridge, Compose, Holes
from augbridge.libraries.host import BYTES, UNIT, blaming
from augbridge.libraries.native import Native
from augbridge.libraries.reader import Differs, Entry, Reader, Visit, as_one
from augbridge.ops import Op
from augbridge.spec import Section

_BOX_FORMATS = {"pascal_voc": "xyxy", "albumentations": "rel_xyxy", "coco": "xywh", "yolo": "rel_cxcywh"}
_BOX_LIMITS = ("min_area", "min_width", "min_height", "max_accept_ratio")
# A spec always clips boxes, drops empty ones, and follows their outlines from the first step to the last.
_BOX_ARGUMENTS = {
    *("format", "min_visibility", "label_fields", "clip", "filter_invalid_bboxes", "check_each_transform"),
    *_BOX_LIMITS,
}
_KEYPOINT_ARGUMENTS = {
    "format",
    "label_fields",
    "remove_invisible",
    "angle_in_degrees",
    "check_each_transform",
}
# Beside those that are read here, these check or record the calls, or reach the transforms themselves.
_CONTAINER_ARGUMENTS = {
    *("transforms", "first", "second", "p", "n", "replace", "bbox_params", "keypoint_params"),
    *("additional_targets", "seed", "mask_interpolation", "is_check_shapes", "strict", "save_applied_params"),
    "save_key",
}
_SEQUENCES = (A.Compose, A.ReplayCompose, A.Sequential, Compose)


def from_saved(saved: Mapping[str, Any]) -> Any:
    """The pipeline that `A.save` or `A.to_dict` gave. Names resolve through the library's registry."""
    registry, pending = A.core.serialization.SERIALIZABLE_REGISTRY, [saved["transform"]]
    for entry in pending:
        name = entry.get("__class_fullname__") if isinstance(entry, Mapping) else None
        if A.core.serialization.shorten_class_name(str(name)) not in registry:
            raise SpecError(
                f"Albumentations cannot load a transform named {name!r} from a file. Define "
                "it first, or build "
                f"the pipeline in Python. {suggest(name, (key for key in registry if '.' not in key))}"
            )
        pending += entry.get("transforms") if isinstance(entry.get("transforms"), list) else []
    # It warns of arguments that it wrote itself. The audit reports those that matter.
    with (
        blaming(SpecError, "Albumentations cannot load this pipeline"),
        warnings.catch_warnings(action="ignore"),
    ):
        return A.from_dict(saved)


class LibraryReader(Reader):
    def __init__(self, source: Any, *options: Any) -> None:
        super().__init__(from_saved(source) if isinstance(source, Mapping) else source, *options)
        self.floats = self.value_range != BYTES
        """Whether the images are float32 by now, which Albumentations takes for 0..1."""
        self.mask_fill = self._shared_mask_fill()

    def declared_range(self) -> Pair | None:
        if isinstance(self.source, Compose):
            return self.source.value_range
        return next(filter(None, map(declared_range, self._steps(self.source))), None)

    def read(self) -> None:
        self.settings |= {"mask_fill": self.mask_fill} if self.mask_fill else {}
        steps = self._steps(self.source)
        while steps:
            if _is_jitter_in_floats(steps) and not self.floats:
                self.add(steps[1], make=partial(self._in_floats, steps[1]))
                steps = steps[3:]
            elif type(step := steps.pop(0)).__name__ == "ToTensorV2":
                self.visits.append(Visit(step, self.frame))
                self.entries.append(Entry("A.ToTensorV2()", (), self.frame))
            else:
                self.add(step, "A bridge" * isinstance(step, Bridge))
                for leaf in filter(
                    lambda each: isinstance(each, A.Normalize | A.ToFloat | A.FromFloat), leaves_of(step)
                ):
                    self.floats = not isinstance(leaf, A.FromFloat)
        if isinstance(self.source, A.Compose):
            self._read_targets(self.source.processors)

    def convert(self, step: Any, forced: bool = False) -> list[Op]:
        """`forced` says that a container has chosen the step, which makes most ignore their own `p`."""
        p = 1.0 if forced and step.p > 0 else step.p
        if isinstance(step, Bridge):
            return self.gated(self.adopt(Section.from_dict(step.section)), p)
        host = LibraryHost(step)
        if isinstance(step, A.BaseCompose):
            return self._container(step, p)
        self.visits.append(Visit(step, self.frame))
        self.differs(not (is_stock(step) or type(step) is Holes), "it is code of your own")
        # ShiftScaleRotate saves other arguments than it takes, and runs as the Affine that it is.
        kind = {A.ShiftScaleRotate: A.Affine, Holes: A.CoarseDropout}.get(type(step), type(step))
        values = {name: getattr(step, name) for name in host.parameters(kind) if hasattr(step, name)}
        return self.gated(RULES.apply(self, kind.__name__, host.parameters(kind).keys() - {"p"}, values), p)

    def kept(self, step: Any) -> Native:
        op = super().kept(step)
        needed = {
            key
            for leaf in leaves_of(step)
            for key in (*leaf.targets_as_params, getattr(leaf, "metadata_key", 0))
        }
        op = op.replace(inputs={key: value for key, value in self.inputs.items() if key in needed} or None)
        return (
            op.replace(convert=False)
            if self.floats and self.frame.value_range == BYTES and not self.intent
            else op
        )

    def _steps(self, step: Any) -> list[Any]:
        """The steps that always run, in order."""
        if isinstance(step, list) or (type(step) in _SEQUENCES and step.p >= 1):
            return [each for child in step for each in self._steps(child)]
        return [step]

    def _in_order(self, steps: list[Any]) -> list[Op]:
        for at in (at for at in range(len(steps)) if _is_jitter_in_floats(steps[at:]) and not self.floats):
            return (
                self._in_order(steps[:at]) + self._in_floats(steps[at + 1]) + self._in_order(steps[at + 3 :])
            )
        return [op for made in self.each(steps) for op in made]

    def _in_floats(self, jitter: Any) -> list[Op]:
        frame, self.floats = self.frame, True
        self.frame = replace(frame, value_range=UNIT)
        try:
            return self.convert(jitter)
        finally:
            self.frame, self.floats = frame, False

    def _container(self, step: Any, p: float) -> list[Op]:
        children, kind = list(step.transforms), type(step)
        if kind in _SEQUENCES:
            return self.gated(self._in_order(children), p)
        chooses_one = kind in (A.OneOf, A.OneOrOther)
        made = self.each(children, lambda child: self.convert(child, forced=chooses_one))
        for name in LibraryHost.parameters(kind).keys() - _CONTAINER_ARGUMENTS:
            raise Differs(f"no op has its argument {name}")
        if kind is A.OneOf:
            return self.gated(self.one_of(made, [child.p for child in children]), p)
        if kind is A.OneOrOther:
            return self.one_of([made[0], made[-1]], [step.p, 1 - step.p])
        self.differs(kind not in (A.SomeOf, A.RandomOrder), "it is code of your own")
        if step.n == 1:
            return self.gated(self.one_of(made, [1.0] * len(made)), step.p)
        self.differs(step.replace, "it can pick a transform twice")
        self.differs(kind is A.RandomOrder, "it shuffles the order")
        self.differs(not all(made), "some of its choices do nothing")
        return self.gated([ops.SomeOf(*map(as_one, made), count=step.n)], step.p)

    def _shared_mask_fill(self) -> float | None:
        """A spec has one `mask_fill`, so it can only hold one that all the transforms agree on."""
        leaves = (leaf for step in self._steps(self.source) for leaf in leaves_of(step))
        filling = [
            leaf for leaf in leaves if hasattr(leaf, "border_mode") and getattr(leaf, "pad_if_needed", True)
        ]
        fills = [leaf.fill_mask if leaf.border_mode == cv2.BORDER_CONSTANT else None for leaf in filling]
        return (
            fills[0]
            if fills and fills.count(fills[0]) == len(fills) and isinstance(fills[0], float)
            else None
        )

    def _read_targets(self, processors: Mapping[str, Any]) -> None:
        for key, known in (("bboxes", _BOX_ARGUMENTS), ("keypoints", _KEYPOINT_ARGUMENTS)):
            for name in (
                LibraryHost.parameters(type(processors[key].params)).keys() - known
                if key in processors
                else ()
            ):
                raise SpecError(
                    f"The parameters for {key} have an argument {name!r} that augbridge cannot read."
                )
        if "bboxes" not in processors:
            return
        boxes = processors["bboxes"].params
        self.settings |= {"box_format": _BOX_FORMATS[boxes.format], "min_visibility": boxes.min_visibility}
        if limits := {name: getattr(boxes, name) for name in _BOX_LIMITS if getattr(boxes, name)}:
            step = Native(A.Compose([A.NoOp(p=1)], bbox_params=A.BboxParams("albumentations", **limits)))
            source = ", ".join(f"{name}={value:g}" for name, value in limits.items())
            self.entries.append(
                Entry(f"A.BboxParams({source})", (step,), self.frame, "it drops boxes by their size")
            )


def _is_jitter_in_floats(steps: list[Any]) -> bool:
    """Whether the steps begin with the three that `export` gives for an exact hue."""
    if list(map(type, steps[:3])) != [A.ToFloat, A.ColorJitter, A.FromFloat]:
        return False
    return steps[2].dtype == "uint8" and all(
        step.max_value in (None, 255) and step.p == 1 for step in steps[:3:2]
    )

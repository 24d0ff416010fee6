"""An Albumentations pipeline as ops: its containers, its settings for targets, and its saved files."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from augbridge import ops
from augbridge.core.errors import SpecError, suggest
from augbridge.core.ranges import Pair
from augbridge.libraries.albumentations.host import (
    UNIT_CHANGES,
    A,
    TransformHost,
    declared_range,
    is_stock,
    leaves_of,
)
from augbridge.libraries.albumentations.objects import Bridge, Compose, Holes
from augbridge.libraries.albumentations.tables import BORDER, BORDERS, IMPORTS
from augbridge.libraries.albumentations.targets import BOX_LIMITS
from augbridge.libraries.albumentations.traps import TRAPS, WHOLE
from augbridge.libraries.host import BYTES, UNIT, blaming
from augbridge.libraries.native import Native
from augbridge.libraries.reader import Differs, ImportedStep, Reader, Visit, as_one
from augbridge.libraries.traps import Finding
from augbridge.ops import Op
from augbridge.spec import Section

_BOX_FORMATS = {"pascal_voc": "xyxy", "albumentations": "rel_xyxy", "coco": "xywh", "yolo": "rel_cxcywh"}
# A spec always clips boxes, drops empty ones, and follows their outlines from the first step to the last.
_OF_BOTH = {"format", "label_fields", "check_each_transform"}
_TARGET_ARGUMENTS = {
    "bboxes": {*_OF_BOTH, *BOX_LIMITS, "min_visibility", "clip", "filter_invalid_bboxes"},
    "keypoints": {*_OF_BOTH, "remove_invisible", "angle_in_degrees"},
}
# Those that are not read here check or record the calls, or are passed on to the transforms.
_CONTAINER_ARGUMENTS = {
    *("transforms", "first", "second", "p", "n", "replace", "bbox_params", "keypoint_params"),
    *("additional_targets", "seed", "mask_interpolation", "is_check_shapes", "strict", "save_applied_params"),
    "save_key",
}
_FILLS = {getattr(cv2, theirs): ours for ours, theirs in BORDERS.items()}
_NEAREST = (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT)
_SEQUENCES = (A.Compose, A.ReplayCompose, A.Sequential, Compose)


def from_saved(saved: Mapping[str, Any]) -> Any:
    """The pipeline that `A.save` or `A.to_dict` gave. Names resolve through the library's registry."""
    registry, pending = A.core.serialization.SERIALIZABLE_REGISTRY, [saved["transform"]]
    for entry in pending:
        name = entry.get("__class_fullname__") if isinstance(entry, Mapping) else None
        if A.core.serialization.shorten_class_name(str(name)) not in registry:
            raise SpecError(
                f"Albumentations cannot load a transform named {name!r} from a file. Define it first, or "
                f"build the pipeline in Python. {suggest(name, (key for key in registry if '.' not in key))}"
            )
        pending += entry.get("transforms") if isinstance(entry.get("transforms"), list) else []
    # It warns of arguments that it wrote itself. The audit reports those that matter.
    quietly = warnings.catch_warnings(action="ignore")
    with quietly, blaming(SpecError, "Albumentations cannot load this pipeline"):
        return A.from_dict(saved)


class TransformReader(Reader):
    host = TransformHost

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
            if self._is_jitter_in_floats(steps):
                self.add(steps[1], make=partial(self._in_floats, steps[1]))
                steps = steps[3:]
            elif type(step := steps.pop(0)).__name__ == "ToTensorV2":
                self.visits.append(Visit(step, self.frame))
                self.entries.append(ImportedStep("A.ToTensorV2()", (), self.frame))
            else:
                self.add(step, "A bridge" if isinstance(step, Bridge) else "")
                if changes := [leaf for leaf in leaves_of(step) if isinstance(leaf, UNIT_CHANGES)]:
                    self.floats = not isinstance(changes[-1], A.FromFloat)
        if isinstance(self.source, A.Compose):
            for export in (self.source, *self.source):
                if isinstance(export, Compose) and export.spec:
                    self.adopt(export.spec)
            self._read_targets(self.source.processors)

    def findings(self) -> Iterator[Finding]:
        for step, frame in self.visits:
            yield from TRAPS.met(step, frame, type(step).__name__ if is_stock(step) else "", self)
        if isinstance(self.source, A.Compose):
            yield from TRAPS.met(self.source, self.frame, WHOLE, self)

    def convert(self, step: Any, forced: bool = False) -> list[Op]:
        """`forced` says that a container has chosen the step, which makes most ignore their own `p`."""
        p = 1.0 if forced and step.p > 0 else step.p
        if isinstance(step, Bridge):
            return self.gated(self.adopt(Section.from_dict(step.section)), p)
        if isinstance(step, A.BaseCompose):
            return self._container(step, p)
        self.visits.append(Visit(step, self.frame))
        self.differs(not (is_stock(step) or type(step) is Holes), "it is code of your own")
        # ShiftScaleRotate saves other arguments than it takes, and runs as the Affine that it is.
        kind = {A.ShiftScaleRotate: A.Affine, Holes: A.CoarseDropout}.get(type(step), type(step))
        parameters = self.host.parameters(kind).keys() - {"p"}
        values = {name: getattr(step, name) for name in parameters if hasattr(step, name)}
        return self.gated(self.apply(IMPORTS.get(kind.__name__), parameters, values), p)

    def kept(self, step: Any) -> Native:
        op, leaves = super().kept(step), list(leaves_of(step))
        needed = {key for leaf in leaves for key in leaf.targets_as_params}
        needed |= {getattr(leaf, "metadata_key", None) for leaf in leaves}
        op = op.replace(inputs={key: value for key, value in self.inputs.items() if key in needed} or None)
        misread = self.floats and self.frame.value_range == BYTES and not self.intent
        return op.replace(convert=False) if misread else op

    def colour(self, *made: Op) -> list[Op]:
        """`made`, if the images have the range that colour transforms assume for their dtype."""
        assumed = UNIT if self.floats else BYTES
        self.defect(self.frame.value_range != assumed, "it takes floats for 0..1, and these are not")
        return list(made)

    def one_value(self, fill: Any) -> float:
        self.differs(isinstance(fill, str), f"it fills by the method {fill!r}")
        return self.only(fill, "it fills each channel with another value")

    def border(self) -> dict[str, Any]:
        mode, fill, fill_mask = (self.arguments[name] for name in BORDER)
        self.differs(mode not in _FILLS, "its border is none of the spec's")
        if mode != cv2.BORDER_CONSTANT:
            return {"fill": _FILLS[mode]}
        agrees = self.one_value(fill_mask or 0) == (self.mask_fill or 0)
        self.differs(not agrees, "it fills masks otherwise than the other steps")
        return {"fill": "constant", "fill_value": self.one_value(fill)}

    def warping(self) -> dict[str, Any]:
        self.differs(self.arguments["rotate_method"] != "largest_box", "it turns boxes as ellipses")
        return self._interpolation(cv2.INTER_NEAREST) | self.border()

    def resizing(self) -> dict[str, Any]:
        method = self.arguments["interpolation"]
        self.differs(self.arguments["area_for_downscale"] or method == cv2.INTER_AREA, "it averages areas")
        self.defect(method == cv2.INTER_NEAREST, "its nearest pixels are half a pixel off")
        return self._interpolation(*_NEAREST)

    def in_order(self, steps: list[Any]) -> list[Op]:
        for at in range(len(steps)):
            if self._is_jitter_in_floats(steps[at:]):
                before, jitter = self.in_order(steps[:at]), self._in_floats(steps[at + 1])
                return before + jitter + self.in_order(steps[at + 3 :])
        return super().in_order(steps)

    def _interpolation(self, *nearest: int) -> dict[str, Any]:
        method = self.arguments["interpolation"]
        self.differs(self.arguments["mask_interpolation"] not in _NEAREST, "it blends the values of masks")
        self.differs(method not in (cv2.INTER_LINEAR, *nearest), "it is neither bilinear nor nearest")
        return {"interpolation": "bilinear" if method == cv2.INTER_LINEAR else "nearest"}

    def _steps(self, step: Any) -> list[Any]:
        """The steps that always run, in order."""
        if isinstance(step, list) or (type(step) in _SEQUENCES and step.p >= 1):
            return [each for child in step for each in self._steps(child)]
        return [step]

    def _is_jitter_in_floats(self, steps: list[Any]) -> bool:
        """Whether the steps begin with the three that `export` gives for an exact hue."""
        if self.floats or list(map(type, steps[:3])) != [A.ToFloat, A.ColorJitter, A.FromFloat]:
            return False
        plain = all(step.max_value in (None, 255) and step.p == 1 for step in (steps[0], steps[2]))
        return plain and steps[2].dtype == "uint8"

    def _in_floats(self, jitter: Any) -> list[Op]:
        with self.assuming(floats=True, frame=replace(self.frame, value_range=UNIT)):
            return self.convert(jitter)

    def _container(self, step: Any, p: float) -> list[Op]:
        children, kind = list(step.transforms), type(step)
        if kind in _SEQUENCES:
            return self.gated(self.in_order(children), p)
        chooses_one = kind in (A.OneOf, A.OneOrOther)
        made = self.each(children, lambda child: self.convert(child, forced=chooses_one))
        if unknown := self.host.parameters(kind).keys() - _CONTAINER_ARGUMENTS:
            raise Differs(f"no op has its argument {min(unknown)}")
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
        fills = [
            leaf.fill_mask if leaf.border_mode == cv2.BORDER_CONSTANT else None
            for step in self._steps(self.source)
            for leaf in leaves_of(step)
            if hasattr(leaf, "border_mode") and getattr(leaf, "pad_if_needed", True)
        ]
        agreed = fills and fills.count(fills[0]) == len(fills) and isinstance(fills[0], float)
        return fills[0] if agreed else None

    def _read_targets(self, processors: Mapping[str, Any]) -> None:
        for key, processor in processors.items():
            if unknown := self.host.parameters(type(processor.params)).keys() - _TARGET_ARGUMENTS[key]:
                problem = f"an argument {min(unknown)!r} that augbridge cannot read"
                raise SpecError(f"The parameters for {key} have {problem}.")
        if "bboxes" not in processors:
            return
        boxes = processors["bboxes"].params
        self.settings |= {"box_format": _BOX_FORMATS[boxes.format], "min_visibility": boxes.min_visibility}
        if limits := {name: getattr(boxes, name) for name in BOX_LIMITS if getattr(boxes, name)}:
            step = Native(A.Compose([A.NoOp(p=1)], bbox_params=A.BboxParams("albumentations", **limits)))
            source = ", ".join(f"{name}={value:g}" for name, value in limits.items())
            reason = "it drops boxes by their size"
            self.entries.append(ImportedStep(f"A.BboxParams({source})", (step,), self.frame, reason))

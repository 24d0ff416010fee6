"""An Albumentations transform inside `Native`. Importing this imports the library."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from augbridge.core.arrays import NUMPY
from augbridge.core.batch import Batch, Targets
from augbridge.core.errors import DataError, SpecError, UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair
from augbridge.libraries.albumentations.objects import A, seeded
from augbridge.libraries.host import BYTES, UNIT, Host, Options, stacked_masks, with_masks
from augbridge.libraries.library import Pool
from augbridge.targets import outlines

_WINDOWS = {"RandomCrop", "CropNonEmptyMaskIfExists", "AtLeastOneBBoxRandomCrop"}
_RESIZED_WINDOWS = {"RandomResizedCrop", "RandomSizedCrop", "RandomSizedBBoxSafeCrop", "Mosaic"}
_FITTING = {"Pad", "PadIfNeeded", "LongestMaxSize", "SmallestMaxSize", "Crop"}
_ANY_SIZE = {"RandomScale", "RandomCropFromBorders", "BBoxSafeRandomCrop", "RandomCropNearBBox"}
_SWAPPING_SIDES = {"Transpose", "RandomRotate90", "D4", "SquareSymmetry"}
_MIRRORING = (A.HorizontalFlip, A.VerticalFlip, A.Transpose, A.D4)
UNIT_CHANGES = (A.Normalize, A.ToFloat, A.FromFloat)
_READING_BOXES = (A.BBoxSafeRandomCrop, A.AtLeastOneBBoxRandomCrop, A.ConstrainedCoarseDropout)


def leaves_of(step: Any) -> Iterator[Any]:
    if isinstance(step, A.BaseCompose):
        for child in step.transforms:
            yield from leaves_of(child)
    else:
        yield step


def is_stock(step: Any) -> bool:
    return type(step).__module__.startswith("albumentations.") and not isinstance(step, A.Lambda)


def moves(leaf: Any) -> bool:
    return not (isinstance(leaf, A.ImageOnlyTransform) or type(leaf) is A.NoOp)


def declared_range(step: Any) -> Pair | None:
    """What the first transform that changes units says about its input."""
    first = next((leaf for leaf in leaves_of(step) if isinstance(leaf, UNIT_CHANGES)), None)
    if isinstance(first, A.Normalize):
        if first.normalization != "standard":
            return None
        of_unit_images = min(np.ravel(first.mean)) > 0 and max(np.ravel(first.mean)) < 1
        return {255: BYTES, 1: UNIT if of_unit_images else None}.get(first.max_pixel_value)
    if isinstance(first, A.ToFloat):
        return BYTES if first.max_value in (None, 255) else None
    return first and UNIT


def needs_range(leaf: Any) -> bool:
    """Whether the transform takes floats for 0..1."""
    paints = isinstance(leaf, A.PixelDropout | A.OverlayElements) or isinstance(getattr(leaf, "fill", 0), str)
    return paints or (isinstance(leaf, A.ImageOnlyTransform) and not isinstance(leaf, UNIT_CHANGES))


class TransformHost(Host):
    library, prefix, takes_bytes = "albumentations", "A.", True

    def __init__(self, step: Any) -> None:
        super().__init__(step)
        self._leaves = list(leaves_of(step))
        self.mirrors = any(isinstance(leaf, _MIRRORING) for leaf in self._leaves)
        self.normalizes = any(isinstance(leaf, UNIT_CHANGES) for leaf in self._leaves)
        self.is_stock = all(map(is_stock, [step, *self._leaves]))
        self.moves = any(map(moves, self._leaves))
        self._copies = Pool(lambda: _Copy(step))

    @classmethod
    def classes(cls, library: str) -> Mapping[str, type]:
        registry = A.core.serialization.SERIALIZABLE_REGISTRY
        own = {kind.__name__: kind for name, kind in registry.items() if not name.startswith("augbridge.")}
        return own | {name: kind for name, kind in registry.items() if "." not in name}

    def check(self) -> None:
        for leaf in self._leaves:
            name = type(leaf).__name__
            if isinstance(leaf, A.Transform3D) or name.startswith("ToTensor"):
                raise SpecError(
                    f"A spec takes and gives flat images, channels last. Apply {name} outside it."
                )

    def arguments(self) -> dict[str, Any]:
        step, valid = self.step, self.parameters(type(self.step))
        if isinstance(step, A.BaseCompose):
            found = {name: getattr(step, name) for name in ("p", "n", "replace", "channels") if name in valid}
            boxes = step.processors.get("bboxes")
            found |= {"bbox_params": boxes.params.to_dict_private()} if boxes else {}
            found = {"transforms": list(step.transforms), **found}
        else:
            found = step.get_transform_init_args() | {"p": step.p}
        return {name: found[name] for name in valid if name in found}

    def expected_range(self, current: Pair | None) -> Pair | None:
        if declared := declared_range(self.step):
            return declared
        return UNIT if current != BYTES and any(map(needs_range, self._leaves)) else current

    def output(self, frame: Frame) -> Frame:
        return _output(self.step, frame)

    def for_eval(self) -> Any:
        return _for_eval(self.step)

    def run(self, batch: Batch, keys: list[int], options: Options) -> list[Batch]:
        given = {*options.inputs, "image", "bboxes"}
        given |= set() if stacked_masks(batch.targets) is None else {"mask"}
        for leaf in self._leaves:
            if isinstance(leaf, A.Mosaic) and batch.has_objects:
                raise UnsupportedError("Boxes and keypoints cannot follow A.Mosaic in a spec. Use ab.Mosaic.")
            if key := min(set(leaf.targets_as_params) - given, default=""):
                as_input = f"Native(transform, inputs={{{key!r}: ...}})"
                way = 'a dict with "masks"' if key == "mask" else as_input
                raise DataError(f"{type(leaf).__name__} needs {key!r} besides the image. Pass {way}.")
        with self._copies.borrowed() as own:
            pairs = zip(batch.split(), keys, strict=True)
            try:
                return [self._run_one(own, one, key, options.inputs) for one, key in pairs]
            except NotImplementedError as error:
                if not batch.has_places:
                    raise
                raise UnsupportedError(f"The targets cannot follow {self.call!r}: {error}") from error

    def _run_one(self, own: "_Copy", one: Batch, key: int, inputs: Mapping[str, Any]) -> Batch:
        image, targets = one.images[0], one.targets
        data = {**inputs, "image": _squeezed(image)}
        if any(isinstance(leaf, _READING_BOXES) for leaf in self._leaves):
            data["bboxes"] = np.zeros((0, 5), np.float32)
        if (masks := stacked_masks(targets)) is not None and self.moves:
            data["mask"] = _squeezed(masks[0])
        boxes = self.step.processors.get("bboxes") if isinstance(self.step, A.Compose) else None
        places = _places(targets, image.shape[:2]) if self.moves or boxes else {}
        result = own.run(data | places, key)
        size = result["image"].shape[:2]
        if "mask" in data:
            targets = with_masks(targets, np.atleast_3d(result["mask"])[None])
        if "bboxes" in places:
            targets = targets | self._boxes(targets, result["bboxes"], size, boxes)
        if "keypoints" in places:
            targets = targets | self._points(targets, result["keypoints"], size)
        return Batch(np.atleast_3d(result["image"])[None], targets)

    def _numbers(self, rows: np.ndarray, what: str) -> np.ndarray:
        numbers = rows[:, -1].astype(int)
        if len(set(numbers)) < len(numbers):
            raise UnsupportedError(f"{self.call!r} splits or repeats {what}, so they cannot follow it.")
        return numbers

    def _boxes(self, targets: Targets, rows: np.ndarray, size: Any, limits: Any) -> Targets:
        rows = rows.reshape(-1, 5)
        if limits and len(rows):
            kept = limits.filter(rows, {"height": size[0], "width": size[1]})
            rows = rows[np.isin(rows[:, -1], kept.reshape(-1, 5)[:, -1])]
        corners = np.zeros((*targets["share"].shape, 4), np.float32)
        corners[0, self._numbers(rows, "boxes")] = rows[:, :4] * np.tile(size[::-1], 2)
        inside = np.clip(corners, 0, np.tile(np.float32(size[::-1]), 2))
        whole, edges = (outlines.outline(NUMPY, *np.moveaxis(each, -1, 0)) for each in (corners, inside))
        share = outlines.area(NUMPY, edges) / np.maximum(outlines.area(NUMPY, whole), 1e-12)
        return {"edges": edges, "share": targets["share"] * share}

    def _points(self, targets: Targets, rows: np.ndarray, size: Any) -> Targets:
        points, visible = targets["points"].copy(), np.zeros_like(targets["visible"])
        rows = rows.reshape(-1, 6)
        numbers, moved = self._numbers(rows, "keypoints"), rows[:, :2] + 0.5
        points.reshape(-1, 2)[numbers] = moved
        visible.reshape(-1)[numbers] = ((moved >= 0) & (moved <= size[::-1])).all(axis=1)
        return {"points": points, "visible": visible * targets["visible"]}


def _squeezed(picture: np.ndarray) -> np.ndarray:
    """Some transforms take one channel only as (H, W)."""
    return picture[..., 0] if picture.shape[-1] == 1 else picture


def _places(targets: Targets, size: Any) -> dict[str, np.ndarray]:
    """Boxes and keypoints in Albumentations' inner formats, each with its number as a label."""
    places = {}
    if "edges" in targets and len(numbers := np.flatnonzero(targets["share"])):
        corners = np.stack(outlines.extent(NUMPY, targets["edges"][0]), axis=-1) / np.tile(size[::-1], 2)
        places["bboxes"] = np.column_stack([corners[numbers], numbers])
    if "points" in targets and len(numbers := np.flatnonzero(targets["visible"])):
        # Albumentations puts a pixel's centre at its index. Depth, angle and scale follow x and y.
        points = targets["points"].reshape(-1, 2)[numbers] - 0.5
        places["keypoints"] = np.column_stack([points, np.zeros((len(points), 3)), numbers])
    return {name: rows.astype(np.float32) for name, rows in places.items()}


class _Copy:
    """One thread's copy of a transform. A Compose without parameters passes targets on unconverted."""

    def __init__(self, step: Any) -> None:
        self._compose = A.Compose([copy.deepcopy(step)], is_check_shapes=False)
        self._compose.set_deterministic(False)
        self._seeded = seeded(self._compose)
        self._reflecting = {
            leaf: leaf.border_mode
            for leaf in leaves_of(self._compose)
            if getattr(leaf, "border_mode", None) in (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101)
        }

    def run(self, data: dict[str, Any], key: int) -> dict[str, Any]:
        places = data.keys() & {"bboxes", "keypoints"}
        if not (self._reflecting and places):
            return self._seeded(data, key)
        # A reflecting border adds mirror images of each box and keypoint. The same draw without it does not.
        for leaf in self._reflecting:
            leaf.border_mode = cv2.BORDER_CONSTANT
        plain = self._seeded(copy.deepcopy(data), key)
        for leaf, mode in self._reflecting.items():
            leaf.border_mode = mode
        return self._seeded(data, key) | {name: plain[name] for name in places}


def _fixed_size(leaf: Any) -> tuple[int, int] | None:
    if type(leaf).__name__ not in {*_WINDOWS, *_RESIZED_WINDOWS, "CenterCrop", "Resize"}:
        return None
    return getattr(leaf, "size", None) or getattr(leaf, "target_size", None) or (leaf.height, leaf.width)


def _output(step: Any, frame: Frame, forced: bool = False) -> Frame:
    if isinstance(step, A.OneOf | A.OneOrOther):
        outcomes = [_output(child, frame, forced=True) for child in step.transforms]
    elif isinstance(step, A.BaseCompose):
        outcomes = [frame]
        for child in step.transforms:
            outcomes.append(_output(child, outcomes[-1]))
        outcomes = outcomes if isinstance(step, A.SomeOf) else outcomes[-1:]
    else:
        outcomes = [_leaf_output(step, frame)]
    certain = step.p >= 1 or isinstance(step, A.OneOrOther) or (forced and not isinstance(step, A.SomeOf))
    outcomes += [] if certain else [frame]
    fields = ("height", "width", "channels", "value_range")
    values = {name: {getattr(outcome, name) for outcome in outcomes} for name in fields}
    agreed: dict[str, Any] = {name: each.pop() if len(each) == 1 else None for name, each in values.items()}
    return replace(frame, **agreed, normalized=any(outcome.normalized for outcome in outcomes))


def _leaf_output(leaf: Any, frame: Frame) -> Frame:
    name = type(leaf).__name__
    if size := _fixed_size(leaf):
        return replace(frame, height=size[0], width=size[1])
    grows = getattr(leaf, "fit_output", False) or getattr(leaf, "crop_border", False)
    swaps = name in _SWAPPING_SIDES and frame.height != frame.width
    if name in _FITTING | _ANY_SIZE or swaps or not getattr(leaf, "keep_size", not grows):
        return replace(frame, height=None, width=None)
    if isinstance(leaf, A.ToGray | A.ToRGB):
        stays = frame.channels == 1 if isinstance(leaf, A.ToGray) else frame.channels == 3
        return frame if stays else replace(frame, channels=leaf.num_output_channels)
    if isinstance(leaf, UNIT_CHANGES):
        to_unit = isinstance(leaf, A.ToFloat) and leaf.max_value in (None, 255) and frame.value_range == BYTES
        to_bytes = isinstance(leaf, A.FromFloat) and leaf.dtype == "uint8" and leaf.max_value in (None, 255)
        return replace(frame, value_range=UNIT if to_unit else BYTES if to_bytes else None, normalized=True)
    return frame


def _for_eval(step: Any, forced: bool = False) -> Any:
    name = type(step).__name__
    if step.p < 1 and not forced:
        return None
    if isinstance(step, A.OneOf):
        # Only a choice among ways to one size leaves something to keep.
        return _for_eval(step.transforms[0], True) if all(map(_fixed_size, step.transforms)) else None
    if isinstance(step, A.Compose | A.Sequential):
        kept = [each for each in map(_for_eval, step.transforms) if each is not None]
        return A.Sequential(copy.deepcopy(kept), p=1) if kept else None
    if size := _fixed_size(step):
        if name in _RESIZED_WINDOWS:
            return A.Sequential([A.SmallestMaxSize(max_size_hw=size), A.CenterCrop(*size)], p=1)
        if name in _WINDOWS:
            padding = ("pad_if_needed", "border_mode", "fill", "fill_mask")
            return A.CenterCrop(*size, **{key: getattr(step, key) for key in padding if hasattr(step, key)})
    elif not (name in _FITTING or isinstance(step, (*UNIT_CHANGES, A.ToGray, A.ToRGB))):
        return None
    steady = copy.deepcopy(step)
    steady.p = 1.0
    if getattr(step, "position", None) == "random":
        steady.position = "center"
    if isinstance(getattr(step, "max_size", None), list | tuple):
        steady.max_size = max(step.max_size)
    return steady

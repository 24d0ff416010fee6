"""Our pieces in Albumentations' extension points. Importing this imports the library."""

import random
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from augbridge.core import pixels
from augbridge.core.arrays import NUMPY
from augbridge.core.batch import Batch, key_of
from augbridge.core.draws import Samples
from augbridge.core.errors import SpecError, UnsupportedError
from augbridge.core.optional import require
from augbridge.core.primitives import Hsv, Warp
from augbridge.core.ranges import Pair
from augbridge.core.value_range import RangeCheck
from augbridge.libraries.albumentations import ALBUMENTATIONS
from augbridge.libraries.albumentations.samples import SampleRunner
from augbridge.libraries.albumentations.tables import BORDERS, INTERPOLATIONS, STORED_AS, is_bytes
from augbridge.libraries.albumentations.targets import additional_targets
from augbridge.libraries.bridging import BridgedOp, at, image_by_image, index_matrix
from augbridge.libraries.library import Driver
from augbridge.libraries.redirecting import Shadow
from augbridge.libraries.translation import Translation
from augbridge.ops import Op
from augbridge.ops.plain import to_plain
from augbridge.spec import Section, Spec
from augbridge.targets import formats

A = require("albumentations")


def export(translation: Translation, seed: int | None) -> Any:
    request, transforms = translation.request, []
    spec, names = request.spec, A if request.stock else Shadow(A, CoarseDropout=Holes)
    for row in translation.rows:
        transforms += [Bridge(translation.section(row))] if row.verdict == "bridged" else []
        transforms += [made.run(A=names) for made in row.calls]
    if not request.stock:
        as_bytes, whole = is_bytes(spec.entry()), spec if request.standalone else None
        return Compose(transforms, spec.value_range, as_bytes, spec.normalizes, whole, seed=seed)
    compose = A.Compose(transforms, additional_targets=additional_targets(spec), seed=seed)
    _share_one_stream(compose)
    return compose


def _share_one_stream(compose: Any) -> None:
    # A.Compose gives each transform the same seed, which makes their draws move together.
    compose.set_random_state(compose.random_generator, compose.py_random)


class _Stored:
    @classmethod
    def get_class_fullname(cls) -> str:
        return f"{STORED_AS if cls.__module__ == __name__ else cls.__module__}.{cls.__name__}"


class Compose(_Stored, A.Compose):  # type: ignore[name-defined]
    """An `A.Compose` that converts images to the dtype that its transforms expect, and back.

    Where the transforms would get a call's targets wrong, it runs `spec` as `build` does.
    """

    def __init__(
        self, transforms: list[Any], value_range: Pair, as_bytes: bool, normalizes: bool,
        spec: Spec | dict[str, Any] | None = None, spec_is_whole: bool = True, **options: Any,
    ) -> None:  # fmt: skip
        self.value_range = value_range[0], value_range[1]
        self.as_bytes, self.normalizes = as_bytes, normalizes
        self.spec = Spec.from_dict(spec) if isinstance(spec, dict) else spec
        self._exported = list(transforms) if spec_is_whole else None
        self._check_range = RangeCheck(self.value_range)
        self._runners: dict[object, SampleRunner] = {}
        super().__init__(transforms, **options)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runners": {}}

    def set_random_seed(self, seed: int | None) -> None:
        super().set_random_seed(seed)
        _share_one_stream(self)

    def __call__(self, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
        if not args and (runner := self._runner_for(data)):
            applies = force_apply or self.py_random.random() < self.p
            return runner(data, self.py_random.getrandbits(31)) if applies else data
        given = {key: data[key].dtype for key in data if self._holds_images(key, data[key])}
        for key in given:
            images = data[key] if self.additional_targets.get(key, key) == "images" else [data[key]]
            self._check_range(images, "images" if key in ("image", "images") else key_of("image", key))
            data[key] = self.to_working_dtype(data[key])
        result = super().__call__(*args, force_apply=force_apply, **data)
        for key, dtype in given.items():
            result[key] = self.to_result_dtype(result[key], dtype)
        return result

    def to_working_dtype(self, images: np.ndarray) -> np.ndarray:
        return pixels.cast(images, np.dtype(np.uint8 if self.as_bytes else np.float32))

    def to_result_dtype(self, images: np.ndarray, given: np.dtype) -> np.ndarray:
        return pixels.cast(images, np.dtype(np.float32) if self.normalizes else given)

    def to_dict_private(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in ("value_range", "as_bytes", "normalizes")}
        if self.spec:
            # `A.save` can hold transforms that a spec file cannot.
            ops = [op for op in self.spec.ops if _can_be_saved(op)]
            is_whole = len(ops) == len(self.spec.ops) and self.transforms == self._exported
            saved |= {"spec": self.spec.with_ops(ops).to_dict(), "spec_is_whole": is_whole}
        return super().to_dict_private() | saved

    def _runner_for(self, data: dict[str, Any]) -> SampleRunner | None:
        if not self.spec or data.keys() <= {"image"}:
            return None
        # A Compose around this one gives it names and processors after it is made.
        setting = *self.additional_targets.items(), *self.processors.values()
        if setting not in self._runners:
            self._runners = {setting: SampleRunner(self.spec, self.additional_targets, self.processors)}
        if not self._runners[setting].is_needed(data, self.available_keys):
            return None
        if self.transforms != self._exported:
            raise UnsupportedError(
                f"{', '.join(map(repr, data))} can follow only the spec itself, and this Compose was "
                "changed, or saved with steps that a spec file cannot hold. Export the spec again."
            )
        return self._runners[setting]

    def _holds_images(self, key: str, value: Any) -> bool:
        return self.additional_targets.get(key, key) in ("image", "images") and isinstance(value, np.ndarray)


def _can_be_saved(op: Op) -> bool:
    try:
        return bool(to_plain(op))
    except SpecError:
        return False


class Holes(_Stored, A.CoarseDropout):  # type: ignore[name-defined]
    """`A.CoarseDropout`, except that the boxes and keypoints under a hole stay."""

    def apply_to_bboxes(self, bboxes: np.ndarray, **params: Any) -> np.ndarray:
        return bboxes

    def apply_to_keypoints(self, keypoints: np.ndarray, **params: Any) -> np.ndarray:
        return keypoints


class Bridge(_Stored, A.DualTransform):  # type: ignore[name-defined]
    """One op as a transform, for images and their targets. It draws from the pipeline's generator."""

    _targets = A.core.type_definitions.ALL_TARGETS

    def __init__(self, section: Section | dict[str, Any], p: float = 1.0) -> None:
        super().__init__(p=p)
        section = section if isinstance(section, Section) else Section.from_dict(section)
        # Albumentations keeps a keypoint's label with its row, so rows must not change places.
        self._section = section.replace(keypoint_pairs=())
        self._run = BridgedOp(self._section, ALBUMENTATIONS)

    @property
    def section(self) -> dict[str, Any]:
        """What `A.to_dict` saves."""
        return self._section.to_dict()

    def get_params(self) -> dict[str, int]:
        return {"key": self.py_random.getrandbits(31)}

    def apply(self, img: np.ndarray, key: int, **params: Any) -> np.ndarray:
        result = self._run(Batch(np.atleast_3d(img)[None], {}), key).images[0]
        return result[..., 0] if img.ndim == 2 else result

    def apply_to_mask(self, mask: np.ndarray, **params: Any) -> np.ndarray:
        moved = self._follow({"mask:masks": np.atleast_3d(mask)[None]}, **params).targets["mask:masks"][0]
        return moved[..., 0] if mask.ndim == 2 else moved

    def apply_to_bboxes(self, bboxes: np.ndarray, **params: Any) -> np.ndarray:
        if not len(bboxes):
            return bboxes
        height, width = params["shape"][:2]
        edges, share = formats.outlined(
            NUMPY, np.float32(bboxes[None, :, :4]), 1.0, "rel_xyxy", width, height
        )
        images, moved = self._follow({"edges": edges, "share": share}, **params)
        height, width = images.shape[1:3]
        boxes, valid = formats.enclosed(
            NUMPY, moved["edges"], moved["share"], "rel_xyxy", width, height, 0, 0
        )
        return np.hstack([boxes[0], bboxes[:, 4:]])[valid[0] > 0]

    def apply_to_keypoints(self, keypoints: np.ndarray, **params: Any) -> np.ndarray:
        if not len(keypoints):
            return keypoints
        # Albumentations puts a pixel's centre at its index.
        points = NUMPY.floats(keypoints[None, None, :, :2] + 0.5)
        moved = self._follow({"points": points, "visible": np.ones_like(points[..., 0])}, **params)
        return np.hstack([moved.targets["points"][0, 0] - 0.5, keypoints[:, 2:]])

    def _follow(self, targets: dict[str, Any], key: int, shape: Any, **params: Any) -> Batch:
        batch = Batch(np.zeros((1, *(*shape, 1)[:3]), np.uint8), targets)
        if not self._section.moves_pixels:
            return batch
        for step in self._section.foreign_steps:
            raise UnsupportedError(f"Targets cannot follow {step!r} in an export. Use ab.build.")
        return self._run(batch, key)


@image_by_image
def kernel(primitive: Warp | Hsv, row: int, image: np.ndarray) -> np.ndarray:
    image = np.ascontiguousarray(image, np.uint8 if image.dtype == np.uint8 else np.float32)
    if isinstance(primitive, Hsv):
        low, high = primitive.value_range
        unit = (image.astype(np.float32) - low) / (high - low)
        turned = A.augmentations.pixel.functional.adjust_hue_torchvision(unit, at(primitive.turns, row))
        return turned * (high - low) + low
    sampling = primitive.sampling
    return A.augmentations.geometric.functional.warp_affine(
        image,
        np.linalg.inv(index_matrix(primitive.matrix, row)),
        interpolation=getattr(cv2, INTERPOLATIONS[sampling.interpolation]),
        fill=sampling.fill_value,
        border_mode=getattr(cv2, BORDERS[sampling.fill]),
        output_shape=tuple(int(at(side, row)) for side in primitive.size),
    )


def seeded(compose: Any) -> Callable[[dict[str, Any], int], dict[str, Any]]:
    """Runs `compose` on the draws of a key. That takes a tenth of the time of `set_random_seed`."""
    python, bits = random.Random(0), np.random.PCG64(0)
    state = bits.state
    compose.set_random_state(np.random.Generator(bits), python)

    def run(data: dict[str, Any], key: int) -> dict[str, Any]:
        python.seed(key)
        state["state"]["state"] = python.getrandbits(128)
        bits.state = state
        return A.Compose.__call__(compose, **data)

    return run


def driver(translation: Translation) -> Driver:
    compose = export(translation, 0)
    run = seeded(compose)

    def drive(images: np.ndarray, samples: Samples) -> np.ndarray:
        pairs = zip(compose.to_working_dtype(images), samples.keys().tolist(), strict=True)
        results = [np.atleast_3d(run({"image": image}, key)["image"]) for image, key in pairs]
        return compose.to_result_dtype(np.array(results), images.dtype)

    return drive

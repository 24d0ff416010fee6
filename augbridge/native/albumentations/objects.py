"""Our pieces in Albumentations' extension points. Importing this imports the library."""

import random
from typing import Any

import cv2
import numpy as np

from augbridge.core import pixels
from augbridge.core.draws import Samples, derive_seed
from augbridge.core.errors import UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.libraries import require
from augbridge.core.primitives import Hsv, Primitive, Warp
from augbridge.core.ranges import Pair
from augbridge.native.albumentations.rules import BORDERS, INTERPOLATIONS, has_kernel
from augbridge.native.fragment import Fragment, index_matrix
from augbridge.native.translation import Translation

A = require("albumentations")


def export(translation: Translation, seed: int | None) -> Any:
    transforms = []
    for row in translation.rows:
        bridged = row.verdict == "bridged"
        transforms += [Bridge(Fragment.of(row.step).to_dict())] if bridged else []
        transforms += [made.run({"A": A, "cv2": cv2}) for made in row.calls]
    spec = translation.request.spec
    if not translation.request.stock:
        return Compose(transforms, value_range=spec.value_range, normalizes=spec.normalizes, seed=seed)
    compose = A.Compose(transforms, seed=seed)
    _share_one_stream(compose)
    return compose


def _share_one_stream(compose: Any) -> None:
    # A.Compose gives each transform the same seed, which makes their draws move together.
    compose.set_random_state(compose.random_generator, compose.py_random)


class Compose(A.Compose):  # type: ignore[name-defined]
    """An `A.Compose` that converts images to the dtype that its transforms expect, and back."""

    def __init__(self, transforms: list[Any], value_range: Pair, normalizes: bool, **options: Any) -> None:
        self.value_range = tuple(value_range)
        self.normalizes = normalizes
        self._checked = False
        super().__init__(transforms, **options)

    def set_random_seed(self, seed: int | None) -> None:
        super().set_random_seed(seed)
        _share_one_stream(self)

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        working = np.dtype(np.uint8 if self.value_range == (0, 255) else np.float32)
        given = {key: data[key].dtype for key in data if self._holds_images(key, data[key])}
        for key in given:
            self._checked = self._checked or pixels.check_values(data[key], self.value_range)
            data[key] = pixels.cast(data[key], working)
        result = super().__call__(*args, **data)
        for key, dtype in given.items():
            result[key] = pixels.cast(result[key], np.dtype(np.float32) if self.normalizes else dtype)
        return result

    def to_dict_private(self) -> dict[str, Any]:
        return super().to_dict_private() | {"value_range": self.value_range, "normalizes": self.normalizes}

    def _holds_images(self, key: str, value: Any) -> bool:
        return self.additional_targets.get(key, key) in ("image", "images") and isinstance(value, np.ndarray)


class Bridge(A.ImageOnlyTransform):  # type: ignore[name-defined]
    """One op as a transform. It draws from the pipeline's generator."""

    def __init__(self, fragment: dict[str, Any], p: float = 1.0) -> None:
        super().__init__(p=p)
        self.fragment = fragment
        self.batch_key: int | None = None
        self._fragment = Fragment.from_dict(fragment)

    def __call__(self, *args: Any, **data: Any) -> Any:
        targets = [key for key in data if self._additional_targets.get(key, key) not in ("image", "images")]
        if self._fragment.op.moves_pixels and {"mask", "masks", "bboxes", "keypoints"} & set(targets):
            raise UnsupportedError(f"{self._fragment.op!r} is bridged, and moves images only: {targets}.")
        return super().__call__(*args, **data)

    def get_params(self) -> dict[str, int]:
        shared = self._fragment.draws_per_batch and self.batch_key is not None
        return {"key": self.batch_key if shared else self.py_random.getrandbits(31)}

    def apply(self, img: np.ndarray, key: int, **params: Any) -> np.ndarray:
        result = self._fragment.run(np.atleast_3d(img), key, _kernel)
        return result[..., 0] if img.ndim == 2 else result


def _kernel(primitive: Primitive, frame: Frame, image: np.ndarray) -> np.ndarray | None:
    if not has_kernel(primitive, frame):
        return None
    return _warp(primitive, image) if isinstance(primitive, Warp) else _turn_hue(primitive, image)


def _warp(warp: Warp, image: np.ndarray) -> np.ndarray:
    sampling = warp.sampling
    return A.augmentations.geometric.functional.warp_affine(
        np.ascontiguousarray(image),
        np.linalg.inv(index_matrix(warp.matrix)),
        interpolation=getattr(cv2, INTERPOLATIONS[sampling.interpolation]),
        fill=sampling.fill_value,
        border_mode=getattr(cv2, BORDERS[sampling.fill]),
        output_shape=warp.size,
    )


def _turn_hue(hsv: Hsv | Any, image: np.ndarray) -> np.ndarray:
    low, high = hsv.value_range
    unit = (image.astype(np.float32) - low) / (high - low)
    turned = A.augmentations.pixel.functional.adjust_hue_torchvision(unit, hsv.turns.item())
    return pixels.cast(turned * (high - low) + low, image.dtype)


class Driver:
    """Seeds the pipeline for each image, so that a result depends on no other image."""

    def __init__(self, translation: Translation) -> None:
        self._compose = export(translation, 0)
        self._compose._checked = True
        self._bridges = [step for step in self._compose.transforms if isinstance(step, Bridge)]
        self._python, self._bits = random.Random(0), np.random.PCG64(0)
        self._state = self._bits.state
        self._compose.set_random_state(np.random.Generator(self._bits), self._python)

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        keys = samples.keys().tolist()
        for position, bridge in enumerate(self._bridges):
            bridge.batch_key = derive_seed(keys[0], position)
        results = []
        for image, key in zip(images, keys, strict=True):
            # Setting the state costs a tenth of making a generator.
            self._python.seed(key)
            self._state["state"]["state"] = self._python.getrandbits(128)
            self._bits.state = self._state
            results.append(np.atleast_3d(self._compose(image=image)["image"]))
        return np.stack(results)

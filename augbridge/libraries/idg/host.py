"""An ImageDataGenerator inside `Native`, for the forms of its arguments that no op has."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from augbridge.core.batch import Batch
from augbridge.core.errors import SpecError, UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.keras_internals import validation_split_of
from augbridge.core.ranges import Pair
from augbridge.libraries.host import BYTES, CHANNELS_LAST, Host, Options, stacked_masks, with_masks
from augbridge.libraries.idg.objects import legacy_images
from augbridge.libraries.library import Pool
from augbridge.libraries.redirecting import Shadow, redirect

ImageDataGenerator = legacy_images().ImageDataGenerator

_WARPING = ("rotation_range", "width_shift_range", "height_shift_range", "shear_range")
_UNITS = ("rescale", "samplewise_center", "samplewise_std_normalization")
_IMPORTED_ONLY = ("featurewise_center", "zca_whitening", "preprocessing_function")


class GeneratorHost(Host):
    library, prefix = "idg", ""

    def __init__(self, step: Any) -> None:
        super().__init__(step)
        self.mirrors = step.horizontal_flip or step.vertical_flip
        self.normalizes = any(getattr(step, name) for name in _UNITS)
        self.is_stock = type(step) is ImageDataGenerator
        self.warps = any(getattr(step, name) for name in _WARPING) or step.zoom_range != [1, 1]
        self.moves = bool(self.warps or self.mirrors or not self.is_stock)
        self._copies = Pool(self._copy)

    @classmethod
    def classes(cls, library: str) -> Mapping[str, type]:
        return {"ImageDataGenerator": ImageDataGenerator}

    def check(self) -> None:
        if self.step.data_format != "channels_last":
            raise SpecError(CHANNELS_LAST)
        for name in _IMPORTED_ONLY:
            if getattr(self.step, name):
                raise SpecError(f"Native cannot hold a generator with {name}. Use ab.from_native(generator).")

    def arguments(self) -> dict[str, Any]:
        found = vars(self.step) | {"validation_split": validation_split_of(self.step)}
        found |= {"zoom_range": 0.0} if self.step.zoom_range == [1, 1] else {}
        found |= {"dtype": None} if self.step.dtype == "float32" else {}
        found |= {"data_format": None} if self.step.data_format == "channels_last" else {}
        return {name: found[name] for name in self.parameters(ImageDataGenerator) if name in found}

    def expected_range(self, current: Pair | None) -> Pair | None:
        return BYTES if self.step.brightness_range else current

    def output(self, frame: Frame) -> Frame:
        return replace(frame, value_range=None, normalized=True) if self.normalizes else frame

    def for_eval(self) -> Any:
        units = {name: getattr(self.step, name) for name in _UNITS}
        return ImageDataGenerator(**units, data_format="channels_last") if self.normalizes else None

    def run(self, batch: Batch, keys: list[int], options: Options) -> list[Batch]:
        if self.moves and batch.has_objects:
            raise UnsupportedError(
                f"Boxes and keypoints cannot follow {self.call!r}. from_native(..., intent=True) gives ops."
            )
        results, batch = [], batch._replace(images=np.rint(batch.images)) if options.as_bytes else batch
        with self._copies.borrowed() as (generator, for_masks, state):
            for one, key in zip(batch.split(), keys, strict=True):
                state.seed(key)
                drawn, targets = generator.get_random_transform(one.images.shape[1:]), one.targets
                image = generator.standardize(generator.apply_transform(one.images[0], drawn))
                if self.moves and (masks := stacked_masks(targets)) is not None:
                    drawn |= {"brightness": None, "channel_shift_intensity": None}
                    targets = with_masks(targets, for_masks.apply_transform(masks[0], drawn)[None])
                results.append(Batch(image[None], targets))
        return results

    def _copy(self) -> tuple[Any, Any, np.random.RandomState]:
        generator, for_masks, state = copy.copy(self.step), copy.copy(self.step), np.random.RandomState(0)
        redirect(generator, np=Shadow(np, random=state))
        for_masks.interpolation_order, for_masks.cval = 0, 0.0
        return generator, for_masks, state

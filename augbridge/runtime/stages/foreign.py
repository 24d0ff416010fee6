"""A step that is someone else's code."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from augbridge.core.arrays import NUMPY
from augbridge.core.batch import (
    MASK_KINDS,
    PICTURE_KINDS,
    STACK_KINDS,
    Batch,
    Pictures,
    Targets,
    joined,
    key_of,
    kind_of,
    name_of,
    stacked,
)
from augbridge.core.draws import Samples, derive_seed
from augbridge.core.errors import UnsupportedError
from augbridge.ops.choice import outside_training
from augbridge.runtime.pictures import as_channels, as_stack
from augbridge.runtime.stacks import dense, first_picture, on_stack, trimmed
from augbridge.runtime.stages.base import Dtypes, Stage

_OBJECTS = {"edges", "share", "points", "visible"}


class InPython(Stage):
    """One foreign step, for samples that are known to get it."""

    def run(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        [op], section, targets = self.section.ops, self.section, batch.targets
        if op.mirrors and section.keypoint_pairs and "points" in targets:
            raise UnsupportedError(f"{op!r} mirrors images and cannot swap keypoint_pairs. Use the flip ops.")
        keys = samples.keys().tolist()
        if samples.seed is not None or section.first:
            keys = [derive_seed(key, section.first) for key in keys]
        handed = self._handed(batch)

        def apply(images: np.ndarray, targets: Targets = handed) -> Batch:
            return joined(op.apply(Batch(images, targets), keys, section.entry(*images.shape[1:])))

        images, moved = apply(batch.images)
        result = Batch(images, targets | {key: moved[key] for key in moved.keys() & _OBJECTS})
        labels = [key for key in targets if kind_of(key) == "labels"] if "labels" in handed else []
        ends = list(accumulate(targets[key].shape[1] for key in labels))
        result.targets.update(zip(labels, np.split(moved["labels"], ends, 1), strict=False) if labels else ())
        for key in (key for key in targets if kind_of(key) in PICTURE_KINDS):
            if kind_of(key) in MASK_KINDS:
                result.targets[key] = self._masks(key, moved.get(key_of("mask", key)), batch, images)
            elif self._also_runs_on(key):
                result.targets[key] = self._pictures(key, batch, lambda each: apply(each).images)
        return result

    def _handed(self, batch: Batch) -> Targets:
        """The targets in the forms that foreign steps know: each stack of masks as one mask's channels."""
        targets = batch.targets
        handed = {key: targets[key] for key in targets.keys() & _OBJECTS}
        for key in (key for key in targets if kind_of(key) in MASK_KINDS):
            masks = (
                as_channels(NUMPY, dense(key, batch))
                if kind_of(key) in STACK_KINDS
                else stacked(targets[key])
            )
            handed |= {key_of("mask", key): masks} if masks.size else {}
        if self.section.mixes and (labels := [targets[key] for key in targets if kind_of(key) == "labels"]):
            handed["labels"] = np.concatenate(labels, 1)
        return handed

    @staticmethod
    def _masks(key: str, moved: Pictures | None, batch: Batch, images: Pictures) -> Pictures:
        given = batch.targets[key]
        if moved is None:
            return on_stack(key, given, images, lambda pictures, rows: pictures)
        if kind_of(key) not in STACK_KINDS:
            return moved
        channels = first_picture(key, given).shape[-1]
        stacks = [as_stack(NUMPY, masks[None], channels)[0] for masks in moved]
        return trimmed(key, stacked(stacks), given)

    def _also_runs_on(self, key: str) -> bool:
        [op], is_target = self.section.ops, kind_of(key) == "target_image"
        if op.moves_pixels and is_target:
            raise UnsupportedError(
                f"{op!r} moves pixels, and cannot do that alone to the target image {name_of(key)!r}. "
                "Use an op in its place. If it moves no pixels, pass moves=False."
            )
        if not op.repeats_its_draw:
            raise UnsupportedError(
                f"{op!r} may move {name_of(key)!r} otherwise than the image. Let it draw from an `rng` "
                "parameter, or if it moves no pixels, pass moves=False."
            )
        return not is_target or bool(outside_training([op]))

    @staticmethod
    def _pictures(key: str, batch: Batch, apply: Callable[[np.ndarray], Pictures]) -> Pictures:
        if kind_of(key) not in STACK_KINDS:
            return apply(stacked(batch.targets[key]))
        by_time = [apply(frames) for frames in dense(key, batch).swapaxes(0, 1)]
        return trimmed(
            key, stacked([np.stack(clip) for clip in zip(*by_time, strict=True)]), batch.targets[key]
        )

"""Neighbouring ops on the cpu engine."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Size
from augbridge.core.batch import Batch, Pictures, sizes_of
from augbridge.core.draws import Draws, Samples
from augbridge.core.primitives import Primitive
from augbridge.runtime.backend import Backend
from augbridge.runtime.pictures import Subject
from augbridge.runtime.stacks import on_stack
from augbridge.runtime.stages.base import FLOAT32, IMAGES, Dtypes, Stage
from augbridge.runtime.tracing import cpu
from augbridge.spec import Section


class Fused(Stage):
    """Neighbouring ops on the cpu engine, which draws for itself, for every subject alike."""

    def __init__(self, section: Section, backend: Backend, threads: int | None) -> None:
        super().__init__(section, backend, threads)
        self._engine = cache(lambda subject: cpu().CpuEngine(partial(self._program, subject), threads))
        self._moving = cache(lambda channels: cpu().Replay(partial(self._moving_primitives, channels)))

    def __call__(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        return self.run(batch, samples, dtypes)

    @cached_property
    def on_images(self) -> Callable[[Pictures, Samples, np.dtype], Pictures]:
        return self._engine(None)

    def run(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        images, targets = batch
        result = Batch(self.on_images(images, samples, dtypes.get(IMAGES, FLOAT32)), dict(targets))
        for key in self._touched(tuple(targets)):
            pictures = targets[key]
            subject = self._subject(key, pictures, images)
            engine = self.on_images if subject.role == "image" else self._engine(subject)
            dtype = None if subject.role == "mask" else dtypes.get(key, FLOAT32)
            if type(pictures) is np.ndarray and pictures.ndim == 4 and pictures.size:
                result.targets[key] = engine(pictures, samples, dtype or pictures.dtype)
            else:
                result.targets[key] = on_stack(
                    key, pictures, result.images, partial(_run_rows, engine, samples, dtype)
                )
        if batch.has_objects and self.section.moves_pixels:
            size = sizes_of(images)
            primitives = self._moving(images[0].shape[-1])(samples, *size)
            result.targets.update(self._follower.follow(targets, primitives, size))
        return result

    def _moving_primitives(self, channels: int, draws: Draws, height: Size, width: Size) -> list[Primitive]:
        return self._lower(draws, height, width, channels).moving()

    def _program(
        self, subject: Subject | None, draws: Draws, height: Size, width: Size, channels: int
    ) -> list[Primitive]:
        if subject is None:
            return self._lower(draws, height, width, channels).fused
        if subject.scale > 1:
            for side in (height, width):
                draws.xp.require(
                    side % subject.scale == 0,
                    "The target images must all be the same multiple of their images.",
                )
            height, width = height // subject.scale, width // subject.scale
        return self._lower(draws, height, width, subject.channels).primitives(subject)


def _run_rows(
    engine: Any, samples: Samples, dtype: np.dtype | None, pictures: Pictures, rows: Array | None
) -> Pictures:
    return engine(pictures, samples if rows is None else samples[rows], dtype or pictures[0].dtype)

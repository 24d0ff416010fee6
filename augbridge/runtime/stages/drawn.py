"""An op that we draw apart from its neighbours."""

from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from augbridge.core.arrays import NUMPY, Array
from augbridge.core.batch import STACK_KINDS, Batch, Pictures, kind_of, stacked
from augbridge.core.draws import Samples
from augbridge.core.primitives import Primitive, only_where
from augbridge.runtime.backend import Backend
from augbridge.runtime.pictures import Lowered, for_batch_of, for_rows, seen_in, through
from augbridge.runtime.stacks import dense, on_stack, trimmed
from augbridge.runtime.stages.base import (
    FLOAT32,
    IMAGES,
    Dtypes,
    Stage,
    as_dtype,
    different_sizes,
    size_by_size,
)
from augbridge.runtime.tracing import can_trace, cpu
from augbridge.spec import Section


class Drawn(Stage):
    """One op whose values are drawn into arrays first. It runs on the library's kernels where it can."""

    def __init__(self, section: Section, backend: Backend, threads: int | None) -> None:
        super().__init__(section, backend, threads)
        self._replay = cache(self._replay_for)
        self._apply = cpu().CpuEngine(self._lower, threads).apply

    def for_some(self, chosen: Array, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        """Mixes the `chosen` samples alone, while all of them serve as partners."""
        return size_by_size(self.section, partial(self.run, dtypes=dtypes, chosen=chosen), batch, samples)

    def run(self, batch: Batch, samples: Samples, dtypes: Dtypes, chosen: Array | None = None) -> Batch:
        images, targets = batch
        lowered = cache(partial(self._draw, batch, samples, chosen))
        drawn = lowered(images.shape[-1])
        result = Batch(self._run(dtypes.get(IMAGES, FLOAT32), drawn.fused, images), dict(targets))
        for key in self._touched(tuple(targets)):
            subject, pictures = self._subject(key, targets[key], images), targets[key]
            run = partial(self._run, None if subject.role == "mask" else dtypes.get(key, FLOAT32))
            primitives = lowered(subject.channels).primitives(subject)
            pictures = dense(key, batch) if self.section.mixes else pictures
            run_all = partial(self._run_all, key, result.images, run)
            moved = through(
                NUMPY, key, primitives, pictures, run if kind_of(key) in STACK_KINDS else run_all, run_all
            )
            result.targets[key] = trimmed(key, moved, targets[key]) if self.section.mixes else moved
        if self.section.mixes or (batch.has_objects and self.section.moves_pixels):
            primitives = drawn.moving() if batch.has_objects else drawn.fused
            result.targets.update(self._follower.follow(targets, primitives, images.shape[1:3]))
        return result

    def _replay_for(self, channels: int) -> Any:
        section = self.section
        if section.reads_targets or not can_trace(section, channels):
            return None
        return cpu().Replay(
            lambda draws, height, width: section.lower(draws, section.entry(height, width, channels))
        )

    def _draw(self, batch: Batch, samples: Samples, chosen: Array | None, channels: int) -> Lowered:
        section, (count, height, width, _) = self.section, batch.images.shape
        frame = section.entry(height, width, channels)
        if replay := self._replay(channels):
            by_op = replay(samples, height, width)
        else:
            by_op = section.lower(samples.draws(), frame.seeing(seen_in(NUMPY, batch)))
        if chosen is not None:
            by_op = [only_where(NUMPY, by_op[0], chosen, frame)]
        return Lowered(NUMPY, section, for_batch_of(NUMPY, count, section, by_op))

    @staticmethod
    def _run_all(
        key: str, images: Pictures, run: Any, primitives: list[Primitive], pictures: Pictures
    ) -> Pictures:
        def run_rows(flat: Pictures, rows: Array | None) -> Pictures:
            return run(primitives if rows is None else for_rows(NUMPY, primitives, rows), flat)

        return on_stack(key, pictures, images, run_rows)

    def _run(self, dtype: np.dtype | None, primitives: list[Primitive], pictures: Pictures) -> Pictures:
        """Without a `dtype` the pictures are masks, which keep theirs and are no library's business."""
        kernels = self._backend.kernels() if self._backend.kernels and dtype else None
        dtype = dtype or pictures[0].dtype
        pictures = stacked(pictures) if kernels else pictures

        def is_apart(primitive: Primitive) -> bool:
            is_theirs = kernels and type(pictures) is not list and kernels.has(primitive, pictures.shape[-1])
            return primitive.mixes or bool(is_theirs)

        for apart, members in groupby(primitives, is_apart):
            group = list(members)
            if not apart:
                pictures = self._apply(group, pictures, dtype)
                continue
            for primitive in group:
                if not primitive.mixes and kernels:
                    pictures = kernels.run(primitive, pictures)
                elif type(pictures) is list:
                    raise different_sizes(pictures, f"where {self.section.ops[0]!r} mixes them")
                else:
                    pictures = self._apply([primitive], pictures, dtype)
        return as_dtype(pictures, dtype)

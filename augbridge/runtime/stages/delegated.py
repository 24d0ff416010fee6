"""Neighbouring ops on another backend."""

from functools import cache, lru_cache
from typing import Any
from weakref import WeakValueDictionary

from augbridge.core.batch import Batch, stacked
from augbridge.core.draws import Samples
from augbridge.runtime.backend import Backend, Runner
from augbridge.runtime.planner import runs_of_one_size
from augbridge.runtime.stages.base import IMAGES, Dtypes, Stage
from augbridge.runtime.stages.drawn import Drawn
from augbridge.runtime.stages.fused import Fused
from augbridge.spec import Section

_SHAPES_KEPT = 256


class _OnRunner(Fused):
    """Ops that a backend's own runner applies to images. If targets have to follow, it shares our draws."""

    def __init__(self, section: Section, backend: Backend, threads: int | None, runner: Runner) -> None:
        super().__init__(section, backend, threads)
        self.on_images = lambda images, samples, dtype: runner(stacked(images), samples, dtype)

    __call__ = Stage.__call__


class Delegated(Stage):
    """Neighbouring ops that the backend runs, in parts that it chooses by the images' shape."""

    def __init__(self, section: Section, backend: Backend, threads: int | None) -> None:
        super().__init__(section, backend, threads)
        self._stages, self._divider = lru_cache(_SHAPES_KEPT)(self._divide), cache(self._divider_of)
        self._made: WeakValueDictionary[tuple[Any, ...], Stage] = WeakValueDictionary()

    def run(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        stages = self._stages(batch.images.shape[1:])
        for stage in stages:
            wanted = dtypes if stage is stages[-1] else {}
            if type(stage) is Drawn and not stage.section.normalizes:
                # Between a library's own steps, bytes stay bytes.
                wanted = {IMAGES: batch.images[0].dtype}
            batch = stage(batch, samples, wanted)
        return batch

    def _divide(self, shape: tuple[int, int, int]) -> list[Stage]:
        section, end = self.section, len(self.section.ops)
        ragged = next((run for run, is_ragged in runs_of_one_size(section, shape) if is_ragged), None)
        if ragged is None:
            return [
                self._stage(Drawn if runner is None else _OnRunner, part, runner)
                for part, runner in self._divider()(shape)
            ]
        # A backend's batch has one size, so the cpu engine takes the ops between which sizes differ.
        parts = (
            (Delegated, 0, ragged.start),
            (Fused, ragged.start, ragged.stop),
            (Delegated, ragged.stop, end),
        )
        return [
            self._stage(kind, section.section(start, stop), None)
            for kind, start, stop in parts
            if start < stop
        ]

    def _divider_of(self) -> Any:
        assert self._backend.divider
        return self._backend.divider(self.section)

    def _stage(self, kind: type[Stage], section: Section, runner: Runner | None) -> Stage:
        """Shapes that have a stage in common share it, so that it is traced once."""
        stage = kind(section, self._backend, self._threads, *([runner] if runner else []))
        return self._made.setdefault((kind, runner, *section.positions), stage)

"""The executor for NumPy arrays."""

from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from augbridge.core.batch import PIXEL_KINDS, Batch, Pictures, joined, kind_of, stacked
from augbridge.core.draws import Samples
from augbridge.core.errors import DataError
from augbridge.runtime.backend import Backend
from augbridge.runtime.pictures import check_mask_fills
from augbridge.runtime.planner import (
    Kind,
    Needs,
    flat_ops_of,
    needs_of,
    runs_of_one_size,
    segments_of,
    stages_on_arrays,
)
from augbridge.runtime.stacks import first_picture
from augbridge.runtime.stages.base import FLOAT32, IMAGES, Dtypes, Stage, as_dtype, different_sizes
from augbridge.runtime.stages.delegated import Delegated
from augbridge.runtime.stages.drawn import Drawn
from augbridge.runtime.stages.foreign import InPython
from augbridge.runtime.stages.fused import Fused
from augbridge.runtime.tracing import can_trace, cpu, is_built_in
from augbridge.spec import Section, Spec

_STAGES: dict[Kind, type[Stage]] = {
    "fused": Fused,
    "delegated": Delegated,
    "drawn": Drawn,
    "foreign": InPython,
}
_PLANS_KEPT = 256


class ArrayExecutor:
    """Runs a spec on one backend, from any thread. Results share no memory with what went in."""

    def __init__(self, spec: Spec, backend: Backend, threads: int | None = None) -> None:
        self.spec, self._backend, self._threads = spec, backend, threads
        self._flat_ops = flat_ops_of(spec)
        self._segments = [tuple(segment) for segment in segments_of(self._flat_ops, backend)]
        self._optional = [at for at, flat in enumerate(self._flat_ops) if flat.chosen is not None]
        self._stages = lru_cache(_PLANS_KEPT)(self._plan)
        self._made: WeakValueDictionary[tuple[Any, ...], Stage] = WeakValueDictionary()
        self._further_images = lru_cache(self._checked_image_keys)
        self._check_one_size = lru_cache(_PLANS_KEPT)(self._ends_at_one_size)

    def __call__(self, batch: Batch, samples: Samples, dtype: np.dtype) -> Batch:
        """A list of images may come back as a list, if their sizes then differ. An array never does."""
        images, targets = batch
        if targets and self._for_objects and batch.has_objects:
            return self._for_objects(batch, samples, dtype)
        is_stack = type(images) is not list and len(images) > 1
        if is_stack:
            self._check_one_size(images.shape[1:])
        if self._whole and not targets:
            result = Batch(self._whole.on_images(images, samples, dtype), {})
        else:
            result = self._with_targets(batch, samples, dtype)
        if is_stack and type(result.images) is list:
            raise different_sizes(result.images, "at the end of the spec")
        return result

    def _with_targets(self, batch: Batch, samples: Samples, dtype: np.dtype) -> Batch:
        (images, targets), dtypes = batch, {IMAGES: dtype}
        for key in self._further_images(tuple(targets)):
            own = first_picture(key, targets[key]).dtype
            dtypes[key] = dtype if own == images[0].dtype else FLOAT32 if self.spec.normalizes else own
        if self._whole and self.spec.moves_pixels:
            # The engine makes every picture anew, in its dtype.
            result = self._whole.run(batch, samples, dtypes)
            for key, value in result.targets.items():
                if value is targets[key]:
                    result.targets[key] = value.copy()
            return result
        result = self._by_selection(
            batch, samples, dtypes, "nothing" if self._backend.is_cpu else needs_of(batch)
        )
        return Batch(
            _finished(stacked(result.images), images, dtype),
            {key: _finished(value, targets[key], dtypes.get(key)) for key, value in result.targets.items()},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayExecutor, (self.spec, self._backend, self._threads)

    @cached_property
    def _whole(self) -> Fused | None:
        """The stage that runs all of the spec, if one does. Going straight to it shortens a small call."""
        if not self._backend.is_cpu or self._optional or not is_built_in(self.spec):
            return None
        stages = self._stages(self._segments[0], "nothing", 3)
        return stages[0] if len(stages) == 1 and isinstance(stages[0], Fused) else None

    @cached_property
    def _for_objects(self) -> "ArrayExecutor | None":
        spec = self.spec.for_objects()
        return None if spec is self.spec else ArrayExecutor(spec, self._backend, self._threads)

    @cached_property
    def _draw_chosen(self) -> Any:
        def chosen(draws: Any, *size: Any) -> list[Any]:
            flat_ops = flat_ops_of(self.spec, draws)
            return [flat_ops[at].chosen for at in self._optional]

        return cpu().Replay(chosen)

    def _checked_image_keys(self, keys: tuple[str, ...]) -> list[str]:
        check_mask_fills(self.spec, keys)
        return [key for key in keys if kind_of(key) in PIXEL_KINDS]

    def _by_selection(self, batch: Batch, samples: Samples, dtypes: Dtypes, needs: Needs) -> Batch:
        """Runs each sample through the ops that it has drawn, together with those that drew the same."""
        if not self._optional:
            return self._run(self._segments[0], batch, samples, dtypes, needs)
        chosen = {
            at: (np.ravel(row) > 0).tolist()
            for at, row in zip(self._optional, self._draw_chosen(samples), strict=True)
        }
        for segment in self._segments:
            wanted = dtypes if segment is self._segments[-1] else {}
            if segment[0] in chosen and self._flat_ops[segment[0]].op.mixes:
                [mixing] = self._stages(segment, needs, batch.images[0].shape[-1])
                assert isinstance(mixing, Drawn)
                batch = mixing.for_some(np.array(chosen[segment[0]]), batch, samples, wanted)
                continue
            selections: dict[tuple[int, ...], list[int]] = {}
            for row in range(len(batch.images)):
                selection = tuple(at for at in segment if at not in chosen or chosen[at][row])
                selections.setdefault(selection, []).append(row)
            if len(selections) == 1:
                batch = self._run(next(iter(selections)), batch, samples, wanted, needs)
                continue
            parts = [
                self._run(selection, batch.take(rows), samples[rows], wanted, needs)
                for selection, rows in selections.items()
            ]
            batch = joined(parts, [row for rows in selections.values() for row in rows])
        return batch

    def _run(
        self, selection: tuple[int, ...], batch: Batch, samples: Samples, dtypes: Dtypes, needs: Needs
    ) -> Batch:
        stages = self._stages(selection, needs, batch.images[0].shape[-1])
        for stage in stages:
            batch = stage(batch, samples, dtypes if stage is stages[-1] else {})
        return batch

    def _plan(self, selection: tuple[int, ...], needs: Needs, channels: int) -> list[Stage]:
        def traces(section: Section) -> bool:
            if is_built_in(section):
                return True
            before = [self._flat_ops[at] for at in selection if self._flat_ops[at].position < section.first]
            reached = self.spec.section_of(
                [flat.op for flat in before], [], self._flat_ops[selection[0]].frame
            )
            return can_trace(section, reached.output(None, None, channels).channels or channels)

        flat_ops = [self._flat_ops[at] for at in selection]
        return [
            self._stage(*stage)
            for stage in stages_on_arrays(self.spec, flat_ops, self._backend, needs, traces)
        ]

    def _stage(self, kind: Kind, section: Section) -> Stage:
        """Selections of ops that have a stage in common share it, so that it is traced once."""
        stage = _STAGES[kind](section, self._backend, self._threads)
        return self._made.setdefault((kind, *section.positions), stage)

    def _ends_at_one_size(self, shape: tuple[int, int, int]) -> None:
        """Refuses at once what would else fail on the first batch whose draws happen to differ."""
        if sizes := self.spec.output(*shape).possible_sizes:
            op = self.spec.ops[runs_of_one_size(self.spec, shape)[-1][0].start]
            found = " or ".join(f"{height}x{width}" for height, width in sizes[:3])
            raise DataError(
                f"{op!r} leaves images of {shape[0]}x{shape[1]} at {found}, as it draws, and a batch "
                "has one size. Add a Resize or a crop after it, or pass the images as a list."
            )


def _finished(result: Pictures, given: Pictures, dtype: np.dtype | None) -> Pictures:
    """With the dtype, if one is asked for, and in memory of its own."""
    if type(result) is list:
        return [_finished(np.asarray(each), own, dtype) for each, own in zip(result, given, strict=True)]
    if dtype is not None and result.dtype != dtype:
        return as_dtype(result, dtype)
    source = given[0] if type(given) is list and given else given
    is_shared = type(source) is np.ndarray and np.may_share_memory(result, source)
    return result.copy() if is_shared or not result.flags.writeable else result

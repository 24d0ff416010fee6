"""Runs a spec on one backend, in stages where targets, mixing or someone else's code call for that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Literal

import numpy as np

from augbridge.backends import Backend, Runner
from augbridge.core import pixels
from augbridge.core.arrays import NUMPY, Namespace
from augbridge.core.batch import Batch, joined
from augbridge.core.draws import Draws, Samples, derive_seed
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.fusing import fuse
from augbridge.core.primitives import Primitive
from augbridge.engines import stepwise
from augbridge.engines.stepwise import FLOAT32
from augbridge.ops import Op
from augbridge.ops.foreign import Foreign
from augbridge.spec import Section, Spec
from augbridge.targets.following import Followed, Follower
from augbridge.targets.on_arrays import follower_of

Kind = Literal["backend", "drawn here", "foreign"]


@dataclass
class Stage:
    kind: Kind
    section: Section
    runner: Runner | None
    threads: int | None

    @cached_property
    def draw(self) -> Callable[[Samples, tuple[int, ...]], tuple[list[Primitive], list[Primitive]]]:
        """Gives the primitives that are left for us to run, and the fused ones that targets follow."""
        from augbridge.engines.cpu import Replay

        return Replay(self.section, partial(_to_run_and_to_follow, runs=not self.runner))

    @cached_property
    def apply(self) -> stepwise.Apply:
        from augbridge.engines.cpu import CpuEngine

        return CpuEngine(self.section, self.threads).apply

    @cached_property
    def follower(self) -> Follower:
        return follower_of(self.section, self.apply)


def _to_run_and_to_follow(
    xp: Namespace, primitives: list[Primitive], runs: bool
) -> tuple[list[Primitive], list[Primitive]]:
    return primitives * runs, [each for each in fuse(xp, primitives) if isinstance(each, Followed)]


class Pipeline:
    def __init__(self, spec: Spec, backend: Backend, threads: int | None) -> None:
        self.spec, self._backend, self._threads = spec, backend, threads
        self._stages = {False: self._plan(False)}
        only = self._stages[False][0]
        self.whole: Runner | None = only.runner if len(self._stages[False]) == 1 else None
        """Runs all of the spec on one array of images, where the backend can."""

    def __call__(self, batches: list[Batch], samples: Samples, dtype: np.dtype) -> Batch:
        follows = batches[0].has_places and not self._backend.shares_draws
        if follows not in self._stages:
            self._stages[follows] = self._plan(follows)
        given, stages = batches[0], self._stages[follows]
        for stage in stages:
            if stage.section.mixes:
                _check_one_size(batches, f"before {stage.section.ops[0]!r}")
            step = partial(self._run, stage, dtype=dtype if stage is stages[-1] else FLOAT32)
            batches = joined([result for pair in _with_samples(batches, samples) for result in step(*pair)])
        _check_one_size(batches, "at the end of the spec")
        images, targets = batches[0]
        targets = {name: _unshared(value, given.targets.get(name)) for name, value in targets.items()}
        return Batch(_unshared(pixels.cast(images, dtype), given.images), targets)

    def _plan(self, follows: bool) -> list[Stage]:
        """With `follows`, the backend's own draws are unknown to us, so we draw what moves pixels."""

        def kind(entry: tuple[int, Op]) -> tuple[Kind, int]:
            position, op = entry
            if isinstance(op, Foreign):
                return "foreign", position
            return ("drawn here", position) if op.mixes or (follows and op.moves_pixels) else ("backend", 0)

        groups = [
            (name, [at for at, _ in group]) for (name, _), group in groupby(enumerate(self.spec.ops), kind)
        ]
        stages = []
        for name, positions in groups or [("backend", [])]:
            section = self.spec.section(min(positions, default=0), max(positions, default=-1) + 1)
            runner = self._backend.runner(section, self._threads) if name == "backend" else None
            stages.append(Stage(name, section, runner, self._threads))
        return stages

    def _run(self, stage: Stage, batch: Batch, samples: Samples, dtype: np.dtype) -> list[Batch]:
        section, (images, targets) = stage.section, batch
        if stage.kind == "foreign":
            return _run_foreign(section, batch, samples)
        primitives: list[Primitive] = []
        if not stage.runner or (batch.has_places and section.moves_pixels):
            primitives, followed = stage.draw(samples, images.shape[1:])
            targets = stage.follower.follow(targets, followed, images.shape[1:3])
        if stage.runner:
            return [Batch(stage.runner(images, samples, dtype), targets)]
        kernels = self._backend.native.kernels() if self._backend.native else None
        return [Batch(stepwise.run(primitives, images, dtype, kernels, stage.apply), targets)]


def _run_foreign(section: Section, batch: Batch, samples: Samples) -> list[Batch]:
    [op], draws = section.ops, Draws(NUMPY, samples.keys())
    if op.mirrors and section.keypoint_pairs and "points" in batch.targets:
        raise UnsupportedError(f"{op!r} mirrors images and cannot swap keypoint_pairs. Use the flip ops.")
    draws.seek(section.first)
    chosen, frame = draws.chance(op.p), section.entry(*batch.images.shape[1:])
    keys = [derive_seed(key, section.first) for key in samples.keys().tolist()]
    if chosen.all():
        return op.apply(batch, keys, frame)
    singles = zip(batch.split(), keys, chosen, strict=True)
    return [op.apply(one, [key], frame)[0] if applies else one for one, key, applies in singles]


def _with_samples(batches: list[Batch], samples: Samples) -> Iterator[tuple[Batch, Samples]]:
    start = 0
    for batch in batches:
        yield batch, samples[start : (start := start + len(batch.images))]


def _check_one_size(batches: list[Batch], where: str) -> None:
    if len(batches) > 1:
        sizes = " and ".join(sorted({"{}x{}".format(*batch.images.shape[1:3]) for batch in batches})[:2])
        raise DataError(
            f"The images have different sizes {where}, such as {sizes}. Add an op that gives them one, "
            "such as Resize, Letterbox or RandomResizedCrop, or pass them one at a time."
        )


def _unshared(result: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    return result.copy() if given is not None and np.may_share_memory(result, given) else result

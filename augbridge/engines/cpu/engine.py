"""The two ways in: a program that the engine draws for, or primitives that are already drawn."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from augbridge.core.arrays import NUMPY, is_constant
from augbridge.core.draws import Draws, Samples
from augbridge.core.fusing import fuse
from augbridge.core.primitives import Mix, Primitive, Program
from augbridge.engines.cpu.buffers import Recycler
from augbridge.engines.cpu.routes import route_for, route_for_mix
from augbridge.engines.cpu.schedule import Schedule
from augbridge.engines.cpu.steps import Route, Shape
from augbridge.engines.cpu.trace.symbols import SHAPES_KEPT, as_given, inputs_of, record, trace


class CpuEngine:
    """Runs a program on batches, on up to `threads` threads. None is every core that the process may use."""

    def __init__(self, program: Program, threads: int | None = None) -> None:
        self._program, self._threads = program, threads
        self._traced = lru_cache(SHAPES_KEPT)(partial(_trace, program))
        self._recycler = Recycler()

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        shape = images.shape[1:]
        if schedule := self._traced(shape, images.dtype, dtype):
            results = schedule.run(images, *inputs_of(samples), self._threads, self._recycler.empty)
            return results if results.dtype == dtype else results.astype(dtype)
        return self.apply(
            fuse(NUMPY, self._program.lower(Draws(NUMPY, samples.keys()), *shape)), images, dtype
        )

    def apply(self, primitives: Sequence[Primitive], images: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The module's `apply`, with this engine's threads and memory."""
        return apply(primitives, images, dtype, threads=self._threads, empty=self._recycler.empty)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuEngine, (self._program, self._threads)


def apply(primitives: Sequence[Primitive], images: np.ndarray, dtype: np.dtype, **options: Any) -> np.ndarray:
    """Run primitives that were lowered with NumPy on an (N, H, W, C) batch. A `Mix` must come alone.

    The options are those of `Schedule.run`.
    """
    shape, dtype = Shape(*images.shape[1:]), np.dtype(dtype)
    if len(primitives) == 1 and isinstance(primitives[0], Mix):
        route = route_for_mix(primitives[0], shape, len(images))
    else:
        route = route_for(primitives, shape, images.dtype, dtype)
    values = route.values
    inputs = np.empty((len(values), len(images)), np.float32)
    for row, value in enumerate(values):
        inputs[row] = value
    blanks = (
        step._replace(values=(None,) * len(step.values), on=step.on if is_constant(step.on) else None)
        for step in route.steps
    )
    # A table can be large, and is no key.
    make = _blank_schedule if any(step.table is not None for step in route.steps) else _kept_blank_schedule
    schedule = make(route._replace(steps=tuple(blanks)), images.dtype, dtype)
    return schedule.run(images, inputs.ravel().view(np.int32), **options).astype(dtype, copy=False)


def _blank_schedule(route: Route, source: np.dtype, result: np.dtype) -> Schedule:
    return Schedule(route, as_given(len(route.values)), source, result)


_kept_blank_schedule: Callable[..., Schedule] = lru_cache(SHAPES_KEPT)(_blank_schedule)


def _trace(program: Program, shape: tuple[int, ...], source: np.dtype, result: np.dtype) -> Schedule | None:
    def schedule(draws: Draws) -> Schedule:
        route = route_for(fuse(draws.xp, program.lower(draws, *shape)), Shape(*shape), source, result)
        return Schedule(route, record(route.values), source, result)

    return trace(program, schedule)

"""The two ways in: a program that the engine draws for, or primitives that are already drawn."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws, Samples, derive_seed
from augbridge.core.primitives import Primitive, Program
from augbridge.engines.cpu.buffers import Recycler
from augbridge.engines.cpu.rules import steps_for
from augbridge.engines.cpu.schedule import Schedule
from augbridge.engines.cpu.steps import Shape
from augbridge.engines.cpu.tracing import TRACER, TracedDraws
from augbridge.engines.cpu.workers import usable_cores
from augbridge.engines.plan import fuse

_SHAPES_KEPT = 256


class CpuEngine:
    """Runs a program on batches, on up to `threads` threads. None is every core that the process may use."""

    def __init__(self, program: Program, threads: int | None = None) -> None:
        self._program, self._threads = program, threads
        self._traced = lru_cache(_SHAPES_KEPT)(partial(_trace, program))
        self._recycler = Recycler()

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        shape = Shape(*images.shape[1:])
        if schedule := self._traced(shape, images.dtype, dtype):
            inputs = np.empty((len(images), 3), np.int32)
            inputs[:, 0], inputs[:, 1], inputs[:, 2] = derive_seed(samples.seed), samples.epoch, samples.index
        else:
            primitives = fuse(NUMPY, self._program.lower(Draws(NUMPY, samples.keys()), *shape))
            schedule, inputs = _schedule_drawn(primitives, images, dtype)
        results = schedule.run(inputs, images, self._threads or usable_cores(), self._recycler.empty)
        return results.astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuEngine, (self._program, self._threads)


def apply(primitives: Sequence[Primitive], images: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Run primitives that were lowered with NumPy on an (N, H, W, C) batch, on this thread."""
    schedule, inputs = _schedule_drawn(primitives, images, np.dtype(dtype))
    return schedule.run(inputs, images).astype(dtype, copy=False)


def _trace(program: Program, shape: Shape, source: np.dtype, result: np.dtype) -> Schedule | None:
    """None if only NumPy can lower the program."""
    if program.draws_per_batch:
        return None
    draws = TracedDraws()
    try:
        steps = steps_for(fuse(TRACER, program.lower(draws, *shape)), shape, source, result)
        return Schedule(steps, draws.inputs, shape, source, result)
    except (TypeError, AttributeError):
        # A user's op may treat its draws as NumPy arrays. If it is simply wrong, it fails there again.
        return None


def _schedule_drawn(
    primitives: Sequence[Primitive], images: np.ndarray, result: np.dtype
) -> tuple[Schedule, np.ndarray]:
    shape = Shape(*images.shape[1:])
    steps = steps_for(primitives, shape, images.dtype, result)
    values = (value for step in steps for value in (step.on, *step.values))
    drawn = list({id(value): value for value in values if isinstance(value, np.ndarray)}.values())
    inputs = np.empty((len(images), len(drawn)), np.float32)
    for column, value in enumerate(drawn):
        inputs[:, column] = value
    return Schedule(steps, drawn, shape, images.dtype, result), inputs.view(np.int32)

"""The two ways in: a program that the engine draws for, or primitives that are already drawn."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from augbridge.core.arrays import Size, is_constant
from augbridge.core.batch import Pictures, sizes_of
from augbridge.core.draws import Draws, Samples
from augbridge.core.primitives import Mix, Primitive
from augbridge.engines.cpu.buffers import Recycler
from augbridge.engines.cpu.routes import route_for, route_for_mix
from augbridge.engines.cpu.running import ScheduleRunner, UnfitError
from augbridge.engines.cpu.schedule import Schedule
from augbridge.engines.cpu.steps import ImageShape, Route
from augbridge.engines.cpu.tile import FLOAT32
from augbridge.engines.cpu.trace.symbols import HEIGHT, WIDTH, TracedDraws, as_given, inputs_of, record
from augbridge.engines.cpu.trace.tape import VALUES_GIVEN, Recording

Program: TypeAlias = Callable[[Draws, Size, Size, int], list[Primitive]]
"""Gives the fused primitives for pictures of a height, a width and a number of channels."""
_ROUTES_KEPT = 256


class CpuEngine:
    """Runs a program on pictures of any sizes. Without `threads` it uses every core that the process may."""

    def __init__(self, program: Program, threads: int | None = None) -> None:
        self._program, self._threads, self._recycler = program, threads, Recycler()
        self._runner = cache(partial(_runner_of, program))

    def __call__(self, pictures: Pictures, samples: Samples, dtype: np.dtype) -> Pictures:
        """One array if the results have one size, and else a list."""
        like = pictures[0] if type(pictures) is list else pictures
        channels = like.shape[-1]
        try:
            arguments = pictures, inputs_of(samples), dtype, self._threads, self._recycler.empty
            results = self._runner(channels, like.dtype, dtype, True)(*arguments)
            return (
                self._runner(channels, like.dtype, dtype, False)(*arguments) if results is None else results
            )
        except UnfitError as error:
            unfit = error
        # Given the size as plain numbers, the op says what is wrong with it.
        self._program(samples[[unfit.sample]].draws(), *pictures[unfit.sample].shape)
        raise unfit

    def apply(self, primitives: Sequence[Primitive], pictures: Pictures, dtype: np.dtype) -> Pictures:
        """The module's `apply`, with this engine's threads and memory."""
        return apply(primitives, pictures, dtype, threads=self._threads, empty=self._recycler.empty)


def traced(
    program: Program,
    channels: int,
    source: np.dtype = FLOAT32,
    result: np.dtype = FLOAT32,
    usual: bool = True,
) -> tuple[Route, Recording]:
    """Raises whatever the program does, as when it treats a symbol as a number."""
    draws = TracedDraws()
    primitives = program(draws, HEIGHT, WIDTH, channels)
    route = route_for(primitives, ImageShape(HEIGHT, WIDTH, channels), source, result, usual)
    early = [*route.sizes, *draws.xp.requirements, *_requirements(route)]
    return route, record([*early, *route.values], len(early))


def _runner_of(
    program: Program, channels: int, source: np.dtype, result: np.dtype, usual: bool
) -> ScheduleRunner:
    return ScheduleRunner(Schedule(*traced(program, channels, source, result, usual), source, result), usual)


def _requirements(route: Route) -> list[Any]:
    return [step.fits for step in route.steps if not (is_constant(step.fits) and step.fits)]


def apply(primitives: Sequence[Primitive], pictures: Pictures, dtype: np.dtype, **options: Any) -> Pictures:
    """Run primitives whose values are NumPy arrays. A `Mix` must come alone, and its pictures stacked.

    The options are those of `ScheduleRunner`.
    """
    like, count, dtype = pictures[0], len(pictures), np.dtype(dtype)
    shape = ImageShape(*sizes_of(pictures), like.shape[-1])

    def run(usual: bool) -> Pictures | None:
        if len(primitives) == 1 and isinstance(primitives[0], Mix):
            route = route_for_mix(primitives[0], shape, count, usual)
        else:
            route = route_for(primitives, shape, like.dtype, dtype, usual)
        values = [*route.sizes, *(step.fits for step in route.steps), *route.values]
        numbers = np.empty((len(values), count), np.float32)
        for row, value in enumerate(values):
            numbers[row] = value
        # A route with an array for a table is not kept, because that cannot be hashed.
        make = (
            _blank_runner if any(isinstance(step.table, np.ndarray) for step in route.steps) else _kept_runner
        )
        runner = make(_blank(route), len(values), like.dtype, dtype, usual)
        return runner(pictures, (VALUES_GIVEN, 0, 0, numbers.ravel().view(np.int32)), dtype, **options)

    results = run(True)
    return run(False) if results is None else results


def _blank(route: Route) -> Route:
    """The route without its numbers, which is the same from batch to batch."""

    def sizeless(shape: ImageShape) -> ImageShape:
        return ImageShape(None, None, shape.channels)

    steps = (
        step._replace(
            shape=sizeless(step.shape),
            values=(None,) * len(step.values),
            on=step.on if is_constant(step.on) else None,
            room=None,
            fits=None,
        )
        for step in route.steps
    )
    return Route(tuple(steps), sizeless(route.start), sizeless(route.end))


def _blank_runner(
    route: Route, inputs: int, source: np.dtype, result: np.dtype, usual: bool
) -> ScheduleRunner:
    return ScheduleRunner(Schedule(route, as_given(inputs), source, result), usual)


_kept_runner: Callable[..., ScheduleRunner] = lru_cache(_ROUTES_KEPT)(_blank_runner)

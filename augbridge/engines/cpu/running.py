"""Takes pictures through a schedule: measures them, finds memory, and starts the driver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from augbridge.core.batch import Pictures, sizes_of
from augbridge.core.errors import DataError
from augbridge.core.pixels import cast
from augbridge.engines.cpu import sizing, workers
from augbridge.engines.cpu.buffers import working_memory
from augbridge.engines.cpu.driver import driver
from augbridge.engines.cpu.kernels.points import WINDOW
from augbridge.engines.cpu.schedule import Schedule
from augbridge.engines.cpu.trace.replay import values_of
from augbridge.engines.cpu.trace.tape import VALUES_GIVEN, Inputs

# Waking a thread takes about as long as a step takes over this many values.
_VALUES_A_THREAD = 300_000
# A batch of such results outgrows the caches before anyone reads it.
_STREAMED_VALUES = 2**19
# Converting a smaller picture takes less time than finding out which part of it is read.
_VALUES_WORTH_CUTTING = 2**17
_BYTE = np.dtype(np.uint8)
_NO_BATCH = np.empty((0, 0, 0, 0), _BYTE)


class UnfitError(DataError):
    """A picture's size fails a requirement of the tape."""

    def __init__(self, sample: int) -> None:
        super().__init__("An op's primitives do not fit the size of these images.")
        self.sample = sample


class Measured(NamedTuple):
    """What `sizing` has found."""

    layout: np.ndarray
    rows: np.ndarray
    unfit: int
    is_oversized: int
    is_unusual: int
    sizes_differ: int
    work: int
    memory_bytes: int
    new_size: list[int]
    """Of the first picture."""


class Runner:
    """Runs a schedule. One for `usual` sizes gives None for other pictures, which need the slower route."""

    def __init__(self, schedule: Schedule, usual: bool) -> None:
        self._schedule, self._usual = schedule, usual
        self._last: tuple[Any, Any] = None, None

    def __call__(
        self,
        pictures: Pictures,
        inputs: Inputs,
        dtype: np.dtype,
        threads: int | None = 1,
        empty: Callable[..., np.ndarray] = np.empty,
    ) -> Pictures | None:
        schedule, count = self._schedule, len(pictures)
        alike = not schedule.sizes_are_drawn and inputs.seed != VALUES_GIVEN
        if type(pictures) is not list and _is_ready(pictures, schedule.source):
            batch, shape = pictures.view(_BYTE), pictures.shape
            last_shape, measured = self._last
            if not alike or shape != last_shape:
                rows = np.array([(0, *shape[1:3], *shape[1:3], 0, 0, 0)] * (1 if alike else count), np.intp)
                measured = _measure(schedule, rows, inputs)
                self._last = shape, measured
        elif type(pictures) is not list and not _is_worth_cutting(schedule, pictures[0]):
            return self(np.array(pictures, schedule.source, order="C"), inputs, dtype, threads, empty)
        else:
            # `_stored` keeps the copies alive while the driver reads them.
            _stored, rows = _listed(schedule, pictures, inputs)
            batch, measured = _NO_BATCH, _measure(schedule, rows, inputs)
        if measured.is_unusual and self._usual:
            return None
        if measured.unfit >= 0:
            raise UnfitError(measured.unfit)
        if measured.is_oversized:
            raise DataError(
                f"The cpu engine takes 1 to {sizing.MAX_VALUES} values an image, and up to {sizing.MAX_SIDE} "
                "pixels a side. These images, or what the spec makes of them, are beyond that. "
                "Cut them into tiles."
            )
        results: Pictures
        if measured.sizes_differ:
            sizes = measured.rows[:, sizing.NEW_HEIGHT :].tolist()
            results, new_batch = (
                [np.empty((*size, schedule.channels), schedule.result) for size in sizes],
                _NO_BATCH,
            )
            measured.rows[:, sizing.TARGET] = [result.ctypes.data for result in results]
        else:
            results = empty((count, *measured.new_size, schedule.channels), schedule.result)
            new_batch = results.view(_BYTE)
        pixel_bytes = (
            pictures[0].shape[-1] * schedule.source.itemsize,
            schedule.channels * schedule.result.itemsize,
        )
        shared = (
            *schedule.recording,
            *inputs,
            measured.rows,
            schedule.neutral,
            count,
            *pixel_bytes,
            batch,
            new_batch,
        )
        _drive(schedule, measured, shared, count, threads)
        if schedule.result == dtype:
            return results
        return [cast(result, dtype) for result in results] if measured.sizes_differ else cast(results, dtype)


def _drive(
    schedule: Schedule, measured: Measured, shared: tuple[Any, ...], count: int, threads: int | None
) -> None:
    height, width = measured.new_size
    steps = (
        schedule.streaming_steps if height * width * schedule.channels >= _STREAMED_VALUES else schedule.steps
    )
    drive, tickets = driver(), np.zeros(1, np.intp)

    def work() -> None:
        drive(measured.layout, steps.copy(), *shared, tickets, working_memory(measured.memory_bytes))

    worthwhile = min(count, count * measured.work // (_VALUES_A_THREAD * (2 if schedule.copies else 1)))
    if worthwhile <= 1:
        work()
    else:
        workers.share(work, min(threads or workers.usable_cores(), worthwhile))


def _measure(schedule: Schedule, rows: np.ndarray, inputs: Inputs) -> Measured:
    layout, (tape, registers, doubles, *rest) = schedule.layout.copy(), schedule.recording
    sizing.measurer()(layout, schedule.steps, tape, registers.copy(), doubles.copy(), *rest, *inputs, rows)
    return Measured(
        layout, rows, *layout.item()[: len(sizing.OUTCOME)], rows[0].tolist()[sizing.NEW_HEIGHT :]
    )  # type: ignore[call-arg]


def _is_ready(pixels: np.ndarray, dtype: np.dtype) -> bool:
    return pixels.dtype == dtype and pixels.flags.c_contiguous and pixels.flags.aligned


def _is_worth_cutting(schedule: Schedule, picture: np.ndarray) -> bool:
    return schedule.begins_with_window and picture.size > _VALUES_WORTH_CUTTING


def _listed(schedule: Schedule, pictures: Pictures, inputs: Inputs) -> tuple[list[np.ndarray], np.ndarray]:
    """Each picture as the kernels need it, and its row. Of a large one that needs a copy, only its window."""
    stored, margins = list(pictures), None
    for sample, picture in enumerate(stored):
        if _is_ready(picture, schedule.source):
            continue
        if _is_worth_cutting(schedule, picture):
            margins = _margins(schedule, pictures, inputs) if margins is None else margins
            (left, top, right, bottom), (height, width, _) = margins[sample], picture.shape
            if 0 <= left < width - right <= width and 0 <= top < height - bottom <= height:
                picture = picture[int(top) : height - int(bottom), int(left) : width - int(right)]
        stored[sample] = np.array(picture, schedule.source, order="C")
    rows = [
        (each.ctypes.data, *picture.shape[:2], *each.shape[:2], 0, 0, 0)
        for picture, each in zip(pictures, stored, strict=True)
    ]
    return stored, np.array(rows, np.intp)


def _margins(schedule: Schedule, pictures: Pictures, inputs: Inputs) -> list[list[float]]:
    """What the window of the first step leaves out of each picture."""
    first = len(schedule.recording.outputs) - len(schedule.neutral) + 1 + WINDOW
    recording = schedule.recording._replace(outputs=schedule.recording.outputs[first : first + 4])
    return values_of(recording, inputs, len(pictures), *sizes_of(pictures)).T.tolist()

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
_ALONE = np.empty(0, np.intp)


class UnfitError(DataError):
    """A picture's size fails a requirement of the tape."""

    def __init__(self, sample: int) -> None:
        super().__init__("An op's primitives do not fit the size of these images.")
        self.sample = sample


class _Job(NamedTuple):
    """What measuring has found, ready for the driver."""

    plan: tuple[Any, ...]
    """The driver's first arguments."""
    work: tuple[Any, ...]
    """Those after the inputs, which begin with the pictures' rows."""
    result_shape: tuple[int, ...] | None
    """None if the results differ in size."""
    useful_threads: int
    memory_bytes: int


class ScheduleRunner:
    """Runs a schedule. One for `usual` sizes gives None for other pictures, which need the slower route."""

    def __init__(self, schedule: Schedule, usual: bool) -> None:
        self._schedule, self._usual, self._drive = schedule, usual, driver()
        self._last: tuple[Any, Any] = None, None

    def __call__(
        self,
        pictures: Pictures,
        inputs: Inputs,
        dtype: np.dtype,
        threads: int | None = 1,
        empty: Callable[..., np.ndarray] = np.empty,
    ) -> Pictures | None:
        schedule = self._schedule
        if type(pictures) is not list and _is_ready(pictures, schedule.source):
            batch, (shape, job) = pictures if pictures.itemsize == 1 else pictures.view(_BYTE), self._last
            if shape != pictures.shape:
                # Where no size is drawn, one row serves all samples, and the next batch of this shape too.
                is_steady = not schedule.sizes_are_drawn and inputs[0] != VALUES_GIVEN
                row = np.array([_row(0, pictures[0], pictures[0])], np.intp)
                rows = row if is_steady else row.repeat(len(pictures), 0)
                job = self._measure(pictures, rows, inputs)
                self._last = pictures.shape if is_steady else None, job
        elif type(pictures) is not list and not _is_worth_cutting(schedule, pictures[0]):
            return self(np.array(pictures, schedule.source, order="C"), inputs, dtype, threads, empty)
        else:
            # `_stored` keeps the copies alive while the driver reads them.
            _stored, rows = _listed(schedule, pictures, inputs)
            batch, job = _NO_BATCH, self._measure(pictures, rows, inputs)
        if job is None:
            return None
        plan, work, result_shape, useful_threads, memory_bytes = job
        results: Pictures
        if result_shape:
            results = empty(result_shape, schedule.result)
            new_batch = results.view(_BYTE)
        else:
            rows = work[0]
            sizes, new_batch = rows[:, sizing.NEW_HEIGHT :].tolist(), _NO_BATCH
            results = [np.empty((*size, schedule.channels), schedule.result) for size in sizes]
            rows[:, sizing.TARGET] = [result.ctypes.data for result in results]
        arguments = plan + inputs + work + (batch, new_batch)
        if useful_threads <= 1 or threads == 1:
            self._drive(*arguments, _ALONE, working_memory(memory_bytes))
        else:
            self._share(arguments, memory_bytes, min(threads or workers.usable_cores(), useful_threads))
        if schedule.result == dtype:
            return results
        return cast(results, dtype) if result_shape else [cast(result, dtype) for result in results]

    def _share(self, arguments: tuple[Any, ...], memory_bytes: int, threads: int) -> None:
        tickets = np.zeros(1, np.intp)
        workers.share(lambda: self._drive(*arguments, tickets, working_memory(memory_bytes)), threads)

    def _measure(self, pictures: Pictures, rows: np.ndarray, inputs: Inputs) -> _Job | None:
        schedule, count = self._schedule, len(pictures)
        layout, (tape, registers, doubles, *rest) = schedule.layout.copy(), schedule.recording
        sizing.measurer()(
            layout, schedule.steps, tape, registers.copy(), doubles.copy(), *rest, *inputs, rows
        )
        unfit, is_oversized, is_unusual, sizes_differ, work, memory_bytes, *_ = layout.tolist()
        if is_unusual and self._usual:
            return None
        if unfit >= 0:
            raise UnfitError(unfit)
        if is_oversized:
            raise DataError(
                f"The cpu engine takes 1 to {sizing.MAX_VALUES} values an image, and up to {sizing.MAX_SIDE} "
                "pixels a side. These images, or what the spec makes of them, are beyond that. "
                "Cut them into tiles."
            )
        *_, height, width = rows[0].tolist()
        is_large = height * width * schedule.channels >= _STREAMED_VALUES
        return _Job(
            (layout, schedule.streaming_steps if is_large else schedule.steps, *schedule.recording),
            (rows, schedule.neutral, count, *schedule.pixel_bytes),
            None if sizes_differ else (count, height, width, schedule.channels),
            min(count, count * work // (_VALUES_A_THREAD * (2 if schedule.copies else 1))),
            memory_bytes,
        )


def _is_ready(pixels: np.ndarray, dtype: np.dtype) -> bool:
    flags = pixels.flags
    return flags.c_contiguous and flags.aligned and pixels.dtype == dtype


def _is_worth_cutting(schedule: Schedule, picture: np.ndarray) -> bool:
    return schedule.begins_with_window and picture.size > _VALUES_WORTH_CUTTING


def _row(address: int, picture: np.ndarray, stored: np.ndarray) -> tuple[int, ...]:
    """In the columns that `sizing` names. It fills in those of the result."""
    return address, *picture.shape[:2], *stored.shape[:2], 0, 0, 0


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
    rows = [_row(each.ctypes.data, picture, each) for picture, each in zip(pictures, stored, strict=True)]
    return stored, np.array(rows, np.intp)


def _margins(schedule: Schedule, pictures: Pictures, inputs: Inputs) -> list[list[float]]:
    """What the window of the first step leaves out of each picture."""
    first = len(schedule.recording.outputs) - len(schedule.neutral) + 1 + WINDOW
    recording = schedule.recording._replace(outputs=schedule.recording.outputs[first : first + 4])
    return values_of(recording, inputs, len(pictures), *sizes_of(pictures)).T.tolist()

"""Lays primitives out as the arrays that the driver runs."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from augbridge.core.errors import DataError
from augbridge.engines.cpu import workers
from augbridge.engines.cpu.driver import ALIGNMENT, REGIONS, SETTINGS, driver
from augbridge.engines.cpu.kernels import aligned, points, transfer
from augbridge.engines.cpu.simd.lanes import LANES
from augbridge.engines.cpu.simd.memory import MAX_GROUP
from augbridge.engines.cpu.steps import Route, Shape, Step
from augbridge.engines.cpu.tile import (
    BORROW,
    COPIER,
    FLOAT32,
    KEEPER,
    MEASURED,
    POINTWISE,
    READER,
    RECALL,
    STEP,
    WRITER,
    address,
)
from augbridge.engines.cpu.trace.symbols import Recording
from augbridge.engines.cpu.trace.tape import NO_SEED

# Offsets are int32, and float32 coordinates must tell half pixels apart.
_MAX_VALUES, _MAX_SIDE = 2**31 - 1, 2**22
# Waking a thread takes about as long as a step takes over this many values.
_VALUES_A_THREAD = 300_000
# As many as stay in the L1 cache. A lone plane that needs no reader's room has it to itself.
_TILE_PIXELS, _LONE_TILE_PIXELS = 1024, 4096
# A batch of such images outgrows the caches before anyone reads it.
_STREAMED_VALUES = 2**19
_BYTE = np.dtype(np.uint8)


class Schedule:
    """A route, ready to run on images of one shape and dtype. The recording gives the route's values."""

    def __init__(self, route: Route, recording: Recording, source: np.dtype, result: np.dtype) -> None:
        steps, shapes = route.steps, [route.start, *(step.shape for step in route.steps)]
        _check_sizes([route.end, *shapes])
        if steps[0].kernel != aligned.copy:
            source, result = _kernel_dtype(source), _kernel_dtype(result)
        neutral = [v for s in steps for v in (0.0, *s.neutral, *[0.0] * (len(s.values) - len(s.neutral)))]
        channels = max(entry.channels for entry in shapes)
        is_lone = channels == 1 and all(step.role not in (READER, COPIER) for step in steps)
        tile_pixels = _LONE_TILE_PIXELS if is_lone else _TILE_PIXELS
        pitch = _pitch(shapes, tile_pixels)
        sizes = _region_sizes(steps, shapes, channels, pitch)
        sizes |= {"registers": recording.registers.size, "values": len(neutral)}
        image_size = _round_up(max(map(math.prod, _scratch_shapes(steps, shapes)), default=0), ALIGNMENT // 4)
        sizes["images"] = image_size * (1 + max(1, *(step.slot for step in steps)))
        bounds = list(accumulate((_round_up(sizes[name], ALIGNMENT // 4) for name in REGIONS), initial=0))
        settings = (
            *_linking_kernels(steps, shapes, source),
            channels,
            pitch,
            tile_pixels,
            image_size,
            *bounds,
        )

        self._shape, self._source, self._result = route.end, source, result
        work = max(sum(math.prod(step.shape) for step in steps), math.prod(route.end))
        self._work = work // 2 if steps[0].role == COPIER else work
        self._memory_bytes = 4 * bounds[-1] + ALIGNMENT
        # The records only hold their addresses.
        self._tables = [step.table for step in steps]
        self._arrays = (
            np.array([settings], SETTINGS),
            _step_records(steps, shapes, source, result),
            np.array(neutral, FLOAT32),
            *recording,
        )

    def run(
        self,
        images: np.ndarray,
        inputs: np.ndarray,
        seed: int = NO_SEED,
        epoch: int = 0,
        threads: int | None = 1,
        empty: Callable[..., Any] = np.empty,
    ) -> np.ndarray:
        """`inputs` are as `tape.load_inputs` takes them. The result may still need a cast."""
        images, count = np.ascontiguousarray(images, self._source), len(images)
        images = images if images.flags.aligned else images.copy()
        results: np.ndarray = empty((count, *self._shape), self._result)
        arguments = (
            *self._arrays,
            seed,
            epoch,
            inputs,
            images.view(_BYTE),
            results.view(_BYTE),
            np.zeros(1, np.intp),
        )
        drive, worthwhile = driver(), min(count, count * self._work // _VALUES_A_THREAD)
        if worthwhile <= 1:
            drive(*arguments, np.empty(self._memory_bytes, _BYTE))
        else:
            threads = min(threads or workers.usable_cores(), worthwhile)
            workers.share(lambda: drive(*arguments, np.empty(self._memory_bytes, _BYTE)), threads)
        return results


def _kernel_dtype(dtype: np.dtype) -> np.dtype:
    """Kernels compute in float32, so other floats are not worth compiling for."""
    return dtype if dtype in (np.uint8, np.uint16) else FLOAT32


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def _check_sizes(shapes: Sequence[Shape]) -> None:
    for shape in shapes:
        if not 0 < math.prod(shape) <= _MAX_VALUES or max(shape) > _MAX_SIDE:
            raise DataError(
                f"The cpu engine cannot work on images of {tuple(shape)}. It takes 1 to {_MAX_VALUES} values "
                f"an image, and up to {_MAX_SIDE} pixels a side. Cut larger images into tiles."
            )


def _pitch(shapes: Sequence[Shape], tile_pixels: int) -> int:
    """The length of a plane: the largest tile, row or column, and room for vectors to overhang it."""
    return (
        _round_up(max(tile_pixels, *(max(shape.height, shape.width) for shape in shapes)), 2 * LANES)
        + 6 * LANES
    )


def _region_sizes(
    steps: Sequence[Step], shapes: Sequence[Shape], channels: int, pitch: int
) -> dict[str, int]:
    """In units of four bytes."""

    def room(role: int) -> int:
        return _round_up(max((step.room for step in steps if step.role == role), default=0), ALIGNMENT // 4)

    return {
        "chain": len(steps),
        "measures": 2 * room(MEASURED),
        # Enough for a warp's axes, and for a tile with one more row on either side.
        "spare": (points.SPARE_PLANES + 3 * channels) * pitch + room(READER),
        "shared": channels * pitch,
        "planes": channels * pitch,
    }


def _scratch_shapes(steps: Sequence[Step], shapes: Sequence[Shape]) -> list[Shape]:
    """Of the images that one pass may leave for the next."""
    later = zip(pairwise(steps), shapes[1:], strict=False)
    return [
        shape
        for (earlier, step), shape in later
        if step.role in (MEASURED, READER, RECALL) and earlier.role != BORROW
    ]


def _may_read_plainly(steps: Sequence[Step]) -> bool:
    firsts = [steps[0], *(step for earlier, step in pairwise(steps) if earlier.role == BORROW)]
    return any(step.role not in (READER, COPIER) or step.is_optional for step in firsts)


def _linking_kernels(steps: Sequence[Step], shapes: Sequence[Shape], source: np.dtype) -> tuple[int, ...]:
    counts = {shape.channels for shape in _scratch_shapes(steps, shapes)}
    # The kernels for one channel also take any other number.
    channels = min(counts) if len(counts) == 1 else 1
    rereads = any(step.role in (MEASURED, RECALL) for step in steps)
    return (
        address(transfer.read, source, shapes[0].channels) if _may_read_plainly(steps) else 0,
        address(transfer.read, FLOAT32, channels) if rereads and counts else 0,
        address(transfer.write, FLOAT32, channels) if counts else 0,
    )


def _step_records(
    steps: Sequence[Step], shapes: Sequence[Shape], source: np.dtype, result: np.dtype
) -> np.ndarray:
    records, first_value, may_be_first, in_span_until = [], 1, True, -1
    for position, (step, shape) in enumerate(zip(steps, shapes, strict=False)):
        in_span = position <= in_span_until
        if step.kernel is None:
            on_input = on_scratch = 0
        elif step.role in (POINTWISE, MEASURED):
            on_input = on_scratch = address(step.kernel)
        elif step.role in (WRITER, COPIER, KEEPER):
            is_large = (
                math.prod(shape) >= _STREAMED_VALUES and result == FLOAT32 and shape.channels <= MAX_GROUP
            )
            kernel = (
                transfer.stream
                if is_large and step is steps[-1] and step.kernel == transfer.write
                else step.kernel
            )
            on_input = on_scratch = address(kernel, FLOAT32 if step.slot else result, shape.channels)
        else:
            is_first = not position or steps[position - 1].role == BORROW
            reads_input = is_first or (may_be_first and not in_span)
            on_input = address(step.kernel, source, shape.channels) if reads_input else 0
            on_scratch = 0 if is_first else address(step.kernel, FLOAT32, shape.channels)
        kernels = on_input, on_scratch, address(step.assistant) if step.assistant else 0
        table = (0, 0) if step.table is None else (step.table.ctypes.data, step.table.size)
        numbers = first_value, len(step.values), len(step.neutral), *table
        records.append((step.role, *kernels, step.slot, step.span, *numbers, *shape, *step.shape))
        first_value += 1 + len(step.values)
        may_be_first = may_be_first and (in_span or step.is_optional)
        in_span_until = max(in_span_until, position + step.span)
    return np.array(records, STEP)

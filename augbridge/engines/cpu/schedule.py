"""Lays a route out as the arrays that the driver runs."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from augbridge.engines.cpu.kernels import transfer
from augbridge.engines.cpu.simd.memory import MAX_GROUP
from augbridge.engines.cpu.sizing import LAYOUT
from augbridge.engines.cpu.steps import Route, Step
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
from augbridge.engines.cpu.trace.tape import Recording

# As many as stay in the L1 cache. More fit where there is one plane, and no reader needs room.
_TILE_PIXELS, _ONE_PLANE_TILE_PIXELS = 1024, 4096


class Schedule:
    """A route, ready for images of one dtype and any size.

    The recording gives the route's sizes, then the requirements, then the route's values.
    """

    def __init__(self, route: Route, recording: Recording, source: np.dtype, result: np.dtype) -> None:
        steps, self.recording, self.channels = route.steps, recording, route.end.channels
        channels = [route.start.channels, *(step.shape.channels for step in steps)]
        self.copies = steps[0].role == COPIER
        if self.copies and source == result and steps[0].kernel is not transfer.rescale_bytes:
            self.source = self.result = source
            # Copiers move bits, so one kernel serves every dtype of a size.
            source = result = np.dtype(f"u{source.itemsize}")
        else:
            self.source, self.result = source, result = _kernel_dtype(source), _kernel_dtype(result)
        # A route that takes channels for columns starts with one channel, and keeps their number.
        source_channels = route.start.channels if route.end.channels == channels[-1] else route.end.channels
        self.pixel_bytes = source_channels * source.itemsize, self.channels * result.itemsize
        self.begins_with_window = steps[0].has_window and all(step.role != BORROW for step in steps)
        self.neutral = np.array(
            [v for s in steps for v in (0.0, *s.neutral, *[0.0] * (len(s.values) - len(s.neutral)))], FLOAT32
        )
        # The records hold only the tables' addresses, so this keeps them alive.
        self._tables = [np.array(s.table, np.int32) if isinstance(s.table, tuple) else s.table for s in steps]
        self.steps = _step_records(steps, self._tables, channels, source, result)
        self._can_stream = (
            steps[-1].kernel is transfer.write and result == FLOAT32 and channels[-1] <= MAX_GROUP
        )
        has_one_plane = max(channels) == 1 and all(step.role not in (READER, COPIER) for step in steps)
        fixed = {
            "unfit": -1,
            **_linking_kernels(steps, channels, source),
            "channels": 1 if self.copies else max(channels),
            "tile_pixels": _ONE_PLANE_TILE_PIXELS if has_one_plane else _TILE_PIXELS,
            "scratch_images": 1 + max(1, *(step.slot for step in steps)),
            "scratch_itemsize": source.itemsize if self.copies else FLOAT32.itemsize,
            "first_value": len(recording.outputs) - len(self.neutral),
        }
        self.layout = np.array([fixed.get(name, 0) for name in LAYOUT.names or ()], np.intp)
        self.sizes_are_drawn = recording.early_rows > recording.size_rows

    @cached_property
    def streaming_steps(self) -> np.ndarray:
        """`steps` for results that outgrow the caches before anyone reads them."""
        steps = self.steps.copy()
        if self._can_stream:
            writer = steps.view(STEP)[-1]
            writer["on_input"] = address(transfer.stream, FLOAT32, int(writer["channels"]))
        return steps


def _kernel_dtype(dtype: np.dtype) -> np.dtype:
    """Kernels compute in float32, so rarer dtypes are not worth compiling for."""
    return dtype if dtype in (np.uint8, np.uint16) else FLOAT32


def _reads_scratch(steps: Sequence[Step]) -> list[bool]:
    """For each step, whether it may read an image that an earlier pass has left."""
    roles = MEASURED, READER, RECALL, COPIER
    return [False, *(step.role in roles and earlier.role != BORROW for earlier, step in pairwise(steps))]


def _may_read_plainly(steps: Sequence[Step]) -> bool:
    firsts = [steps[0], *(step for earlier, step in pairwise(steps) if earlier.role == BORROW)]
    return any(step.role != READER or step.is_optional for step in firsts)


def _linking_kernels(steps: Sequence[Step], channels: Sequence[int], source: np.dtype) -> dict[str, int]:
    """Those that the driver runs where a pass has no reader or no writer of its own."""
    if steps[0].role == COPIER:
        return {}
    counts = {count for count, reads in zip(channels, _reads_scratch(steps), strict=False) if reads}
    # The kernels for one channel also take any other number.
    between = min(counts) if len(counts) == 1 else 1
    rereads = any(step.role in (MEASURED, RECALL) for step in steps)
    return {
        "read_input": address(transfer.read, source, channels[0]) if _may_read_plainly(steps) else 0,
        "read_scratch": address(transfer.read, FLOAT32, between) if rereads and counts else 0,
        "write_scratch": address(transfer.write, FLOAT32, between) if counts else 0,
    }


def _step_records(
    steps: Sequence[Step],
    tables: Sequence[np.ndarray | None],
    channels: Sequence[int],
    source: np.dtype,
    result: np.dtype,
) -> np.ndarray:
    records, first_value, may_be_first, in_span_until = [], 1, True, -1
    for position, (step, table, reads_scratch) in enumerate(
        zip(steps, tables, _reads_scratch(steps), strict=True)
    ):
        in_span, count = position <= in_span_until, channels[position]
        if step.kernel is None:
            on_input = on_scratch = 0
        elif step.role in (POINTWISE, MEASURED):
            on_input = on_scratch = address(step.kernel)
        elif step.role in (WRITER, COPIER, KEEPER):
            on_input = on_scratch = address(step.kernel, FLOAT32 if step.slot else result, count)
        else:
            reads_input = not reads_scratch or (may_be_first and not in_span)
            on_input = address(step.kernel, source, count) if reads_input else 0
            on_scratch = address(step.kernel, FLOAT32, count) if reads_scratch else 0
        kernels = on_input, on_scratch, address(step.assistant) if step.assistant else 0
        flow = step.slot, step.span, reads_scratch, step.reads_pairs
        shared = (0, 0) if table is None else (table.ctypes.data, table.size)
        numbers = first_value, len(step.values), len(step.neutral), *shared
        # The driver fills in the heights and widths.
        records.append((step.role, *kernels, *flow, *numbers, 0, 0, count, 0, 0, step.shape.channels))
        first_value += 1 + len(step.values)
        may_be_first = may_be_first and (in_span or step.is_optional)
        in_span_until = max(in_span_until, position + step.span)
    return np.array(records, np.intp).ravel()

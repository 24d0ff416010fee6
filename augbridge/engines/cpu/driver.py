"""The loop that takes samples through their steps, without the GIL.

A pass is a reader, the pointwise steps after it and a writer, run tile by tile. Only a step that needs the
whole image ends a pass, and only for the samples on which it is not neutral.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from augbridge.engines.cpu.compiling import for_python, helper
from augbridge.engines.cpu.lanes import maximum, minimum
from augbridge.engines.cpu.memory import part, take_ticket, view_as
from augbridge.engines.cpu.tape import play
from augbridge.engines.cpu.tile import COPIER, MEASURED, POINTWISE, READER, STEP, WRITER, Tile, call

TILE_PIXELS = 1024
ALIGNMENT = 64

REGIONS = ("registers", "values", "chain", "moments", "spare", "shared", "planes", "images")
"""The parts of a thread's working memory. There are two sets of moments and two images, used in turn."""

SETTINGS = np.dtype(
    [
        *((name, np.intp) for name in ("read_input", "read_scratch", "write_scratch", "measure")),
        *((name, np.intp) for name in ("channels", "pitch", *REGIONS, "end")),
    ]
)
"""The kernels between passes, the shape of the planes, and the float32 at which each region starts."""


class _Workspace(NamedTuple):
    values: np.ndarray
    tables: np.ndarray
    planes: np.ndarray
    spare: np.ndarray
    """The reader's own."""
    shared: np.ndarray
    """The spare room of all other kernels."""
    moments: np.ndarray


@helper
def _is_neutral(step: Any, values: np.ndarray, neutral: np.ndarray) -> bool:
    for i in range(step.first_value, step.first_value + step.neutral_count):
        if values[i] != neutral[i]:
            return False
    return step.neutral_count > 0


@helper
def _run_pass(
    settings: Any,
    steps: np.ndarray,
    chain: np.ndarray,
    last: Any,
    source: np.ndarray,
    on_input: bool,
    target: np.ndarray,
    workspace: _Workspace,
    turn: int,
) -> None:
    """Run the steps in `chain`, and get the image ready for the `last`. An empty `target` is not written."""
    values, tables, planes, spare, shared, moments = workspace
    # A pass can use one step's moments while it takes those for the next.
    known = part(moments, turn * 2 * settings.channels, settings.channels, 2)
    wanted = part(moments, (1 - turn) * 2 * settings.channels, settings.channels, 2)
    first = steps[chain[0]] if len(chain) else last
    rows_at_once = maximum(TILE_PIXELS // last.source_width, 1)
    for top in range(0, last.source_height, rows_at_once):
        rows = minimum(rows_at_once, last.source_height - top)
        if first.role != READER:
            reader = settings.read_input if on_input else settings.read_scratch
            call(reader, first, Tile(top, rows, values, tables, source, target, planes, spare, known))
        for link in range(len(chain)):
            step = steps[chain[link]]
            own = part(values, step.first_value, step.value_count)
            table = part(tables, step.first_table, step.table_size)
            kernel = step.on_input if on_input else step.on_scratch
            room = spare if step.role == READER else shared
            call(kernel, step, Tile(top, rows, own, table, source, target, planes, room, known))
        tile = Tile(top, rows, values, tables, source, target, planes, shared, wanted)
        if last.role == MEASURED:
            call(settings.measure, last, tile)
        if len(target):
            call(last.on_input if last.role == WRITER else settings.write_scratch, last, tile)


def _drive(
    all_settings: np.ndarray,
    steps: np.ndarray,
    neutral: np.ndarray,
    tables: np.ndarray,
    tape: np.ndarray,
    first_registers: np.ndarray,
    outputs: np.ndarray,
    inputs: np.ndarray,
    images: np.ndarray,
    results: np.ndarray,
    tickets: np.ndarray,
    unaligned: np.ndarray,
) -> None:
    at, samples = all_settings[0], len(inputs)
    padding = -np.intp(unaligned.ctypes.data) & (ALIGNMENT - 1)
    memory = view_as(part(unaligned, padding, 4 * at.end), np.float32)
    registers = part(memory, at.registers, len(first_registers))
    values = part(memory, at.values, len(outputs))
    chain = view_as(part(memory, at.chain, len(steps)), np.int32)
    workspace = _Workspace(
        values,
        part(tables, 0, len(tables)),
        part(memory, at.planes, at.channels, at.pitch),
        part(memory, at.spare, at.shared - at.spare),
        part(memory, at.shared, at.planes - at.shared),
        view_as(part(memory, at.moments, at.spare - at.moments), np.float64),
    )
    image_bytes, result_bytes = len(images) // samples, len(results) // samples
    for i in range(len(registers)):
        registers[i] = first_registers[i]

    while True:
        sample = take_ticket(tickets)
        if sample >= samples:
            return
        for i in range(inputs.shape[1]):
            view_as(registers, np.int32)[i] = inputs[sample, i]
        play(tape, registers)
        for i in range(len(values)):
            values[i] = registers[outputs[i]]

        source = part(images, sample * image_bytes, image_bytes)
        result = part(results, sample * result_bytes, result_bytes)
        if steps[0].role == COPIER:
            _, table, planes, spare, _, moments = workspace
            top: Any = np.intp(0)
            rows, unused = steps[0].height, part(moments, 0, 0, 2)
            whole = Tile(top, rows, values, table, source, result, planes, spare, unused)
            call(steps[0].on_input, steps[0], whole)
            continue
        # `waiting` counts the steps in the chain, which run once a step needs their result.
        passes = turn = waiting = np.intp(0)
        for position in range(len(steps)):
            step = steps[position]
            if _is_neutral(step, values, neutral):
                continue
            if step.role != POINTWISE and (waiting or step.role != READER):
                if step.role == WRITER:
                    target = result
                else:
                    start = at.images + (passes & 1) * (at.end - at.images) // 2
                    size = step.source_height * step.source_width * step.source_channels if waiting else 0
                    target = view_as(part(memory, start, size), np.uint8)
                _run_pass(
                    at, steps, part(chain, 0, waiting), step, source, passes == 0, target, workspace, turn
                )
                turn ^= step.role == MEASURED
                if waiting:
                    source, passes, waiting = target, passes + 1, np.intp(0)
            chain[waiting] = position
            waiting += 1


@cache
def driver() -> Any:
    """Threads that call this with the same `tickets` share the samples out between them."""

    def reads(dtype: Any, axes: int = 1) -> Any:
        return types.Array(dtype, axes, "C", readonly=True)

    signature = types.void(
        *(from_dtype(SETTINGS)[::1], from_dtype(STEP)[::1], reads(types.float32), reads(types.float32)),
        *(reads(types.uint32, 2), reads(types.float32), reads(types.uint32), reads(types.int32, 2)),
        *(reads(types.uint8), types.uint8[::1], types.intp[::1], types.uint8[::1]),
    )
    # The entry point converts its arguments with no search for an overload.
    return for_python(_drive, signature).get_overload(signature)

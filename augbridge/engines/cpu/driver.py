"""The loop that takes samples through their steps, without the GIL.

A pass is a reader, the pointwise steps after it and a writer, run tile by tile. Only a step that needs the
whole image ends a pass, and only for the samples on which it is not neutral.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from augbridge.engines.cpu.compiling import for_python, helper
from augbridge.engines.cpu.simd.lanes import confine, maximum, minimum
from augbridge.engines.cpu.simd.memory import floats_at, part, take_ticket, view_as
from augbridge.engines.cpu.tile import (
    BORROW,
    COPIER,
    KEEPER,
    MEASURED,
    POINTWISE,
    READER,
    RECALL,
    STEP,
    WRITER,
    Tile,
    call,
)
from augbridge.engines.cpu.trace.tape import load_inputs, play

ALIGNMENT = 64

REGIONS = ("registers", "values", "chain", "measures", "spare", "shared", "planes", "images")
"""The parts of a thread's working memory. Two sets of measures and two images are used in turn.

After these images come those that steps keep in slots.
"""

SETTINGS = np.dtype(
    [
        *((name, np.intp) for name in ("read_input", "read_scratch", "write_scratch")),
        *((name, np.intp) for name in ("channels", "pitch", "tile_pixels", "image_size", *REGIONS, "end")),
    ]
)
"""The kernels between passes, the shape of the planes, and the float32 at which each region starts."""


class _Workspace(NamedTuple):
    values: np.ndarray
    planes: np.ndarray
    spare: np.ndarray
    """The reader's own."""
    shared: np.ndarray
    """The spare room of all other kernels."""
    measures: np.ndarray


@helper
def _is_skipped(step: Any, values: np.ndarray, neutral: np.ndarray) -> bool:
    if values[step.first_value - 1] == 0:
        return True
    for i in range(step.first_value, step.first_value + step.neutral_count):
        if values[i] != neutral[i]:
            return False
    return step.neutral_count > 0


@helper
def _numbers(step: Any, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return part(values, step.first_value, step.value_count), floats_at(step.table, step.table_size)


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
    values, planes, spare, shared, measures = workspace
    # A pass can use one step's measures while it takes those for the next.
    half = len(measures) // 2
    known, wanted = part(measures, turn * half, half), part(measures, (1 - turn) * half, half)
    first = steps[chain[0]] if len(chain) else last
    last_values, last_table = _numbers(last, values)
    rows_at_once = maximum(settings.tile_pixels // last.source_width, 1)
    for top in range(0, last.source_height, rows_at_once):
        rows = minimum(rows_at_once, last.source_height - top)
        closing = Tile(top, rows, last_values, last_table, source, target, planes, shared, wanted)
        if first.role != READER:
            call(settings.read_input if on_input else settings.read_scratch, first, closing)
        for link in range(len(chain)):
            step = steps[chain[link]]
            own, table = _numbers(step, values)
            room = spare if step.role == READER else shared
            tile = Tile(top, rows, own, table, source, target, planes, room, known)
            if step.role == READER and step.assistant:
                call(step.assistant, step, tile)
            call(step.on_input if on_input else step.on_scratch, step, tile)
        writes = last.role == WRITER or last.role == KEEPER
        if len(target):
            call(last.on_input if writes else settings.write_scratch, last, closing)
        if last.role == MEASURED:
            call(last.assistant, last, closing)


def _drive(
    all_settings: np.ndarray,
    steps: np.ndarray,
    neutral: np.ndarray,
    tape: np.ndarray,
    first_registers: np.ndarray,
    outputs: np.ndarray,
    seed: int,
    epoch: int,
    inputs: np.ndarray,
    batch: np.ndarray,
    new_batch: np.ndarray,
    tickets: np.ndarray,
    unaligned: np.ndarray,
) -> None:
    at, samples = all_settings[0], len(batch)
    images, results = view_as(batch, np.uint8), view_as(new_batch, np.uint8)
    padding = -np.intp(unaligned.ctypes.data) & (ALIGNMENT - 1)
    memory = view_as(part(unaligned, padding, 4 * at.end), np.float32)
    registers = part(memory, at.registers, len(first_registers))
    values = part(memory, at.values, len(outputs))
    chain = view_as(part(memory, at.chain, len(steps)), np.int32)
    workspace = _Workspace(
        values,
        part(memory, at.planes, at.channels, at.pitch),
        part(memory, at.spare, at.shared - at.spare),
        part(memory, at.shared, at.planes - at.shared),
        part(memory, at.measures, at.spare - at.measures),
    )
    image_bytes, result_bytes = len(images) // samples, len(results) // samples
    for i in range(len(registers)):
        registers[i] = first_registers[i]

    while True:
        sample = take_ticket(tickets)
        if sample >= samples:
            return
        load_inputs(registers, seed, epoch, inputs, sample, samples)
        play(tape, registers)
        for i in range(len(values)):
            values[i] = registers[outputs[i]]

        source = part(images, sample * image_bytes, image_bytes)
        result = part(results, sample * result_bytes, result_bytes)
        if steps[0].role == COPIER:
            top: Any = np.intp(0)
            (own, table), (_, planes, spare, _, unused) = _numbers(steps[0], values), workspace
            whole = Tile(top, steps[0].height, own, table, source, result, planes, spare, unused)
            call(steps[0].on_input, steps[0], whole)
            continue
        # `waiting` counts the steps in the chain, which run once a step needs their result.
        position = passes = turn = waiting = np.intp(0)
        while position < len(steps):
            step = steps[position]
            position += 1
            if _is_skipped(step, values, neutral):
                position += step.span
                continue
            if step.role == BORROW:
                other = int(confine(values[step.first_value], 0, samples - 1))
                source, passes, waiting = (
                    part(images, other * image_bytes, image_bytes),
                    np.intp(0),
                    np.intp(0),
                )
                continue
            if step.role != POINTWISE and (waiting or step.role != READER):
                size = step.source_height * step.source_width * step.source_channels
                if step.role == WRITER:
                    target = result
                else:
                    start = at.images + (step.slot or passes & 1) * at.image_size
                    target = view_as(part(memory, start, size if waiting or step.slot else 0), np.uint8)
                if step.role != RECALL:
                    links = part(chain, 0, waiting)
                    _run_pass(at, steps, links, step, source, passes == 0, target, workspace, turn)
                turn ^= step.role == MEASURED
                if len(target):
                    source, passes, waiting = target, passes + 1, np.intp(0)
            if not step.slot:
                chain[waiting] = position - 1
                waiting += 1


@cache
def driver() -> Any:
    """Threads that call this with the same `tickets` share the samples out between them."""

    def reads(dtype: Any, axes: int = 1) -> Any:
        return types.Array(dtype, axes, "C", readonly=True)

    signature = types.void(
        *(from_dtype(SETTINGS)[::1], from_dtype(STEP)[::1], reads(types.float32)),
        *(reads(types.uint32, 2), reads(types.float32), reads(types.uint32), types.intp, types.intp),
        *(
            reads(types.int32),
            reads(types.uint8, 4),
            types.uint8[:, :, :, ::1],
            types.intp[::1],
            types.uint8[::1],
        ),
    )
    # The entry point converts its arguments with no search for an overload.
    return for_python(_drive, signature).get_overload(signature)

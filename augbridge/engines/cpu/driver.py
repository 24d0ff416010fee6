"""The loop that takes samples through their steps, without the GIL.

A pass is a reader, the pointwise steps after it and a writer, run tile by tile. Only a step that needs the
whole image ends a pass, and only for the samples on which it is not neutral.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from augbridge.engines.cpu.compiling import for_python, helper
from augbridge.engines.cpu.kernels.points import WINDOW
from augbridge.engines.cpu.simd.lanes import confine, maximum, minimum
from augbridge.engines.cpu.simd.memory import bytes_at, floats_at, part, take_ticket, view_as
from augbridge.engines.cpu.sizing import (
    ALIGNMENT,
    HEIGHT,
    LAYOUT,
    NEW_HEIGHT,
    NEW_WIDTH,
    PLAN_TYPES,
    SOURCE,
    STORED_HEIGHT,
    STORED_WIDTH,
    TARGET,
    WIDTH,
    side_in,
)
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
from augbridge.engines.cpu.trace.tape import load_sample, load_size, play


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
    return step.neutral_count > 0 and step.height == step.source_height and step.width == step.source_width


@helper
def _numbers(step: Any, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return part(values, step.first_value, step.value_count), floats_at(step.table, step.table_size)


@helper
def _run_pass(
    layout: Any,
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
    rows_at_once = maximum(layout.tile_pixels // last.source_width, 1)
    for top in range(0, last.source_height, rows_at_once):
        rows = minimum(rows_at_once, last.source_height - top)
        closing = Tile(top, rows, last_values, last_table, source, target, planes, shared, wanted)
        if first.role != READER:
            call(layout.read_input if on_input else layout.read_scratch, first, closing)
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
            call(last.on_input if writes else layout.write_scratch, last, closing)
        if last.role == MEASURED:
            call(last.assistant, last, closing)


@helper
def _set_sizes(steps: np.ndarray, registers: np.ndarray, outputs: np.ndarray) -> None:
    for position in range(len(steps)):
        step, at = steps[position], 3 * position
        step.source_height, step.source_width = (
            side_in(registers, outputs, at),
            side_in(registers, outputs, at + 1),
        )
        step.height, step.width = side_in(registers, outputs, at + 3), side_in(registers, outputs, at + 4)


@helper
def _run_copiers(
    layout: Any,
    steps: np.ndarray,
    neutral: np.ndarray,
    source: np.ndarray,
    result: np.ndarray,
    workspace: _Workspace,
    memory: np.ndarray,
) -> None:
    values, planes, spare, _, measures = workspace
    last, passes = len(steps) - 1, 0
    for position in range(len(steps)):
        last = last if _is_skipped(steps[position], values, neutral) else position
    for position in range(last + 1):
        step, target = steps[position], result
        if position < last:
            if _is_skipped(step, values, neutral):
                continue
            scratch = part(memory, layout.images + (passes & 1) * layout.image_size, layout.image_size)
            target = part(
                view_as(scratch, np.uint8),
                0,
                step.height * step.width * step.channels * layout.scratch_itemsize,
            )
        own, table = _numbers(step, values)
        rows_at_once = maximum(layout.tile_pixels // step.width, 1) if step.assistant else step.height
        for top in range(0, step.height, rows_at_once):
            rows = minimum(rows_at_once, step.height - top)
            tile = Tile(top, rows, own, table, source, target, planes, spare, measures)
            if step.assistant:
                call(step.assistant, step, tile)
            call(step.on_input, step, tile)
        source, passes = target, passes + 1


def _drive(
    layout: np.ndarray,
    step_words: np.ndarray,
    tape: np.ndarray,
    first_registers: np.ndarray,
    first_doubles: np.ndarray,
    outputs: np.ndarray,
    size_rows: int,
    early_rows: int,
    seed: int,
    epoch: int,
    first: int,
    numbers: np.ndarray,
    pictures: np.ndarray,
    neutral: np.ndarray,
    samples: int,
    source_pixel_bytes: int,
    result_pixel_bytes: int,
    batch: np.ndarray,
    new_batch: np.ndarray,
    tickets: np.ndarray,
    unaligned: np.ndarray,
) -> None:
    """`unaligned` is this thread's working memory, where it keeps its own registers and steps."""
    at, images, results = view_as(layout, LAYOUT)[0], view_as(batch, np.uint8), view_as(new_batch, np.uint8)
    padding = -np.intp(unaligned.ctypes.data) & (ALIGNMENT - 1)
    memory = view_as(part(unaligned, padding, at.memory_bytes - ALIGNMENT), np.float32)
    doubles = view_as(part(memory, 0, 2 * len(first_doubles)), np.float64)
    registers = part(memory, at.registers, len(first_registers))
    value_outputs = part(outputs, at.first_value, len(outputs) - at.first_value)
    values = part(memory, at.values, len(value_outputs))
    own_words = view_as(part(memory, at.steps, 2 * len(step_words)), np.intp)
    steps = view_as(own_words, STEP)
    chain = view_as(part(memory, at.chain, len(steps)), np.int32)
    workspace = _Workspace(
        values,
        part(memory, at.planes, at.channels, at.pitch),
        part(memory, at.spare, at.shared - at.spare),
        part(memory, at.shared, at.planes - at.shared),
        part(memory, at.measures, at.spare - at.measures),
    )
    for i in range(len(step_words)):
        own_words[i] = step_words[i]
    for i in range(len(registers)):
        registers[i], doubles[i] = first_registers[i], first_doubles[i]

    sample = -1
    while True:
        sample = take_ticket(tickets) if len(tickets) else sample + 1
        if sample >= samples:
            return
        row = minimum(sample, len(pictures) - 1)
        height, width = pictures[row, STORED_HEIGHT], pictures[row, STORED_WIDTH]
        is_new = load_size(tape, size_rows, doubles, registers, pictures[row, HEIGHT], pictures[row, WIDTH])
        load_sample(registers, seed, epoch, first, numbers, sample, samples)
        play(tape, size_rows, len(tape), registers)
        for i in range(len(values)):
            values[i] = registers[value_outputs[i]]
        if is_new or len(pictures) > 1:
            _set_sizes(steps, registers, outputs)
        if height != pictures[row, HEIGHT] or width != pictures[row, WIDTH]:
            steps[0].source_height, steps[0].source_width = height, width
            for i in range(4):
                values[steps[0].first_value + WINDOW + i] = 0

        image_bytes = height * width * source_pixel_bytes
        result_bytes = pictures[row, NEW_HEIGHT] * pictures[row, NEW_WIDTH] * result_pixel_bytes
        source_at, result_at = pictures[row, SOURCE], pictures[row, TARGET]
        source = (
            bytes_at(source_at, image_bytes) if source_at else part(images, sample * image_bytes, image_bytes)
        )
        result = (
            bytes_at(result_at, result_bytes)
            if result_at
            else part(results, sample * result_bytes, result_bytes)
        )
        if steps[0].role == COPIER:
            _run_copiers(at, steps, neutral, source, result, workspace, memory)
            continue
        # Steps wait in the chain until one needs their whole result. Then they run as one pass.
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
    """Threads that call this with the same `tickets` share the samples out. With none, one takes them all."""
    batches = types.Array(types.uint8, 4, "C", readonly=True), types.uint8[:, :, :, ::1]
    counts, own = [types.intp] * 3, (types.intp[::1], types.uint8[::1])
    signature = types.void(*PLAN_TYPES, types.float32[::1], *counts, *batches, *own)
    return for_python(_drive, signature).get_overload(signature)

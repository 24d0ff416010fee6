"""The pass before the driver: each sample's sizes, and the working memory that the largest of them needs."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from augbridge.engines.cpu.compiling import for_python, helper
from augbridge.engines.cpu.kernels.points import SPARE_PLANES
from augbridge.engines.cpu.simd.lanes import LANES, confine, maximum, minimum
from augbridge.engines.cpu.simd.memory import view_as
from augbridge.engines.cpu.tile import MEASURED, STEP
from augbridge.engines.cpu.trace.replay import INPUT_TYPES, RECORDING_TYPES
from augbridge.engines.cpu.trace.tape import load_sample, load_size, play

# Offsets are int32, and float32 coordinates must tell half pixels apart.
MAX_VALUES, MAX_SIDE = 2**31 - 1, 2**22
ALIGNMENT = 64
_LONGEST_USUAL_SIDE = 2**16

SOURCE, HEIGHT, WIDTH, STORED_HEIGHT, STORED_WIDTH, TARGET, NEW_HEIGHT, NEW_WIDTH = range(8)
"""A row for each picture, or one for all. An address of 0 means the picture's place in a stacked batch.

A picture that is stored smaller than it is holds only the window that the first step reads.
"""

LAYOUT = np.dtype(
    [
        (name, np.intp)
        for name in (
            *("unfit", "is_oversized", "is_unusual", "sizes_differ", "work", "memory_bytes"),
            *("pitch", "image_size"),
            *("registers", "values", "steps", "chain", "measures", "spare", "shared", "planes", "images"),
            *("read_input", "read_scratch", "write_scratch"),
            *("channels", "tile_pixels", "scratch_images", "scratch_itemsize", "first_value"),
        )
    ]
)
"""What measuring finds, the float32 at which each region of working memory starts, and what a schedule fixes.

`unfit` is the first sample that fails a requirement, or -1. `work` counts the values of the largest sample.
"""


@helper
def side_in(registers: np.ndarray, outputs: np.ndarray, at: int) -> int:
    return int(confine(registers[outputs[at]], 0, 2 * MAX_SIDE))


@helper
def _aligned(floats: int) -> int:
    return (floats + ALIGNMENT // 4 - 1) & -(ALIGNMENT // 4)


def _measure(
    layout: np.ndarray,
    step_words: np.ndarray,
    tape: np.ndarray,
    registers: np.ndarray,
    doubles: np.ndarray,
    outputs: np.ndarray,
    size_rows: int,
    early_rows: int,
    seed: int,
    epoch: int,
    first: int,
    numbers: np.ndarray,
    pictures: np.ndarray,
) -> None:
    """The outputs are `Route.sizes`, the requirements, and from `first_value` on `Route.values`."""
    at, steps = view_as(layout, LAYOUT)[0], view_as(step_words, STEP)
    end = 3 * len(steps) + 3
    longest = scratch_values = reader_room = measured_room = 0
    for sample in range(len(pictures)):
        load_size(tape, size_rows, doubles, registers, pictures[sample, HEIGHT], pictures[sample, WIDTH])
        load_sample(registers, seed, epoch, first, numbers, sample, len(pictures))
        play(tape, size_rows, early_rows, registers)
        for i in range(end + 3, at.first_value):
            if registers[outputs[i]] == 0:
                at.unfit = sample
                return
        height, width, work = side_in(registers, outputs, 0), side_in(registers, outputs, 1), 0
        stored_side = minimum(pictures[sample, STORED_HEIGHT], pictures[sample, STORED_WIDTH])
        for position in range(len(steps)):
            step, after = steps[position], 3 * position + 3
            values = height * width * step.source_channels
            at.is_unusual |= step.reads_pairs and minimum(stored_side, minimum(height, width)) < 2
            at.is_oversized |= values > MAX_VALUES
            scratch_values = maximum(scratch_values, values * step.reads_scratch)
            longest = maximum(longest, maximum(height, width))
            height, width = side_in(registers, outputs, after), side_in(registers, outputs, after + 1)
            at.is_oversized |= not 0 < height * width * step.channels <= MAX_VALUES
            longest = maximum(longest, maximum(height, width))
            work += height * width * step.channels
            # A large room was rounded to float32 on its way here.
            room = int(registers[outputs[after + 2]] * (1 + 2.0**-18)) + 1
            if step.role == MEASURED:
                measured_room = maximum(measured_room, room)
            else:
                reader_room = maximum(reader_room, room)
        height, width = side_in(registers, outputs, end), side_in(registers, outputs, end + 1)
        pictures[sample, NEW_HEIGHT], pictures[sample, NEW_WIDTH] = height, width
        at.sizes_differ |= height != pictures[0, NEW_HEIGHT] or width != pictures[0, NEW_WIDTH]
        at.work = maximum(at.work, maximum(work, height * width))
        at.is_oversized |= maximum(height, width) > MAX_SIDE
    at.is_unusual |= longest > _LONGEST_USUAL_SIDE
    at.is_oversized |= longest > MAX_SIDE

    # A plane holds the largest tile, row or column, and has room for vectors to overhang it.
    at.pitch = _aligned(maximum(longest, at.tile_pixels)) + 6 * LANES
    at.image_size, planes = _aligned(scratch_values * at.scratch_itemsize // 4 + 1), at.channels * at.pitch
    at.registers = _aligned(2 * len(doubles))
    at.values = at.registers + _aligned(len(registers))
    at.steps = at.values + _aligned(len(outputs) - at.first_value)
    at.chain = at.steps + _aligned(2 * len(step_words))
    at.measures = at.chain + _aligned(len(steps))
    at.spare = at.measures + 2 * _aligned(measured_room)
    # Enough for a warp's axes, and for a tile with one more row on either side.
    at.shared = at.spare + SPARE_PLANES * at.pitch + 3 * planes + _aligned(reader_room)
    at.planes = at.shared + planes
    at.images = at.planes + planes
    at.memory_bytes = 4 * (at.images + at.scratch_images * at.image_size) + ALIGNMENT


# Records travel as plain words, which NumPy copies ten times as fast.
PLAN_TYPES = types.intp[::1], types.intp[::1], *RECORDING_TYPES, *INPUT_TYPES, types.intp[:, ::1]


@cache
def measurer() -> Any:
    # The entry point converts its arguments with no search for an overload.
    return for_python(_measure, types.void(*PLAN_TYPES)).get_overload(types.void(*PLAN_TYPES))

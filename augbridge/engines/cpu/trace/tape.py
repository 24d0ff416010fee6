"""A list of scalar instructions that works out one sample's numbers.

Registers hold float32, except for the keys that `UNIT` hashes. A truth value is 0 or 1. The first rows depend
on the image's size alone. They are played once for each size, in float64 as Python would compute them.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.hashing import sample_key, unit
from augbridge.engines.cpu.simd.memory import unsigned, view_as

UNIT, AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS, AT_MOST, EQUAL, WHERE = range(13)
FLOOR, SQRT, EXP, LOG, SIN, COS = range(13, 19)
KEY, FIRST_KEY, HEIGHT, WIDTH, GIVEN = range(5)
"""The registers that take the inputs. Values that are already drawn go from `GIVEN` on."""
KEYS_GIVEN, VALUES_GIVEN = -1, -2
"""These stand in for a seed where the inputs are not the samples' indices."""


class Recording(NamedTuple):
    tape: np.ndarray
    registers: np.ndarray
    """Their contents at the start: room for the inputs first, and the constants in place."""
    doubles: np.ndarray
    """The same in float64."""
    outputs: np.ndarray
    """The register of each value that was asked for."""
    size_rows: int
    """How many rows depend on the size alone."""
    early_rows: int
    """How many rows give the early values, which can so be had without playing the rest."""


Inputs: TypeAlias = tuple[int, int, int, np.ndarray]
"""The seed, the epoch, the index of the batch's first sample, and one index or key a sample.

Given values come as the bits of every sample's first value, then of every sample's second, and so on.
"""


@helper
def load_size(
    tape: np.ndarray, size_rows: int, doubles: np.ndarray, floats: np.ndarray, height: int, width: int
) -> bool:
    """Work out all that follows from a size. False if the registers hold that already."""
    if doubles[HEIGHT] == height and doubles[WIDTH] == width:
        return False
    doubles[HEIGHT], doubles[WIDTH], floats[HEIGHT], floats[WIDTH] = height, width, height, width
    play(tape, np.intp(0), size_rows, doubles)
    for row in range(size_rows):
        floats[tape[row, 1]] = doubles[tape[row, 1]]
    return True


@helper
def load_sample(
    floats: np.ndarray, seed: int, epoch: int, first: int, numbers: np.ndarray, sample: int, samples: int
) -> None:
    ints = view_as(floats, np.int32)
    if seed == VALUES_GIVEN:
        for i in range(len(numbers) // samples):
            ints[GIVEN + i] = numbers[i * samples + sample]
    elif seed == KEYS_GIVEN:
        ints[KEY], ints[FIRST_KEY] = numbers[sample], first
    else:
        ints[KEY], ints[FIRST_KEY] = sample_key(seed, epoch, numbers[sample]), sample_key(seed, epoch, first)


@helper
def play(tape: np.ndarray, start: int, end: int, floats: np.ndarray) -> None:
    """Each row is an operation, the register of its result, and those of three operands."""
    ints = view_as(floats, np.int32)
    for at in range(start, end):
        row = unsigned(at)
        operation, result, first, second = tape[row, 0], tape[row, 1], tape[row, 2], tape[row, 3]
        a, b = floats[first], floats[second]
        if operation == UNIT:
            floats[result] = unit(ints[first], ints[second])
        elif operation == AND:
            floats[result] = (a != 0) & (b != 0)
        elif operation == OR:
            floats[result] = (a != 0) | (b != 0)
        elif operation == ADD:
            floats[result] = a + b
        elif operation == SUBTRACT:
            floats[result] = a - b
        elif operation == MULTIPLY:
            floats[result] = a * b
        elif operation == DIVIDE:
            floats[result] = a / b
        elif operation == MINIMUM:
            floats[result] = a if a < b else b
        elif operation == MAXIMUM:
            floats[result] = a if a > b else b
        elif operation == LESS:
            floats[result] = a < b
        elif operation == AT_MOST:
            floats[result] = a <= b
        elif operation == EQUAL:
            floats[result] = a == b
        elif operation == WHERE:
            floats[result] = a if floats[tape[row, 4]] else b
        elif operation == FLOOR:
            floats[result] = np.floor(a)
        elif operation == SQRT:
            floats[result] = math.sqrt(a)
        elif operation == EXP:
            floats[result] = math.exp(a)
        elif operation == LOG:
            floats[result] = math.log(a)
        elif operation == SIN:
            floats[result] = math.sin(a)
        elif operation == COS:
            floats[result] = math.cos(a)

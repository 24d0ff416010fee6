"""A list of scalar instructions that works out one sample's numbers.

Registers hold float32, except for the two keys that `UNIT` hashes. A truth value is 0 or 1.
"""

import math

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.simd.hashing import sample_key, unit
from augbridge.engines.cpu.simd.memory import view_as

UNIT, AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS, AT_MOST, EQUAL, WHERE = range(13)
FLOOR, SQRT, EXP, LOG, SIN, COS = range(13, 19)
NO_SEED = -1


@helper
def load_inputs(
    floats: np.ndarray, seed: int, epoch: int, inputs: np.ndarray, sample: int, samples: int
) -> None:
    """Fill the first registers: with the sample's key if there is a seed, and else with its inputs.

    With a seed the inputs are the indices. Otherwise they are the bits of each sample's first value, then
    those of the second, and so on.
    """
    ints = view_as(floats, np.int32)
    if seed != NO_SEED:
        ints[0] = sample_key(seed, epoch, inputs[sample])
        return
    for i in range(len(inputs) // samples):
        ints[i] = inputs[i * samples + sample]


@helper
def play(tape: np.ndarray, floats: np.ndarray) -> None:
    """Each row is an operation, the register of its result, and those of three operands."""
    ints = view_as(floats, np.int32)
    for row in range(len(tape)):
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

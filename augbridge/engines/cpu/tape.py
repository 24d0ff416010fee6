"""A list of scalar instructions that works out one sample's numbers.

Registers are 32 bits wide, and each instruction knows whether they hold floats or integers. A truth value
is the float 0 or 1.
"""

import math

import numpy as np

from augbridge.engines.cpu.compiling import helper
from augbridge.engines.cpu.memory import view_as

XOR, AND, OR, SHIFT_RIGHT, MULTIPLY_INTS, TO_INT = range(6)
TO_FLOAT, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS, AT_MOST, EQUAL, WHERE = range(6, 17)
FLOOR, SQRT, EXP, LOG, SIN, COS = range(17, 23)
SHARED_INPUTS = 2
"""The first registers hold the seed and the epoch. The sample's own inputs follow."""


@helper
def load_inputs(
    floats: np.ndarray, seed: int, epoch: int, inputs: np.ndarray, sample: int, samples: int
) -> None:
    """`inputs` has the first input of every sample, then the second, and so on, with any 32 bits as int32."""
    ints = view_as(floats, np.int32)
    ints[0], ints[1] = seed, epoch
    for i in range(len(inputs) // samples):
        ints[SHARED_INPUTS + i] = inputs[i * samples + sample]


@helper
def play(tape: np.ndarray, floats: np.ndarray) -> None:
    """Each row is an operation, the register of its result, and those of three operands."""
    ints = view_as(floats, np.int32)
    for row in range(len(tape)):
        operation, result, first, second = tape[row, 0], tape[row, 1], tape[row, 2], tape[row, 3]
        a, b = floats[first], floats[second]
        if operation == XOR:
            ints[result] = ints[first] ^ ints[second]
        elif operation == AND:
            ints[result] = ints[first] & ints[second]
        elif operation == OR:
            ints[result] = ints[first] | ints[second]
        elif operation == SHIFT_RIGHT:
            ints[result] = ints[first] >> ints[second]
        elif operation == MULTIPLY_INTS:
            ints[result] = ints[first] * ints[second]
        elif operation == TO_INT:
            ints[result] = int(a)
        elif operation == TO_FLOAT:
            floats[result] = ints[first]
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

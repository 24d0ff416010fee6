"""Drawn values as NumPy arrays, from a tape. That is many times quicker than lowering with NumPy."""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np
from numba import types

from augbridge.core.arrays import Size
from augbridge.core.draws import Draws, Samples
from augbridge.core.primitives import Primitive
from augbridge.engines.cpu.compiling import for_python
from augbridge.engines.cpu.trace.symbols import HEIGHT, WIDTH, Symbol, TracedDraws, inputs_of, record
from augbridge.engines.cpu.trace.tape import Inputs, Recording, load_sample, load_size, play

_Result = TypeVar("_Result")
_Filler = Callable[[np.ndarray], Any]

RECORDING_TYPES = (
    *(types.uint32[:, ::1], types.float32[::1], types.float64[::1], types.uint32[::1]),
    *(types.intp, types.intp),
)
INPUT_TYPES = types.intp, types.intp, types.intp, types.int32[::1]


class Replay(Generic[_Result]):
    """Gives `function(draws, height, width)`, which may hold values in primitives, tuples and lists."""

    def __init__(self, function: Callable[[Draws, Size, Size], _Result]) -> None:
        draws, symbols = TracedDraws(), list[Symbol]()
        result = function(draws, HEIGHT, WIDTH)
        self._function, self._fill = function, _filler(result, symbols) or (lambda values: result)
        self._count = len(symbols)
        self._recording = record([*symbols, *draws.xp.requirements])

    def __call__(self, samples: Samples, height: Size = 1, width: Size = 1) -> _Result:
        """The sizes are ints, or one of each a sample."""
        values = values_of(self._recording, inputs_of(samples), len(samples.index), height, width)
        if len(values) > self._count and not values[self._count :].all():
            # NumPy raises the op's own error.
            return self._function(samples.draws(), height, width)
        return self._fill(values)


def values_of(recording: Recording, inputs: Inputs, count: int, height: Size, width: Size) -> np.ndarray:
    """A row for each output of the recording, with a column for each of `count` samples."""
    tape, registers, doubles, outputs, *rows = recording
    values, sizes = np.empty((len(outputs), count), np.float32), np.empty((2, count), np.intp)
    sizes[0], sizes[1] = height, width
    _player()(tape, registers.copy(), doubles.copy(), outputs, *rows, *inputs, sizes, values)
    return values


def _filler(tree: Any, symbols: list[Symbol]) -> _Filler | None:
    """A function that copies `tree` with a row of values in place of each symbol, or None if it has none.

    The symbols are appended to `symbols`, in the order of the rows.
    """
    if isinstance(tree, Symbol):
        symbols.append(tree)
        return itemgetter(len(symbols) - 1)
    if not isinstance(tree, tuple | list | Primitive):
        return None
    has_fields = isinstance(tree, Primitive)
    parts: Any = vars(tree) if isinstance(tree, Primitive) else list(tree)
    keys = parts if has_fields else range(len(parts))
    fillers = [(key, fill) for key in keys if (fill := _filler(parts[key], symbols))]
    kind: Any = type(tree)
    make = (lambda fields: kind(**fields)) if has_fields else getattr(kind, "_make", kind)

    def fill_parts(values: np.ndarray) -> Any:
        filled = parts.copy()
        for key, fill in fillers:
            filled[key] = fill(values)
        return make(filled)

    return fill_parts if fillers else None


def _play_each(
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
    sizes: np.ndarray,
    values: np.ndarray,
) -> None:
    samples = values.shape[1]
    for sample in range(samples):
        load_size(tape, size_rows, doubles, registers, sizes[0, sample], sizes[1, sample])
        load_sample(registers, seed, epoch, first, numbers, sample, samples)
        play(tape, size_rows, len(tape), registers)
        for i in range(len(outputs)):
            values[i, sample] = registers[outputs[i]]


@cache
def _player() -> Any:
    signature = types.void(*RECORDING_TYPES, *INPUT_TYPES, types.intp[:, ::1], types.float32[:, ::1])
    return for_python(_play_each, signature).get_overload(signature)

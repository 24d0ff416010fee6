"""Drawn values as NumPy arrays, from a tape. That is many times quicker than lowering with NumPy."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np
from numba import types

from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws, Samples
from augbridge.core.primitives import Primitive, Program
from augbridge.engines.cpu.compiling import for_python
from augbridge.engines.cpu.trace.symbols import SHAPES_KEPT, Recording, Symbol, inputs_of, record, trace
from augbridge.engines.cpu.trace.tape import load_inputs, play

_Result = TypeVar("_Result")
_Filler = Callable[[np.ndarray], Any]


class Replay(Generic[_Result]):
    """Gives `function(xp, primitives)` of a program's primitives, which may hold them in tuples and lists."""

    def __init__(self, program: Program, function: Callable[[Any, list[Primitive]], _Result]) -> None:
        self._program, self._function = program, function
        self._traced = lru_cache(SHAPES_KEPT)(self._trace)

    def __call__(self, samples: Samples, shape: tuple[int, ...]) -> _Result:
        if not (traced := self._traced(shape)):
            return self._lower(Draws(NUMPY, samples.keys()), shape)
        (tape, registers, outputs), fill = traced
        values = np.empty((len(outputs), len(samples.index)), np.float32)
        _player()(tape, registers.copy(), outputs, *inputs_of(samples), values)
        return fill(values)

    def _lower(self, draws: Draws, shape: tuple[int, ...]) -> _Result:
        return self._function(draws.xp, self._program.lower(draws, *shape))

    def _trace(self, shape: tuple[int, ...]) -> tuple[Recording, _Filler] | None:
        def recorded(draws: Draws) -> tuple[Recording, _Filler]:
            symbols: list[Symbol] = []
            result = self._lower(draws, shape)
            fill = _filler(result, symbols)
            return record(symbols), fill or (lambda values: result)

        return trace(self._program, recorded)


def _filler(tree: Any, symbols: list[Symbol]) -> _Filler | None:
    """Lists the tree's symbols, if it has any, and gives what copies it with a row of values for each."""
    if isinstance(tree, Symbol):
        symbols.append(tree)
        return itemgetter(len(symbols) - 1)
    if not (isinstance(tree, tuple | list) or is_dataclass(tree)):
        return None
    parts: Any = vars(tree) if is_dataclass(tree) else list(tree)
    keys = parts if is_dataclass(tree) else range(len(parts))
    fillers = [(key, fill) for key in keys if (fill := _filler(parts[key], symbols))]
    kind: Any = type(tree)
    make = (lambda fields: kind(**fields)) if is_dataclass(tree) else getattr(kind, "_make", kind)

    def fill_parts(values: np.ndarray) -> Any:
        filled = parts.copy()
        for key, fill in fillers:
            filled[key] = fill(values)
        return make(filled)

    return fill_parts if fillers else None


def _play_each(
    tape: np.ndarray,
    registers: np.ndarray,
    outputs: np.ndarray,
    inputs: np.ndarray,
    seed: int,
    epoch: int,
    values: np.ndarray,
) -> None:
    for sample in range(len(inputs)):
        load_inputs(registers, seed, epoch, inputs, sample, len(inputs))
        play(tape, registers)
        for i in range(len(outputs)):
            values[i, sample] = registers[outputs[i]]


@cache
def _player() -> Any:
    recording = types.uint32[:, ::1], types.float32[::1], types.uint32[::1]
    signature = types.void(*recording, types.int32[::1], types.intp, types.intp, types.float32[:, ::1])
    return for_python(_play_each, signature).get_overload(signature)

"""Runs array code on boxes as a tape, a vector of boxes at a time.

Cutting an outline takes hundreds of NumPy calls on tiny arrays. Here the same code runs once, on the symbols
of one box. Every number is an input, so a tape serves all images and draws.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import types

from augbridge.core.arrays import Array, Namespace
from augbridge.engines.cpu.compiling import for_python
from augbridge.engines.cpu.simd.lanes import LANES, broadcast, floor, maximum, minimum, where
from augbridge.engines.cpu.simd.memory import load, part, store, view_as
from augbridge.engines.cpu.trace.symbols import Symbol, Tracer, record
from augbridge.engines.cpu.trace.tape import (
    ADD,
    AND,
    AT_MOST,
    DIVIDE,
    EQUAL,
    FLOOR,
    LESS,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    OR,
    SUBTRACT,
    WHERE,
    Recording,
)

_TAPES_KEPT = 256
# A tuple of its own, which `is` tells from the shape of an array with one column.
_PER_SAMPLE = tuple([1])  # noqa: C409
_TRACER = Tracer()


class _Symbols(np.ndarray):
    """An array of symbols. Unlike in other arrays of objects, comparisons give symbols too."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        plain = [np.asarray(operand, object) for operand in operands]
        if method == "reduce":
            return ufunc.reduce(*plain, **options).view(_Symbols)
        return ufunc(*plain, out=np.empty(np.broadcast(*plain).shape, object), dtype=object).view(_Symbols)


def _elementwise(function: Callable[..., Any], operands: int) -> Any:
    return np.frompyfunc(function, operands, 1)


class _SymbolArrays(Namespace):
    where = _elementwise(_TRACER.where, 3)
    minimum = _elementwise(_TRACER.minimum, 2)
    maximum = _elementwise(_TRACER.maximum, 2)
    floor = _elementwise(_TRACER.floor, 1)

    def floats(self, x: Any) -> Array:
        return x

    def concatenate(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis).view(_Symbols)

    def reshape(self, x: Array, shape: Sequence[Any]) -> Array:
        return np.asarray(x, object).reshape(shape).view(_Symbols)

    def least(self, x: Array, axis: int) -> Array:
        return self.minimum.reduce(x, axis)

    def most(self, x: Array, axis: int) -> Array:
        return self.maximum.reduce(x, axis)


class _Traced(NamedTuple):
    recording: Recording
    inputs: int
    results: list[tuple[slice, tuple[int, ...]]]
    """The outputs of each result, and its shape for one box."""


def run(function: Callable[..., tuple[Array, ...]], arguments: Sequence[Any]) -> tuple[Array, ...]:
    """See `Namespace.box_by_box`."""
    kinds = [
        each
        if type(each) is str
        else _PER_SAMPLE
        if (axes := getattr(each, "ndim", 0)) == 1
        else each.shape[2:]
        if axes
        else None
        for each in arguments
    ]
    (instructions, registers, _, outputs, *_), count, results = _trace(function, tuple(kinds))
    boxes, column = arguments[0].shape[:2], 0
    inputs = np.empty((*boxes, count), np.float32)
    by_column = inputs.T
    for argument, kind in zip(arguments, kinds, strict=True):
        if kind is None or kind is _PER_SAMPLE:
            by_column[column] = argument
            column += 1
        elif kind == ():
            inputs[:, :, column] = argument
            column += 1
        elif type(kind) is tuple:
            size = math.prod(kind)
            inputs[:, :, column : column + size] = argument.reshape(*argument.shape[:2], size)
            column += size
    values = np.empty((*boxes, len(outputs)), np.float32)
    _player()(instructions, registers, outputs, inputs, values, np.empty((len(registers), LANES), np.float32))
    return tuple(
        [np.ascontiguousarray(values[:, :, place]).reshape(*boxes, *shape) for place, shape in results]
    )


@lru_cache(_TAPES_KEPT)
def _trace(function: Callable[..., tuple[Array, ...]], kinds: tuple[Any, ...]) -> _Traced:
    """A kind is a text, an array's shape for one box, or None for a number."""

    def symbols(shape: tuple[int, ...]) -> _Symbols:
        return (
            np.fromiter((Symbol(is_drawn=True) for _ in range(math.prod(shape))), object)
            .reshape(shape)
            .view(_Symbols)
        )

    arguments = [
        kind if type(kind) is str else symbols(() if kind is None else (1, 1, *kind)) for kind in kinds
    ]
    inputs = [symbol for each in arguments if isinstance(each, _Symbols) for symbol in each.flat]
    results = function(_SymbolArrays(), *arguments)
    recording = record([value for result in results for value in result.flat], inputs=inputs)
    places = (slice(*ends) for ends in pairwise(accumulate((result.size for result in results), initial=0)))
    return _Traced(
        recording, len(inputs), [*zip(places, (result.shape[2:] for result in results), strict=True)]
    )


def _play_on_boxes(
    instructions: np.ndarray,
    constants: np.ndarray,
    outputs: np.ndarray,
    inputs: np.ndarray,
    values: np.ndarray,
    registers: np.ndarray,
) -> None:
    """`tape.play` on vectors, for the operations that `_SymbolArrays` has."""
    boxes = inputs.shape[0] * inputs.shape[1]
    given, found = (
        part(view_as(inputs, np.float32), 0, boxes, inputs.shape[2]),
        part(view_as(values, np.float32), 0, boxes, len(outputs)),
    )
    for i in range(len(constants)):
        store(registers, i, 0, broadcast(constants[i]))
    for first in range(0, boxes, LANES):
        lanes = range(minimum(boxes - first, LANES))
        for lane in lanes:
            for i in range(inputs.shape[2]):
                registers[i, lane] = given[first + lane, i]
        for row in range(len(instructions)):
            operation = instructions[row, 0]
            a, b = load(registers, instructions[row, 2], 0), load(registers, instructions[row, 3], 0)
            if operation == WHERE:
                a = where(load(registers, instructions[row, 4], 0) == 0, b, a)
            elif operation == ADD:
                a += b
            elif operation == SUBTRACT:
                a -= b
            elif (operation == MULTIPLY) | (operation == AND):
                a *= b
            elif operation == DIVIDE:
                a /= b
            elif operation == MINIMUM:
                a = minimum(a, b)
            elif (operation == MAXIMUM) | (operation == OR):
                a = maximum(a, b)
            elif operation == LESS:
                a = where(a < b, 1, 0)
            elif operation == AT_MOST:
                a = where(a <= b, 1, 0)
            elif operation == EQUAL:
                a = where(a == b, 1, 0)
            elif operation == FLOOR:
                a = floor(a)
            store(registers, instructions[row, 1], 0, a)
        for lane in lanes:
            for i in range(len(outputs)):
                found[first + lane, i] = registers[outputs[i], lane]


@cache
def _player() -> Any:
    recording, by_box = (
        (types.uint32[:, ::1], types.float32[::1], types.uint32[::1]),
        types.float32[:, :, ::1],
    )
    signature = types.void(*recording, by_box, by_box, types.float32[:, ::1])
    return for_python(_play_on_boxes, signature).get_overload(signature)

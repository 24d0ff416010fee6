"""Records drawing and lowering as a tape, once for each image shape.

NumPy takes hundreds of microseconds a call for the same arithmetic, and the tape about one a sample.
Whatever the tape cannot say raises `TypeError`.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from augbridge.core.arrays import Array, Namespace, Value
from augbridge.core.draws import Draws, Samples, derive_seed, sample_keys, slot_keys, units
from augbridge.core.primitives import Program
from augbridge.engines.cpu import tape

SHAPES_KEPT = 256
_Traced = TypeVar("_Traced")
_serials = count()


def _operator(operation: int, *, swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", other: Value) -> "Symbol":
        return _on_floats(operation, other, self) if swapped else _on_floats(operation, self, other)

    return method


class Symbol:
    """A number that each sample has its own of: an input, or the result of an operation."""

    __slots__ = ("is_int", "operands", "operation", "serial")
    __array_ufunc__ = None

    def __init__(
        self, operation: int | None = None, operands: Sequence[Any] = (), is_int: bool = False
    ) -> None:
        self.operation, self.operands, self.is_int = operation, operands, is_int
        self.serial = next(_serials)

    __add__ = __radd__ = _operator(tape.ADD)
    __sub__, __rsub__ = _operator(tape.SUBTRACT), _operator(tape.SUBTRACT, swapped=True)
    __truediv__, __rtruediv__ = _operator(tape.DIVIDE), _operator(tape.DIVIDE, swapped=True)
    __lt__, __gt__ = _operator(tape.LESS), _operator(tape.LESS, swapped=True)
    __le__, __ge__ = _operator(tape.AT_MOST), _operator(tape.AT_MOST, swapped=True)
    __and__ = __rand__ = _operator(tape.AND)
    __or__ = __ror__ = _operator(tape.OR)
    __eq__ = _operator(tape.EQUAL)

    def __mul__(self, other: Value) -> "Symbol":
        if self.is_int:
            return _on_ints(tape.MULTIPLY_INTS, self, other)
        return _on_floats(tape.MULTIPLY, self, other)

    __rmul__ = __mul__

    def __ne__(self, other: Value) -> Any:
        return 1.0 - _on_floats(tape.EQUAL, self, other)

    def __invert__(self) -> "Symbol":
        return _on_floats(tape.EQUAL, self, 0.0)

    def __floordiv__(self, other: Value) -> "Symbol":
        return _on_floats(tape.FLOOR, self / other)

    def __mod__(self, other: Value) -> "Symbol":
        return self - self // other * other

    def __neg__(self) -> "Symbol":
        return self * -1

    def __abs__(self) -> "Symbol":
        return _on_floats(tape.MAXIMUM, self, -self)

    def __bool__(self) -> NoReturn:
        raise TypeError("A symbol has no value yet.")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A symbol has no value yet.")


def _on_floats(operation: int, *operands: Value) -> Symbol:
    return Symbol(operation, [*map(_as_float, operands)])


def _as_float(value: Value) -> Symbol | float:
    if not isinstance(value, Symbol):
        return float(value)
    if value.is_int:
        raise TypeError("The tape does not mix integers into float arithmetic.")
    return value


def _on_ints(operation: int, *operands: Any) -> Symbol:
    return Symbol(operation, [*map(_as_int, operands)], is_int=True)


def _as_int(value: Any) -> Symbol | int:
    if not isinstance(value, Symbol):
        return operator.index(value)
    if not value.is_int:
        raise TypeError("The tape does not mix floats into integer arithmetic.")
    return value


def _function(plain: Callable[..., Any], record: Callable[..., Symbol], operation: int) -> Any:
    def method(self: Namespace, *operands: Any) -> Any:
        return record(operation, *operands) if Symbol in map(type, operands) else plain(self, *operands)

    return method


class Tracer(Namespace):
    minimum = _function(Namespace.minimum, _on_floats, tape.MINIMUM)
    maximum = _function(Namespace.maximum, _on_floats, tape.MAXIMUM)
    floor = _function(Namespace.floor, _on_floats, tape.FLOOR)
    sqrt = _function(Namespace.sqrt, _on_floats, tape.SQRT)
    exp = _function(Namespace.exp, _on_floats, tape.EXP)
    log = _function(Namespace.log, _on_floats, tape.LOG)
    sin = _function(Namespace.sin, _on_floats, tape.SIN)
    cos = _function(Namespace.cos, _on_floats, tape.COS)
    xor = _function(Namespace.xor, _on_ints, tape.XOR)
    bit_and = _function(Namespace.bit_and, _on_ints, tape.AND)
    shift_right = _function(Namespace.shift_right, _on_ints, tape.SHIFT_RIGHT)

    def floats(self, x: Any) -> Array:
        if isinstance(x, Symbol):
            return Symbol(tape.TO_FLOAT, [x]) if x.is_int else x
        return super().floats(x)

    def ints(self, x: Any) -> Array:
        if isinstance(x, Symbol):
            return x if x.is_int else Symbol(tape.TO_INT, [x], is_int=True)
        return x if type(x) is int else super().ints(x)

    def where(self, condition: Array, a: Value, b: Value) -> Array:
        return _on_floats(tape.WHERE, a, b, condition)


TRACER = Tracer()


_INPUTS = [Symbol(is_int=True) for _ in range(3)]
"""The derived seed, the epoch and the sample's index."""
_KEY = sample_keys(TRACER, *_INPUTS)


class TracedDraws(Draws):
    def __init__(self) -> None:
        super().__init__(TRACER, _KEY)

    def unit(self) -> Array:
        self._slot += 1
        return _unit(self._slot - 1)


@cache
def _unit(slot: int) -> Symbol:
    return units(TRACER, _KEY, int(slot_keys(slot, 1)[0]))


def inputs_of(samples: Samples) -> tuple[np.ndarray, int, int]:
    """The indices, the seed and the epoch, as a recording takes them."""
    return samples.index.astype(np.int32), _derived(samples.seed), samples.epoch


_derived = lru_cache(derive_seed)


def trace(program: Program, function: Callable[[Draws], _Traced]) -> _Traced | None:
    """What `function` makes of traced draws, or None if only NumPy can lower the program."""
    try:
        return None if program.draws_per_batch else function(TracedDraws())
    except (TypeError, AttributeError):
        # A user's op may treat its draws as NumPy arrays. If it is simply wrong, it fails there again.
        return None


class Recording(NamedTuple):
    tape: np.ndarray
    registers: np.ndarray
    """Their contents at the start: room for the inputs first, and the constants in place."""
    outputs: np.ndarray
    """The register of each value that was asked for."""


def as_given(size: int) -> Recording:
    """The recording whose values are its inputs."""
    end = tape.SHARED_INPUTS + size
    outputs = np.arange(tape.SHARED_INPUTS, end, dtype=np.uint32)
    return Recording(np.empty((0, 5), np.uint32), np.zeros(end, np.float32), outputs)


def record(values: Sequence[Value], inputs: Sequence[Symbol] = _INPUTS) -> Recording:
    """The instructions that lead from `inputs`, the oldest symbols, to `values`, and no others."""
    wanted = [_as_float(value) for value in values]
    # A stack, because a long spec makes chains deeper than Python may recurse.
    pending, needed = list(wanted), {id(symbol): symbol for symbol in inputs}
    constants: list[Any] = []
    while pending:
        value = pending.pop()
        if id(value) not in needed:
            needed[id(value)] = value
            if type(value) is Symbol:
                pending += value.operands
            else:
                constants.append(value)
    # A symbol is younger than its operands.
    symbols = sorted((value for value in needed.values() if type(value) is Symbol), key=attrgetter("serial"))
    place = {id(value): register for register, value in enumerate([*symbols, *constants])}
    rows = [
        [symbol.operation, register, *[place[id(operand)] for operand in symbol.operands], 0, 0][:5]
        for register, symbol in enumerate(symbols[len(inputs) :], len(inputs))
    ]
    registers = np.array([0.0] * len(symbols) + constants, np.float32)
    ints = [value for value in constants if type(value) is int]
    registers.view(np.int32)[[place[id(value)] for value in ints]] = ints
    outputs = np.array([place[id(value)] for value in wanted], np.uint32)
    return Recording(np.array(rows, np.uint32).reshape(-1, 5), registers, outputs)

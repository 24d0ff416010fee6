"""Records drawing and lowering as a tape, once for each image shape.

NumPy takes hundreds of microseconds a call for the same arithmetic, and the tape about one a sample.
Whatever the tape cannot say raises `TypeError`.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from augbridge.core.arrays import Array, Namespace, Value
from augbridge.core.draws import Draws, Samples, derive_seed, slot_keys
from augbridge.core.primitives import Program
from augbridge.engines.cpu.trace import tape

SHAPES_KEPT = 256
_Traced = TypeVar("_Traced")
_serials = count()


def _operator(operation: int, *, swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", other: Value) -> "Symbol":
        other = _as_float(other)
        return Symbol(operation, (other, self) if swapped else (self, other))

    return method


class Symbol:
    """A number that each sample has its own of: an input, or the result of an operation."""

    __slots__ = ("operands", "operation", "serial")
    __array_ufunc__ = None

    def __init__(self, operation: int | None = None, operands: Sequence[Any] = ()) -> None:
        self.operation, self.operands, self.serial = operation, operands, next(_serials)

    __mul__ = __rmul__ = _operator(tape.MULTIPLY)
    __add__ = __radd__ = _operator(tape.ADD)
    __sub__, __rsub__ = _operator(tape.SUBTRACT), _operator(tape.SUBTRACT, swapped=True)
    __truediv__, __rtruediv__ = _operator(tape.DIVIDE), _operator(tape.DIVIDE, swapped=True)
    __lt__, __gt__ = _operator(tape.LESS), _operator(tape.LESS, swapped=True)
    __le__, __ge__ = _operator(tape.AT_MOST), _operator(tape.AT_MOST, swapped=True)
    __and__ = __rand__ = _operator(tape.AND)
    __or__ = __ror__ = _operator(tape.OR)
    __eq__ = _operator(tape.EQUAL)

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
    return value if type(value) is Symbol else float(value)


def _function(plain: Callable[..., Any], operation: int) -> Any:
    def method(self: Namespace, *operands: Any) -> Any:
        return _on_floats(operation, *operands) if Symbol in map(type, operands) else plain(self, *operands)

    return method


class Tracer(Namespace):
    minimum = _function(Namespace.minimum, tape.MINIMUM)
    maximum = _function(Namespace.maximum, tape.MAXIMUM)
    floor = _function(Namespace.floor, tape.FLOOR)
    sqrt = _function(Namespace.sqrt, tape.SQRT)
    exp = _function(Namespace.exp, tape.EXP)
    log = _function(Namespace.log, tape.LOG)
    sin = _function(Namespace.sin, tape.SIN)
    cos = _function(Namespace.cos, tape.COS)

    def floats(self, x: Any) -> Array:
        return x if isinstance(x, Symbol) else super().floats(x)

    def where(self, condition: Array, a: Value, b: Value) -> Array:
        return _on_floats(tape.WHERE, a, b, condition)


TRACER = Tracer()
_KEY = Symbol()


class TracedDraws(Draws):
    def __init__(self) -> None:
        super().__init__(TRACER, _KEY)

    def unit(self) -> Array:
        self._slot += 1
        return _unit(self._slot - 1)


@cache
def _unit(slot: int) -> Symbol:
    return Symbol(tape.UNIT, (_KEY, int(slot_keys(slot, 1)[0])))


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
    return Recording(
        np.empty((0, 5), np.uint32), np.zeros(size, np.float32), np.arange(size, dtype=np.uint32)
    )


def record(values: Sequence[Value], inputs: Sequence[Symbol] = (_KEY,)) -> Recording:
    """The instructions that lead from `inputs`, the oldest symbols, to `values`, and no others."""
    wanted = [_as_float(value) for value in values]
    # A stack, because a long spec makes chains deeper than Python may recurse.
    pending = list(wanted)
    needed: dict[int, Any] = {id(symbol): symbol for symbol in inputs}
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

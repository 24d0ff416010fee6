"""Records drawing and lowering as a tape, with the image's height and width among its inputs.

NumPy takes hundreds of microseconds a call for the same arithmetic, and the tape about one a sample.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value
from augbridge.core.draws import Draws, Samples, derive_seed, slot_keys
from augbridge.engines.cpu.trace import tape
from augbridge.engines.cpu.trace.tape import Inputs, Recording

_serials = count()
_INT32 = np.dtype(np.int32)
_NO_VALUE = "a draw, a height or a width has no value while it is traced"


def _operator(operation: int, *, swapped: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", other: Value) -> "Symbol":
        other = _as_float(other)
        return Symbol(operation, (other, self) if swapped else (self, other))

    return method


class Symbol:
    """A number that is not known yet: an input, or the result of an operation."""

    __slots__ = ("is_drawn", "operands", "operation", "serial")
    __array_ufunc__ = None

    def __init__(
        self, operation: int | None = None, operands: Sequence[Any] = (), is_drawn: bool = False
    ) -> None:
        self.operation, self.operands, self.serial = operation, operands, next(_serials)
        # One that is not drawn depends on the image's size alone.
        self.is_drawn: bool = is_drawn or any(type(each) is Symbol and each.is_drawn for each in operands)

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
        raise TypeError(_NO_VALUE)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_NO_VALUE)


def _on_floats(operation: int, *operands: Value) -> Symbol:
    return Symbol(operation, [*map(_as_float, operands)])


def _as_float(value: Value) -> Symbol | float:
    return value if type(value) is Symbol else float(value)


def _function(plain: Callable[..., Any], operation: int) -> Any:
    def method(self: Namespace, *operands: Any) -> Any:
        return _on_floats(operation, *operands) if Symbol in map(type, operands) else plain(self, *operands)

    return method


class Tracer(Namespace):
    def __init__(self) -> None:
        self.requirements: list[Symbol] = []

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

    def size(self, x: Value) -> Size:
        return x if isinstance(x, Symbol) else super().size(x)

    def require(self, condition: Any, message: str) -> None:
        if isinstance(condition, Symbol):
            self.requirements.append(condition)
        else:
            super().require(condition, message)


_KEY, _FIRST_KEY, HEIGHT, WIDTH = Symbol(is_drawn=True), Symbol(is_drawn=True), Symbol(), Symbol()


class TracedDraws(Draws):
    xp: Tracer

    def __init__(self) -> None:
        super().__init__(Tracer(), _KEY)

    def unit(self) -> Array:
        return self._unit_of(_KEY)

    def unit_for_batch(self) -> Array:
        return self._unit_of(_FIRST_KEY)

    def _unit_of(self, key: Symbol) -> Symbol:
        self._slot += 1
        return Symbol(tape.UNIT, (key, _slot_key(self._slot - 1)))


@cache
def _slot_key(slot: int) -> int:
    return int(slot_keys(slot, 1)[0])


def inputs_of(samples: Samples) -> Inputs:
    seed = tape.KEYS_GIVEN if samples.seed is None else _derived(samples.seed)
    return seed, samples.epoch, samples.first_index, np.ascontiguousarray(samples.index, _INT32)


_derived = lru_cache(derive_seed)


def as_given(size: int) -> Recording:
    """The recording whose values are its inputs."""
    registers, outputs = np.zeros(tape.GIVEN + size), np.arange(size, dtype=np.uint32) + tape.GIVEN
    return Recording(np.empty((0, 5), np.uint32), registers.astype(np.float32), registers, outputs, 0, 0)


def record(
    values: Sequence[Value], early: int = 0, inputs: Sequence[Symbol] = (_KEY, _FIRST_KEY, HEIGHT, WIDTH)
) -> Recording:
    """The instructions that lead from `inputs` to `values`, and no others. The first `early` come first."""
    wanted, seen = [_as_float(value) for value in values], set(map(id, inputs))
    first, rest = _steps_to(wanted[:early], seen), _steps_to(wanted[early:], seen)
    of_size = sorted((symbol for symbol in (*first, *rest) if not symbol.is_drawn), key=attrgetter("serial"))
    places = {id(symbol): register for register, symbol in enumerate(inputs)}
    # What each register holds: an input, a constant or an instruction. Equal ones share a register.
    contents: dict[tuple[Any, ...], int] = {("input", register): register for register in places.values()}
    rows: list[list[Any]] = []

    def place(value: Any) -> int:
        return (
            places[id(value)]
            if type(value) is Symbol
            else contents.setdefault((type(value), value), len(contents))
        )

    def write(symbols: Iterable[Symbol]) -> int:
        for symbol in symbols:
            instruction = symbol.operation, *map(place, symbol.operands)
            if instruction not in contents:
                contents[instruction] = len(contents)
                rows.append([instruction[0], contents[instruction], *instruction[1:], 0, 0][:5])
            places[id(symbol)] = contents[instruction]
        return len(rows)

    size_rows = write(of_size)
    early_rows = write(symbol for symbol in first if symbol.is_drawn)
    write(symbol for symbol in rest if symbol.is_drawn)
    outputs = np.array([place(value) for value in wanted], np.uint32)
    doubles = np.array([held[1] if held[0] in (int, float) else 0.0 for held in contents], np.float64)
    with np.errstate(over="ignore"):
        registers = doubles.astype(np.float32)
    keys = [register for held, register in contents.items() if held[0] is int]
    registers.view(np.int32)[keys] = doubles[keys]
    return Recording(
        np.array(rows, np.uint32).reshape(-1, 5), registers, doubles, outputs, size_rows, early_rows
    )


def _steps_to(values: Sequence[Any], seen: set[int]) -> list[Symbol]:
    """The operations that `values` need, but for those `seen` already, in an order that works."""
    # A stack, because a long spec makes chains deeper than Python may recurse.
    pending, found = list(values), []
    while pending:
        value = pending.pop()
        if type(value) is Symbol and id(value) not in seen:
            seen.add(id(value))
            pending += value.operands
            found.append(value)
    # A symbol is made after its operands.
    return sorted(found, key=attrgetter("serial"))

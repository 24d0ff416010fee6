"""Vectors of eight numbers for Numba, with the usual operators. A scalar operand is broadcast.

They are plain LLVM vectors, so each CPU runs them with the instructions that it has.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from augbridge.engines.cpu.numba_internals import AbstractTemplate, cgutils, infer_global

LANES = 8
I32 = ir.IntType(32)
FLOAT_VECTOR, INT_VECTOR = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(I32, LANES)


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


FLOATS, INTS, MASK = Lanes(types.float32), Lanes(types.int32), Lanes(types.boolean)


class Operand(NamedTuple):
    value: Any
    type: Any


class Code(NamedTuple):
    """Where an instruction emits its LLVM."""

    context: Any
    builder: Any
    result: Any

    def cast(self, operand: Operand, to: Any) -> Any:
        if operand.type == to or not isinstance(to, Lanes):
            return self.context.cast(self.builder, *operand, to)
        empty = self.context.get_value_type(to)(None)
        first = self.builder.insert_element(empty, self.cast(operand, to.element), I32(0))
        return self.shuffle([0] * LANES, first)

    def shuffle(self, order: Iterable[int], first: Any, second: Any = None) -> Any:
        picks = list(order)
        return self.builder.shuffle_vector(first, second or first, ir.VectorType(I32, len(picks))(picks))

    def join(self, vectors: list[Any]) -> Any:
        """Concatenate a power of two of vectors."""
        if len(vectors) == 1:
            return vectors[0]
        low, high = self.join(vectors[: len(vectors) // 2]), self.join(vectors[len(vectors) // 2 :])
        return self.shuffle(range(2 * low.type.count), low, high)

    def llvm(self, name: str, argument: Any) -> Any:
        kind = ir.FunctionType(argument.type, [argument.type])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), [argument])


def instruction(result: Any, python: Any = None) -> Callable[[Any], Any]:
    """Turns `emit(code, *operands)` into a function for kernels, or into the `python` operator on lanes.

    `result` is a type, or a function from the operands' types to one.
    """

    def register(emit: Any) -> Any:
        class Typing(AbstractTemplate):
            key = python or emit

            def generic(self, operands: Any, keywords: Any) -> Any:
                if python and not any(isinstance(operand, Lanes) for operand in operands):
                    return None
                return (result if isinstance(result, types.Type) else result(*operands))(*operands)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            code = Code(context, builder, signature.return_type)
            return emit(code, *map(Operand, values, signature.args)) or context.get_dummy_value()

        infer_global(python or emit, types.Function(Typing))
        patterns = [(Lanes, types.Any), (types.Number, Lanes)] if python else [(types.VarArg(types.Any),)]
        for pattern in patterns:
            lower_builtin(python or emit, *pattern)(lower)
        return emit

    return register


def _common(*operands: Any) -> Any:
    """The type that arithmetic works in: that of the lanes, else float32 or a plain integer."""
    scalar = types.intp if all(isinstance(kind, types.Integer) for kind in operands) else types.float32
    return next((kind for kind in operands if isinstance(kind, Lanes)), scalar)


def _compare(code: Code, symbol: str, a: Any, b: Any) -> Any:
    whole = isinstance(getattr(a.type, "element", a.type), ir.IntType)
    return (code.builder.icmp_signed if whole else code.builder.fcmp_ordered)(symbol, a, b)


def pick(code: Code, symbol: str, a: Any, b: Any) -> Any:
    """The lesser or the greater; `b` if either is NaN."""
    return code.builder.select(_compare(code, symbol, a, b), a, b)


def _arithmetic(python: Any, name: str) -> None:
    @instruction(_common, python)
    def emit(code: Code, *operands: Operand) -> Any:
        a, b = (code.cast(operand, code.result) for operand in operands)
        if code.result == INTS:
            return getattr(code.builder, name)(a, b)
        return getattr(code.builder, f"f{name}")(a, b, flags=["contract"])


def _comparison(python: Any, symbol: str) -> None:
    @instruction(MASK, python)
    def emit(code: Code, a: Operand, b: Operand) -> Any:
        kind = _common(a.type, b.type)
        return _compare(code, symbol, code.cast(a, kind), code.cast(b, kind))


for _name, _python in {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv"}.items():
    _arithmetic(getattr(operator, _python), _name)
    _arithmetic(getattr(operator, f"i{_python}"), _name)
_arithmetic(operator.lshift, "shl")
_arithmetic(operator.rshift, "ashr")
_comparison(operator.lt, "<")
_comparison(operator.ge, ">=")
_comparison(operator.le, "<=")
_comparison(operator.eq, "==")


@instruction(_common)
def minimum(code: Code, a: Operand, b: Operand) -> Any:
    return pick(code, "<", code.cast(a, code.result), code.cast(b, code.result))


@instruction(_common)
def maximum(code: Code, a: Operand, b: Operand) -> Any:
    return pick(code, ">", code.cast(a, code.result), code.cast(b, code.result))


@instruction(_common)
def clip(code: Code, *operands: Operand) -> Any:
    """`clip(x, low, high)`. NaN stays NaN."""
    x, low, high = (code.cast(operand, code.result) for operand in operands)
    return pick(code, "<", high, pick(code, ">", low, x))


@instruction(_common)
def confine(code: Code, *operands: Operand) -> Any:
    """Like `clip`, but NaN becomes `low`, so the result is safe as an index."""
    x, low, high = (code.cast(operand, code.result) for operand in operands)
    return pick(code, "<", pick(code, ">", x, low), high)


@instruction(FLOATS)
def where(code: Code, mask: Operand, a: Operand, b: Operand) -> Any:
    return code.builder.select(mask.value, code.cast(a, FLOATS), code.cast(b, FLOATS))


@instruction(types.boolean)
def every(code: Code, mask: Operand) -> Any:
    bits = ir.IntType(LANES)
    return code.builder.icmp_signed("==", code.builder.bitcast(mask.value, bits), bits(-1))


@instruction(FLOATS)
def floor(code: Code, x: Operand) -> Any:
    return code.llvm(f"llvm.floor.v{LANES}f32", x.value)


@instruction(FLOATS)
def rounded(code: Code, x: Operand) -> Any:
    """Halves go to the even side."""
    return code.llvm(f"llvm.rint.v{LANES}f32", x.value)


@instruction(FLOATS)
def magnitude(code: Code, x: Operand) -> Any:
    return code.llvm(f"llvm.fabs.v{LANES}f32", x.value)


@instruction(FLOATS)
def backwards(code: Code, x: Operand) -> Any:
    return code.shuffle(reversed(range(LANES)), x.value)


@instruction(INTS)
def truncate(code: Code, x: Operand) -> Any:
    return code.builder.fptosi(x.value, INT_VECTOR)


@instruction(FLOATS)
def to_floats(code: Code, x: Operand) -> Any:
    return code.builder.sitofp(x.value, FLOAT_VECTOR)


@instruction(lambda x: INTS if x == FLOATS else FLOATS)
def reinterpret(code: Code, x: Operand) -> Any:
    """The same bits as integers if they were floats, and the other way round."""
    return code.builder.bitcast(x.value, INT_VECTOR if code.result == INTS else FLOAT_VECTOR)


@instruction(types.UniTuple(FLOATS, 2))
def unzip(code: Code, first: Operand, second: Operand) -> Any:
    """The even and the odd lanes of two vectors in a row."""
    halves = [code.shuffle(range(parity, 2 * LANES, 2), first.value, second.value) for parity in (0, 1)]
    return code.context.make_tuple(code.builder, code.result, halves)


@instruction(types.UniTuple(FLOATS, 2))
def interleave(code: Code, even: Operand, odd: Operand) -> Any:
    """Undoes `unzip`."""
    order = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    halves = [code.shuffle(order[start : start + LANES], even.value, odd.value) for start in (0, LANES)]
    return code.context.make_tuple(code.builder, code.result, halves)


@instruction(FLOATS)
def broadcast(code: Code, x: Operand) -> Any:
    return code.cast(x, FLOATS)


@instruction(FLOATS)
def ramp(code: Code) -> Any:
    """0, 1, 2 and so on."""
    return FLOAT_VECTOR([float(lane) for lane in range(LANES)])


@instruction(types.float64)
def total(code: Code, x: Operand) -> Any:
    result = ir.DoubleType()(0)
    for lane in range(LANES):
        term = code.builder.extract_element(x.value, I32(lane))
        result = code.builder.fadd(result, code.builder.fpext(term, result.type))
    return result


def _extreme(code: Code, symbol: str, vector: Any) -> Any:
    lanes = (code.builder.extract_element(vector, I32(lane)) for lane in range(LANES))
    return reduce(partial(pick, code, symbol), lanes)


@instruction(types.float32)
def least(code: Code, x: Operand) -> Any:
    return _extreme(code, "<", x.value)


@instruction(types.float32)
def greatest(code: Code, x: Operand) -> Any:
    return _extreme(code, ">", x.value)

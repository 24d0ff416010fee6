"""The hashes of `core.draws` for kernels. The same code runs here on values whose arithmetic emits LLVM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types

from augbridge.core.arrays import Namespace
from augbridge.core.draws import pixel_units, sample_keys, units
from augbridge.engines.cpu.simd.lanes import (
    FLOAT_VECTOR,
    FLOATS,
    I32,
    INT_VECTOR,
    INTS,
    LANES,
    Code,
    Operand,
    instruction,
)


@dataclass
class _Emitted:
    builder: Any
    value: Any

    def apply(self, name: str, other: Any) -> "_Emitted":
        kind = self.value.type
        operand = (
            other.value
            if isinstance(other, _Emitted)
            else kind([other] * LANES if isinstance(kind, ir.VectorType) else other)
        )
        return _Emitted(self.builder, getattr(self.builder, name)(self.value, operand))

    def __mul__(self, other: Any) -> "_Emitted":
        return self.apply("mul" if self.value.type in (I32, INT_VECTOR) else "fmul", other)

    def __add__(self, other: Any) -> "_Emitted":
        return self.apply("fadd", other)


class _Emitter(Namespace):
    def ints(self, x: Any) -> Any:
        return x

    def floats(self, x: _Emitted) -> _Emitted:
        return _Emitted(
            x.builder, x.builder.sitofp(x.value, ir.FloatType() if x.value.type == I32 else FLOAT_VECTOR)
        )

    def xor(self, a: _Emitted, b: Any) -> _Emitted:
        return a.apply("xor", b)

    def bit_and(self, a: _Emitted, b: Any) -> _Emitted:
        return a.apply("and_", b)

    def shift_right(self, a: _Emitted, bits: Any) -> _Emitted:
        return a.apply("ashr", bits)


def _for_kernels(function: Callable[..., Any], takes: Any, gives: Any) -> Any:
    @instruction(gives)
    def emit(code: Code, *operands: Operand) -> Any:
        return function(_Emitter(), *(_Emitted(code.builder, code.cast(x, takes)) for x in operands)).value

    return emit


sample_key = _for_kernels(sample_keys, types.int32, types.int32)
unit = _for_kernels(units, types.int32, types.float32)
units_at = _for_kernels(pixel_units, INTS, FLOATS)

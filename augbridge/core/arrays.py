"""The few array functions that drawing and lowering need, so that both are written once.

`Namespace` is the NumPy instance. The graph engine derives one for `keras.ops` and one for TensorFlow.
"""

from typing import Any, TypeAlias

import numpy as np

from augbridge.core.errors import DataError

Array: TypeAlias = Any
"""An array or tensor of the namespace in use."""
Value: TypeAlias = Any
"""A Python float that all samples share, or float32 data that broadcasts to one number a sample."""
Size: TypeAlias = Any
"""An int; an int32 scalar tensor when only a running graph knows it; None when nothing does."""


def is_constant(value: Value) -> bool:
    return type(value) in (int, float)


class Namespace:
    """Array functions. Every argument may also be a Python number."""

    def floats(self, x: Any) -> Array:
        """Convert to float32."""
        return np.asarray(x, np.float32)

    def ints(self, x: Any) -> Array:
        """Convert to int32, truncating."""
        return np.asarray(x).astype(np.int32)

    def size(self, x: Array) -> Size:
        """A scalar that holds a whole number, as the length of an axis."""
        return int(x)

    def require(self, condition: Any, message: str) -> None:
        """Fail unless a scalar condition on sizes holds."""
        if not condition:
            raise DataError(message)

    def where(self, condition: Array, a: Value, b: Value) -> Array:
        """Choose between two values. The result is float32."""
        return np.where(condition, self.floats(a), self.floats(b))

    def minimum(self, a: Value, b: Value) -> Array:
        return np.minimum(a, b)

    def maximum(self, a: Value, b: Value) -> Array:
        return np.maximum(a, b)

    def floor(self, x: Value) -> Array:
        return np.floor(x)

    def sqrt(self, x: Value) -> Array:
        return np.sqrt(x)

    def exp(self, x: Value) -> Array:
        return np.exp(x)

    def log(self, x: Value) -> Array:
        return np.log(x)

    def sin(self, x: Value) -> Array:
        return np.sin(x)

    def cos(self, x: Value) -> Array:
        return np.cos(x)

    def xor(self, a: Array, b: Array) -> Array:
        return a ^ b

    def bit_and(self, a: Array, b: Array) -> Array:
        return a & b

    def shift_right(self, a: Array, bits: Array) -> Array:
        return a >> bits

    def clip(self, x: Value, low: Value, high: Value) -> Array:
        return self.minimum(self.maximum(x, low), high)

    def length(self, size: Size) -> Value:
        """A size, ready for float arithmetic."""
        return float(size) if is_constant(size) else self.floats(size)

    def round(self, x: Value) -> Array:
        """Round halves up, which every framework does alike."""
        return self.floor(x + 0.5)


NUMPY = Namespace()

"""The few array functions that drawing, lowering and targets need, so that each is written once.

`Namespace` is the NumPy instance. The graph engine derives one for `keras.ops` and one for TensorFlow.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from augbridge.core.errors import DataError

Array: TypeAlias = Any
"""An array or tensor of the namespace in use."""
Value: TypeAlias = Any
"""A Python float that all samples share, or float32 data that broadcasts to one number a sample."""
Size: TypeAlias = Any
"""A height or a width: an int where it is known, and None where nothing is.

While lowering it may also be a scalar tensor that only a running graph knows, or one size a sample.
"""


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

    def size(self, x: Value) -> Size:
        """Whole numbers as a height or a width. One that all samples share can be the length of an axis."""
        return x if np.ndim(x) else int(x)

    def require(self, condition: Any, message: str) -> None:
        """Fail unless a condition holds for every sample."""
        if not np.all(condition):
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

    def cast(self, x: Any, dtype: str) -> Array:
        return np.asarray(x).astype(dtype, copy=False)

    def dtype(self, x: Array) -> str:
        return x.dtype.name

    def shape(self, x: Array) -> tuple[Size, ...]:
        """Ints wherever they are known before the graph runs."""
        return x.shape

    def arange(self, size: Size) -> Array:
        """0 to `size` - 1, as int32."""
        return np.arange(size, dtype=np.int32)

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        """Gather along `axis`. The indices must lie inside it."""
        return np.asarray(x).take(indices, axis)

    def concatenate(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis)

    def reshape(self, x: Array, shape: Sequence[Size]) -> Array:
        return np.asarray(x).reshape(shape)

    def broadcast_to(self, x: Array, shape: Sequence[Size]) -> Array:
        return np.broadcast_to(x, shape)

    def select(self, condition: Array, a: Array, b: Array) -> Array:
        """Choose between two arrays of one dtype, and keep it."""
        return np.where(condition, a, b)

    def least(self, x: Array, axis: int) -> Array:
        return np.minimum.reduce(x, axis)

    def most(self, x: Array, axis: int) -> Array:
        return np.maximum.reduce(x, axis)

    def box_by_box(self, function: Callable[..., tuple[Array, ...]], *arguments: Any) -> tuple[Array, ...]:
        """`function(self, *arguments)`, which does the same float arithmetic on each box of each image.

        The arguments are texts, numbers and arrays. The first is (N, K, ...), as are the results. The other
        arrays broadcast to its first two axes, or hold one value a sample and arrive as (N, 1, 1).
        """
        spread = (
            self.per_sample(each, 3) if len(getattr(each, "shape", ())) == 1 else each for each in arguments
        )
        return function(self, *spread)

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return x.transpose(axes)

    def stack(self, parts: Sequence[Array]) -> Array:
        """Along a new last axis."""
        return self.concatenate([part[..., None] for part in parts], -1)

    def per_sample(self, value: Value, rank: int = 4) -> Value:
        """`value`, shaped to broadcast along the first of `rank` axes."""
        return value if is_constant(value) else self.reshape(self.floats(value), (-1, *[1] * (rank - 1)))


NUMPY = Namespace()

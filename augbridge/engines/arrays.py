"""The array functions that mixing and targets need beyond drawing, so that both are written once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value, is_constant


class ArrayNamespace(Namespace):
    """The NumPy instance. The graph engine derives its own from this."""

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

        The arguments are texts, numbers and arrays. The first is (N, K, ...), as are the results, and the
        other arrays broadcast to its first two axes.
        """
        return function(self, *arguments)

    def stack(self, parts: Sequence[Array]) -> Array:
        """Along a new last axis."""
        return self.concatenate([part[..., None] for part in parts], -1)

    def per_sample(self, value: Value, rank: int = 4) -> Value:
        """`value`, shaped to broadcast along the first of `rank` axes."""
        return value if is_constant(value) else self.reshape(self.floats(value), (-1, *[1] * (rank - 1)))


ARRAYS = ArrayNamespace()

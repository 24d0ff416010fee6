"""The tensor functions that the graph engine needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value
from augbridge.core.frame import FillMode


class TensorNamespace(Namespace, ABC):
    """Adds what kernels need to what drawing and targets need. `ops` is `keras.ops` or `tensorflow`."""

    is_tensorflow = False
    always_compiles = False
    """Whether even an eager call is compiled, so that compiling many as one costs less."""
    interpolates = False
    """Whether `interpolate` is there. It is for a framework that cannot fuse our gathers."""

    def __init__(self, ops: Any) -> None:
        self.ops = ops

    @abstractmethod
    def erfinv(self, x: Array) -> Array: ...

    @abstractmethod
    def histogram(self, bins: Array, size: Size) -> Array:
        """How often each of 0 to `size` - 1 occurs in a flat int32 tensor, as int32."""

    @abstractmethod
    def flip(self, x: Array, axis: int) -> Array: ...

    @abstractmethod
    def sum(self, x: Array, axis: int) -> Array: ...

    @abstractmethod
    def matmul(self, a: Array, b: Array) -> Array:
        """The product at full float32 precision, which is not the default on GPUs."""

    @abstractmethod
    def can_read(self, x: Array) -> bool:
        """Whether `x` has values, as opposed to being traced."""

    @abstractmethod
    def to_numpy(self, x: Array) -> np.ndarray: ...

    def interpolate(self, images: Array, x: Array, y: Array, fill: FillMode) -> Array:
        """Float32 images, read bilinearly at points that broadcast to (N, H, W). A constant fill is 0."""
        raise NotImplementedError

    def compile(self, function: Callable[..., Array]) -> Callable[..., Array]:
        """`function` under XLA, where the framework has it. It compiles once for each shape and dtype."""
        return function

    def barrier(self, x: Array) -> Array:
        """`x`, which XLA must compute once and store. Left alone, it may repeat the work for each reader."""
        return x

    def after_checks(self, check: Callable[["TensorNamespace"], object], tensors: Any) -> Any:
        """`tensors`, once all that `check` requires holds. A graph could else fail with a vaguer error."""
        check(self)
        return tensors

    def under_xla(self) -> bool:
        return False

    def is_tracing(self) -> bool:
        """Whether calls are being recorded for a graph rather than run."""
        return False

    def view_on_host(self, x: Array) -> np.ndarray:
        """As `to_numpy`, but only for reading, which spares a copy on the CPU."""
        return np.asarray(x)

    def has_accelerator(self) -> bool:
        """Whether tensors are on a GPU or the like, where reading one makes the host wait."""
        return False

    def in_plain_graph(self) -> bool:
        """Whether TensorFlow is tracing a graph that XLA will not compile."""
        return False

    def call_as_written(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """Call `function` out of the reach of AutoGraph: its Python only decides what to trace."""
        return function(*arguments)

    def floats(self, x: Any) -> Array:
        return self.cast(x, "float32")

    def ints(self, x: Any) -> Array:
        return self.cast(x, "int32")

    def where(self, condition: Array, a: Value, b: Value) -> Array:
        return self.select(condition, self.floats(a), self.floats(b))

    def select(self, condition: Array, a: Array, b: Array) -> Array:
        return self.ops.where(condition, a, b)

    def minimum(self, a: Value, b: Value) -> Array:
        return self.ops.minimum(self.floats(a), self.floats(b))

    def maximum(self, a: Value, b: Value) -> Array:
        return self.ops.maximum(self.floats(a), self.floats(b))

    def floor(self, x: Value) -> Array:
        return self.ops.floor(self.floats(x))

    def sqrt(self, x: Value) -> Array:
        return self.ops.sqrt(self.floats(x))

    def exp(self, x: Value) -> Array:
        return self.ops.exp(self.floats(x))

    def log(self, x: Value) -> Array:
        return self.ops.log(self.floats(x))

    def sin(self, x: Value) -> Array:
        return self.ops.sin(self.floats(x))

    def cos(self, x: Value) -> Array:
        return self.ops.cos(self.floats(x))

    def reshape(self, x: Array, shape: Sequence[Size]) -> Array:
        return self.ops.reshape(x, tuple(shape))

    def broadcast_to(self, x: Array, shape: Sequence[Size]) -> Array:
        return self.ops.broadcast_to(x, tuple(shape))

    def pad(self, x: Array, widths: Sequence[tuple[int, int]]) -> Array:
        """Surround with zeros."""
        return self.ops.pad(x, widths)

    def lines(self, x: Array, indices: Array, axis: int) -> Array:
        """`take` of one axis of indices, on a large tensor.

        XLA lays the result of a gather out with the gathered axis first, so there it has to be the first.
        """
        if not self.under_xla():
            return self.take(x, indices, axis)
        shape = self.shape(x)
        count, rest = math.prod(shape[:axis]), shape[axis + 1 :]
        flat = self.reshape(x, (count * shape[axis], *rest))
        # Without the barrier, XLA would work out and store every index as it compiles.
        taken = self.take(flat, self.barrier(self.arange(count) * shape[axis])[:, None] + indices)
        return self.reshape(taken, (*shape[:axis], self.shape(indices)[0], *rest))

    def transpose(self, x: Array, axes: Sequence[int]) -> Array:
        return self.ops.transpose(x, tuple(axes))

    def cumsum(self, x: Array) -> Array:
        """Along the last axis."""
        return self.ops.cumsum(x, -1)

    def table(self, values: Sequence[Value], count: Size) -> Array:
        """The values of `count` samples as one (count, values) tensor."""
        rows = [self.broadcast_to(self.floats(value), (count,)) for value in values]
        return self.barrier(self.transpose(self.barrier(self.ops.stack(rows)), (1, 0)))

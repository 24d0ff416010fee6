"""The tensor functions that the graph engine needs, for `keras.ops` and for TensorFlow.

TensorFlow has its own instance because tf.data runs it even when Keras runs on JAX or torch.
"""

import functools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augbridge.core import tensorflow_internals
from augbridge.core.arrays import Array, Size, Value
from augbridge.core.errors import UnsupportedError
from augbridge.core.libraries import require
from augbridge.engines.arrays import ArrayNamespace


class TensorNamespace(ArrayNamespace, ABC):
    """Adds what kernels need to what drawing and targets need. `ops` is `keras.ops` or `tensorflow`."""

    is_tensorflow = False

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

    def compile(self, function: Callable[..., Array]) -> Callable[..., Array]:
        """`function` under XLA, where the framework has it. It compiles once for each shape and dtype."""
        return function

    def barrier(self, x: Array) -> Array:
        """`x`, which XLA must compute once and store. Left alone, it may repeat the work for each reader."""
        return x

    def under_xla(self) -> bool:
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


class KerasNamespace(TensorNamespace):
    def cast(self, x: Any, dtype: str) -> Array:
        return self.ops.cast(x, dtype) if self.ops.is_tensor(x) else self.ops.convert_to_tensor(x, dtype)

    def dtype(self, x: Array) -> str:
        return self.ops.dtype(x)

    def shape(self, x: Array) -> tuple[Size, ...]:
        return tuple(self.ops.shape(x))

    def arange(self, size: Size) -> Array:
        return self.ops.arange(size, dtype="int32")

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        return self.ops.take(x, indices, axis=axis)

    def concatenate(self, parts: Sequence[Array], axis: int) -> Array:
        return self.ops.concatenate(list(parts), axis)

    def flip(self, x: Array, axis: int) -> Array:
        return self.ops.flip(x, axis)

    def sum(self, x: Array, axis: int) -> Array:
        return self.ops.sum(x, axis)

    def least(self, x: Array, axis: int) -> Array:
        return self.ops.min(x, axis)

    def most(self, x: Array, axis: int) -> Array:
        return self.ops.max(x, axis)

    def erfinv(self, x: Array) -> Array:
        return self.ops.erfinv(x)

    def histogram(self, bins: Array, size: Size) -> Array:
        return self.ints(self.ops.segment_sum(self.ops.ones_like(bins), bins, size))

    def matmul(self, a: Array, b: Array) -> Array:
        return self.ops.matmul(a, b)

    def can_read(self, x: Array) -> bool:
        return not getattr(x, "is_meta", False)

    def to_numpy(self, x: Array) -> np.ndarray:
        return self.ops.convert_to_numpy(x)


class JaxNamespace(KerasNamespace):
    """Adds the options of JAX that `keras.ops` does not pass on."""

    def size(self, x: Array) -> Size:
        try:
            return int(x)
        except require("jax").errors.ConcretizationTypeError:
            raise UnsupportedError(
                "RandomHeight and RandomWidth draw the size of the batch, and JAX cannot compile that. "
                "Compile the model with jit_compile=False, or run the spec in ab.map_dataset or a flow."
            ) from None

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        return x.take(indices, axis=axis, mode="clip")

    def matmul(self, a: Array, b: Array) -> Array:
        return a.dot(b, precision="highest")

    def can_read(self, x: Array) -> bool:
        return not isinstance(x, require("jax").core.Tracer)

    def compile(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return require("jax").jit(function)

    def barrier(self, x: Array) -> Array:
        return require("jax").lax.optimization_barrier(x)

    def under_xla(self) -> bool:
        return True


class TensorFlowNamespace(TensorNamespace):
    is_tensorflow = True

    def cast(self, x: Any, dtype: str) -> Array:
        tf = self.ops
        return tf.cast(x, dtype) if tf.is_tensor(x) else tf.constant(x, dtype)

    def dtype(self, x: Array) -> str:
        return self.ops.as_dtype(x.dtype).name

    def shape(self, x: Array) -> tuple[Size, ...]:
        return tuple(self.ops.shape(x)[axis] if side is None else side for axis, side in enumerate(x.shape))

    def size(self, x: Array) -> Size:
        return int(x) if self.ops.executing_eagerly() else self.ints(x)

    def require(self, condition: Any, message: str) -> None:
        tf = self.ops
        if tf.is_tensor(condition) and not tf.executing_eagerly():
            tf.debugging.Assert(condition, [message])
        else:
            super().require(condition, message)

    def arange(self, size: Size) -> Array:
        return self.ops.range(size, dtype="int32")

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        return self.ops.gather(x, indices, axis=axis)

    def concatenate(self, parts: Sequence[Array], axis: int) -> Array:
        return self.ops.concat(list(parts), axis)

    def flip(self, x: Array, axis: int) -> Array:
        return self.ops.reverse(x, [axis])

    def sum(self, x: Array, axis: int) -> Array:
        return self.ops.reduce_sum(x, axis)

    def least(self, x: Array, axis: int) -> Array:
        return self.ops.reduce_min(x, axis)

    def most(self, x: Array, axis: int) -> Array:
        return self.ops.reduce_max(x, axis)

    def log(self, x: Value) -> Array:
        return self.ops.math.log(self.floats(x))

    def erfinv(self, x: Array) -> Array:
        return self.ops.math.erfinv(x)

    def histogram(self, bins: Array, size: Size) -> Array:
        return self.ops.math.unsorted_segment_sum(self.ops.ones_like(bins), bins, size)

    def matmul(self, a: Array, b: Array) -> Array:
        # TensorFloat-32 can only be turned off for the whole process, and it leaves float64 alone.
        return self.floats(self.ops.matmul(self.cast(a, "float64"), self.cast(b, "float64")))

    def can_read(self, x: Array) -> bool:
        return not self.ops.is_symbolic_tensor(x)

    def to_numpy(self, x: Array) -> np.ndarray:
        return x.numpy()

    def compile(self, function: Callable[..., Array]) -> Callable[..., Array]:
        tf = self.ops
        if tf.config.list_physical_devices("GPU") and not tf.test.is_built_with_gpu_support():
            # A plug-in GPU, such as Apple's, has no XLA.
            return function
        # TensorFlow counts traces by code object, and would warn that the fifth spec is retracing.
        return tf.function(functools.partial(function), jit_compile=True, autograph=False)

    def barrier(self, x: Array) -> Array:
        return tensorflow_internals.optimization_barrier(x) if self.under_xla() else x

    def under_xla(self) -> bool:
        return not self.ops.executing_eagerly() and tensorflow_internals.xla_is_compiling()

    def in_plain_graph(self) -> bool:
        return not (self.ops.executing_eagerly() or self.under_xla())

    def call_as_written(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return self.ops.autograph.experimental.do_not_convert(function)(*arguments)

    def xor(self, a: Array, b: Array) -> Array:
        return self.ops.bitwise.bitwise_xor(a, b)

    def bit_and(self, a: Array, b: Array) -> Array:
        return self.ops.bitwise.bitwise_and(a, b)

    def shift_right(self, a: Array, bits: Array) -> Array:
        return self.ops.bitwise.right_shift(a, bits)


@functools.cache
def tensorflow_namespace() -> TensorNamespace:
    return TensorFlowNamespace(require("tensorflow"))


@functools.cache
def keras_namespace() -> TensorNamespace:
    """The namespace of the framework that Keras runs on."""
    keras = require("keras")
    if keras.backend.backend() == "tensorflow":
        return tensorflow_namespace()
    return (JaxNamespace if keras.backend.backend() == "jax" else KerasNamespace)(keras.ops)


def namespace_for(tensor: Any) -> TensorNamespace:
    """TensorFlow's namespace for its tensors, as inside tf.data, and that of Keras for anything else."""
    tf = sys.modules.get("tensorflow")
    return tensorflow_namespace() if tf and isinstance(tensor, tf.Tensor) else keras_namespace()

"""TensorFlow has its own namespace because tf.data runs it even when Keras runs on JAX or torch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augbridge.core import tensorflow_internals
from augbridge.core.arrays import Array, Size, Value
from augbridge.engines.graph.namespaces.base import TensorNamespace


class TensorFlowNamespace(TensorNamespace):
    is_tensorflow = True
    _assertions: list[Any] | None = None

    def cast(self, x: Any, dtype: str) -> Array:
        tf = self.ops
        return tf.cast(x, dtype) if tf.is_tensor(x) else tf.constant(x, dtype)

    def dtype(self, x: Array) -> str:
        return self.ops.as_dtype(x.dtype).name

    def shape(self, x: Array) -> tuple[Size, ...]:
        return tuple(self.ops.shape(x)[axis] if side is None else side for axis, side in enumerate(x.shape))

    def size(self, x: Array) -> Size:
        if len(getattr(x, "shape", ())):
            return x
        return int(x) if self.ops.executing_eagerly() else self.ints(x)

    def require(self, condition: Any, message: str) -> None:
        tf = self.ops
        if tf.is_tensor(condition) and not tf.executing_eagerly():
            assertion = tf.debugging.Assert(tf.reduce_all(condition), [message])
            if self._assertions is not None:
                self._assertions.append(assertion)
        else:
            super().require(condition, message)

    def after_checks(self, check: Callable[[TensorNamespace], object], tensors: Any) -> Any:
        tf, recorder = self.ops, TensorFlowNamespace(self.ops)
        recorder._assertions = []
        check(recorder)
        with tf.control_dependencies(recorder._assertions):
            return tf.nest.map_structure(tf.identity, tensors)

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

    def is_tracing(self) -> bool:
        return not self.ops.executing_eagerly()

    def has_accelerator(self) -> bool:
        return any(device.device_type != "CPU" for device in self.ops.config.get_visible_devices())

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

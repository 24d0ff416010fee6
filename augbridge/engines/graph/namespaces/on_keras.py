"""`keras.ops`, with what JAX and torch do better by themselves."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Size, Value, is_constant
from augbridge.core.errors import UnsupportedError
from augbridge.core.frame import FillMode
from augbridge.core.optional import require
from augbridge.engines.graph.namespaces.base import TensorNamespace

_OUTSIDE = np.array([2**31 - 2, 2**31 - 1], np.int32)


class KerasNamespace(TensorNamespace):
    def cast(self, x: Any, dtype: str) -> Array:
        return self.ops.cast(x, dtype) if self.ops.is_tensor(x) else self.ops.convert_to_tensor(x, dtype)

    def dtype(self, x: Array) -> str:
        return self.ops.dtype(x)

    def shape(self, x: Array) -> tuple[Size, ...]:
        return tuple(self.ops.shape(x))

    def size(self, x: Array) -> Size:
        return x if len(getattr(x, "shape", ())) else int(x)

    def require(self, condition: Any, message: str) -> None:
        # Sizes that are being traced have been checked already, as the frame's possible sizes.
        if not self.ops.is_tensor(condition) or self.can_read(condition):
            super().require(self.to_numpy(condition) if self.ops.is_tensor(condition) else condition, message)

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
        return True

    def to_numpy(self, x: Array) -> np.ndarray:
        return self.ops.convert_to_numpy(x)


class JaxNamespace(KerasNamespace):
    """Adds the options of JAX that `keras.ops` does not pass on."""

    always_compiles = True

    def size(self, x: Array) -> Size:
        try:
            return super().size(x)
        except require("jax").errors.ConcretizationTypeError:
            raise UnsupportedError(
                "The spec draws the size of the result, as RandomHeight does, and JAX cannot compile that. "
                "Compile the model with jit_compile=False, or run the spec in ab.map_dataset or a flow."
            ) from None

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        if 0 in indices.shape:
            # From an empty axis, JAX's result lacks the axes of the indices.
            shape = (*x.shape[:axis], *indices.shape, *x.shape[axis:][1:])
            return self.ops.zeros(shape, self.dtype(x))
        return x.take(indices, axis=axis, mode="clip")

    def matmul(self, a: Array, b: Array) -> Array:
        return a.dot(b, precision="highest")

    def can_read(self, x: Array) -> bool:
        return not isinstance(x, require("jax").core.Tracer)

    def compile(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return require("jax").jit(function)

    def barrier(self, x: Array) -> Array:
        jax = require("jax")
        if self.can_read(x):
            return x
        x = jax.lax.optimization_barrier(x)
        if jax.default_backend() != "cpu" or not x.ndim or 0 in x.shape:
            return x
        # For the CPU, XLA drops barriers before it fuses. It does store what is written to in place, even
        # where the places lie outside.
        return x.at[(_OUTSIDE,) * x.ndim].set(np.zeros((), x.dtype), mode="drop")

    def is_tracing(self) -> bool:
        return not self.can_read(require("jax").numpy.negative(0))

    def has_accelerator(self) -> bool:
        return require("jax").default_backend() != "cpu"

    def under_xla(self) -> bool:
        return True


class TorchNamespace(KerasNamespace):
    """torch runs each call as it comes. `keras.ops` would copy every number to the GPU, and wait for it."""

    interpolates = True

    def __init__(self, ops: Any) -> None:
        super().__init__(ops)
        self._torch = require("torch")

    def cast(self, x: Any, dtype: str) -> Array:
        if isinstance(x, self._torch.Tensor):
            return x.to(getattr(self._torch, dtype))
        if is_constant(x):
            return self.ops.zeros((), dtype).fill_(x)
        return self.ops.convert_to_tensor(x, dtype)

    def where(self, condition: Array, a: Value, b: Value) -> Array:
        a, b = (float(value) if is_constant(value) else self.floats(value) for value in (a, b))
        return self.floats(self._torch.where(self.cast(condition, "bool"), a, b))

    def select(self, condition: Array, a: Array, b: Array) -> Array:
        return self._torch.where(condition, a, b)

    def least(self, x: Array, axis: int) -> Array:
        # `keras.ops` refuses an empty tensor, such as that of a batch with no boxes.
        return x.amin(axis)

    def most(self, x: Array, axis: int) -> Array:
        return x.amax(axis)

    def minimum(self, a: Value, b: Value) -> Array:
        return self.floats(a).clamp(max=b if is_constant(b) else self.floats(b))

    def maximum(self, a: Value, b: Value) -> Array:
        return self.floats(a).clamp(min=b if is_constant(b) else self.floats(b))

    def clip(self, x: Value, low: Value, high: Value) -> Array:
        if is_constant(low) and is_constant(high):
            return self.floats(x).clamp(low, high)
        return super().clip(x, low, high)

    def floor(self, x: Value) -> Array:
        return self.floats(x).floor()

    def reshape(self, x: Array, shape: Sequence[Size]) -> Array:
        return x.reshape(tuple(shape))

    def take(self, x: Array, indices: Array, axis: int = 0) -> Array:
        taken = x.index_select(axis, indices.reshape(-1))
        return taken.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])

    def histogram(self, bins: Array, size: Size) -> Array:
        return bins.new_zeros(size).index_add_(0, bins, bins.new_ones(()).expand_as(bins))

    def interpolate(self, images: Array, x: Array, y: Array, fill: FillMode) -> Array:
        torch, (count, height, width, _) = self._torch, images.shape
        # The grid runs from -1 to 1 between the lines that a reflection turns at.
        inset = float(fill == "mirror")
        x, y = ((z - side / 2) * (2 / max(side - inset, 1.0)) for z, side in ((x, width), (y, height)))
        grid = torch.stack(torch.broadcast_tensors(x, y), -1).expand(count, -1, -1, -1)
        mode = {"constant": "zeros", "edge": "border"}.get(fill, "reflection")
        planes = torch.nn.functional.grid_sample(
            images.permute(0, 3, 1, 2), grid, "bilinear", mode, bool(inset)
        )
        return planes.permute(0, 2, 3, 1)

    def can_read(self, x: Array) -> bool:
        return not x.is_meta

    def is_tracing(self) -> bool:
        return self._torch.compiler.is_compiling()

    def view_on_host(self, x: Array) -> np.ndarray:
        return x.detach().cpu().numpy()

    def has_accelerator(self) -> bool:
        return self.ops.zeros(()).device.type != "cpu"

"""Which kernel runs which primitive. A kernel registers itself where it is defined."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

from augbridge.core.arrays import Array
from augbridge.core.errors import UnsupportedError
from augbridge.core.primitives import Primitive
from augbridge.engines.graph.namespaces import TensorNamespace

Kernel: TypeAlias = Callable[[TensorNamespace, Any, Array], Array]
"""Applies a primitive to (N, H, W, C) images. The engine sees to the `on` of a `Switched` one."""
_Kernel = TypeVar("_Kernel", bound=Kernel)


class Registered(NamedTuple):
    kernel: Kernel
    any_dtype: bool
    builds_table: bool


_KERNELS: dict[type[Primitive], Registered] = {}


def runs(
    kind: type[Primitive], *, any_dtype: bool = False, builds_table: bool = False
) -> Callable[[_Kernel], _Kernel]:
    """Register the kernel of a primitive.

    It is given float32 images, or with `any_dtype` the images as they are: bytes are gathered faster than
    floats, and need no rounding. `builds_table` says that it stacks the primitive's many values with
    `xp.table`, so the engine need not keep each in memory first.
    """

    def register(kernel: _Kernel) -> _Kernel:
        _KERNELS[kind] = Registered(kernel, any_dtype, builds_table)
        return kernel

    return register


def registered(kind: type[Primitive]) -> Registered:
    if kind not in _KERNELS:
        raise UnsupportedError(f"The graph engine has no kernel for {kind.__name__}.")
    return _KERNELS[kind]

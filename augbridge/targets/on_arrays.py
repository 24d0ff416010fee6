"""The namespace for targets that are NumPy arrays."""

from collections.abc import Callable
from typing import Any

from augbridge.core.arrays import Array, Namespace


class _Taped(Namespace):
    def box_by_box(self, function: Callable[..., tuple[Array, ...]], *arguments: Any) -> tuple[Array, ...]:
        from augbridge.engines.cpu.trace.boxwise import run

        return run(function, arguments)


TAPED_ARRAYS = _Taped()
"""NumPy, with the arithmetic on boxes left to the cpu engine."""

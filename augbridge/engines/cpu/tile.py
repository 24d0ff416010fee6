"""What every kernel is given: `kernel(step, tile, layout)`.

Images are worked on a few rows at a time, as one float32 plane a channel, which stays in the L1 cache from
the kernel that reads it to the one that writes it.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import from_dtype, types

from augbridge.engines.cpu.compiling import for_pointer
from augbridge.engines.cpu.numba_internals import global_compiler_lock
from augbridge.engines.cpu.simd.lanes import Code, Operand, instruction
from augbridge.engines.cpu.simd.memory import layout_type

Kernel: TypeAlias = Callable[[Any, "Tile", Any], None]

# The roles of a step. The glossary in docs/architecture.md explains the words.
POINTWISE = 0
"""Changes the planes in place."""
MEASURED = 1
"""The same, once its assistant has measured the whole image."""
READER = 2
"""Fills the planes from anywhere in the image that the steps before it made, after any assistant."""
WRITER = 3
"""Writes the planes to the result."""
COPIER = 4
"""Goes from a source to a target without planes. A route that has a copier has no other role."""
KEEPER = 5
"""Writes the planes to the scratch image in its slot, for later."""
RECALL = 6
"""Runs no kernel: the next steps start from the scratch image in its slot, which a keeper has written."""
BORROW = 7
"""Runs no kernel: the next steps start from another image of the batch, whose number is its value."""

STEP = np.dtype(
    [
        (name, np.intp)
        for name in (
            *("role", "on_input", "on_scratch", "assistant", "slot", "span", "reads_scratch", "reads_pairs"),
            *("first_value", "value_count", "neutral_count", "table", "table_size"),
            *("source_height", "source_width", "source_channels", "height", "width", "channels"),
        )
    ]
)
"""`on_input` and `on_scratch` are the kernel's addresses, for the caller's dtype and for float32.

`assistant` and `table` are addresses too. The value before the step's first says whether it is on.
"""


class Tile(NamedTuple):
    top: int
    rows: int
    values: np.ndarray
    """The step's numbers for this sample."""
    table: np.ndarray
    """The step's bulk data, which all samples share."""
    source: np.ndarray
    """The bytes of the whole image that a reader reads."""
    target: np.ndarray
    """The bytes of the whole image that a writer writes."""
    planes: np.ndarray
    """(channel, pixel). Rows follow each other with no gap, and a vector may overhang the last."""
    spare: np.ndarray
    """Room for the kernel's own use. A reader finds it as it left it in the tile before."""
    measures: np.ndarray
    """What the assistant of a measured step gathers, tile by tile."""


_FLAT, _BYTES = types.float32[::1], types.uint8[::1]
_TILE = types.NamedTuple(
    [types.intp, types.intp, _FLAT, _FLAT, _BYTES, _BYTES, types.float32[:, ::1], _FLAT, _FLAT], Tile
)
FLOAT32 = np.dtype(np.float32)


def address(kernel: Kernel, dtype: np.dtype = FLOAT32, channels: int = 1) -> int:
    """Where the kernel for such images is, compiling it if need be."""
    return int(_compiled(kernel, dtype, channels).address)


@cache
def _compiled(kernel: Kernel, dtype: np.dtype, channels: int) -> Any:
    return _specialised(kernel, layout_type(dtype, channels))


# The lock keeps two threads from compiling the same kernel.
@global_compiler_lock
@cache
def _specialised(kernel: Kernel, layout: Any) -> Any:
    return for_pointer(kernel, types.void(from_dtype(STEP), _TILE, layout))


@instruction(types.void)
def call(code: Code, kernel: Operand, step: Operand, tile: Operand) -> None:
    """Run the kernel at an address. Calling by address lets a spec compile only the kernels that it uses."""
    assert tile.type == _TILE
    arguments = [step.value, tile.value, ir.IntType(8).as_pointer()(None)]
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    code.builder.call(code.builder.inttoptr(kernel.value, kind.as_pointer()), arguments)

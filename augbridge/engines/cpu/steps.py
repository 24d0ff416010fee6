"""A step is a kernel with its numbers. Each kernel's module says which step runs which primitive."""

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from augbridge.core.arrays import Size, Value, is_constant
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.primitives import Primitive
from augbridge.engines.cpu.tile import Kernel

FIRST_SLOT = 2
"""The scratch images before this one carry one pass's result to the next."""


class ImageShape(NamedTuple):
    """The sizes may differ from sample to sample, so compute with them and never branch on them."""

    height: Size
    width: Size
    channels: int


class Step(NamedTuple):
    role: int
    kernel: Kernel | None
    shape: ImageShape
    """Of the result."""
    values: Sequence[Value] = ()
    neutral: tuple[float, ...] = ()
    """A sample skips the step if its values begin with these, and its size would stay."""
    on: Value = 1.0
    """A sample also skips the step if this is 0."""
    span: int = 0
    """How many steps after this one are skipped with it."""
    table: np.ndarray | tuple[int, ...] | None = None
    """What all samples share: a contiguous array of a 32-bit type, or a few int32."""
    assistant: Kernel | None = None
    room: Value = 0
    """How many float32 a measured step needs for its measures, or a reader beyond the usual spare room."""
    slot: int = 0
    """The scratch image that a keeper writes, or that a recall goes back to."""
    fits: Value = 1.0
    """Where this is 0, the step cannot take an image of that size."""
    reads_pairs: bool = False
    """Whether the kernel needs a source of at least 2x2 pixels."""
    has_window: bool = False
    """Whether this is a warp that reads only a window of its source."""

    @property
    def is_optional(self) -> bool:
        return bool(self.neutral) or not (is_constant(self.on) and self.on)


class Route(NamedTuple):
    steps: tuple[Step, ...]
    start: ImageShape
    """What the first step takes the image to be."""
    end: ImageShape
    """The result's true shape."""

    @property
    def sizes(self) -> list[Value]:
        """Height, width and room: at the start, after each step and at the end."""
        shapes = (self.start, 0), *((step.shape, step.room) for step in self.steps), (self.end, 0)
        return [value for shape, room in shapes for value in (shape.height, shape.width, room)]

    @property
    def values(self) -> list[Value]:
        return [value for step in self.steps for value in (step.on, *step.values)]


@singledispatch
def step_for(primitive: Primitive, shape: ImageShape) -> Step:
    """The step that runs a primitive on an image of `shape`."""
    raise UnsupportedError(f"The cpu engine has no kernel for {type(primitive).__name__}.")


def check(primitive: Primitive, shape: ImageShape, is_sound: bool) -> None:
    """Kernels trust their numbers, so a wrong lowering has to stop here."""
    if not is_sound:
        raise DataError(
            f"An op's {type(primitive).__name__} is malformed, or does not fit images of "
            f"{shape.channels} channels."
        )

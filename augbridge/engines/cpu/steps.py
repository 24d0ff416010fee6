"""A step is a kernel with its numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augbridge.core.arrays import Value, is_constant
from augbridge.engines.cpu.tile import Kernel

FIRST_SLOT = 2
"""The images before it carry one pass's result to the next."""


class Shape(NamedTuple):
    height: int
    width: int
    channels: int


class Step(NamedTuple):
    role: int
    kernel: Kernel | None
    shape: Shape
    """Of the result."""
    values: Sequence[Value] = ()
    neutral: tuple[float, ...] = ()
    """A sample skips the step if its values begin with these."""
    on: Value = 1.0
    """A sample also skips the step if this is 0."""
    span: int = 0
    """How many steps after this one are skipped with it."""
    table: np.ndarray | None = None
    """Contiguous, and of a 32-bit type."""
    assistant: Kernel | None = None
    room: int = 0
    """How many float32 the step needs as measures, or a reader beyond the usual spare room."""
    slot: int = 0

    @property
    def is_optional(self) -> bool:
        return bool(self.neutral) or not (is_constant(self.on) and self.on)


class Route(NamedTuple):
    steps: tuple[Step, ...]
    start: Shape
    """What the first step takes the image to be."""
    end: Shape
    """The result's true shape."""

    @property
    def values(self) -> list[Value]:
        return [value for step in self.steps for value in (step.on, *step.values)]

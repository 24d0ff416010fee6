"""What a backend provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augbridge.core.draws import Samples
from augbridge.core.optional import require
from augbridge.core.primitives import Primitive
from augbridge.spec import Section

Runner: TypeAlias = Callable[[np.ndarray, Samples, np.dtype], np.ndarray]
"""Augments a checked, non-empty (N, H, W, C) batch, from any thread.

The result depends on the arguments alone. It is cast to the dtype if the runner gives another.
"""
Divider: TypeAlias = Callable[[tuple[int, int, int]], list[tuple[Section, Runner | None]]]
"""For images of a shape, gives the parts of a section in order. Each has its runner, or is ours to draw."""


class Kernels(NamedTuple):
    """A library's own code for some primitives."""

    has: Callable[[Primitive, int | None], bool]
    """Takes a primitive and the channel count."""
    run: Callable[[Any, np.ndarray], np.ndarray]
    """Takes a primitive and an (N, H, W, C) batch."""


@dataclass(frozen=True)
class Backend:
    """With neither a divider nor kernels, this is the cpu engine. With kernels alone, we draw every op."""

    divider: Callable[[Section], Divider] | None = None
    kernels: Callable[[], Kernels] | None = None
    shares_draws: bool = False
    """Whether its runners apply the samples' own draws, so that targets can follow them."""
    libraries: tuple[str, ...] = ()
    """The modules that must be installed."""
    makes_layers: bool = False

    def check_installed(self) -> None:
        for library in self.libraries:
            require(library)

    @property
    def is_cpu(self) -> bool:
        return not (self.divider or self.kernels)


def in_one_part(make_runner: Callable[[Section], Runner]) -> Callable[[Section], Divider]:
    """The divider of a backend that runs any section on images of any shape."""

    def divider(section: Section) -> Divider:
        parts: list[tuple[Section, Runner | None]] = [(section, make_runner(section))]
        return lambda shape: parts

    return divider

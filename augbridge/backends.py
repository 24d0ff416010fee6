"""The registry of backends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augbridge.core.draws import Samples
from augbridge.core.errors import SpecError, suggest
from augbridge.core.libraries import require
from augbridge.spec import Spec

Runner: TypeAlias = Callable[[np.ndarray, Samples, np.dtype], np.ndarray]
"""Augments a checked, non-empty (N, H, W, C) batch into a new array, from any thread.

The result depends on the arguments alone. It is cast to the dtype if the runner gives another.
"""


@dataclass(frozen=True)
class Backend:
    runner: Callable[[Spec, int | None], Runner]
    """Makes a runner from a spec and a limit on threads."""
    libraries: tuple[str, ...] = ()

    def check_installed(self) -> None:
        for library in self.libraries:
            require(library)


def _cpu(spec: Spec, threads: int | None) -> Runner:
    from augbridge.engines.cpu import CpuEngine

    return CpuEngine(spec, threads)


def _graph(spec: Spec, threads: int | None) -> Runner:
    from augbridge.engines.graph.runner import GraphRunner

    return GraphRunner(spec)


BACKENDS = {
    "cpu": Backend(_cpu),
    "graph": Backend(_graph, ("keras",)),
}


def get_backend(name: str) -> Backend:
    if not isinstance(name, str) or name not in BACKENDS:
        raise SpecError(f"There is no backend {name!r}. {suggest(name, BACKENDS)}")
    return BACKENDS[name]

"""Whether the cpu engine can trace an op. Ours it can; a user's may need real numbers."""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

from augbridge.core.arrays import Size
from augbridge.core.draws import Draws
from augbridge.core.errors import AugbridgeError
from augbridge.core.primitives import Primitive
from augbridge.ops.base import nested
from augbridge.spec import Section, Spec


@cache
def cpu() -> Any:
    """The engine, which is imported on first use because Numba is slow to load."""
    return import_module("augbridge.engines.cpu")


def is_built_in(spec: Spec) -> bool:
    return all(type(op).__module__.startswith("augbridge.") for op in nested(*spec.ops))


def can_trace(section: Section, channels: int) -> bool:
    """Warns where the answer is no, because the slower way would else go unnoticed."""
    if is_built_in(section):
        return True

    def program(draws: Draws, height: Size, width: Size, channels: int) -> list[Primitive]:
        by_op = section.lower(draws, section.entry(height, width, channels))
        return [primitive for primitives in by_op for primitive in primitives if not primitive.mixes]

    try:
        cpu().traced(program, channels)
    except AugbridgeError:
        raise
    except Exception as error:
        warnings.warn(
            f"{section.ops[0]!r} cannot be traced ({type(error).__name__}: {error}), so it is drawn with "
            "NumPy on every call, which is slower. Compute with operators and draws.xp, and take "
            "sizes as draws.xp.length(frame.width).",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True

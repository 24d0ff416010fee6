"""Following targets that are NumPy arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.errors import DataError
from augbridge.engines import stepwise
from augbridge.engines.arrays import ArrayNamespace
from augbridge.engines.stepwise import FLOAT32
from augbridge.targets.following import Follower, Moving

_EXACT_IN_FLOAT32 = 2**24


class _Taped(ArrayNamespace):
    def box_by_box(self, function: Callable[..., tuple[Array, ...]], *arguments: Any) -> tuple[Array, ...]:
        from augbridge.engines.cpu.trace.boxwise import run

        return run(function, arguments)


TAPED_ARRAYS = _Taped()
"""NumPy, with the arithmetic on boxes left to the cpu engine."""


def follower_of(spec: Any, apply: stepwise.Apply | None = None) -> Follower:
    return Follower(TAPED_ARRAYS, partial(_sample_masks, apply), spec.mask_fills, spec.keypoint_pairs)


def _sample_masks(apply: stepwise.Apply | None, primitive: Moving, masks: np.ndarray) -> np.ndarray:
    """The engine copies uint8, uint16 and float32, and the smallest that holds the values is the fastest."""
    fill, kind = primitive.sampling.fill_value, masks.dtype.kind
    if fill and kind != "f" and (fill % 1 or np.array(fill).astype(np.int64).astype(masks.dtype) != fill):
        raise DataError(f"mask_fill={fill:g} does not fit masks of {masks.dtype}. Change one of the two.")
    if masks.dtype in (np.uint8, np.uint16) or kind == "f":
        return stepwise.run([primitive], masks, masks.dtype, apply=apply)
    least, most = min(masks.min(), fill), max(masks.max(), fill)
    if max(-float(least), most) > _EXACT_IN_FLOAT32:
        raise DataError(f"Mask values reach {most}, and the limit is {_EXACT_IN_FLOAT32:,}. Renumber them.")
    carrier = np.dtype(np.uint8) if least >= 0 and most <= 255 else FLOAT32
    return stepwise.run([primitive], masks.astype(carrier), carrier, apply=apply).astype(masks.dtype)

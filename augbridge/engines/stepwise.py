"""Runs primitives that are already drawn on NumPy arrays, on a library's own kernels where it has them."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from augbridge.core import pixels
from augbridge.core.primitives import Mix, Primitive

FLOAT32 = np.dtype(np.float32)
Apply = Callable[[Sequence[Primitive], np.ndarray, np.dtype], np.ndarray]


class Kernels(NamedTuple):
    has: Callable[[Primitive, int | None], bool]
    """Takes a primitive and the channel count."""
    run: Callable[[Any, np.ndarray], np.ndarray]
    """Takes a primitive and an (N, H, W, C) batch."""


def run(
    primitives: Sequence[Primitive],
    images: np.ndarray,
    dtype: np.dtype,
    kernels: Kernels | None = None,
    apply: Apply | None = None,
) -> np.ndarray:
    """The result has `dtype`. It may be `images` itself. `apply` stands in for the cpu engine's own."""
    from augbridge.engines import cpu

    def is_ours(primitive: Primitive) -> bool:
        return not (isinstance(primitive, Mix) or (kernels and kernels.has(primitive, images.shape[-1])))

    apply = apply or cpu.apply
    for ours, group in groupby(primitives, is_ours):
        if ours:
            images = apply(list(group), images, dtype)
            continue
        for primitive in group:
            if isinstance(primitive, Mix):
                images = apply([primitive], images, dtype)
            elif kernels:
                images = kernels.run(primitive, images)
    return pixels.cast(images, dtype)

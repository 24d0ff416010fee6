"""The op that a bridge runs, cut out of its spec with the settings that it had there."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from augbridge.core.arrays import NUMPY, Size
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Primitive
from augbridge.core.ranges import Pair
from augbridge.ops import Op
from augbridge.ops.plain import op_from_plain, to_plain
from augbridge.spec import Step, lower_ops

Kernel: TypeAlias = Callable[[Primitive, Frame, np.ndarray], np.ndarray | None]
"""A library's way to run a primitive on one image, or None where it has none."""


@dataclass(frozen=True)
class Fragment:
    op: Op
    value_range: Pair | None
    sampling: Sampling

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(step.op, step.before.value_range, step.before.sampling)

    def frame(self, height: Size, width: Size, channels: int | None) -> Frame:
        return Frame(height, width, channels, self.value_range, self.sampling)

    def lower(self, draws: Draws, height: Size, width: Size, channels: int) -> list[Primitive]:
        return lower_ops([self.op], draws, self.frame(height, width, channels))

    @property
    def draws_per_batch(self) -> bool:
        return self.op.draws_per_batch

    def for_eval(self) -> Self | None:
        op = self.op.for_eval()
        return op and replace(self, op=op)

    def run(self, image: np.ndarray, key: int, kernel: Kernel) -> np.ndarray:
        """Augment one (H, W, C) image with the draws of a 31-bit `key`."""
        from augbridge.engines import cpu

        normalizes = self.op.output(self.frame(*image.shape)).normalized
        dtype = np.dtype(np.float32) if normalizes else image.dtype
        for primitive in self.lower(Draws(NUMPY, np.array([key], np.int32)), *image.shape):
            result = kernel(primitive, self.frame(*image.shape), image)
            image = cpu.apply([primitive], image[None], dtype)[0] if result is None else result
        return image

    def to_dict(self) -> dict[str, Any]:
        return {"op": to_plain(self.op), "value_range": to_plain(self.value_range), **asdict(self.sampling)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        sampling = Sampling(data["fill"], data["fill_value"], data["interpolation"])
        return cls(op_from_plain(data["op"]), data["value_range"] and tuple(data["value_range"]), sampling)


def index_matrix(matrix: Matrix) -> np.ndarray:
    """One sample's map from output to source as a 3x3 array, with a pixel's centre at its index."""
    entries = [np.asarray(entry, np.float64).item() for entry in matrix]
    return np.array([*Matrix(*entries).between_indices(), 0, 0, 1]).reshape(3, 3)

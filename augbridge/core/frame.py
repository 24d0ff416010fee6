"""What is known about the images at one point of a spec."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from augbridge.core.arrays import Size
from augbridge.core.ranges import Pair

FillMode: TypeAlias = Literal["constant", "edge", "reflect", "mirror", "wrap"]
Interpolation: TypeAlias = Literal["bilinear", "nearest"]


@dataclass(frozen=True)
class Sampling:
    """How an image is read between its pixels and beyond its edges.

    The fill extends the grid of pixels, and interpolation reads the extended grid. So a constant fill
    blends into the rim, and `wrap` blends across the seam.
    """

    fill: FillMode = "reflect"
    fill_value: float = 0.0
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class Frame:
    height: Size
    width: Size
    channels: int | None
    value_range: Pair | None
    """None after a normalisation that leaves no single range."""
    sampling: Sampling
    """The spec's own, which an op may override."""
    normalized: bool = False
    """Whether an earlier op made the result float32."""

    @property
    def size(self) -> tuple[Size, Size]:
        return self.height, self.width

    @property
    def has_size(self) -> bool:
        return isinstance(self.height, int) and isinstance(self.width, int)

"""What is known about the images at one point of a spec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from augbridge.core.arrays import Array, Size
from augbridge.core.ranges import Pair

FillMode: TypeAlias = Literal["constant", "edge", "reflect", "mirror", "wrap"]
Interpolation: TypeAlias = Literal["bilinear", "nearest"]
_MOST_POSSIBLE_SIZES = 64


@dataclass(frozen=True)
class Sampling:
    """How an image is read between its pixels and beyond its edges.

    The fill extends the grid of pixels, and interpolation reads the extended grid. So a constant fill
    blends into the rim, and `wrap` blends across the seam.
    """

    fill: FillMode = "reflect"
    fill_value: float = 0.0
    interpolation: Interpolation = "bilinear"


class Seen(NamedTuple):
    """The targets of a batch, as they reach an op that sets `reads_targets`."""

    boxes: Array
    """(N, K, 4): left, top, right and bottom in pixels. K is at least 1."""
    box_valid: Array
    """(N, K): which rows are boxes that are still in sight."""
    masks: Sequence[Array]
    """Each is (N, H, W, C). They come in the order of the sample's entries."""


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
    possible_sizes: tuple[tuple[int, int], ...] = ()
    """Where the draws decide between several known sizes, all of them."""
    targets: Seen | None = None

    @property
    def size(self) -> tuple[Size, Size]:
        return self.height, self.width

    @property
    def has_size(self) -> bool:
        return isinstance(self.height, int) and isinstance(self.width, int)

    def resized(self, height: Size, width: Size) -> "Frame":
        return replace(self, height=height, width=width, possible_sizes=())

    def seeing(self, targets: Seen) -> "Frame":
        return replace(self, targets=targets)

    def cases(self) -> list["Frame"]:
        """One frame for each possible size."""
        return [self.resized(*size) for size in self.possible_sizes] or [self]


def either(frames: Sequence[Frame]) -> Frame:
    """What is known of an image that may be in any of `frames`, which differ in size alone."""
    cases = [case for frame in frames for case in frame.cases()]
    if len(cases) == 1:
        return cases[0]
    sizes = {tuple(side if isinstance(side, int) else None for side in case.size) for case in cases}
    height, width = (sides[0] if len(set(sides)) == 1 else None for sides in zip(*sizes, strict=True))
    shared = cases[0].resized(height, width)
    if 1 < len(sizes) <= _MOST_POSSIBLE_SIZES and all(case.has_size for case in cases):
        return replace(shared, possible_sizes=tuple(sorted({case.size for case in cases})))
    return shared

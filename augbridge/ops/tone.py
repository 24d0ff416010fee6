"""Colour: ops that send each value through a curve."""

import math
from dataclasses import field
from typing import Annotated

from pydantic import Field

from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.core.primitives import (
    Equalization,
    Fold,
    FullRange,
    Linear,
    LocalEqualization,
    Power,
    Primitive,
    Quantize,
)
from augbridge.core.ranges import Range, Span, percent, span
from augbridge.core.records import Whole
from augbridge.ops.colour import Colour


class Gamma(Colour):
    """Raise each value, as a share of the value range, to the power `gamma`. Above 1 darkens.

    >>> Gamma(0.3)
    Gamma(gamma=(0.7, 1.3))
    """

    gamma: Annotated[Range, Span(1, 0.001, 1000)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Power(draws.uniform(self.gamma), self.value_range(frame))]

    def wording(self, frame: Frame) -> str:
        return f"applies a gamma of {span(self.gamma)}"


class Invert(Colour):
    """Swap black and white.

    >>> Invert(p=0.5)
    Invert(p=0.5)
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        value_range = self.value_range(frame)
        return [Linear((-1.0,), (sum(value_range),), value_range)]

    def wording(self, frame: Frame) -> str:
        return "inverts the values"


class Solarize(Colour):
    """Invert the values at or above `threshold`, a share of the value range.

    >>> Solarize((0.4, 0.9))
    Solarize(threshold=(0.4, 0.9))
    """

    threshold: Annotated[Range, Span(None, 0, 1)] = (0.5, 0.5)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        low, high = value_range = self.value_range(frame)
        return [Fold(draws.uniform(self.threshold) * (high - low) + low, value_range)]

    def wording(self, frame: Frame) -> str:
        return f"inverts the values above {percent(self.threshold)} of the range"


class Posterize(Colour):
    """Keep the highest `bits` of each value's 8-bit level.

    >>> Posterize((2, 6))
    Posterize(bits=(2, 6))
    """

    bits: Annotated[Range, Span(None, 1, 8, whole=True)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        step = draws.xp.round(draws.xp.exp((8.0 - draws.whole(self.bits)) * math.log(2)))
        return [Quantize(self.value_range(frame), step)]

    def wording(self, frame: Frame) -> str:
        return f"keeps {span(self.bits)} of 8 bits"


class AutoContrast(Colour):
    """Stretch each channel to the whole value range.

    >>> AutoContrast(p=0.5)
    AutoContrast(p=0.5)
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [FullRange(self.value_range(frame))]


class Equalize(Colour):
    """Flatten each channel's histogram of 256 levels, as OpenCV does.

    >>> Equalize(p=0.5)
    Equalize(p=0.5)
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Equalization(self.value_range(frame))]


class CLAHE(Colour):
    """Equalise locally, on `tiles` by `tiles` tiles, as OpenCV does.

    `limit` caps the gain in contrast. RGB images equalise their luma, which keeps the colours.

    >>> CLAHE(tiles=4)
    CLAHE(tiles=4)
    """

    limit: Annotated[Range, Span(None, 1, 256)] = (1.0, 4.0)
    tiles: Annotated[Whole, Field(ge=1, le=64)] = field(default=8, kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [LocalEqualization(self.value_range(frame), draws.uniform(self.limit), self.tiles)]

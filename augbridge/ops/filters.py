"""Filters: ops that degrade the image as a lens, a sensor or a codec would."""

import math
from dataclasses import field
from functools import cache, reduce
from operator import add
from typing import Annotated

from augbridge.core.arrays import Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.core.primitives import Filter, Jpeg, Noise, Primitive, SeparableFilter
from augbridge.core.ranges import Range, Span, bounds, percent, span
from augbridge.ops.base import Op
from augbridge.ops.colour import Colour


class GaussianBlur(Op):
    """Blur with a Gaussian of `sigma` pixels, over a mirrored rim.

    >>> GaussianBlur((0.5, 2))
    GaussianBlur(sigma=(0.5, 2.0))
    """

    sigma: Annotated[Range, Span(None, 0, 64)]

    @property
    def radius(self) -> int:
        """Past this many pixels the weights are left out."""
        return int(3.5 * bounds(self.sigma)[1])

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        sigma = draws.xp.maximum(draws.uniform(self.sigma), 0.01)
        falloff = -0.5 / (sigma * sigma)
        # Each draw is cut off at 3.5 of its own sigma, not of the largest. The cpu engine skips zero weights.
        reach = sigma * 3.5 + 1e-3
        tail = [
            draws.xp.where(reach > float(i), draws.xp.exp(falloff * float(i * i)), 0.0)
            for i in range(1, self.radius + 1)
        ]
        if not tail:
            return []
        centre = 1.0 / (1.0 + 2.0 * reduce(add, tail))
        tail = [weight * centre for weight in tail]
        return [SeparableFilter((*tail[::-1], centre, *tail))]

    def wording(self, frame: Frame) -> str:
        return f"blurs with a sigma of {span(self.sigma)} pixels"


class MotionBlur(Op):
    """Average along a line of `length` pixels, `degrees` counter-clockwise from the horizontal.

    >>> MotionBlur()
    MotionBlur()
    """

    length: Annotated[Range, Span(None, 1, 31)] = (3.0, 7.0)
    degrees: Annotated[Range, Span(0, -180, 180)] = field(default=(-90.0, 90.0), kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, reach = draws.xp, (draws.uniform(self.length) + 1.0) / 2
        angle = draws.uniform(self.degrees) * (math.pi / 180)
        cos, sin = xp.cos(angle), xp.sin(angle)
        radius = math.ceil((bounds(self.length)[1] - 1) / 2)
        offsets = range(-radius, radius + 1)

        @cache
        def cover(x: int, y: int) -> Value:
            along, across = abs(cos * x - sin * y), abs(sin * x + cos * y)
            return xp.clip(reach - along, 0.0, 1.0) * xp.maximum(1.0 - across, 0.0)

        # The line is symmetric about its centre, so half of the weights serve for all.
        rows = [[cover(*max((x, y), (-x, -y))) for x in offsets] for y in offsets]
        scale = 1.0 / reduce(add, (weight for row in rows for weight in row))
        return [Filter(tuple(tuple(weight * scale for weight in row) for row in rows))]


class GaussianNoise(Colour):
    """Add noise to each value, with a deviation of `std` times the width of the value range.

    >>> GaussianNoise((0.02, 0.1))
    GaussianNoise(std=(0.02, 0.1))
    """

    std: Annotated[Range, Span(None, 0, 1)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        low, high = clip = self.value_range(frame)
        return [Noise(draws.uniform(self.std) * (high - low), draws.key(), clip)]

    def wording(self, frame: Frame) -> str:
        return f"adds noise with a deviation of {percent(self.std)} of the range"


class JpegCompression(Colour):
    """Encode as a JPEG of this `quality`, and decode again.

    >>> JpegCompression((20, 80))
    JpegCompression(quality=(20, 80))
    """

    quality: Annotated[Range, Span(None, 1, 100, whole=True)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Jpeg(self.value_range(frame), draws.whole(self.quality))]

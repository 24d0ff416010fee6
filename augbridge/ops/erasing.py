"""Erasing: ops that paint over parts of the image. Masks, boxes and keypoints stay as they are."""

import math
from dataclasses import field
from typing import Annotated, Literal, TypeAlias

from augbridge.core.arrays import Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Erase, Lattice, Primitive, Scramble
from augbridge.core.ranges import Range, Span, bounds, percent, span
from augbridge.core.records import Number
from augbridge.ops.base import Op
from augbridge.ops.geometry import check_fill_value
from augbridge.ops.sizing import Aspect, Position, random_box

Fraction: TypeAlias = Annotated[Range, Span(None, 0, 1)]


class Erasing(Op, abstract=True):
    fill_value: Number | Literal["noise"] = field(default=0.0, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        if self.fill_value == "noise":
            self.value_range(frame)
        else:
            check_fill_value(self, self.fill_value, frame)
        return frame

    def erase(self, draws: Draws, frame: Frame, box: Box) -> Primitive:
        if self.fill_value == "noise":
            return Scramble(box, draws.key(), self.value_range(frame))
        return Erase(box, self.fill_value)


class Boxes(Erasing, abstract=True):
    size: Fraction = (0.1, 0.3)
    height: Annotated[Range | None, Span(None, 0, 1)] = field(default=None, kw_only=True)
    width: Annotated[Range | None, Span(None, 0, 1)] = field(default=None, kw_only=True)
    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)

    def erase_one(self, draws: Draws, frame: Frame) -> Primitive:
        def place(size: Range | None, position: Range, full: Value) -> tuple[Value, Value]:
            length = draws.xp.round(draws.uniform(size or self.size) * full)
            return draws.position(position, full - length), length

        x, width = place(self.width, self.x, draws.xp.length(frame.width))
        y, height = place(self.height, self.y, draws.xp.length(frame.height))
        return self.erase(draws, frame, Box(x, y, width, height))

    def box_in_words(self) -> str:
        height, width = percent(self.height or self.size), percent(self.width or self.size)
        paint = "noise" if self.fill_value == "noise" else f"{self.fill_value:g}"
        return f"of {height} of the height and {width} of the width with {paint}"


class Cutout(Boxes):
    """Paint one box inside the image with `fill_value`, or with uniform "noise".

    Its height and width are fractions of the image's, drawn separately from `size`, or from `height` and
    `width` where given. A single number pins a size. `x` and `y` are as in `RandomCrop`.

    >>> Cutout()
    Cutout()
    >>> Cutout(size=(0.1, 0.4), p=0.5)
    Cutout(size=(0.1, 0.4), p=0.5)
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [self.erase_one(draws, frame)]

    def wording(self, frame: Frame) -> str:
        return f"paints a box {self.box_in_words()}"


class CoarseDropout(Boxes):
    """Paint a number of `holes`, each as `Cutout` would.

    >>> CoarseDropout()
    CoarseDropout()
    >>> CoarseDropout(size=(0.05, 0.1), holes=(4, 8))
    CoarseDropout(size=(0.05, 0.1), holes=(4, 8))
    """

    size: Fraction = (0.1, 0.2)
    holes: Annotated[Range, Span(None, 0, 256, whole=True)] = field(default=(1, 8), kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        count, most = draws.whole(self.holes), int(bounds(self.holes)[1])
        return [
            self.erase_one(draws, frame).only_where(draws.xp, count > float(i), frame) for i in range(most)
        ]

    def wording(self, frame: Frame) -> str:
        return f"paints {span(self.holes)} boxes {self.box_in_words()}"


class RandomErasing(Erasing):
    """Paint one box with `fill_value`, or with uniform "noise".

    `area`, `aspect`, `x` and `y` are as in `RandomResizedCrop`. If ten draws do not fit, nothing is painted.

    >>> RandomErasing(fill_value="noise")
    RandomErasing(fill_value='noise')
    """

    area: Fraction = (0.02, 0.33)
    aspect: Aspect = field(default=(0.3, 3.3), kw_only=True)
    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [self.erase(draws, frame, random_box(draws, frame, self, Box(0.0, 0.0, 0.0, 0.0)))]


class GridMask(Op):
    """Paint a lattice of squares with `fill_value`.

    `period` is a fraction of the image's shorter side, and a square's `side` a fraction of the period.
    The lattice turns by `degrees`, and `x` and `y` move it by fractions of the period.

    >>> GridMask(degrees=30)
    GridMask(degrees=(-30.0, 30.0))
    """

    period: Annotated[Range, Span(None, 0.001, 1)] = (0.2, 0.5)
    side: Fraction = field(default=(0.3, 0.5), kw_only=True)
    degrees: Annotated[Range, Span(0, -180, 180)] = field(default=(0.0, 0.0), kw_only=True)
    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)
    fill_value: Number = field(default=0.0, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        check_fill_value(self, self.fill_value, frame)
        return frame

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp = draws.xp
        period = draws.uniform(self.period) * xp.minimum(xp.length(frame.width), xp.length(frame.height))
        angle = draws.uniform(self.degrees) * (math.pi / 180)
        cos, sin = xp.cos(angle) / period, xp.sin(angle) / period
        matrix = Matrix(cos, -sin, -draws.uniform(self.x), sin, cos, -draws.uniform(self.y))
        return [Lattice(matrix, draws.uniform(self.side), self.fill_value)]

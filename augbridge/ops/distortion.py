"""Geometry: ops that bend the image within a frame of the same size."""

from dataclasses import field
from typing import Annotated, TypeAlias

from pydantic import Field

from augbridge.core.arrays import Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Displace, Homography, Primitive
from augbridge.core.ranges import Range, Span
from augbridge.core.records import Whole
from augbridge.ops.geometry import Interpolating

Cells: TypeAlias = Annotated[Whole, Field(ge=2, le=16)]


class Perspective(Interpolating):
    """Move each corner of the view by fractions of the width and height, all eight drawn from `shift`.

    Positive moves a corner inwards, which enlarges the content.

    >>> Perspective(0.15)
    Perspective(shift=(-0.15, 0.15))
    """

    shift: Annotated[Range, Span(0, -0.24, 0.24)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        def corner(x: int, y: int) -> tuple[Value, Value]:
            return x + draws.uniform(self.shift) * (1 - 2 * x), y + draws.uniform(self.shift) * (1 - 2 * y)

        # The map from the unit square to these corners, in closed form.
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corner(0, 0), corner(1, 0), corner(1, 1), corner(0, 1)
        skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
        area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
        g = (skew_x * (y3 - y2) - skew_y * (x3 - x2)) / area
        h = (skew_y * (x1 - x2) - skew_x * (y1 - y2)) / area
        unit = Matrix(x1 - x0 + g * x1, x3 - x0 + h * x3, x0, y1 - y0 + g * y1, y3 - y0 + h * y3, y0)
        width, height = draws.xp.length(frame.width), draws.xp.length(frame.height)
        matrix = Matrix(xx=width, yy=height) @ unit @ Matrix(xx=1.0 / width, yy=1.0 / height)
        return [Homography(matrix, g / width, h / height, self.sampling(frame))]


class Elastic(Interpolating):
    """Bend the image smoothly, by moving each node of a grid of `cells` by `cells`.

    Each node draws its x and y from `shift`, in fractions of a cell. The limit keeps the image from folding.

    >>> Elastic(0.2)
    Elastic(shift=(-0.2, 0.2))
    """

    shift: Annotated[Range, Span(0, -0.2, 0.2)] = (-0.15, 0.15)
    cells: Cells = field(default=4, kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        def nodes(side: Value) -> tuple[tuple[Value, ...], ...]:
            cell, count = draws.xp.length(side) / -self.cells, range(self.cells + 1)
            return tuple(tuple(draws.uniform(self.shift) * cell for _ in count) for _ in count)

        return [Displace(nodes(frame.width), nodes(frame.height), True, self.sampling(frame))]


class GridDistortion(Interpolating):
    """Stretch and squeeze rows and columns, by moving the inner lines of a grid of `cells` by `cells`.

    Each line draws from `shift`, in fractions of a cell.

    >>> GridDistortion(0.3)
    GridDistortion(shift=(-0.3, 0.3))
    """

    shift: Annotated[Range, Span(0, -0.35, 0.35)] = (-0.2, 0.2)
    cells: Cells = field(default=5, kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        def lines(side: Value) -> tuple[Value, ...]:
            cell = draws.xp.length(side) / -self.cells
            return (0.0, *(draws.uniform(self.shift) * cell for _ in range(self.cells - 1)), 0.0)

        across, down = lines(frame.width), lines(frame.height)
        dx, dy = (across,) * len(down), tuple((shift,) * len(across) for shift in down)
        return [Displace(dx, dy, False, self.sampling(frame))]

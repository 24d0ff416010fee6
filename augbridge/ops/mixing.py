"""Mixing: ops that combine the images of a batch, and weigh labels by each one's share of the pixels."""

from dataclasses import field
from typing import Annotated, TypeAlias

from pydantic import Field

from augbridge.core.arrays import Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Mix, Patch, Primitive, Warp, whole_image
from augbridge.core.ranges import Range, Span
from augbridge.core.records import Number, Whole
from augbridge.ops.base import Op

Alpha: TypeAlias = Annotated[Number, Field(ge=1e-6, le=1e6)]


class Mixing(Op, abstract=True):
    """Labels are one row of weights an image. With `classes`, class numbers become such rows."""

    classes: Annotated[Whole, Field(ge=2, le=10**7)] | None = field(default=None, kw_only=True)

    def for_eval(self) -> Op | None:
        return self.replace(p=0) if self.classes else None


class MixUp(Mixing):
    """Blend each image with another of the batch, with a weight from Beta(`alpha`, `alpha`).

    Integer labels need the number of `classes`. Masks cannot be blended.

    >>> MixUp(1, classes=4)
    MixUp(alpha=1.0, classes=4)
    """

    alpha: Alpha = 0.2

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        whole = whole_image(draws.xp, frame.size)
        return [Mix((Patch(draws.unit(), whole, draws.dirichlet(self.alpha, 2)[0]),), opaque=False)]


class CutMix(Mixing):
    """Paste a box from another image of the batch.

    Its share of the area is drawn from Beta(`alpha`, `alpha`). It is centred anywhere, and cut at the
    edges. Integer labels need the number of `classes`.

    >>> CutMix(classes=4)
    CutMix(classes=4)
    """

    alpha: Alpha = 1.0

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, share = draws.xp, draws.xp.sqrt(draws.dirichlet(self.alpha, 2)[0])

        def extent(full: Value) -> tuple[Value, Value]:
            centre = draws.unit()
            start, end = (xp.round(xp.clip(centre + side * share, 0.0, 1.0) * full) for side in (-0.5, 0.5))
            return start, end - start

        (x, width), (y, height) = extent(xp.length(frame.width)), extent(xp.length(frame.height))
        return [Mix((Patch(draws.unit(), Box(x, y, width, height)),))]


class Mosaic(Mixing):
    """Fill four tiles that meet at (`x`, `y`) with each image and three others of the batch.

    Both are fractions of the image's size. A tile shows the largest central part of its image that has its
    shape, so nothing is stretched. Integer labels need the number of `classes`.

    >>> Mosaic(classes=4)
    Mosaic(classes=4)
    """

    x: Annotated[Range, Span(None, 0, 1, exclusive=True)] = (0.25, 0.75)
    y: Annotated[Range, Span(None, 0, 1, exclusive=True)] = (0.25, 0.75)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, sampling = draws.xp, Sampling("edge", interpolation=frame.sampling.interpolation)
        width, height = xp.length(frame.width), xp.length(frame.height)

        def meeting(span: Range, full: Value) -> Value:
            return xp.maximum(xp.minimum(xp.round(draws.uniform(span) * full), full - 1.0), 1.0)

        def into(tile: Box) -> Warp:
            across, down = xp.maximum(tile.width, 1.0), xp.maximum(tile.height, 1.0)
            shrink = xp.minimum(width / across, height / down)
            wide, high = (xp.maximum(xp.round(side * shrink), 1.0) for side in (across, down))
            window = Box(xp.floor((width - wide) / 2), xp.floor((height - high) / 2), wide, high)
            matrix = Matrix(xx=wide / across, yy=high / down) @ Matrix(x0=-tile.x, y0=-tile.y)
            return Warp(matrix, frame.size, sampling, window)

        x, y, pick = meeting(self.x, width), meeting(self.y, height), draws.unit()
        tiles = Box(x, 0.0, width - x, y), Box(0.0, y, x, height - y), Box(x, y, width - x, height - y)
        return [Mix(tuple(Patch(pick, tile, 1.0, into(tile)) for tile in tiles), into(Box(0.0, 0.0, x, y)))]

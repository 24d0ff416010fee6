"""Size: ops that change the size of the image."""

import math
from dataclasses import field, replace
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import Field

from augbridge.core.arrays import NUMPY, Namespace, Size, Value, is_constant
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame, Interpolation, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import TIE_BREAK, Box, Primitive, Warp, choose
from augbridge.core.ranges import Range, Span, bounds, percent, span
from augbridge.core.records import MAX_SIDE, Side, Whole
from augbridge.ops.base import Op
from augbridge.ops.geometry import COPYING, Filling

Position: TypeAlias = Annotated[Range, Span(None, 0, 1)]
"""Where a box sits in the room that it has: 0 is the left or top, and 1 the right or bottom."""
Aspect: TypeAlias = Annotated[Range, Span(None, 0.001, 1000)]

MAX_FACTOR = 100
"""How many times `RandomHeight` and `RandomWidth` may lengthen a side."""
_CROP_ATTEMPTS = 10


def _crop(window: Box, size: tuple[Size, Size]) -> Warp:
    return Warp(Matrix(), size, COPYING, window, whole_pixels=True, stays_inside=True)


class FixedSize(Op, abstract=True):
    """An op whose output is `height` by `width`."""

    height: Side
    width: Side

    def output(self, frame: Frame) -> Frame:
        return replace(super().output(frame), height=self.height, width=self.width)


class Scaling(Op, abstract=True):
    interpolation: Interpolation | None = field(default=None, kw_only=True)

    def sampling(self, frame: Frame) -> Sampling:
        return Sampling("edge", interpolation=self.interpolation or frame.sampling.interpolation)

    def check_antialias(self, frame: Frame, antialias: bool) -> None:
        if antialias and self.sampling(frame).interpolation == "nearest":
            raise SpecError(f'{self!r} cannot antialias nearest pixels. Add interpolation="bilinear".')

    def stretch(self, xp: Namespace, frame: Frame, size: tuple[Size, Size], box: Box | None = None) -> Warp:
        """Resize `box`, or the whole image, to `size`."""
        width, height = box[2:] if box else (xp.length(frame.width), xp.length(frame.height))
        sampling = self.sampling(frame)
        tie = TIE_BREAK if sampling.interpolation == "nearest" else 0.0
        matrix = Matrix(xx=width / xp.length(size[1]), x0=tie, yy=height / xp.length(size[0]), y0=tie)
        return Warp(matrix, size, sampling, box, stays_inside=True)


class Resize(FixedSize, Scaling):
    """Resize to `height` by `width`.

    `antialias` averages over the source pixels when shrinking, as Pillow does. `crop` first cuts the
    centre to the new aspect ratio, so that nothing is distorted.

    >>> Resize(56, 50)
    Resize(height=56, width=50)
    >>> Resize(224, 224, antialias=True)
    Resize(height=224, width=224, antialias=True)
    """

    antialias: bool = field(default=False, kw_only=True)
    crop: bool = field(default=False, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        self.check_antialias(frame, self.antialias)
        return super().output(frame)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, steps = draws.xp, list[Primitive]()
        if self.crop:
            box = self.central_box(xp, frame)
            size = int if frame.has_size else xp.size
            frame = replace(frame, height=size(box.height), width=size(box.width))
            steps.append(_crop(box, frame.size))
        return [*steps, replace(self.stretch(xp, frame, (self.height, self.width)), antialias=self.antialias)]

    def central_box(self, xp: Namespace, frame: Frame) -> Box:
        """What `crop` keeps. Sides round down, as in Keras's loaders and layers."""
        aspect = self.width / self.height
        return _central_box(xp, frame, aspect, aspect, round_up_from=0.999)

    def for_eval(self) -> Op:
        return self

    def wording(self, frame: Frame) -> str:
        text = f"resizes to {self.height}x{self.width}"
        return f"crops the centre and {text}" if self.crop else text


def _central_box(
    xp: Namespace, frame: Frame, narrowest: float, widest: float, round_up_from: float = 0.5
) -> Box:
    """The largest central box whose width over height lies between the two limits."""
    # Plain arithmetic keeps known sizes static while a graph is traced.
    xp = NUMPY if frame.has_size else xp
    full_width, full_height = xp.length(frame.width), xp.length(frame.height)
    width = xp.minimum(xp.maximum(xp.floor(full_height * widest + (1 - round_up_from)), 1.0), full_width)
    height = xp.minimum(xp.maximum(xp.floor(full_width / narrowest + (1 - round_up_from)), 1.0), full_height)
    box = Box(xp.floor((full_width - width) / 2), xp.floor((full_height - height) / 2), width, height)
    return Box(*map(float, box)) if frame.has_size else box


class Crop(FixedSize, abstract=True):
    def corner(self, draws: Draws, room_across: Value, room_down: Value) -> tuple[Value, Value]:
        raise NotImplementedError

    def output(self, frame: Frame) -> Frame:
        if frame.has_size and (self.height > frame.height or self.width > frame.width):
            raise DataError(self._too_small(f"images of {frame.height}x{frame.width}"))
        return super().output(frame)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp = draws.xp
        across, down = xp.length(frame.width) - self.width, xp.length(frame.height) - self.height
        for room in (across, down):
            xp.require(room >= 0, self._too_small("these images"))
        box = Box(*self.corner(draws, across, down), float(self.width), float(self.height))
        return [_crop(box, (self.height, self.width))]

    def for_eval(self) -> Op:
        return CenterCrop(self.height, self.width)

    def _too_small(self, images: str) -> str:
        return f"{self!r} does not fit in {images}. Put a Resize or Pad before it, or crop less."


class CenterCrop(Crop):
    """Cut out the centre. An odd pixel is left on the right and at the bottom.

    >>> CenterCrop(36, 40)
    CenterCrop(height=36, width=40)
    """

    def corner(self, draws: Draws, room_across: Value, room_down: Value) -> tuple[Value, Value]:
        def half(room: Value) -> Value:
            return room // 2 if is_constant(room) else draws.xp.floor(room / 2)

        return half(room_across), half(room_down)

    def wording(self, frame: Frame) -> str:
        return f"cuts {self.height}x{self.width} from the centre"


class RandomCrop(Crop):
    """Cut out a window at a random place. `x` and `y` narrow the place: 0 is left or top, 1 the far side.

    >>> RandomCrop(36, 40)
    RandomCrop(height=36, width=40)
    >>> RandomCrop(160, 160).for_eval()
    CenterCrop(height=160, width=160)
    """

    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)

    def corner(self, draws: Draws, room_across: Value, room_down: Value) -> tuple[Value, Value]:
        return draws.position(self.x, room_across), draws.position(self.y, room_down)

    def wording(self, frame: Frame) -> str:
        return f"cuts {self.height}x{self.width} from a random place"


def random_box(draws: Draws, frame: Frame, ranges: Any, fallback: Box) -> Box:
    """The first of ten boxes that fits, drawn from the `area`, `aspect`, `x` and `y` of `ranges`."""
    xp, (narrowest, widest) = draws.xp, bounds(ranges.aspect)
    full_width, full_height = xp.length(frame.width), xp.length(frame.height)
    width, height, found = fallback.width, fallback.height, 0.0
    for _ in range(_CROP_ATTEMPTS):
        side = xp.sqrt(draws.uniform(ranges.area) * (full_width * full_height))
        skew = xp.exp(draws.uniform((math.log(narrowest) / 2, math.log(widest) / 2)))
        across, down = xp.round(side * skew), xp.round(side / skew)
        fits = (across <= full_width) & (down <= full_height) & (across * down > 0.0)
        width, height, found = choose(xp, fits, (across, down, 1.0), (width, height, found))
    corner = draws.position(ranges.x, full_width - width), draws.position(ranges.y, full_height - height)
    x, y = choose(xp, found > 0.0, corner, fallback[:2])
    return Box(x, y, width, height)


class RandomResizedCrop(FixedSize, Scaling):
    """Cut out a random window and resize it, as in ImageNet training.

    `area` is the window's share of the image. `aspect` is its width over its height, uniform in the
    logarithm. The first of ten draws that fits is taken; failing that, the largest central window of an
    allowed aspect. `x` and `y` are as in `RandomCrop`.

    >>> RandomResizedCrop(44, 52, area=(0.4, 1))
    RandomResizedCrop(height=44, width=52, area=(0.4, 1.0))
    >>> RandomResizedCrop(224, 224, area=(0.5, 1)).for_eval()
    Resize(height=224, width=224, crop=True)
    """

    area: Annotated[Range, Span(None, 0, 1)] = field(default=(0.08, 1.0), kw_only=True)
    aspect: Aspect = field(default=(3 / 4, 4 / 3), kw_only=True)
    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        box = random_box(draws, frame, self, _central_box(draws.xp, frame, *bounds(self.aspect)))
        return [self.stretch(draws.xp, frame, (self.height, self.width), box)]

    def for_eval(self) -> Op:
        return Resize(self.height, self.width, crop=True, interpolation=self.interpolation)

    def wording(self, frame: Frame) -> str:
        return (
            f"cuts out {percent(self.area)} of the area, {span(self.aspect)} times as wide as high, "
            f"and resizes it to {self.height}x{self.width}"
        )


class Pad(Filling):
    """Add `pixels` of fill on every side.

    >>> Pad(3)
    Pad(pixels=3)
    """

    pixels: Annotated[Whole, Field(ge=0, le=MAX_SIDE)]

    def output(self, frame: Frame) -> Frame:
        height, width = (None if side is None else side + 2 * self.pixels for side in frame.size)
        return replace(super().output(frame), height=height, width=width)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        matrix = Matrix(x0=-float(self.pixels), y0=-float(self.pixels))
        sampling = replace(self.sampling(frame), interpolation="nearest")
        return [Warp(matrix, self.output(frame).size, sampling, whole_pixels=True)]

    def for_eval(self) -> Op:
        return self

    def wording(self, frame: Frame) -> str:
        return f"adds {self.pixels} pixels on every side"


class RandomSide(Scaling, abstract=True):
    """Resizes one side. A batch has one size, so its first sample draws for all of it, `p` included."""

    factor: Annotated[Range, Span(1, 0.001, MAX_FACTOR)]

    draws_per_batch: ClassVar[bool] = True
    side: ClassVar[str]

    def output(self, frame: Frame) -> Frame:
        return _with_side(frame, self.side, None)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp = draws.xp
        applies, (low, high) = draws.unit_for_batch() < self.p, bounds(self.factor)
        factor = xp.where(applies, draws.unit_for_batch() * (high - low) + low, 1.0)
        length = xp.size(xp.maximum(xp.round(factor * xp.length(getattr(frame, self.side))), 1.0))
        return [self.stretch(xp, frame, _with_side(frame, self.side, length).size)]


def _with_side(frame: Frame, side: str, length: Size) -> Frame:
    return replace(frame, **{side: length})


class RandomHeight(RandomSide):
    """Multiply the height by `factor`, drawn once a batch.

    >>> RandomHeight(0.2)
    RandomHeight(factor=(0.8, 1.2))
    """

    side: ClassVar[str] = "height"


class RandomWidth(RandomSide):
    """Multiply the width by `factor`, drawn once a batch.

    >>> RandomWidth(0.2)
    RandomWidth(factor=(0.8, 1.2))
    """

    side: ClassVar[str] = "width"

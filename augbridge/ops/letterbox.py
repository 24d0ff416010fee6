"""Size: ops that bring images to a size without distorting them."""

from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, ClassVar

from augbridge.core.arrays import NUMPY, Namespace, Size, Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import TIE_BREAK, Box, Primitive, Warp
from augbridge.core.ranges import Range, Span, is_pinned
from augbridge.core.records import Side
from augbridge.ops.base import Op
from augbridge.ops.geometry import Filling, Interpolating
from augbridge.ops.sizing import FixedSize, Position, Resize, Scaling


def _arithmetic(xp: Namespace, frame: Frame) -> Namespace:
    """Plain arithmetic keeps known sizes static while a graph is traced."""
    return NUMPY if frame.has_size else xp


def _scaled(xp: Namespace, frame: Frame, factor: Value) -> tuple[Value, Value]:
    def rounded(length: Value) -> Value:
        # Halves go to the even side, as in Python and so in Albumentations.
        whole = xp.round(length)
        odd = whole - 2.0 * xp.floor(whole / 2)
        return xp.maximum(xp.where(whole - length >= 0.5, whole - odd, whole), 1.0)

    return rounded(xp.length(frame.height) * factor), rounded(xp.length(frame.width) * factor)


def _scale_to(xp: Namespace, frame: Frame, height: int, width: int, covers: bool = False) -> Value:
    """The scale at which the image just fits inside a size, or just `covers` it."""
    return (xp.maximum if covers else xp.minimum)(
        height / xp.length(frame.height), width / xp.length(frame.width)
    )


def _fitted_size(
    xp: Namespace, frame: Frame, height: int, width: int, covers: bool = False
) -> tuple[Size, Size]:
    xp = _arithmetic(xp, frame)
    down, across = _scaled(xp, frame, _scale_to(xp, frame, height, width, covers))
    return xp.size(down), xp.size(across)


class OneSide(Scaling, abstract=True):
    size: Side
    antialias: bool = field(default=False, kw_only=True)

    covers: ClassVar[bool]

    def new_size(self, xp: Namespace, frame: Frame) -> tuple[Size, Size]:
        return _fitted_size(xp, frame, self.size, self.size, self.covers)

    def output(self, frame: Frame) -> Frame:
        self.check_antialias(frame, self.antialias)
        height, width = self.new_size(NUMPY, frame) if frame.has_size else (None, None)
        return replace(frame, height=height, width=width)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [
            replace(self.stretch(draws.xp, frame, self.new_size(draws.xp, frame)), antialias=self.antialias)
        ]

    def for_eval(self) -> Op:
        return self

    def wording(self, frame: Frame) -> str:
        return f"resizes the {'shorter' if self.covers else 'longer'} side to {self.size} pixels"


class ResizeLongest(OneSide):
    """Resize so that the longer side is `size`.

    >>> ResizeLongest(70)
    ResizeLongest(size=70)
    """

    covers: ClassVar[bool] = False


class ResizeShortest(OneSide):
    """Resize so that the shorter side is `size`.

    >>> ResizeShortest(44)
    ResizeShortest(size=44)
    """

    covers: ClassVar[bool] = True


class PadTo(Filling):
    """Pad to at least `height` by `width`. `x` and `y` place the image: 0 is left or top, 1 the far side.

    By default it is central, with an odd pixel of fill on the right and at the bottom.

    >>> PadTo(60, 70, x=(0, 1), y=(0, 1))
    PadTo(height=60, width=70, x=(0.0, 1.0), y=(0.0, 1.0))
    """

    height: Side
    width: Side
    x: Annotated[Range | None, Span(None, 0, 1)] = field(default=None, kw_only=True)
    y: Annotated[Range | None, Span(None, 0, 1)] = field(default=None, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        def padded(side: Size, least: int) -> Size:
            return max(side, least) if isinstance(side, int) else None

        height, width = padded(frame.height, self.height), padded(frame.width, self.width)
        return replace(super().output(frame), height=height, width=width)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp = _arithmetic(draws.xp, frame)
        least = self.height, self.width
        height, width = (
            xp.size(xp.maximum(xp.length(a), float(b))) for a, b in zip(frame.size, least, strict=True)
        )
        return [self.placed(draws, frame, (height, width))]

    def placed(self, draws: Draws, frame: Frame, size: tuple[Size, Size]) -> Warp:
        """The image, unscaled, on a larger canvas."""

        def offset(position: Range | None, room: Value) -> Value:
            return draws.position(position, room) if position else (room - room % 2) / 2

        length = draws.xp.length
        left = offset(self.x, length(size[1]) - length(frame.width))
        top = offset(self.y, length(size[0]) - length(frame.height))
        sampling = replace(self.sampling(frame), interpolation="nearest")
        return Warp(Matrix(x0=-left, y0=-top), size, sampling, whole_pixels=True)

    def for_eval(self) -> Op:
        x, y = (place if place and is_pinned(place) else None for place in (self.x, self.y))
        return self.replace(x=x, y=y)

    def wording(self, frame: Frame) -> str:
        return f"pads to at least {self.height}x{self.width}"


class Letterbox(FixedSize, Interpolating):
    """Resize to fit inside `height` by `width`, and pad the rest evenly.

    >>> Letterbox(60, 60)
    Letterbox(height=60, width=60)
    >>> Letterbox(640, 640, fill="constant", fill_value=114)
    Letterbox(height=640, width=640, fill='constant', fill_value=114.0)
    """

    antialias: bool = field(default=False, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        self._resize.output(frame)
        return super().output(frame)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        height, width = self.inner_size(draws.xp, frame)
        resize = replace(self._resize.stretch(draws.xp, frame, (height, width)), antialias=self.antialias)
        return [
            resize,
            self._pad.placed(draws, replace(frame, height=height, width=width), (self.height, self.width)),
        ]

    def inner_size(self, xp: Namespace, frame: Frame) -> tuple[Size, Size]:
        return _fitted_size(xp, frame, self.height, self.width)

    def for_eval(self) -> Op:
        return self

    @cached_property
    def _resize(self) -> Resize:
        return Resize(self.height, self.width, antialias=self.antialias, interpolation=self.interpolation)

    @cached_property
    def _pad(self) -> PadTo:
        return PadTo(self.height, self.width, fill=self.fill, fill_value=self.fill_value)


class ScaleJitter(FixedSize, Interpolating):
    """Resize to fit inside `height` by `width`, times `scale`; then crop or pad to that size at random.

    `x` and `y` narrow the place, as in `RandomCrop`.

    >>> ScaleJitter(52, 60, scale=(0.7, 1.4))
    ScaleJitter(height=52, width=60, scale=(0.7, 1.4))
    >>> ScaleJitter(512, 512, scale=(0.1, 2)).for_eval()
    Letterbox(height=512, width=512)
    """

    scale: Annotated[Range, Span(1, 0.001, 1000)] = field(default=(0.5, 2.0), kw_only=True)
    x: Position = field(default=(0.0, 1.0), kw_only=True)
    y: Position = field(default=(0.0, 1.0), kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, sampling = draws.xp, self.sampling(frame)
        factor = draws.uniform(self.scale) * _scale_to(xp, frame, self.height, self.width)
        height, width = _scaled(xp, frame, factor)

        def start(position: Range, spare: Value) -> Value:
            place = draws.position(position, abs(spare))
            return xp.where(spare < 0.0, -place, place)

        x, y = start(self.x, width - self.width), start(self.y, height - self.height)
        tie = TIE_BREAK if sampling.interpolation == "nearest" else 0.0
        scale = Matrix(xx=xp.length(frame.width) / width, x0=tie, yy=xp.length(frame.height) / height, y0=tie)
        size, edge = (self.height, self.width), Sampling("edge", interpolation=sampling.interpolation)
        # The resized image has a drawn size, which a batch of tensors cannot have. So the first warp fills
        # the whole output, and the second keeps the part that shows the image and pads around it.
        left, top = xp.maximum(-x, 0.0), xp.maximum(-y, 0.0)
        shown = Box(left, top, xp.minimum(width, float(self.width)), xp.minimum(height, float(self.height)))
        padding = replace(sampling, interpolation="nearest")
        return [
            Warp(scale @ Matrix(x0=x, y0=y), size, edge, resizes=True),
            Warp(Matrix(x0=-left, y0=-top), size, padding, shown, whole_pixels=True),
        ]

    def for_eval(self) -> Op:
        sampling = {"fill": self.fill, "fill_value": self.fill_value, "interpolation": self.interpolation}
        return Letterbox(self.height, self.width).replace(**sampling)

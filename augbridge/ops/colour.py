"""Colour: ops that change pixel values within the value range, and clip to it."""

from dataclasses import field, replace
from typing import Annotated, ClassVar, Literal, TypeAlias

from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame
from augbridge.core.primitives import LUMA, ColourMatrix, Hsv, Linear, Primitive, Sharpen, Stretch
from augbridge.core.ranges import Range, Span, bounds, percent, span
from augbridge.core.records import Number
from augbridge.ops.base import Op
from augbridge.ops.geometry import check_fill_value

Factor: TypeAlias = Annotated[Range, Span(1, 0, 1000)]


class Colour(Op, abstract=True):
    """An op that needs the value range."""

    def output(self, frame: Frame) -> Frame:
        self.value_range(frame)
        if self.mixes_channels:
            self.check_rgb_or_grey(frame)
        return frame

    @property
    def mixes_channels(self) -> bool:
        # An op that has nothing to do on one channel works between the three of RGB.
        return self.spares_grey


class Brightness(Colour):
    """Multiply by `gain`, or add `offset` times the width of the value range.

    The gain leaves black, the low end of the range, where it is.

    >>> Brightness(gain=0.3)
    Brightness(gain=(0.7, 1.3))
    """

    gain: Annotated[Range | None, Span(1, 0, 1000)] = field(default=None, kw_only=True)
    offset: Annotated[Range | None, Span(0, -1, 1)] = field(default=None, kw_only=True)

    def check(self) -> None:
        self.check_one_of("gain", "offset")

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        low, high = clip = self.value_range(frame)
        if self.offset:
            return [Linear((1.0,), (draws.uniform(self.offset) * (high - low),), clip)]
        gain = draws.uniform(self.gain)
        return [Linear((gain,), ((1.0 - gain) * low if low else 0.0,), clip)]

    def wording(self, frame: Frame) -> str:
        if self.gain:
            return f"multiplies the values by {span(self.gain)}"
        return f"adds {percent(self.offset)} of the value range"


class ChannelShift(Colour):
    """Add a separate `offset` to each channel, as a fraction of the value range.

    >>> ChannelShift(0.1)
    ChannelShift(offset=(-0.1, 0.1))
    """

    offset: Annotated[Range, Span(0, -1, 1)]

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        low, high = clip = self.value_range(frame)
        bias = tuple(draws.uniform(self.offset) * (high - low) for _ in range(frame.channels or 0))
        return [Linear((1.0,) * len(bias), bias, clip)]

    def wording(self, frame: Frame) -> str:
        return f"adds {percent(self.offset)} of the value range to each channel separately"


class Contrast(Colour):
    """Scale the distance from a pivot by `factor`; 1 is neutral.

    The pivot is each channel's mean over the image, or with `pivot="luma"` the image's mean luma.

    >>> Contrast(0.3)
    Contrast(factor=(0.7, 1.3))
    """

    factor: Factor
    pivot: Literal["channel", "luma"] = field(default="channel", kw_only=True)

    @property
    def mixes_channels(self) -> bool:
        return self.pivot == "luma"

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        luma = self.pivot == "luma" and frame.channels == 3
        return [Stretch(draws.uniform(self.factor), luma, self.value_range(frame))]

    def wording(self, frame: Frame) -> str:
        return f"multiplies the contrast by {span(self.factor)}"


class Saturation(Colour):
    """Scale colourfulness by `factor`; 0 is grey and 1 is neutral. Grey images stay as they are.

    `model="luma"` blends with the pixel's luma, as Pillow and Albumentations do. `model="hsv"` multiplies
    HSV saturation, as tf.image and Keras do.

    >>> Saturation(0.3)
    Saturation(factor=(0.7, 1.3))
    >>> Saturation(factor=0.3, model="hsv")
    Saturation(factor=(0.7, 1.3), model='hsv')
    """

    factor: Factor
    model: Literal["luma", "hsv"] = field(default="luma", kw_only=True)

    spares_grey: ClassVar[bool] = True

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        factor, value_range = draws.uniform(self.factor), self.value_range(frame)
        if self.model == "hsv":
            return [Hsv(0.0, factor, value_range)]
        grey = [(1.0 - factor) * weight for weight in LUMA]
        rows = tuple(tuple(grey[j] + factor if i == j else grey[j] for j in range(3)) for i in range(3))
        return [ColourMatrix(rows, value_range)]

    def wording(self, frame: Frame) -> str:
        return f"multiplies the saturation by {span(self.factor)}"


class Hue(Colour):
    """Turn the HSV hue. Positive `degrees` move red towards yellow. Grey images stay as they are.

    >>> Hue(18)
    Hue(degrees=(-18.0, 18.0))
    """

    degrees: Annotated[Range, Span(0, -180, 180)]

    spares_grey: ClassVar[bool] = True

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        turns = draws.uniform(self.degrees) / 360.0
        return [Hsv(turns, 1.0, self.value_range(frame))]

    def wording(self, frame: Frame) -> str:
        return f"turns the hue by {span(self.degrees)} degrees"


class Sharpness(Colour):
    """Blend with a smoothed copy, as Pillow does: a `factor` of 0 is smooth, 1 neutral and 2 sharp.

    >>> Sharpness((0.5, 2))
    Sharpness(factor=(0.5, 2.0))
    """

    factor: Factor

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Sharpen(draws.uniform(self.factor), self.value_range(frame))]

    def wording(self, frame: Frame) -> str:
        return f"sets the sharpness to {span(self.factor)}, where 1 changes nothing"


class Grayscale(Op):
    """Replace RGB with its luma. The channel count stays, unless `channels=1`.

    With `p=1` nothing is random, so the op also runs outside training.

    >>> Grayscale(p=0.5)
    Grayscale(p=0.5)
    """

    channels: Literal[1] | None = None

    spares_grey: ClassVar[bool] = True

    def check(self) -> None:
        if self.channels and self.p != 1:
            raise SpecError(f"{self!r} would give a batch two channel counts. Remove p= or channels=.")

    def output(self, frame: Frame) -> Frame:
        self.check_rgb_or_grey(frame)
        return replace(frame, channels=self.channels or frame.channels)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [ColourMatrix((LUMA,) * (self.channels or 3), None)]

    def for_eval(self) -> Op | None:
        return self if self.p == 1 else None

    def wording(self, frame: Frame) -> str:
        return "turns the image grey, in one channel" if self.channels else "turns the image grey"


class ChannelShuffle(Op):
    """Put the channels in a random order.

    >>> ChannelShuffle()
    ChannelShuffle()
    """

    spares_grey: ClassVar[bool] = True

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        ranks = draws.ranks(frame.channels or 0)
        rows = (
            tuple(draws.xp.where(abs(rank - j) < 0.5, 1.0, 0.0) for j in range(len(ranks))) for rank in ranks
        )
        return [ColourMatrix(tuple(rows), None)]

    def wording(self, frame: Frame) -> str:
        return "shuffles the channels"


class ChannelDropout(Op):
    """Set `count` random channels to `fill_value`. At least one channel must remain.

    >>> ChannelDropout()
    ChannelDropout()
    """

    count: Annotated[Range, Span(None, 1, whole=True)] = (1, 1)
    fill_value: Number = field(default=0.0, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        check_fill_value(self, self.fill_value, frame)
        if frame.channels and bounds(self.count)[1] >= frame.channels:
            raise DataError(
                f"{self!r} can erase all {frame.channels} channel(s). Lower count, or remove the op."
            )
        return frame

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        count = draws.whole(self.count)
        gain = tuple(draws.xp.where(rank < count, 0.0, 1.0) for rank in draws.ranks(frame.channels or 0))
        return [Linear(gain, tuple((1.0 - kept) * self.fill_value for kept in gain), None)]

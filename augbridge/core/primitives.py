"""The few things that engines do to pixels. Every op lowers to these.

A `Value` holds one number a sample. A `clip` is applied to the primitive's result.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value, is_constant
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.ranges import Pair

LUMA = (0.299, 0.587, 0.114)


class Box(NamedTuple):
    """A rectangle of whole pixels inside the image."""

    x: Value
    y: Value
    width: Value
    height: Value


@dataclass(frozen=True)
class Primitive:
    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        """This primitive with values that leave an image of `frame` as it is."""
        raise NotImplementedError

    def only_where(self, xp: Namespace, chosen: Array, frame: Frame) -> Self:
        """This primitive for the `chosen` samples, and no change for the rest."""
        on, off = vars(self), vars(self.neutral(xp, frame))
        return replace(self, **{name: choose(xp, chosen, on[name], off[name]) for name in on})


def choose(xp: Namespace, chosen: Array, on: Any, off: Any) -> Any:
    """`on` for the chosen samples and `off` for the rest, through nested tuples of values."""
    if on is off or (is_constant(on) and is_constant(off) and on == off):
        return on
    if isinstance(on, tuple):
        entries = (choose(xp, chosen, *pair) for pair in zip(on, off, strict=True))
        return getattr(on, "_make", tuple)(entries)
    return xp.where(chosen, on, off)


@dataclass(frozen=True)
class Warp(Primitive):
    """Cut `window` out of the image, then read it through `matrix`.

    Output pixel (column, row) shows the point `matrix.point(column + 0.5, row + 0.5)`, measured from the
    window's corner. Nearest sampling takes the floor of that point. Outside the window is fill.
    """

    matrix: Matrix
    size: tuple[Size, Size]
    """The output's (height, width)."""
    sampling: Sampling
    window: Box | None = None
    """None is the whole image."""
    whole_pixels: bool = False
    """Every point is a pixel's centre, and axes map to axes: the warp only copies."""
    stays_inside: bool = False
    """No point lies outside the window. Such a warp has the `edge` fill."""
    antialias: bool = False
    """A plain resize of the whole image whose bilinear filter widens as it shrinks, as Pillow's does."""

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        whole = Box(0.0, 0.0, xp.length(frame.width), xp.length(frame.height))
        return replace(self, matrix=Matrix(), window=self.window and whole)


@dataclass(frozen=True)
class Linear(Primitive):
    """`x * gain + bias`. Both tuples have one entry for all channels, or both have one a channel."""

    gain: tuple[Value, ...]
    bias: tuple[Value, ...]
    clip: Pair | None

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, gain=(1.0,) * len(self.gain), bias=(0.0,) * len(self.bias))


@dataclass(frozen=True)
class Stretch(Primitive):
    """`pivot + (x - pivot) * factor`. The pivot is each channel's mean, or the mean luma of RGB."""

    factor: Value
    luma: bool
    clip: Pair

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, factor=1.0)


@dataclass(frozen=True)
class ColourMatrix(Primitive):
    """Each output channel is one row of weights times the input's channels."""

    rows: tuple[tuple[Value, ...], ...]
    clip: Pair | None

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, rows=tuple(map(tuple, np.eye(len(self.rows)).tolist())))


@dataclass(frozen=True)
class Hsv(Primitive):
    """Turn the hue of RGB by `turns`, and multiply HSV saturation by `saturation`, up to 1.

    Black is the low end of `value_range`.
    """

    turns: Value
    saturation: Value
    value_range: Pair

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, turns=0.0, saturation=1.0)


@dataclass(frozen=True)
class Sharpen(Primitive):
    """`smooth + (x - smooth) * factor`, where `smooth` weighs a pixel 5/13 and its 8 neighbours 1/13 each.

    The outermost pixels stay as they are, as in Pillow.
    """

    factor: Value
    clip: Pair

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, factor=1.0)


@dataclass(frozen=True)
class Erase(Primitive):
    """Set every channel inside `box` to `value`."""

    box: Box
    value: float

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, box=self.box._replace(width=0.0))


@dataclass(frozen=True)
class UnitVariance(Primitive):
    """`(x - mean) / (deviation + epsilon)`, over all pixels and channels of one image."""

    epsilon: float = 1e-6


@dataclass(frozen=True)
class Project(Primitive):
    """The flattened image times a square float32 matrix."""

    matrix: np.ndarray


class Program(Protocol):
    """What an engine needs from a spec."""

    def lower(self, draws: Draws, height: Size, width: Size, channels: int) -> list[Primitive]: ...

    @property
    def draws_per_batch(self) -> bool:
        """Whether the first sample's draw sets the size of the whole batch."""
        ...

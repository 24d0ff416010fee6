"""The few things that engines do to pixels. Every op lowers to these.

A `Value` holds one number a sample. A `clip` is applied to the primitive's result.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from augbridge.core.arrays import Array, Namespace, Size, Value, is_constant
from augbridge.core.frame import Frame, Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.ranges import Pair

LUMA = (0.299, 0.587, 0.114)
TIE_BREAK = 2.0**-12
"""Nearest resizing can land exactly between two pixels. Adding this sends each tie one way."""


class Box(NamedTuple):
    """A rectangle of whole pixels inside the image."""

    x: Value
    y: Value
    width: Value
    height: Value


@dataclass(frozen=True)
class Primitive:
    """A subclass declares what it does here, once. The traits of ops, and the engines' short cuts, follow."""

    moves_pixels: ClassVar[bool] = False
    """Whether masks, boxes and keypoints have to follow."""
    mixes: ClassVar[bool] = False
    """Whether it reads other images of the batch."""
    reads_one_value: ClassVar[bool] = False
    """Whether each result depends on the value that it replaces, and on no other."""
    is_curve: ClassVar[bool] = False
    """Whether it does not even depend on where that value lies."""

    def parts(self) -> Sequence["Primitive"]:
        """The primitives inside this one."""
        return ()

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


def only_where(
    xp: Namespace, primitives: Iterable[Primitive], chosen: Array, frame: Frame
) -> list[Primitive]:
    """A run of primitives for the `chosen` samples. The rest keep their pixels, and their size in `frame`."""
    limited = []
    for primitive in primitives:
        limited.append(primitive.only_where(xp, chosen, frame))
        frame = frame.resized(*size_after(limited[-1:], frame.size))
    return limited


def size_after(primitives: Sequence[Primitive], size: tuple[Size, Size]) -> tuple[Size, Size]:
    return next((each.size for each in reversed(primitives) if isinstance(each, Warp)), size)


def flattened(primitives: Iterable[Primitive]) -> Iterator[Primitive]:
    """The primitives, and all that are inside them."""
    for primitive in primitives:
        yield primitive
        yield from flattened(primitive.parts())


def map_values(function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of nested primitives, tuples and lists, with `function` of everything else in them."""
    if isinstance(tree, Primitive):
        return type(tree)(**{name: map_values(function, part) for name, part in vars(tree).items()})
    if isinstance(tree, tuple | list):
        return getattr(tree, "_make", type(tree))(map_values(function, part) for part in tree)
    return function(tree)


def whole_image(xp: Namespace, size: tuple[Size, Size]) -> Box:
    return Box(0.0, 0.0, xp.length(size[1]), xp.length(size[0]))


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
    resizes: bool = False
    """Set by a warp that interpolates beyond the edges, if it may have a window or change the size."""
    antialias: bool = False
    """A plain resize of the whole image whose bilinear filter widens as it shrinks, as Pillow's does."""

    moves_pixels: ClassVar[bool] = True

    @property
    def only_copies(self) -> bool:
        return self.whole_pixels and self.stays_inside

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        window = self.window and whole_image(xp, frame.size)
        return replace(self, matrix=Matrix(), size=frame.size, window=window)


@dataclass(frozen=True)
class Linear(Primitive):
    """`x * gain + bias`. Both tuples have one entry for all channels, or both have one a channel."""

    gain: tuple[Value, ...]
    bias: tuple[Value, ...]
    clip: Pair | None

    reads_one_value: ClassVar[bool] = True
    is_curve: ClassVar[bool] = True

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

    reads_one_value: ClassVar[bool] = True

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


@dataclass(frozen=True)
class Switched(Primitive):
    """A primitive with no neutral values. Samples whose `on` is 0 stay as they are."""

    on: Value = field(default=1.0, kw_only=True)

    def neutral(self, xp: Namespace, frame: Frame) -> Self:
        return replace(self, on=0.0)


@dataclass(frozen=True)
class Homography(Switched):
    """As `Warp` on the whole image, at its size, with each point divided by `1 + wx * x + wy * y`."""

    matrix: Matrix
    wx: Value
    wy: Value
    sampling: Sampling

    moves_pixels: ClassVar[bool] = True


@dataclass(frozen=True)
class Displace(Switched):
    """Each output point shows the source point that lies (dx, dy) pixels from it.

    `dx[row][column]` and `dy` are given on an even grid of nodes whose outermost ones lie on the image's
    edges, and are bilinear between them. `smooth` first eases each weight t to 3t^2 - 2t^3.
    """

    dx: tuple[tuple[Value, ...], ...]
    dy: tuple[tuple[Value, ...], ...]
    smooth: bool
    sampling: Sampling

    moves_pixels: ClassVar[bool] = True


@dataclass(frozen=True)
class Power(Switched):
    """Raise each value, as a share of `value_range` clipped to 0..1, to a positive `exponent`."""

    exponent: Value
    value_range: Pair

    reads_one_value: ClassVar[bool] = True
    is_curve: ClassVar[bool] = True


@dataclass(frozen=True)
class Fold(Switched):
    """Values at or above `threshold` become `low + high - x`."""

    threshold: Value
    value_range: Pair

    reads_one_value: ClassVar[bool] = True
    is_curve: ClassVar[bool] = True


@dataclass(frozen=True)
class OnLevels(Switched):
    """Works on the nearest of 256 levels that span `value_range`, and gives such levels."""

    value_range: Pair


@dataclass(frozen=True)
class Quantize(OnLevels):
    """Round each level down to a multiple of `step`, a power of two."""

    step: Value

    reads_one_value: ClassVar[bool] = True
    is_curve: ClassVar[bool] = True


@dataclass(frozen=True)
class Equalization(OnLevels):
    """Flatten each channel's histogram, as `cv2.equalizeHist` does."""


@dataclass(frozen=True)
class LocalEqualization(OnLevels):
    """OpenCV's CLAHE on `tiles` by `tiles` tiles, with its `clipLimit` as `limit`.

    RGB equalises its rounded luma, adds the change to each channel and clips. Any other image equalises
    each channel.
    """

    limit: Value
    tiles: int


@dataclass(frozen=True)
class Jpeg(OnLevels):
    """Encode and decode as libjpeg does: RGB with 4:2:0 chroma, and anything else channel by channel."""

    quality: Value


@dataclass(frozen=True)
class FullRange(Switched):
    """Map each channel's least and greatest value to the ends of `value_range`. A flat channel stays."""

    value_range: Pair


@dataclass(frozen=True)
class SeparableFilter(Switched):
    """Correlate rows and columns with an odd number of `weights` that sum to 1, over a `mirror` fill."""

    weights: tuple[Value, ...]


@dataclass(frozen=True)
class Filter(Switched):
    """Correlate with an odd square of `weights[row][column]` that sum to 1, over a `mirror` fill."""

    weights: tuple[tuple[Value, ...], ...]


@dataclass(frozen=True)
class Noise(Switched):
    """Add `deviation` times a standard normal value: the quantile of `pixel_units(key, ...)`."""

    deviation: Value
    key: Value
    clip: Pair

    reads_one_value: ClassVar[bool] = True


@dataclass(frozen=True)
class Scramble(Switched):
    """Set each value inside `box` to its `pixel_units(key, ...)` share of `value_range`."""

    box: Box
    key: Value
    value_range: Pair

    reads_one_value: ClassVar[bool] = True


@dataclass(frozen=True)
class Lattice(Switched):
    """Paint the pixels whose centre `matrix` takes to two fractional parts below `side`."""

    matrix: Matrix
    side: Value
    value: float

    reads_one_value: ClassVar[bool] = True


@dataclass(frozen=True)
class Blend(Switched):
    """The weighted sum of what each branch makes of the image. Branches keep its shape, and may be empty."""

    branches: tuple[tuple[Primitive, ...], ...]
    weights: tuple[Value, ...]

    def parts(self) -> Sequence[Primitive]:
        return [primitive for branch in self.branches for primitive in branch]


class Patch(NamedTuple):
    """Another image of the batch, laid over `box` with an opacity of `weight`."""

    pick: Value
    """In [0, 1): which of the other images."""
    box: Box
    weight: Value = 1.0
    warp: Warp | None = None
    """Applied to that image first."""


@dataclass(frozen=True)
class Mix(Primitive):
    """Lays patches that do not overlap on each image. The only primitive that looks across a batch."""

    patches: tuple[Patch, ...]
    own: Warp | None = None
    """Applied to the image underneath first."""
    opaque: bool = True
    """Every weight is 0 or 1."""

    moves_pixels: ClassVar[bool] = True
    mixes: ClassVar[bool] = True

    def only_where(self, xp: Namespace, chosen: Array, frame: Frame) -> Self:
        patches = tuple(patch._replace(weight=xp.where(chosen, patch.weight, 0.0)) for patch in self.patches)
        return replace(self, patches=patches, own=self.own and self.own.only_where(xp, chosen, frame))


Moving: TypeAlias = Warp | Homography | Displace

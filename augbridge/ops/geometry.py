"""Geometry: ops that move pixels within a frame of the same size."""

import math
from dataclasses import field, replace
from functools import reduce
from operator import matmul
from typing import Annotated, Any, ClassVar

from augbridge.core.arrays import Size, Value
from augbridge.core.draws import Draws
from augbridge.core.errors import SpecError
from augbridge.core.frame import FillMode, Frame, Interpolation, Sampling, either
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Primitive, Warp, choose
from augbridge.core.ranges import Range, Span, bounds, is_pinned, percent, scaled, span
from augbridge.core.records import Number
from augbridge.ops.base import Container, Op, Probability

COPYING = Sampling("edge", interpolation="nearest")
MAX_STRETCH = 1e9
"""How many times the ops of an `Affine` may enlarge or shrink a distance, all together."""
_RADIANS = math.pi / 180
_FILLS_IN_WORDS = {
    "edge": "the nearest edge pixel",
    "reflect": "a reflection",
    "mirror": "a reflection about the edge pixel",
    "wrap": "the opposite side",
}


class Filling(Op, abstract=True):
    """An op that can show what lies outside its input. None takes the spec's setting."""

    fill: FillMode | None = field(default=None, kw_only=True)
    fill_value: Number | None = field(default=None, kw_only=True)

    def sampling(self, frame: Frame) -> Sampling:
        """The spec's sampling with this op's overrides."""
        own = {name: value for name, value in self.arguments().items() if name in vars(frame.sampling)}
        sampling = replace(frame.sampling, **own)
        if self.fill_value is None and sampling.fill_value == 0 and frame.value_range:
            # The default is as near to 0 as the value range allows.
            return replace(sampling, fill_value=min(max(0.0, frame.value_range[0]), frame.value_range[1]))
        return sampling

    def output(self, frame: Frame) -> Frame:
        sampling = self.sampling(frame)
        if sampling.fill == "constant":
            check_fill_value(self, sampling.fill_value, frame)
        elif self.fill_value is not None:
            raise SpecError(f'{self!r} has fill="{sampling.fill}", which uses no value. Add fill="constant".')
        return frame

    def in_words(self, frame: Frame) -> str:
        if not self.fill:
            return super().in_words(frame)
        fill = _FILLS_IN_WORDS.get(self.fill, f"the value {self.fill_value or 0:g}")
        return self._with_chance(f"{self.wording(frame)}, filling with {fill}")


def check_fill_value(op: Op, value: float, frame: Frame) -> None:
    if frame.value_range and not frame.value_range[0] <= value <= frame.value_range[1]:
        low, high = frame.value_range
        raise SpecError(
            f"{op!r} fills with {value:g}, but the images hold {low:g} to {high:g} at that point. "
            "Give a fill_value in that range."
        )


class MatrixOp(Op, abstract=True):
    """An op that is one matrix about the image's centre."""

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        """Maps an output point to its source, both measured from the centre."""
        raise NotImplementedError

    @property
    def stretch(self) -> float:
        """A bound on how many times the op enlarges or shrinks a distance."""
        return 1.0

    def placed(self, draws: Draws, frame: Frame) -> Matrix:
        length = draws.xp.length
        return self.matrix(draws, frame).about(length(frame.width) / 2, length(frame.height) / 2)


class Flip(MatrixOp, abstract=True):
    p: Probability = field(default=0.5, kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Warp(self.placed(draws, frame), frame.size, COPYING, whole_pixels=True, stays_inside=True)]


class HorizontalFlip(Flip):
    """Swap left and right.

    >>> HorizontalFlip()
    HorizontalFlip()
    """

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        return Matrix(xx=-1.0)

    def wording(self, frame: Frame) -> str:
        return "mirrors left and right"


class VerticalFlip(Flip):
    """Swap top and bottom.

    >>> VerticalFlip()
    VerticalFlip()
    """

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        return Matrix(yy=-1.0)

    def wording(self, frame: Frame) -> str:
        return "mirrors top and bottom"


class Rotate90(Op):
    """Turn counter-clockwise by a whole number of quarter turns.

    An odd number swaps the height and the width.

    >>> Rotate90(2, p=0.5)
    Rotate90(turns=(2, 2), p=0.5)
    >>> Rotate90().turns
    (0, 3)
    """

    turns: Annotated[Range, Span(None, -3, 3, whole=True)] = (0, 3)

    def output(self, frame: Frame) -> Frame:
        return either([frame.resized(*size) for size in self._sizes(frame)])

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, angle, sizes = draws.xp, draws.whole(self.turns) * (math.pi / 2), self._sizes(frame)
        cos, sin = xp.round(xp.cos(angle)), xp.round(xp.sin(angle))
        height, width = choose(xp, abs(sin) < 0.5, sizes[0], sizes[-1])
        turn = Matrix(cos, -sin, xp.length(frame.width) / 2, sin, cos, xp.length(frame.height) / 2)
        matrix = turn @ Matrix(x0=xp.length(width) / -2, y0=xp.length(height) / -2)
        return [Warp(matrix, (height, width), COPYING, whole_pixels=True, stays_inside=True)]

    def _sizes(self, frame: Frame) -> list[tuple[Size, Size]]:
        """The size after an even number of turns and after an odd one, if they can be drawn."""
        fewest, most = bounds(self.turns)
        sizes = [frame.size, (frame.width, frame.height)]
        return sizes if fewest != most else [sizes[int(fewest) % 2]]

    def wording(self, frame: Frame) -> str:
        text = f"turns by {span(scaled(bounds(self.turns), 90))} degrees"
        return text if is_pinned(self.turns) else f"{text}, in quarter turns"


class Transpose(Op):
    """Swap rows and columns.

    >>> Transpose(p=1)
    Transpose(p=1.0)
    """

    p: Probability = field(default=0.5, kw_only=True)

    def output(self, frame: Frame) -> Frame:
        return replace(frame, height=frame.width, width=frame.height)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        matrix = Matrix(xx=0.0, xy=1.0, yx=1.0, yy=0.0)
        return [Warp(matrix, self.output(frame).size, COPYING, whole_pixels=True, stays_inside=True)]

    def wording(self, frame: Frame) -> str:
        return "swaps rows and columns"


class Interpolating(Filling, abstract=True):
    interpolation: Interpolation | None = field(default=None, kw_only=True)


class Resampling(MatrixOp, Interpolating, abstract=True):
    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Warp(self.placed(draws, frame), frame.size, self.sampling(frame))]


class Rotate(Resampling):
    """Turn about the centre. Positive `degrees` are counter-clockwise.

    >>> Rotate(30)
    Rotate(degrees=(-30.0, 30.0))
    """

    degrees: Annotated[Range, Span(0, -360, 360)]

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        angle = draws.uniform(self.degrees) * _RADIANS
        cos, sin = draws.xp.cos(angle), draws.xp.sin(angle)
        return Matrix(xx=cos, xy=-sin, yx=sin, yy=cos)

    def wording(self, frame: Frame) -> str:
        return f"turns by {span(self.degrees)} degrees counter-clockwise"


class Shift(Resampling):
    """Move by fractions of the width and height. Positive moves the content right and down.

    >>> Shift(0.2, 0.2)
    Shift(x=(-0.2, 0.2), y=(-0.2, 0.2))
    """

    x: Annotated[Range, Span(0, -1, 1)] = (0.0, 0.0)
    y: Annotated[Range, Span(0, -1, 1)] = (0.0, 0.0)

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        width, height = draws.xp.length(frame.width), draws.xp.length(frame.height)
        return Matrix(x0=draws.uniform(self.x) * -width, y0=draws.uniform(self.y) * -height)

    def wording(self, frame: Frame) -> str:
        parts = []
        axes = (self.x, frame.width, "width", "right"), (self.y, frame.height, "height", "down")
        for shares, side, name, way in axes:
            if any(bounds(shares)):
                pixels = f" ({span(share * side for share in bounds(shares))} pixels)" if side else ""
                parts.append(f"{way} by {percent(shares)} of the {name}{pixels}")
        return f"moves {' and '.join(parts) or 'nothing'}"


class Zoom(Resampling):
    """Scale about the centre, drawing either `scale` or `view` uniformly.

    A `scale` above 1 enlarges the content. `view` is 1 / scale, the share of the image in sight, which is
    what Keras and ImageDataGenerator draw. With `per_axis`, width and height draw separately.

    >>> Zoom(0.3, per_axis=True)
    Zoom(scale=(0.7, 1.3), per_axis=True)
    """

    scale: Annotated[Range | None, Span(1, 0.001, 1000)] = None
    view: Annotated[Range | None, Span(1, 0.001, 1000)] = field(default=None, kw_only=True)
    per_axis: bool = field(default=False, kw_only=True)

    def check(self) -> None:
        self.check_one_of("scale", "view")

    @property
    def stretch(self) -> float:
        low, high = bounds(self.scale or self.view)
        return max(1 / low, high)

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        def view() -> Value:
            return draws.uniform(self.view) if self.view else 1.0 / draws.uniform(self.scale)

        across = view()
        return Matrix(xx=across, yy=view() if self.per_axis else across)

    def wording(self, frame: Frame) -> str:
        sizes = self.scale or (1 / bounds(self.view)[1], 1 / bounds(self.view)[0])
        return (
            f"scales {'width and height separately' if self.per_axis else 'the content'} to {percent(sizes)}"
        )


class Shear(Resampling):
    """Slant about the centre, in degrees. Positive `x` leans the top right; positive `y` lifts the right.

    >>> Shear(15, 10)
    Shear(x=(-15.0, 15.0), y=(-10.0, 10.0))
    """

    x: Annotated[Range, Span(0, -90, 90, exclusive=True)] = (0.0, 0.0)
    y: Annotated[Range, Span(0, -90, 90, exclusive=True)] = (0.0, 0.0)

    def check(self) -> None:
        corners = ((x, y) for x in bounds(self.x) for y in bounds(self.y))
        if any(x * y > 0 and abs(x + y) >= 89.9 for x, y in corners):
            raise SpecError(f"{self!r} can flatten the image to a line. Keep x + y below 90 degrees.")

    @property
    def stretch(self) -> float:
        xs, ys = ([math.tan(degrees * _RADIANS) for degrees in bounds(axis)] for axis in (self.x, self.y))
        return max((1 + max(abs(x), abs(y))) / min(abs(1 - x * y), 1) for x in xs for y in ys)

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        def slope(degrees: Range) -> Value:
            angle = draws.uniform(degrees) * _RADIANS
            return draws.xp.sin(angle) / draws.xp.cos(angle)

        x, y = slope(self.x), slope(self.y)
        if self.y == (0, 0):
            return Matrix(xy=x)
        stretch = 1.0 / (1.0 - x * y)
        return Matrix(xx=stretch, xy=x * stretch, yx=y * stretch, yy=stretch)

    def wording(self, frame: Frame) -> str:
        axes = {"x": bounds(self.x), "y": bounds(self.y)}
        parts = (f"{span(degrees)} degrees along {axis}" for axis, degrees in axes.items() if any(degrees))
        return f"shears by {' and '.join(parts)}"


class Affine(Container, Resampling):
    """Apply flips, `Rotate`, `Shift`, `Zoom` and `Shear` in the order written; resample and fill once.

    >>> Affine(Zoom(0.2), Rotate(40), HorizontalFlip())
    Affine(Zoom(scale=(0.8, 1.2)), Rotate(degrees=(-40.0, 40.0)), HorizontalFlip())
    >>> Affine(Rotate(degrees=10), Shift(x=0.1), fill="edge")
    Affine(Rotate(degrees=(-10.0, 10.0)), Shift(x=(-0.1, 0.1)), fill='edge')
    """

    _OWN: ClassVar = {"fill", "fill_value", "interpolation"}

    def __init__(
        self,
        *children: Op,
        ops: tuple[Op, ...] = (),
        p: float = 1.0,
        fill: FillMode | None = None,
        fill_value: float | None = None,
        interpolation: Interpolation | None = None,
    ) -> None:
        self.hold(ops=(*children, *ops), p=p, fill=fill, fill_value=fill_value, interpolation=interpolation)

    def check(self) -> None:
        super().check()
        for op in self.ops:
            if not isinstance(op, MatrixOp):
                raise SpecError(
                    f"Affine cannot hold {op!r}: it takes flips, Rotate, Shift, Zoom and Shear. "
                    "Put that op before or after it."
                )
            if own := self._OWN & op.arguments().keys():
                raise SpecError(f"Affine resamples once, so move {min(own)}= from {op!r} to the Affine.")
        if self.stretch > MAX_STRETCH:
            raise SpecError(
                f"The ops of an Affine can scale the image {self.stretch:.3g} times, and the limit is "
                f"{MAX_STRETCH:g}. Zoom or shear less."
            )

    @property
    def stretch(self) -> float:
        return math.prod(op.stretch for op in self.ops if isinstance(op, MatrixOp))

    def matrix(self, draws: Draws, frame: Frame) -> Matrix:
        def gated(op: Any) -> Matrix:
            with draws.listener.to_op(op) as outcome:
                matrix = op.matrix(draws, frame)
                outcome["chosen"] = chosen = None if op.p == 1 else draws.chance(op.p)
            return matrix if chosen is None else choose(draws.xp, chosen, matrix, Matrix())

        return reduce(matmul, map(gated, self.ops))

    def wording(self, frame: Frame) -> str:
        ops, last, about = self.ops, self.ops[-1], ""
        if len(ops) > 2 and isinstance(last, Shift) and is_pinned(last.x) and is_pinned(last.y):
            x, y = bounds(last.x), bounds(last.y)
            # A fixed shift and its reverse move the point that the ops between them work about.
            if ops[0] == Shift(scaled(x, -1), scaled(y, -1)):
                ops, across, down = ops[1:-1], 50 + 100 * x[0], 50 + 100 * y[0]
                about = f" about the point at {across:.0f}% of the width and {down:.0f}% of the height"
        return f"in one warp{about}, {', then '.join(op.in_words(frame) for op in ops)}"

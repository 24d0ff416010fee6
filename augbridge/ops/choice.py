"""Choice and policies: ops that choose among other ops, image by image."""

from collections.abc import Sequence
from dataclasses import field, replace
from itertools import accumulate, pairwise
from typing import Annotated

from pydantic import Field

from augbridge.core.arrays import Array
from augbridge.core.draws import Draws
from augbridge.core.errors import SpecError
from augbridge.core.frame import Frame, either
from augbridge.core.fusing import one_of_warps
from augbridge.core.primitives import Primitive, only_where, size_after
from augbridge.core.ranges import Range, Span, bounds, percent, scaled, span
from augbridge.core.records import Number
from augbridge.ops.base import Container, Op, nested
from augbridge.ops.colour import Brightness
from augbridge.ops.foreign import Foreign
from augbridge.ops.lowering import draw_op, lower_op, output_of

MAX_SOME_OF = 100
"""The ops in a `SomeOf`. The work of shuffling them grows with the square of their number."""


class Choice(Container, abstract=True):
    """The ops inside keep their own `p`. They may change the size, but not the channels or the units."""

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        """For each op, the samples that get it. None is all of them."""
        raise NotImplementedError

    @property
    def moves_pixels(self) -> bool:
        return any(op.moves_pixels for op in self.ops)

    @property
    def mixes(self) -> bool:
        return any(op.mixes for op in self.ops)

    def check(self) -> None:
        super().check()
        for at, op in enumerate(self.ops):
            if isinstance(op, Foreign) and op.mixes:
                raise SpecError(self._for_all_images(op))
            reads = any(each.reads_targets for each in nested(op))
            if reads and not isinstance(self, OneOf) and any(each.moves_pixels for each in self.ops[:at]):
                raise SpecError(
                    f"{op!r} reads targets that an earlier op of the {type(self).__name__} has yet to move. "
                    "Put it first there, or after it."
                )

    def output(self, frame: Frame) -> Frame:
        for op in self.ops:
            frame = self.output_of(op, frame, optional=not isinstance(self, Group))
        return frame

    def output_of(self, op: Op, frame: Frame, optional: bool = False) -> Frame:
        after = output_of(op, frame, optional=optional)
        if (after.channels, after.value_range) != (frame.channels, frame.value_range):
            raise SpecError(self._for_all_images(op))
        return replace(after, normalized=frame.normalized)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        primitives = []
        for op, chosen in zip(self.ops, self.chosen(draws), strict=True):
            lowered, frame = lower_op(op, draws, frame, chosen)
            primitives += lowered
        return primitives

    def for_eval(self) -> Op | None:
        # Labels that mixing makes one-hot have to be one-hot outside training too.
        return next((kept for op in self.ops if op.mixes and (kept := op.for_eval())), None)

    def _for_all_images(self, op: Op) -> str:
        return f"{op!r} must be the same for a whole batch. Put it before or after the {type(self).__name__}."


class Group(Choice):
    """Apply all of the ops in order, or with probability 1 - `p` none.

    >>> import augbridge as ab
    >>> Group(ab.VerticalFlip(p=1), ab.Hue(30), p=0.5)
    Group(VerticalFlip(p=1.0), Hue(degrees=(-30.0, 30.0)), p=0.5)
    """

    def __init__(self, *children: Op, ops: tuple[Op, ...] = (), p: float = 1.0) -> None:
        self.hold(ops=(*children, *ops), p=p)

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        return [None] * len(self.ops)

    def for_eval(self) -> Op | None:
        # Outside training only the ops that set the size are kept, so that the model gets the same shape.
        kept = [op for op in outside_training(self.ops) if op.moves_pixels]
        return Group(*kept) if kept and self.p == 1 else super().for_eval()

    def wording(self, frame: Frame) -> str:
        return sequence_in_words(self.ops, frame)


class OneOf(Choice):
    """Apply one of the ops, each as likely as its share of `weights`. It keeps its own `p`.

    >>> import augbridge as ab
    >>> OneOf(ab.Rotate(30), ab.Invert(), weights=(1, 2))
    OneOf(Rotate(degrees=(-30.0, 30.0)), Invert(), weights=(1.0, 2.0))
    """

    weights: tuple[Annotated[Number, Field(ge=0)], ...] | None = field(default=None, kw_only=True)

    def __init__(
        self, *children: Op, ops: tuple[Op, ...] = (), weights: Sequence[float] | None = None, p: float = 1.0
    ) -> None:
        self.hold(ops=(*children, *ops), weights=weights, p=p)

    def check(self) -> None:
        super().check()
        if self.weights is not None and (len(self.weights) != len(self.ops) or not any(self.weights)):
            raise SpecError(f"{self!r} needs one weight for each of its {len(self.ops)} ops, not all zero.")

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        return one_of(draws, self.weights or (1.0,) * len(self.ops))

    def output(self, frame: Frame) -> Frame:
        return either([self.output_of(op, frame) for op in self.ops])

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        xp, primitives = draws.xp, list[Primitive]()
        # A sample gets one op at most, so each op starts from the same frame.
        branches = [
            draw_op(op, draws, frame, chosen) for op, chosen in zip(self.ops, self.chosen(draws), strict=True)
        ]
        sides = (
            pair
            for each, _ in branches
            for pair in zip(size_after(each, frame.size), frame.size, strict=True)
        )
        if any(new is not old for new, old in sides) and (warp := one_of_warps(xp, branches, frame)):
            return [warp]
        for branch, chosen in branches:
            primitives += only_where(xp, branch, chosen, frame.resized(*size_after(primitives, frame.size)))
        return primitives

    def for_eval(self) -> Op | None:
        # If every option sets the size, the first one is used outside training.
        kept = outside_training(self.ops)
        resizes = self.p == 1 and len(kept) == len(self.ops) and all(op.moves_pixels for op in kept)
        return kept[0] if resizes and not self.mixes else super().for_eval()

    def wording(self, frame: Frame) -> str:
        return f"either {'; or '.join(op.in_words(frame) for op in self.ops)}"


def one_of(draws: Draws, weights: Sequence[float]) -> list[Array]:
    pick, edges = draws.unit(), [0.0, *(total / sum(weights) for total in accumulate(weights))]
    return [(pick >= low) & (pick < high) for low, high in pairwise(edges)]


class SomeOf(Choice):
    """Apply `count` different ones of the ops, in the order written. Each keeps its own `p`.

    >>> import augbridge as ab
    >>> SomeOf(ab.Shift(0.1), ab.Gamma(0.3), ab.Equalize(), count=2)
    SomeOf(Shift(x=(-0.1, 0.1)), Gamma(gamma=(0.7, 1.3)), Equalize(), count=(2, 2))
    """

    count: Annotated[Range, Span(None, 0, whole=True)] = field(default=(1, 1), kw_only=True)

    def __init__(self, *children: Op, ops: tuple[Op, ...] = (), count: Range = 1, p: float = 1.0) -> None:
        self.hold(ops=(*children, *ops), count=count, p=p)

    def check(self) -> None:
        super().check()
        if len(self.ops) > MAX_SOME_OF:
            raise SpecError(f"SomeOf takes at most {MAX_SOME_OF} ops. Use fewer, or several of it.")
        if bounds(self.count)[1] > len(self.ops):
            raise SpecError(f"{self!r} has only {len(self.ops)} ops to choose from. Lower count.")

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        count = draws.whole(self.count)
        return [rank < count for rank in draws.ranks(len(self.ops))]

    def wording(self, frame: Frame) -> str:
        return f"does {span(self.count)} of these: {'; '.join(op.in_words(frame) for op in self.ops)}"


def outside_training(ops: Sequence[Op]) -> list[Op]:
    """The ops for validation and prediction. A resize with `p` below 1 is random, so it is dropped."""
    certain = (op for op in ops if op.p == 1 or op.mixes or isinstance(op, Foreign) or not op.moves_pixels)
    return [kept for op in certain if (kept := op.for_eval())]


def sequence_in_words(ops: Sequence[Op], frame: Frame) -> str:
    match ops:
        # A gain and an offset that clip once are imported at a lower scale, which the third op undoes.
        case [
            Brightness(gain=tuple(gain), p=1),
            Brightness(offset=tuple(offset), p=1),
            Brightness(gain=(restore, most), p=1),
        ] if restore == most != 0:
            gains, offsets = span(scaled(gain, restore)), percent(scaled(offset, restore))
            return f"multiplies the values by {gains} and adds {offsets} of the value range"
    return ", then ".join(op.in_words(frame) for op in ops)

"""Ops that choose among other ops, image by image."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import accumulate, pairwise
from typing import Annotated

from pydantic import Field

from augbridge.core.arrays import Array
from augbridge.core.draws import Draws
from augbridge.core.errors import SpecError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Primitive
from augbridge.core.ranges import Range, Span, bounds
from augbridge.core.records import Number
from augbridge.ops.base import Container, Op
from augbridge.ops.foreign import Foreign
from augbridge.ops.lowering import lower_op, output_of


class Choice(Container, abstract=True):
    """The ops inside keep their own `p`, and must keep the images' shape and units."""

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        """For each op, the samples that get it. None is all of them."""
        raise NotImplementedError

    @property
    def moves_pixels(self) -> bool:
        return any(op.moves_pixels for op in self.ops)

    @property
    def mixes(self) -> bool:
        return any(op.mixes for op in self.ops)

    def output(self, frame: Frame) -> Frame:
        for op in self.ops:
            after = frame if isinstance(op, Foreign) else output_of(op, frame, gated=True)
            changed = (after.channels, after.value_range) != (frame.channels, frame.value_range)
            if changed or op.draws_per_batch or isinstance(op, Foreign):
                name = type(self).__name__
                raise SpecError(
                    f"{op!r} must be the same for a whole batch. Put it before or after the {name}."
                )
        return frame

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        pairs = zip(self.ops, self.chosen(draws), strict=True)
        return [primitive for op, chosen in pairs for primitive in lower_op(op, draws, frame, chosen)[0]]

    def for_eval(self) -> Op | None:
        # Labels that mixing makes one-hot have to be one-hot outside training too.
        return next((kept for op in self.ops if op.mixes and (kept := op.for_eval())), None)


class Group(Choice):
    """Apply all of the ops in order, or with probability 1 - `p` none.

    >>> import augbridge as ab
    >>> Group(ab.Invert(), ab.Equalize(), p=0.3)
    Group(Invert(), Equalize(), p=0.3)
    """

    def __init__(self, *children: Op, ops: tuple[Op, ...] = (), p: float = 1.0) -> None:
        self.hold(ops=(*children, *ops), p=p)

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        return [None] * len(self.ops)


class OneOf(Choice):
    """Apply one of the ops, each as likely as its share of `weights`. It keeps its own `p`.

    >>> import augbridge as ab
    >>> OneOf(ab.Invert(), ab.Equalize(), weights=(1, 3))
    OneOf(Invert(), Equalize(), weights=(1.0, 3.0))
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


def one_of(draws: Draws, weights: Sequence[float]) -> list[Array]:
    pick, edges = draws.unit(), [0.0, *(total / sum(weights) for total in accumulate(weights))]
    return [(pick >= low) & (pick < high) for low, high in pairwise(edges)]


class SomeOf(Choice):
    """Apply `count` different ones of the ops, in the order written. Each keeps its own `p`.

    >>> import augbridge as ab
    >>> SomeOf(ab.Invert(), ab.Equalize(), ab.Solarize(), count=2)
    SomeOf(Invert(), Equalize(), Solarize(), count=(2, 2))
    """

    count: Annotated[Range, Span(None, 0, whole=True)] = field(default=(1, 1), kw_only=True)

    def __init__(self, *children: Op, ops: tuple[Op, ...] = (), count: Range = 1, p: float = 1.0) -> None:
        self.hold(ops=(*children, *ops), count=count, p=p)

    def check(self) -> None:
        super().check()
        if bounds(self.count)[1] > len(self.ops):
            raise SpecError(f"{self!r} has only {len(self.ops)} ops to choose from. Lower count.")

    def chosen(self, draws: Draws) -> Sequence[Array | None]:
        count = draws.whole(self.count)
        return [rank < count for rank in draws.ranks(len(self.ops))]


def nested(op: Op) -> Iterator[Op]:
    """The op, and every op inside it."""
    yield op
    for child in op.ops if isinstance(op, Container) else ():
        yield from nested(child)

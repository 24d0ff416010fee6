"""What an export rule is: a function from an op to the nearest stock objects, and how they fall short."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, Range, bounds, is_pinned
from augbridge.libraries.calls import Call
from augbridge.ops import Op, Zoom

MAX_DISTANCE = 0.1
"""The largest Kolmogorov-Smirnov distance between a stock object's draws and the spec's."""


@dataclass(frozen=True)
class Match:
    calls: tuple[Call, ...] | None
    """None when the library has nothing near."""
    gaps: tuple[str, ...] = ()
    """How the calls differ from the op's meaning. A match is native only if there are none."""
    notes: tuple[str, ...] = ()
    """What was compensated."""

    def but(self, differs: object, gap: str) -> "Match":
        return replace(self, gaps=(*self.gaps, gap)) if differs else self

    def noting(self, note: str, when: object = True) -> "Match":
        return replace(self, notes=(*self.notes, note)) if when else self

    def always_applied(self, op: Op) -> "Match":
        """For stock objects that take no probability."""
        return self.but(op.p != 1, f"it applies to every image, not with p={op.p:g}")

    def drawn_as(self, span: Range | None, convert: Callable[[Any], Any], name: str) -> "Match":
        """For a library that draws `convert(value)` uniformly, where the spec draws the value."""
        distance = _distance_from_uniform(bounds(span), convert)
        text = f"it draws {name} uniformly, {distance:.3f} from the spec's distribution"
        return self.but(True, text) if distance > MAX_DISTANCE else self.noting(text, distance > 0.001)

    def __add__(self, other: "Match") -> "Match":
        calls = None if self.calls is None or other.calls is None else self.calls + other.calls
        gaps, notes = dict.fromkeys(self.gaps + other.gaps), dict.fromkeys(self.notes + other.notes)
        return Match(calls, tuple(gaps), tuple(notes))


def stock(*calls: Call) -> Match:
    return Match(calls)


def nothing(gap: str = "the library has no such step") -> Match:
    return Match(None, (gap,))


Arguments: TypeAlias = tuple[dict[str, Any], Match]
"""Some arguments of a stock object, and how they fall short."""
ExportRule: TypeAlias = Callable[[Any, Frame], Match]
_Rule = TypeVar("_Rule", bound=ExportRule)


class ExportRules(dict[type[Op], ExportRule]):
    """One library's rules by op class. A subclass may mean something else, so it does not inherit one."""

    def of(self, *op_classes: type[Op]) -> Callable[[_Rule], _Rule]:
        def register(rule: _Rule) -> _Rule:
            self.update(dict.fromkeys(op_classes, rule))
            return rule

        return register

    def match(self, op: Op, frame: Frame) -> Match:
        if frame.channels == 1 and op.spares_grey:
            return stock().noting("grey images stay as they are")
        return self[type(op)](op, frame) if type(op) in self else nothing()


def mapped(span: Range | None, convert: Callable[[float], float]) -> Pair:
    low, high = sorted(map(convert, bounds(span)))
    return low, high


def reach(span: Range | None) -> float:
    """The largest magnitude in a range."""
    return max(map(abs, bounds(span)))


def is_symmetric(span: Range | None) -> bool:
    low, high = bounds(span)
    return low == -high


def anywhere(op: Any) -> bool:
    """Whether a crop or a box may lie anywhere in the image, as stock ones do."""
    return bool(op.x == op.y == (0, 1))


def zoom_as(op: Zoom, name: str) -> tuple[Pair, Match]:
    """The range for a library that draws the "scale" or the "view", and what that does to the draws."""
    if span := getattr(op, name):
        return span, stock()
    other = op.scale or op.view
    return mapped(other, lambda x: 1 / x), stock().drawn_as(other, lambda x: 1 / x, f"the {name}")


def affine_arguments(
    parts: Sequence[Op],
    frame: Frame,
    kinds: Sequence[type[Op]],
    arguments_of: Callable[[Op, Frame], Arguments],
) -> Arguments | None:
    """Those of one stock warp that does all `parts`. None unless they are of `kinds`, and each of its own."""
    if len({type(part) for part in parts} & set(kinds)) < len(parts):
        return None
    arguments, match = dict[str, Any](), stock()
    for part in parts:
        more, differences = arguments_of(part, frame)
        arguments, match = arguments | more, (match + differences).always_applied(part)
    return arguments, match


def _distance_from_uniform(span: Pair, convert: Callable[[Any], Any]) -> float:
    if is_pinned(span):
        return 0.0
    shares = np.linspace(0, 1, 1001)
    values = convert(span[0] + shares * (span[1] - span[0]))
    return float(np.abs((values - values[0]) / (values[-1] - values[0]) - shares).max())

"""Ranges of a parameter, and how a single number becomes one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

Pair: TypeAlias = tuple[float, float]
Range: TypeAlias = float | Pair
"""What users write. Ops store the pair."""


def bounds(value: Range | None) -> Pair:
    """The pair that an op stores for a `Range` parameter."""
    assert isinstance(value, tuple)
    return value


def tidy(value: float) -> float:
    """Drop the noise of float arithmetic, so that 1 - 0.8 compares and prints as 0.2."""
    return float(f"{value:.12g}") + 0.0


def is_pinned(span: Range | None) -> bool:
    low, high = bounds(span)
    return low == high


def scaled(pair: Iterable[float], gain: float = 1.0, bias: float = 0.0) -> Pair:
    low, high = sorted(tidy(value * gain + bias) for value in pair)
    return low, high


def span(pair: Range | Iterable[float] | None) -> str:
    """A range in words, as in "-20 to 20"."""
    assert isinstance(pair, Iterable)
    low, high = pair
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"


def percent(shares: Range | None) -> str:
    return f"{span(100 * share for share in bounds(shares))}%"


def is_number(value: object) -> bool:
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # An int that no float holds.
        return False


@dataclass(frozen=True)
class Span:
    """Annotates a `Range` parameter with its neutral value and its limits.

    A single number is a range symmetric about `neutral`. Without a neutral value, it pins the parameter.
    """

    neutral: float | None
    lowest: float = -math.inf
    highest: float = math.inf
    exclusive: bool = False
    whole: bool = False

    def parse(self, value: Any) -> Pair:
        """The pair that `value` stands for; a `ValueError` says what to write instead."""
        value = value.tolist() if isinstance(value, np.ndarray) else value
        hint = ""
        if is_number(value) and self.neutral is None:
            low = high = value
        elif is_number(value) and self.neutral is not None:
            low, high = tidy(self.neutral - value), tidy(self.neutral + value)
            hint = (
                f" A single number means {self.neutral:g} plus or minus that number, here {low:g} to "
                f"{high:g}; ({value:g}, {value:g}) pins a value."
            )
            if value < 0:
                raise ValueError(f"a single number cannot be negative.{hint}")
        elif isinstance(value, tuple | list) and len(value) == 2 and all(map(is_number, value)):
            low, high = value
        else:
            raise ValueError("give a finite number or a (low, high) pair.")
        if low > high:
            raise ValueError(f"the range is reversed. Write ({high:g}, {low:g}).")
        at_limit = low == self.lowest or high == self.highest
        if low < self.lowest or high > self.highest or (self.exclusive and at_limit):
            raise ValueError(f"values must be {self._limits()}.{hint}")
        if not self.whole:
            return float(low), float(high)
        if low % 1 or high % 1:
            raise ValueError("give whole numbers.")
        return int(low), int(high)

    def _limits(self) -> str:
        above, below = ("above", "below") if self.exclusive else ("at least", "at most")
        limits = ((above, self.lowest), (below, self.highest))
        return " and ".join(f"{word} {limit:g}" for word, limit in limits if math.isfinite(limit))

"""Limits on a spec as a whole. They keep its pixels finite in float32, and its planning short."""

from collections.abc import Sequence

from augbridge.core.errors import SpecError
from augbridge.core.primitives import Mix
from augbridge.core.ranges import Pair, bounds
from augbridge.core.records import LARGEST, SMALLEST
from augbridge.ops.base import Op, nested
from augbridge.ops.choice import Choice
from augbridge.ops.normalization import Normalization
from augbridge.ops.sizing import MAX_FACTOR, RandomSide

MAX_NUMBERS = 30_000
"""In the primitives of one image. The time to plan a spec grows with them."""
MAX_SOURCES = 1024
"""How many images may be mixed into one. Each brings its rows of boxes and keypoints."""
_NARROWEST = 1e-6
"""A value range's least width, as a share of its larger end. Float32 has seven digits."""


def check_value_range(value_range: Pair, subject: str) -> None:
    low, high = value_range
    largest = max(abs(low), abs(high))
    if largest > LARGEST or high - low < max(SMALLEST, largest * _NARROWEST):
        raise SpecError(
            f"{subject} gives images of {low:.9g} to {high:.9g}, which float32 cannot compute with. A value "
            f"range lies within ±{LARGEST:g}, and its width is at least {SMALLEST:g} and {_NARROWEST:g} of "
            "its larger end. Choose units nearer to 0..1."
        )


def check_magnitudes(ops: Sequence[Op], value_range: Pair, fill_value: float) -> None:
    """Follow the largest possible value through the ops, also where they leave no value range."""
    peak = max(map(abs, value_range))
    for outer in ops:
        for op in nested(outer):
            if isinstance(op, Normalization):
                # Inside a choice the op may be passed over, so it may leave the peak as high as it was.
                peak = op.peak_after(peak) if op is outer else max(peak, op.peak_after(peak))
            elif isinstance(paint := getattr(op, "fill_value", "noise"), float | None):
                peak = max(peak, abs(fill_value if paint is None else paint))
            if peak > LARGEST:
                raise SpecError(
                    f"After {op!r} values can reach {peak:.3g}, and the limit is {LARGEST:g}. "
                    "Choose units nearer to 0..1."
                )


def check_work(ops: Sequence[Op]) -> None:
    numbers, sources, growth = 0, 1, {"height": 1.0, "width": 1.0}
    for op in (each for each in nested(*ops) if not isinstance(each, Choice)):
        numbers += op.number_count
        if numbers > MAX_NUMBERS:
            raise SpecError(
                f"The spec needs more than {MAX_NUMBERS:,} numbers for each image, which is the limit. Use "
                f"fewer ops, or smaller ones than {type(op).__name__}."
            )
        for primitive in op.sketch or ():
            sources *= 1 + len(primitive.patches) if isinstance(primitive, Mix) else 1
        if sources > MAX_SOURCES:
            raise SpecError(f"The spec mixes over {MAX_SOURCES:,} images into one. Use fewer mixing ops.")
        if isinstance(op, RandomSide):
            growth[op.side] *= max(bounds(op.factor)[1], 1.0)
            if growth[op.side] > MAX_FACTOR:
                raise SpecError(
                    f"With {op!r} the {op.side} can grow over {MAX_FACTOR} times. Use smaller factors."
                )

"""From an op to primitives. This is the one place that applies `p`."""

from dataclasses import replace

from augbridge.core.arrays import Array
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame, either
from augbridge.core.primitives import Primitive, Warp, only_where, size_after
from augbridge.ops.base import Op

MAX_PIXELS = 2**29
"""No op may enlarge an image to more."""


def output_of(op: Op, frame: Frame, *, optional: bool = False) -> Frame:
    """What is known after `op`. An `optional` op may be passed over, as may one with a `p`."""
    outcomes = [op.output(case) for case in frame.cases()]
    if _pixels(frame) <= MAX_PIXELS < _pixels(largest := max(outcomes, key=_pixels)):
        raise (DataError if frame.has_size else SpecError)(
            f"{op!r} makes images of {largest.height}x{largest.width}, and the limit is {MAX_PIXELS:,} "
            "pixels. Pad or enlarge less."
        )
    if optional or op.p != 1:
        outcomes.append(replace(outcomes[0].resized(*frame.size), possible_sizes=frame.possible_sizes))
    return either(outcomes)


def _pixels(frame: Frame) -> int:
    return frame.height * frame.width if frame.has_size else 0


def draw_op(op: Op, draws: Draws, frame: Frame, chosen: Array | None) -> tuple[list[Primitive], Array | None]:
    """The op's primitives, and the samples that get them: those `chosen` that also pass `p`. None is all."""
    if op.spares_grey and frame.channels == 1:
        return [], chosen
    with draws.listener.to_op(op) as outcome:
        primitives = op.lower(draws, frame)
        if op.p != 1 and not op.draws_per_batch:
            chosen = draws.chance(op.p) if chosen is None else chosen & draws.chance(op.p)
        outcome.update(primitives=primitives, chosen=chosen)
    return primitives, chosen


def lower_op(
    op: Op, draws: Draws, frame: Frame, chosen: Array | None = None
) -> tuple[list[Primitive], Frame]:
    """The op's primitives and the frame after them. `chosen` limits it to some samples, as `p` does."""
    after = output_of(op, frame, optional=chosen is not None)
    primitives, chosen = draw_op(op, draws, frame, chosen)
    if chosen is not None:
        primitives = only_where(draws.xp, primitives, chosen, frame)
    height, width = size_after(primitives, frame.size)
    if after.has_size and not (isinstance(height, int) and isinstance(width, int)):
        # Every draw ends at this size, which a graph has to know before it runs.
        last = max(at for at, primitive in enumerate(primitives) if isinstance(primitive, Warp))
        primitives[last] = replace(primitives[last], size=after.size)  # type: ignore[call-arg]
        return primitives, after
    return primitives, replace(after, height=height, width=width)

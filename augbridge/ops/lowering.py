"""From a run of ops to primitives. This is the one place that applies `p`."""

from dataclasses import replace

from augbridge.core.arrays import Array
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Primitive, Warp
from augbridge.ops.base import Op


def output_of(op: Op, frame: Frame, *, gated: bool = False) -> Frame:
    """What is known after `op`. An op that only some images get must keep their size."""
    after = op.output(frame)
    if (gated or op.p != 1) and frame.has_size and after.has_size and after.size != frame.size:
        raise DataError(_two_sizes(op))
    return after


def lower_op(
    op: Op, draws: Draws, frame: Frame, chosen: Array | None = None
) -> tuple[list[Primitive], Frame]:
    """The op's primitives and the frame after them. `chosen` limits it to some samples, as `p` does."""
    if op.spares_grey and frame.channels == 1:
        return [], frame
    after, primitives = output_of(op, frame, gated=chosen is not None), op.lower(draws, frame)
    if warps := [primitive for primitive in primitives if isinstance(primitive, Warp)]:
        after = replace(after, height=warps[-1].size[0], width=warps[-1].size[1])
    if op.p != 1 and not op.draws_per_batch:
        chosen = draws.chance(op.p) if chosen is None else chosen & draws.chance(op.p)
    if chosen is None:
        return primitives, after
    for new, old in zip(after.size, frame.size, strict=True):
        if new is not old:
            draws.xp.require(new == old, _two_sizes(op))
    return [primitive.only_where(draws.xp, chosen, frame) for primitive in primitives], after


def _two_sizes(op: Op) -> str:
    return (
        f"{op!r} changes the size of only some images, and a batch has one size. Remove p= or pass p=1, "
        "or take it out of the choice."
    )

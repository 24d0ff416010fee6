"""Divides a spec into stages. This is where it is decided who draws each op, and who runs it.

A plan depends on the spec, the backend and the kinds of targets, and never on a height or a width.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from augbridge.core.arrays import NUMPY, Array
from augbridge.core.batch import PIXEL_KINDS, Batch, kind_of
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.ops.base import Op, nested
from augbridge.ops.choice import Choice
from augbridge.ops.foreign import Foreign
from augbridge.runtime.backend import Backend
from augbridge.spec import Section, Spec

Kind: TypeAlias = Literal["fused", "delegated", "drawn", "foreign"]
"""An engine runs neighbouring ops as one; the backend runs them; we draw one op apart; or it is Python's."""
Needs: TypeAlias = Literal["nothing", "geometry", "every draw"]
"""What a batch's targets have to know of the draws."""


class FlatOp(NamedTuple):
    """An op of a spec, where each choice that holds a foreign step is replaced by the ops inside it."""

    op: Op
    position: int
    frame: Frame
    """Gives the units in which images reach it."""
    chosen: Array | None
    """The samples that get it. None is all of them."""


def flat_ops_of(spec: Spec, draws: Draws | None = None) -> list[FlatOp]:
    """Without `draws`, `chosen` says only whether some samples may pass an op by."""
    dice = draws or Draws(NUMPY, np.zeros(1, np.int32))
    unused_positions = count(max(spec.positions, default=0) + 1)

    def both(chosen: Array | None, also: Array | None) -> Array | None:
        return also if chosen is None else chosen if also is None else chosen & also

    def walk(flat: FlatOp) -> Iterator[FlatOp]:
        op = flat.op
        if not any(isinstance(each, Foreign) for each in nested(op)):
            yield flat
            return
        dice.seek(flat.position)
        picks = op.chosen(dice) if isinstance(op, Choice) else ()
        chosen = both(flat.chosen, None if op.p == 1 else dice.chance(op.p))
        if isinstance(op, Choice):
            for child, pick in zip(op.ops, picks, strict=True):
                yield from walk(FlatOp(child, next(unused_positions), flat.frame, both(chosen, pick)))
        else:
            yield flat._replace(chosen=chosen)

    steps = zip(spec.steps(), spec.positions, strict=True)
    return [flat for step, position in steps for flat in walk(FlatOp(step.op, position, step.before, None))]


def segments_of(flat_ops: Sequence[FlatOp], backend: Backend) -> list[list[int]]:
    """Runs of flat ops, by number. Within one, samples that got different ops go separate ways.

    On the cpu engine an op that is not drawn so costs nothing: its neighbours run as one. Other backends
    draw or compile for a whole batch, so there the samples meet again after each such op.
    """
    if all(flat.chosen is None for flat in flat_ops):
        return [list(range(len(flat_ops)))]

    def stands_alone(at: int) -> bool:
        op = flat_ops[at].op
        needs_batch = op.mixes or any(each.draws_per_batch for each in nested(op))
        return needs_batch or (flat_ops[at].chosen is not None and not backend.is_cpu)

    return _grouped(range(len(flat_ops)), stands_alone)


def needs_of(batch: Batch) -> Needs:
    if any(kind_of(key) in PIXEL_KINDS for key in batch.targets):
        return "every draw"
    return "geometry" if batch.has_places else "nothing"


def must_be_ours(op: Op, needs: Needs) -> bool:
    """Whether we have to draw an op, because a library does not say what it drew."""
    return (
        op.mixes or _reads_targets(op) or needs == "every draw" or (needs == "geometry" and op.moves_pixels)
    )


def stages_on_arrays(
    spec: Spec,
    flat_ops: Sequence[FlatOp],
    backend: Backend,
    needs: Needs,
    can_trace: Callable[[Section], bool],
) -> list[tuple[Kind, Section]]:
    def stage_kind(flat: FlatOp) -> Kind:
        op = flat.op
        if isinstance(op, Foreign):
            return "foreign"
        if op.mixes or _reads_targets(op):
            return "drawn"
        if backend.is_cpu:
            return "fused" if can_trace(_section(spec, [flat])) else "drawn"
        hides_draws = not backend.shares_draws and must_be_ours(op, needs)
        return "drawn" if hides_draws or flat.chosen is not None or not backend.divider else "delegated"

    kinds = [stage_kind(flat) for flat in flat_ops]
    runs = _grouped(range(len(flat_ops)), lambda at: kinds[at] in ("drawn", "foreign"))
    return [(kinds[run[0]], _section(spec, [flat_ops[at] for at in run])) for run in runs]


def stages_on_tensors(spec: Spec) -> list[Section]:
    """An op that reads targets needs them moved up to that point. All other ops run as one."""
    flat_ops = flat_ops_of(spec)
    runs = _grouped(range(len(flat_ops)), lambda at: _reads_targets(flat_ops[at].op))
    return [_section(spec, [flat_ops[at] for at in run]) for run in runs]


def runs_of_one_size(spec: Spec, shape: Sequence[int | None]) -> list[tuple[range, bool]]:
    """The ops in the shortest runs after which all images have one size again, or the spec ends.

    With each run comes whether the draws give the images different sizes inside it.
    """
    runs, start, steps = [], 0, spec.steps(*shape)
    for at, step in enumerate(steps):
        if not step.after.possible_sizes or step is steps[-1]:
            runs.append((range(start, at + 1), at > start or bool(step.after.possible_sizes)))
            start = at + 1
    return runs


def _reads_targets(op: Op) -> bool:
    return any(each.reads_targets for each in nested(op))


def _grouped(numbers: range, stands_alone: Callable[[int], bool]) -> list[list[int]]:
    return [list(run) for _, run in groupby(numbers, lambda at: at if stands_alone(at) else None)]


def _section(spec: Spec, flat_ops: Sequence[FlatOp]) -> Section:
    return spec.section_of(
        [flat.op for flat in flat_ops], [flat.position for flat in flat_ops], flat_ops[0].frame
    )

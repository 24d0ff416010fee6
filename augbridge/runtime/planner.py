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


class Leaf(NamedTuple):
    """An op of a spec, where each choice that holds a foreign step is replaced by the ops inside it."""

    op: Op
    position: int
    frame: Frame
    """Gives the units in which images reach it."""
    chosen: Array | None
    """The samples that get it. None is all of them."""


def leaves_of(spec: Spec, draws: Draws | None = None) -> list[Leaf]:
    """Without `draws`, `chosen` says only whether some samples may pass a leaf by."""
    dice = draws or Draws(NUMPY, np.zeros(1, np.int32))
    unused_positions = count(max(spec.positions, default=0) + 1)

    def both(chosen: Array | None, also: Array | None) -> Array | None:
        return also if chosen is None else chosen if also is None else chosen & also

    def walk(leaf: Leaf) -> Iterator[Leaf]:
        op = leaf.op
        if not any(isinstance(each, Foreign) for each in nested(op)):
            yield leaf
            return
        dice.seek(leaf.position)
        picks = op.chosen(dice) if isinstance(op, Choice) else ()
        chosen = both(leaf.chosen, None if op.p == 1 else dice.chance(op.p))
        if isinstance(op, Choice):
            for child, pick in zip(op.ops, picks, strict=True):
                yield from walk(Leaf(child, next(unused_positions), leaf.frame, both(chosen, pick)))
        else:
            yield leaf._replace(chosen=chosen)

    steps = zip(spec.steps(), spec.positions, strict=True)
    return [leaf for step, position in steps for leaf in walk(Leaf(step.op, position, step.before, None))]


def segments_of(leaves: Sequence[Leaf], backend: Backend) -> list[list[int]]:
    """Runs of leaves, by number. Within one, samples that got different leaves go separate ways.

    On the cpu engine a leaf that is not drawn so costs nothing: its neighbours run as one. Other backends
    draw or compile for a whole batch, so there the samples meet again after each such leaf.
    """
    if all(leaf.chosen is None for leaf in leaves):
        return [list(range(len(leaves)))]

    def stands_alone(at: int) -> bool:
        op = leaves[at].op
        needs_batch = op.mixes or any(each.draws_per_batch for each in nested(op))
        return needs_batch or (leaves[at].chosen is not None and not backend.is_cpu)

    return _grouped(range(len(leaves)), stands_alone)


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
    spec: Spec, leaves: Sequence[Leaf], backend: Backend, needs: Needs, can_trace: Callable[[Section], bool]
) -> list[tuple[Kind, Section]]:
    def kind_of_leaf(leaf: Leaf) -> Kind:
        op = leaf.op
        if isinstance(op, Foreign):
            return "foreign"
        if op.mixes or _reads_targets(op):
            return "drawn"
        if backend.is_cpu:
            return "fused" if can_trace(_section(spec, [leaf])) else "drawn"
        hides_draws = not backend.shares_draws and must_be_ours(op, needs)
        return "drawn" if hides_draws or leaf.chosen is not None or not backend.divider else "delegated"

    kinds = [kind_of_leaf(leaf) for leaf in leaves]
    runs = _grouped(range(len(leaves)), lambda at: kinds[at] in ("drawn", "foreign"))
    return [(kinds[run[0]], _section(spec, [leaves[at] for at in run])) for run in runs]


def stages_on_tensors(spec: Spec) -> list[Section]:
    """An op that reads targets needs them moved up to that point. All other ops run as one."""
    leaves = leaves_of(spec)
    runs = _grouped(range(len(leaves)), lambda at: _reads_targets(leaves[at].op))
    return [_section(spec, [leaves[at] for at in run]) for run in runs]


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


def _section(spec: Spec, leaves: Sequence[Leaf]) -> Section:
    return spec.section_of([leaf.op for leaf in leaves], [leaf.position for leaf in leaves], leaves[0].frame)

"""One draw of a spec, as a spec of its own. Every backend can replay that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from augbridge.augmenter import build
from augbridge.comparing.specimens import Picture, Specimens, pictures_of
from augbridge.core.arrays import NUMPY
from augbridge.core.draws import MASK, Draws
from augbridge.core.frame import Frame
from augbridge.core.records import spans
from augbridge.ops import Affine, CoarseDropout, ColorJitter, Elastic, GridDistortion, Group, Op, Perspective
from augbridge.ops.choice import Choice
from augbridge.ops.foreign import Foreign
from augbridge.spec import Spec

# These draw many values from one range, say one for each corner, so pinning it to one value would undo them.
_PATTERNS = (Perspective, Elastic, GridDistortion, CoarseDropout)


class SharedDraw(Group, abstract=True):
    """Wraps an op that cannot be pinned. No library translates this, so all run it on our own draws."""

    __init__ = Group.__init__


def pinned_draws(spec: Spec, specimens: Specimens, seed: int) -> list[Spec]:
    """A draw for each image. The first applies every op, whatever its `p`."""
    rng, steps = np.random.default_rng(seed % 2**64), spec.steps(*specimens.images.shape[1:])
    return [
        spec.with_ops([op for step in steps for op in _pinned(step.op, step.before, rng, always=not row)])
        for row in range(len(specimens.names))
    ]


def replay(draws: Sequence[Spec], backend: str, specimens: Specimens) -> list[Picture]:
    def run(row: int, draw: Spec) -> Picture:
        augment = build(draw, backend, seed=row, dtype="float32")
        if draw.mixes:
            return pictures_of(augment(specimens.as_batch()))[row]
        return pictures_of(augment(specimens.pictures[row]))[0]

    return [run(*entry) for entry in enumerate(draws)]


def _pinned(op: Op, frame: Frame, rng: np.random.Generator, always: bool) -> list[Op]:
    """Ops that do one of the things that `op` does, and leave a library nothing to draw."""
    if not (op.p and (always or rng.random() < op.p)):
        return []
    op = op.replace(p=1) if op.p != 1 else op
    if isinstance(op, Foreign) or op.mixes:
        return [op]
    if isinstance(op, Choice | ColorJitter | Affine):
        inner = [each for child in _chosen(op, rng) for each in _pinned(child, frame, rng, always)]
        return [op.replace(ops=tuple(inner))] if isinstance(op, Affine) and inner else inner
    values = {}
    for name, span in spans(type(op)).items():
        if pair := getattr(op, name):
            value = rng.integers(pair[0], pair[1], endpoint=True) if span.whole else rng.uniform(*pair)
            values[name] = (value, value)
    pinned = op.replace(**values)
    if isinstance(op, _PATTERNS) or (not op.moves_pixels and _still_draws(pinned, frame, rng)):
        return [SharedDraw(op)]
    return [pinned]


def _chosen(op: Choice | ColorJitter | Affine, rng: np.random.Generator) -> Sequence[Op]:
    if isinstance(op, ColorJitter):
        return [op.parts[place] for place in rng.permutation(len(op.parts))]
    picks = op.chosen(_draws(rng, 1)) if isinstance(op, Choice) else [None] * len(op.ops)
    return [child for child, pick in zip(op.ops, picks, strict=True) if pick is None or pick[0]]


def _still_draws(op: Op, frame: Frame, rng: np.random.Generator) -> bool:
    """Whether an op is random even with every range pinned, as noise and shuffles are."""
    frame = frame if frame.has_size else replace(frame, height=64, width=64)
    return repr(op.lower(_draws(rng, 16), frame)) != repr(op.lower(_draws(rng, 16), frame))


def _draws(rng: np.random.Generator, count: int) -> Draws:
    return Draws(NUMPY, rng.integers(MASK, size=count, dtype=np.int32))

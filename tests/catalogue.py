"""The example of every built-in op, grouped by what it does. Each takes 48x64 RGB images."""

import augbridge as ab
from augbridge.ops.choice import Choice
from augbridge.ops.examples import SHAPE, examples
from augbridge.ops.policies import Policy

EVERY_OP = examples()
RUNNABLE = [op for op in EVERY_OP if getattr(op, "is_fitted", True)]
"""Without whitening, which must be fitted."""


def _group(op):
    after = ab.Spec([op]).output(*SHAPE)
    if after.normalized:
        return "normalizing"
    if op.mixes:
        return "mixing"
    if isinstance(op, Choice | Policy):
        return "choosing"
    if after.size != SHAPE[:2]:
        return "resizing"
    return "keeping size" if op.moves_pixels else "pixelwise"


KEEPING_SIZE, RESIZING, PIXELWISE, CHOOSING, MIXING = (
    [op for op in EVERY_OP if _group(op) == group]
    for group in ("keeping size", "resizing", "pixelwise", "choosing", "mixing")
)


def name_of(op):
    return type(op).__name__

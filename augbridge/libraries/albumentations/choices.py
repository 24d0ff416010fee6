"""Ops that hold other ops, or a transform, to Albumentations. The reader imports its containers itself."""

from dataclasses import replace
from functools import reduce
from operator import add

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds, is_pinned
from augbridge.libraries.albumentations.tables import EXPORTS, is_bytes, transform
from augbridge.libraries.calls import call
from augbridge.libraries.matches import Match
from augbridge.libraries.native import Native, as_itself


@EXPORTS.of(ops.Group, ops.OneOf, ops.SomeOf)
def _choice(op: ops.Group | ops.OneOf | ops.SomeOf, frame: Frame) -> Match:
    matches = [EXPORTS.match(child, frame) for child in op.ops]
    inner = reduce(add, matches)
    if inner.calls is None:
        return inner
    # A.OneOf takes each entry's p for its weight, so an op keeps its own p inside a Sequential.
    weights = (op.weights if isinstance(op, ops.OneOf) else None) or (1.0,) * len(matches)
    pairs = zip(matches, weights, strict=True)
    entries = [
        call("A.Sequential", transforms=list(each.calls or ()), p=weight / max(weights))
        for each, weight in pairs
    ]
    if isinstance(op, ops.Group):
        return replace(inner, calls=(transform("Sequential", op, transforms=list(inner.calls)),))
    if isinstance(op, ops.OneOf):
        return replace(inner, calls=(transform("OneOf", op, transforms=entries),))
    made = transform("SomeOf", op, transforms=entries, n=bounds(op.count)[1])
    return replace(inner, calls=(made,)).but(not is_pinned(op.count), "its count is fixed")


@EXPORTS.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    wants_bytes = op.convert and frame.value_range == (0, 255)
    return as_itself(op, frame, "albumentations").but(wants_bytes and not is_bytes(frame), "it expects uint8")

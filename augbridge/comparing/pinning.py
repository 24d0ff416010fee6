"""One draw of a spec, as a spec of its own. Every backend can replay that."""

import numpy as np

from augbridge.core.records import spans
from augbridge.ops import Op
from augbridge.spec import Spec


def pinned(spec: Spec, rng: np.random.Generator) -> Spec:
    """`spec` with each range narrowed to one value of it, and each `p` to 0 or 1."""
    return spec.with_ops([_pinned(op, rng) for op in spec.ops])


def _pinned(op: Op, rng: np.random.Generator) -> Op:
    changes: dict[str, object] = {"p": float(rng.random() < op.p)}
    for name, span in spans(type(op)).items():
        if pair := getattr(op, name):
            value = rng.integers(pair[0], pair[1], endpoint=True) if span.whole else rng.uniform(*pair)
            changes[name] = (value, value)
    if children := getattr(op, "ops", None):
        changes["ops"] = tuple(_pinned(child, rng) for child in children)
    return op.replace(**changes)

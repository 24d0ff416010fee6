"""A spec lowered with NumPy at a known size, and run one primitive at a time: no tape and no fusion."""

import numpy as np

from augbridge.core.draws import Samples
from augbridge.engines.cpu import apply


def primitives_of(spec, count, height, width, channels=3):
    """Those that `ab.build(spec, seed=0)` draws for its first `count` images."""
    by_op = spec.lower(Samples(0, 0, np.arange(count)).draws(), spec.entry(height, width, channels))
    return [primitive for primitives in by_op for primitive in primitives]


def step_by_step(spec, images):
    for primitive in primitives_of(spec, *images.shape):
        images = apply([primitive], images, np.float32)
    return images

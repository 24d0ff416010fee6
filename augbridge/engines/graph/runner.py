"""The graph engine on NumPy arrays."""

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.draws import Samples
from augbridge.core.primitives import Program
from augbridge.engines.graph import engine
from augbridge.engines.graph.namespaces import keras_namespace


class GraphRunner:
    """Compiles once for each shape and dtype. Seed, epoch and index arrive as data, in the keys."""

    def __init__(self, program: Program) -> None:
        self._xp = xp = keras_namespace()

        def run(images: Array, keys: Array) -> Array:
            return xp.floats(engine.run(xp, engine.plan(xp, program, images, keys), images))

        # A drawn size would compile anew for nearly every batch.
        self._run = run if program.draws_per_batch else xp.compile(run)

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        pixels = self._xp.cast(images, "uint8" if images.dtype == np.uint8 else "float32")
        return np.ascontiguousarray(self._xp.to_numpy(self._run(pixels, self._xp.ints(samples.keys()))))

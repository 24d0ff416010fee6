"""KerasCV's classes, and a generator for its layers to draw from. Importing this imports the library."""

import copy
from typing import Any

from augbridge.core.keras_cv_internals import set_generator
from augbridge.core.optional import require
from augbridge.libraries.redirecting import Shadow, redirect

keras_cv, tf = require("keras_cv"), require("tensorflow")

_BASES = keras_cv.layers.BaseImageAugmentationLayer, keras_cv.layers.VectorizedBaseImageAugmentationLayer
CLASSES = {
    name: kind
    for name, kind in vars(keras_cv.layers).items()
    if isinstance(kind, type) and issubclass(kind, _BASES) and kind not in _BASES
} | {"Augmenter": keras_cv.layers.Augmenter, "NormalFactorSampler": keras_cv.core.NormalFactorSampler}


def plain_factor(value: Any) -> Any:
    """A uniform or constant sampler as the pair that makes it."""
    if isinstance(value, keras_cv.core.ConstantFactorSampler):
        return value.value, value.value
    return (value.lower, value.upper) if isinstance(value, keras_cv.core.UniformFactorSampler) else value


class Dice:
    """One generator in place of TensorFlow's global ones, which many of the layers draw from."""

    def __init__(self, seed: int = 0) -> None:
        self._generator = tf.random.Generator.from_seed(seed)
        drawing = {name: getattr(self, name) for name in ("uniform", "normal", "gamma", "shuffle")}
        self.tf = Shadow(tf, random=Shadow(tf.random, **drawing))

    def seed(self, key: int) -> None:
        self._generator.reset_from_seed(key)

    def serve(self, layer: Any) -> None:
        """Make a layer and its samplers draw from here. Stock samplers ignore their seed."""
        set_generator(layer, self._generator)
        # TensorFlow cannot vectorise a generator.
        layer.auto_vectorize = False
        for name, value in list(vars(layer).items()):
            if isinstance(value, keras_cv.core.FactorSampler):
                setattr(layer, name, sampler := copy.copy(value))
                redirect(sampler, tf=self.tf)

    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32", **_: Any
    ) -> Any:
        return self._generator.uniform(shape, minval, maxval, dtype)

    def normal(self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32", **_: Any) -> Any:
        return self._generator.normal(shape, mean, stddev, dtype)

    def gamma(self, shape: Any, alpha: Any, beta: Any = None, dtype: Any = "float32", **_: Any) -> Any:
        shape = tf.concat([tf.cast(shape, "int32"), tf.shape(alpha)], 0)
        return tf.random.stateless_gamma(shape, self._generator.make_seeds(1)[:, 0], alpha, beta, dtype)

    def shuffle(self, value: Any, **_: Any) -> Any:
        return tf.gather(value, tf.argsort(self._generator.uniform(tf.shape(value)[:1])))

"""The exported KerasCV layers, in a wrapper that gives them a seed and a training flag."""

from typing import Any

import numpy as np

from augbridge.core.draws import Samples, derive_seed, resolve_seed
from augbridge.core.keras_cv_internals import set_generator
from augbridge.core.optional import require
from augbridge.libraries.keras import objects as keras_objects
from augbridge.libraries.keras.objects import KERNELS as KERNELS
from augbridge.libraries.keras.objects import as_floats, batch_seed, reseed, stock_pipeline
from augbridge.libraries.keras_cv.rules import translate
from augbridge.libraries.translation import Translation

keras_cv, keras, tf = require("keras_cv"), require("keras"), require("tensorflow")
_MODULES = {"keras": keras, "keras_cv": keras_cv}


def export(translation: Translation, seed: int | None) -> Any:
    if not translation.request.stock:
        return Pipeline(translation, resolve_seed(seed))
    return stock_pipeline(translation, seed, _MODULES)


class _Sampler(keras_cv.core.FactorSampler):  # type: ignore[name-defined]
    """Draws from a generator. The stock sampler ignores its seed, and repeats each epoch in tf.data."""

    def __init__(self, stock: Any, generator: Any) -> None:
        self.lower, self.upper, self._generator = stock.lower, stock.upper, generator

    def __call__(self, shape: Any = (), dtype: str = "float32") -> Any:
        return self._generator.uniform(shape, self.lower, self.upper, dtype)


def _draw_from(generator: Any, layer: Any) -> None:
    set_generator(layer, generator)
    for name in ("factor", "threshold_factor"):
        if isinstance(getattr(layer, name, None), keras_cv.core.UniformFactorSampler):
            setattr(layer, name, _Sampler(getattr(layer, name), generator))
    if isinstance(layer, keras_cv.layers.BaseImageAugmentationLayer):
        # TensorFlow cannot vectorise a generator, and would warn as it falls back to this loop.
        layer.auto_vectorize = False


@keras.saving.register_keras_serializable("augbridge", "KerasCVPipeline")
class Pipeline(keras_objects.Pipeline):
    """KerasCV's layers ignore `training`, so the random ones are left out when it is off."""

    _modules = _MODULES
    _translate = staticmethod(translate)

    def __init__(self, translation: Translation, seed: int, name: str | None = None) -> None:
        super().__init__(translation, seed, name)
        self.supports_jit = False
        self._generator = tf.random.Generator.from_seed(derive_seed(seed))
        for layer in self.layers:
            if type(layer).__module__.startswith("keras_cv"):
                _draw_from(self._generator, layer)

    def reseed(self, seed: int) -> None:
        self._generator.reset_from_seed(seed)
        reseed(self.layers, seed)


class Driver:
    def __init__(self, translation: Translation) -> None:
        self._pipeline = export(translation, 0)

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        self._pipeline.reseed(batch_seed(samples))
        return keras.ops.convert_to_numpy(self._pipeline(as_floats(images), training=True))

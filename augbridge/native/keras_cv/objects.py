"""The exported KerasCV layers, in a wrapper that gives them a seed and a training flag."""

import secrets
from typing import Any, Self

import numpy as np

from augbridge.core.draws import Samples, derive_seed
from augbridge.core.libraries import require
from augbridge.native.keras.objects import KERNELS as KERNELS
from augbridge.native.keras.objects import Bridge, batch_seed, make_layers, reseed, stock_pipeline
from augbridge.native.keras_cv.rules import translate
from augbridge.native.translation import Request, Translation
from augbridge.spec import Spec

keras_cv, keras, tf = require("keras_cv"), require("keras"), require("tensorflow")
_MODULES = {"keras": keras, "keras_cv": keras_cv}


def export(translation: Translation, seed: int | None) -> Any:
    if not translation.request.stock:
        return Pipeline(translation, secrets.randbits(31) if seed is None else seed)
    return stock_pipeline(translation, seed, _MODULES)


class _Sampler(keras_cv.core.FactorSampler):  # type: ignore[name-defined]
    """Draws from a generator. The stock sampler ignores its seed, and repeats each epoch in tf.data."""

    def __init__(self, stock: Any, generator: Any) -> None:
        self.lower, self.upper, self._generator = stock.lower, stock.upper, generator

    def __call__(self, shape: Any = (), dtype: str = "float32") -> Any:
        return self._generator.uniform(shape, self.lower, self.upper, dtype)


def _draw_from(generator: Any, layer: Any) -> None:
    """Some layers drop their seed and take TensorFlow's global generator. No public name replaces it."""
    layer._random_generator = generator
    for name in ("factor", "threshold_factor"):
        if isinstance(getattr(layer, name, None), keras_cv.core.UniformFactorSampler):
            setattr(layer, name, _Sampler(getattr(layer, name), generator))
    if isinstance(layer, keras_cv.layers.BaseImageAugmentationLayer):
        # TensorFlow cannot vectorise a generator, and would warn as it falls back to this loop.
        layer.auto_vectorize = False


@keras.saving.register_keras_serializable("augbridge", "KerasCVPipeline")
class Pipeline(keras.layers.Pipeline):  # type: ignore[name-defined]
    """KerasCV's layers ignore `training`, so this leaves the random ones out when it is off."""

    def __init__(self, translation: Translation, seed: int, name: str | None = None) -> None:
        rows = list(zip(translation.rows, make_layers(translation, seed, _MODULES), strict=True))
        super().__init__([layer for _, layers in rows for layer in layers], name=name)
        self.request, self.seed = translation.request, seed
        self.supports_jit = False
        self._always = [row.op.for_eval() is not None for row, layers in rows for _ in layers]
        self._generator = tf.random.Generator.from_seed(derive_seed(seed))
        for layer in self.layers:
            if type(layer).__module__.startswith("keras_cv"):
                _draw_from(self._generator, layer)

    def reseed(self, seed: int) -> None:
        self._generator.reset_from_seed(seed)
        reseed(self.layers, seed)

    def call(self, inputs: Any, training: bool | None = True) -> Any:
        images = tf.cast(inputs, "float32") if tf.is_tensor(inputs) else keras.ops.cast(inputs, "float32")
        for layer, always in zip(self.layers, self._always, strict=True):
            if isinstance(layer, Bridge):
                images = layer(images, training=training)
            elif training or always:
                images = layer(images)
        return images

    def compute_output_spec(self, inputs: Any, training: bool | None = True) -> Any:
        after = self.request.spec.output(*inputs.shape[-3:])
        return keras.KerasTensor((*inputs.shape[:-3], *after.size, after.channels), "float32")

    def build(self, input_shape: Any) -> None:
        """Each layer builds itself when it is first called."""

    def get_config(self) -> dict[str, Any]:
        spec, shape = self.request.spec.to_dict(), list(self.request.shape)
        return {"spec": spec, "shape": shape, "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        request = Request(Spec.from_dict(config["spec"]), tuple(config["shape"]))
        return cls(translate(request), config["seed"], config["name"])


class Driver:
    def __init__(self, translation: Translation) -> None:
        self._pipeline = export(translation, 0)

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        self._pipeline.reseed(batch_seed(samples))
        return keras.ops.convert_to_numpy(self._pipeline(images.astype(np.float32), training=True))

"""The exported Keras layers, our bridge among them, and a seeded way to run them."""

import inspect
import secrets
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.draws import Samples, derive_seed
from augbridge.core.errors import UnsupportedError
from augbridge.core.libraries import require
from augbridge.core.pixels import check_shape
from augbridge.core.primitives import Hsv, Primitive, Warp
from augbridge.engines.graph.engine import augment
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace, namespace_for
from augbridge.engines.stepwise import Kernels
from augbridge.native.keras.rules import FILL_MODES, has_kernel, opening_calls
from augbridge.native.translation import Row, Translation
from augbridge.spec import Section

keras = require("keras")


def export(translation: Translation, seed: int | None) -> Any:
    return stock_pipeline(translation, seed, {"keras": keras})


def stock_pipeline(translation: Translation, seed: int | None, modules: Mapping[str, Any]) -> Any:
    opening = [call.with_arguments(dtype="float32").run(modules) for call in opening_calls(translation)]
    return keras.layers.Pipeline(
        opening + [layer for row in make_layers(translation, seed, modules) for layer in row]
    )


def make_layers(translation: Translation, seed: int | None, modules: Mapping[str, Any]) -> list[list[Any]]:
    """The layers of each row. Layers that share a seed draw alike, so each gets its own."""
    if keras.config.image_data_format() != "channels_last":
        raise UnsupportedError(
            "Keras is set to channels first, and a spec is for channels last. Call keras.config."
            'set_image_data_format("channels_last"), and transpose after augmenting.'
        )
    seed = secrets.randbits(31) if seed is None else seed

    def layers(position: int, row: Row) -> list[Any]:
        if row.verdict == "bridged":
            return [Bridge(translation.section(row), derive_seed(seed, position))]
        made = []
        for order, call in enumerate(row.calls):
            takes_seed = "seed" in inspect.signature(call.name.resolve(modules)).parameters
            seeded = {"seed": derive_seed(seed, position, order) or 1} if takes_seed else {}
            made.append(call.with_arguments(**seeded, dtype="float32").run(modules))
        return made

    return [layers(*entry) for entry in enumerate(translation.rows)]


@keras.saving.register_keras_serializable("augbridge")
class Bridge(keras.layers.Pipeline):  # type: ignore[name-defined]
    """One op as a layer.

    A `Pipeline` passes tensors on unconverted, and a stock layer draws the keys. That is how the bridge
    works wherever Keras's own layers do, in tf.data under JAX and torch too.
    """

    def __init__(self, section: Section, seed: int, name: str | None = None) -> None:
        dice = keras.layers.RandomBrightness((0, 1), value_range=(0, 1), seed=seed, dtype="float32")
        super().__init__([dice], name=name)
        self.section, self.seed = section, seed
        self.supports_jit = not section.moves_pixels

    def build(self, input_shape: Any) -> None:
        self.layers[0].build((None, 1, 1, 1))

    def call(self, inputs: Any, training: bool | None = True) -> Any:
        if isinstance(inputs, Mapping):
            raise UnsupportedError(f"{self.section.ops[0]!r} is bridged, and takes images alone, not a dict.")
        xp = namespace_for(inputs)
        images, section = xp.floats(inputs), self.section if training else self.section.for_eval()
        if not section.ops:
            return images
        check_shape(tuple(images.shape))
        batch = images[None] if len(images.shape) == 3 else images
        drawn = self.layers[0](
            xp.floats(xp.arange(xp.shape(batch)[0]) * 0)[:, None, None, None], training=True
        )
        result = augment(xp, section, batch, xp.ints(drawn[:, 0, 0, 0] * 2.0**24), self._override)
        return result[0] if len(images.shape) == 3 else result

    def compute_output_spec(self, inputs: Any, training: bool | None = True) -> Any:
        after = self.section.output(*inputs.shape[-3:])
        return keras.KerasTensor((*inputs.shape[:-3], *after.size, after.channels), "float32")

    def get_config(self) -> dict[str, Any]:
        return {"section": self.section.to_dict(), "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Section.from_dict(config["section"]), config["seed"], config["name"])

    def _override(self, xp: TensorNamespace, primitive: Primitive, images: Array) -> Array | None:
        # `keras.ops` cannot take the tensors of tf.data while Keras runs on another framework.
        if xp is not keras_namespace() or not has_kernel(primitive, images.shape[-1]):
            return None
        return _kernel(primitive, images)


def _kernel(primitive: Primitive, images: Array) -> Array:
    xp = keras_namespace()
    return (_warp if isinstance(primitive, Warp) else _hsv)(xp, primitive, xp.floats(images))


KERNELS = Kernels(
    has_kernel, lambda primitive, images: keras.ops.convert_to_numpy(_kernel(primitive, np.float32(images)))
)


def _warp(xp: TensorNamespace, warp: Warp | Any, images: Array) -> Array:
    count, sampling = xp.shape(images)[0], warp.sampling
    entries = (*warp.matrix.between_indices(), 0.0, 0.0)
    transform = keras.ops.stack([xp.broadcast_to(xp.floats(entry), (count,)) for entry in entries], axis=1)
    mode = FILL_MODES[sampling.fill]
    return keras.ops.image.affine_transform(
        images, transform, sampling.interpolation, mode, sampling.fill_value
    )


def _hsv(xp: TensorNamespace, hsv: Hsv | Any, images: Array) -> Array:
    low, high = hsv.value_range
    colour = keras.ops.image.rgb_to_hsv((images - low) / (high - low))
    hue = colour[..., :1] + xp.per_sample(hsv.turns)
    saturation = xp.minimum(colour[..., 1:2] * xp.per_sample(hsv.saturation), 1.0)
    colour = xp.concatenate([hue - xp.floor(hue), saturation, colour[..., 2:]], axis=-1)
    return keras.ops.image.hsv_to_rgb(colour) * (high - low) + low


def reseed(layers: list[Any], seed: int) -> None:
    for position, layer in enumerate(layers):
        if isinstance(layer, keras.layers.Pipeline):
            reseed(layer.layers, derive_seed(seed, position))
        elif generator := getattr(layer, "generator", None):
            generator.state.assign(np.array([derive_seed(seed, position), 0], generator.state.dtype))


def batch_seed(samples: Samples) -> int:
    """Keras layers draw for a whole batch at once, so one seed stands for all its samples."""
    return derive_seed(samples.keys().tobytes())


class Driver:
    def __init__(self, translation: Translation) -> None:
        self._pipeline = export(translation, 0)

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        reseed(self._pipeline.layers, batch_seed(samples))
        result = self._pipeline(keras.ops.convert_to_tensor(images.astype(np.float32)), training=True)
        return keras.ops.convert_to_numpy(result)

"""The exported Keras layers, our bridge among them, and a seeded way to run them."""

import inspect
import itertools
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, Self

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.batch import Batch
from augbridge.core.draws import Samples, derive_seed, resolve_seed
from augbridge.core.errors import UnsupportedError
from augbridge.core.optional import require
from augbridge.core.primitives import Hsv, Primitive, Warp
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace
from augbridge.libraries.keras import KERAS, opening_calls
from augbridge.libraries.keras.spec_layer import SpecLayer
from augbridge.libraries.keras.tables import FILL_MODES
from augbridge.libraries.library import Driver
from augbridge.libraries.translation import Request, Row, Translation
from augbridge.runtime.planner import must_be_ours, needs_of, runs_of_one_size
from augbridge.runtime.tensors import TensorExecutor
from augbridge.spec import Section, Spec

keras = require("keras")


def export(translation: Translation, seed: int | None) -> Any:
    make = stock_pipeline if translation.request.stock else Pipeline
    return make(translation, resolve_seed(seed))


def stock_pipeline(translation: Translation, seed: int) -> Any:
    opening = [call.with_arguments(dtype="float32").run() for call in opening_calls(translation)]
    return keras.layers.Pipeline([*opening, *itertools.chain(*_make_layers(translation, seed))])


def _make_layers(translation: Translation, seed: int) -> list[list[Any]]:
    """The layers of each row. Layers that share a seed draw alike, so each gets its own."""
    if keras.config.image_data_format() != "channels_last":
        raise UnsupportedError(
            "Keras is set to channels first, and a spec is for channels last. Call keras.config."
            'set_image_data_format("channels_last"), and transpose after augmenting.'
        )

    def layers(position: int, row: Row) -> list[Any]:
        if row.verdict == "bridged":
            return [Bridge(translation.section(row), derive_seed(seed, position))]
        made = []
        for order, call in enumerate(row.calls):
            takes_seed = "seed" in inspect.signature(call.name.resolve()).parameters
            seeded = {"seed": derive_seed(seed, position, order) or 1} if takes_seed else {}
            made.append(call.with_arguments(**seeded, dtype="float32").run())
        return made

    return [layers(*entry) for entry in enumerate(translation.rows)]


class _Layers(SpecLayer, keras.layers.Pipeline):  # type: ignore[name-defined]
    """A `Pipeline` passes tensors on unconverted, and a stock layer draws the keys for our own ops.

    That is how these work wherever Keras's own layers do, in tf.data under JAX and torch too.
    """

    def call(self, inputs: Any, training: bool | None = True) -> Any:
        return self.run_spec(inputs, training is None or training)

    def build(self, input_shape: Any) -> None:
        """Each layer builds itself when it is first called."""


def _new_dice(seed: int) -> Any:
    dice = keras.layers.RandomBrightness((0, 1), value_range=(0, 1), seed=seed, dtype="float32")
    dice.build((None, 1, 1, 1))
    return dice


class _Parts:
    """A spec's executors for runs of its ops, made on first use, on Keras's kernels where it has them."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.executor = spec, cache(self._executor)
        self.runs = lru_cache(partial(runs_of_one_size, spec))

    def _executor(self, run: range, training: bool) -> TensorExecutor:
        section = self.spec.section(run.start, run.stop)
        return TensorExecutor(section if training else section.for_eval(), _override, portable=True)

    def draw(self, xp: TensorNamespace, run: range, batch: Batch, dice: Any, training: bool) -> Batch:
        keys = xp.arange(xp.shape(batch.images)[0]) * 0
        if training:
            keys = xp.ints(dice(xp.floats(keys)[:, None, None, None], training=True)[:, 0, 0, 0] * 2.0**24)
        return self.executor(run, training)(xp, batch, keys)


def _override(xp: TensorNamespace, primitive: Primitive, images: Array) -> Array | None:
    # `keras.ops` cannot take the tensors of tf.data while Keras runs on another framework.
    if xp is not keras_namespace() or not KERAS.has_kernel(primitive, images.shape[-1]):
        return None
    return _on_tensors(primitive, images)


@keras.saving.register_keras_serializable("augbridge")
class Bridge(_Layers):
    """One op as a layer. It checks no range, as earlier ops may have left the images too dark to judge."""

    def __init__(self, section: Section, seed: int, name: str | None = None) -> None:
        super().__init__([_new_dice(seed)], name=name)
        self.spec, self.seed = section, seed
        self.supports_jit = not section.moves_pixels
        self._parts = _Parts(section)

    def augment(self, xp: TensorNamespace, batch: Batch, training: bool) -> Batch:
        return self._parts.draw(xp, range(1), batch, self.layers[0], training)

    def get_config(self) -> dict[str, Any]:
        return {"section": self.spec.to_dict(), "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Section.from_dict(config["section"]), config["seed"], config["name"])


@keras.saving.register_keras_serializable("augbridge", "KerasPipeline")
class Pipeline(_Layers):
    """A spec's `layers`, which see the images alone.

    Stock layers leave the targets of a dict behind, or move them wrongly. So where targets have to follow
    an op, the draws are ours.
    """

    _library = KERAS

    def __init__(self, translation: Translation, seed: int, name: str | None = None) -> None:
        rows = _make_layers(translation, seed)
        super().__init__([layer for layers in rows for layer in layers], name=name)
        self.request, self.spec, self.seed = translation.request, translation.request.spec, seed
        self.dice = _new_dice(derive_seed(seed, "targets"))
        if translation.request.standalone:
            self.guard_range()
        self._first_layers = tuple(itertools.accumulate(map(len, rows), initial=0))
        self._parts = _Parts(self.spec)

    def augment(self, xp: TensorNamespace, batch: Batch, training: bool) -> Batch:
        batch, needs = batch._replace(images=xp.floats(batch.images)), needs_of(batch)
        for run, is_ragged in self._parts.runs(tuple(batch.images.shape)[1:]):
            if is_ragged or must_be_ours(self.spec.ops[run.start], needs):
                batch = self._parts.draw(xp, run, batch, self.dice, training)
            elif training or self._parts.executor(run, False).spec.ops:
                for layer in self.layers[self._first_layers[run.start] : self._first_layers[run.stop]]:
                    batch = batch._replace(images=layer(batch.images, training=training))
        return batch

    def get_config(self) -> dict[str, Any]:
        shape = list(self.request.shape)
        return {"spec": self.spec.to_dict(), "shape": shape, "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        request = Request(Spec.from_dict(config["spec"]), tuple(config["shape"]))
        return cls(cls._library.translate(request), config["seed"], config["name"])


def _on_tensors(primitive: Primitive, images: Array) -> Array:
    xp = keras_namespace()
    return (_warp if isinstance(primitive, Warp) else _hsv)(xp, primitive, xp.floats(images))


def kernel(primitive: Primitive, images: np.ndarray) -> np.ndarray:
    return keras.ops.convert_to_numpy(_on_tensors(primitive, np.float32(images)))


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


def _reseed(layers: list[Any], seed: int) -> None:
    for position, layer in enumerate(layers):
        if isinstance(layer, keras.layers.Pipeline):
            _reseed(layer.layers, derive_seed(seed, position))
        elif generator := getattr(layer, "generator", None):
            generator.state.assign(np.array([derive_seed(seed, position), 0], generator.state.dtype))


def run_seeded(
    pipeline: Any, images: np.ndarray, samples: Samples, also: Callable[[int], None] | None = None
) -> np.ndarray:
    """Keras layers draw for a whole batch at once, so one seed stands for all its samples."""
    _reseed(pipeline.layers, seed := derive_seed(samples.keys().tobytes()))
    if also:
        also(seed)
    # Bytes are cheaper to hand over than floats, and to convert there.
    handed = images.astype(np.uint8 if images.dtype == np.uint8 else np.float32, order="C")
    floats = keras.ops.cast(keras.ops.convert_to_tensor(handed), "float32")
    return keras.ops.convert_to_numpy(pipeline(floats, training=True))


def driver(translation: Translation) -> Driver:
    return partial(run_seeded, stock_pipeline(translation, 0))

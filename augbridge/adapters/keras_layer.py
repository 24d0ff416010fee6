"""The layer that runs the graph engine. Importing this module loads Keras."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

from augbridge.adapters import counting, tensors
from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.draws import derive_seed, resolve_seed, sample_keys
from augbridge.core.elements import image_key
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.libraries import require
from augbridge.engines.graph.engine import augment, augment_compiled
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace, namespace_for
from augbridge.spec import Spec, check_spec

keras = require("keras")

# Keras on torch holds uint16 as int32.
_TENSOR_DTYPES = ("bfloat16", "int32") if keras.backend.backend() == "torch" else ("bfloat16",)


@keras.saving.register_keras_serializable("augbridge")
class Augment(keras.layers.Layer):  # type: ignore[name-defined]
    """Runs a spec. Its n-th training sample gets the draws that `ab.build` gives to `index=n`."""

    def __init__(self, spec: Spec, seed: int | None = None, name: str | None = None) -> None:
        # Under a mixed policy Keras would round the pixels to 16 bits before they reach us.
        super().__init__(name=name, dtype="float32", autocast=False)
        self.spec, self.seed = check_spec(spec), resolve_seed(seed)
        self.supports_jit = not spec.draws_per_batch
        # "int" is int64 on TensorFlow, which cannot keep an int32 variable on a GPU.
        self.samples_seen = self.add_weight(
            shape=(), dtype="int", initializer="zeros", trainable=False, name="samples_seen"
        )
        self._tf_data_counter: Any = None
        self._values_checked = False
        self.built = True

    def __call__(self, inputs: Any, *others: Any, **options: Any) -> Any:
        if others or isinstance(inputs, tuple):
            raise DataError(
                "The layer takes images, or a dict that holds them. For (images, labels) write "
                "ab.map_dataset(spec, dataset), or dataset.map(lambda x, y: (layer(x), y))."
            )
        images = self._images(inputs)
        if namespace_for(images) is not keras_namespace():
            # Keras on JAX or torch would try to convert the tensors of tf.data to its own.
            return self.call(inputs, **options)
        if not (keras.ops.is_tensor(images) or isinstance(images, keras.KerasTensor)):
            inputs = self._with_images(inputs, pixels.like_input(*pixels.as_batch(images)))
        return super().__call__(inputs, **options)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        images = self._images(inputs)
        xp = namespace_for(images)
        training = self._augments_by_default(xp) if training is None else training
        return self._with_images(inputs, xp.call_as_written(self._augment, xp, images, training))

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        shape = self.compute_output_shape(self._images(inputs).shape)
        return self._with_images(inputs, keras.KerasTensor(shape, "float32"))

    def compute_output_shape(self, input_shape: tensors.Shape) -> tensors.Shape:
        shapes = (
            tensors.output_shape(spec, tuple(input_shape)) for spec in (self.spec, self.spec.for_eval())
        )
        return tuple(train if train == other else None for train, other in zip(*shapes, strict=True))

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_dict(), "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Spec.from_dict(config["spec"]), config["seed"], config.get("name"))

    def _images(self, inputs: Any) -> Any:
        return inputs[image_key(inputs, self.spec.moves_pixels)] if isinstance(inputs, Mapping) else inputs

    def _with_images(self, inputs: Any, images: Any) -> Any:
        if isinstance(inputs, Mapping):
            return {**inputs, image_key(inputs, self.spec.moves_pixels): images}
        return images

    def _augments_by_default(self, xp: TensorNamespace) -> bool:
        """With no flag, a network infers, and a bare layer or a stack of preprocessing layers augments."""
        if xp is not keras_namespace():
            return True
        # Keras has no public name for the outermost layer of a call.
        outermost = self._get_call_context().entry_layer
        self._maybe_reset_call_context()
        in_network = outermost is not self and (outermost.trainable_weights or not outermost.trainable)
        # Keras gives no flag to a `call` without that argument. On JAX it never hands one down by itself.
        never_told = in_network and "training" not in inspect.signature(outermost.call).parameters
        if never_told or (outermost is self and not xp.can_read(self.samples_seen.value)):
            raise UnsupportedError(
                "The layer cannot tell training from prediction, because its model passes it no flag. "
                "Write call(self, inputs, training=None), and call the layer with training=training."
            )
        return not in_network

    def _augment(self, xp: TensorNamespace, images: Array, training: bool) -> Array:
        spec, shape = self.spec if training else self.spec.for_eval(), tensors.known_shape(images)
        tensors.check_dtype(xp.dtype(images), also=_TENSOR_DTYPES)
        tensors.output_shape(spec, shape)
        tensors.check_channels_known(shape)
        batch = tensors.as_batch(images)
        count = xp.shape(batch)[0]
        if xp.can_read(batch):
            self._check_values(xp, batch)
        index = counting.take_numbers(xp, self._counter(xp), count) if training else xp.arange(count)
        keys = sample_keys(xp, xp.ints(derive_seed(self.seed)), counting.replica_number(xp), index)
        # A graph for inference stays free of checks and of XLA, so that it can be exported anywhere.
        if not (training and xp.in_plain_graph()):
            return pixels.like_input(augment(xp, spec, batch, keys), len(shape))
        tensors.assert_values(batch, spec.value_range, checked=xp.ops.reduce_all(index > 0))
        return pixels.like_input(augment_compiled(xp, spec, batch, keys, "float32"), len(shape))

    def _counter(self, xp: TensorNamespace) -> Any:
        if xp is keras_namespace():
            return self.samples_seen
        if self._tf_data_counter is None:
            self._tf_data_counter = counting.tensorflow_counter()
        return self._tf_data_counter

    def _check_values(self, xp: TensorNamespace, batch: Array) -> None:
        if self._values_checked:
            return
        values = xp.to_numpy(batch if xp.dtype(batch) in pixels.DTYPES else xp.floats(batch))
        # Keras on torch finds shapes by running a model on ones.
        if not (values == 1).all():
            self._values_checked = pixels.check_values(values, self.spec.value_range)

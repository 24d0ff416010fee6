"""The layer that runs the graph engine. Importing this module loads Keras."""

import inspect
from functools import cache, cached_property
from typing import Any, Self

from augbridge.core import keras_internals
from augbridge.core.arrays import Array, Size
from augbridge.core.batch import Batch
from augbridge.core.draws import MASK, derive_seed, resolve_seed, sample_keys
from augbridge.core.errors import UnsupportedError
from augbridge.core.optional import require
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace
from augbridge.libraries.keras.range_guard import variable_for_tf_data
from augbridge.libraries.keras.spec_layer import SpecLayer
from augbridge.runtime.tensors import TensorExecutor
from augbridge.spec import Spec, check_spec

keras = require("keras")


@keras.saving.register_keras_serializable("augbridge")
class Augment(SpecLayer, keras.layers.Layer):  # type: ignore[name-defined]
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
        self._in_training = TensorExecutor(spec)
        # A graph for inference stays free of XLA, so that it can be exported anywhere.
        self._outside_training = TensorExecutor(spec.for_eval(), portable=True)
        self.guard_range()
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if training is None:
            training = self._augments_by_default(self.namespace(inputs))
        return self.run_spec(inputs, training)

    def augment(self, xp: TensorNamespace, batch: Batch, training: bool) -> Batch:
        count = xp.shape(batch.images)[0]
        index = _take_numbers(xp, self._counter(xp), count) if training else xp.arange(count)
        keys = sample_keys(xp, xp.ints(derive_seed(self.seed)), _replica_number(xp), index)
        return (self._in_training if training else self._outside_training)(xp, batch, keys)

    def has_trained(self, xp: TensorNamespace) -> Array:
        return xp.ops.convert_to_tensor(self._counter(xp)) > 0

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_dict(), "seed": self.seed, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Spec.from_dict(config["spec"]), config["seed"], config.get("name"))

    def _call_in_keras(self, inputs: Any, **options: Any) -> Any:
        if self.namespace(inputs) is not keras_namespace():
            # Keras on JAX or torch would try to convert the tensors of tf.data to its own.
            return self.call(inputs, **options)
        return super()._call_in_keras(inputs, **options)

    def _augments_by_default(self, xp: TensorNamespace) -> bool:
        """With no flag, a network infers, and a bare layer or a stack of preprocessing layers augments."""
        if xp is not keras_namespace():
            return True
        outermost = keras_internals.outermost_layer(self)
        in_network = outermost is not self and (outermost.trainable_weights or not outermost.trainable)
        # Keras gives no flag to a `call` without that argument. On JAX it never hands one down by itself.
        never_told = in_network and "training" not in inspect.signature(outermost.call).parameters
        if never_told or (outermost is self and not xp.can_read(self.samples_seen.value)):
            raise UnsupportedError(
                "The layer cannot tell training from prediction, because its model passes it no flag. "
                "Write call(self, inputs, training=None), and call the layer with training=training."
            )
        return not in_network

    def _counter(self, xp: TensorNamespace) -> Any:
        """Numbers the samples that the layer sees, so that no two get the same draws."""
        return self.samples_seen if xp is keras_namespace() else self._tf_data_counter

    @cached_property
    def _tf_data_counter(self) -> Any:
        return variable_for_tf_data(0)


def _take_numbers(xp: TensorNamespace, counter: Any, count: Size) -> Array:
    """The next `count` int32 numbers of a variable, which moves on past them."""

    def read() -> Array:
        return xp.ints(xp.ops.convert_to_tensor(counter))

    def advance() -> tuple[Array, Array]:
        first = read()
        # On torch `first` is the variable itself, so this comes before the write.
        numbers = xp.bit_and(first + xp.arange(count), xp.ints(MASK))
        counter.assign(xp.cast(xp.bit_and(first + count, xp.ints(MASK)), xp.dtype(counter)))
        # A lock is held only until the results are ready, so one of them must follow the write.
        return numbers, read()

    # A parallel tf.data map calls the layer from many threads. XLA and replicas need no lock.
    shared = xp.in_plain_graph() and not xp.ops.distribute.has_strategy()
    numbers, _ = _lock().execute(advance, exclusive_resource_access=False) if shared else advance()
    return numbers


def _replica_number(xp: TensorNamespace) -> Array:
    """Which replica of a tf.distribute strategy this is. Each keeps its own counter."""
    context = xp.ops.distribute.get_replica_context() if xp.is_tensorflow else None
    return xp.ints(context.replica_id_in_sync_group if context else 0)


@cache
def _lock() -> Any:
    return require("tensorflow").CriticalSection()

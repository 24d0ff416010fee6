"""Checks the value range for a Keras layer, also where a value cannot raise an error.

Code that XLA compiles cannot raise, and reading a tensor makes the host wait for a GPU. There the verdict
is reached on the device. A wrong batch turns into NaN, so that no model learns from it unnoticed, and the
error is raised when Python next gets a turn:

- TensorFlow evaluates a closure before each call of the compiled function.
- `fit` asks its layers for their metrics after each epoch, which is all that it offers on JAX.
- Any other step on JAX calls back to the host, for a wrong batch only.
- An eager call on a GPU looks at the verdicts of earlier calls.
"""

import contextlib
import time
import warnings
import weakref
from functools import cached_property
from typing import Any

import numpy as np

from augbridge.core import keras_internals, tensorflow_internals
from augbridge.core.arrays import Array
from augbridge.core.batch import IMAGE_KINDS, Batch, kind_of
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.core.ranges import Pair
from augbridge.core.value_range import RangeCheck
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace
from augbridge.engines.graph.value_range import assert_values, dtype_of, judge

keras = require("keras")

_SECONDS_BETWEEN_GPU_READS = 1.0


class RangeGuard:
    """Its *status* is two numbers on the device.

    The first has a bit for each entry in `_keys`, which is set once that entry has confirmed the range. The
    second is the place in `_keys`, from 1, of an entry that was wrong and awaits a report.
    """

    def __init__(self, layer: Any, value_range: Pair) -> None:
        self._check = RangeCheck(value_range)
        self._status: Any
        if keras.backend.backend() == "torch":
            # A variable would add a key to the model's `state_dict`, which older weights lack.
            self._status = _TorchStatus()
        else:
            # The state of a SeedGenerator is the one kind of variable that Keras carries from step to step,
            # but neither counts among the weights nor saves. It starts as (seed, 0).
            layer.range_status = keras.random.SeedGenerator(0, name="range_status")
            self._status = layer.range_status.state
        self._keys: list[str] = []
        self._reads_status = False
        self._next_read = 0.0
        weakref.finalize(layer, self._warn_if_unreported)

    def inspect(self, xp: TensorNamespace, batch: Batch, training: bool) -> Array | None:
        """Check all of a batch's images. Where it cannot raise, this gives a tensor: whether any is wrong."""
        wrong = self._inspect(xp, "images", batch.images, training)
        for key in (key for key in batch.targets if kind_of(key) in IMAGE_KINDS):
            pictures = batch.targets[key]
            also = self._inspect(xp, key, xp.reshape(pictures, (-1, *xp.shape(pictures)[-3:])), training)
            wrong = also if wrong is None else wrong if also is None else wrong | also
        return wrong

    def _inspect(self, xp: TensorNamespace, key: str, images: Array, training: bool) -> Array | None:
        dtype = dtype_of(xp, images)
        if self._check.always_fits(dtype) or keras_internals.is_building():
            return None
        if xp.is_tracing() or not xp.can_read(images):
            # A graph for inference stays free of checks, so that it can be exported anywhere.
            if training and not keras_internals.is_exporting():
                return self._inspect_traced(xp, key, images)
            return None
        self._report_if_cheap()
        if (key, dtype) in self._check.confirmed and xp is keras_namespace() and xp.has_accelerator():
            self._reads_status = True
            return self._record(xp, key, images, self._status)
        self._check(xp.view_on_host(xp.floats(images) if dtype.kind == "f" else images), key)
        return None

    def report_with_metrics(self) -> None:
        """For the layer's `metrics`, which Keras reads on the host around each epoch."""
        if not (self._reads_status and keras_internals.is_between_steps()):
            return
        if keras.backend.backend() == "torch":
            # There it does so after every step.
            self._report_if_cheap()
        else:
            self._report()

    def _inspect_traced(self, xp: TensorNamespace, key: str, images: Array) -> Array | None:
        status = self._status if xp is keras_namespace() else self._tf_data_status
        if xp.in_plain_graph():
            confirmed = assert_values(self._check, key, images, self._is_confirmed(xp, key, images, status))
            _update(xp, status, images, xp.ints(confirmed) * self._bit(key), xp.ints(0))
            return None
        wrong = self._record(xp, key, images, status)
        if xp.is_tensorflow:
            tensorflow_internals.before_each_call(self._report_if_cheap)
        elif keras.backend.backend() == "jax" and not _is_in_stock_fit():
            return self._raise_from_jax(key, wrong)
        self._reads_status = True
        return wrong

    def _place(self, key: str) -> int:
        if key not in self._keys:
            self._keys.append(key)
        return self._keys.index(key)

    def _bit(self, key: str) -> int:
        # An int32 has no more, so any later entries share the last.
        return 2 ** min(self._place(key), 30)

    def _is_confirmed(self, xp: TensorNamespace, key: str, images: Array, status: Any) -> Array:
        dtype, bit = dtype_of(xp, images), xp.bit_and(xp.ints(_read(xp, status)[0]), xp.ints(self._bit(key)))
        # Integers are judged alike with and without confirmation.
        return (bit > 0) | (dtype.kind != "f" or (key, dtype) in self._check.confirmed)

    def _record(self, xp: TensorNamespace, key: str, images: Array, status: Any) -> Array:
        wrong, confirmed = judge(xp, self._check, images, self._is_confirmed(xp, key, images, status))
        # JAX can hand a traced value back only through the state of a stateless call.
        if not (xp.always_compiles and xp.is_tracing()) or keras_internals.is_stateless():
            culprit = xp.ints(wrong) * (self._place(key) + 1)
            _update(xp, status, images, xp.ints(confirmed) * self._bit(key), culprit)
        return wrong

    def _raise_from_jax(self, key: str, wrong: Array) -> Array:
        jax = require("jax")

        def refuse(wrong: Array) -> Array:
            # Under `jax.vmap` both branches run.
            if wrong and jax.device_count() == 1:
                raise self._error(key)
            if wrong:
                # An error would stop one device, and leave the others waiting for it.
                warnings.warn(str(self._error(key)), RuntimeWarning, stacklevel=1)
            return wrong

        def call_host(wrong: Array) -> Array:
            # Unlike `jax.debug.callback`, this leaves the step on the quick path of `jax.jit`.
            return jax.pure_callback(refuse, jax.ShapeDtypeStruct((), bool), wrong, vmap_method="sequential")

        return jax.lax.cond(wrong, call_host, lambda wrong: wrong, wrong)

    def _report_if_cheap(self) -> None:
        if self._reads_status and time.monotonic() >= self._next_read:
            if keras_namespace().has_accelerator():
                self._next_read = time.monotonic() + _SECONDS_BETWEEN_GPU_READS
            self._report()

    def _report(self) -> None:
        """Raise, once, if a batch was found wrong. This waits for the device."""
        xp = keras_namespace()
        if xp.is_tracing():
            return
        confirmed, culprit = status = xp.to_numpy(self._status.value)
        self._check.confirmed |= {
            (key, np.dtype(np.float32)) for key in self._keys if confirmed & self._bit(key)
        }
        if culprit:
            self._status.assign(np.array([confirmed, 0], status.dtype))
            raise self._error(self._keys[culprit - 1])

    def _warn_if_unreported(self) -> None:
        """No later call reports on the last one, so the end of the layer or of the process must."""
        # The variable has no value if JAX was interrupted in a step that had taken it over.
        with contextlib.suppress(RuntimeError, TypeError):
            try:
                if self._reads_status:
                    self._report()
            except DataError as error:
                warnings.warn(str(error), RuntimeWarning, stacklevel=1)

    def _error(self, key: str) -> DataError:
        complaint = self._check.complaint(
            key, "a batch that reached the layer was far outside it, held NaN, or looked scaled to 0..1"
        )
        return DataError(
            f"{complaint} The layer could not raise at once, so it turned that batch into NaN: load or "
            "build the model's weights again. ab.as_layer(spec)(batch) shows what a batch holds."
        )

    @cached_property
    def _tf_data_status(self) -> Any:
        return variable_for_tf_data([0, 0])


def variable_for_tf_data(value: int | list[int]) -> Any:
    """tf.data cannot read the variables of Keras on JAX or torch."""
    tf = require("tensorflow")
    with tf.init_scope():
        return tf.Variable(value, dtype="int64", trainable=False)


class _TorchStatus:
    """Stands in for a variable."""

    def __init__(self) -> None:
        self.value = np.zeros(2, np.int32)

    def assign(self, value: Array) -> None:
        self.value = value


def _read(xp: TensorNamespace, status: Any) -> Array:
    return xp.ops.convert_to_tensor(status.value if isinstance(status, _TorchStatus) else status)


def _update(xp: TensorNamespace, status: Any, images: Array, bit: Array, culprit: Array) -> None:
    """Set the bit if the images are floats, and note the culprit unless an earlier one awaits its report."""
    stored = _read(xp, status)
    bits, earlier = xp.ints(stored[0]), xp.ints(stored[1])
    if dtype_of(xp, images).kind == "f":
        bits = bits + (bit - xp.bit_and(bits, bit))
    status.assign(xp.cast(xp.ops.stack([bits, xp.select(earlier > 0, earlier, culprit)]), xp.dtype(stored)))


def _is_in_stock_fit() -> bool:
    """Whether `fit` is tracing a step that hands the status back, and will ask the layer for its metrics."""
    call = keras_internals.current_model_call()
    if call is None or call.method != "fit":
        return False
    kind = type(call.arguments["self"])
    return all(
        getattr(kind, name) is getattr(keras.Model, name)
        for name in ("train_step", "metrics", "get_metrics_result")
    )

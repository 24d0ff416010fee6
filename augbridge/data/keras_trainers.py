"""What makes a flow an input of `fit`, `evaluate` and `predict`, with no import of Keras until then.

Keras tells a `PyDataset` neither which of the three is reading nor when it only peeks, and it asks for
batches in an order drawn from global state. So a flow presents itself as a data adapter, which Keras simply
iterates, and learns the rest from the call stack.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from augbridge.core import keras_internals
from augbridge.core.errors import SpecError
from augbridge.core.optional import require
from augbridge.data.batches import Batches
from augbridge.data.labels import class_weights


@dataclass(frozen=True)
class _Fit:
    """The call of `Model.fit` that is reading."""

    peeking: bool
    steps_per_epoch: int | None
    initial_epoch: int
    class_weight: dict[int, float] | None


class KerasInput:
    """The methods that Keras calls on a data adapter."""

    # Keras reads these where a flow is wrapped as a PyDataset. A flow has threads of its own.
    workers = 1
    use_multiprocessing = False
    max_queue_size = 10

    _batches: Batches
    _step: int
    _fit_start = 0

    def _claim(self, steps: int | None = None) -> int:
        raise NotImplementedError

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance` take a flow for Keras's input types, even if Keras is imported after it."""
        bases: tuple[Any, ...] = type(self), *keras_internals.loaded_input_types()
        return _inheriting(bases)

    @property
    def num_batches(self) -> int | None:
        fit = _current_fit()
        return None if fit and fit.steps_per_epoch else len(self._batches)

    def on_epoch_begin(self) -> None:
        if keras_internals.called_by_epoch_loop() and (fit := _current_fit()):
            self._step = max(self._step, fit.initial_epoch * (fit.steps_per_epoch or len(self._batches)))
            self._fit_start = self._step if fit.peeking else self._claim(fit.steps_per_epoch)

    def get_numpy_iterator(self) -> Iterator[Any]:
        return self._serve(_current_fit())

    def get_jax_iterator(self, super_batch: int | None = None) -> Iterator[Any]:
        batches = self.get_numpy_iterator()
        return keras_internals.super_batches(batches, super_batch) if super_batch else batches

    def get_torch_dataloader(self) -> Iterator[Any]:
        keras = require("keras")
        return (keras.tree.map_structure(keras.ops.convert_to_tensor, b) for b in self.get_numpy_iterator())

    def get_tf_dataset(self) -> Any:
        # TensorFlow runs the generator on threads of its own, where the stack says nothing.
        fit = _current_fit()
        batches = self._batches if fit else self._batches.for_eval()
        return batches.as_dataset(lambda: self._serve(fit), _for_keras(batches.make(0), fit))

    def _serve(self, fit: _Fit | None) -> Iterator[Any]:
        if fit is None:
            batches = self._batches.for_eval().serve(range(len(self._batches)))
        elif fit.steps_per_epoch:
            batches = self._batches.serve(itertools.count(self._fit_start))
        else:
            batches = self._batches.serve(self._batches.rest_of_epoch(self._fit_start))
        for batch in batches:
            yield _for_keras(batch, fit)


def _current_fit() -> _Fit | None:
    """None where Keras reads for `evaluate`, `predict` or the validation inside `fit`."""
    if not (call := keras_internals.current_model_call()):
        return None
    method, given, peeking = call
    if given.get("y") is not None or given.get("sample_weight") is not None:
        raise SpecError(f"Give labels and sample weights to the flow, not to {method}().")
    if method != "fit":
        return None
    return _Fit(peeking, given["steps_per_epoch"], given["initial_epoch"], given["class_weight"])


def _for_keras(batch: Any, fit: _Fit | None) -> tuple[Any, ...]:
    parts = batch if isinstance(batch, tuple) else (batch,)
    parts = tuple(tuple(part) if isinstance(part, list) else part for part in parts)
    if fit is None or fit.class_weight is None:
        return parts
    if len(parts) != 2:
        raise SpecError("class_weight needs a flow with labels and no sample weights. Remove one of them.")
    return *parts, class_weights(parts[1], fit.class_weight)


@functools.cache
def _inheriting(bases: tuple[type, ...]) -> type:
    own = bases[0]
    return own if len(bases) == 1 else type(own.__name__, bases, {"__module__": own.__module__})

"""What all of our Keras layers share. Importing this module loads Keras."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from augbridge.core import keras_internals, pixels
from augbridge.core.batch import Batch
from augbridge.core.elements import roles, with_entries
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.engines.arrays import ARRAYS
from augbridge.engines.graph.namespaces import TensorNamespace, namespace_for
from augbridge.libraries.keras.range_guard import RangeGuard
from augbridge.spec import Spec
from augbridge.targets import entries as packing
from augbridge.targets import shapes
from augbridge.targets.shapes import Entries, Shape, map_entries

keras = require("keras")

# Keras on torch holds uint16 as int32.
_TENSOR_DTYPES = ("bfloat16", "int32") if keras.backend.backend() == "torch" else ("bfloat16",)


class SpecLayer:
    """Mixed into a Keras layer, this takes images or a dict, and leaves `augment` one batch to work on."""

    spec: Spec
    _range_guard: RangeGuard | None = None
    _targets_checked = False

    def augment(self, xp: TensorNamespace, batch: Batch, training: bool) -> Batch:
        raise NotImplementedError

    def guard_range(self) -> None:
        """Have every batch checked against the spec's `value_range`. Call this from `__init__`."""
        self._range_guard = RangeGuard(self, self.spec.value_range)

    @property
    def metrics(self) -> list[Any]:
        if self._range_guard:
            self._range_guard.report_with_metrics()
        return super().metrics  # type: ignore[misc]

    def __call__(self, inputs: Any, *others: Any, **options: Any) -> Any:
        if others or isinstance(inputs, tuple):
            raise DataError(
                "The layer takes images, or a dict that holds them. For (images, labels) write "
                'ab.map_dataset(spec, dataset), or call it with {"images": x, "labels": y}.'
            )
        # Keras refuses a dict with entries that are no tensors, so it sees only those that we read.
        keys = self._keys(inputs)
        xp = self.namespace(inputs)
        given = {key: _as_tensors(xp, role, inputs[key]) for role, key in keys.items()}
        result = self._call_in_keras(given or _as_tensors(xp, "images", inputs), **options)
        return {**inputs, **result} if keys else result

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        entries = self._entries(inputs)
        if training is not False:
            self._check_mixing(entries)
        results = (
            shapes.describe(spec, entries, "float32", keras.KerasTensor)
            for spec in (self.spec, self.spec.for_eval())
        )
        shared = map_entries(lambda a, b: keras.KerasTensor(_shared(a.shape, b.shape), a.dtype), *results)
        return self._like(inputs, shared)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        specs = self.spec, self.spec.for_eval()
        return _shared(*(shapes.output_shape(spec, tuple(input_shape)) for spec in specs))

    def run_spec(self, inputs: Any, training: bool) -> Any:
        entries = self._entries(inputs)
        xp = namespace_for(entries["images"])
        return self._like(inputs, xp.call_as_written(self._run_entries, xp, entries, training))

    def namespace(self, inputs: Any) -> TensorNamespace:
        return namespace_for(self._entries(inputs)["images"])

    def _call_in_keras(self, inputs: Any, **options: Any) -> Any:
        return super().__call__(inputs, **options)  # type: ignore[misc]

    def _keys(self, inputs: Any) -> dict[str, str]:
        if not isinstance(inputs, Mapping):
            return {}
        return packing.touched(self.spec, roles(inputs, self.spec.moves_pixels))

    def _entries(self, inputs: Any) -> Entries:
        keys = self._keys(inputs)
        return packing.entries_of(inputs, keys) if keys else {"images": inputs}

    def _like(self, inputs: Any, entries: Entries) -> Any:
        keys = self._keys(inputs)
        return with_entries(inputs, keys, entries) if keys else entries["images"]

    def _run_entries(self, xp: TensorNamespace, entries: Entries, training: bool) -> Entries:
        shape = shapes.known_shape(entries["images"])
        shapes.check_dtype(xp.dtype(entries["images"]), also=_TENSOR_DTYPES)
        shapes.output_shape(self.spec if training else self.spec.for_eval(), shape)
        shapes.check_channels_known(shape)
        _check_precision(xp, entries)
        if training:
            self._check_mixing(entries)
        entries = packing.as_batch(entries)
        if training and xp.in_plain_graph():
            entries = packing.checked(xp, self.spec, entries)
        batch = packing.read(xp, self.spec, entries)
        wrong = self._range_guard.inspect(xp, batch.images, training) if self._range_guard else None
        self._check_targets(xp, entries)
        batch = self.augment(xp, batch, training)
        if wrong is not None:
            batch = batch._replace(images=xp.where(wrong, np.nan, batch.images))
        result = packing.write(xp, self.spec, batch, entries)
        return packing.like_input(result, len(shape))

    def _check_mixing(self, entries: Entries) -> None:
        if self.spec.needs_labels and (len(entries) == 1 or len(entries["images"].shape) < 4):
            raise DataError(
                "The spec mixes the images of a batch, and their labels must be mixed too. Call the layer "
                'on a batch, with {"images": x, "labels": y}, or run the spec in ab.map_dataset or a flow.'
            )

    def _check_targets(self, xp: TensorNamespace, entries: Entries) -> None:
        """Reading values stalls a GPU, so eager calls stop once a batch has passed."""
        if self._targets_checked or len(entries) == 1 or keras_internals.is_building():
            return
        if all(map(xp.can_read, keras.tree.flatten(entries))):
            packing.check_targets(ARRAYS, self.spec, map_entries(partial(_as_array, xp), entries))
            self._targets_checked = True


def _as_array(xp: TensorNamespace, tensor: Any) -> np.ndarray:
    return xp.to_numpy(xp.floats(tensor) if xp.dtype(tensor) == "bfloat16" else tensor)


def _as_tensors(xp: TensorNamespace, role: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_tensors(xp, role, each) for name, each in value.items()}
    if xp.is_tensorflow and isinstance(value, xp.ops.RaggedTensor):
        raise DataError(f"The layer cannot take ragged {role}. Pad them, or run the spec in ab.map_dataset.")
    if isinstance(value, keras.KerasTensor) or xp.ops.is_tensor(value):
        return value
    if role == "images":
        return xp.ops.convert_to_tensor(np.ascontiguousarray(pixels.like_input(*pixels.as_batch(value))))
    try:
        return xp.ops.convert_to_tensor(np.array(value))
    except ValueError as error:
        raise DataError(f"The layer needs {role} of one shape. Pad them, or use ab.build.") from error


def _check_precision(xp: TensorNamespace, entries: Entries) -> None:
    named = {role: entries[role] for role in ("boxes", "keypoints") if role in entries} | entries.get(
        "masks", {}
    )
    for name, value in named.items():
        if xp.dtype(value) in ("float16", "bfloat16"):
            raise DataError(
                f"{name!r} reaches the layer as {xp.dtype(value)}, which has rounded its values. Under mixed "
                "precision use a functional model, or set autocast = False on the model around the layer."
            )


def _shared(first: Shape, second: Shape) -> Shape:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))

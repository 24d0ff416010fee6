"""What all of our Keras layers share. Importing this module loads Keras."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from augbridge.core import keras_internals, pixels
from augbridge.core.arrays import NUMPY, Array
from augbridge.core.batch import PIXEL_KINDS, Batch
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.engines.graph.namespaces import (
    TensorNamespace,
    is_tensorflow_loaded,
    namespace_for,
    tensorflow_namespace,
)
from augbridge.libraries.keras.range_guard import RangeGuard
from augbridge.spec import Spec
from augbridge.targets import checks, formats, ragged, shapes
from augbridge.targets.deciding import schema_of
from augbridge.targets.leaves import Path, Shape, at, replaced
from augbridge.targets.schema import Entry, Schema, Values

keras = require("keras")

_IN_A_DATASET = "For the elements of a dataset write ab.map_dataset(spec, dataset)"


class SpecLayer:
    """Mixed into a Keras layer, this takes images or a sample, and leaves `augment` one batch to work on."""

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

    def has_trained(self, xp: TensorNamespace) -> Array | None:
        """Whether a batch has been augmented before, as a tensor. None if the layer does not count them."""
        return None

    def __call__(self, inputs: Any, *others: Any, **options: Any) -> Any:
        if others:
            raise DataError(f"The layer takes one argument: images, a dict or a tuple. {_IN_A_DATASET}.")
        if is_tensorflow_loaded():
            return tensorflow_namespace().call_as_written(self._call_on_sample, inputs, options)
        return self._call_on_sample(inputs, options)

    def _call_on_sample(self, inputs: Any, options: dict[str, Any]) -> Any:
        schema = self._schema(inputs)
        values = schema.take(inputs)
        xp = namespace_for(values[schema.main])
        values = {key: _as_tensor(xp, schema.entries[key], value) for key, value in values.items()}
        if xp.is_tensorflow and any(map(ragged.is_ragged, values.values())):
            values, sizes = ragged.padded(schema, values)
            if sizes:
                raise DataError(f"The layer needs images of one size. {_IN_A_DATASET}.")
        for key in schema.pictures:
            if tuple(values[key].shape) == (0,):  # An empty list of masks.
                values[key] = xp.reshape(values[key], (0, *shapes.picture_shape(schema, values)[:2]))
        given = _only(inputs, [entry.path for entry in schema.entries.values()])
        for key, entry in schema.entries.items():
            given = replaced(given, entry.path, values[key])
        result = self._call_in_keras(given, **options)
        return schema.put(inputs, {key: at(result, path) for key, path in schema.outputs.items()})

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        schema = self._schema(inputs)
        if training is not False:
            _check_can_mix(schema)
        values = schema.take(inputs)
        first, second = (
            shapes.describe(schema, spec, values, "float32", keras.KerasTensor)
            for spec in (self.spec, self.spec.for_eval())
        )
        for key, result in first.items():
            shape = tuple(a if a == b else None for a, b in zip(result.shape, second[key].shape, strict=True))
            first[key] = keras.KerasTensor(shape, "float32" if _is_image(schema, key) else result.dtype)
        return schema.put(inputs, first)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.compute_output_spec(keras.KerasTensor(tuple(input_shape)), training=False).shape

    def run_spec(self, inputs: Any, training: bool) -> Any:
        xp = self.namespace(inputs)
        return xp.call_as_written(self._run, xp, inputs, training)

    def namespace(self, inputs: Any) -> TensorNamespace:
        """The namespace of the tensors that `__call__` has made of a sample."""
        return namespace_for(keras.tree.flatten(inputs)[0])

    def _call_in_keras(self, inputs: Any, **options: Any) -> Any:
        return super().__call__(inputs, **options)  # type: ignore[misc]

    def _schema(self, inputs: Any) -> Schema:
        try:
            return schema_of(inputs, self.spec, fixed_shapes=True)
        except DataError as error:
            if isinstance(inputs, tuple):
                raise DataError(f"{error} {_IN_A_DATASET}.") from None
            raise

    def _run(self, xp: TensorNamespace, inputs: Any, training: bool) -> Any:
        schema = self._schema(inputs)
        values = schema.take(inputs)
        (self.spec if training else self.spec.for_eval()).output(*shapes.picture_shape(schema, values))
        shapes.check_channels_known(schema, values)
        _check_precision(xp, schema, values)
        if training:
            _check_can_mix(schema)
        values = formats.with_batch_axis(schema, values)
        if training and not self._targets_checked and (xp.in_plain_graph() or xp.under_xla()):
            values = self._after_first_checks(xp, schema, values)
        read = formats.read_after_checks if training and xp.in_plain_graph() else formats.read
        batch = read(xp, schema, values)
        wrong = self._range_guard.inspect(xp, batch, training) if self._range_guard else None
        self._check_targets(xp, schema, values)
        results = formats.write(xp, schema, self.augment(xp, batch, training), values)
        for key in (key for key in results if _is_image(schema, key)):
            results[key] = xp.floats(results[key]) if wrong is None else xp.where(wrong, np.nan, results[key])
        return schema.put(inputs, formats.without_batch_axis(schema, results))

    def _after_first_checks(self, xp: TensorNamespace, schema: Schema, values: Values) -> Values:
        """`checks.check_first_sample` in a graph. Where none can run it, floats could be class numbers."""
        if not schema.doubtful or all(map(xp.can_read, values.values())):
            return values
        if xp.in_plain_graph() and (is_later := self.has_trained(xp)) is not None:
            return xp.after_checks(lambda xp: checks.check_first_sample(xp, schema, values, is_later), values)
        for key, entry in schema.labels.items():
            if key in schema.doubtful:
                raise DataError(checks.unmixable(entry))
        return values

    def _check_targets(self, xp: TensorNamespace, schema: Schema, values: Values) -> None:
        """Reading values stalls a GPU, so eager calls stop once a batch has passed."""
        if self._targets_checked or len(values) == 1 or keras_internals.is_building():
            return
        if all(map(xp.can_read, values.values())):
            arrays = {key: _as_array(xp, value) for key, value in values.items()}
            formats.read(NUMPY, schema, arrays, check_values=True)
            checks.check_first_sample(NUMPY, schema, arrays)
            self._targets_checked = True


def _only(sample: Any, paths: list[Path]) -> Any:
    """Keras refuses entries that are no tensors, so of each dict it sees only what leads to these."""

    def inside(step: Any) -> list[Path]:
        return [path[1:] for path in paths if path[:1] == (step,)]

    if () in paths:
        return sample
    if isinstance(sample, Mapping):
        return {key: _only(value, inside(key)) for key, value in sample.items() if inside(key)}
    if not isinstance(sample, tuple):
        # A tuple keeps its positions. What stands in for an entry that passes through has no role.
        return {}
    members = [_only(value, inside(step)) for step, value in enumerate(sample)]
    return getattr(sample, "_make", tuple)(members)


def _is_image(schema: Schema, key: str) -> bool:
    return key in schema.entries and schema.entries[key].kind in PIXEL_KINDS


def _check_can_mix(schema: Schema) -> None:
    schema.check_can_mix(False, "Call the layer on a batch, or run the spec in ab.map_dataset or a flow.")


def _as_array(xp: TensorNamespace, tensor: Any) -> np.ndarray:
    return np.asarray(xp.to_numpy(xp.floats(tensor) if xp.dtype(tensor) == "bfloat16" else tensor))


def _as_tensor(xp: TensorNamespace, entry: Entry, value: Any) -> Any:
    if isinstance(value, keras.KerasTensor) or xp.ops.is_tensor(value):
        return value
    try:
        array = pixels.as_array(value, entry.shown)
    except DataError as error:
        raise DataError(f"The layer needs {entry.shown} in one shape. Pad them, or use ab.build.") from error
    if array.dtype.kind not in "biuf" and not (xp.is_tensorflow and entry.kind == "box_rows"):
        raise DataError(f"The layer needs numbers in {entry.shown}. Number the classes, or use ab.build.")
    if not array.size and array.ndim == 1 and entry.kind in ("boxes", "keypoints"):
        array = array.reshape(0, 4 if entry.kind == "boxes" else 2)
    return xp.ops.convert_to_tensor(np.array(array, order="C"))


def _check_precision(xp: TensorNamespace, schema: Schema, values: Values) -> None:
    for key, entry in schema.entries.items():
        is_exact = entry.kind in ("boxes", "keypoints") or "mask" in entry.kind
        if is_exact and (dtype := xp.dtype(values[key])) in ("float16", "bfloat16"):
            raise DataError(
                f"{entry.shown} reaches the layer as {dtype}, which has rounded its values. Under mixed "
                "precision use a functional model, or set autocast = False on the model around the layer."
            )

"""`map_dataset`: a spec as a step of a tf.data pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from augbridge.augmenter import build
from augbridge.backends import get_backend
from augbridge.core.arrays import Array
from augbridge.core.batch import IMAGE_KINDS
from augbridge.core.draws import resolve_seed
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.core.value_range import RangeCheck
from augbridge.engines.graph.value_range import assert_values
from augbridge.integrations.tf_numbering import Confirmed, numbered
from augbridge.integrations.tf_transforms import (
    Transform,
    confirm_in_python,
    in_graph,
    in_python,
    ops_until_one_size,
)
from augbridge.spec import Spec, check_spec
from augbridge.targets import formats, ragged, shapes
from augbridge.targets.deciding import schema_of
from augbridge.targets.schema import Schema, Values

# Single images are grouped up to these limits, so that one Python call serves many.
_GROUP_IMAGES = 128
_GROUP_VALUES = 2**22


def map_dataset(
    spec: Spec, dataset: Any, backend: str = "cpu", *, seed: int | None = None, training: bool = True
) -> Any:
    """Augment a `tf.data.Dataset` of images, (images, labels) tuples or dicts, batched or not.

    Masks, boxes and keypoints follow the pixels, and labels are mixed if the images are.
    Each pass draws anew, and a seed repeats the whole run. The images keep their dtype, or become float32
    if the spec normalises. `training=False` runs `spec.for_eval()`.

    >>> import augbridge as ab, tensorflow as tf
    >>> dataset = tf.data.Dataset.from_tensor_slices(tf.zeros((8, 32, 32, 3), tf.uint8)).batch(4)
    >>> map_dataset(ab.Spec([ab.RandomCrop(24, 24)]), dataset, seed=0).element_spec
    TensorSpec(shape=(None, 24, 24, 3), dtype=tf.uint8, name=None)
    """
    check_spec(spec)
    get_backend(backend)
    tf = require("tensorflow")
    if not isinstance(dataset, tf.data.Dataset):
        raise DataError(
            f"map_dataset takes a spec and then a tf.data.Dataset, but got {type(dataset).__name__}. "
            "Use tf.data.Dataset.from_tensor_slices(images), or ab.flow for arrays."
        )
    spec, seed = spec if training else spec.for_eval(), resolve_seed(seed)
    schema = schema_of(dataset.element_spec, spec)
    values = schema.take(dataset.element_spec)
    _check_elements(schema, values, isinstance(dataset.element_spec, Mapping))
    before = shapes.picture_shape(schema, values)
    after = spec.output(*before)
    dtype = "float32" if spec.normalizes else values[schema.main].dtype.name
    if backend == "graph":
        shapes.check_channels_known(schema, values)
        check = partial(assert_values, RangeCheck(spec.value_range))
        return _Mapper(schema, seed, in_graph(schema.dense(), seed, dtype), check).map(dataset)
    augmenter = build(spec, backend, seed=seed)
    check = partial(confirm_in_python, augmenter.check_range)
    mapper = _Mapper(schema, seed, in_python(schema.dense(), augmenter, dtype), check)
    if schema.batched or not after.has_size or not _can_stack(dataset.element_spec):
        return mapper.map(dataset)
    largest = max(
        after.height * after.width * after.channels, *(v.shape.num_elements() for v in values.values())
    )
    size = min(max(_GROUP_VALUES // largest, 1), _GROUP_IMAGES)
    return _map_in_groups(replace(mapper, schema=schema.dense()), dataset, size)


def _check_elements(schema: Schema, values: Values, is_dict: bool) -> None:
    tf, spec = require("tensorflow"), schema.spec
    for key, part in values.items():
        if not isinstance(part, tf.TensorSpec | tf.RaggedTensorSpec):
            raise DataError(
                f"{schema.entries[key].shown} is a {part}. Convert it to a dense or ragged tensor."
            )
    ends_at_one_size = ops_until_one_size(spec) and (spec.output().has_size or spec.draws_per_batch)
    if schema.batched and ragged.is_ragged(values[schema.main]) and not ends_at_one_size:
        raise DataError(
            "The images of a batch differ in size, and the spec does not give them one before it mixes or "
            "ends. Add Resize, Letterbox or RandomResizedCrop, or call map_dataset before batching them."
        )
    schema.check_can_mix(is_dict, "Call dataset.batch(n) first, or dataset.ragged_batch(n) if sizes differ.")


@dataclass(frozen=True)
class _Mapper:
    schema: Schema
    seed: int
    transform: Transform
    check_range: Callable[[str, Array, Array], Array]
    """Takes an entry's key, its images and whether its range is confirmed, and says whether it is now."""

    def map(self, dataset: Any) -> Any:
        tf = require("tensorflow")
        keys = [key for key, entry in self.schema.entries.items() if entry.kind in {"images", *IMAGE_KINDS}]
        stream = numbered(dataset, self.seed, self._count, self._check_ranges, dict.fromkeys(keys, False))
        apply = tf.autograph.experimental.do_not_convert(lambda *arguments: self._apply(*arguments))
        return stream.map(apply, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)

    def _count(self, element: Any) -> Array:
        tf, images = require("tensorflow"), self.schema.take(element)[self.schema.main]
        if not self.schema.batched:
            return tf.constant(1, "int64")
        return images.nrows("int64") if ragged.is_ragged(images) else tf.shape(images, "int64")[0]

    def _check_ranges(self, element: Any, confirmed: Confirmed) -> Confirmed:
        schema, tf, count = self.schema, require("tensorflow"), self._count(element)

        def as_batch(key: str, images: Array) -> Array:
            if key == "images" and not ragged.is_ragged(images):
                return formats.images_of(schema, formats.with_batch_axis(schema, {key: images}))
            # Equal shares of the values stand in for the images, as padding them would add black.
            values = tf.reshape(images.flat_values if ragged.is_ragged(images) else images, [-1])
            share = tf.size(values, "int64") // tf.maximum(count, 1)
            return tf.reshape(values[: count * share], [count, share, 1, 1])

        given = schema.take(element)
        return {key: self.check_range(key, as_batch(key, given[key]), confirmed[key]) for key in confirmed}

    def _apply(self, element: Any, epoch: Array, index: Array) -> Any:
        schema = self.schema
        given = schema.take(element)
        dense, sizes = ragged.padded(schema, given)
        results = self.transform(formats.with_batch_axis(schema, dense), sizes, epoch, index)
        return schema.put(
            element, ragged.unpadded(schema, formats.without_batch_axis(schema, results), given)
        )


def _map_in_groups(mapper: _Mapper, dataset: Any, size: int) -> Any:
    """Stack single images, augment them together, and take them apart again."""
    tf = require("tensorflow")
    groups = mapper.map(dataset.batch(size))

    def take_apart(*parts: Any) -> Any:
        group = tf.nest.pack_sequence_as(groups.element_spec, tf.nest.flatten(parts))
        return tf.data.Dataset.from_tensor_slices(group)

    # Unlike `unbatch`, this hands out views.
    singles = groups.flat_map(tf.autograph.experimental.do_not_convert(take_apart))
    length = dataset.cardinality()
    if tf.get_static_value(length) in (None, tf.data.UNKNOWN_CARDINALITY):
        return singles
    return singles.apply(tf.data.experimental.assert_cardinality(length))


def _can_stack(structure: Any) -> bool:
    tf = require("tensorflow")
    parts = tf.nest.flatten(structure)
    return all(isinstance(part, tf.TensorSpec) and part.shape.is_fully_defined() for part in parts)

"""`map_dataset`: a spec as a step of a tf.data pipeline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from augbridge.backends import get_backend
from augbridge.core.arrays import Array
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.core.value_range import RangeCheck
from augbridge.engines.graph.value_range import assert_values
from augbridge.integrations import tf_ragged
from augbridge.integrations.tf_numbering import numbered
from augbridge.integrations.tf_transforms import Transform, in_graph, in_python, ops_until_one_size
from augbridge.spec import Spec, check_spec
from augbridge.targets import entries as packing
from augbridge.targets import shapes
from augbridge.targets.layouts import Layout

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
    spec = spec if training else spec.for_eval()
    layout = Layout(dataset.element_spec, spec)
    shape, dtype = _checked_images(spec, layout, dataset.element_spec)
    if backend == "graph":
        shapes.check_channels_known(shape)
        return _Step(spec, layout, seed, in_graph(spec, seed, dtype), checks_range=True).map(dataset)
    step = _Step(spec, layout, seed, in_python(spec, backend, seed, dtype))
    if len(shape) == 4 or spec.draws_per_batch or not _can_stack(dataset.element_spec):
        return step.map(dataset)
    values = max(math.prod(side or 1 for side in each) for each in (shape, shapes.output_shape(spec, shape)))
    size = min(max(_GROUP_VALUES // values, 1), _GROUP_IMAGES)
    return _map_in_groups(replace(step, grey=len(shape) == 2), dataset, size)


def _checked_images(spec: Spec, layout: Layout, structure: Any) -> tuple[shapes.Shape, str]:
    """The shape of the images, and the dtype of the result."""
    tf, entries = require("tensorflow"), layout.entries(structure)
    for role, part in entries.items():
        if not all(isinstance(each, tf.TensorSpec | tf.RaggedTensorSpec) for each in tf.nest.flatten(part)):
            raise DataError(f"The {role} must be dense or ragged tensors, but are {part}. Convert them.")
    images = entries["images"]
    shape = shapes.known_shape(images)
    shapes.check_dtype(images.dtype.name)
    shapes.output_shape(spec, shape)
    if len(shape) == 4 and tf_ragged.is_ragged(images) and not ops_until_one_size(spec):
        raise DataError(
            "The images of a batch differ in size, and the spec does not give them one before it mixes or "
            "ends. Add Resize, Letterbox or RandomResizedCrop, or call map_dataset before batching them."
        )
    if spec.needs_labels and len(shape) < 4:
        raise DataError(
            "The spec mixes the images of a batch, and these come one at a time. Call dataset.batch(n) "
            "first, or dataset.ragged_batch(n) if their sizes differ."
        )
    if spec.needs_labels and not (layout.has_labels_or_targets or isinstance(structure, Mapping)):
        raise DataError(
            "The spec mixes images, so their labels must be mixed too. Give (images, labels), or "
            '{"images": x} if there are none.'
        )
    return shape, "float32" if spec.normalizes else images.dtype.name


@dataclass(frozen=True)
class _Step:
    spec: Spec
    layout: Layout
    seed: int | None
    transform: Transform
    checks_range: bool = False
    grey: bool = False
    """Whether three axes are (N, H, W)."""

    def map(self, dataset: Any) -> Any:
        tf = require("tensorflow")
        stream = numbered(dataset, self.seed, self._count, self._check_range if self.checks_range else None)
        apply = tf.autograph.experimental.do_not_convert(lambda *arguments: self._apply(*arguments))
        return stream.map(apply, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)

    def _entries(self, element: Any) -> shapes.Entries:
        entries = self.layout.entries(element)
        return entries | {"images": entries["images"][..., None]} if self.grey else entries

    def _count(self, element: Any) -> Array:
        tf, images = require("tensorflow"), self._entries(element)["images"]
        if len(images.shape) < 4:
            return tf.constant(1, "int64")
        return images.nrows("int64") if tf_ragged.is_ragged(images) else tf.shape(images, "int64")[0]

    def _check_range(self, element: Any, checked: Array) -> Array:
        images = self._entries(element)["images"]
        if tf_ragged.is_ragged(images):
            # Equal shares of the values stand in for the images, as padding them would add black.
            tf, count = require("tensorflow"), self._count(element)
            values = tf.reshape(images.flat_values, [-1])
            share = tf.size(values, "int64") // tf.maximum(count, 1)
            images = tf.reshape(values[: count * share], [count, share, 1, 1])
        elif len(images.shape) < 4:
            images = images[None] if len(images.shape) == 3 else images[None, ..., None]
        return assert_values(RangeCheck(self.spec.value_range), images, checked)

    def _apply(self, element: Any, epoch: Array, index: Array) -> Any:
        given = self._entries(element)
        rank = len(given["images"].shape)
        sizes = tf_ragged.image_sizes(given) if rank == 4 and tf_ragged.is_ragged(given["images"]) else None
        results = self.transform(packing.as_batch(tf_ragged.padded(given, rank == 4)), sizes, epoch, index)
        results = tf_ragged.unpadded(packing.like_input(results, rank), given, rank == 4, self.spec.mixes)
        results |= {"images": results["images"][..., 0]} if self.grey else {}
        return self.layout.with_entries(element, results)


def _map_in_groups(step: _Step, dataset: Any, size: int) -> Any:
    """Stack single images, augment them together, and take them apart again."""
    tf = require("tensorflow")
    groups = step.map(dataset.batch(size))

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

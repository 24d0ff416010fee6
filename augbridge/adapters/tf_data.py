"""`map_dataset`: a spec as a step of a tf.data pipeline."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from augbridge.adapters import tensors
from augbridge.adapters.tf_numbering import numbered
from augbridge.augmenter import build
from augbridge.backends import get_backend
from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.draws import derive_seed, resolve_seed, sample_keys
from augbridge.core.elements import image_key
from augbridge.core.errors import DataError
from augbridge.core.libraries import require
from augbridge.engines.graph.engine import augment_compiled
from augbridge.engines.graph.namespaces import tensorflow_namespace
from augbridge.spec import Spec, check_spec

_Transform: TypeAlias = Callable[[Array, Array, Array], Array]
"""Takes an (N, H, W, C) batch, the epoch and the index of each image."""

# Single images are grouped up to these limits, so that one Python call serves many.
_GROUP_IMAGES = 128
_GROUP_VALUES = 2**22


def map_dataset(
    spec: Spec, dataset: Any, backend: str = "cpu", *, seed: int | None = None, training: bool = True
) -> Any:
    """Augment a `tf.data.Dataset` of images, (images, labels) tuples or dicts, batched or not.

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
    images = _images(spec, dataset.element_spec)
    if not isinstance(images, tf.TensorSpec):
        raise DataError(f"The images are a {type(images).__name__}. Call map_dataset before batching them.")
    shape = tensors.known_shape(images)
    tensors.check_dtype(images.dtype.name)
    tensors.output_shape(spec, shape)
    dtype = "float32" if spec.normalizes else images.dtype.name
    if backend == "graph":
        tensors.check_channels_known(shape)
        return _map(spec, dataset, seed, _in_graph(spec, seed, dtype), check=True)
    transform = _in_python(spec, backend, seed, dtype)
    if len(shape) == 4 or spec.draws_per_batch or not _can_stack(dataset.element_spec):
        return _map(spec, dataset, seed, transform)
    return _map_in_groups(spec, dataset, seed, transform)


def _map(
    spec: Spec, dataset: Any, seed: int | None, transform: _Transform, check: bool = False, grey: bool = False
) -> Any:
    """`check` tests the value range in the graph. `grey` says that three axes are (N, H, W)."""
    tf = require("tensorflow")

    def images_of(element: Any) -> Array:
        return _images(spec, element)[..., None] if grey else _images(spec, element)

    def batch_of(element: Any) -> Array:
        return tensors.as_batch(images_of(element))

    def check_values(batch: Array, checked: Array) -> Array:
        return tensors.assert_values(batch, spec.value_range, checked)

    @tf.autograph.experimental.do_not_convert
    def apply(element: Any, epoch: Array, index: Array) -> Any:
        shape = tuple(images_of(element).shape)
        result: Array = pixels.like_input(transform(batch_of(element), epoch, index), len(shape))
        result.set_shape(tensors.output_shape(spec, shape))
        return _with_images(spec, element, result[..., 0] if grey else result)

    stream = numbered(dataset, seed, batch_of, check_values if check else None)
    return stream.map(apply, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def _map_in_groups(spec: Spec, dataset: Any, seed: int | None, transform: _Transform) -> Any:
    """Stack single images, augment them together, and take them apart again."""
    tf = require("tensorflow")
    shape = _images(spec, dataset.element_spec).shape
    values = max(math.prod(shape), tf.TensorShape(tensors.output_shape(spec, tuple(shape))).num_elements())
    groups = dataset.batch(min(max(_GROUP_VALUES // values, 1), _GROUP_IMAGES))

    def take_apart(*parts: Any) -> Any:
        group = tf.nest.pack_sequence_as(dataset.element_spec, tf.nest.flatten(parts))
        return tf.data.Dataset.from_tensor_slices(group)

    groups = _map(spec, groups, seed, transform, grey=len(shape) == 2)
    # Unlike `unbatch`, this hands out views.
    singles = groups.flat_map(tf.autograph.experimental.do_not_convert(take_apart))
    length = dataset.cardinality()
    if tf.get_static_value(length) in (None, tf.data.UNKNOWN_CARDINALITY):
        return singles
    return singles.apply(tf.data.experimental.assert_cardinality(length))


def _in_python(spec: Spec, backend: str, seed: int | None, dtype: str) -> _Transform:
    tf, augmenter = require("tensorflow"), build(spec, backend, seed=seed)

    def call(batch: np.ndarray, epoch: np.ndarray, index: np.ndarray) -> np.ndarray:
        return augmenter(batch, index=index, epoch=int(epoch))

    return lambda *arguments: tf.numpy_function(call, arguments, dtype, stateful=False)


def _in_graph(spec: Spec, seed: int | None, dtype: str) -> _Transform:
    xp, key = tensorflow_namespace(), derive_seed(resolve_seed(seed))

    def transform(batch: Array, epoch: Array, index: Array) -> Array:
        return augment_compiled(xp, spec, batch, sample_keys(xp, xp.ints(key), epoch, index), dtype)

    return transform


def _can_stack(structure: Any) -> bool:
    tf = require("tensorflow")
    parts = tf.nest.flatten(structure)
    return all(isinstance(part, tf.TensorSpec) and part.shape.is_fully_defined() for part in parts)


def _images(spec: Spec, element: Any) -> Any:
    if isinstance(element, Mapping):
        return element[image_key(element, spec.moves_pixels)]
    return _images(spec, element[0]) if isinstance(element, tuple) else element


def _with_images(spec: Spec, element: Any, images: Array) -> Any:
    if isinstance(element, Mapping):
        return {**element, image_key(element, spec.moves_pixels): images}
    if isinstance(element, tuple):
        return getattr(element, "_make", tuple)([_with_images(spec, element[0], images), *element[1:]])
    return images

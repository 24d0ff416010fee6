"""The two ways to run a spec on the tensors of tf.data: by a call to Python, or as TensorFlow ops."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from augbridge.augmenter import Augmenter
from augbridge.core.arrays import Array
from augbridge.core.batch import PIXEL_KINDS, STACK_KINDS, Batch, kind_of
from augbridge.core.draws import derive_seed, sample_keys
from augbridge.core.optional import require
from augbridge.core.value_range import RangeCheck
from augbridge.engines.graph.namespaces import tensorflow_namespace
from augbridge.engines.graph.value_range import dtype_of
from augbridge.integrations.tf_numbering import first_epoch
from augbridge.runtime.tensors import TensorExecutor
from augbridge.spec import Spec
from augbridge.targets import checks, formats
from augbridge.targets.schema import Schema, Values
from augbridge.targets.shapes import describe

Sizes: TypeAlias = dict[str, Array]
"""The (N, 2) heights and widths of the pictures in each entry that was padded."""
Transform: TypeAlias = Callable[[Values, Sizes, Array, Array], Values]
"""Takes a dense batch, its sizes, the epoch and the indices of its images."""


def in_python(schema: Schema, augmenter: Augmenter, dtype: str) -> Transform:
    tf, check_first = require("tensorflow"), _first_element_check(schema, augmenter.seed)
    # Only the graph knows which element is the first, as the threads reach Python in any order.
    schema = replace(schema, trusted=set(schema.labels))

    def transform(values: Values, sizes: Sizes, epoch: Array, index: Array) -> Values:
        # Reading finds the faults that shapes alone show, before any data flows.
        formats.read(tensorflow_namespace(), schema, values)
        wanted = describe(schema, schema.spec, values, dtype, tf.TensorSpec)
        # The function below outlives this graph, so it keeps the structure and no tensor.
        structure = tf.nest.map_structure(lambda _: 0, (values, sizes))

        def call(epoch: np.ndarray, index: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
            given, sizes = tf.nest.pack_sequence_as(structure, list(arrays))
            for key in sizes:
                given[key] = [_cut(schema, key, *pair) for pair in zip(given[key], sizes[key], strict=True)]
            results = augmenter.run(schema, given, index, int(epoch))
            return [np.asarray(results[key], each.dtype.as_numpy_dtype) for key, each in wanted.items()]

        arguments = [epoch, index, *tf.nest.flatten((check_first(values, epoch, index), sizes))]
        results = tf.numpy_function(call, arguments, [each.dtype for each in wanted.values()], stateful=False)
        pairs = zip(wanted.items(), tf.nest.flatten(results), strict=True)
        return {key: tf.ensure_shape(result, each.shape) for (key, each), result in pairs}

    return transform


def in_graph(schema: Schema, seed: int, dtype: str) -> Transform:
    xp, spec = tensorflow_namespace(), schema.spec
    check_first = _first_element_check(schema, seed)

    def transform(values: Values, sizes: Sizes, epoch: Array, index: Array) -> Values:
        keys, rest = sample_keys(xp, xp.ints(derive_seed(seed)), epoch, index), spec
        values = check_first(values, epoch, index)
        if sizes:
            sizing = ops_until_one_size(spec)
            batch, rest = (
                _one_by_one(schema, sizing, values, sizes, keys),
                spec.section(sizing, len(spec.ops)),
            )
        else:
            batch = formats.read_after_checks(xp, schema, values)
        # Once `_one_by_one` has made all images float32, the executor cannot tell their own dtypes.
        batch = TensorExecutor(rest)(xp, batch, keys, "float32" if sizes else dtype)
        results = formats.write(xp, schema, batch, values)
        wanted = describe(schema, spec, values, dtype, xp.ops.TensorSpec)
        return {key: _like(results[key], each) for key, each in wanted.items()}

    return transform


def confirm_in_python(check: RangeCheck, key: str, images: Array, confirmed: Array) -> Array:
    """Show `check` the images ahead of the transform's threads, until some have confirmed the range."""
    tf = require("tensorflow")
    if not check.needs_confirming(dtype_of(tensorflow_namespace(), images)):
        return confirmed

    def confirms(images: np.ndarray) -> bool:
        check(images, key)
        return (key, images.dtype) in check.confirmed

    def ask() -> Array:
        return tf.ensure_shape(tf.numpy_function(confirms, [images], tf.bool, stateful=False), ())

    return tf.cond(confirmed, lambda: confirmed, ask)


def _first_element_check(schema: Schema, seed: int) -> Callable[[Values, Array, Array], Values]:
    """Takes the values, the epoch and the indices, and gives the values once they have passed."""
    if not schema.doubtful:
        return lambda values, epoch, index: values
    xp, first = tensorflow_namespace(), first_epoch(seed)

    def check(values: Values, epoch: Array, index: Array) -> Values:
        is_later = (epoch != first) | xp.ops.reduce_all(index > 0)
        return xp.after_checks(lambda xp: checks.check_first_sample(xp, schema, values, is_later), values)

    return check


def ops_until_one_size(spec: Spec) -> int:
    """How many ops it takes to give images of any sizes one size. 0 if they never do, or mix first."""
    first = next((step for step in spec.steps() if step.after.has_size or step.op.mixes), None)
    return first.position + 1 if first and first.after.has_size else 0


def _like(result: Array, wanted: Any) -> Array:
    xp, dtype = tensorflow_namespace(), wanted.dtype
    if dtype.is_integer and result.dtype.is_floating:
        result = xp.ops.saturate_cast(xp.round(result), dtype)
    return xp.ops.ensure_shape(xp.cast(result, dtype), wanted.shape)


def _cut(schema: Schema, key: str, padded: Array, size: Array) -> Array:
    """One sample's picture, or its stack of them, without the padding."""
    if schema.entries[key].kind in STACK_KINDS:
        return padded[:, : size[0], : size[1]]
    return padded[: size[0], : size[1]]


def _one_by_one(schema: Schema, count: int, values: Values, sizes: Sizes, keys: Array) -> Batch:
    """Run the first `count` ops on each image at its own size."""
    xp, executor = tensorflow_namespace(), TensorExecutor(schema.spec.section(0, count))
    tf = xp.ops

    def one(row: Array) -> Batch:
        sample = {key: value[row] for key, value in values.items()}
        sample |= {key: _cut(schema, key, sample[key], size[row]) for key, size in sizes.items()}
        batch = formats.read_after_checks(xp, schema, {key: value[None] for key, value in sample.items()})
        return tf.nest.map_structure(lambda value: value[0], executor.uncompiled(xp, batch, keys[row][None]))

    dtypes = {
        key: tf.float32 if kind_of(key) in PIXEL_KINDS else value.dtype
        for key, value in formats.read(xp, schema, values).targets.items()
    }
    return tf.map_fn(
        tf.autograph.experimental.do_not_convert(one),
        xp.arange(xp.shape(keys)[0]),
        fn_output_signature=Batch(tf.float32, dtypes),
    )

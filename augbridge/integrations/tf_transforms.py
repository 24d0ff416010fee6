"""The two ways to run a spec on the tensors of tf.data: by a call to Python, or as TensorFlow ops."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from augbridge.augmenter import build
from augbridge.core.arrays import Array
from augbridge.core.batch import Batch
from augbridge.core.draws import derive_seed, resolve_seed, sample_keys
from augbridge.core.optional import require
from augbridge.engines.graph.namespaces import tensorflow_namespace
from augbridge.runtime.tensors import TensorExecutor
from augbridge.spec import Spec
from augbridge.targets import entries as packing
from augbridge.targets.shapes import Entries, describe, map_entries

Transform: TypeAlias = Callable[[Entries, Array | None, Array, Array], Entries]
"""Takes a dense batch, the (N, 2) sizes of its images if they are padded, the epoch and their indices."""

_PICTURES = ("images", "masks")


def in_python(spec: Spec, backend: str, seed: int | None, dtype: str) -> Transform:
    tf, augmenter = require("tensorflow"), build(spec, backend, seed=seed)

    def transform(entries: Entries, sizes: Array | None, epoch: Array, index: Array) -> Entries:
        # Reading finds the faults that shapes alone show, before any data flows.
        packing.read(tensorflow_namespace(), spec, entries)
        wanted = describe(spec, entries, dtype, tf.TensorSpec)
        # The function below outlives this graph, so it keeps the structure and no tensor.
        structure, padded = tf.nest.map_structure(lambda _: 0, entries), sizes is not None

        def call(epoch: np.ndarray, index: np.ndarray, sizes: np.ndarray, *arrays: np.ndarray) -> Any:
            given = tf.nest.pack_sequence_as(structure, list(arrays))
            for role in given.keys() & _PICTURES if padded else ():
                given[role] = map_entries(lambda batch: _cut(batch, sizes), given[role])
            result = augmenter(given, index=index, epoch=int(epoch))
            return tf.nest.flatten({role: result[role] for role in wanted})

        specs = tf.nest.flatten(wanted)
        arguments = [epoch, index, sizes if padded else 0, *tf.nest.flatten(entries)]
        results = tf.numpy_function(call, arguments, [each.dtype for each in specs], stateful=False)
        shaped = map(tf.ensure_shape, tf.nest.flatten(results), (each.shape for each in specs))
        return tf.nest.pack_sequence_as(wanted, list(shaped))

    return transform


def _cut(batch: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    return [picture[:height, :width] for picture, (height, width) in zip(batch, sizes, strict=True)]


def in_graph(spec: Spec, seed: int | None, dtype: str) -> Transform:
    xp, key = tensorflow_namespace(), derive_seed(resolve_seed(seed))

    def transform(entries: Entries, sizes: Array | None, epoch: Array, index: Array) -> Entries:
        keys, rest = sample_keys(xp, xp.ints(key), epoch, index), spec
        if sizes is None:
            batch = packing.read(xp, spec, packing.checked(xp, spec, entries))
        else:
            sizing = ops_until_one_size(spec)
            batch, rest = _one_by_one(spec, sizing, entries, sizes, keys), spec.section(sizing, len(spec.ops))
        results = packing.write(xp, spec, TensorExecutor(rest)(xp, batch, keys, dtype), entries)
        wanted = describe(spec, entries, dtype, xp.ops.TensorSpec)
        return map_entries(lambda each, result: xp.ops.ensure_shape(result, each.shape), wanted, results)

    return transform


def ops_until_one_size(spec: Spec) -> int:
    """How many ops it takes to give images of any sizes one size. 0 if they never do, or mix first."""
    first = next((step for step in spec.steps() if step.after.has_size or step.op.mixes), None)
    return first.position + 1 if first and first.after.has_size else 0


def _one_by_one(spec: Spec, count: int, entries: Entries, sizes: Array, keys: Array) -> Batch:
    """Run the first `count` ops on each image at its own size."""
    xp = tensorflow_namespace()

    def one(row: Array) -> Batch:
        sample = map_entries(lambda value: value[row][None], entries)
        for role in sample.keys() & _PICTURES:
            sample[role] = map_entries(lambda value: value[:, : sizes[row, 0], : sizes[row, 1]], sample[role])
        sample = packing.checked(xp, spec, sample)
        batch = TensorExecutor(spec.section(0, count)).uncompiled(
            xp, packing.read(xp, spec, sample), keys[row][None]
        )
        return xp.ops.nest.map_structure(lambda value: value[0], batch)

    dtypes = {name: value.dtype for name, value in packing.read(xp, spec, entries).targets.items()}
    return xp.ops.map_fn(
        xp.ops.autograph.experimental.do_not_convert(one),
        xp.arange(xp.shape(keys)[0]),
        fn_output_signature=Batch(xp.ops.float32, dtypes),
    )

"""Gives each image of a tf.data.Dataset the epoch and the index that its draws come from."""

from collections.abc import Callable
from typing import Any, TypeAlias

from augbridge.core.arrays import Array
from augbridge.core.draws import MASK, derive_seed
from augbridge.core.optional import require

Confirmed: TypeAlias = dict[str, Array]
"""For each entry that holds images, whether an element has confirmed its value range."""


def numbered(
    dataset: Any,
    seed: int,
    count: Callable[[Any], Array],
    check: Callable[[Any, Confirmed], Confirmed],
    at_first: Confirmed,
) -> Any:
    """A dataset of (element, epoch, index). The index counts images, so batching does not change it.

    `check` sees the elements in order, which the threads of a parallel map do not.
    """
    tf = require("tensorflow")

    @tf.autograph.experimental.do_not_convert
    def step(state: tuple[Array, ...], parts: tuple[Any, Array, Array]) -> Any:
        (epoch, seen, confirmed), (element, draw, salt) = state, parts
        epoch = tf.where(seen == 0, draw + salt, epoch)
        index = seen + tf.range(count(element))
        state = epoch, seen + tf.size(index, "int64"), check(element, confirmed)
        return state, (element, *(tf.cast(number % (MASK + 1), "int32") for number in (epoch, index)))

    zero = tf.constant(0, "int64")
    return tf.data.Dataset.zip(dataset, _draws(seed), _salt()).scan((zero, zero, at_first), step)


def first_epoch(seed: int) -> Array:
    """The epoch that `numbered` gives its first pass."""
    tf = require("tensorflow")
    with tf.init_scope():
        return tf.cast(_draws(seed).take(1).get_single_element() % (MASK + 1), "int32")


def _draws(seed: int) -> Any:
    """`Dataset.random` with new numbers on each pass, less the global seed that it would mix in."""
    tf = require("tensorflow")
    variant = tf.raw_ops.RandomDatasetV2(
        seed=derive_seed(seed, "epochs"),
        seed2=1,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=True,
        output_types=[tf.int64],
        output_shapes=[()],
    )
    return tf.data.experimental.from_variant(variant, tf.TensorSpec((), tf.int64))


def _salt() -> Any:
    """Zeros where the dataset was made, and the time anywhere else.

    The tf.data service starts every job and worker from one saved graph, so all would draw alike.
    """
    tf = require("tensorflow")

    def marker() -> Array:
        # A resource with a shared name lasts as long as its process, and is no part of a saved graph.
        return tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=(), shared_name="augbridge_made_here")

    def salt(_: Array) -> Array:
        made_here = tf.raw_ops.VarIsInitializedOp(resource=marker())
        return tf.cast(tf.timestamp() * 1e6, "int64") * tf.cast(~made_here, "int64")

    with tf.init_scope(), tf.device("CPU"):
        tf.raw_ops.AssignVariableOp(resource=marker(), value=tf.constant(0, "int64"))
    plain = tf.autograph.experimental.do_not_convert
    # The source is endless, as workers may share it out. The batch runs the stateful step to its end at once,
    # after which the iterator can be checkpointed.
    once = tf.data.Dataset.range(tf.int64.max).map(plain(salt)).take(1).batch(2)
    endless = once.flat_map(plain(lambda salts: tf.data.Dataset.from_tensors(salts[0]).repeat()))
    return endless.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))

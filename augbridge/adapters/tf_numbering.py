"""Gives each image of a tf.data.Dataset the epoch and the index that its draws come from."""

from collections.abc import Callable
from typing import Any, TypeAlias

from augbridge.core.arrays import Array
from augbridge.core.draws import MASK, derive_seed, resolve_seed
from augbridge.core.libraries import require

Check: TypeAlias = Callable[[Array, Array], Array]
"""Takes an element and whether an earlier one passed, and says whether one has passed now."""


def numbered(dataset: Any, seed: int | None, count: Callable[[Any], Array], check: Check | None) -> Any:
    """A dataset of (element, epoch, index). The index counts images, so batching does not change it."""
    tf = require("tensorflow")

    def first_epoch(draw: Array, ticket: Array) -> Array:
        # The tf.data service starts every job and worker from one saved graph. Workers that share the data
        # out get different tickets, and the clock tells the rest apart where no seed asks for a repeat.
        return draw + ticket + (tf.cast(tf.timestamp() * 1e6, "int64") if seed is None else 0)

    @tf.autograph.experimental.do_not_convert
    def step(state: tuple[Array, ...], parts: tuple[Any, Array, Array]) -> Any:
        (epoch, seen, checked), (element, draw, ticket) = state, parts
        epoch = tf.where(seen == 0, first_epoch(draw, ticket), epoch)
        index = seen + tf.range(count(element))
        state = epoch, seen + tf.size(index, "int64"), check(element, checked) if check else checked
        return state, (element, *(tf.cast(number % (MASK + 1), "int32") for number in (epoch, index)))

    zero = tf.constant(0, "int64")
    tickets = tf.data.Dataset.range(tf.int64.max)
    return tf.data.Dataset.zip(dataset, _draws(seed), tickets).scan((zero, zero, False), step)


def _draws(seed: int | None) -> Any:
    """`Dataset.random` with new numbers on each pass, less the global seed that it would mix in."""
    tf = require("tensorflow")
    variant = tf.raw_ops.RandomDatasetV2(
        seed=derive_seed(resolve_seed(seed), "epochs"),
        seed2=1,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=True,
        output_types=[tf.int64],
        output_shapes=[()],
    )
    return tf.data.experimental.from_variant(variant, tf.TensorSpec((), tf.int64))

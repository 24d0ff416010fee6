"""Numbers the samples that a layer sees, so that no two get the same draws."""

import functools
from typing import Any

from augbridge.core.arrays import Array, Size
from augbridge.core.draws import MASK
from augbridge.core.optional import require
from augbridge.engines.graph.namespaces import TensorNamespace


def take_numbers(xp: TensorNamespace, counter: Any, count: Size) -> Array:
    """The next `count` int32 numbers of a variable, which moves on past them."""

    def read() -> Array:
        return xp.ints(xp.ops.convert_to_tensor(counter))

    def advance() -> tuple[Array, Array]:
        first = read()
        # On torch `first` is the variable itself, so this comes before the write.
        numbers = xp.bit_and(first + xp.arange(count), xp.ints(MASK))
        counter.assign(xp.cast(xp.bit_and(first + count, xp.ints(MASK)), xp.dtype(counter)))
        # A lock is held only until the results are ready, so one of them must follow the write.
        return numbers, read()

    # A parallel tf.data map calls the layer from many threads. XLA and replicas need no lock.
    shared = xp.in_plain_graph() and not xp.ops.distribute.has_strategy()
    numbers, _ = _lock().execute(advance, exclusive_resource_access=False) if shared else advance()
    return numbers


def replica_number(xp: TensorNamespace) -> Array:
    """Which replica of a tf.distribute strategy this is. Each keeps its own counter."""
    context = xp.ops.distribute.get_replica_context() if xp.is_tensorflow else None
    return xp.ints(context.replica_id_in_sync_group if context else 0)


def tensorflow_counter() -> Any:
    """A counter for tf.data, which cannot read the variables of Keras on JAX or torch."""
    tf = require("tensorflow")
    with tf.init_scope():
        return tf.Variable(0, dtype="int64", trainable=False)


@functools.cache
def _lock() -> Any:
    return require("tensorflow").CriticalSection()

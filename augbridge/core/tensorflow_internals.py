"""Every use of a name that TensorFlow does not make public."""

from collections.abc import Callable
from typing import Any

from augbridge.core.optional import require


def xla_is_compiling() -> bool:
    return require("tensorflow").__internal__.get_enclosing_xla_context() is not None


def before_each_call(hook: Callable[[], None]) -> None:
    """Run `hook` in Python before every call of the `tf.function` that is being traced."""
    tf = require("tensorflow")
    graph = tf.compat.v1.get_default_graph()
    while graph.is_control_flow_graph:
        graph = graph.outer_graph
    with tf.init_scope():
        unused = tf.constant(0.0)

    def closure() -> Any:
        hook()
        return unused

    graph.capture_call_time_value(closure, tf.TensorSpec((), "float32"), key=hook, default_value=unused)


def optimization_barrier(tensor: Any) -> Any:
    """`tensor`, which XLA may not fuse with what reads it. The op has no gradient of its own."""
    xla = require("tensorflow.compiler.tf2xla.python.xla")
    return require("tensorflow").grad_pass_through(lambda value: xla.optimization_barrier(value)[0])(tensor)

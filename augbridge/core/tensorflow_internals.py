"""Every use of a name that TensorFlow does not make public."""

from collections.abc import Callable
from typing import Any

from augbridge.core.optional import require


def xla_is_compiling() -> bool:
    return require("tensorflow").__internal__.get_enclosing_xla_context() is not None


def before_each_call(hook: Callable[[], None]) -> Any:
    """Run `hook` in Python before every call of the `tf.function` that is being traced, or of its callers.

    The function gets a further input, which TensorFlow asks a closure for. This gives that input.
    """
    tf = require("tensorflow")
    graph, spec = tf.compat.v1.get_default_graph(), tf.TensorSpec((), "float32")
    while graph.is_control_flow_graph:
        graph = graph.outer_graph
    with tf.init_scope():
        zero = tf.constant(0.0)

    def closure() -> Any:
        if tf.executing_eagerly():
            hook()
        elif not require("tensorflow.python.saved_model.save_context").in_save_context():
            return before_each_call(hook)
        return zero

    placeholder = graph.capture_call_time_value(closure, spec, key=hook)
    # TensorFlow wraps the closure in one that fails where the function is called from a `tf.cond`.
    vars(closure)["output_spec"] = spec
    graph.function_captures.add_or_replace(hook, closure, placeholder, is_by_ref=True, tracetype=spec)
    return placeholder


def optimization_barrier(tensor: Any) -> Any:
    """`tensor`, which XLA may not fuse with what reads it. The op has no gradient of its own."""
    xla = require("tensorflow.compiler.tf2xla.python.xla")
    return require("tensorflow").grad_pass_through(lambda value: xla.optimization_barrier(value)[0])(tensor)

"""Every use of a name that TensorFlow does not make public."""

from typing import Any

from augbridge.core.optional import require


def xla_is_compiling() -> bool:
    return require("tensorflow").__internal__.get_enclosing_xla_context() is not None


def optimization_barrier(tensor: Any) -> Any:
    """`tensor`, which XLA may not fuse with what reads it. The op has no gradient of its own."""
    xla = require("tensorflow.compiler.tf2xla.python.xla")
    return require("tensorflow").grad_pass_through(lambda value: xla.optimization_barrier(value)[0])(tensor)

"""The tensor functions that the graph engine needs, for each framework."""

import functools
import sys
from typing import Any

from augbridge.core.optional import require
from augbridge.engines.graph.namespaces.base import TensorNamespace as TensorNamespace
from augbridge.engines.graph.namespaces.on_keras import JaxNamespace, KerasNamespace, TorchNamespace
from augbridge.engines.graph.namespaces.on_tensorflow import TensorFlowNamespace


@functools.cache
def tensorflow_namespace() -> TensorNamespace:
    return TensorFlowNamespace(require("tensorflow"))


@functools.cache
def keras_namespace() -> TensorNamespace:
    """The namespace of the framework that Keras runs on."""
    keras = require("keras")
    if keras.backend.backend() == "tensorflow":
        return tensorflow_namespace()
    return {"jax": JaxNamespace, "torch": TorchNamespace}.get(keras.backend.backend(), KerasNamespace)(
        keras.ops
    )


def is_tensorflow_loaded() -> bool:
    """A folder that an uninstalled TensorFlow has left behind imports too, as an empty module."""
    return hasattr(sys.modules.get("tensorflow"), "Tensor")


def namespace_for(tensor: Any) -> TensorNamespace:
    """TensorFlow's namespace for its tensors, as inside tf.data, and that of Keras for anything else."""
    is_theirs = is_tensorflow_loaded() and isinstance(tensor, tensorflow_namespace().ops.Tensor)
    return tensorflow_namespace() if is_theirs else keras_namespace()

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


def namespace_for(tensor: Any) -> TensorNamespace:
    """TensorFlow's namespace for its tensors, as inside tf.data, and that of Keras for anything else."""
    tf = sys.modules.get("tensorflow")
    return tensorflow_namespace() if tf and isinstance(tensor, tf.Tensor) else keras_namespace()

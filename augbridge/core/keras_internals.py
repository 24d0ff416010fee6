"""Every use of a name that Keras does not make public. Nothing here imports Keras."""

import sys
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

_INPUT_TYPES = {
    "keras.src.trainers.data_adapters.py_dataset_adapter": "PyDataset",
    "keras.src.trainers.data_adapters.data_adapter": "DataAdapter",
}


def outermost_layer(layer: Any) -> Any:
    """The layer or model whose call has led to that of `layer`, which may be `layer` itself."""
    outermost = layer._get_call_context().entry_layer
    layer._maybe_reset_call_context()
    return outermost


def nodes_in_order(model: Any) -> list[Any]:
    """The calls that a functional model makes, from its input to its output."""
    by_depth = model._nodes_by_depth
    return [node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth] if not node.is_input]


def global_seed_state() -> Any:
    """The variable that the random calls without a seed draw from."""
    return sys.modules["keras.src.random.seed_generator"].global_seed_generator().state


def validation_split_of(generator: Any) -> float:
    return generator._validation_split


def loaded_input_types() -> tuple[type, ...]:
    """The types that make `fit` iterate an object as it is. Empty until Keras is imported."""
    loaded = (getattr(sys.modules.get(module), name, None) for module, name in _INPUT_TYPES.items())
    return tuple(filter(None, loaded))


def called_by_epoch_loop() -> bool:
    """Whether the function that asks was called by Keras's own loop over a data adapter."""
    return sys._getframe(2).f_globals.get("__name__") == "keras.src.trainers.epoch_iterator"


def super_batches(batches: Iterator[Any], size: int) -> Iterator[Any]:
    """Batches stacked for `steps_per_execution`, as Keras asks of a data adapter on JAX from 3.16 on."""
    return sys.modules["keras.src.trainers.data_adapters.data_adapter_utils"].super_batch_iterator(
        batches, size
    )


def is_building() -> bool:
    """Whether Keras is running a model on stand-in values, to find its shapes."""
    return sys.modules["keras.src.backend.common.symbolic_scope"].in_symbolic_scope()


def is_stateless() -> bool:
    """Whether what is assigned to a variable goes into the results of a `stateless_call`."""
    return sys.modules["keras.src.backend.common.stateless_scope"].in_stateless_scope()


def is_exporting() -> bool:
    """Whether the graph that is being traced is for a file."""
    exporters = (
        "keras.src.export",
        "tensorflow.python.saved_model",
        "tensorflow.lite",
        "torch.onnx",
        "torch.export",
    )
    return any(frame.f_globals.get("__name__", "").startswith(exporters) for frame in _callers())


def is_between_steps() -> bool:
    """Whether a model is reading or resetting its metrics. On JAX only then are its variables in place."""
    return any(frame.f_code.co_name in ("get_metrics_result", "reset_metrics") for frame in _callers())


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame := frame and frame.f_back:
        yield frame


class ModelCall(NamedTuple):
    """The call of a model's method that is reading data."""

    method: str
    arguments: Mapping[str, Any]
    peeking: bool
    """Whether it only wants a batch to build the model from."""


def current_model_call() -> ModelCall | None:
    """None outside `fit`, `evaluate` and `predict`, and while `fit` sets up its validation data."""
    inner = []
    for frame in _callers():
        if not frame.f_globals.get("__name__", "").startswith("keras."):
            continue
        method = frame.f_code.co_name
        if method not in ("fit", "evaluate", "predict"):
            inner.append(method)
        elif method == "fit" and "__init__" in inner and "epoch_iterator" in frame.f_locals:
            return None
        else:
            return ModelCall(method, frame.f_locals, any(name.endswith("symbolic_build") for name in inner))
    return None

"""Every use of a name that KerasCV does not make public."""

from typing import Any


def set_generator(layer: Any, generator: Any) -> None:
    """Some layers drop their seed and take TensorFlow's global generator."""
    layer._random_generator = generator


def hidden_value_range(layer: Any) -> Any:
    """Where `Posterization` keeps it."""
    return getattr(layer, "_value_range", None)

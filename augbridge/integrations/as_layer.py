"""`as_layer`: a spec as a Keras layer."""

from typing import Any

from augbridge.backends import BACKENDS, get_backend
from augbridge.core.errors import UnsupportedError
from augbridge.libraries.exporting import export
from augbridge.libraries.library import LIBRARIES
from augbridge.spec import Spec, check_spec


def as_layer(spec: Spec, backend: str = "graph", *, seed: int | None = None) -> Any:
    """Make a Keras layer that augments in `fit`, and runs `spec.for_eval()` in `predict` and `evaluate`.

    The result is float32. A process that loads a saved model needs only `import augbridge`.

    >>> import augbridge as ab, numpy as np
    >>> layer = as_layer(ab.Spec([ab.RandomCrop(24, 24)]), seed=0)
    >>> tuple(layer(np.zeros((8, 32, 32, 3), np.uint8)).shape)
    (8, 24, 24, 3)
    """
    check_spec(spec)
    chosen = get_backend(backend)
    if not chosen.makes_layers:
        able = ", ".join(name for name, other in BACKENDS.items() if other.makes_layers)
        raise UnsupportedError(
            f"The {backend!r} backend runs on NumPy arrays, so it cannot sit inside a model. Use "
            f"ab.map_dataset(spec, dataset, backend={backend!r}), or a backend that makes layers: {able}."
        )
    if backend in LIBRARIES:
        return export(spec, backend, seed=seed)
    for step in spec.foreign_steps:
        raise step.outside_python()
    from augbridge.integrations.keras_layer import Augment

    return Augment(spec, seed)

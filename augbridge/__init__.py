"""Define an image augmentation once, and run it on any backend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from augbridge import ops
from augbridge.augmenter import Augmenter, build
from augbridge.backends import register_backend
from augbridge.core.errors import AugbridgeError, DataError, MissingLibraryError, SpecError, UnsupportedError
from augbridge.data.flows import dataset_from_directory, flow, flow_from_dataframe, flow_from_directory
from augbridge.integrations.as_layer import as_layer
from augbridge.integrations.preprocessing import as_preprocessing_function
from augbridge.integrations.registration import register_stored_names
from augbridge.libraries.exporting import explain, export, to_code
from augbridge.libraries.importing import audit, from_native
from augbridge.libraries.native import Native
from augbridge.ops import *  # noqa: F403
from augbridge.spec import Spec
from augbridge.spec_files import load

if TYPE_CHECKING:
    from augbridge import presets
    from augbridge.comparing.backends.comparison import compare
    from augbridge.comparing.training.experiment import compare_training
    from augbridge.integrations.tf_data import map_dataset

# These would take a quarter of the time to import, so they load on first use.
_LAZY = {
    "compare": "comparing.backends.comparison",
    "compare_training": "comparing.training.experiment",
    "map_dataset": "integrations.tf_data",
}


def __getattr__(name: str) -> Any:
    if name == "presets":
        return import_module(f"{__name__}.presets")
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_stored_names()

__all__ = [
    "AugbridgeError",
    "Augmenter",
    "DataError",
    "MissingLibraryError",
    "Native",
    "Spec",
    "SpecError",
    "UnsupportedError",
    "as_layer",
    "as_preprocessing_function",
    "audit",
    "build",
    "compare",
    "compare_training",
    "dataset_from_directory",
    "explain",
    "export",
    "flow",
    "flow_from_dataframe",
    "flow_from_directory",
    "from_native",
    "load",
    "map_dataset",
    "presets",
    "register_backend",
    "to_code",
]
if not TYPE_CHECKING:
    __all__ += ops.__all__

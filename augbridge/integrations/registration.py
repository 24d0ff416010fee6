"""Lets `import augbridge` be all that `keras.models.load_model` needs, without importing Keras.

Keras imports no module that a saved model names. It only looks in its registry of custom objects, so ours
go there as soon as Keras is loaded, whether that is before or after augbridge.
"""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class _Deferred:
    """Stands in for a layer class until its module is imported and registers the real one."""

    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(import_module(self.module), self.name).from_config(config)


_LAYERS = {
    "augbridge>Augment": _Deferred("augbridge.integrations.keras_layer", "Augment"),
    "augbridge>Bridge": _Deferred("augbridge.libraries.keras.objects", "Bridge"),
    "augbridge>KerasPipeline": _Deferred("augbridge.libraries.keras.objects", "Pipeline"),
    "augbridge>KerasCVPipeline": _Deferred("augbridge.libraries.keras_cv.objects", "Pipeline"),
}


def register_layers() -> None:
    if keras := sys.modules.get("keras"):
        _register(keras)
    else:
        sys.meta_path.insert(0, _KerasFinder())


def _register(keras: Any) -> None:
    # Keras 2 keeps the registry elsewhere, and cannot run our layers.
    if saving := getattr(keras, "saving", None):
        for name, layer in _LAYERS.items():
            saving.get_custom_objects().setdefault(name, layer)


class _KerasFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "keras":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _KerasLoader(spec.loader)
        return spec


class _KerasLoader(Loader):
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)

"""Lets `import augbridge` be all that `keras.models.load_model` and `A.load` need, without importing either.

Neither library imports a module that a saved file names. Each looks in a registry, so our classes go there
as soon as the library is loaded, whether that is before or after augbridge.
"""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from augbridge.libraries.albumentations.tables import STORED_AS


@dataclass(frozen=True)
class _Deferred:
    """Stands in for a class until its module is imported and registers the real one."""

    module: str
    name: str

    def __call__(self, **arguments: Any) -> Any:
        return getattr(import_module(self.module), self.name)(**arguments)

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(import_module(self.module), self.name).from_config(config)


# Saved files hold these names, so they must never change.
_LAYERS = {
    "augbridge>Augment": _Deferred("augbridge.integrations.keras_layer", "Augment"),
    "augbridge>Bridge": _Deferred("augbridge.libraries.keras.objects", "Bridge"),
    "augbridge>KerasPipeline": _Deferred("augbridge.libraries.keras.objects", "Pipeline"),
    "augbridge>KerasCVPipeline": _Deferred("augbridge.libraries.keras_cv.objects", "Pipeline"),
}
_TRANSFORMS = {
    f"{STORED_AS}.{name}": _Deferred("augbridge.libraries.albumentations.objects", name)
    for name in ("Compose", "Bridge", "Holes")
}


def _register_layers(keras: Any) -> None:
    # Keras 2 keeps the registry elsewhere, and cannot run our layers.
    if saving := getattr(keras, "saving", None):
        for name, layer in _LAYERS.items():
            saving.get_custom_objects().setdefault(name, layer)


def _register_transforms(serialization: Any) -> None:
    for name, transform in _TRANSFORMS.items():
        serialization.SERIALIZABLE_REGISTRY.setdefault(name, transform)


_REGISTER = {
    "keras": _register_layers,
    "albumentations.core.serialization": _register_transforms,
}


def register_stored_names() -> None:
    for name, register in _REGISTER.items():
        if module := sys.modules.get(name):
            register(module)
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _REGISTER:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _RegisteringLoader(spec.loader)
        return spec


class _RegisteringLoader(Loader):
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _REGISTER[module.__name__](module)

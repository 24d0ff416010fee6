"""Optional libraries, imported on first use."""

import importlib
import os
from importlib import metadata
from typing import Any

from augbridge.core.errors import MissingLibraryError

_EXTRAS = {"keras_cv": "keras-cv"}


def require(module: str) -> Any:
    """Import `tensorflow`, `keras`, `keras_cv` or `albumentations`, or say how to get it."""
    if module == "albumentations":
        # Without this, importing it asks PyPI for the newest version.
        os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingLibraryError(_diagnose(module, error)) from error


def _diagnose(module: str, error: ImportError) -> str:
    install = f'pip install "augbridge[{_EXTRAS.get(module, module)}]"'
    if module == "keras_cv" and _release("keras") >= (3, 16):
        return (
            f"KerasCV 0.9.0, its last release, does not import on Keras {metadata.version('keras')}. "
            f'Use backend="keras", or go back to Keras 3.15: {install}'
        )
    if module == "keras" and error.name in ("tensorflow", "jax", "torch"):
        return (
            f"Keras is set to run on {error.name}, which is not installed. Install it, or set "
            "KERAS_BACKEND to the one of tensorflow, jax and torch that you have."
        )
    return f"{module} cannot be imported ({error}). Install it: {install}"


def _release(package: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in metadata.version(package).split(".")[:2])
    except metadata.PackageNotFoundError:
        return ()

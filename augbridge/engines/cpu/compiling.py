"""Compiles kernels on first use, and keeps them on disk wherever something is writable."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from augbridge.core.errors import UnsupportedError
from augbridge.engines.cpu.numba_internals import WITHOUT_REFERENCE_COUNTS

# Kernels never allocate, so they can do without reference counts.
_OPTIONS = {"error_model": "numpy", **WITHOUT_REFERENCE_COUNTS}


def helper(function: Callable[..., Any]) -> Any:
    """Marks a function that only compiled code calls."""
    return numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


def for_python(function: Callable[..., Any], signature: Any) -> Any:
    """A compiled `function` that releases the GIL."""
    return _compile(numba.njit, function, signature, nogil=True, no_cfunc_wrapper=True)


def for_pointer(function: Callable[..., Any], signature: Any) -> Any:
    """A compiled `function` with an `address`, valid for as long as the result is kept."""
    return _compile(numba.cfunc, function, signature)


def _compile(decorator: Any, function: Any, signature: Any, **options: Any) -> Any:
    if numba.config.DISABLE_JIT:
        raise UnsupportedError("The cpu engine's kernels only run compiled. Unset NUMBA_DISABLE_JIT.")
    # Numba's cache knows neither the other files that a kernel draws on nor whether bounds are checked,
    # and two processes that add signatures to one entry can mix them up. So all three go into the name.
    variant = _digest(f"{_sources(function.__module__)} {numba.config.BOUNDSCHECK} {signature}".encode())
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = f"{function.__name__}_{variant}"
    try:
        return decorator(signature, cache=True, **_OPTIONS, **options)(renamed)
    except (RuntimeError, OSError):
        # No folder is writable, or the disk is full.
        return decorator(signature, **_OPTIONS, **options)(renamed)


@cache
def _sources(module: str) -> str:
    """A digest of the module, and of all in this package that it takes names from."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = re.findall(r"^from (augbridge\S+) import", source.decode(), re.MULTILINE)
    plain = (name for name in imported if not hasattr(sys.modules[name], "__path__"))
    return _digest(source + "".join(map(_sources, plain)).encode())


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()

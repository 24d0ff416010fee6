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
from augbridge.engines.cpu.numba_internals import (
    WITHOUT_REFERENCE_COUNTS,
    global_compiler_lock,
    machine,
    new_callback,
    use_checked_cache,
)

# Kernels never allocate, so they can do without reference counts.
_OPTIONS = {"error_model": "numpy", **WITHOUT_REFERENCE_COUNTS}
_IMPORT = re.compile(r"^from (augbridge\S*) import (\([^)]*\)|.*)", re.MULTILINE)


def helper(function: Callable[..., Any]) -> Any:
    """Marks a function that only compiled code calls."""
    return numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


@global_compiler_lock
def for_python(function: Callable[..., Any], signature: Any) -> Any:
    """A compiled `function` that releases the GIL."""
    dispatcher = numba.njit(_variant(function, signature), nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    use_checked_cache(dispatcher)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@global_compiler_lock
def for_pointer(function: Callable[..., Any], signature: Any) -> Any:
    """A compiled `function` with an `address`, valid for as long as the result is kept."""
    callback = new_callback(_variant(function, signature), signature, dict(_OPTIONS))
    use_checked_cache(callback)
    callback.compile()
    return callback


def _variant(function: Any, signature: Any) -> FunctionType:
    """A copy of `function`, named after all that decides its machine code.

    Numba names cache files after the function. It knows neither the other files that a kernel draws on nor
    whether bounds are checked, and two processes that add variants under one name can mix them up.
    """
    if numba.config.DISABLE_JIT:
        raise UnsupportedError("The cpu engine's kernels only run compiled. Unset NUMBA_DISABLE_JIT.")
    sources = [_read(module)[0] for module in _sources(function.__module__)]
    renamed = FunctionType(function.__code__, function.__globals__)
    digest = _digest(f"{sources} {numba.config.BOUNDSCHECK} {signature} {machine()}".encode())
    renamed.__qualname__ = f"{function.__name__}_{digest}"
    return renamed


def _sources(module: str) -> list[str]:
    """The module, and all in this package that it takes names from, directly or not."""
    found = [module]
    for name in found:
        found += [imported for imported in _read(name)[1] if imported not in found]
    return found


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A digest of the module's source, and the modules of this package that it imports at its top level."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = {
        f"{origin}.{name}" if f"{origin}.{name}" in sys.modules else origin
        for origin, names in _IMPORT.findall(source.decode())
        for name in re.findall(r"(\w+)(?: as \w+)?", names)
    }
    return _digest(source), sorted(imported)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()

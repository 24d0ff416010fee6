"""Every use of a name that `numba.extending` does not offer. Each kernel's test depends on them."""

import contextlib
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, cgutils, registry
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global

from augbridge.core import forking

__all__ = [
    "WITHOUT_REFERENCE_COUNTS",
    "AbstractTemplate",
    "cgutils",
    "global_compiler_lock",
    "infer_global",
    "machine",
    "new_callback",
    "use_checked_cache",
    "value_of",
]

WITHOUT_REFERENCE_COUNTS = {"_nrt": False}
_CHECKSUM_BYTES = 16

forking.wait_before_forking(global_compiler_lock)


def value_of(structure: Any) -> Any:
    """The LLVM value of an array or another structure that is being built."""
    return structure._getvalue()


def machine() -> str:
    """The compiler and the processor that machine code is made for."""
    return f"{numba.__version__} {registry.cpu_target.target_context.codegen().magic_tuple()}"


def new_callback(function: Any, signature: Any, options: dict[str, Any]) -> CFunc:
    """What `numba.cfunc` gives, but not yet compiled."""
    return CFunc(function, (signature.args, signature.return_type), locals={}, options=options)


def use_checked_cache(compiler: Any) -> None:
    """Have a dispatcher or a callback keep its machine code on disk, if any folder is writable."""
    with contextlib.suppress(RuntimeError, OSError):
        compiler._cache = _CheckedCache(compiler.__wrapped__)


class _CheckedCache(caching.FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk costs the next process its compile time, and nothing else.
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(caching.IndexDataCacheFile):
    """Ends each file with a checksum, which `pickle` ignores, and takes one that fails it for missing.

    Numba then compiles again and replaces the file in one step, so processes need no lock between them.
    """

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None

    @contextlib.contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + _checksum(content.getvalue()))


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return content[-_CHECKSUM_BYTES:] == _checksum(content[:-_CHECKSUM_BYTES])


def _checksum(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_CHECKSUM_BYTES).digest()

"""Every use of a name that `numba.extending` does not offer. Each kernel's test depends on them."""

from typing import Any

from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global

__all__ = [
    "WITHOUT_REFERENCE_COUNTS",
    "AbstractTemplate",
    "cgutils",
    "global_compiler_lock",
    "infer_global",
    "value_of",
]

WITHOUT_REFERENCE_COUNTS = {"_nrt": False}


def value_of(structure: Any) -> Any:
    """The LLVM value of an array or another structure that is being built."""
    return structure._getvalue()

"""The example in each op's docstring, which the tests, the page of ops and the benchmark all run."""

import ast
import doctest

from augbridge import ops
from augbridge.core.errors import SpecError
from augbridge.ops.base import REGISTRY, Op
from augbridge.ops.foreign import Foreign

SHAPE = (48, 64, 3)
"""Every example takes images of this shape."""


def examples() -> list[Op]:
    """One of each built-in op that runs on the engines, file by file and in the order of each file."""
    kinds = [kind for kind in REGISTRY.values() if kind.__module__.startswith(f"{ops.__name__}.")]
    kinds.sort(key=lambda kind: kind.__module__)
    return [_example(kind) for kind in kinds if not issubclass(kind, Foreign)]


def _example(kind: type[Op]) -> Op:
    """The first instance that the docstring makes."""
    for line in doctest.DocTestParser().get_examples(kind.__doc__ or ""):
        for node in ast.walk(ast.parse(line.source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == kind.__name__:
                return eval(ast.unparse(node), {"ab": ops, **REGISTRY})
    raise SpecError(f'{kind.__name__} has no example. End its docstring with ">>> {kind.__name__}(...)".')

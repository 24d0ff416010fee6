"""Ops as plain data: `{"Rotate": {"degrees": [-20, 20]}}`. Names resolve through the registry alone."""

from collections.abc import Mapping
from typing import Any

from augbridge.core.errors import SpecError, suggest
from augbridge.ops.base import REGISTRY, Op
from augbridge.ops.normalization import SquareMatrix


def to_plain(value: Any) -> Any:
    """An op, or one of its arguments, in types that JSON has."""
    if isinstance(value, Op):
        return {type(value).__name__: {name: to_plain(entry) for name, entry in value.arguments().items()}}
    if isinstance(value, SquareMatrix):
        return value.to_text()
    return [to_plain(entry) for entry in value] if isinstance(value, tuple) else value


def op_from_plain(data: Any) -> Op:
    if not isinstance(data, Mapping) or len(data) != 1:
        raise SpecError(
            f'An op is one name with its arguments, as in {{"Rotate": {{"degrees": 20}}}}: {data!r}'
        )
    [(name, arguments)] = data.items()
    if name not in REGISTRY:
        raise SpecError(f"There is no op {name!r}. {suggest(name, REGISTRY)}")
    if "ops" in arguments:
        arguments = {**arguments, "ops": tuple(map(op_from_plain, arguments["ops"]))}
    return REGISTRY[name](**arguments)

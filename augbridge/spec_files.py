"""Reading spec files, and the JSON Schema that describes them."""

import math
import os
from dataclasses import MISSING
from typing import Any, get_args

from augbridge.core.ranges import Span
from augbridge.core.records import adapter, parameters, spans
from augbridge.core.roles import Role
from augbridge.ops.base import REGISTRY
from augbridge.ops.plain import Functions, to_plain
from augbridge.spec import FORMAT_VERSION, Spec


def load(path: str | os.PathLike[str], *, functions: Functions | None = None) -> Spec:
    """Read a spec from a YAML or JSON file. This never runs code from the file.

    `functions` supplies the function of each `Custom` op, by name.
    """
    from augbridge.core import documents

    with documents.naming(path):
        return Spec.from_dict(documents.read(path), functions=functions)


def schema() -> dict[str, Any]:
    """The JSON Schema of a spec file, with every op that is defined so far."""
    ops = {name: _record(REGISTRY[name]) for name in sorted(REGISTRY)}
    # An op that needs no argument may be written as its bare name, or as "Name:" with nothing after it.
    optional = [name for name, op in ops.items() if not op["required"]]
    for name in optional:
        ops[name]["type"] = ["object", "null"]
    named_op = {
        "type": "object",
        "properties": ops,
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    spec = _record(Spec)
    spec["properties"] |= {"version": {"const": FORMAT_VERSION}, "$schema": {"type": "string"}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "augbridge spec",
        **spec,
        "required": ["ops"],
        "$defs": {"op": {"anyOf": [{"enum": optional}, named_op]}},
    }


_NUMBER = {"type": "number"}
# What a file holds for these differs from what Python passes.
_IN_FILES: dict[str, Any] = {
    "ops": {"type": "array", "items": {"$ref": "#/$defs/op"}},
    "function": {"type": "string"},
    "step": {
        "type": "object",
        "properties": {
            "library": {"enum": ["albumentations", "keras", "keras_cv", "idg"]},
            "name": {"type": "string"},
            "arguments": {"type": "object"},
        },
        "required": ["library", "name"],
        "additionalProperties": False,
    },
    "matrix": {"type": "string", "contentEncoding": "base64"},
    "mask_fill": {"anyOf": [_NUMBER, {"type": "object", "additionalProperties": _NUMBER}]},
    "targets": {"type": "object", "additionalProperties": {"enum": list(get_args(Role))}},
}


def _record(kind: type) -> dict[str, Any]:
    from pydantic.errors import PydanticInvalidForJsonSchema

    properties = {}
    for entry in parameters(kind):
        if span := spans(kind).get(entry.name):
            described = _range(span)
        else:
            try:
                described = _IN_FILES.get(entry.name) or adapter(kind, entry.name).json_schema()
            except PydanticInvalidForJsonSchema:
                described = {}
        default = {} if entry.default in (MISSING, None, ()) else {"default": to_plain(entry.default)}
        properties[entry.name] = _in_schema_words(described) | default
    return {
        "description": (kind.__doc__ or "").split("\n")[0],
        "type": "object",
        "properties": properties,
        "required": [entry.name for entry in parameters(kind) if entry.default is MISSING],
        "additionalProperties": False,
    }


def _in_schema_words(described: Any) -> Any:
    """Pydantic writes "ge" for "minimum", and so on, where a limit comes after a validator."""
    words = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
    if isinstance(described, dict):
        return {words.get(key, key): _in_schema_words(value) for key, value in described.items()}
    return list(map(_in_schema_words, described)) if isinstance(described, list) else described


def _range(span: Span) -> dict[str, Any]:
    names = ("exclusiveMinimum", "exclusiveMaximum") if span.exclusive else ("minimum", "maximum")
    ends = zip(names, (span.lowest, span.highest), strict=True)
    limits = {name: limit for name, limit in ends if math.isfinite(limit)}
    value = {"type": "integer" if span.whole else "number", **limits}
    single = value if span.neutral is None else {"type": "number", "minimum": 0}
    return {"anyOf": [single, {"type": "array", "items": value, "minItems": 2, "maxItems": 2}]}

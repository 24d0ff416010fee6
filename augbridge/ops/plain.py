"""Ops as plain data: `{"Rotate": {"degrees": [-20, 20]}}`. Names resolve through the registry alone."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, get_args, get_origin

from augbridge.core.errors import PlacedError, SpecError, suggest
from augbridge.core.records import ArgumentError, hints, parameters
from augbridge.ops.base import REGISTRY, Container, Op, check_op_count
from augbridge.ops.foreign import Custom
from augbridge.ops.normalization import SquareMatrix

Functions: TypeAlias = Mapping[str, Callable[..., Any]]


def to_plain(value: Any) -> Any:
    """An op, or one of its arguments, in types that JSON has."""
    if isinstance(value, Op):
        arguments = {name: to_plain(entry) for name, entry in value.to_arguments().items()}
        return {type(value).__name__: arguments}
    if isinstance(value, SquareMatrix):
        return value.to_text()
    return [to_plain(entry) for entry in value] if isinstance(value, tuple) else value


def ops_from_plain(entries: Any, functions: Functions) -> tuple[Op, ...]:
    if not isinstance(entries, list | tuple):
        raise SpecError(
            '"ops" is a list. In YAML, begin each op with a dash, as in "- Rotate: {degrees: 20}".'
        )
    ops: list[Op] = []
    for entry in entries:
        ops.append(op_from_plain(entry, functions))
        # Checked as the list grows, because a few aliases can stand for a hundred times the limit.
        check_op_count(ops)
    return tuple(ops)


def op_from_plain(entry: Any, functions: Functions) -> Op:
    """An op is its name, or a mapping from its name to its arguments."""
    entry = {entry: None} if isinstance(entry, str) else entry
    with placed(next(iter(entry), None) if isinstance(entry, Mapping) else None):
        if not isinstance(entry, Mapping) or len(entry) != 1:
            found = list(entry) if isinstance(entry, Mapping) else entry
            raise SpecError(
                f'An op is one name with its arguments indented under it, as in "- Rotate: {{degrees: 20}}". '
                f"Found {found!r}."
            )
        [(name, given)] = entry.items()
        kind = REGISTRY[_known(name, REGISTRY, f"There is no op {name!r}.")]
        if not isinstance(given, Mapping | None):
            raise SpecError(f"Name the arguments of {name}, as in {{{parameters(kind)[0].name}: {given!r}}}.")

        def make(arguments: dict[str, Any]) -> Op:
            if kind is Custom:
                arguments["function"] = _function(arguments.get("function"), functions)
            return kind.from_arguments(arguments)

        return record_from_plain(kind, given or {}, functions, make)


def record_from_plain(
    kind: type, given: Mapping[str, Any], functions: Functions, make: Callable[[Any], Any]
) -> Any:
    """Build an op or a spec, forgiving the case of names and of the words that are choices."""
    fields, arguments, keys = {entry.name for entry in parameters(kind)}, {}, {}
    for key, value in given.items():
        name = key.lower() if key.lower() in fields else str(key)
        with placed(key):
            if name in arguments:
                raise SpecError(f"{key!r} is given twice. Keep one.")
            holds_ops = name == "ops" and (issubclass(kind, Container) or not issubclass(kind, Op))
            is_word = (
                isinstance(value, str) and name in fields and value.lower() in _choices(hints(kind)[name])
            )
            arguments[name] = (
                ops_from_plain(value, functions) if holds_ops else bare(value.lower() if is_word else value)
            )
            keys[name] = key
    try:
        return make(arguments)
    except ArgumentError as error:
        hint = _hint(arguments.get(error.argument))
        raise PlacedError(f"{error}{hint}", getattr(keys.get(error.argument), "line", None)) from None


def _hint(value: Any) -> str:
    """The way out of the usual slips in a value."""
    texts = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    if any(text.startswith("(") for text in texts):
        return " In a file, a pair is written [low, high]."
    if any(re.fullmatch(r"-?[\d.]+", text) for text in texts):
        return " Write numbers without quotes."
    return ""


@contextmanager
def placed(text: Any) -> Iterator[None]:
    """Blame the line that `text` stands on, unless the error knows a better one."""
    try:
        yield
    except SpecError as error:
        raise PlacedError(str(error), getattr(error, "line", None) or getattr(text, "line", None)) from None


def _known(name: str, valid: Iterable[str], complaint: str) -> str:
    def folded(text: str) -> str:
        return re.sub("[_ -]", "", text).lower()

    matches = [name] if name in valid else [known for known in valid if folded(known) == folded(name)]
    if not matches:
        raise SpecError(f"{complaint} {suggest(name, sorted(valid))}")
    return matches[0]


def _choices(hint: Any) -> set[Any]:
    if get_origin(hint) is Literal:
        return set(get_args(hint))
    return {choice for part in get_args(hint) for choice in _choices(part)}


def bare(value: Any) -> Any:
    """Without the line numbers that a file's text carries."""
    if isinstance(value, Mapping):
        return {str(key): bare(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(bare, value))
    return str(value) if isinstance(value, str) else value


def _function(name: Any, functions: Functions) -> Callable[..., Any]:
    if not isinstance(name, str) or name not in functions:
        raise SpecError(
            "A file holds only the name of a Custom function. "
            f"Supply it: ab.load(path, functions={{{name!r}: ...}})."
        )
    return functions[name]

"""A translation as source code that needs the library alone."""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

from augbridge.core.errors import UnsupportedError
from augbridge.libraries.calls import Call
from augbridge.libraries.native import Held
from augbridge.libraries.translation import Row, Translation

_WIDTH = 100
_INDENT = "    "


def module(
    translation: Translation,
    imports: str,
    brackets: tuple[str, str],
    entries: Callable[[Row], Iterable[str]],
    first: Iterable[str] = (),
) -> str:
    """The imports, then `augment =` and the entries of each row between `brackets`."""
    opening, closing = brackets
    lines = [line for caveat in translation.caveats for line in _comment(caveat, "")]
    lines += [f"augment = {opening}", *(f"{_INDENT}{entry}," for entry in first)]
    for row in translation.rows:
        if row.verdict == "approximate":
            lines += _comment(f"Only approximates {row.op!r}. {row.note}", _INDENT)
        lines += [f"{_INDENT}{entry}," for entry in entries(row)]
    return "\n".join([imports, "", *lines, closing, ""])


def calls_of(row: Row) -> list[str]:
    if any(isinstance(call, Held) and not call.is_stock for call in row.calls):
        raise UnsupportedError(
            f"{row.op!r} holds code or weights, which cannot be written out. Use ab.export."
        )
    return [written(call) for call in row.calls]


def written(value: Any, indent: str = _INDENT) -> str:
    """On one line if it fits, else with one argument or item a line."""
    if len(indent + repr(value)) < _WIDTH or not isinstance(value, Call | list):
        return repr(value)
    inner = indent + _INDENT
    if isinstance(value, list):
        opening, parts, closing = "[", [written(item, inner) for item in value], "]"
    else:
        parts = [f"{name}={written(argument, inner)}" for name, argument in value.arguments.items()]
        opening, closing = f"{value.name}(", ")"
    return "\n".join([opening, *(f"{inner}{part}," for part in parts), indent + closing])


def _comment(text: str, indent: str) -> list[str]:
    # Wrapping also turns every line break in a user's text into a space.
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")

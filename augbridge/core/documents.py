"""Plain data as YAML or JSON files. One parser reads both, since JSON is YAML."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from augbridge.core.errors import PlacedError, SpecError
from augbridge.core.writing import write_atomically

MAX_BYTES = 2**30
"""Room for the largest whitening matrix."""
MAX_DEPTH = 64
MAX_VALUES = 100_000

_WORDS = dict.fromkeys(("", "~", "null", "none")) | {"true": True, "yes": True, "false": False, "no": False}
_NUMBER = r"[-+]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,3})?"

_LINE_START = rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*"
_PASTED: tuple[tuple[bytes, bytes, Any], ...] = (
    (b"\xc2\xa0", rb"(?m)(?:^|(?<=[-:, ]))(?:\xc2\xa0)+", lambda found: b" " * (len(found[0]) // 2)),
    (b"```", _LINE_START + rb"```[^\r\n]*", b""),
    (b"// ", _LINE_START + rb"//[^\r\n]*|[ \t]//[^\"'\r\n]*(?=\r?$)", b""),
)
"""No-break spaces, Markdown's fences and `//` comments: (bytes to look for first, pattern, replacement)."""


class Text(str):
    """A string that knows where in its file it stands."""

    line: int


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file, and the line where that is known, before each complaint about it."""
    try:
        yield
    except SpecError as error:
        place = f", line {line}" if (line := getattr(error, "line", None)) else ""
        raise SpecError(f"{os.fspath(path)}{place}: {error}") from None


def write(path: str | os.PathLike[str], data: Any) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".yaml", ".yml", ".json"):
        raise SpecError(f"Cannot tell the format of {path}. End its name with .yaml or .json.")
    if suffix == ".json":
        text = json.dumps(data, indent=2) + "\n"
    else:
        text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)
    write_atomically(path, text.encode())


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    """Quote whatever `read` would take for something else."""
    plain = _meaning(text) is text and " " not in text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if plain else "'")


_Dumper.add_representer(str, _represent_text)


def read(path: str | os.PathLike[str]) -> Any:
    """The file's one document, made of dicts, lists, `Text`, numbers, booleans and None.

    It is built from the parser's events, so no tag can construct anything and the limits apply as it grows.
    """
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise PlacedError(f"The file is over the limit of {MAX_BYTES >> 30} GiB. Is it a spec?")
        documents = _Builder(yaml.parse(_as_meant(Path(path).read_bytes()), yaml.CSafeLoader)).documents()
    except OSError as error:
        raise PlacedError(f"{error.strerror}. Give the path of a spec file.") from error
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, (error.problem, error.context)))
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise PlacedError(f"This is not valid YAML or JSON: {problem}. Indent with spaces.", line) from error
    except yaml.YAMLError as error:
        raise PlacedError("The file is not text in UTF-8. Save it as UTF-8.") from error
    if not documents:
        raise PlacedError('The file is empty. A spec has a list of ops, as in "ops: [HorizontalFlip]".')
    if len(documents) > 1:
        raise PlacedError(f"The file holds {len(documents)} documents. A spec is one, with a list of ops.")
    return documents[0]


def _as_meant(content: bytes) -> bytes:
    """Without what pasting from a page or a chat leaves behind. Every line keeps its number."""
    for sign, pattern, replacement in _PASTED:
        content = re.sub(pattern, replacement, content) if sign in content else content
    return content


class _Builder:
    """Counts values and depth as it builds. An alias counts as all that it stands for."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events, self._count = events, 0
        # For each anchor: its value, how many values that holds, and how many levels deep it goes.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._deepest = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [found for _ in starts if (found := self._value(next(self._events), 0)) is not None]

    def _value(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise PlacedError(f"*{event.anchor} comes before any &{event.anchor} is complete.", line)
            value, size, height = self._anchors[event.anchor]
            self._grow(size, depth + height, line)
            return value
        if event.tag:
            raise PlacedError(f"A spec takes no tags such as {event.tag}. Write plain values.", line)
        count, deepest, self._deepest = self._count, self._deepest, depth
        self._grow(1, depth, line)
        is_scalar = isinstance(event, yaml.ScalarEvent)
        value = self._scalar(event, line) if is_scalar else self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - count, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _grow(self, size: int, depth: int, line: int) -> None:
        self._count, self._deepest = self._count + size, max(self._deepest, depth)
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            raise PlacedError(
                f"A spec holds up to {MAX_VALUES:,} values, up to {MAX_DEPTH} levels deep.", line
            )

    def _scalar(self, event: Any, line: int) -> Any:
        text = Text(event.value)
        text.line = line
        return text if event.style else _meaning(text)

    def _collection(self, start: Any, depth: int) -> list[Any] | dict[str, Any]:
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append((self._value(event, depth + 1), event.start_mark.line + 1))
        if isinstance(start, yaml.SequenceStartEvent):
            return [value for value, _ in items]
        mapping = {}
        for (key, line), (value, _) in zip(items[::2], items[1::2], strict=True):
            if type(key) is int and isinstance(value, str):
                key = str(key)  # A position in `targets`. The 5 of a mistyped "0,5" has no value.
            if not isinstance(key, str):
                raise PlacedError(f"Expected a name, not {key!r}. Write decimals with a point.", line)
            if key in mapping:
                raise PlacedError(
                    f"{key!r} is given twice. Keep one; each op begins with its own dash.", line
                )
            mapping[key] = value
        return mapping


def _meaning(text: str) -> Any:
    """An unquoted value as people mean it. YAML 1.1 would take 1e-3 for text and 064 for octal."""
    if len(text) > 200:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    if fraction := re.fullmatch(rf"({_NUMBER})(?: */ *({_NUMBER}))?", text):
        divisor = float(fraction[2] or 1)
        return float(fraction[1]) / divisor if divisor else text
    return text

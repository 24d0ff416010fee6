"""A library call as plain data, so that the object, the report and the printed code cannot disagree."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from augbridge.core.optional import require
from augbridge.core.ranges import tidy


@dataclass(frozen=True)
class Name:
    """A dotted name in a library, such as `cv2.BORDER_REFLECT`. Only rules make these."""

    path: str

    def resolve(self, **aliases: Any) -> Any:
        """The path begins with one of `aliases`, or with a module."""
        module, *attributes = self.path.split(".")
        return reduce(getattr, attributes, aliases.get(module) or require(module))

    def __repr__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Call:
    name: Name
    arguments: dict[str, Any] = field(default_factory=dict)

    def with_arguments(self, **more: Any) -> "Call":
        return Call(self.name, self.arguments | more)

    def run(self, **aliases: Any) -> Any:
        def resolved(value: Any) -> Any:
            if isinstance(value, Call):
                return value.run(**aliases)
            if isinstance(value, list):
                return list(map(resolved, value))
            return value.resolve(**aliases) if isinstance(value, Name) else value

        return resolved(self.name)(**{key: resolved(value) for key, value in self.arguments.items()})

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"


def call(path: str, /, **arguments: Any) -> Call:
    """Arguments that are None are left to the library's default."""
    return Call(Name(path), {key: _tidy(value) for key, value in arguments.items() if value is not None})


def _tidy(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_tidy, value))
    if isinstance(value, dict):
        return {key: _tidy(entry) for key, entry in value.items()}
    return tidy(value) if isinstance(value, float) else value

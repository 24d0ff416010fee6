"""Frozen dataclasses that validate their fields and explain a mistake."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field
from typing import (
    Annotated,
    Any,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    dataclass_transform,
    get_args,
    get_type_hints,
)

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from augbridge.core.errors import SpecError, suggest
from augbridge.core.ranges import Span, is_number

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _cache(function: _Function) -> _Function:
    """`functools.cache`, keeping the signature: mypy takes a dataclass's class for unhashable."""
    return cast(_Function, functools.cache(function))


class ArgumentError(SpecError):
    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument


LARGEST, SMALLEST = 1e12, 1e-12
"""The limits of a plain number and of a divisor. Their squares, summed over an image, still fit float32."""


def _number(value: Any) -> Any:
    if not is_number(value) or abs(value) > LARGEST:
        raise ValueError(f"give a finite number within ±{LARGEST:g}.")
    return value


Number: TypeAlias = Annotated[float, BeforeValidator(_number)]
Whole: TypeAlias = Annotated[int, BeforeValidator(_number)]
MAX_SIDE = 32767
Side: TypeAlias = Annotated[Whole, Field(ge=1, le=MAX_SIDE)]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True, repr=False)
class Record:
    """Subclasses become frozen dataclasses, and their annotations are enforced."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, repr=False, init="__init__" not in vars(cls))(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        signature = _signature(cls)
        for name, value in kwargs.items():
            if name not in signature.parameters:
                valid = suggest(name, (entry.name for entry in parameters(cls)))
                message = f"{cls.__name__} has no argument {name!r} (given {_shorten(value)}). {valid}"
                raise ArgumentError(message, name)
        try:
            signature.bind(None, *args, **kwargs)
        except TypeError as error:
            valid = ", ".join(entry.name for entry in parameters(cls))
            raise SpecError(f"{cls.__name__}: {error}. Its arguments are: {valid}.") from None
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in self.arguments(all_of_them=True).items():
            object.__setattr__(self, name, self._validate(name, value))
        self.check()

    def check(self) -> None:
        """Raise if valid fields do not go together."""

    def arguments(self, *, all_of_them: bool = False) -> dict[str, Any]:
        """The arguments that build this again, without those left at their defaults."""
        values = {}
        for entry in parameters(type(self)):
            value = getattr(self, entry.name)
            if all_of_them or entry.default is MISSING or value != entry.default:
                values[entry.name] = value
        return values

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return type(self)(**self.arguments() | changes)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.arguments().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.arguments())

    def _validate(self, name: str, value: Any) -> Any:
        span = spans(type(self)).get(name)
        try:
            if span is None:
                return adapter(type(self), name).validate_python(value)
            optional = type(None) in get_args(get_args(hints(type(self))[name])[0])
            return None if value is None and optional else span.parse(value)
        except ValidationError as error:
            message = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
            reason = message.replace("Input should", "the value should") + "."
        except ValueError as error:
            reason = str(error)
        raise ArgumentError(f"{type(self).__name__}({name}={_shorten(value)}): {reason}", name)


@_cache
def parameters(record: type) -> list[dataclasses.Field[Any]]:
    """The record's fields: its own first, and those that every op has last."""
    own = inspect.get_annotations(record)
    return sorted(
        dataclasses.fields(record), key=lambda f: (bool(f.kw_only), bool(f.kw_only) and f.name not in own)
    )


@_cache
def spans(record: type) -> dict[str, Span]:
    """The record's `Range` fields."""
    annotations = hints(record).items()
    return {name: note for name, hint in annotations for note in get_args(hint) if isinstance(note, Span)}


@_cache
def adapter(record: type, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(hints(record)[name], config=ConfigDict(arbitrary_types_allowed=True))


@_cache
def hints(record: type) -> dict[str, Any]:
    return get_type_hints(record, include_extras=True)


@_cache
def _signature(record: type) -> inspect.Signature:
    return inspect.signature(inspect.getattr_static(record, "__init__"))


def _rebuild(record: type[Record], arguments: dict[str, Any]) -> Record:
    return record(**arguments)


def _shorten(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."

"""Walks a sample: nested dicts and tuples, whose leaves are arrays, lists, tensors or their descriptions."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augbridge.core.errors import DataError
from augbridge.core.roles import Key, Role, as_key, role_of

Path: TypeAlias = tuple[Any, ...]
Shape: TypeAlias = tuple[int | None, ...]
"""None is a size that only a running graph knows."""


class Leaf(NamedTuple):
    path: Path
    key: Key
    """The last step of the path. In a named tuple it is the field's name."""
    value: Any
    role: Role | None
    """What its key says, or the key of a dict around it."""
    declared: bool
    shape: Shape | None
    """None if even the number of axes is unknown. A list has the shape of its first filled member."""
    dtype: str

    @property
    def name(self) -> Key:
        """The key that declares this leaf in `targets=`."""
        return self.key if isinstance(self.key, str) else as_key(".".join(map(str, self.path)))

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list | tuple)

    @property
    def is_numeric(self) -> bool:
        return any(word in self.dtype for word in ("int", "float", "bool"))

    @property
    def is_nested(self) -> bool:
        """Whether it lies under a key of a dict, and not directly in the dict."""
        return any(isinstance(step, str) for step in self.path[:-1])

    def known_shape(self) -> Shape:
        if self.shape is None:
            raise DataError(
                f"The number of axes of {self} is not known, as after tf.io.decode_image. Pass that "
                "channels=3 and expand_animations=False, or call tf.ensure_shape(x, (None, None, 3))."
            )
        return self.shape

    def __str__(self) -> str:
        if len(self.path) == 1 and isinstance(self.key, str):
            return repr(self.key)
        return "element" + "".join(f"[{step!r}]" for step in self.path)


def leaves(sample: Any, declared: Mapping[Key, Role]) -> Iterator[Leaf]:
    def walk(value: Any, path: Path, key: Key, role: Role | None, is_declared: bool) -> Iterator[Leaf]:
        if not (isinstance(value, Mapping) or _is_group(value, role)):
            yield Leaf(path, key, value, None if value is None else role, is_declared, *form_of(value))
            return
        for step, inner_key, member in _members(value):
            dotted = as_key(".".join(map(str, (*path, step))))
            if own := declared.get(dotted) or (
                declared.get(inner_key) if isinstance(inner_key, str) else None
            ):
                yield from walk(member, (*path, step), inner_key, own, True)
            elif role == "mask" or (is_declared and role not in ("boxes", "keypoints")):
                yield from walk(member, (*path, step), inner_key, role, is_declared)
            else:
                yield from walk(member, (*path, step), inner_key, role_of(inner_key, {}), False)

    return walk(sample, (), "images", None, False)


def structure(value: Any) -> object:
    """What samples share if one schema serves them: keys, types and numbers of axes, but no sizes."""
    kind = type(value)
    if kind is np.ndarray:
        return value.ndim, value.dtype.char, value.shape[-1:] == (3,), value.shape[2:] == (1,)
    if kind is dict:
        return *value, *map(structure, value.values())
    if kind is list:
        return list, structure(value[0]) if value else None
    if kind in (int, float, str):
        return kind
    if isinstance(value, Mapping):
        return structure(dict(value))
    if isinstance(value, tuple):
        return kind, *map(structure, value)
    shape, dtype = form_of(value)
    return kind, shape and (len(shape), shape[-1] == 3), dtype


def record_keys(value: Any) -> list[Any]:
    """The keys that hold more than text in a list of dicts, such as COCO's annotations."""
    while isinstance(value, list | tuple) and value:
        value = next((each for each in value if not isinstance(each, list | tuple) or each), None)
    members = value.items() if isinstance(value, Mapping) else ()
    return [key for key, member in members if not isinstance(member, str | bytes | None)]


def at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A copy of the dicts and tuples along `path`, with `new` at its end."""
    if not path:
        return new
    if isinstance(value, Mapping):
        return {**value, path[0]: replaced(value.get(path[0]), path[1:], new)}
    members = [replaced(each, path[1:], new) if step == path[0] else each for step, each in enumerate(value)]
    return getattr(value, "_make", tuple)(members)


def _is_group(value: Any, role: Role | None) -> bool:
    """Whether a value is a tuple of entries. A tuple of plain numbers, or one with a role, is like a list."""
    if not isinstance(value, tuple):
        return False
    return hasattr(value, "_fields") or not (role or all(isinstance(each, Number | str) for each in value))


def _members(value: Any) -> list[tuple[Any, Key, Any]]:
    if isinstance(value, Mapping):
        return [(key, key, member) for key, member in value.items()]
    keys = getattr(value, "_fields", range(len(value)))
    return [(step, keys[step], member) for step, member in enumerate(value)]


def form_of(value: Any) -> tuple[Shape | None, str]:
    """The shape and the name of the dtype, without converting a picture."""
    if isinstance(value, list | tuple):
        filled = (each for each in value if not isinstance(each, list | tuple) or each)
        shape, dtype = form_of(next(filled, value[0])) if value else ((), "int64")
        return (len(value), *(shape or ())), dtype
    if hasattr(value, "getbands"):  # A PIL image.
        bands = len(value.getbands())
        return (value.height, value.width, bands)[: 2 if bands == 1 else 3], "uint8"
    if isinstance(value, range) or (hasattr(value, "__array__") and not hasattr(value, "dtype")):
        value = np.asarray(value)  # Such as a table of boxes.
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return (), type(value).__name__ if isinstance(value, Number) else "object"
    dtype = getattr(value.dtype, "name", None) or str(value.dtype).removeprefix("torch.")
    return None if getattr(value.shape, "rank", 0) is None else tuple(value.shape), dtype

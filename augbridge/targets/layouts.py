"""Where the images and their targets lie in an element: a tensor or array, a dict, or a tuple of these."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from augbridge.core.elements import roles
from augbridge.core.errors import DataError
from augbridge.spec import Spec
from augbridge.targets.entries import touched
from augbridge.targets.shapes import Entries, Shape, known_shape, map_entries

Path: TypeAlias = tuple[Any, ...]
_COMPANIONS = {"box_valid": "boxes", "keypoint_visible": "keypoints"}


class Layout:
    """In a dict the keys say what is what. In a tuple the images come first, and the shapes tell the rest.

    Nothing that should follow the images is left behind in silence.
    """

    def __init__(self, example: Any, spec: Spec) -> None:
        first: Path = ()
        while isinstance(_at(example, first), tuple | list):
            first += (0,)
        self._spec = spec
        self._paths: dict[str, Any] = {"images": first}
        self._masks: dict[str, Path] = {}
        if isinstance(inputs := _at(example, first), Mapping):
            self._claim(example, first, roles(inputs, spec.moves_pixels))
        self._images = _at(example, self._paths["images"])
        for path, part in _parts(example):
            if path != first and spec.moves_pixels:
                self._place(example, path, part)

    @property
    def has_labels_or_targets(self) -> bool:
        return len(self._paths) > 1 or bool(self._masks)

    def entries(self, element: Any) -> Entries:
        paths = self._paths | ({"masks": self._masks} if self._masks else {})
        return map_entries(lambda path: _at(element, path), paths)

    def with_entries(self, element: Any, entries: Entries) -> Any:
        for name, mask in entries.get("masks", {}).items():
            element = _replaced(element, self._masks[name], mask)
        for role in (role for role in entries if role != "masks"):
            path = self._paths[role] if role in self._paths else (*self._paths[_COMPANIONS[role]][:-1], role)
            element = _replaced(element, path, entries[role])
        return element

    def _claim(self, example: Any, path: Path, keys: Mapping[str, str]) -> None:
        for role, key in touched(self._spec, keys).items():
            if role != "masks":
                if role != "images" and role in self._paths:
                    raise DataError(f"The element holds {role} twice. Keep one of them.")
                self._paths[role] = (*path, key)
            elif isinstance(masks := _at(example, (*path, key)), Mapping):
                for name in masks:
                    self._add_mask(name, (*path, key, name))
            else:
                self._add_mask("masks", (*path, key))

    def _add_mask(self, name: str, path: Path) -> None:
        self._masks[f"{name} at {path}" if name in self._masks else name] = path

    def _place(self, example: Any, path: Path, part: Any) -> None:
        if isinstance(part, Mapping):
            # Only the first part holds the images. Under that key here lies a picture like any other.
            keys = roles({key: part[key] for key in part if key != "image"} | {"images": None}, True)
            del keys["images"]
            self._claim(example, path, keys)
            for key in (key for key in part if key not in keys.values()):
                for inner, leaf in _parts(part[key], (*path, key)):
                    self._place(example, inner, leaf)
        elif not _holds_numbers(part):
            return
        elif self._is_picture(path, known_shape(part)):
            self._add_mask(path[-1] if isinstance(path[-1], str) else "masks", path)
        elif self._spec.mixes:
            if path == (1,) and "labels" not in self._paths:
                self._paths["labels"] = path
            elif self._spec.needs_labels:
                raise DataError(
                    f"The spec mixes images, and {_name(path)} would not be mixed with them. Only one array "
                    "of labels is: leave out sample weights, other inputs and other outputs."
                )

    def _is_picture(self, path: Path, shape: Shape) -> bool:
        """Whether a part has the images' height and width. Raises if it may hold places of another kind."""
        images = known_shape(self._images)
        axes = 3 if len(images) == 4 else 2
        if len(shape) < axes:
            return False
        sides = zip(shape[axes - 2 : axes], images[axes - 2 : axes], strict=True)
        fits = len(shape) <= axes + 1 and all(a == b or None in (a, b) for a, b in sides)
        is_input = path[0] == 0
        if fits and not is_input:
            return True
        if not fits and (is_input or isinstance(path[-1], str)):
            return False
        raise DataError(
            f"The spec moves pixels, and {_name(path)}, of shape {shape}, would not follow them. A mask "
            'comes after the inputs, at the images\' size. In a dict, "masks", "boxes" and "keypoints" '
            "follow, and a key of your own passes through."
        )


def _holds_numbers(part: Any) -> bool:
    return not part.dtype.name.startswith(("str", "bytes", "object"))


def _name(path: Path) -> str:
    return "element" + "".join(f"[{key!r}]" for key in path)


def _parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The tensors and dicts inside nested tuples."""
    if isinstance(value, tuple | list):
        for position, entry in enumerate(value):
            yield from _parts(entry, (*path, position))
    elif isinstance(value, Mapping) or hasattr(value, "shape"):
        yield path, value


def _at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def _replaced(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    if isinstance(value, Mapping):
        return {**value, path[0]: _replaced(value.get(path[0]), path[1:], new)}
    parts = (_replaced(part, path[1:], new) if at == path[0] else part for at, part in enumerate(value))
    return getattr(value, "_make", type(value))(parts)

"""Finding image files, and the class folders that hold them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from augbridge.core.errors import DataError

PathLike: TypeAlias = str | os.PathLike[str]

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
SUFFIXES = (*_JPEG_SUFFIXES, ".png", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
_LITTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")


def find_images(folder: PathLike) -> list[Path]:
    """Every image file at any depth of `folder`, sorted. Finding none is an error."""
    paths = [Path(folder, name) for name in image_names(folder, follow_links=True)]
    if not paths:
        raise no_images(folder)
    return paths


def image_names(folder: PathLike, *, follow_links: bool = False) -> list[str]:
    """The paths of the images under `folder`, relative to it, in ImageDataGenerator's order."""
    listings = sorted(_walk(os.fspath(folder), "", follow_links, ()))
    return [os.path.join(inner, name) for inner, names in listings for name in sorted(names)]


def class_folders(folder: PathLike) -> list[str]:
    return sorted(entry.name for entry in _entries(folder) if entry.is_dir())


def no_images(folder: PathLike, advice: str = "Check the path.") -> DataError:
    return DataError(
        f"Found no images in {os.path.abspath(folder)}. Looked for {', '.join(SUFFIXES)}. {advice}"
    )


def _walk(
    folder: str, inner: str, follow_links: bool, ancestors: tuple[str, ...]
) -> Iterator[tuple[str, list[str]]]:
    if (real := os.path.realpath(folder)) in ancestors:
        return
    names = []
    for entry in _entries(folder):
        if not entry.is_dir():
            names.append(entry.name)
        elif follow_links or not entry.is_symlink():
            yield from _walk(entry.path, os.path.join(inner, entry.name), follow_links, (*ancestors, real))
    yield inner, [name for name in names if name.lower().endswith(SUFFIXES)]


def _entries(folder: PathLike) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [
                entry for entry in entries if not entry.name.startswith(".") and entry.name not in _LITTER
            ]
    except OSError as error:
        raise DataError(
            f"Cannot list {os.path.abspath(folder)}: {error.strerror}. Give the path of a readable folder."
        ) from error

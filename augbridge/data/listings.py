"""The files and labels that a folder or a dataframe describes."""

import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augbridge.core.errors import DataError, SpecError, suggest
from augbridge.data.files import PathLike, class_folders, image_names, no_images
from augbridge.data.labels import BY_CLASS, Labels, number_classes, strata
from augbridge.data.options import OnError


@dataclass(frozen=True)
class Listing:
    directory: str
    filenames: list[str]
    labels: Labels
    strata: list[Hashable] | None
    """What a validation split balances. It ignores `class_mode`, so that all calls split alike."""
    wanted: np.ndarray
    """Whether each file is of a class that was asked for."""
    masks: list[str] | None = None
    """The path of each file's mask."""

    def paths(self, rows: np.ndarray) -> list[str]:
        return [os.path.join(self.directory, self.filenames[row]) for row in rows]

    def mask_paths(self, rows: np.ndarray) -> list[str] | None:
        return self.masks and [os.path.abspath(self.masks[row]) for row in rows]

    def check_files_exist(self) -> None:
        paths = self.paths(np.flatnonzero(self.wanted))
        if missing := [path for path in paths if not os.path.isfile(path)]:
            raise DataError(
                f"{len(missing)} of {len(paths)} files do not exist, such as {os.path.abspath(missing[0])}. "
                'Check directory= and that the names have their extensions, or give on_error="skip".'
            )


def list_directory(
    directory: PathLike,
    classes: Sequence[str] | None,
    class_mode: str | None,
    follow_links: bool,
    mask_directory: PathLike | None,
    on_error: OnError,
) -> Listing:
    """Images with masks need no class folders, but a validation split balances any there are."""
    if mask_directory is not None and classes is None:
        in_folders = all(map(os.path.dirname, image_names(directory, follow_links=follow_links)))
        classes = None if in_folders else ["."]
    folders = class_folders(directory)
    class_indices = number_classes(folders if classes is None or not len(classes) else classes)
    filenames, numbers = [], []
    for name, number in class_indices.items():
        if not isinstance(name, str) or not os.path.isdir(folder := os.path.join(directory, name)):
            raise DataError(f"{directory} has no class folder {name!r}. {suggest(name, folders)}")
        found = image_names(folder, follow_links=follow_links)
        filenames += [os.path.join(name, inner) for inner in found]
        numbers += [number] * len(found)
    if not filenames:
        raise no_images(
            directory, 'Each class needs a folder of its own; classes=["."] reads images that have none.'
        )
    masks = None
    if mask_directory is not None:
        class_mode, masks = None, _mask_paths(filenames, mask_directory, follow_links, on_error == "raise")
    labels = Labels(class_mode, np.array(numbers, np.int32), class_indices)
    return Listing(os.fspath(directory), filenames, labels, [*numbers], np.ones(len(filenames), bool), masks)


def _mask_paths(filenames: list[str], directory: PathLike, follow_links: bool, required: bool) -> list[str]:
    """For each image, the path of the mask that has its name and subfolder, whatever the extension."""
    by_stem = defaultdict(list)
    for name in image_names(directory, follow_links=follow_links):
        by_stem[os.path.splitext(name)[0]].append(os.path.join(directory, name))
    stems = [os.path.splitext(os.path.normpath(name))[0] for name in filenames]
    missing = [(name, stem) for name, stem in zip(filenames, stems, strict=True) if stem not in by_stem]
    if missing and required:
        name, stem = missing[0]
        raise DataError(
            f"{len(missing)} of {len(filenames)} images have no mask, such as {os.path.normpath(name)}. "
            f"Looked for {os.path.abspath(os.path.join(directory, stem))}.png, and for other extensions. "
            'Add the masks, or give on_error="skip".'
        )
    found = [by_stem.get(stem, [os.path.join(directory, f"{stem}.png")]) for stem in stems]
    if twins := next((paths for paths in found if len(paths) > 1), None):
        raise DataError(f"{twins[0]} and {twins[1]} are both the mask of one image. Remove one of them.")
    return [paths[0] for paths in found]


def list_dataframe(
    frame: Any,
    directory: PathLike | None,
    x_col: str,
    y_col: str | Sequence[str] | None,
    weight_col: str | None,
    classes: Sequence[Any] | None,
    class_mode: str | None,
) -> Listing:
    if not hasattr(frame, "columns"):
        raise DataError(f"Expected a pandas DataFrame after the spec, but got {type(frame).__name__}.")
    names = _column(frame, "x_col", x_col).tolist()
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise DataError(f"The column {x_col!r} must hold file names, but it starts with {names[:3]}.")
    weights = None if weight_col is None else _numbers(frame, "weight_col", weight_col).astype(np.float32)
    several = isinstance(y_col, list | tuple)
    columns: list[Any] = [*y_col] if isinstance(y_col, list | tuple) else [y_col]
    if (class_mode == "multi_output" and not several) or (class_mode in BY_CLASS and several):
        raise SpecError(
            f"y_col={y_col!r} does not suit class_mode={class_mode!r}. "
            'A list of columns goes with "multi_output" or "raw", and one column with the others.'
        )
    values: Any = None
    class_indices, wanted = None, np.ones(len(names), bool)
    if class_mode in BY_CLASS:
        values, class_indices, wanted = _class_numbers(_column(frame, "y_col", y_col), classes, class_mode)
    elif class_mode in ("raw", "multi_output"):
        arrays = [_numbers(frame, "y_col", column) for column in columns]
        values = arrays if class_mode == "multi_output" else np.stack(arrays, 1) if several else arrays[0]
    labelled = all(column in frame.columns for column in columns)
    return Listing(
        os.fspath(directory or ""),
        [os.fspath(name) for name in names],
        Labels(class_mode, values, class_indices, weights),
        strata(frame[columns].to_numpy()) if labelled else None,
        wanted,
    )


def _column(frame: Any, argument: str, name: Any) -> Any:
    if name not in frame.columns:
        raise DataError(f"{argument}={name!r} is not a column. {suggest(name, map(str, frame.columns))}")
    column = frame[name]
    if (gaps := column.isna()).any():
        raise DataError(
            f"The column {name!r} has no value in {gaps.sum()} rows, first at {column.index[gaps][0]!r}. "
            f"Fill them, or drop them with dataframe.dropna(subset=[{name!r}])."
        )
    return column


def _numbers(frame: Any, argument: str, name: Any) -> np.ndarray:
    entries = _column(frame, argument, name).tolist()
    if len({np.shape(entry) for entry in entries}) > 1:
        raise DataError(f"The entries of the column {name!r} differ in length. Pad them to one length.")
    array = np.array(entries)
    if argument == "weight_col" and (array.dtype.kind not in "iuf" or array.ndim != 1):
        raise DataError(f"weight_col={name!r} must hold one number a row, but it starts with {entries[:3]}.")
    return array


def _class_numbers(
    column: Any, classes: Sequence[Any] | None, class_mode: str | None
) -> tuple[Any, dict[Any, int], np.ndarray]:
    entries = column.tolist()
    is_list = [isinstance(entry, list | tuple | np.ndarray) for entry in entries]
    if any(is_list) and class_mode != "categorical":
        raise DataError(f'The column {column.name!r} holds lists of classes. Use class_mode="categorical".')
    tags = [list(entry) if many else [entry] for entry, many in zip(entries, is_list, strict=True)]
    present = {tag for row in tags for tag in row}
    if len({isinstance(tag, str) for tag in present}) > 1:
        raise DataError(f"The column {column.name!r} mixes text and numbers. Convert it with .astype(str).")
    chosen = [] if classes is None else list(classes)
    class_indices = number_classes(chosen or sorted(present))
    if not present & set(class_indices):
        raise DataError(
            f"No row is of the classes {list(class_indices)[:10]}. The column {column.name!r} "
            f"holds {sorted(present)[:10]}. Name some of those in classes=."
        )
    numbers = [[class_indices[tag] for tag in row if tag in class_indices] for row in tags]
    wanted = np.array([bool(row) or not chosen for row in numbers])
    values = numbers if any(is_list) else np.array([row[0] if row else -1 for row in numbers], np.int32)
    return values, class_indices, wanted

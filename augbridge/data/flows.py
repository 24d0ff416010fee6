"""ImageDataGenerator's three flows, and their tf.data counterpart."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from augbridge.core import pixels
from augbridge.core.errors import DataError
from augbridge.data.batches import Batches
from augbridge.data.files import PathLike
from augbridge.data.iterators import FileFlow, Flow
from augbridge.data.labels import BY_CLASS, Labels, check_mode, strata
from augbridge.data.listings import Listing, list_dataframe, list_directory
from augbridge.data.options import (
    CACHE_BYTES,
    ColorMode,
    Extras,
    FileOptions,
    FlowOptions,
    OnError,
    ResizeFilter,
    SaveFormat,
    Subset,
)
from augbridge.data.sources import ChosenRows
from augbridge.data.splitting import shard_rows, subset_rows
from augbridge.spec import Spec, check_spec
from augbridge.targets.leaves import leaves

_LABEL_MODES = {"int": "raw", "categorical": "categorical", "binary": "binary_column"}


def flow(
    spec: Spec,
    x: Any,
    y: ArrayLike | Mapping[str, ArrayLike] | None = None,
    batch_size: int = 32,
    shuffle: bool = True,
    sample_weight: ArrayLike | None = None,
    seed: int | None = None,
    save_to_dir: PathLike | None = None,
    save_prefix: str = "",
    save_format: SaveFormat = "png",
    ignore_class_split: bool = False,
    subset: Subset | None = None,
    **extras: Unpack[Extras],
) -> Flow:
    """Augmented float32 batches of an (N, H, W, C) array, or of (images, other inputs).

    A `y` of the images' height and width is masks, and follows the pixels. So do "masks", "boxes" and
    "keypoints" in a dict.
    The extras are `backend`, `validation_split`, `training`, `shard`, `resume` and `threads`.

    >>> images, labels = next(flow(Spec([]), np.zeros((10, 8, 8, 3), np.uint8), np.arange(10), batch_size=4))
    >>> images.shape, labels.shape
    ((4, 8, 8, 3), (4,))
    """
    options = FlowOptions(batch_size, shuffle, seed, save_to_dir, save_prefix, save_format, subset, **extras)
    images, others = _inputs(x, check_spec(spec).roles.get(0) == "frames")
    targets, weights = _arrays(y, "y"), _arrays(sample_weight, "sample_weight")
    named = [("y" + "".join(f"[{step!r}]" for step in leaf.path), leaf.value) for leaf in leaves(targets, {})]
    for name, array in (*named, ("sample_weight", weights), *(("x[1]", other) for other in others)):
        if array is not None and array.shape[:1] != images.shape[:1]:
            raise DataError(
                f"x holds {len(images)} images, but {name} has shape {array.shape}. Give one each."
            )
    by_class = subset and not ignore_class_split and isinstance(targets, np.ndarray) and targets.ndim <= 2
    rows = subset_rows(range(len(images)), strata(targets) if by_class else None, options)
    rows, count = shard_rows(rows, options)
    labels = Labels(None if targets is None else "raw", targets, weights=weights).take(rows)
    return Flow(
        Batches(spec, options, ChosenRows(images, rows), labels, rows, count, [o[rows] for o in others])
    )


def flow_from_directory(
    spec: Spec,
    directory: PathLike,
    target_size: tuple[int, int] = (256, 256),
    color_mode: ColorMode = "rgb",
    classes: Sequence[str] | None = None,
    class_mode: str | None = "categorical",
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int | None = None,
    save_to_dir: PathLike | None = None,
    save_prefix: str = "",
    save_format: SaveFormat = "png",
    follow_links: bool = False,
    subset: Subset | None = None,
    interpolation: ResizeFilter = "nearest",
    keep_aspect_ratio: bool = False,
    *,
    mask_directory: PathLike | None = None,
    on_error: OnError = "raise",
    cache_bytes: int = CACHE_BYTES,
    **extras: Unpack[Extras],
) -> FileFlow:
    """Augmented float32 batches of the images in a folder that has a subfolder for each class.

    With `mask_directory`, the targets are the int32 masks that have the images' names, whatever `class_mode`.
    `on_error="skip"` leaves out unreadable files, and `cache_bytes` limits the decoded images kept in
    memory. The extras are `backend`, `validation_split`, `training`, `shard`, `resume` and `threads`.
    """
    options = FlowOptions(batch_size, shuffle, seed, save_to_dir, save_prefix, save_format, subset, **extras)
    reading = FileOptions(target_size, color_mode, interpolation, keep_aspect_ratio, on_error, cache_bytes)
    check_mode(class_mode, (*BY_CLASS, "input"))
    listing = list_directory(directory, classes, class_mode, follow_links, mask_directory, on_error)
    return _file_flow(spec, listing, options, reading)


def flow_from_dataframe(
    spec: Spec,
    dataframe: Any,
    directory: PathLike | None = None,
    x_col: str = "filename",
    y_col: str | Sequence[str] | None = "class",
    weight_col: str | None = None,
    target_size: tuple[int, int] = (256, 256),
    color_mode: ColorMode = "rgb",
    classes: Sequence[Any] | None = None,
    class_mode: str | None = "categorical",
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int | None = None,
    save_to_dir: PathLike | None = None,
    save_prefix: str = "",
    save_format: SaveFormat = "png",
    subset: Subset | None = None,
    interpolation: ResizeFilter = "nearest",
    validate_filenames: bool = True,
    *,
    keep_aspect_ratio: bool = False,
    on_error: OnError = "raise",
    cache_bytes: int = CACHE_BYTES,
    **extras: Unpack[Extras],
) -> FileFlow:
    """Augmented float32 batches of the files that a pandas DataFrame names.

    Classes may be text, integers or lists of either. The keywords are those of `flow_from_directory`.
    """
    options = FlowOptions(batch_size, shuffle, seed, save_to_dir, save_prefix, save_format, subset, **extras)
    reading = FileOptions(target_size, color_mode, interpolation, keep_aspect_ratio, on_error, cache_bytes)
    check_mode(class_mode, (*BY_CLASS, "input", "raw", "multi_output"))
    listing = list_dataframe(dataframe, directory, x_col, y_col, weight_col, classes, class_mode)
    if validate_filenames and on_error == "raise":
        listing.check_files_exist()
    return _file_flow(spec, listing, options, reading)


def dataset_from_directory(
    spec: Spec,
    directory: PathLike,
    *,
    label_mode: Literal["int", "categorical", "binary"] | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: ColorMode = "rgb",
    batch_size: int = 32,
    image_size: tuple[int, int] = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    subset: Subset | Literal["both"] | None = None,
    interpolation: ResizeFilter = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    mask_directory: PathLike | None = None,
    on_error: OnError = "raise",
    cache_bytes: int = CACHE_BYTES,
    **extras: Unpack[Extras],
) -> Any:
    """A tf.data.Dataset of augmented batches, with the arguments of `image_dataset_from_directory`.

    Each iteration is a new epoch. `subset="both"` gives (training, validation). A validation subset and
    `training=False` are neither augmented nor shuffled, so they follow the dataset's `file_paths`.
    """
    check_mode(label_mode, tuple(_LABEL_MODES), "label_mode")
    reading = FileOptions(image_size, color_mode, interpolation, crop_to_aspect_ratio, on_error, cache_bytes)
    mode = label_mode and _LABEL_MODES[label_mode]
    classes = ["."] if label_mode is None and class_names is None and mask_directory is None else class_names
    listing = list_directory(directory, classes, mode, follow_links, mask_directory, on_error)

    def dataset(part: Subset | None) -> Any:
        ordered = part == "validation" or extras.get("training") is False
        options = FlowOptions(batch_size, shuffle and not ordered, seed, subset=part, **extras)
        return _file_flow(spec, listing, options, reading).as_dataset()

    return (dataset("training"), dataset("validation")) if subset == "both" else dataset(subset)


def _inputs(x: Any, are_clips: bool) -> tuple[np.ndarray, list[np.ndarray]]:
    if are_clips and np.ndim(x) == 5:
        return pixels.as_pixels(x), []
    others = []
    if isinstance(x, list | tuple) and len(x) > 1 and np.ndim(x[0]) == 4:
        x, others = x[0], x[1] if len(x) == 2 and isinstance(x[1], list) else list(x[1:])
    images, ndim = pixels.as_batch(x)
    if ndim != 4 or not len(images):
        raise DataError(
            f"x has shape {np.shape(x)}, but a flow needs (count, height, width, channels) and some images. "
            "For grey images pass x[..., None], and for one image x[None]."
        )
    return images, [pixels.as_array(other, "x[1]") for other in others]


def _arrays(value: Any, shown: str) -> Any:
    """An array, or nested dicts of arrays."""
    if isinstance(value, Mapping):
        return {key: _arrays(each, f"{shown}[{key!r}]") for key, each in value.items()}
    return None if value is None else pixels.as_array(value, shown)


def _file_flow(spec: Spec, listing: Listing, options: FlowOptions, reading: FileOptions) -> FileFlow:
    from augbridge.data.cache import CachedFiles
    from augbridge.data.checking import leave_out_unreadable

    check_spec(spec)
    rows = subset_rows([os.path.normpath(name) for name in listing.filenames], listing.strata, options)
    rows, count = shard_rows(rows[listing.wanted[rows]], options)
    skipped: dict[str, str] = {}
    if reading.on_error == "skip":
        readable, skipped = leave_out_unreadable(
            listing.paths(rows), options.thread_count, listing.mask_paths(rows)
        )
        rows = rows[readable]
        # Shards must agree on the number of steps, whatever each of them skips.
        count = count if options.shard[1] > 1 else -(-len(rows) // options.batch_size)
    if skipped:
        warnings.warn(
            f"Skipped {len(skipped)} unreadable files, such as {next(iter(skipped))}. "
            "The attribute `skipped` lists them.",
            stacklevel=3,
        )
    paths = listing.paths(rows)
    images = CachedFiles(
        [os.path.abspath(path) for path in paths], listing.mask_paths(rows), reading, spec.value_range
    )
    batches = Batches(spec, options, images, listing.labels.take(rows), rows, count)
    return FileFlow(batches, [listing.filenames[row] for row in rows], paths, skipped)

"""The commands that work on a folder of images: `preview`, `check` and `apply`."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from PIL import Image

from augbridge.augmenter import Augmenter, build
from augbridge.cli import options
from augbridge.cli.options import printable, read_spec
from augbridge.comparing.pictures import SIDE, Levels, draw, encoded, result_levels
from augbridge.comparing.progress import progress_bar
from augbridge.comparing.specimens import pictures_of, take_specimens
from augbridge.core.draws import derive_seed
from augbridge.core.errors import DataError, SpecError
from augbridge.core.writing import write_atomically
from augbridge.data.files import find_images
from augbridge.data.options import ColorMode, default_threads
from augbridge.data.prefetch import map_ahead
from augbridge.data.saving import as_picture
from augbridge.data.sources import in_range
from augbridge.ops.normalization import Normalization
from augbridge.spec import Spec

_GAP = 6
_RECORD = ".augbridge.json"


def preview(
    folder: options.Folder = None,
    spec: options.SpecName = "caltech",
    backend: options.BackendName = "cpu",
    images: Annotated[int, typer.Option(min=1, max=100, help="The rows of the sheet.")] = 4,
    copies: Annotated[int, typer.Option(min=1, max=100, help="The draws of each image.")] = 6,
    size: options.HeightAndWidth = (224, 224),
    grey: options.Grey = False,
    seed: options.Seed = 0,
    output: Annotated[Path, typer.Option(help="A PNG or JPEG file.")] = Path("augbridge-preview.png"),
) -> None:
    """Write a contact sheet: in each row an image, and then what the spec makes of it."""
    if not (kind := {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}.get(output.suffix.lower())):
        raise SpecError(f"Cannot tell the format of {output}. End its name with .png or .jpg.")
    loaded = read_spec(spec)
    augment = build(loaded, backend, seed=seed)
    specimens = take_specimens(folder, loaded, images, size, "grayscale" if grey else "rgb")
    levels = result_levels(loaded, specimens.images)
    columns = [[draw(picture, Levels(*loaded.value_range)) for picture in specimens.pictures]]
    columns += [
        [draw(picture, levels) for picture in pictures_of(augment(specimens.as_batch()))]
        for _ in range(copies)
    ]
    across, down = SIDE + _GAP, max(cell.height for column in columns for cell in column) + _GAP
    sheet = Image.new("RGB", (len(columns) * across + 3 * _GAP, len(specimens.names) * down + _GAP), "white")
    for x, column in enumerate(columns):
        for y, cell in enumerate(column):
            sheet.paste(cell, (x * across + (3 if x else 1) * _GAP, y * down + _GAP))
    write_atomically(output, encoded(sheet, kind, quality=90))
    typer.echo(f"Wrote {output}")


def check(folder: Annotated[Path, typer.Argument(help="A folder of images, searched at any depth.")]) -> None:
    """Read every image in FOLDER, and list those that cannot be read. Exits with 1 if there are any."""
    from augbridge.data.checking import read_errors

    paths = [str(path) for path in find_images(folder)]
    unreadable = []
    with progress_bar(len(paths)) as show:
        for done, error in enumerate(read_errors(paths, default_threads()), 1):
            unreadable += [error] if error else []
            show("Reading", done)
    for error in unreadable:
        typer.echo(printable(f"{error.path}: {error.reason}"))
    typer.echo(f"{len(unreadable)} of {len(paths)} images cannot be read.")
    if unreadable:
        raise typer.Exit(1)


def apply(
    source: Annotated[Path, typer.Argument(metavar="SRC", help="A folder of images, at any depth.")],
    destination: Annotated[Path, typer.Argument(metavar="DST", help="Gets the same subfolders.")],
    spec: options.SpecName = "caltech",
    copies: Annotated[int, typer.Option(min=1, max=10_000, help="The draws of each image.")] = 1,
    backend: options.BackendName = "cpu",
    grey: options.Grey = False,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Write augmented copies of the images in SRC to DST, as NAME_aug1.jpg and so on. Run it again to resume.

    Files hold pixels, so a normalisation at the spec's end is left out. Exits with 1 if an image failed.
    """
    augment = build(_for_files(read_spec(spec)), backend, seed=seed, dtype="float32", threads=1)
    if destination.resolve().is_relative_to(source.resolve()):
        raise SpecError(
            f"{destination} is inside {source}, so copies would be augmented again. Put it elsewhere."
        )
    names = [path.relative_to(source) for path in find_images(source)]
    settings = {
        "source": str(source.resolve()),
        "spec": augment.spec.to_dict(),
        "backend": backend,
        "seed": seed,
        "grey": grey,
    }
    _claim(destination, names, copies, settings, overwrite)
    work = partial(_write_copies, augment, source, destination, copies, "grayscale" if grey else "rgb")
    written, failures = 0, []
    with progress_bar(len(names)) as show:
        for done, (count, failure) in enumerate(map_ahead(work, names, default_threads()), 1):
            written += count
            failures += [failure] if failure else []
            show(f"Augmenting {len(names)} images", done)
    for failure in failures:
        typer.echo(printable(failure), err=True)
    typer.echo(f"Wrote {written} files to {destination}. {len(failures)} of {len(names)} images failed.")
    if failures:
        raise typer.Exit(1)


def _for_files(spec: Spec) -> Spec:
    if spec.needs_labels:
        raise SpecError("The spec mixes images, and a folder cannot hold mixed labels. Use it in a flow.")
    ops = list(spec.ops)
    while ops and isinstance(ops[-1], Normalization):
        ops.pop()
    return spec.with_ops(ops)


def _target(destination: Path, name: Path, copy: int) -> Path:
    return destination / name.with_stem(f"{name.stem}_aug{copy}")


def _claim(
    destination: Path, names: list[Path], copies: int, settings: dict[str, Any], overwrite: bool
) -> None:
    """Refuse or remove copies that other settings made, so that any copy which is left can be kept."""
    record = destination / _RECORD
    try:
        earlier = json.loads(record.read_bytes())
        ours = int(earlier["copies"]) if earlier["settings"] == settings and not overwrite else 0
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        ours = 0
    targets = (_target(destination, name, copy) for name in names for copy in range(ours + 1, copies + 1))
    for target in filter(os.path.lexists, targets):
        if not overwrite:
            raise DataError(
                f"{target} exists, and was not made with these settings. Give another folder, or --overwrite."
            )
        target.unlink()
    destination.mkdir(parents=True, exist_ok=True)
    write_atomically(record, json.dumps({"settings": settings, "copies": max(copies, ours)}).encode())


def _write_copies(
    augment: Augmenter, source: Path, destination: Path, copies: int, color_mode: ColorMode, name: Path
) -> tuple[int, str]:
    """Write the copies of one image that are missing. Gives their number, and why it failed if it did."""
    from augbridge.data.decoding import UnreadableImageError, read_image

    missing = [copy for copy in range(1, copies + 1) if not _target(destination, name, copy).exists()]
    if not missing:
        return 0, ""
    try:
        image = in_range(read_image(source / name, color_mode=color_mode).pixels, augment.spec.value_range)
        levels = result_levels(augment.spec, image[None])
        augment.spec.output(*image.shape)  # Raises if a crop does not fit this image.
    except DataError as error:
        return 0, f"{source / name}: {error.reason if isinstance(error, UnreadableImageError) else error}"
    (destination / name).parent.mkdir(parents=True, exist_ok=True)
    kind = Image.registered_extensions()[name.suffix.lower()]
    quality = {"quality": 95} if kind in ("JPEG", "WEBP") else {}
    for copy in missing:
        # Draws follow the name, so adding files to the source changes no other copy.
        picture = as_picture(levels(augment(image, index=derive_seed(name.as_posix()), epoch=copy)))
        write_atomically(_target(destination, name, copy), encoded(picture, kind, **quality))
    return len(missing), ""

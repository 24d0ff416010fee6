"""`augbridge preview`: a contact sheet."""

import io
from pathlib import Path
from typing import Annotated

import typer

from augbridge.augmenter import build
from augbridge.cli.options import (
    BackendOption,
    FolderArgument,
    GreyOption,
    SeedOption,
    SizeOption,
    SpecOption,
    read_spec,
)
from augbridge.comparing.pictures import SIDE, Levels, draw, result_levels
from augbridge.comparing.samples import pictures_of, take_sample
from augbridge.core.errors import SpecError
from augbridge.core.writing import write_atomically

_GAP = 6


def preview(
    folder: FolderArgument = None,
    spec: SpecOption = "caltech",
    backend: BackendOption = "cpu",
    images: Annotated[int, typer.Option(min=1, max=100, help="The rows of the sheet.")] = 4,
    copies: Annotated[int, typer.Option(min=1, max=100, help="The draws of each image.")] = 6,
    size: SizeOption = (224, 224),
    grey: GreyOption = False,
    seed: SeedOption = 0,
    output: Annotated[Path, typer.Option(help="A PNG or JPEG file.")] = Path("augbridge-preview.png"),
) -> None:
    """Write a contact sheet: in each row an image, and then what the spec makes of it."""
    from PIL import Image

    if not (kind := {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}.get(output.suffix.lower())):
        raise SpecError(f"Cannot tell the format of {output}. End its name with .png or .jpg.")
    loaded = read_spec(spec)
    augment = build(loaded, backend, seed=seed)
    sample = take_sample(folder, loaded, images, size, "grayscale" if grey else "rgb")
    levels = result_levels(loaded, sample.images)
    columns = [[draw(picture, Levels(*loaded.value_range)) for picture in sample.pictures]]
    columns += [
        [draw(picture, levels) for picture in pictures_of(augment(sample.as_batch()))] for _ in range(copies)
    ]
    across, down = SIDE + _GAP, max(cell.height for column in columns for cell in column) + _GAP
    sheet = Image.new("RGB", (len(columns) * across + 3 * _GAP, len(sample.names) * down + _GAP), "white")
    for x, column in enumerate(columns):
        for y, cell in enumerate(column):
            sheet.paste(cell, (x * across + (3 if x else 1) * _GAP, y * down + _GAP))
    file = io.BytesIO()
    sheet.save(file, kind, quality=90)
    write_atomically(output, file.getvalue())
    typer.echo(f"Wrote {output}")

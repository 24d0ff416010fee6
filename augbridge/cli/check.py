"""`augbridge check`: find the files that a flow could not read."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from augbridge.cli.options import printable
from augbridge.data.files import find_images
from augbridge.data.options import default_threads


def check(folder: Annotated[Path, typer.Argument(help="A folder of images, searched at any depth.")]) -> None:
    """Read every image in FOLDER, and list those that cannot be read. Exits with 1 if there are any."""
    from augbridge.data.checking import read_errors

    paths = [str(path) for path in find_images(folder)]
    errors = read_errors(paths, default_threads())
    terminal = Console(stderr=True)
    progress = track(errors, "Reading", len(paths), console=terminal, transient=terminal.is_terminal)
    unreadable = [error for error in progress if error]
    for error in unreadable:
        typer.echo(printable(f"{error.path}: {error.reason}"))
    typer.echo(f"{len(unreadable)} of {len(paths)} images cannot be read.")
    if unreadable:
        raise typer.Exit(1)

"""The `augbridge` command."""

import functools
import os
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

import typer

from augbridge.cli.comparing import compare, doctor, train
from augbridge.cli.folders import apply, check, preview
from augbridge.cli.options import printable
from augbridge.cli.specs import explain, import_, schema, translate
from augbridge.core.errors import AugbridgeError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(metadata.version("augbridge"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Define an image augmentation once, and run it on any backend."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def _register(command: Callable[..., None]) -> None:
    @app.command(command.__name__.rstrip("_"))
    @functools.wraps(command)
    def without_traceback(**arguments: Any) -> None:
        try:
            command(**arguments)
        except (AugbridgeError, OSError) as error:
            typer.echo(printable(f"Error: {error}"), err=True)
            raise typer.Exit(1) from None


for _command in (compare, train, preview, apply, explain, translate, import_, check, doctor, schema):
    _register(_command)

"""The commands that read a spec and print something about it."""

import json
from typing import Annotated

import typer

from augbridge import spec_files
from augbridge.cli.options import SizeOption, SpecArgument, read_spec
from augbridge.libraries import exporting
from augbridge.libraries.library import LIBRARIES


def explain(
    spec: SpecArgument,
    backend: Annotated[
        list[str] | None, typer.Option("--backend", "--to", help="Only this one. Repeat for more.")
    ] = None,
    size: SizeOption = (224, 224),
    stock: Annotated[bool, typer.Option("--stock", help="Approximate instead of bridging.")] = False,
) -> None:
    """Say, op by op, what SPEC becomes in each library and how faithfully."""
    loaded = read_spec(spec)
    reports = [exporting.explain(loaded, name, image_size=size, stock=stock) for name in backend or LIBRARIES]
    typer.echo("\n\n".join(map(str, reports)))


def translate(
    spec: SpecArgument,
    to: Annotated[str, typer.Option(help=f"The library: {', '.join(LIBRARIES)}.")],
    size: SizeOption = (224, 224),
) -> None:
    """Print SPEC as Python that needs only the library. Comments name each approximation."""
    typer.echo(exporting.to_code(read_spec(spec), to, image_size=size), nl=False)


def schema() -> None:
    """Print the JSON Schema of spec files, for an editor to check and complete them."""
    typer.echo(json.dumps(spec_files.schema(), indent=1))

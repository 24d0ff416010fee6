"""The commands that translate specs and describe them: `explain`, `translate`, `import` and `schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from augbridge import spec_files
from augbridge.cli import options
from augbridge.cli.options import read_spec
from augbridge.core.errors import SpecError
from augbridge.libraries import exporting
from augbridge.libraries.importing import read_pipeline
from augbridge.libraries.library import LIBRARIES


def explain(
    spec: options.SpecArgument,
    backend: Annotated[
        list[str] | None, typer.Option("--backend", "--to", help="Only this one. Repeat for more.")
    ] = None,
    size: options.HeightAndWidth = (224, 224),
    stock: Annotated[bool, typer.Option("--stock", help="Approximate instead of bridging.")] = False,
) -> None:
    """Say, op by op, what SPEC becomes in each library and how faithfully."""
    loaded = read_spec(spec)
    reports = [exporting.explain(loaded, name, image_size=size, stock=stock) for name in backend or LIBRARIES]
    typer.echo("\n\n".join(map(str, reports)))


def translate(
    spec: options.SpecArgument,
    to: Annotated[str, typer.Option(help=f"The library: {', '.join(LIBRARIES)}.")],
    size: options.HeightAndWidth = (224, 224),
) -> None:
    """Print SPEC as Python that needs only the library. Comments name each approximation."""
    typer.echo(exporting.to_code(read_spec(spec), to, image_size=size), nl=False)


def schema() -> None:
    """Print the JSON Schema of spec files, for an editor to check and complete them."""
    typer.echo(json.dumps(spec_files.schema(), indent=1))


def import_(
    file: Annotated[Path, typer.Argument(help="JSON or YAML from A.save, or a .keras model.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The spec file. By default FILE's name with .spec.yaml."),
    ] = None,
    size: Annotated[tuple[int, int] | None, typer.Option(min=1, help="The images' height and width.")] = None,
    value_range: Annotated[
        tuple[float, float] | None, typer.Option(help="The images' black and white.")
    ] = None,
    intent: Annotated[bool, typer.Option("--intent", help="Import what the documentation says.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a spec file that exists.")] = False,
) -> None:
    """Print what the pipeline in FILE really does, and write it as a spec file."""
    out = out or file.with_name(f"{file.stem}.spec.yaml")
    if out.exists() and out.resolve() == file.resolve():
        raise SpecError(f"{out} exists. Choose another name with --out.")
    if out.exists() and not force:
        raise SpecError(f"{out} exists. Choose another name with --out, or pass --force.")
    report = read_pipeline(file, size, value_range, intent)
    typer.echo(report)
    report.spec.save(out)
    typer.echo(f"\nWrote {out}")

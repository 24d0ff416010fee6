"""`augbridge import`: a saved pipeline as a spec file."""

from pathlib import Path
from typing import Annotated

import typer

from augbridge.core.errors import SpecError
from augbridge.libraries.importing import read_pipeline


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

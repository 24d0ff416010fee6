"""`augbridge compare`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from augbridge.cli.options import SpecOption, read_spec
from augbridge.comparing import comparison


def compare(
    folder: Annotated[Path | None, typer.Argument(help="A folder of images. Default: sample photos.")] = None,
    spec: SpecOption = "caltech",
    backend: Annotated[list[str] | None, typer.Option(help="Run only this one. Repeat for more.")] = None,
    size: Annotated[tuple[int, int], typer.Option(min=1, help="The images' height and width.")] = (224, 224),
    output: Annotated[Path, typer.Option(help="Where the report goes.")] = Path("augbridge-report.html"),
) -> None:
    """Run a spec on every installed backend. Print fidelity and speed, and write the pictures as HTML."""
    console = Console(markup=False, highlight=False)
    with console.status("Running the backends"):
        result = comparison.compare(read_spec(spec), folder, backends=backend, size=size)
    table = Table("backend", "verdict", "error (levels in 255)", "images a second", box=None)
    for column in result.columns:
        figures = () if column.failure else (f"{column.error:.2f}", f"{column.images_per_second:,.0f}")
        table.add_row(column.backend, column.verdict, *figures)
    console.print(table)
    for column in result.columns:
        if column.failure:
            console.print(f"{column.backend}: {column.failure}")
    result.save(output)
    console.print(f"Wrote {output}")

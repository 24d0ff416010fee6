"""`augbridge compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from augbridge.cli.options import (
    BackendsOption,
    FolderArgument,
    GreyOption,
    ReportOption,
    SeedOption,
    SizeOption,
    SpecsOption,
    check_report_path,
    read_specs,
    report,
)
from augbridge.comparing.backends import comparison


def compare(
    folder: FolderArgument = None,
    spec: SpecsOption = None,
    backend: BackendsOption = None,
    size: SizeOption = (224, 224),
    grey: GreyOption = False,
    seed: SeedOption = 0,
    quick: Annotated[bool, typer.Option("--quick", help="Take fewer draws, and time `build` alone.")] = False,
    output: ReportOption = Path("augbridge-report.html"),
) -> None:
    """Run a spec on every backend. Print fidelity and speed, and write a report with the pictures.

    Exits with 1 if a backend does something else than the spec says.
    """
    check_report_path(output)
    effort: dict[str, Any] = {"draws": 96, "adapters": "build", "seconds": 0.1} if quick else {}
    result = comparison.compare(
        read_specs(spec),
        folder,
        backends=backend or None,
        size=size,
        color_mode="grayscale" if grey else "rgb",
        seed=seed,
        **effort,
    )
    report(result, output)
    if not result.agrees:
        raise typer.Exit(1)

"""`augbridge doctor`: what is installed, and whether it behaves as the translations assume."""

from importlib import metadata

import typer

from augbridge import ops
from augbridge.backends import BACKENDS
from augbridge.cli.options import BackendsOption
from augbridge.comparing.backends.comparison import compare
from augbridge.comparing.backends.outcome import Column
from augbridge.comparing.results import text_table
from augbridge.core.errors import MissingLibraryError
from augbridge.spec import Spec

# For each of these, some library behaves otherwise than documented, and our translation makes up for it.
_SELF_CHECK = Spec(
    [
        ops.HorizontalFlip(),
        ops.Shift(0.2, 0.15),
        ops.Rotate(25),
        ops.Zoom(view=0.15, per_axis=True),
        ops.Brightness(gain=0.2),
        ops.Contrast(0.3),
        ops.Saturation(0.2, model="hsv"),
        ops.Hue(30),
        ops.Rescale(1 / 255),
    ]
)
_ESSENTIALS = ("augbridge", "numpy", "numba", "opencv", "pillow")
_PACKAGES = (*_ESSENTIALS, "albumentations", "keras", "tensorflow", "jax", "torch")
_STATES = {"same": "works", "different": "does not behave as augbridge assumes", "not run": "fails"}


def doctor(backend: BackendsOption = None) -> None:
    """List the libraries and devices, and check each backend against the spec's meaning.

    Exits with 1 if a backend that is installed does not work.
    """
    installed = {(each.name.lower(), each.version) for each in metadata.distributions() if each.name}
    ours = sorted((name, version) for name, version in installed if name.startswith(_PACKAGES))
    typer.echo(text_table(("package", "version"), ours, text_columns=2))
    result = compare(_SELF_CHECK, backends=backend or None, adapters=(), size=(48, 64), draws=128)
    columns = result.studies[0].columns
    typer.echo(f"\nHardware: {result.hardware}\n")
    states = [_state(column) for column in columns]
    for column, state in zip(columns, states, strict=True):
        reasons = "".join(f"\n    {reason}" for reason in (column.failure, *column.findings) if reason)
        typer.echo(f"{column.name}: {state}{reasons}")
    if set(states) - {"works", "not available"}:
        raise typer.Exit(1)


def _state(column: Column) -> str:
    try:
        BACKENDS[column.name].check_installed()
    except MissingLibraryError:
        return "not available"
    return _STATES[column.verdict]

"""The commands that compare backends: `compare`, `train` and `doctor`."""

from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer

from augbridge import ops
from augbridge.backends import BACKENDS
from augbridge.cli import options
from augbridge.cli.options import printable, read_spec
from augbridge.comparing.backends import comparison
from augbridge.comparing.backends.outcome import Column
from augbridge.comparing.results import Result, is_json, text_table
from augbridge.comparing.training.experiment import CHECKPOINTS, compare_training
from augbridge.core.errors import DataError, MissingLibraryError, SpecError
from augbridge.core.optional import require
from augbridge.data.files import class_folders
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


def compare(
    folder: options.Folder = None,
    spec: options.SpecNames = None,
    backend: options.BackendNames = None,
    size: options.HeightAndWidth = (224, 224),
    grey: options.Grey = False,
    seed: options.Seed = 0,
    quick: Annotated[bool, typer.Option("--quick", help="Take fewer draws, and time `build` alone.")] = False,
    output: options.Report = Path("augbridge-report.html"),
) -> None:
    """Run a spec on every backend. Print fidelity and speed, and write a report with the pictures.

    Exits with 1 if a backend does something else than the spec says.
    """
    _check_report_path(output)
    effort: dict[str, Any] = {"draws": 96, "adapters": "build", "seconds": 0.1} if quick else {}
    result = comparison.compare(
        _read_specs(spec),
        folder,
        backends=backend or None,
        size=size,
        color_mode="grayscale" if grey else "rgb",
        seed=seed,
        **effort,
    )
    _report(result, output)
    if not result.agrees:
        raise typer.Exit(1)


def train(
    folder: Annotated[Path, typer.Argument(help="A folder with a subfolder of images for each class.")],
    spec: options.SpecNames = None,
    backend: Annotated[list[str] | None, typer.Option(help="Repeat for more. Default: cpu.")] = None,
    validation: Annotated[
        Path | None, typer.Option(help="A folder like FOLDER. Default: a fifth of it.")
    ] = None,
    size: options.HeightAndWidth = (64, 64),
    grey: options.Grey = False,
    epochs: Annotated[int, typer.Option(min=1)] = 20,
    seeds: Annotated[int, typer.Option(min=1, help="How many times each arm is trained.")] = 3,
    batch_size: Annotated[int, typer.Option(min=1)] = 32,
    checkpoints: Annotated[Path, typer.Option(help="Where each epoch is saved.")] = Path(CHECKPOINTS),
    output: options.Report = Path("augbridge-training.html"),
) -> None:
    """Train a small network with and without a spec, and compare. Run it again to resume."""
    _check_report_path(output)
    specs, classes = _read_specs(spec), len(class_folders(folder))
    if classes < 2:
        raise DataError(f"{folder} has {classes} class folders. Put the images of each class in a subfolder.")
    result = compare_training(
        partial(small_network, classes),
        folder,
        validation or 0.2,
        specs,
        backend or "cpu",
        epochs=epochs,
        seeds=seeds,
        checkpoints=checkpoints,
        batch_size=batch_size,
        target_size=size,
        color_mode="grayscale" if grey else "rgb",
        interpolation="bilinear",
    )
    _report(result, output)


def small_network(classes: int) -> Any:
    """A compiled classifier that takes images of any size, in any units."""
    keras = require("keras")
    # At the default momentum the statistics lag behind for hundreds of steps.
    layers, normalization = [], partial(keras.layers.BatchNormalization, momentum=0.9)
    for filters in (32, 64, 128, 128):
        convolution = keras.layers.Conv2D(filters, 3, strides=2, padding="same", use_bias=False)
        layers += [convolution, normalization(), keras.layers.ReLU()]
    head = keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(classes, activation="softmax")
    model = keras.Sequential([*layers, *head])
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    return model


def doctor(backend: options.BackendNames = None) -> None:
    """List the libraries and devices, and check each backend against the spec's meaning.

    Exits with 1 if a backend that is installed does not work.
    """
    installed = {(each.name.lower(), each.version) for each in metadata.distributions() if each.name}
    ours = sorted((name, version) for name, version in installed if name.startswith(_PACKAGES))
    typer.echo(text_table(("package", "version"), ours, text_columns=2))
    result = comparison.compare(_SELF_CHECK, backends=backend or None, adapters=(), size=(48, 64), draws=128)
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


def _read_specs(names: list[str] | None) -> dict[str, Spec]:
    return {name: read_spec(name) for name in names or ["caltech"]}


def _check_report_path(path: Path) -> None:
    """Refuse a path that cannot be written before the long work, not after it."""
    is_json(path)  # Raises for an ending that is neither HTML nor JSON.
    if not path.parent.is_dir():
        raise SpecError(
            f"Cannot write {path}: there is no folder {path.parent}. Make it, or give another path."
        )


def _report(result: Result, path: Path) -> None:
    typer.echo(printable(str(result)))
    result.save(path)
    typer.echo(f"Wrote {path}")

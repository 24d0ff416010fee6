"""`augbridge train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from augbridge.cli.options import (
    GreyOption,
    ReportOption,
    SizeOption,
    SpecsOption,
    check_report_path,
    read_specs,
    report,
)
from augbridge.comparing.training.experiment import CHECKPOINTS, compare_training
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.data.files import class_folders


def train(
    folder: Annotated[Path, typer.Argument(help="A folder with a subfolder of images for each class.")],
    spec: SpecsOption = None,
    backend: Annotated[list[str] | None, typer.Option(help="Repeat for more. Default: cpu.")] = None,
    validation: Annotated[
        Path | None, typer.Option(help="A folder like FOLDER. Default: a fifth of it.")
    ] = None,
    size: SizeOption = (64, 64),
    grey: GreyOption = False,
    epochs: Annotated[int, typer.Option(min=1)] = 20,
    seeds: Annotated[int, typer.Option(min=1, help="How many times each arm is trained.")] = 3,
    batch_size: Annotated[int, typer.Option(min=1)] = 32,
    checkpoints: Annotated[Path, typer.Option(help="Where each epoch is saved.")] = Path(CHECKPOINTS),
    output: ReportOption = Path("augbridge-training.html"),
) -> None:
    """Train a small network with and without a spec, and compare. Run it again to resume."""
    check_report_path(output)
    specs, classes = read_specs(spec), len(class_folders(folder))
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
    report(result, output)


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

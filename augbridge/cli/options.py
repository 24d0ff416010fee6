"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from augbridge import presets
from augbridge.backends import BACKENDS
from augbridge.core.errors import SpecError, suggest
from augbridge.core.records import MAX_SIDE
from augbridge.spec import Spec
from augbridge.spec_files import load

_HELP = f"A YAML or JSON spec file, or a preset: {', '.join(presets.ALL)}."
SpecName: TypeAlias = Annotated[str, typer.Option(help=_HELP)]
SpecNames: TypeAlias = Annotated[
    list[str] | None, typer.Option(help=f"{_HELP} Repeat for more. Default: caltech.")
]
SpecArgument: TypeAlias = Annotated[str, typer.Argument(help=_HELP)]
Folder: TypeAlias = Annotated[
    Path | None, typer.Argument(help="A folder of images, or one image. Default: sample photos.")
]
BackendName: TypeAlias = Annotated[str, typer.Option(help=f"One of: {', '.join(BACKENDS)}.")]
HeightAndWidth: TypeAlias = Annotated[
    tuple[int, int], typer.Option(min=1, max=MAX_SIDE, metavar="HEIGHT WIDTH", help="The size of the images.")
]
Grey: TypeAlias = Annotated[bool, typer.Option("--grey", help="Read the images as one channel.")]
Seed: TypeAlias = Annotated[int, typer.Option(help="The same seed gives the same draws.")]
BackendNames: TypeAlias = Annotated[list[str] | None, typer.Option(help="Only this one. Repeat for more.")]
Report: TypeAlias = Annotated[Path, typer.Option(help="An HTML file, or a JSON file for the figures alone.")]


def read_spec(name: str) -> Spec:
    if name in presets.ALL:
        return presets.ALL[name]
    if not (Path(name).suffix or Path(name).exists()):
        raise SpecError(f"There is no file or preset {name!r}. {suggest(name, presets.ALL)}")
    return load(name)


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes escaped, as file names can hold them."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )

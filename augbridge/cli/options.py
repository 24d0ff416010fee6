"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from augbridge import presets
from augbridge.core.errors import SpecError, suggest
from augbridge.serialize import load
from augbridge.spec import Spec

_HELP = f"A YAML or JSON spec file, or a preset: {', '.join(presets.ALL)}."
SpecOption: TypeAlias = Annotated[str, typer.Option(help=_HELP)]
SpecArgument: TypeAlias = Annotated[str, typer.Argument(help=_HELP)]


def read_spec(name: str) -> Spec:
    if name in presets.ALL:
        return presets.ALL[name]
    if not (Path(name).suffix or Path(name).exists()):
        raise SpecError(f"There is no file or preset {name!r}. {suggest(name, presets.ALL)}")
    return load(name)

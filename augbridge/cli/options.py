"""Arguments that several commands share."""

from typing import Annotated, TypeAlias

import typer

from augbridge import presets
from augbridge.core.errors import SpecError, suggest
from augbridge.spec import Spec

SpecOption: TypeAlias = Annotated[str, typer.Option(help=f"A preset: {', '.join(presets.ALL)}.")]


def read_spec(name: str) -> Spec:
    if name not in presets.ALL:
        raise SpecError(f"There is no preset {name!r}. {suggest(name, presets.ALL)}")
    return presets.ALL[name]

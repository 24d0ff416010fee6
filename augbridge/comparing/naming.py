"""One spec or several, each with a name."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from augbridge import presets
from augbridge.core.errors import SpecError
from augbridge.spec import Spec, check_spec

Specs: TypeAlias = Spec | Sequence[Spec] | Mapping[str, Spec]


def named_specs(specs: Specs) -> dict[str, Spec]:
    if not isinstance(specs, Mapping):
        listed = list(specs) if isinstance(specs, list | tuple) else [specs]
        known = [
            next((name for name, preset in presets.ALL.items() if preset == spec), "") for spec in listed
        ]
        numbers = [f"spec {number}" for number in range(1, len(listed) + 1)] if listed[1:] else ["spec"]
        specs = {
            name or number: check_spec(spec)
            for name, number, spec in zip(known, numbers, listed, strict=False)
        }
    if not specs:
        raise SpecError("There is no spec to compare. Give one, a list, or a dict from names to specs.")
    return {str(name): check_spec(spec) for name, spec in specs.items()}


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))

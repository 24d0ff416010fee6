"""One spec or several, each with a name."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from augbridge import presets
from augbridge.core.errors import SpecError
from augbridge.spec import Spec, check_spec

Specs: TypeAlias = Spec | Sequence[Spec] | Mapping[str, Spec]


def named_specs(specs: Specs) -> dict[str, Spec]:
    if not isinstance(specs, Mapping):
        given = [check_spec(spec) for spec in (specs if isinstance(specs, list | tuple) else [specs])]
        specs = {
            _preset_name(spec) or (f"spec {number}" if len(given) > 1 else "spec"): spec
            for number, spec in enumerate(given, 1)
        }
    if not specs:
        raise SpecError("There is no spec to compare. Give one, a list, or a dict from names to specs.")
    return {str(name): check_spec(spec) for name, spec in specs.items()}


def _preset_name(spec: Spec) -> str | None:
    return next((name for name, preset in presets.ALL.items() if preset == spec), None)


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))

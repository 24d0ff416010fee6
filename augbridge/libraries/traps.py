"""The traps that an audit looks for, and what it reports of one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, span

Problems: TypeAlias = Iterator[str]
Check: TypeAlias = Callable[[Any, Frame, Any], Problems]
"""Takes a step, the images that reach it, and the library's reader. Yields the problem in words, if any."""


@dataclass(frozen=True)
class Finding:
    code: str
    """A stable name, such as "idg-shift-axes"."""
    step: str
    problem: str
    fix: str
    left_out: bool = False
    """Whether this is something that a spec does not hold, which makes `from_native` warn."""


class _Trap(NamedTuple):
    names: tuple[str, ...]
    fix: str
    left_out: bool
    check: Check


class Traps(dict[str, _Trap]):
    """One library's traps by code."""

    def at(self, code: str, *names: str, fix: str, left_out: bool = False) -> Callable[[Check], Check]:
        """Check the steps of these classes, or all steps."""

        def register(check: Check) -> Check:
            self[code] = _Trap(names, fix, left_out, check)
            return check

        return register

    def met(self, step: Any, frame: Frame, name: str, reader: object) -> Iterator[Finding]:
        title = "The pipeline" if isinstance(step, list) else type(step).__name__
        for code, trap in self.items():
            applies = not trap.names or name in trap.names
            if applies and (problem := next(trap.check(step, frame, reader), "")):
                yield Finding(code, title, problem, trap.fix, trap.left_out)


def images_of(value_range: Pair | None) -> str:
    return f"images of {span(value_range)}" if value_range else "normalised images"


def names_of(steps: list[Any]) -> str:
    return ", ".join(type(step).__name__ for step in steps)

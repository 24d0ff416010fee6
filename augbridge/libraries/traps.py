"""The traps that an audit looks for, and what it reports of one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from augbridge.core.frame import Frame
from augbridge.libraries.reader import Reader, Visit

Check: TypeAlias = Callable[[Any, Frame, Any], Any]
"""Takes a step, the images that reach it, and the reader. Gives the problem in words, or something false."""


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

    def met(self, visit: Visit, name: str, reader: Reader) -> Iterator[Finding]:
        for code, trap in self.items():
            if (not trap.names or name in trap.names) and (problem := trap.check(*visit, reader)):
                step = "The pipeline" if isinstance(visit.step, list) else type(visit.step).__name__
                yield Finding(code, step, problem, trap.fix, trap.left_out)


def span(pair: Any) -> str:
    low, high = pair
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"


def names_of(steps: list[Any]) -> str:
    return ", ".join(type(step).__name__ for step in steps)

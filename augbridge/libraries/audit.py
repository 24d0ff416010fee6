"""What `audit` returns."""

import html
import textwrap
from dataclasses import dataclass

from augbridge.core.ranges import span
from augbridge.libraries.reader import ImportedStep
from augbridge.libraries.translation import sentence
from augbridge.libraries.traps import Finding
from augbridge.ops.choice import sequence_in_words
from augbridge.spec import Spec

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Audit:
    """Print it, or read its `findings`. `spec` is what `from_native` gives."""

    spec: Spec
    entries: tuple[ImportedStep, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()

    @property
    def steps(self) -> list[tuple[str, str]]:
        """Each step as it was written, and what it does."""
        return [(entry.source, _described(entry)) for entry in self.entries]

    def __repr__(self) -> str:
        lines = [self._opening]
        for number, (source, words) in enumerate(self.steps, 1):
            lines += [_wrapped(source, f"{number:>3}. "), _wrapped(words)]
        lines += ["", *(_wrapped(note, "") for note in self._closing), "", self._count]
        for finding in self.findings:
            lines += [f"  !  {finding.step} [{finding.code}]", _wrapped(finding.problem)]
            lines.append(_wrapped(f"Fix: {finding.fix}"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def table(*rows: tuple[str, ...]) -> str:
            cell = '<td style="text-align:left;vertical-align:top">{}</td>'
            cells = ("".join(cell.format(html.escape(text)) for text in row) for row in rows)
            return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"

        found = ((each.step, each.problem, f"Fix: {each.fix}", each.code) for each in self.findings)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._closing)
        return f"<b>{self._opening}</b>{table(*self.steps)}{notes}<b>{self._count}</b>{table(*found)}"

    @property
    def _opening(self) -> str:
        opening = f"What it does to images of {span(self.spec.value_range)}:"
        return opening if self.entries else f"{opening} nothing."

    @property
    def _closing(self) -> list[str]:
        frame = self.spec.entry()
        steady = "; ".join(op.in_words(frame) for op in self.spec.for_eval().ops) or "does nothing"
        return [f"Outside training, its spec {steady}.", *self.notes]

    @property
    def _count(self) -> str:
        count = len(self.findings)
        return f"{count} finding{'s' if count > 1 else ''}:" if count else "It meets no known trap."


def _described(entry: ImportedStep) -> str:
    words = sequence_in_words(entry.near or entry.ops, entry.before) or "changes no pixel"
    words = sentence((words,), "as documented: " if entry.near else "")
    return f"{words} It stays Native, because {entry.reason.rstrip('.')}." if entry.reason else words


def _wrapped(text: str, opening: str = " " * 5) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=opening, subsequent_indent=" " * len(opening))

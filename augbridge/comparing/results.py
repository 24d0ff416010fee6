"""What the results of `compare` and `compare_training` share: a table, a page and plain data."""

import html
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from augbridge.core.errors import SpecError
from augbridge.core.writing import write_atomically
from augbridge.data.files import PathLike


class Result(ABC):
    """Prints as a table, and displays as a report in a notebook."""

    template: ClassVar[str]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The figures, in types that JSON has."""

    def to_html(self) -> str:
        """The report as one page that asks nothing of the network. What a user named is escaped."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        from augbridge.comparing import charts, pictures

        loader = PackageLoader(__package__)
        pages = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return pages.get_template(self.template).render(result=self, charts=charts, pictures=pictures)

    def save(self, path: PathLike) -> None:
        """Write the report as HTML or the figures as JSON, by the name's ending."""
        text = json.dumps(self.to_dict(), indent=1) if is_json(path) else self.to_html()
        write_atomically(path, text.encode(errors="replace"))

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:48rem;border:0"></iframe>'


def is_json(path: PathLike) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".json"):
        raise SpecError(f"Cannot tell the format of {path}. End its name with .html or .json.")
    return suffix == ".json"


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """The first `text_columns` are aligned left, and the figures after them right."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(h, justify="left" if i < text_columns else "right") for i, h in enumerate(headings))
    table, text = Table(*columns, box=None, pad_edge=False), io.StringIO()
    for row in rows:
        table.add_row(*row)
    plain = Console(file=text, width=1000, markup=False, emoji=False, force_jupyter=False, color_system=None)
    plain.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

"""A spec translated for one library: op by op, what it became and how faithfully."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, TypeAlias

from augbridge.core.errors import SpecError
from augbridge.libraries.calls import Call
from augbridge.ops import Op
from augbridge.spec import PlacedOp, Section, Spec

Verdict: TypeAlias = Literal["native", "bridged", "approximate", "unsupported"]
VERDICTS: tuple[Verdict, ...] = ("native", "bridged", "approximate", "unsupported")
ImageSize: TypeAlias = tuple[int | None, int | None, int | None]
"""Height, width and channels, each None where it is not known."""
TARGET_SETTINGS = ("min_visibility", "mask_fill", "keypoint_pairs", "targets")


@dataclass(frozen=True)
class Request:
    """What a verdict depends on, besides the library."""

    spec: Spec
    shape: ImageSize = (None, None, None)
    stock: bool = False
    """Take the nearest stock object instead of a bridge."""
    standalone: bool = True
    """The library's own code will drive the result, not `build`."""

    @property
    def steps(self) -> list[PlacedOp]:
        return self.spec.steps(*self.shape)


@dataclass(frozen=True)
class Row:
    """What became of one op."""

    step: PlacedOp
    verdict: Verdict
    calls: tuple[Call, ...] = ()
    note: str = ""
    on_our_kernel: bool = False
    """Whether a bridge touches the pixels itself, as the library has no kernel for it."""

    @property
    def op(self) -> Op:
        return self.step.op

    @property
    def position(self) -> int:
        return self.step.position

    def refused(self, why: str) -> "Row":
        return replace(self, verdict="unsupported", calls=(), note=why)


@dataclass(frozen=True, repr=False)
class Translation:
    """What `explain` returns. Print it, or read its `rows` and `verdict`."""

    backend: str
    request: Request
    rows: tuple[Row, ...]
    caveats: tuple[str, ...] = ()
    """What holds for the result as a whole."""

    @property
    def verdict(self) -> Verdict:
        """The least faithful verdict of any op."""
        return max((row.verdict for row in self.rows), key=VERDICTS.index, default="native")

    def section(self, row: Row) -> Section:
        """What a bridge for this row runs."""
        return self.request.spec.section(row.position, row.position + 1)

    def __repr__(self) -> str:
        lines = [f"{self.backend}: {self.verdict}"]
        for row in self.rows:
            lines.append(f"  {row.verdict:<12}{row.op!r}")
            lines += [f"{'':14}-> {call!r}" for call in row.calls]
            lines += textwrap.wrap(row.note, 100, initial_indent=" " * 14, subsequent_indent=" " * 14)
        return "\n".join([*lines, *self.caveats])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def shape_of(image_size: Sequence[int] | None) -> ImageSize:
    if image_size is None:
        return None, None, None
    sides = list(image_size) if isinstance(image_size, Sequence) else []
    if len(sides) not in (2, 3) or not all(isinstance(side, Integral) and side > 0 for side in sides):
        raise SpecError(
            f"image_size={image_size!r} is not valid. Give (height, width) or (height, width, channels)."
        )
    return int(sides[0]), int(sides[1]), int(sides[2]) if sides[2:] else None


def lost_settings(spec: Spec) -> tuple[str, ...]:
    """The caveat for objects that know nothing of a spec's targets."""
    names = [name for name in TARGET_SETTINGS if name in spec.arguments()]
    return (f"It is for the images alone, and ignores the spec's {', '.join(names)}.",) if names else ()


def sentence(clauses: tuple[str, ...], opening: str = "") -> str:
    text = opening + "; ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def per_image_only(row: Row) -> Row:
    """For a library that hands its extension point one image at a time."""
    why = "It mixes the images of a batch, and the library sees one at a time. ab.build and the adapters can."
    return row.refused(why) if row.op.mixes else row

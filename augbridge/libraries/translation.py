"""A spec translated for one library: op by op, what it became and how faithfully."""

import html
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, TypeAlias, TypeGuard

import numpy as np

from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws
from augbridge.core.errors import SpecError
from augbridge.core.primitives import Primitive, Warp
from augbridge.core.records import MAX_SIDE
from augbridge.libraries.calls import Call
from augbridge.libraries.matches import Match
from augbridge.ops import Op
from augbridge.ops.foreign import Foreign
from augbridge.spec import Section, Spec, Step

Verdict: TypeAlias = Literal["native", "bridged", "approximate", "unsupported"]
VERDICTS: tuple[Verdict, ...] = ("native", "bridged", "approximate", "unsupported")
ImageSize: TypeAlias = tuple[int | None, int | None, int | None]
"""Height, width and channels, each None where it is not known."""
TARGET_SETTINGS = ("min_visibility", "mask_fill", "keypoint_pairs", "targets")
HasKernel: TypeAlias = Callable[[Primitive, int | None], bool]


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
    def steps(self) -> list[Step]:
        return self.spec.steps(*self.shape)


@dataclass(frozen=True)
class Row:
    """What became of one op."""

    step: Step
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


def judge(step: Step, match: Match, request: Request, has_kernel: HasKernel, library: str) -> Row:
    """Turn a rule's match into a verdict."""
    if match.calls is not None and not match.gaps:
        return Row(step, "native", match.calls, sentence(match.notes))
    if not request.stock:
        ours = not _uses_kernel(step, has_kernel)
        owner = "augbridge" if ours else library
        reason = "Stock falls short: " if match.calls else ""
        note = f"{sentence(match.gaps, reason)} Runs on {owner}'s kernel."
        return Row(step, "bridged", note=note, on_our_kernel=ours)
    if match.calls is None:
        return Row(step, "unsupported", note=sentence(match.gaps))
    return Row(step, "approximate", match.calls, sentence(match.gaps))


def lost_settings(spec: Spec) -> tuple[str, ...]:
    """The caveat for objects that know nothing of a spec's targets."""
    names = [name for name in TARGET_SETTINGS if name in spec.arguments()]
    return (f"It is for the images alone, and ignores the spec's {', '.join(names)}.",) if names else ()


def sentence(clauses: tuple[str, ...], opening: str = "") -> str:
    text = opening + "; ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def _uses_kernel(step: Step, has_kernel: HasKernel) -> bool:
    if isinstance(step.op, Foreign):
        return False
    frame = replace(step.before, channels=step.before.channels or 3)
    if not frame.has_size:
        frame = replace(frame, height=MAX_SIDE, width=MAX_SIDE)
    primitives = (
        step.op.sketch or []
        if step.op.reads_targets
        else step.op.lower(Draws(NUMPY, np.zeros(1, np.int32)), frame)
    )
    return any(has_kernel(primitive, frame.channels) for primitive in primitives)


def resamples_in_place(primitive: Primitive) -> TypeGuard[Warp]:
    """Whether this is a warp that a library's affine kernel can run: the same size, and no window."""
    if not isinstance(primitive, Warp) or primitive.whole_pixels or primitive.stays_inside:
        return False
    return not primitive.resizes


def in_a_graph(row: Row) -> Row:
    """For a library whose objects may be traced."""
    if row.verdict != "bridged" or not isinstance(row.op, Foreign):
        return row
    note = "It runs in Python, so it cannot be a layer. ab.build, the flows and map_dataset can run it."
    return replace(row, verdict="unsupported", note=note)


def per_image_only(row: Row) -> Row:
    """For a library that hands its extension point one image at a time."""
    if not row.op.mixes:
        return row
    note = (
        "It mixes the images of a batch, and the library sees one at a time. ab.build and the adapters can."
    )
    return replace(row, verdict="unsupported", calls=(), note=note)

"""What each library provides, and how `build` runs its stock objects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeGuard, TypeVar

import numpy as np

from augbridge.backends import BACKENDS
from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws, Samples, derive_seed
from augbridge.core.primitives import Primitive, Warp
from augbridge.core.records import MAX_SIDE
from augbridge.libraries.matches import ExportRules, Match
from augbridge.libraries.translation import ImageSize, Request, Row, Translation, Verdict, sentence
from augbridge.ops.base import nested
from augbridge.ops.foreign import Foreign
from augbridge.runtime.backend import Backend, Divider, Kernels, Runner
from augbridge.spec import PlacedOp, Section

if TYPE_CHECKING:
    from augbridge.libraries.reader import ImportRules, Reader

_SHAPES_KEPT = 256
_Thing = TypeVar("_Thing")

Driver: TypeAlias = Callable[[np.ndarray, Samples], np.ndarray]
"""Seeds a library's exported objects from the samples and runs a batch. One thread uses it at a time."""


class Objects(Protocol):
    """A library's `objects` module: what `export` gives, and how `build` runs it."""

    def export(self, translation: Translation, seed: int | None) -> Any: ...
    def driver(self, translation: Translation) -> Driver: ...
    def kernel(self, primitive: Any, images: np.ndarray) -> np.ndarray: ...


class Library(ABC):
    """All that the rest of augbridge knows of one library. Only `objects` and `reader` import it."""

    name: str
    title: str
    needs: tuple[str, ...]
    """The modules that must be installed."""
    makes_layers = False
    bases: tuple[str, ...]
    """The base classes of its steps, each as its package and its name."""
    exports: ExportRules
    imports: "ImportRules"

    @abstractmethod
    def translate(self, request: Request) -> Translation: ...

    @abstractmethod
    def source(self, translation: Translation) -> str: ...

    @abstractmethod
    def has_kernel(self, primitive: Primitive, channels: int | None) -> bool:
        """Whether a bridge can leave the pixels of this primitive to the library."""

    @abstractmethod
    def objects(self) -> Objects: ...

    @abstractmethod
    def reader(self) -> type["Reader"]: ...

    def matches(self, request: Request) -> list[Match]:
        return [self.exports.match(step.op, step.before) for step in request.steps]

    def judge(self, request: Request) -> tuple[Row, ...]:
        pairs = zip(request.steps, self.matches(request), strict=True)
        return tuple(self._row(step, match, request.stock) for step, match in pairs)

    def _row(self, step: PlacedOp, match: Match, stock_only: bool) -> Row:
        """Turn a rule's match into a verdict."""
        if match.calls is not None and not match.gaps:
            return Row(step, "native", match.calls, sentence(match.notes))
        if stock_only:
            verdict: Verdict = "unsupported" if match.calls is None else "approximate"
            return Row(step, verdict, match.calls or (), sentence(match.gaps))
        ours = any(isinstance(op, Foreign) for op in nested(step.op)) or not self._has_kernel_for(step)
        reason = sentence(match.gaps, "Stock falls short: " if match.calls else "")
        note = f"{reason} Runs on {'augbridge' if ours else self.title}'s kernel."
        return Row(step, "bridged", note=note, on_our_kernel=ours)

    def _has_kernel_for(self, step: PlacedOp) -> bool:
        op, frame = step.op, replace(step.before, channels=step.before.channels or 3)
        frame = frame if frame.has_size else replace(frame, height=MAX_SIDE, width=MAX_SIDE)
        primitives = op.sketch if op.reads_targets else op.lower(Draws(NUMPY, np.zeros(1, np.int32)), frame)
        return any(self.has_kernel(primitive, frame.channels) for primitive in primitives or ())

    @property
    def backend(self) -> Backend:
        return Backend(self.divider, self.kernels, libraries=self.needs, makes_layers=self.makes_layers)

    def kernels(self) -> Kernels:
        return Kernels(self.has_kernel, self.objects().kernel)

    def divider(self, section: Section) -> Divider:
        """Neighbouring native ops run as the stock objects that `export` gives. We draw the bridged ones."""
        made: dict[str, Runner] = {}

        def divide(shape: ImageSize) -> list[tuple[Section, Runner | None]]:
            translation = self.translate(Request(section, shape, standalone=False))
            if len(made) > _SHAPES_KEPT:
                made.clear()
            parts: list[tuple[Section, Runner | None]] = []
            for native, group in groupby(translation.rows, lambda row: row.verdict == "native"):
                rows = tuple(group)
                if not native:
                    parts += [(translation.section(row), None) for row in rows]
                    continue
                part = section.section(rows[0].position, rows[-1].position + 1)
                # Most shapes translate alike, and can share objects that are slow to make.
                key = repr([(row.position, row.calls) for row in rows])
                runner = self._runner(part, rows)
                parts.append((part, made.setdefault(key, runner)))
            return parts

        return divide

    def _runner(self, part: Section, rows: tuple[Row, ...]) -> Runner:
        translation = Translation(self.name, Request(part, standalone=False), rows)
        drivers = Pool(partial(self.objects().driver, translation))

        def run(images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
            with drivers.borrowed() as drive:
                return drive(images, replace(samples, seed=derive_seed(samples.seed or 0, part.first)))

        return run


def resamples_in_place(primitive: Primitive) -> TypeGuard[Warp]:
    """Whether this is a warp that a library's affine kernel can run: the same size, and no window."""
    if not isinstance(primitive, Warp):
        return False
    return not (primitive.whole_pixels or primitive.stays_inside or primitive.resizes)


LIBRARIES: dict[str, Library] = {}


def register(*libraries: Library) -> None:
    for library in libraries:
        LIBRARIES[library.name], BACKENDS[library.name] = library, library.backend


def library_of(step: object) -> Library | None:
    """The library whose step this is. This imports none."""
    for kind in type(step).__mro__:
        for library in LIBRARIES.values():
            if f"{kind.__module__.partition('.')[0]}.{kind.__name__}" in library.bases:
                return library
    return None


class Pool(Generic[_Thing]):
    """Lends each thread its own copy of something that keeps random state."""

    def __init__(self, make: Callable[[], _Thing]) -> None:
        self._make = make
        self._idle: list[_Thing] = []

    @contextmanager
    def borrowed(self) -> Iterator[_Thing]:
        try:
            thing = self._idle.pop()
        except IndexError:
            thing = self._make()
        yield thing
        self._idle.append(thing)

"""What each library provides, and how `build` runs its stock objects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from augbridge.backends import BACKENDS, Backend
from augbridge.core.draws import Samples, derive_seed
from augbridge.core.primitives import Primitive
from augbridge.libraries.matches import ExportRules, Match
from augbridge.libraries.translation import ImageSize, Request, Row, Translation, judge
from augbridge.runtime.backend import Divider, Kernels, Runner
from augbridge.spec import Section

if TYPE_CHECKING:
    from augbridge.libraries.reader import ImportRules, Reader

_SHAPES_KEPT = 256
_Thing = TypeVar("_Thing")

Driver: TypeAlias = Callable[[np.ndarray, Samples], np.ndarray]
"""Seeds a library's exported objects from the samples and runs a batch. One thread uses it at a time."""


class Objects(Protocol):
    """A library's `objects` module: what `export` gives, and how `build` runs it."""

    KERNELS: Kernels

    def export(self, translation: Translation, seed: int | None) -> Any: ...
    def driver(self, translation: Translation) -> Driver: ...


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
        return tuple(judge(step, match, request, self.has_kernel, self.title) for step, match in pairs)

    @property
    def backend(self) -> Backend:
        return Backend(self.divider, self.kernels, libraries=self.needs, makes_layers=self.makes_layers)

    def kernels(self) -> Kernels:
        return self.objects().KERNELS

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
                runner = self._runner(replace(translation, rows=rows), part.first)
                parts.append((part, made.setdefault(key, runner)))
            return parts

        return divide

    def _runner(self, translation: Translation, position: int) -> Runner:
        drivers = Pool(partial(self.objects().driver, translation))

        def run(images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
            with drivers.borrowed() as drive:
                return drive(images, replace(samples, seed=derive_seed(samples.seed or 0, position)))

        return run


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

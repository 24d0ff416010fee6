"""What each library provides, and the runner that `build` makes of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib import import_module
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws, Samples, derive_seed
from augbridge.engines import stepwise
from augbridge.libraries.bridging import result_dtype
from augbridge.libraries.translation import ImageSize, Request, Translation
from augbridge.spec import Section

_SHAPES_KEPT = 256

Driver: TypeAlias = Callable[[np.ndarray, Samples], np.ndarray]
"""Seeds a library's exported objects from the samples and runs a batch. One thread uses it at a time."""


@dataclass(frozen=True)
class Library:
    """A package under `native`. Its `rules` need no framework, and its `objects` import the library."""

    package: str

    def translate(self, request: Request) -> Translation:
        return self._module("rules").translate(request)

    def source(self, translation: Translation) -> str:
        return self._module("rules").source(translation)

    def export(self, translation: Translation, seed: int | None) -> Any:
        return self._module("objects").export(translation, seed)

    def drive(self, translation: Translation) -> Driver:
        return self._module("objects").Driver(translation)

    def kernels(self) -> stepwise.Kernels:
        return self._module("objects").KERNELS

    def runner(self, spec: Section, threads: int | None) -> "LibraryRunner":
        return LibraryRunner(self, spec)

    def _module(self, name: str) -> Any:
        return import_module(f"{__package__}.{self.package}.{name}")


class _Stock:
    """Neighbouring native ops. Their objects keep random state, so each call borrows its own set."""

    def __init__(self, library: Library, translation: Translation, position: int) -> None:
        self._make, self._position = partial(library.drive, translation), position
        self._idle: list[Driver] = []

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        try:
            driver = self._idle.pop()
        except IndexError:
            driver = self._make()
        result = driver(images, replace(samples, seed=derive_seed(samples.seed, self._position)))
        self._idle.append(driver)
        return result


class LibraryRunner:
    """Runs the stock objects that `export` gives, and the bridged ops a whole batch at a time."""

    def __init__(self, library: Library, spec: Section) -> None:
        self._library, self._spec = library, spec
        self._stock: dict[str, _Stock] = {}
        self._steps = lru_cache(_SHAPES_KEPT)(self._plan)

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        result = images
        for step in self._steps(images.shape[1:]):
            result = step(result, samples)
        return result.copy() if np.may_share_memory(result, images) or not result.flags.writeable else result

    def _plan(self, shape: ImageSize) -> list[Driver]:
        translation = self._library.translate(Request(self._spec, shape, standalone=False))
        if len(self._stock) > _SHAPES_KEPT:
            self._stock.clear()
        steps: list[Driver] = []
        for native, group in groupby(translation.rows, lambda row: row.verdict == "native"):
            rows = tuple(group)
            if not native:
                steps += [partial(self._bridge, translation.section(row)) for row in rows]
                continue
            # Most shapes translate alike, and can share objects that are slow to make.
            stock = _Stock(
                self._library, replace(translation, rows=rows), self._spec.first + rows[0].position
            )
            steps.append(self._stock.setdefault(repr([(row.position, row.calls) for row in rows]), stock))
        return steps

    def _bridge(self, section: Section, images: np.ndarray, samples: Samples) -> np.ndarray:
        primitives = section.lower(Draws(NUMPY, samples.keys()), *images.shape[1:])
        return stepwise.run(primitives, images, result_dtype(section, images), self._library.kernels())

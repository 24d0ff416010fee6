"""What each library provides, and the runner that `build` makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from augbridge.core.draws import Samples
from augbridge.native.translation import Request, Shape, Translation
from augbridge.spec import Spec

Driver: TypeAlias = Callable[[np.ndarray, Samples], np.ndarray]
"""Seeds a library's exported objects from the samples and runs a batch. One thread uses it at a time."""


@dataclass(frozen=True)
class Library:
    """A package under `native`. Its `rules` need no framework, and its `objects` import the library."""

    package: str

    def translate(self, request: Request) -> Translation:
        return self._module("rules").translate(request)

    def export(self, translation: Translation, seed: int | None) -> Any:
        return self._module("objects").export(translation, seed)

    def drive(self, translation: Translation) -> Driver:
        return self._module("objects").Driver(translation)

    def runner(self, spec: Spec, threads: int | None) -> "LibraryRunner":
        return LibraryRunner(self, spec)

    def _module(self, name: str) -> Any:
        return import_module(f"{__package__}.{self.package}.{name}")


class LibraryRunner:
    """Runs the objects that `export` gives. They keep random state, so each call borrows its own set."""

    def __init__(self, library: Library, spec: Spec) -> None:
        self._library = library
        self._spec = spec
        self._idle: dict[str, list[Driver]] = {}
        self._prepare = lru_cache(maxsize=1024)(self._translate)

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        translation, idle = self._prepare(images.shape[1:])
        try:
            driver = idle.pop()
        except IndexError:
            driver = self._library.drive(translation)
        result = driver(images, samples)
        idle.append(driver)
        return result.copy() if np.may_share_memory(result, images) or not result.flags.writeable else result

    def _translate(self, shape: Shape) -> tuple[Translation, list[Driver]]:
        translation = self._library.translate(Request(self._spec, shape, standalone=False))
        # Most shapes translate alike, and can share objects that are slow to make.
        if len(self._idle) > 64:
            self._idle.clear()
        signature = repr([shape[2], *((row.verdict, row.calls) for row in translation.rows)])
        return translation, self._idle.setdefault(signature, [])

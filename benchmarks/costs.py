"""What augbridge costs besides its kernels: threads, the way through a library, start-up and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, Rival, shuffled
from timing import rates

import augbridge as ab

Lines = Iterator[list[str]]
"""A table, with its heading first."""


def threads(folder: Path, seconds: float) -> Lines:
    yield ["Preset, 224 px", "1 thread", "2 threads", "Ratio", "Target"]
    for case in map(Case, ab.presets.ALL):
        images = case.data(folder)["images"]
        rivals = {
            str(count): shuffled(ab.build(case.spec, seed=0, threads=count), images) for count in (1, 2)
        }
        one, two = rates(rivals, seconds).values()
        yield [case.work, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}x", "1.7x"]


def _by_hand(spec: ab.Spec, backend: str, images: np.ndarray) -> Rival:
    """The library's stock objects, as `to_code` writes them, called as its manual says."""
    objects: dict[str, Any] = {}
    exec(ab.to_code(spec, backend, image_size=images.shape[1:]), objects)
    augment = objects["augment"]
    if backend == "albumentations":
        return lambda: np.stack([augment(image=image)["image"] for image in images])
    if backend == "idg":
        return augment.flow(images, batch_size=len(images), shuffle=False).__next__
    return lambda: np.asarray(augment(images.astype(np.float32), training=True))


def libraries(folder: Path, seconds: float) -> Lines:
    yield ["Backend", "Size", "By hand", "Through `build`", "Ratio", "Target"]
    spec = ab.Spec([ab.Rotate(30), ab.HorizontalFlip(), ab.Rescale(1 / 255)])
    for backend in ("albumentations", "idg", "keras", "keras_cv"):
        assert ab.explain(spec, backend, image_size=(32, 32, 3)).verdict == "native"
        for side in (32, 224):
            images = Case("Rotate", size=(side, side)).data(folder)["images"]
            rivals = {
                "hand": _by_hand(spec, backend, images),
                "build": shuffled(ab.build(spec, backend, seed=0), images),
            }
            hand, built = rates(rivals, seconds).values()
            yield [backend, f"{side} px", f"{hand:,.0f}", f"{built:,.0f}", f"{built / hand:.2f}x", "0.9x"]


_FIRST_BATCH = """
import time
start = time.perf_counter()
import augbridge as ab, numpy as np
imported = time.perf_counter()
{setup}
ab.build(ab.presets.{preset}, seed=0)(np.full((32, 224, 224, 3), 99, np.uint8))
print(imported - start, time.perf_counter() - imported)
"""
# File modes do not stop root, so every folder is refused where Numba asks for it.
_NOTHING_WRITABLE = """
from numba.core import caching
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""


def _in_new_process(source: str, **environment: str) -> list[float]:
    command = [sys.executable, "-c", source]
    done = subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE)
    return [*map(float, done.stdout.split())]


def startup(folder: Path, seconds: float) -> Lines:
    def first_batch(preset: str, cache: str, setup: str = "") -> list[float]:
        return _in_new_process(_FIRST_BATCH.format(preset=preset, setup=setup), NUMBA_CACHE_DIR=cache)

    yield ["Step", "Seconds", "Target"]
    imports = []
    for preset in ("caltech", "stateless"):
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = (first_batch(preset, cache) for _ in range(4))
        imports += [run[0] for run in warm]
        yield [f"First `{preset}` batch, cold cache", f"{cold[1]:.2f}", "10"]
        yield [f"First `{preset}` batch, warm cache", f"{statistics.median(run[1] for run in warm):.2f}", "1"]
    yield [
        "First `caltech` batch, nothing writable",
        f"{first_batch('caltech', '', _NOTHING_WRITABLE)[1]:.2f}",
        "10",
    ]
    yield ["`import augbridge`", f"{statistics.median(imports):.2f}", "0.5"]


def _resident_mib() -> float:
    """Linux only."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def memory(folder: Path, seconds: float) -> Lines:
    case, marks = Case("heavy", size=(64, 64)), (10, 100, 1_000, 10_000)
    images = case.data(folder)["images"]
    makers = {
        "build": shuffled(ab.build(case.spec, seed=0), images),
        "flow": ab.flow(case.spec, np.concatenate([images] * 20)[:-25], seed=0).__next__,
    }
    yield [
        f"MiB gained, with batches of {images.size * 4 / 2**20:g} MiB",
        *(f"{mark:,} batches" for mark in marks),
    ]
    for name, make_batch in makers.items():
        make_batch()
        start, gains = _resident_mib(), []
        for count in range(1, marks[-1] + 1):
            make_batch()
            gains += [f"{_resident_mib() - start:.1f}"] if count in marks else []
        yield [f"`{name}`", *gains]


TABLES: dict[str, Callable[[Path, float], Lines]] = {
    table.__name__: table for table in (memory, threads, libraries, startup)
}

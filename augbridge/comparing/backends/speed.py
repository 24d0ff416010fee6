"""Times one backend through one adapter."""

import gc
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from augbridge.backends import get_backend
from augbridge.comparing.backends.distributions import BatchFunction, runner
from augbridge.core.optional import require
from augbridge.data.flows import flow
from augbridge.data.options import default_threads
from augbridge.integrations.as_layer import as_layer
from augbridge.integrations.tf_data import map_dataset
from augbridge.spec import Spec

BATCH = 32
_VALUES_A_PASS = 2**25

Pass: TypeAlias = Callable[[], Iterator[Any]]
"""Gives each batch of the data once."""


class Timing(NamedTuple):
    images_per_second: float
    warm_up_seconds: float
    """From nothing to the first batch, with the library already imported."""
    memory_megabytes: float
    """The most that the process's resident memory grew."""


def calling(run: BatchFunction, batches: np.ndarray) -> Pass:
    return lambda: map(run, batches)


def _build(spec: Spec, backend: str, batches: np.ndarray) -> Pass:
    return calling(runner(spec, backend, 0), batches)


def _flow(spec: Spec, backend: str, batches: np.ndarray) -> Pass:
    made = flow(spec, batches.reshape(-1, *batches.shape[2:]), batch_size=BATCH, backend=backend, seed=0)

    def one_pass() -> Iterator[Any]:
        made.reset()
        return made.one_epoch()

    return one_pass


def _map_dataset(spec: Spec, backend: str, batches: np.ndarray) -> Pass:
    tf = require("tensorflow")
    source = tf.data.Dataset.from_tensors({"images": batches[0]}).repeat(len(batches))
    return map_dataset(spec, source, backend, seed=0).prefetch(2).__iter__


def _layer(spec: Spec, backend: str, batches: np.ndarray) -> Pass:
    """Traced or compiled as `fit` would."""
    keras, layer = require("keras"), as_layer(spec, backend, seed=0)

    class Training(keras.Model):  # type: ignore[name-defined]
        def call(self, images: Any) -> Any:
            if spec.mixes:
                return self.augment({"images": images}, training=True)["images"]
            return self.augment(images, training=True)

    model = Training()
    model.augment = layer
    framework = keras.backend.backend()
    # TensorFlow's XLA refuses the stock geometric layers.
    compiles = framework == "jax" or (framework == "tensorflow" and backend == "graph")
    model.compile(jit_compile=compiles and layer.supports_jit)
    return calling(model.predict_on_batch, batches)


ADAPTERS = {"build": _build, "flow": _flow, "map_dataset": _map_dataset, "as_layer": _layer}


def serves(adapter: str, backend: str) -> bool:
    if adapter == "map_dataset":
        return bool(find_spec("tensorflow"))
    return adapter != "as_layer" or get_backend(backend).makes_layers


def batches_of(images: np.ndarray) -> np.ndarray:
    """(batches, 32, H, W, C): enough to keep the cores busy."""
    count = np.clip(_VALUES_A_PASS // (BATCH * images[0].size), min(default_threads(), 4), 16)
    return np.resize(images, (count, BATCH, *images.shape[1:]))


def time_passes(make: Callable[[], Pass], images: int, seconds: float) -> Timing:
    """Times whole passes: within a pass, prefetching could make batches before the clock starts."""
    with _resident_memory() as sizes:
        start = time.perf_counter()
        one_pass = make()
        batches = one_pass()
        next(batches)
        warm_up, times = time.perf_counter() - start, list[float]()
        del batches
        while not times or sum(times) < seconds:
            start = time.perf_counter()
            deque(one_pass(), 0)
            times.append(time.perf_counter() - start)
    return Timing(images / float(np.median(times)), warm_up, (max(sizes) - sizes[0]) / 1e6)


@contextmanager
def _resident_memory() -> Iterator[list[int]]:
    import psutil

    gc.collect()
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield sizes
    finally:
        sizes.append(process.memory_info().rss)
        done.set()
        watcher.join()

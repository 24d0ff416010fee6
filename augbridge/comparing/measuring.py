"""What a comparison measures of one backend."""

import time
from collections.abc import Callable

import numpy as np

from augbridge.augmenter import build
from augbridge.comparing.pinning import pinned
from augbridge.ops.normalization import Normalization
from augbridge.spec import Spec

BATCH = 32


def visible(spec: Spec) -> Spec:
    """The spec without the normalisation at its end, so that its results are still pictures."""
    ops = list(spec.ops)
    while ops and isinstance(ops[-1], Normalization):
        ops.pop()
    return spec.with_ops(ops)


def replay(spec: Spec, backend: str, images: np.ndarray, seed: int) -> list[np.ndarray]:
    """Each image under a pinned draw of its own. The draws depend on the seed alone."""
    rng = np.random.default_rng(seed)
    return [build(pinned(spec, rng), backend, seed=seed, dtype="float32")(image) for image in images]


def levels(spec: Spec, results: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The mean absolute difference, in 255ths of the value range."""
    low, high = spec.output().value_range or (min(map(np.min, expected)), max(map(np.max, expected)))
    errors = [np.abs(result - wanted).mean() for result, wanted in zip(results, expected, strict=True)]
    return float(np.mean(errors) / (high - low or 1) * 255)


def images_per_second(run: Callable[[np.ndarray], np.ndarray], images: np.ndarray, seconds: float) -> float:
    """The median rate over batches of 32, after one batch to warm up."""
    batch = np.resize(images, (BATCH, *images.shape[1:]))
    run(batch)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run(batch)
        times.append(time.perf_counter() - start)
    return BATCH / float(np.median(times))

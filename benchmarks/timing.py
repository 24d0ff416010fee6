"""Times rivals in turns within one run, so that a busy machine slows them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sized
from pathlib import Path

import cv2
import numpy as np

ROUNDS = 5


def rates(rivals: Mapping[str, Callable[[], Sized]], seconds: float) -> dict[str, float]:
    """Each rival's median images a second. A rival makes one batch a call, and runs for about `seconds`."""
    for make_batch in rivals.values():
        make_batch()
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, make_batch in rivals.items():
            images, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds / ROUNDS or not images:
                images += len(make_batch())
            samples[name].append(images / elapsed)
    return {name: statistics.median(values) for name, values in samples.items()}


def contenders(rivals: Mapping[str, Callable[[], Sized]]) -> dict[str, Callable[[], Sized]]:
    """Those that a first look, after their warm-up, finds at least half as fast as the fastest."""

    def rate(make_batch: Callable[[], Sized]) -> float:
        start = time.perf_counter()
        return len(make_batch()) / (time.perf_counter() - start)

    first = {name: rate(make_batch) for name, make_batch in rivals.items()}
    best = max(first.values(), default=0)
    found = {name: max(first[name], rate(rivals[name])) for name in rivals if first[name] > best / 8}
    return {name: rivals[name] for name in found if found[name] > max(found.values()) / 2}


def load_photos(folder: Path, count: int, height: int, width: int) -> np.ndarray:
    """RGB photos from all over the folder, as one uint8 batch."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise SystemExit(f"There are no JPEG or PNG files under {folder}.")
    photos = (cv2.imread(str(paths[i * len(paths) // count]), cv2.IMREAD_COLOR_RGB) for i in range(count))
    return np.stack([cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA) for photo in photos])

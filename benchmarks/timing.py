"""Times rivals in turns within one run, so that a busy machine slows them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np

ROUNDS = 5


def rates(rivals: Mapping[str, Callable[[], np.ndarray]], seconds: float) -> dict[str, float]:
    """Each rival's median images a second. A rival makes one batch a call, and runs for about `seconds`."""
    for make_batch in rivals.values():
        make_batch()
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, make_batch in rivals.items():
            images, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds / ROUNDS:
                images += len(make_batch())
            samples[name].append(images / elapsed)
    return {name: statistics.median(values) for name, values in samples.items()}


def load_photos(folder: Path, count: int, height: int, width: int) -> np.ndarray:
    """RGB photos from all over the folder, as one uint8 batch."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise SystemExit(f"There are no JPEG or PNG files under {folder}.")
    photos = (cv2.imread(str(paths[i * len(paths) // count]), cv2.IMREAD_COLOR_RGB) for i in range(count))
    return np.stack([cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA) for photo in photos])

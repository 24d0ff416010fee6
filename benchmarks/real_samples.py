"""Times one photo a call, at sizes that never repeat, on one thread.

python benchmarks/real_samples.py YOLO_FOLDER [--rounds 15] [--against CHECKOUT]

The folder has images/ and labels/, as YOLO lays them out. `--against` adds the presets on batches of one
size, beside the augbridge in another checkout.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np

import augbridge as ab

Sample = dict[str, Any]
Rival = tuple[Callable[..., Any], list[Sample]]
"""A function that takes a sample as keywords, and the samples for one turn."""
NORMALIZE = ab.Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
TILE = 5000
# By default glibc hands large arrays back to the system, and the page faults can triple Albumentations' time.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}

# Runs in each checkout, and answers a preset and a size with the seconds that a batch takes.
PRESET_TIMER = """
import sys, time, numpy as np, augbridge as ab
for line in sys.stdin:
    name, size = line.split()
    size, spec = int(size), ab.presets.ALL[name]
    crops = ab.RandomCrop | ab.RandomResizedCrop
    ops = [op.replace(height=size, width=size) if isinstance(op, crops) else op for op in spec.ops]
    spec = spec.with_ops(ops)
    images = np.random.default_rng(0).integers(0, 256, (32, size, size, 3), np.uint8)
    augment, calls = ab.build(spec, seed=0, threads=1), 900 // size
    augment(images), augment(images)
    start = time.perf_counter()
    for _ in range(calls):
        augment(images)
    print((time.perf_counter() - start) / calls, flush=True)
"""


def classification() -> tuple[ab.Spec, Any]:
    ops = [ab.RandomResizedCrop(224, 224), ab.HorizontalFlip(), ab.ColorJitter(0.4, 0.4, 0.4, 36), NORMALIZE]
    steps = [A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1)]
    return ab.Spec(ops), A.Compose([*steps, A.Normalize()])


def detection(colour: str) -> tuple[ab.Spec, Any]:
    ours, theirs = {
        "ColorJitter": (ab.ColorJitter(0.2, 0.2, 0.2, 18), A.ColorJitter(0.2, 0.2, 0.2, 0.05, p=1)),
        "brightness and contrast": (
            ab.Group(ab.Brightness(gain=0.2), ab.Brightness(offset=0.2), p=0.5),
            A.RandomBrightnessContrast(),
        ),
    }[colour]
    ops = [ab.ResizeLongest(640), ab.PadTo(640, 640), ab.HorizontalFlip(), ours, NORMALIZE]
    steps = [A.LongestMaxSize(640), A.PadIfNeeded(640, 640), A.HorizontalFlip(), theirs, A.Normalize()]
    return ab.Spec(ops), A.Compose(steps, A.BboxParams("pascal_voc", ["box_labels"]))


def read_yolo(folder: Path) -> list[Sample]:
    samples = []
    for path in sorted((folder / "images").rglob("*.jpg")):
        labels = (folder / "labels" / path.relative_to(folder / "images")).with_suffix(".txt")
        rows = np.array(labels.read_text().split() if labels.exists() else [], float).reshape(-1, 5)
        corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
        samples.append(
            {"image": cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), "boxes": corners, "labels": rows[:, 0]}
        )
    if not samples:
        raise SystemExit(f"There are no JPEG files under {folder / 'images'}.")
    return samples


def cut(photo: Sample, height: int, width: int) -> Sample:
    """The photo's top left corner, with the boxes that are in it and a mask of them."""
    boxes = np.clip(photo["boxes"] * np.tile(photo["image"].shape[1::-1], 2), 0, [width, height] * 2)
    kept, mask = (boxes[:, 2:] - boxes[:, :2] > 2).all(1), np.zeros((height, width), np.uint8)
    for number, (left, top, right, bottom) in enumerate(boxes[kept].astype(int), 1):
        mask[top:bottom, left:right] = number
    image = photo["image"][:height, :width].copy()
    return {
        "image": image,
        "mask": mask,
        "bboxes": np.float32(boxes[kept]),
        "box_labels": photo["labels"][kept],
    }


def new_cuts(photos: list[Sample], rng: np.random.Generator, used: set[tuple[int, int]]) -> list[Sample]:
    samples = []
    for photo in photos:
        full = np.array(photo["image"].shape[:2])
        tried = (tuple(rng.integers(full * 3 // 4, full).tolist()) for _ in range(1000))
        if not (size := next((size for size in tried if size not in used), None)):
            raise SystemExit("The photos have no new sizes left. Use larger ones, or fewer rounds.")
        used.add(size)
        samples.append(cut(photo, *size))
    return samples


def at_mean_size(photos: list[Sample]) -> list[Sample]:
    height, width = (np.mean([photo["image"].shape[:2] for photo in photos], 0) * 7 / 8).astype(int).tolist()
    return [
        cut(photo | {"image": cv2.resize(photo["image"], (width, height))}, height, width) for photo in photos
    ]


def seconds(rival: Rival) -> float:
    function, samples = rival
    start = time.perf_counter()
    for sample in samples:
        function(**sample)
    return (time.perf_counter() - start) / len(samples)


def row(name: str, peer: str, turn: Callable[[int], float], rounds: int) -> None:
    """`turn(0)` times ours and `turn(1)` the peer. They take turns at going first, after a warm-up."""
    times = [{side: turn(side) for side in ((0, 1), (1, 0))[number % 2]} for number in range(rounds + 1)][1:]
    ours, theirs = (statistics.median(each[side] for each in times) * 1e6 for side in (0, 1))
    ratio = statistics.median(each[1] / each[0] for each in times)
    print(f"| {name} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ratio:.2f}x |", flush=True)


def cases(photos: list[Sample]) -> Iterator[tuple[str, str, Callable[[int], Rival]]]:
    rng, used = np.random.default_rng(0), set[tuple[int, int]]()

    def with_keys(samples: list[Sample], *keys: str) -> list[Sample]:
        return [{key: sample[key] for key in ("image", *keys)} for sample in samples]

    def sizes(spec: ab.Spec, *keys: str) -> Callable[[int], Rival]:
        augment = ab.build(spec, seed=0, threads=1)
        return lambda side: (
            augment,
            with_keys(at_mean_size(photos) if side else new_cuts(photos, rng, used), *keys),
        )

    def against(spec: ab.Spec, compose: Any, samples: Callable[[], list[Sample]]) -> Callable[[int], Rival]:
        functions = ab.build(spec, seed=0, threads=1), compose
        return lambda side: (functions[side], samples())

    def cuts(*keys: str) -> Callable[[], list[Sample]]:
        return lambda: with_keys(new_cuts(photos, rng, used), *keys)

    boxes, spec = ("bboxes", "box_labels"), classification()[0]
    yield "A new size on every call", "One size", sizes(spec)
    yield "The same with a mask", "One size", sizes(spec, "mask")
    yield "The same with a mask and boxes", "One size", sizes(spec, "mask", *boxes)
    yield (
        "RandomResizedCrop, flip, ColorJitter, Normalize",
        "Albumentations",
        against(*classification(), cuts()),
    )
    for colour in ("ColorJitter", "brightness and contrast"):
        name = f"Longest side, pad, flip, {colour}, Normalize, with boxes"
        yield name, "Albumentations", against(*detection(colour), cuts(*boxes))
    image = cv2.resize(photos[0]["image"], (TILE, TILE))
    for dtype in ("uint8", "int64", "float32"):
        tiles = [{"image": image, "mask": (image[..., 0] // 32).astype(dtype)}] * 32
        crops = ab.Spec([ab.RandomCrop(512, 512)]), A.Compose([A.RandomCrop(512, 512)])
        yield (
            f"A 512 px crop of a {TILE} px tile, {dtype} mask",
            "Albumentations",
            against(*crops, tiles.copy),
        )


def presets_against(checkout: Path, rounds: int) -> None:
    timers = [
        subprocess.Popen(
            [sys.executable, "-c", PRESET_TIMER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
        )
        for folder in (Path(ab.__file__).parents[1], checkout)
    ]

    def turn(request: str, side: int) -> float:
        print(request, file=timers[side].stdin, flush=True)
        return float(timers[side].stdout.readline())

    for size in (224, 32):
        for name in ab.presets.ALL:
            row(f"`{name}`, 32 images of {size} px", checkout.name, partial(turn, f"{name} {size}"), rounds)
    for timer in timers:
        timer.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    options = parser.parse_args()
    if not os.environ.keys() >= ALLOCATOR.keys():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)
    cv2.setNumThreads(1)
    print("| Work | Our µs a call | Against | Its µs | Ratio |\n" + "|---" * 5 + "|")
    for name, peer, rival in cases(read_yolo(options.folder)):
        row(name, peer, lambda side, rival=rival: seconds(rival(side)), options.rounds)
    if options.against:
        presets_against(options.against, options.rounds)


if __name__ == "__main__":
    main()

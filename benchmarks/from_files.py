"""From JPEG files to float32 batches of 32 at 224 px with `caltech`, against each peer at its best set-up.

python benchmarks/from_files.py CLASS_FOLDERS [--tables speed scaling memory] [--copies 1] [--seconds 2]
"""

import argparse
import os
import resource
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import rates

import augbridge as ab
from augbridge.data.options import default_threads

BATCH = 32
SIZE = (224, 224)
MIB = 2**20
Rival = Callable[[], np.ndarray]


def new_flow(folder: Path, **options: Any) -> Any:
    return ab.flow_from_directory(ab.presets.caltech, folder, SIZE, batch_size=BATCH, seed=0, **options)


def run_epoch(flow: Any) -> np.ndarray:
    return np.concatenate([labels for _, labels in flow.one_epoch()])


def generator_setups(folder: Path, pool: ThreadPoolExecutor, cores: int) -> dict[str, Rival]:
    import tensorflow as tf

    generator = tf.keras.preprocessing.image.ImageDataGenerator(
        rotation_range=30,
        width_shift_range=0.1,
        height_shift_range=0.1,
        shear_range=0.2,
        zoom_range=0.2,
        horizontal_flip=True,
        rescale=1 / 255,
    )
    flow = generator.flow_from_directory(folder, SIZE, batch_size=BATCH)

    def labels(_: int = 0) -> np.ndarray:
        return next(flow)[1]

    return {"1 thread": labels, f"{cores} threads": lambda: np.concatenate([*pool.map(labels, range(cores))])}


def albumentations_setups(folder: Path, pool: ThreadPoolExecutor, cores: int) -> dict[str, Rival]:
    """The files are listed beforehand, and each thread refills one batch, which spares it page faults."""
    import peers

    compose, paths = peers.A.Compose(peers.albumentations_preset("caltech")), new_flow(folder).filepaths
    batches = np.empty((cores, BATCH, *SIZE, 3), np.float32)

    def fill(batch: np.ndarray, rows: np.ndarray) -> np.ndarray:
        for place, row in enumerate(rows):
            image = cv2.imdecode(np.fromfile(paths[row], np.uint8), cv2.IMREAD_COLOR_RGB)
            image = cv2.resize(image, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
            batch[place % BATCH] = compose(image=image)["image"]
        return rows

    def setup(threads: int, opencv_threads: int) -> Rival:
        def run() -> np.ndarray:
            cv2.setNumThreads(opencv_threads)
            shares = np.array_split(np.random.permutation(len(paths))[: 8 * BATCH * threads], threads)
            return np.concatenate([*pool.map(fill, batches, shares)])

        return run

    return {f"{cores} threads": setup(cores, 1), "OpenCV threads": setup(1, cores)}


def speed(folder: Path, seconds: float) -> Iterator[str]:
    cores, cached = default_threads(), new_flow(folder)
    ours = {"First epoch": lambda: run_epoch(new_flow(folder)), "Later epochs": lambda: run_epoch(cached)}
    targets = {"ImageDataGenerator": (8, 20), "OpenCV with Albumentations": (1.3, 3)}
    with ThreadPoolExecutor(cores) as pool:
        setups = generator_setups(folder, pool, cores), albumentations_setups(folder, pool, cores)
        theirs = {
            peer: {f"{peer}, {name}": rival for name, rival in rivals.items()}
            for peer, rivals in zip(targets, setups, strict=True)
        }
        rate = rates(
            ours | {name: rival for rivals in theirs.values() for name, rival in rivals.items()}, seconds
        )
    yield "| Row | Images/s | Peer at its best | Peer's images/s | Ratio | Target |\n" + "|---" * 6 + "|"
    for peer, rivals in theirs.items():
        best = max(rivals, key=rate.__getitem__)
        for row, target in zip(ours, targets[peer], strict=True):
            ratio = rate[row] / rate[best]
            yield f"| {row} | {rate[row]:,.0f} | {best} | {rate[best]:,.0f} | {ratio:.2f}x | {target:g}x |"


def linked(folder: Path, copies: int, into: Path) -> Path:
    """A folder that holds each image `copies` times, as links."""
    for name in new_flow(folder).filenames:
        for copy in range(copies):
            link = into / Path(name).with_stem(f"{Path(name).stem}_{copy}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((folder / name).resolve())
    return into


def scaling(folder: Path, seconds: float) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {"1x": folder, "10x": linked(folder, 10, Path(scratch))}
        rivals = {name: lambda path=path: run_epoch(new_flow(path)) for name, path in folders.items()}
        rate = rates(rivals, seconds)
        counts = {name: new_flow(path).samples for name, path in folders.items()}
    yield "| Files | First epoch, with listing | Growth |\n" + "|---" * 3 + "|"
    for name, count in counts.items():
        taken = count / rate[name]
        yield f"| {count:,} | {taken:.2f} s | {taken * rate['1x'] / counts['1x']:.1f}x |"


def memory(folder: Path, seconds: float) -> Iterator[str]:
    """Peak memory never falls, so this table runs first. Linux counts it in KiB."""
    run_epoch(new_flow(folder, cache_bytes=0))
    without_cache = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with tempfile.TemporaryDirectory() as scratch:
        flow = new_flow(linked(folder, 10, Path(scratch)), cache_bytes=512 * MIB)
        yield f"| Epoch of {flow.samples:,} files | Peak memory above a flow with no cache | Budget |"
        yield "|---" * 3 + "|"
        for epoch in range(1, 21):
            run_epoch(flow)
            if epoch in (1, 2, 10, 20):
                grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - without_cache
                yield f"| {epoch} | {grown / 1024:.0f} MiB | 512 MiB |"


TABLES = {table.__name__: table for table in (memory, scaling, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of JPEG files for each class")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--copies", type=int, default=1, help="read each file this many times an epoch")
    parser.add_argument("--seconds", type=float, default=2, help="for each rival")
    arguments = parser.parse_args()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with tempfile.TemporaryDirectory() as scratch:
        folder = linked(arguments.folder, arguments.copies, Path(scratch))
        for name, table in TABLES.items():
            if name in arguments.tables:
                print(*table(folder, arguments.seconds), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()

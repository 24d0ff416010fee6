"""Batches of 32 from memory: augbridge against each peer at its best set-up, in one run.

python benchmarks/from_memory.py PHOTO_FOLDER [--tables presets ops ...] [--only TEXT] [--seconds 0.5]
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
from timing import load_photos, rates

import augbridge as ab
from augbridge.engines.cpu.workers import usable_cores

BATCH = 32
Photos = Callable[[int, int], np.ndarray]
Rivals = dict[str, Callable[[], np.ndarray]]


class Row(NamedTuple):
    name: str
    ours: Callable[[], np.ndarray]
    theirs: Rivals
    target: float


def shuffled(spec: ab.Spec, images: np.ndarray, **options: Any) -> Callable[[], np.ndarray]:
    """Calls as a flow does, with new shuffled indices each time."""
    augment, rng = ab.build(spec, seed=0, **options), np.random.default_rng(0)
    return lambda: augment(images, index=rng.integers(10**6, size=len(images)))


def against_albumentations(
    name: str, spec: ab.Spec, transforms: list[Any], images: np.ndarray, target: float
) -> Row:
    setups = peers.albumentations_setups(transforms, images, usable_cores())
    return Row(name, shuffled(spec, images), setups, target)


def presets(photos: Photos) -> Iterator[Row]:
    for name, spec in ab.presets.ALL.items():
        # `mnist` is for digits, and `imagenet` always gives 224 px.
        for side in {"mnist": [28], "imagenet": [224]}.get(name, [224, 64, 32]):
            images = photos(side, side)[..., : 1 if name == "mnist" else 3].copy()
            target = 15 if side <= 64 else 5 if name == "heavy" else 3
            yield against_albumentations(
                f"{name}, {side} px", spec, peers.albumentations_preset(name), images, target
            )


def inputs(photos: Photos) -> Iterator[Row]:
    caltech, transforms, images = ab.presets.caltech, peers.albumentations_preset("caltech"), photos(224, 224)
    in_floats = caltech.replace(ops=caltech.ops[:-1], value_range=(0, 1))
    yield against_albumentations("caltech, float32", in_floats, transforms[:-1], images / np.float32(255), 3)
    yield against_albumentations("caltech, 1 channel", caltech, transforms, images[..., :1].copy(), 3)
    yield against_albumentations("caltech, 197x301", caltech, transforms, photos(197, 301), 3)
    yield against_albumentations("caltech, 1024 px", caltech, transforms, photos(1024, 1024), 3)
    augment, compose = ab.build(caltech, seed=0), peers.A.Compose(transforms)
    one_by_one = {"1 thread": lambda: compose(image=images[0])["image"][None]}
    yield Row("caltech, one image a call", lambda: augment(images[0])[None], one_by_one, 1)


def threads(photos: Photos) -> Iterator[Row]:
    for name in ("caltech", "heavy"):
        on = partial(shuffled, ab.presets.ALL[name], photos(224, 224))
        yield Row(f"{name}, 224 px, 2 threads", on(threads=2), {"cpu, 1 thread": on(threads=1)}, 1.7)


def ops(photos: Photos) -> Iterator[Row]:
    for name, (op, transform) in peers.single_ops().items():
        yield against_albumentations(name, ab.Spec([op]), [transform], photos(224, 224), 1)


def graph(photos: Photos) -> Iterator[Row]:
    images = photos(224, 224)
    ours = shuffled(ab.presets.caltech, images, backend="graph")
    yield Row("graph, compiled, caltech, 224 px", ours, peers.keras_caltech_setups(images, usable_cores()), 8)


TABLES = {table.__name__: table for table in (presets, inputs, threads, ops, graph)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEG or PNG photos, at any depth")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--only", nargs="+", default=[""], help="keep the rows whose name holds one of these")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each rival in each row")
    arguments = parser.parse_args()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    photos = cache(partial(load_photos, arguments.folder, BATCH))
    print("| Row | Images/s | Peer's images/s | Peer's best set-up | Ratio | Target |\n" + "|---" * 6 + "|")
    for table in arguments.tables:
        for row in TABLES[table](photos):
            if any(text in row.name for text in arguments.only):
                theirs = rates({"ours": row.ours, **row.theirs}, arguments.seconds)
                ours, best = theirs.pop("ours"), max(theirs, key=theirs.__getitem__)
                figures = f"{ours:,.0f} | {theirs[best]:,.0f} | {best} | {ours / theirs[best]:.1f}x"
                print(f"| {row.name} | {figures} | {row.target:g}x |", flush=True)


if __name__ == "__main__":
    main()

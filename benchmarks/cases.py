"""A case is one piece of work on one kind of data, through one interface."""

from collections.abc import Callable
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from timing import load_photos

import augbridge as ab
from augbridge.ops.examples import examples

Rival: TypeAlias = Callable[[], Any]
"""Does the work once, and returns something with one entry for each image."""
Data: TypeAlias = dict[str, np.ndarray]

CLASSES, BOXES = 10, 8
# A dataset ends after this many batches, so that it does no work while a rival is timed.
EPOCH = 8
_MOST_PIXELS_A_BATCH = 2**23


class Case(NamedTuple):
    work: str
    through: str = "batch"
    size: tuple[int, int] = (224, 224)
    dtype: str = "uint8"
    channels: int = 3
    targets: bool = False
    backend: str = "cpu"

    def __str__(self) -> str:
        (height, width), usual = self.size, Case(self.work)
        parts = {
            "backend": self.backend,
            "through": "one image a call" if self.through == "image" else self.through,
            "dtype": self.dtype,
            "channels": f"{self.channels} channel{'s' * (self.channels > 1)}",
            "targets": "masks and boxes",
        }
        unusual = (text for name, text in parts.items() if getattr(self, name) != getattr(usual, name))
        return ", ".join([self.work, f"{height} px" if height == width else f"{height}x{width}", *unusual])

    @property
    def spec(self) -> ab.Spec:
        return specs(*self.size, self.channels)[self.work]

    @property
    def on_tensors(self) -> bool:
        return self.backend == "graph" or self.through == "layer"

    @property
    def target(self) -> float:
        """The ratio to reach."""
        if self.on_tensors:
            return 10 if self.work == "caltech" else 1
        if self.work not in ab.presets.ALL or self.through != "batch":
            return 1
        return 15 if max(self.size) <= 64 else 5 if self.work == "heavy" else 3

    def data(self, folder: Path) -> Data:
        """A batch of 32, or fewer large images. Floats hold 0 to 255."""
        height, width = self.size
        count = 1 if self.through == "image" else min(32, max(4, _MOST_PIXELS_A_BATCH // (height * width)))
        photos = _photos(folder, count, height, width)
        data = {"images": photos.take(range(self.channels), -1, mode="wrap").astype(self.dtype)}
        if self.spec.mixes:
            data["labels"] = np.eye(CLASSES, dtype=np.float32)[np.arange(count) % CLASSES]
        if self.targets:
            rng = np.random.default_rng(0)
            corners, sides = rng.uniform(0, 0.6, (count, BOXES, 2)), rng.uniform(0.1, 0.4, (count, BOXES, 2))
            boxes = np.concatenate([corners, corners + sides], -1) * [width, height, width, height]
            data["masks"] = np.stack([cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) // 32 for photo in photos])
            data |= {
                "boxes": boxes.astype(np.float32),
                "box_labels": rng.integers(CLASSES, size=(count, BOXES)),
            }
        return data


_photos = lru_cache(2)(load_photos)


def scaled(height: int, width: int, factor: float) -> tuple[int, int]:
    return max(round(height * factor), 1), max(round(width * factor), 1)


@lru_cache
def specs(height: int, width: int, channels: int) -> dict[str, ab.Spec]:
    """Every preset and op, for images of this shape. Whitening is left out: no peer has it."""
    size, margin = (height, width), max(height // 28, 1)
    units = ab.Normalize(*([value * (1 + c / 50) for c in range(channels)] for value in (115, 58)))
    choices = ab.Brightness(gain=0.3), ab.Gamma(0.3), ab.Rotate(30)

    def adapted(op: ab.Op) -> ab.Op:
        if isinstance(op, ab.RandomCrop | ab.RandomResizedCrop):
            return op.replace(height=height, width=width)
        return units if isinstance(op, ab.Normalize) else op

    # These replace the ops' own examples, to fit the size or to do the work that the peers are set to do.
    matched = [
        ab.Rotate90() if height == width else ab.Rotate90(1),
        *(ab.Shift(0.1, 0.1), ab.Zoom(0.2), ab.Shear(x=10)),
        ab.Affine(ab.Zoom(0.2), ab.Rotate(30), ab.Shift(0.1, 0.1)),
        *(ab.Perspective(0.1), ab.Elastic(), ab.GridDistortion()),
        *(ab.Resize(*scaled(*size, 0.7)), ab.ResizeLongest(max(scaled(*size, 0.7)))),
        *(ab.ResizeShortest(min(scaled(*size, 1.4))), ab.Letterbox(height, width * 3 // 4)),
        *(ab.CenterCrop(*scaled(*size, 0.85)), ab.RandomCrop(*scaled(*size, 0.85))),
        *(ab.RandomResizedCrop(*size), ab.ScaleJitter(*size), ab.Pad(margin), ab.PadTo(*scaled(*size, 1.15))),
        *(ab.Grayscale(), ab.Invert(), ab.Solarize(), ab.Posterize(4), ab.AutoContrast(), ab.Equalize()),
        *(ab.CLAHE(), ab.JpegCompression((30, 90)), ab.RandomErasing(), ab.GridMask()),
        *(ab.OneOf(*choices), ab.SomeOf(*choices, count=2), ab.Group(*choices, p=0.5)),
        *(ab.AugMix(), ab.MixUp(), ab.CutMix(), ab.Mosaic(), units),
    ]
    by_kind = {type(op): op for op in (*examples(), *matched)}
    rgb_only = (ab.ColorJitter, ab.ChannelDropout)
    ops = [
        op
        for op in by_kind.values()
        if getattr(op, "is_fitted", True)
        and (channels == 3 or not (op.spares_grey or isinstance(op, rgb_only)))
    ]
    return {
        **{name: spec.with_ops([*map(adapted, spec.ops)]) for name, spec in ab.presets.ALL.items()},
        **{type(op).__name__: ab.Spec([op]) for op in ops},
        "Resize antialias": ab.Spec([ab.Resize(*scaled(*size, 0.43), antialias=True)]),
    }


def ours(case: Case, data: Data) -> Rival:
    spec, count = case.spec, len(data["images"])
    given: Any = data if len(data) > 1 else data["images"]
    if case.through == "flow":
        flow = ab.flow(
            spec,
            *(np.concatenate([array] * EPOCH) for array in data.values()),
            batch_size=count,
            seed=0,
            backend=case.backend,
        )
        return lambda: range(sum(len(images_of(batch)) for batch in flow.one_epoch()))
    if case.through in ("map_dataset", "layer"):
        import tensor_peers

        if case.through == "map_dataset":
            return tensor_peers.one_epoch(
                ab.map_dataset(spec, tensor_peers.repeated(given), case.backend, seed=0)
            )
        layer = ab.as_layer(spec, seed=0)
        return tensor_peers.traced(lambda batch: layer(batch, training=True), given, xla=True)
    augment = ab.build(spec, case.backend, seed=0)
    if case.through == "batch":
        return shuffled(augment, given)
    one = {name: array[0] for name, array in data.items()} if len(data) > 1 else given[0]
    return lambda: [augment(one)]


def shuffled(augment: Callable[..., Any], given: Any) -> Rival:
    """Calls as a data loader does, with other indices each time."""
    indices = cycle(np.random.default_rng(0).integers(10**6, size=(1024, len(images_of(given)))))
    return lambda: images_of(augment(given, index=next(indices)))


def images_of(batch: Any) -> Any:
    return batch["images"] if isinstance(batch, dict) else batch[0] if isinstance(batch, tuple) else batch

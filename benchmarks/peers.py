"""The work of each benchmark row, written by hand with the stock objects of other libraries."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cv2
import numpy as np

import augbridge as ab
from augbridge.core.libraries import require

A = require("albumentations")
_REFLECT = {"border_mode": cv2.BORDER_REFLECT}
_SHIFT = {"x": (-0.1, 0.1), "y": (-0.1, 0.1)}
_NO_JITTER = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}


def _cutout(p: float) -> Any:
    return A.CoarseDropout((1, 1), (0.1, 0.3), (0.1, 0.3), p=p)


def _gain_and_offset(gain: float, offset: float, p: float) -> Any:
    return A.RandomBrightnessContrast(brightness_limit=offset, contrast_limit=gain, p=p)


def albumentations_preset(name: str) -> list[Any]:
    """Where Albumentations can do a preset in fewer warps than the spec has, it may."""
    caltech = {"scale": (0.83, 1.25), "translate_percent": _SHIFT, "rotate": (-30, 30), "shear": (-0.2, 0.2)}
    return {
        "caltech": [
            A.Affine(**caltech, border_mode=cv2.BORDER_REPLICATE, p=1),
            A.HorizontalFlip(),
            A.ToFloat(),
        ],
        "monkeys": [
            A.HorizontalFlip(),
            A.VerticalFlip(),
            A.Affine(scale=(0.83, 1.25), rotate=(-36, 36), keep_ratio=True, **_REFLECT, p=1),
            A.ToFloat(),
        ],
        "mnist": [A.Pad(3), A.RandomCrop(28, 28), _gain_and_offset(0, 0.5, 1), A.ToFloat()],
        "stateless": [
            A.Rotate(15, **_REFLECT, p=0.5),
            A.Affine(translate_percent=_SHIFT, **_REFLECT, p=0.5),
            A.Affine(shear={"x": (-10, 10), "y": (0, 0)}, **_REFLECT, p=0.3),
            A.HorizontalFlip(),
            _gain_and_offset(0.3, 0, 0.5),
            _gain_and_offset(0, 0.15, 0.5),
            A.Sharpen(p=0.3),
            A.HueSaturationValue(9, 0, 0, p=0.3),
            A.HueSaturationValue(0, 40, 0, p=0.5),
            _cutout(0.3),
            A.ToFloat(),
        ],
        "heavy": [
            A.HorizontalFlip(),
            A.Affine((0.8, 1.2), _SHIFT, rotate=(-30, 30), keep_ratio=True, **_REFLECT, p=1),
            A.ColorJitter(0.3, 0.3, 0.3, 0.05, p=1),
            _cutout(0.5),
            A.Normalize(),
        ],
        "imagenet": [
            A.RandomResizedCrop((224, 224)),
            A.HorizontalFlip(),
            A.ColorJitter(0.4, 0.4, 0.4, 0, p=1),
            A.Normalize(),
        ],
    }[name]


def single_ops() -> dict[str, tuple[ab.Op, Any]]:
    """Each op beside the quickest Albumentations transform for the same work, for images of 224 px."""
    return {
        "HorizontalFlip": (ab.HorizontalFlip(), A.HorizontalFlip()),
        "VerticalFlip": (ab.VerticalFlip(), A.VerticalFlip()),
        "Rotate90": (ab.Rotate90(), A.RandomRotate90(p=1)),
        "Rotate": (ab.Rotate(30), A.Rotate(30, **_REFLECT, p=1)),
        "Shift": (ab.Shift(0.1, 0.1), A.Affine(translate_percent=_SHIFT, **_REFLECT, p=1)),
        "Zoom": (ab.Zoom(0.2), A.Affine(scale=(0.8, 1.2), keep_ratio=True, **_REFLECT, p=1)),
        "Shear": (ab.Shear(x=10), A.Affine(shear={"x": (-10, 10), "y": (0, 0)}, **_REFLECT, p=1)),
        "Resize down": (ab.Resize(160, 160), A.Resize(160, 160)),
        "Resize up": (ab.Resize(320, 320), A.Resize(320, 320)),
        "Resize antialias": (ab.Resize(96, 96, antialias=True), A.Resize(96, 96, cv2.INTER_AREA)),
        "RandomCrop": (ab.RandomCrop(192, 192), A.RandomCrop(192, 192)),
        "RandomResizedCrop": (ab.RandomResizedCrop(224, 224), A.RandomResizedCrop((224, 224))),
        "Pad": (ab.Pad(8), A.Pad(8, **_REFLECT)),
        "Brightness": (ab.Brightness(gain=0.3), _gain_and_offset(0.3, 0, 1)),
        "Contrast": (ab.Contrast(0.3, pivot="luma"), A.ColorJitter(**_NO_JITTER | {"contrast": 0.3}, p=1)),
        "Saturation": (ab.Saturation(0.3), A.ColorJitter(**_NO_JITTER | {"saturation": 0.3}, p=1)),
        "Hue": (ab.Hue(18), A.HueSaturationValue(9, 0, 0, p=1)),
        "Sharpness": (ab.Sharpness((0.5, 2)), A.Sharpen(p=1)),
        "Grayscale": (ab.Grayscale(), A.ToGray(p=1)),
        "ChannelShift": (ab.ChannelShift(0.1), A.RGBShift(p=1)),
        "Cutout": (ab.Cutout(), _cutout(1)),
        "Normalize": (ab.presets.heavy.ops[-1], A.Normalize()),
        "Standardize": (ab.Standardize(), A.Normalize(normalization="image")),
    }


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def albumentations_setups(
    transforms: list[Any], images: np.ndarray, cores: int
) -> dict[str, Callable[[], np.ndarray]]:
    """The ways to spend the cores. Each writes into one reused batch, which spares it page faults."""
    compose = A.Compose(transforms)
    first = compose(image=images[0])["image"]
    batch = np.empty((len(images), *first.shape), first.dtype)

    def fill(indices: range) -> None:
        for i in indices:
            batch[i] = compose(image=images[i])["image"]

    def setup(threads: int, opencv_threads: int) -> Callable[[], np.ndarray]:
        def make_batch() -> np.ndarray:
            if cv2.getNumThreads() != opencv_threads:
                cv2.setNumThreads(opencv_threads)
            shares = [range(start, len(images), threads) for start in range(threads)]
            list((map if threads == 1 else _pool(threads).map)(fill, shares))
            return batch

        return make_batch

    return {"1 thread": setup(1, 1), f"{cores} threads": setup(cores, 1), "OpenCV threads": setup(1, cores)}


def keras_caltech_setups(images: np.ndarray, cores: int) -> dict[str, Callable[[], np.ndarray]]:
    """Stock layers on TensorFlow. XLA cannot compile their warp, so they run as plain graphs."""
    tf, layers = require("tensorflow"), require("keras").layers
    edge = {"fill_mode": "nearest"}
    stack = [
        layers.RandomRotation(30 / 360, **edge),
        layers.RandomTranslation(0.1, 0.1, **edge),
        layers.RandomShear(x_factor=0.0035, **edge),
        layers.RandomZoom(0.2, 0.2, **edge),
        layers.RandomFlip("horizontal"),
        layers.Rescaling(1 / 255),
    ]

    def augment(batch: Any) -> Any:
        for layer in stack:
            batch = layer(batch, training=True)
        return batch

    # The dataset ends, so that it does no work while a rival is being timed.
    dataset = tf.data.Dataset.from_tensors(images).repeat(cores).map(augment, num_parallel_calls=cores)
    graph = tf.function(augment)
    return {
        "tf.function": lambda: np.asarray(graph(images)),
        "tf.data": lambda: np.concatenate(list(dataset.as_numpy_iterator())),
    }

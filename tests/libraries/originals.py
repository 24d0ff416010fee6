"""Runs a pipeline the way its own library does, and compares two distributions of images."""

import functools
import warnings

import cv2
import numpy as np
import reference

import augbridge as ab
from augbridge.core.optional import require

COUNT = 1000
WIDE, SQUARE = (32, 48), (40, 40)
MOST_DISTANCE, MOST_LEVELS = 0.1, 1.5


class _Names(dict):
    """Imports a library once the source names it, so that KerasCV is left alone until it is needed."""

    def __missing__(self, name):
        libraries = {
            "A": lambda: require("albumentations"),
            "K": lambda: require("keras").layers,
            "CV": lambda: require("keras_cv").layers,
            "IDG": lambda: require("tensorflow").keras.preprocessing.image.ImageDataGenerator,
            "keras": lambda: require("keras"),
            "keras_cv": lambda: require("keras_cv"),
        }
        return libraries[name]()


def made(source):
    """The pipeline that `source` spells, with every generator that it may draw from seeded."""
    if "K." in source or "CV." in source:
        require("keras").utils.set_random_seed(0)
        require("tensorflow").random.get_global_generator().reset_from_seed(0)
    with warnings.catch_warnings(action="ignore"):
        return eval(source, {"__name__": __name__, "np": np, "cv2": cv2, "ab": ab}, _Names())


def case_id(source):
    return (
        source.replace("CV.", "keras_cv.")[:90] + " keras_cv" * ("CV." in source[90:])
        if isinstance(source, str)
        else ""
    )


def run(pipeline, images):
    module = type(pipeline[0] if isinstance(pipeline, list) else pipeline).__module__
    if "albumentations" in module:
        import random

        compose = (
            pipeline if hasattr(pipeline, "transforms") else require("albumentations").Compose([pipeline])
        )
        compose.set_random_state(np.random.default_rng(0), random.Random(0))
        return np.stack([np.atleast_3d(compose(image=image)["image"]) for image in images])
    if hasattr(pipeline, "flow"):
        return next(pipeline.flow(images, batch_size=len(images), shuffle=False, seed=0))
    images = np.float32(images)
    for layer in pipeline if isinstance(pipeline, list) else [pipeline]:
        # KerasCV loops over the images of a batch, which is slow outside a graph.
        loops = "BaseImageAugmentationLayer" in [kind.__name__ for kind in type(layer).__mro__]
        images = np.asarray(
            require("tensorflow").function(layer)(images) if loops and len(images) > 8 else layer(images)
        )
    return images


@functools.cache
def copies(size, count=COUNT):
    """One photo, with a white patch for the steps that clip."""
    image = reference.photos(*size)[0].copy()
    image[: size[0] // 4, : size[1] // 4] = 250
    return np.repeat(cv2.GaussianBlur(image, (3, 3), 0)[None], count, axis=0)


def _features(images):
    """The mean of each of 25 blocks, mixtures of those, the rim, and the amount of detail."""
    images = np.float32(images)
    blocks = np.stack([cv2.resize(image, (5, 5), interpolation=cv2.INTER_AREA).ravel() for image in images])
    mixtures = np.random.default_rng(0).choice([-1, 1], (blocks.shape[1], 20)) / blocks.shape[1] * 3
    rim = np.concatenate(
        [images[:, [0, -1]].mean(axis=(1, 2)), images[:, :, [0, -1]].mean(axis=(1, 2))], axis=1
    )
    detail = np.abs(np.diff(images, axis=2)).mean(axis=(1, 2, 3))
    return np.column_stack([blocks, blocks @ mixtures, rim, detail])


def distance(first, second, span=None):
    """The largest Kolmogorov-Smirnov distance of any feature, forgiving 1.5 levels in 255 of `span`."""
    assert first.shape == second.shape
    slack, worst = MOST_LEVELS * (span or np.ptp(np.float32(first))) / 255, 0.0
    for a, b in zip(np.sort(_features(first).T), np.sort(_features(second).T), strict=True):
        for low, high in ((a, b), (b, a)):
            behind = np.arange(1, len(low) + 1) - np.searchsorted(high, low + slack, "right")
            worst = max(worst, behind.max() / len(low))
    return worst


def on_cpu(spec, images, seed=1):
    return ab.build(spec, seed=seed, dtype="float32")(images)


def natives(spec):
    return [op for op in spec.ops if isinstance(op, ab.Native)]

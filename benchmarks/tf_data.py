"""`caltech` at 224 px in tf.data: `map_dataset` against Albumentations called for each image.

python benchmarks/tf_data.py PHOTO_FOLDER [--seconds 2]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import peers
import tensorflow as tf
from timing import load_photos, rates

import augbridge as ab

BATCH = 32
BATCHES = 10


def whole_pass(dataset: Any) -> Callable[[], np.ndarray]:
    """Each call is one epoch, so no pipeline runs ahead while a rival is timed."""
    dataset = dataset.prefetch(tf.data.AUTOTUNE)
    return lambda: np.concatenate([batch[:, 0, 0, 0].numpy() for batch in dataset])


def albumentations(images: Any, calls: int | None) -> Any:
    compose = peers.A.Compose(peers.albumentations_preset("caltech"))

    def augment(image: Any) -> Any:
        result = tf.numpy_function(lambda pixels: compose(image=pixels)["image"], [image], tf.float32)
        return tf.ensure_shape(result, image.shape)

    return images.map(augment, num_parallel_calls=calls).batch(BATCH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEG or PNG photos, at any depth")
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    arguments = parser.parse_args()
    # tf.data already spreads the images over the cores.
    cv2.setNumThreads(1)
    photos = tf.data.Dataset.from_tensor_slices(load_photos(arguments.folder, BATCH, 224, 224))
    images, spec = photos.cache().repeat(BATCHES), ab.presets.caltech
    theirs = {
        "Albumentations, serial map": albumentations(images, None),
        "Albumentations, parallel map": albumentations(images, tf.data.AUTOTUNE),
    }
    ours = {}
    for backend in ("cpu", "graph"):
        ours[f"`{backend}`, after `batch`"] = ab.map_dataset(spec, images.batch(BATCH), backend, seed=0)
        ours[f"`{backend}`, before `batch`"] = ab.map_dataset(spec, images, backend, seed=0).batch(BATCH)
    floats = photos.map(lambda image: tf.cast(image, tf.float32)).cache().repeat(BATCHES)
    ours["No augmentation: `batch` of float32 images alone"] = floats.batch(BATCH)
    speeds = rates(
        {name: whole_pass(dataset) for name, dataset in (theirs | ours).items()}, arguments.seconds
    )
    best = max(speeds[name] for name in theirs)
    print("| Pipeline | Images/s | Against Albumentations |\n|---|---|---|")
    for name, speed in speeds.items():
        print(f"| {name} | {speed:,.0f} | {speed / best:.1f}x |")


if __name__ == "__main__":
    main()

"""Trains a network to find discs and squares, with masks that follow the pixels through tf.data."""

import argparse

import cv2
import keras
import numpy as np
import tensorflow as tf

import augbridge as ab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backend", default="cpu")
parser.add_argument("--epochs", type=int, default=10)
arguments = parser.parse_args()
IGNORED = 255


def scene(rng):
    """A mask with a disc (1) and a square (2), and a noisy picture of it."""
    mask = np.zeros((48, 64), np.uint8)
    x, y, left, top = rng.integers(8, 40, 4).tolist()
    cv2.circle(mask, (x, y), 9, 1, cv2.FILLED)
    mask[top : top + 14, left : left + 14] = 2
    colours = np.array([[60, 60, 60], [200, 90, 60], [70, 110, 200]])
    return np.uint8(colours[mask] + rng.integers(-40, 40, (*mask.shape, 3))), mask


rng = np.random.default_rng(0)
images, masks = map(np.stack, zip(*(scene(rng) for _ in range(256)), strict=True))
data = tf.data.Dataset.from_tensor_slices({"images": images, "masks": masks})

spec = ab.Spec(
    [ab.HorizontalFlip(), ab.Rotate(30), ab.Elastic(p=0.5), ab.Brightness(gain=0.3), ab.Rescale(1 / 255)],
    fill="constant",
    mask_fill=IGNORED,
)
train = ab.map_dataset(spec, data.skip(32).shuffle(256).batch(16), arguments.backend, seed=0)
validation = ab.map_dataset(spec, data.take(32).batch(16), arguments.backend, training=False)


def as_pair(batch):
    return batch["images"], batch["masks"]


model = keras.Sequential(
    [
        keras.Input((48, 64, 3)),
        keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
        keras.layers.Conv2D(3, 3, padding="same", activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(ignore_class=IGNORED))
model.fit(
    train.map(as_pair),
    validation_data=validation.map(as_pair),
    epochs=arguments.epochs,
    shuffle=False,
    verbose=2,
)

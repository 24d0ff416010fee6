"""2,048 MNIST digits, plain against the `mnist` preset. Published: about 95%, one point above plain."""

import argparse

import keras
import numpy as np

import augbridge as ab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", help='an .npz file of shuffled digits: "images" (N, 28, 28, 1) and "labels"')
parser.add_argument("--digits", type=int, default=2048, help="how many to train on; the rest validate")
parser.add_argument("--epochs", type=int, default=50)
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--output", default="mnist.html")
arguments = parser.parse_args()
with np.load(arguments.file) as data:
    images, labels = data["images"], data["labels"]


def build_model():
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.Flatten(),
            keras.layers.Dense(4096, activation="relu"),
            keras.layers.Dense(4096, activation="relu"),
            keras.layers.Dense(10),
        ]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    return model


result = ab.compare_training(
    build_model,
    (images[: arguments.digits], labels[: arguments.digits]),
    (images[arguments.digits :], labels[arguments.digits :]),
    ab.presets.mnist,
    epochs=arguments.epochs,
    seeds=arguments.seeds,
    batch_size=64,
)
print(result)
result.save(arguments.output)

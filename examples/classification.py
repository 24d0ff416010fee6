"""Trains a classifier on a folder that has a subfolder for each class."""

import argparse

import keras

import augbridge as ab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--backend", default="cpu")
parser.add_argument("--epochs", type=int, default=10)
arguments = parser.parse_args()

spec = ab.Spec(
    [
        ab.RandomResizedCrop(64, 64, area=(0.5, 1)),
        ab.HorizontalFlip(),
        ab.TrivialAugment(),
        ab.CutMix(p=0.5),
        ab.Rescale(1 / 255),
    ]
)
options = {"target_size": (80, 80), "validation_split": 0.25, "backend": arguments.backend, "seed": 0}
train = ab.flow_from_directory(spec, arguments.folder, subset="training", **options)
validation = ab.flow_from_directory(spec, arguments.folder, subset="validation", **options)

model = keras.Sequential(
    [
        keras.Input(train.image_shape),
        *(keras.layers.Conv2D(filters, 3, strides=2, activation="relu") for filters in (32, 64, 128)),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(train.num_classes, activation="softmax"),
    ]
)
model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
model.fit(train, validation_data=validation, epochs=arguments.epochs, verbose=2)

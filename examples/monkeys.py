"""Seconds an epoch for the `monkeys` preset on each backend, in the loader and in the model.

Published for 1,098 images on an RTX 3080: about 6 s with Keras layers in the model, and 9 s with
ImageDataGenerator.
"""

import argparse

import keras

import augbridge as ab

IN_MODEL = ["graph", "keras", "keras_cv"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="10 Monkey Species, or other photos, with a folder for each class")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--backends", nargs="*", default=["cpu", "idg", "albumentations", *IN_MODEL])
parser.add_argument("--in-model", nargs="*", default=IN_MODEL)
parser.add_argument("--output", default="monkeys.html")
arguments = parser.parse_args()
classes = ab.flow_from_directory(ab.Spec([]), arguments.folder).num_classes


def build_model():
    layers = [keras.Input((224, 224, 3))]
    for filters in (16, 32, 64):
        layers += [
            keras.layers.Conv2D(filters, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
        ]
    layers += [
        keras.layers.Flatten(),
        keras.layers.Dense(128, activation="relu"),
        keras.layers.Dense(classes, activation="softmax"),
    ]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(1e-4), "categorical_crossentropy", metrics=["accuracy"])
    return model


result = ab.compare_training(
    build_model,
    arguments.folder,
    0.2,
    ab.presets.monkeys,
    arguments.backends,
    in_model=arguments.in_model,
    epochs=arguments.epochs,
    seeds=1,
    batch_size=32,
    target_size=(224, 224),
)
print(result)
result.save(arguments.output)

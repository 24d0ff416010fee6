"""Caltech 101 at 64x64, plain against the `caltech` preset. Published after 40 epochs: 61.3% and 65.2%."""

import argparse

import keras

import augbridge as ab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="Caltech 101, with a folder for each class")
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--output", default="caltech.html")
arguments = parser.parse_args()
classes = ab.flow_from_directory(ab.Spec([]), arguments.folder).num_classes


def build_model():
    layers = [keras.Input((64, 64, 3))]
    for filters in (32, 64):
        for _ in range(2):
            layers += [
                keras.layers.Conv2D(filters, 3, padding="same", activation="relu"),
                keras.layers.BatchNormalization(),
            ]
        layers += [keras.layers.MaxPooling2D(), keras.layers.Dropout(0.25)]
    layers += [
        keras.layers.Flatten(),
        keras.layers.Dense(512, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.25),
        keras.layers.Dense(classes, activation="softmax"),
    ]
    model = keras.Sequential(layers)
    model.compile("rmsprop", "categorical_crossentropy", metrics=["accuracy"])
    return model


result = ab.compare_training(
    build_model,
    arguments.folder,
    0.2,
    ab.presets.caltech,
    epochs=arguments.epochs,
    seeds=arguments.seeds,
    batch_size=64,
    target_size=(64, 64),
    interpolation="bilinear",
)
print(result)
result.save(arguments.output)

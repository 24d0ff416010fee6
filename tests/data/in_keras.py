"""Checks of `fit`, `evaluate` and `predict` on the Keras backend that KERAS_BACKEND names."""

import multiprocessing
import os
import random
import sys
import tempfile
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
from hiding import hide_tensorflow
from pictures import PLAIN, RANDOM, epoch, save

import augbridge as ab


def make(spec=RANDOM, **options):
    options = {"class_mode": "sparse", "batch_size": 8, "seed": 0} | options
    return ab.flow_from_directory(spec, sys.argv[1], (6, 8), **options)


def new_model(**options):
    """Its weights depend on every batch, and on their order."""
    import keras

    dense = keras.layers.Dense(3, kernel_initializer="zeros")
    model = keras.Sequential([keras.layers.Rescaling(1 / 255), keras.layers.GlobalAveragePooling2D(), dense])
    model.build((None, None, None, 3))
    model.compile(
        keras.optimizers.SGD(0.5), keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options
    )
    return model


def augment_in_a_fork(augment, images):
    import keras

    if keras.backend.backend() == "torch":
        sys.modules["torch"].set_num_threads(1)  # As a DataLoader's worker does.
        augment(images)
    else:
        with pytest.raises(ab.UnsupportedError, match="spawn"):
            augment(images)


def main():
    if os.environ["KERAS_BACKEND"] != "tensorflow":
        hide_tensorflow()
    early = make()
    assert not {"keras", "tensorflow"} & set(sys.modules)
    import keras

    assert isinstance(early, keras.utils.PyDataset)
    warnings.filterwarnings("error", "Your input ran out")
    model = new_model()
    untrained = model.get_weights()

    def weights_after(train):
        model.set_weights(untrained)
        train()
        return model.get_weights()[0]

    def assert_trains_on(flow, steps, fit, **options):
        fitted = weights_after(fit)
        stepped = weights_after(lambda: [model.train_on_batch(*next(flow), **options) for _ in range(steps)])
        np.testing.assert_allclose(fitted, stepped, atol=1e-5)

    def fit(flow, **options):
        return lambda: model.fit(flow, verbose=0, **options)

    state = random.getstate()
    assert_trains_on(make(), 6, fit(early, epochs=2, validation_data=early))
    assert random.getstate() == state
    assert_trains_on(make(resume=(2, 0)), 3, fit(early))
    assert_trains_on(make(resume=(4, 0)), 3, fit(make(), initial_epoch=4, epochs=5))
    assert_trains_on(make(), 8, fit(make(), epochs=4, steps_per_epoch=2))
    with warnings.catch_warnings():
        # Before 3.16, Keras says this of a resumed epoch, which is short.
        warnings.filterwarnings("ignore", "Your input ran out")
        assert_trains_on(make(resume=(1, 2)), 4, fit(make(resume=(1, 2)), initial_epoch=1, epochs=3))
    weights = {0: 3.0, 2: 0.1}
    assert_trains_on(
        make(), 3, fit(make(), class_weight=weights, validation_data=make()), class_weight=weights
    )

    images, labels = epoch(make(PLAIN, shuffle=False))
    assert list(labels) == list(early.classes)
    plain = model.predict(images, batch_size=8, verbose=0)
    np.testing.assert_allclose(model.predict(early, verbose=0), plain, atol=1e-5)
    np.testing.assert_allclose(model.predict(make(class_mode=None), verbose=0), plain, atol=1e-5)
    assert abs(model.predict(make(training=True), verbose=0) - plain).max() > 1e-3
    history = model.fit(make(), validation_data=make(), class_weight=weights, verbose=0).history
    loss = model.evaluate(images, labels, batch_size=8, verbose=0)
    np.testing.assert_allclose([model.evaluate(early, verbose=0), *history["val_loss"]], loss, atol=1e-5)

    if keras.backend.backend() == "jax":
        in_twos = new_model(steps_per_execution=2)
        in_twos.set_weights(model.get_weights())
        np.testing.assert_allclose(in_twos.evaluate(early, verbose=0), loss, atol=1e-5)

    with pytest.raises(ab.SpecError, match="to the flow"):
        model.fit(make(), labels)
    model.fit(make(ab.Spec([ab.RandomHeight(0.4)])), verbose=0)
    inputs = [keras.Input((6, 8, 3)), keras.Input((1,))]
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(inputs[0]), inputs[1]])
    two_inputs = keras.Model(inputs, keras.layers.Dense(1)(joined))
    two_inputs.compile("adam", "mse")
    two_inputs.fit(ab.flow(RANDOM, (images, labels[:, None]), labels, sample_weight=labels), verbose=0)
    masks = np.int32(images[..., :1] > 127)
    with tempfile.TemporaryDirectory() as root:
        for number, (image, mask) in enumerate(zip(images, masks, strict=True)):
            save(np.uint8(image), Path(root, "images", f"{number}.png"))
            save(np.uint8(mask[..., 0]), Path(root, "masks", f"{number}.png"))
        pairs = ab.flow_from_directory(
            RANDOM, Path(root, "images"), (6, 8), mask_directory=Path(root, "masks")
        )
        segmenter = keras.Sequential(
            [
                keras.Input((6, 8, 3)),
                keras.layers.Rescaling(1 / 255),
                keras.layers.Dense(1, activation="sigmoid"),
            ]
        )
        segmenter.compile("adam", "binary_crossentropy")
        [loss] = segmenter.fit(pairs, validation_data=pairs, verbose=0).history["val_loss"]
    np.testing.assert_allclose(loss, segmenter.evaluate(images, masks, verbose=0), rtol=1e-4)
    assert not [thread for thread in threading.enumerate() if thread.name == "augbridge-prefetch"]

    augment = ab.build(RANDOM, "graph")
    child = multiprocessing.get_context("fork").Process(
        target=augment_in_a_fork, args=(augment, images), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


if __name__ == "__main__":
    main()

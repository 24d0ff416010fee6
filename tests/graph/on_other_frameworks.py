"""The engine and the layer with Keras on JAX or torch."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path

# Keras imports TensorFlow if it can, so it is made to look absent until the tf.data checks.
sys.modules["tensorflow"] = None

import keras  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402
from graph_cases import ANY_SIZE, RGB, assert_same_pixels, noise, on_cpu  # noqa: E402

import augbridge as ab  # noqa: E402
from augbridge.core.arrays import NUMPY  # noqa: E402
from augbridge.core.draws import MASK, Draws, sample_keys  # noqa: E402
from augbridge.engines.graph.namespaces import keras_namespace  # noqa: E402

xp, images = keras_namespace(), noise(6, 29, 37, 3)
to_numpy = keras.ops.convert_to_numpy


def draw(xp, index):
    draws = Draws(xp, sample_keys(xp, xp.ints(MASK - 5), xp.ints(MASK), index))
    return [draws.unit() for _ in range(20)]


def check_engine():
    index = np.array([0, 1, 2, 12345678, MASK], np.int32)
    drawn = xp.compile(partial(draw, xp))(xp.ints(index))
    np.testing.assert_array_equal(list(map(to_numpy, drawn)), draw(NUMPY, index))
    whiten = ab.Spec([ab.Resize(2, 2), ab.ZCAWhiten(0.1)]).fit(images)
    for spec in [*ANY_SIZE.values(), *RGB.values(), whiten, ab.Spec([ab.RandomWidth(0.5)])]:
        assert_same_pixels(
            spec, ab.build(spec, "graph", seed=0, dtype="float32")(images), on_cpu(spec, images)
        )
    spec = ANY_SIZE["flips"].replace(value_range=(0, 65535))
    deep = images[::-1, ::-1].astype(np.uint16) * 257
    np.testing.assert_allclose(to_numpy(ab.as_layer(spec, seed=0)(deep)), on_cpu(spec, deep), atol=1)


class Subclassed(keras.Model):
    """Keras finds the shapes of such a model by running it on stand-in values."""

    def __init__(self, spec):
        super().__init__()
        self.augment, self.head = ab.as_layer(spec, seed=0), keras.layers.Dense(1)

    def call(self, inputs, training=None):
        return self.head(keras.ops.mean(self.augment(inputs, training=training), (1, 2)))


class Flagless(Subclassed):
    def call(self, inputs):
        return self.head(keras.ops.mean(self.augment(inputs), (1, 2)))


def check_training(folder):
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    spec, labels, compiled = ab.presets.caltech, np.zeros(6), keras.backend.backend() == "jax"
    layer = ab.as_layer(spec, seed=0)
    pool = keras.layers.GlobalAveragePooling2D()
    model = keras.Sequential([keras.Input((29, 37, 3)), layer, pool, keras.layers.Dense(1)])
    model.compile("sgd", "mse", jit_compile=compiled)
    model.fit(images, labels, batch_size=3, epochs=2, verbose=0)
    assert model.jit_compile == compiled
    np.testing.assert_array_equal(model.predict(images, verbose=0), model.predict(images, verbose=0))
    model.save(folder / "model.keras")
    loaded = keras.models.load_model(folder / "model.keras").layers[0]
    assert_same_pixels(spec, to_numpy(loaded(images)), on_cpu(spec, images, index=np.arange(12, 18)))
    keras.mixed_precision.set_global_policy("float32")
    for spec in (ab.presets.mnist, ab.Spec([ab.RandomHeight(0.1), ab.Rescale(1 / 255)])):
        model = Subclassed(spec)
        model.compile("sgd", "mse")
        model.fit(images, labels, batch_size=6, verbose=0)
        assert to_numpy(model.augment.samples_seen) == 6
    model = Flagless(ab.presets.mnist)
    model.compile("sgd", "mse")
    with pytest.raises((ab.UnsupportedError, RuntimeError), match="training=training"):
        model.fit(images, labels, verbose=0)
    with pytest.raises(ab.DataError, match="value_range"):
        ab.as_layer(spec)(images / 255)
    if compiled:
        with pytest.raises(ab.UnsupportedError, match="jit_compile=False"):
            xp.compile(lambda x: ab.as_layer(spec)(x, training=True))(images)


def check_tf_data():
    del sys.modules["tensorflow"]
    spec, dataset = ab.presets.heavy, import_module("tensorflow").data.Dataset.from_tensor_slices(images)
    layer = ab.as_layer(spec, seed=0)
    assert_same_pixels(spec, list(dataset.map(layer)), on_cpu(spec, images))
    results = [list(ab.map_dataset(spec, dataset, name, seed=0)) for name in ("graph", "cpu")]
    assert_same_pixels(spec, *results)


check_engine()
check_training(Path(sys.argv[1]))
check_tf_data()

"""A wrong value range stops training, on whichever framework KERAS_BACKEND names."""

import os
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from graph_cases import finish, start

import augbridge as ab
from augbridge.engines.graph.namespaces import keras_namespace

FRAMEWORK = keras.backend.backend()
SPEC = ab.Spec([ab.Brightness(offset=0.2)])
PHOTOS = np.random.default_rng(0).uniform(0, 255, (4, 8, 8, 3)).astype(np.float32)
SCALED, BLACK = PHOTOS / 255, np.zeros_like(PHOTOS)
WORDS = r"value_range=\(0, 255\)"
LAYERS = ["graph", "keras"]


def network(name, jit_compile=FRAMEWORK != "torch", kind=keras.Sequential):
    """Its ReLU may swallow NaN under XLA, so the loss alone need not show anything."""
    head = [keras.layers.Flatten(), keras.layers.Dense(4, "relu"), keras.layers.Dense(1)]
    model = kind([keras.Input((8, 8, 3)), ab.as_layer(SPEC, name, seed=0), *head])
    model.compile(keras.optimizers.SGD(1e-9), "mse", jit_compile=jit_compile)
    return model


def fit(model, *batches, batch_size=4):
    images = np.concatenate(batches)
    return model.fit(images, np.ones(len(images)), batch_size, shuffle=False, verbose=0).history


def run_python(source, **environment):
    command = [sys.executable, "-c", source]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def compiled_step(layer):
    """A step of the user's own, which takes a gradient through the layer."""
    if FRAMEWORK == "tensorflow":
        import tensorflow as tf

        @tf.function(jit_compile=True)
        def step(images):
            with tf.GradientTape() as tape:
                tape.watch(images)
                result = layer(images, training=True)
            return result + 0 * tape.gradient(result, images)

        return lambda images: step(images).numpy()
    import jax

    def loss(images, state):
        result, state = layer.stateless_call([], state, images, training=True)
        return result.sum(), (result, state)

    def run(images):
        _, (result, state[:]) = step(images, state)
        return np.asarray(result)

    layer(BLACK)
    step, state = (
        jax.jit(jax.grad(loss, has_aux=True)),
        [each.value for each in layer.non_trainable_variables],
    )
    return run


@pytest.mark.parametrize("name", LAYERS)
def test_fit_stops_and_names_the_cause(name):
    model = network(name)
    for batches in ([SCALED], [PHOTOS, SCALED, PHOTOS], [PHOTOS * 40], [PHOTOS * np.nan]):
        with pytest.raises(ab.DataError, match=f"{WORDS}|NaN or infinity"):
            fit(model, *batches)
    # The error is raised once, and good data trains again.
    fit(model, PHOTOS)


@pytest.mark.parametrize("name", LAYERS)
def test_good_data_leaves_no_trace(name):
    model = network(name)
    history = fit(model, BLACK, BLACK + 1, PHOTOS, BLACK, PHOTOS / 50, SCALED[:1])
    assert list(history) == model.metrics_names == ["loss"]
    assert np.isfinite(history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert len(model.layers[0].weights) == (name == "graph")


def test_single_images_are_dark_only_once_the_range_is_confirmed():
    model = network("graph")
    with pytest.raises(ab.DataError, match=WORDS):
        fit(model, BLACK, SCALED, batch_size=1)
    fit(model, PHOTOS[:1], SCALED, batch_size=1)


def test_a_model_with_metrics_of_its_own_is_stopped_too():
    class Own(keras.Sequential):
        @property
        def metrics(self):
            return [self._loss_tracker] if self.compiled else []

    with pytest.raises(Exception, match=WORDS):
        fit(network("graph", kind=Own), SCALED, SCALED)


def test_stand_in_values_raise_no_false_alarm():
    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.augment, self.head = ab.as_layer(SPEC), keras.layers.Dense(1)

        def call(self, images, training=None):
            # On torch, `nonzero` makes Keras build the model by running it on ones.
            scale = keras.ops.size(keras.ops.nonzero(images)) * 0 + 0.5 if FRAMEWORK == "torch" else 0.5
            return self.head(self.augment(images * scale, training=training))

    assert Own()(keras.Input((8, 8, 3)), training=True).shape == (None, 8, 8, 1)


@pytest.mark.parametrize("name", LAYERS)
def test_every_eager_call_is_checked(name):
    layer = ab.as_layer(SPEC, name)
    layer(PHOTOS), layer(SCALED[:1]), layer(BLACK)
    with pytest.raises(ab.DataError, match=r"hold 0.* to 0\.99"):
        layer(SCALED)


def test_eager_calls_on_an_accelerator_report_a_call_later(monkeypatch):
    """The path that a GPU takes, on whatever device there is."""
    monkeypatch.setattr(type(keras_namespace()), "has_accelerator", lambda self: True)
    monkeypatch.setattr("augbridge.libraries.keras.range_guard._SECONDS_BETWEEN_GPU_READS", 0)
    layer = ab.as_layer(SPEC)
    for images in (PHOTOS, SCALED[:1], BLACK, SCALED):
        result = keras.ops.convert_to_numpy(layer(images))
        assert np.isnan(result).all() if images is SCALED else np.isfinite(result).all()
    with pytest.raises(ab.DataError, match=WORDS):
        layer(PHOTOS)


if FRAMEWORK != "torch":

    @pytest.mark.parametrize("name", LAYERS)
    def test_a_compiled_step_stops_and_names_the_cause(name):
        step = compiled_step(ab.as_layer(SPEC, name))
        assert all(np.isfinite(step(images)).all() for images in (BLACK, PHOTOS, BLACK, SCALED[:1]))
        with pytest.raises(Exception, match=WORDS):  # noqa: PT012 - JAX raises at once, TensorFlow a call later.
            assert np.isnan(step(SCALED)).all()
            step(PHOTOS)


if FRAMEWORK == "tensorflow":
    import tensorflow as tf

    def test_fit_stops_within_a_step():
        steps = []
        counting = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: steps.append(step))
        with pytest.raises(ab.DataError, match=WORDS):
            network("graph").fit(SCALED, np.ones(4), 1, verbose=0, callbacks=[counting])
        assert steps == [0]

    def test_several_steps_in_one_execution():
        model = network("graph")
        model.compile(keras.optimizers.SGD(1e-9), "mse", jit_compile=True, steps_per_execution=2)
        fit(model, PHOTOS, PHOTOS)
        with pytest.raises(ab.DataError, match=WORDS):
            fit(model, SCALED, SCALED, SCALED)

    def test_several_jax_devices_warn_rather_than_hang():
        source = (
            "import keras, test_layer_range as t; "
            "keras.distribution.set_distribution(keras.distribution.DataParallel()); "
            "print(t.network('graph').train_on_batch(t.SCALED, t.np.ones(4)))"
        )
        devices = {"KERAS_BACKEND": "jax", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
        done = run_python(f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {source}", **devices)
        assert done.stdout.strip() == "nan"
        assert re.search(f"RuntimeWarning: .*{WORDS}", done.stderr)

    @pytest.mark.parametrize("name", [*LAYERS, "keras_cv"])
    def test_a_graph_without_xla_checks_every_batch(name):
        model = network(name, jit_compile=False)
        fit(model, BLACK, PHOTOS, SCALED[:1])
        with pytest.raises(tf.errors.InvalidArgumentError, match=WORDS):
            fit(model, PHOTOS, SCALED)

    def test_a_last_wrong_call_ends_in_a_warning():
        source = (
            "import augbridge as ab, tensorflow as tf; layer = ab.as_layer(ab.Spec([ab.Invert()])); "
            "tf.function(lambda x: layer(x, training=True), jit_compile=True)(tf.fill((2, 8, 8, 3), 0.5))"
        )
        done = run_python(source)
        assert re.search(f"RuntimeWarning: .*{WORDS}", done.stderr)

    @pytest.mark.parametrize("name", LAYERS)
    def test_an_exported_graph_holds_no_check(name, tmp_path):
        model = network(name)
        fit(model, PHOTOS)
        model.export(tmp_path, verbose=False)
        assert np.isfinite(tf.saved_model.load(tmp_path).serve(SCALED)).all()

    @pytest.mark.parametrize("framework", ["jax", "torch"])
    def test_the_other_frameworks(framework):
        finish(start(Path(__file__).name, KERAS_BACKEND=framework))


@pytest.mark.parametrize(("role", "place"), [("image", np.s_[:]), ("frames", np.s_[:, None])])
def test_a_further_image_is_checked_too(role, place):
    layer = ab.as_layer(SPEC.replace(targets={"other": role}), seed=0)
    shapes = {"images": PHOTOS.shape[1:], "other": PHOTOS[place].shape[1:]}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(layer(inputs)["other"])))
    model.compile(keras.optimizers.SGD(1e-9), "mse", jit_compile=FRAMEWORK != "torch")
    model.fit({"images": PHOTOS, "other": PHOTOS[place]}, np.ones(4), verbose=0)
    with pytest.raises(ab.DataError, match=f"'other' gets every op.*{WORDS}"):
        model.fit({"images": PHOTOS, "other": PHOTOS[place] * 40}, np.ones(4), verbose=0)
    with pytest.raises(ab.DataError, match=f"{WORDS}.*Declare their range"):
        model.fit({"images": PHOTOS * 40, "other": PHOTOS[place]}, np.ones(4), verbose=0)
    with pytest.raises(ab.DataError, match=f"'other' gets every op.*{WORDS}"):
        ab.as_layer(layer.spec)({"images": PHOTOS, "other": PHOTOS[place] * 40})


@pytest.mark.parametrize("compiled", [False, True])
def test_the_images_do_not_confirm_the_range_of_a_further_image(compiled):
    def run(*others):
        layer = ab.as_layer(SPEC.replace(targets={"other": "image"}), seed=0)
        inputs = {name: keras.Input(PHOTOS.shape[1:], name=name) for name in ("images", "other")}
        model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(layer(inputs)["other"])))
        jit_compile = compiled and FRAMEWORK != "torch"
        model.compile(keras.optimizers.SGD(1e-9), "mse", jit_compile=jit_compile, run_eagerly=not compiled)
        given = {"images": PHOTOS[: len(others)], "other": np.stack(others)}
        model.fit(given, np.ones(len(others)), batch_size=1, shuffle=False, verbose=0)

    run(PHOTOS[0], SCALED[0])
    with pytest.raises(ab.DataError, match=f"'other' gets every op.*{WORDS}"):
        run(SCALED[0], SCALED[1])


if __name__ == "__main__":
    raise SystemExit(pytest.main([__file__, "-q", "-p", "no:cacheprovider"]))

import json
import socket
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from graph_cases import (
    MIXING,
    SEGMENTING,
    assert_same_pixels,
    assert_same_scene,
    finish,
    noise,
    on_cpu,
    scene,
    start,
)
from layer_checks import (
    check_labels_are_mixed_with_the_images,
    check_roles_and_keras_boxes,
    check_scores_are_mixed,
    check_targets_stay_on_their_pixels,
)

import augbridge as ab
from augbridge.backends import BACKENDS

SPEC = ab.Spec([ab.RandomCrop(12, 14), ab.Rotate(40), ab.Brightness(gain=0.3), ab.Rescale(1 / 255)])
IMAGES = noise(8, 16, 20, 3)
CENTRES = IMAGES[:, 2:14, 3:17] / np.float32(255)
LAYER_BACKENDS = [name for name, backend in BACKENDS.items() if backend.makes_layers]


def network(layer, shape=(16, 20, 3)):
    """A model that can train, and gives out what the layer made."""
    inputs = keras.Input(shape)
    images = layer(inputs)
    model = keras.Model(inputs, [images, keras.layers.Dense(1)(keras.layers.GlobalMaxPool2D()(images))])
    model.compile("sgd", [None, "mse"])
    return model


def fit(model, images=IMAGES, **options):
    trained = keras.Model(model.inputs[0], model.outputs[1])
    trained.compile("sgd", "mse", **options)
    loss = trained.fit(images, np.zeros(len(images)), batch_size=4, epochs=2, verbose=0).history["loss"]
    assert np.isfinite(loss).all()
    return trained


@pytest.mark.parametrize("name", LAYER_BACKENDS)
def test_it_augments_in_training_alone(name):
    model = network(ab.as_layer(SPEC, name, seed=0))
    fit(model)
    first, second = (model(IMAGES, training=True)[0].numpy() for _ in range(2))
    assert min(np.abs(first - second).mean(), np.abs(first - CENTRES).mean()) > 0.05
    np.testing.assert_allclose(model.predict(IMAGES, verbose=0)[0], CENTRES, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in BACKENDS if name not in LAYER_BACKENDS])
def test_a_cpu_backend_points_to_map_dataset(name):
    with pytest.raises(ab.UnsupportedError, match="map_dataset"):
        ab.as_layer(SPEC, name)


def test_samples_are_numbered_as_in_build():
    layer = ab.as_layer(SPEC, seed=0)
    layer(IMAGES, training=False)
    parts = [layer(IMAGES[:3]), layer(IMAGES[3])[None], layer({"images": IMAGES[4:] * 1.0})["images"]]
    assert_same_pixels(SPEC, np.concatenate(parts), on_cpu(SPEC, IMAGES))


def test_it_trains_under_xla_and_counts_samples():
    layer = ab.as_layer(SPEC, seed=0)
    assert fit(network(layer), jit_compile=True).jit_compile
    assert layer.samples_seen.numpy() == 16


def test_a_drawn_size_turns_xla_off():
    model = network(ab.as_layer(ab.Spec([ab.RandomHeight(0.5)]), seed=0))
    assert model.outputs[0].shape == (None, None, 20, 3)
    with pytest.warns(UserWarning, match="jit_compile=False"):
        fit(model, jit_compile=True)


def test_with_no_flag_a_network_infers_and_preprocessing_augments():
    """This covers the names of Keras that are not public."""
    layer = ab.as_layer(SPEC, seed=0)
    model = network(layer)
    np.testing.assert_allclose(model(IMAGES)[0], CENTRES, atol=1e-6)
    model.trainable = False
    np.testing.assert_allclose(model(IMAGES)[0], CENTRES, atol=1e-6)
    for call in (
        layer,
        layer.call,
        keras.Sequential([layer]),
        keras.Sequential([layer, keras.layers.Identity()]),
    ):
        assert np.abs(call(tf.constant(IMAGES)) - CENTRES).mean() > 0.05


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_changes_nothing(policy):
    images = noise(4, 16, 2100, 3, dtype=np.float32) * 0.999
    keras.mixed_precision.set_global_policy(policy)
    try:
        result = network(ab.as_layer(SPEC, seed=0), images.shape[1:])(images, training=True)[0]
    finally:
        keras.mixed_precision.set_global_policy("float32")
    np.testing.assert_array_equal(result, ab.as_layer(SPEC, seed=0)(images))


def test_a_parallel_map_never_repeats_a_draw():
    layer = ab.as_layer(ab.Spec([ab.ChannelShift(0.3)]), seed=0)
    dataset = tf.data.Dataset.from_tensors(np.full((2, 2, 3), 128, np.uint8)).repeat(300)
    dataset = dataset.map(layer, num_parallel_calls=8)
    assert len({image.numpy().tobytes() for _ in range(2) for image in dataset}) == 600


def test_the_config_is_the_spec_and_the_seed():
    config = json.loads(json.dumps(ab.as_layer(SPEC, seed=3).get_config()))
    assert config == {"spec": SPEC.to_dict(), "seed": 3, "name": config["name"]}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (IMAGES / 255, r"value_range=\(0, 1\)"),
        (IMAGES > 99, "integers or floats"),
        (IMAGES[:, :8], "does not fit"),
        (IMAGES[None], "cannot be augmented"),
        ((IMAGES, IMAGES), "map_dataset"),
        ({"x": IMAGES}, '"images"'),
        ("photo.jpg", "integers or floats"),
    ],
)
def test_bad_input_names_the_way_out(inputs, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        ab.as_layer(SPEC)(inputs)


def test_fit_checks_the_value_range():
    with pytest.raises(tf.errors.InvalidArgumentError, match="Declare their range"):
        fit(network(ab.as_layer(SPEC)), IMAGES / 255, jit_compile=False)


@pytest.mark.parametrize("names", [("graph", "keras"), ("keras_cv",)], ids="-".join)
def test_importing_augbridge_is_enough_to_load(tmp_path, names):
    for name in names:
        model = network(ab.as_layer(SPEC, name, seed=0))
        model(IMAGES, training=True)
        model.save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / name, images=IMAGES, eval=CENTRES, next=model(IMAGES, training=True)[0])
    finish(start("load_saved_models.py", tmp_path))


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_other_frameworks_in_tf_data(framework):
    finish(start("in_tf_data.py", KERAS_BACKEND=framework))


def test_keras_cv_layers_move_targets_and_mix_labels():
    check_targets_stay_on_their_pixels("keras_cv")
    check_labels_are_mixed_with_the_images("keras_cv")
    check_roles_and_keras_boxes("keras_cv")
    check_scores_are_mixed("keras_cv")


def test_one_image_keeps_its_rows_of_boxes():
    spec = SEGMENTING.with_ops([*SEGMENTING.ops, ab.Perspective(0.1), ab.Elastic()])
    one, expected = (
        tf.nest.map_structure(lambda part: part[0], each) for each in (scene(), on_cpu(spec, scene()))
    )
    assert_same_scene(ab.as_layer(spec, seed=0)(one), expected)


@pytest.mark.parametrize("name", LAYER_BACKENDS)
def test_each_image_has_its_own_crop_and_a_seed_repeats_them(name):
    columns = np.broadcast_to(np.arange(40, dtype=np.uint8)[:, None], (32, 12, 40, 3))
    spec = ab.Spec([ab.RandomCrop(12, 8), ab.Brightness(offset=(0, 0.001)), ab.HorizontalFlip()])
    first, second = (ab.as_layer(spec, name, seed=4)(columns).numpy() for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert len(set(np.floor(first.min((1, 2, 3))))) > 12


@pytest.mark.parametrize("name", ["keras", "keras_cv"])
def test_a_library_layer_turns_xla_off_and_says_so(name):
    with pytest.warns(UserWarning, match="jit_compile=False"):
        assert not fit(network(ab.as_layer(ab.Spec([ab.Rotate(9)]), name)), jit_compile=True).jit_compile


def test_a_training_graph_without_xla_moves_and_checks_targets():
    run = tf.function(partial(ab.as_layer(MIXING, seed=0), training=True), autograph=False)
    arrays = {role: scene()[role] for role in ("images", "masks", "keypoints", "labels")}
    given = tf.nest.map_structure(tf.constant, arrays)
    assert_same_scene(run(given), on_cpu(MIXING, arrays))
    with pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 5"):
        run(given | {"labels": given["labels"] + 1})


def test_it_still_augments_after_another_model_has_predicted():
    model = network(ab.as_layer(SPEC, seed=0))
    keras.Sequential([keras.layers.Dropout(0.5)]).predict(CENTRES, verbose=0)
    assert np.abs(model(IMAGES, training=True)[0] - CENTRES).mean() > 0.05


def test_mirrored_replicas_draw_differently(tmp_path):
    finish(start("on_replicas.py", "mirrored", tmp_path / "images"))
    assert len({image.tobytes() for image in np.load(tmp_path / "images.npy")}) == 32


def test_workers_of_a_cluster_draw_differently(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(2)]
    finish(
        *(
            start("on_replicas.py", "cluster", tmp_path / str(i), TF_CONFIG=text)
            for i, text in enumerate(configs)
        )
    )
    results = np.concatenate([np.load(tmp_path / f"{i}.npy") for i in range(2)])
    assert len({image.tobytes() for image in results}) == len(results) == 32


def test_a_model_that_would_round_coordinates_is_refused_until_it_stops():
    class Around(keras.Model):
        def __init__(self):
            super().__init__()
            self.augment = ab.as_layer(ab.Spec([ab.HorizontalFlip(p=1)]))

        def call(self, inputs, training=None):
            return self.augment(inputs, training=training)

    given = {"images": noise(1, 2, 3000, 3), "keypoints": np.float32([[[2049.5, 1]]])}
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = Around()
    finally:
        keras.mixed_precision.set_global_policy("float32")
    with pytest.raises(ab.DataError, match="autocast = False"):
        model(given, training=True)
    model.autocast = False
    assert model(given, training=True)["keypoints"].numpy().tolist() == [[[950.5, 1]]]

"""The engine and the layers on whichever framework KERAS_BACKEND names. Nothing here needs TensorFlow."""

from functools import partial

import keras
import numpy as np
import pytest
from graph_cases import (
    ANY_SIZE,
    MIXING,
    OTHER_KERNELS,
    RGB,
    SEGMENTING,
    assert_same_pixels,
    assert_same_scene,
    assert_within_a_level,
    keys,
    noise,
    on_cpu,
    scene,
)
from layer_checks import (
    check_labels_are_mixed_with_the_images,
    check_roles_and_keras_boxes,
    check_scores_are_mixed,
    check_targets_stay_on_their_pixels,
    to_numpy,
)

import augbridge as ab
from augbridge.core.arrays import NUMPY
from augbridge.core.batch import Batch
from augbridge.core.draws import MASK, Draws, sample_keys
from augbridge.engines.graph.namespaces import keras_namespace
from augbridge.runtime.tensors import TensorExecutor

xp, IMAGES, LABELS = keras_namespace(), noise(6, 29, 37, 3), np.zeros(6)
HAS_XLA = keras.backend.backend() != "torch"
SPECS = ANY_SIZE | RGB | {"drawn-size": ab.Spec([ab.RandomWidth(0.5)])}


def on_graph(spec, images):
    return ab.build(spec, "graph", seed=0, dtype="float32")(images)


@pytest.fixture
def mixed_precision():
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    yield
    keras.mixed_precision.set_global_policy("float32")


def test_draws_have_the_bits_of_numpy():
    def draw(xp, index):
        draws = Draws(xp, sample_keys(xp, xp.ints(MASK - 5), xp.ints(MASK), index))
        return [draws.unit() for _ in range(20)]

    index = np.array([0, 1, 2, 12345678, MASK], np.int32)
    for run in (partial(draw, xp), xp.compile(partial(draw, xp))):
        np.testing.assert_array_equal(list(map(to_numpy, run(xp.ints(index)))), draw(NUMPY, index))


@pytest.mark.parametrize("name", SPECS)
def test_the_compiled_engine_matches_the_cpu_engine(name):
    assert_same_pixels(SPECS[name], on_graph(SPECS[name], IMAGES), on_cpu(SPECS[name], IMAGES))


@pytest.mark.parametrize("name", OTHER_KERNELS)
def test_other_kernels_match_the_cpu_engine(name):
    assert_within_a_level(on_graph(OTHER_KERNELS[name], IMAGES), on_cpu(OTHER_KERNELS[name], IMAGES))


@pytest.mark.parametrize("fill", ["constant", "edge", "reflect", "mirror"])
def test_tiny_and_flat_images_stay_flat(fill):
    spec = ab.Spec(
        [ab.Rotate(40, fill=fill, fill_value=77 if fill == "constant" else None), ab.AutoContrast()]
    )
    for shape in ((1, 1, 1), (2, 5, 4)):
        np.testing.assert_allclose(
            to_numpy(ab.as_layer(spec)(np.full((3, *shape), 77, np.uint8))), 77, atol=1e-3
        )


if HAS_XLA:

    def test_xla_does_not_draw_again_for_each_pixel():
        spec, arguments = ab.Spec([ab.Rotate(9), ab.Hue(9)]), (xp.floats(IMAGES), xp.ints(keys(6)))
        run = xp.compile(
            lambda images, keys: TensorExecutor(spec).uncompiled(xp, Batch(images, {}), keys).images
        )
        if xp.is_tensorflow:
            text = run.experimental_get_compiler_ir(*arguments)("optimized_hlo")
        else:
            text = run.lower(*arguments).compile().as_text()
        loops = [loop for loop in text.split("\n\n") if "[6,29,37" in loop and "ENTRY" not in loop]
        assert loops
        assert " xor(" in text
        assert not any(" xor(" in loop for loop in loops)


def test_whitening_matches_the_cpu_engine():
    images = noise(200, 4, 5, 3)
    spec = ab.Spec([ab.ZCAWhiten()]).fit(images)
    np.testing.assert_allclose(on_graph(spec, images), on_cpu(spec, images), atol=1e-4)


def test_sixteen_bit_images_with_any_strides():
    spec, deep = ANY_SIZE["flips"].replace(value_range=(0, 65535)), (IMAGES * np.uint16(257))[::-1, ::-1]
    np.testing.assert_allclose(to_numpy(ab.as_layer(spec, seed=0)(deep)), on_cpu(spec, deep), atol=1)


@pytest.mark.usefixtures("mixed_precision")
def test_it_trains_compiled_and_resumes_from_a_file(tmp_path):
    spec, pool = ab.presets.caltech, keras.layers.GlobalAveragePooling2D()
    model = keras.Sequential(
        [keras.Input((29, 37, 3)), ab.as_layer(spec, seed=0), pool, keras.layers.Dense(1)]
    )
    model.compile("sgd", "mse", jit_compile=HAS_XLA)
    model.fit(IMAGES, LABELS, batch_size=3, epochs=2, verbose=0)
    assert model.jit_compile == HAS_XLA
    np.testing.assert_array_equal(model.predict(IMAGES, verbose=0), model.predict(IMAGES, verbose=0))
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras").layers[0]
    assert_same_pixels(spec, to_numpy(loaded(IMAGES)), on_cpu(spec, IMAGES, index=np.arange(12, 18)))


class Subclassed(keras.Model):
    """Keras finds the shapes of such a model by running it on stand-in values."""

    def __init__(self, spec):
        super().__init__()
        self.augment = ab.as_layer(spec, seed=0)
        # Random weights may already fit, and then the loss cannot fall.
        self.head = keras.layers.Dense(1, kernel_initializer="zeros")

    def call(self, inputs, training=None):
        return self.head(keras.ops.mean(self.augment(inputs, training=training), (1, 2)))


class Flagless(Subclassed):
    def call(self, inputs):
        return self.head(keras.ops.mean(self.augment(inputs), (1, 2)))


@pytest.mark.parametrize("spec", [ab.presets.mnist, ab.Spec([ab.RandomHeight(0.1), ab.Rescale(1 / 255)])])
def test_a_subclassed_model_counts_only_real_samples(spec):
    model = Subclassed(spec)
    model.compile("sgd", "mse")
    model.fit(IMAGES, LABELS, batch_size=6, verbose=0)
    assert to_numpy(model.augment.samples_seen) == 6


class Mixing(Subclassed):
    def call(self, inputs, training=None):
        mixed = self.augment(inputs, training=training)
        scores = self.head(keras.ops.mean(mixed["images"], (1, 2)))
        self.add_loss(keras.ops.mean((scores - mixed["labels"]) ** 2))
        return scores


def test_a_model_can_mix_its_own_labels():
    model = Mixing(ab.Spec([ab.MixUp(), ab.Rescale(1 / 255)]))
    model.compile("sgd", jit_compile=HAS_XLA)
    history = model.fit(
        {"images": IMAGES, "labels": np.ones((6, 1))}, batch_size=3, epochs=3, verbose=0
    ).history
    assert history["loss"][-1] < history["loss"][0]
    assert to_numpy(model.augment.samples_seen) == 18


def test_a_model_that_passes_no_flag_is_refused():
    model = Flagless(ab.presets.mnist)
    model.compile("sgd", "mse")
    with pytest.raises((ab.UnsupportedError, RuntimeError), match="training=training"):
        model.fit(IMAGES, LABELS, verbose=0)


if keras.backend.backend() == "jax":

    def test_jax_cannot_compile_a_drawn_size():
        layer = ab.as_layer(ab.Spec([ab.RandomHeight(0.1)]))
        with pytest.raises(ab.UnsupportedError, match="jit_compile=False"):
            xp.compile(partial(layer, training=True))(IMAGES)


@pytest.mark.usefixtures("mixed_precision")
@pytest.mark.parametrize("name", ["graph", "keras"])
def test_targets_stay_on_their_pixels(name):
    check_targets_stay_on_their_pixels(name)


@pytest.mark.parametrize("name", ["graph", "keras"])
def test_labels_are_mixed_with_the_images(name):
    check_labels_are_mixed_with_the_images(name)
    check_scores_are_mixed(name)


@pytest.mark.parametrize("name", ["graph", "keras"])
def test_roles_and_keras_boxes(name):
    check_roles_and_keras_boxes(name)


@pytest.mark.usefixtures("mixed_precision")
def test_a_compiled_model_keeps_targets_exact_in_mixed_precision():
    class Training(keras.layers.Layer):
        def __init__(self):
            super().__init__(dtype="float32")
            self.augment = ab.as_layer(SEGMENTING, seed=0)

        def call(self, inputs):
            return self.augment(inputs, training=True)

    given = scene()
    inputs = keras.tree.map_structure(lambda part: keras.Input(part.shape[1:], dtype=part.dtype.name), given)
    model = keras.Model(inputs, Training()(inputs))
    model.compile(jit_compile=HAS_XLA)
    assert_same_scene(model.predict_on_batch(given), on_cpu(SEGMENTING, given))


@pytest.mark.parametrize("spec", [SEGMENTING, MIXING], ids=["segmenting", "mixing"])
def test_targets_match_the_cpu_engine_and_their_declared_shapes(spec):
    layer, given = ab.as_layer(spec, seed=0), scene()
    result = layer(given)
    assert_same_scene(result, on_cpu(spec, given), to_numpy)
    declared = layer(keras.tree.map_structure(lambda part: keras.KerasTensor(part.shape, part.dtype), given))
    for promised, real in zip(*map(keras.tree.flatten, (declared, result)), strict=True):
        assert promised.dtype == to_numpy(real).dtype
        # Outside training there is no room for the boxes of other images.
        assert all(
            a == b or (a is None and spec.mixes) for a, b in zip(promised.shape, real.shape, strict=True)
        )


def test_a_mosaic_carries_masks_keypoints_and_labels():
    spec, given = ab.Spec([ab.Mosaic(classes=6)]), scene()
    del given["boxes"], given["box_labels"]
    assert_same_scene(ab.as_layer(spec, seed=0)(given), on_cpu(spec, given), to_numpy)


@pytest.mark.parametrize("name", ["graph", "keras"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": IMAGES / 255}, "value_range"),
        ({"boxes": scene()["boxes"] / 40}, "fractions of the image"),
        ({"boxes": scene()["boxes"].astype(np.float16)}, "rounded its values"),
        ({"boxes": [np.zeros((rows, 4)) for rows in range(6)]}, "Pad them"),
        ({"box_labels": np.zeros((6, 2), np.int32)}, "one entry for each box"),
        ({"masks": {"classes": IMAGES}}, "mask_fill=-1 does not fit"),
        ({"masks": IMAGES[:, 1:]}, "images' size"),
        ({"bounding_boxes": {"boxes": scene()["boxes"]}}, "both hold boxes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_targets_are_refused(name, change, message):
    with pytest.raises(ab.DataError, match=message):
        ab.as_layer(SEGMENTING, name)(scene() | change)


def test_bridges_match_the_cpu_engine_and_train(tmp_path):
    ops = [ab.Shear(x=(9, 9)), ab.Hue((20, 20)), ab.Gamma((2, 2)), ab.RandomCrop(20, 24, x=0.2, y=0.7)]
    spec = ab.Spec([*ops, ab.Brightness(offset=(0.1, 0.1)), ab.Rescale(1 / 255)])
    assert [row.verdict for row in ab.explain(spec, "keras").rows] == ["bridged"] * 4 + ["native"] * 2
    layer = ab.as_layer(spec, "keras", seed=0)
    assert_within_a_level(to_numpy(layer(IMAGES)), on_cpu(spec, IMAGES), level=1 / 255)
    assert_within_a_level(ab.build(spec, "keras")(IMAGES), on_cpu(spec, IMAGES), level=1 / 255)
    model = keras.Sequential([keras.Input((29, 37, 3)), layer, keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(IMAGES, LABELS, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.predict(IMAGES, verbose=0), model.predict(IMAGES, verbose=0), rtol=1e-5)


def test_a_batch_with_no_boxes():
    layer = ab.as_layer(ab.Spec([ab.Rotate(30), ab.Mosaic(), ab.CenterCrop(9, 9)]), seed=0)
    none = {"boxes": np.zeros((6, 0, 4), np.float32), "masks": np.zeros((6, 0, 29, 37), np.uint8)}
    result = layer({"images": IMAGES, **none}, training=True)
    assert (tuple(result["boxes"].shape), tuple(result["masks"].shape)) == ((6, 0, 4), (6, 0, 9, 9))

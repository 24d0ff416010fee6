"""`export` and `explain`: which objects come out, and how they behave in their own library."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import reference
from catalogue import RUNNABLE

import augbridge as ab
from augbridge.libraries.idg.objects import legacy_images

PHOTOS = reference.photos()


def verdicts(spec, backend, **options):
    return [row.verdict for row in ab.explain(spec, backend, **options).rows]


def test_caltech_is_plain_generator_arguments():
    assert ab.export(ab.presets.caltech, "idg", image_size=(224, 224)) == {
        "rotation_range": 30,
        "height_shift_range": 0.1,
        "width_shift_range": 0.1,
        "shear_range": 0.2,
        "zoom_range": (0.8, 1.2),
        "fill_mode": "nearest",
        "horizontal_flip": True,
        "rescale": pytest.approx(1 / 255),
    }


def test_flips_rotation_and_gain_are_plain_generator_arguments():
    spec = ab.Spec([ab.HorizontalFlip(), ab.Rotate(20), ab.VerticalFlip(), ab.Brightness(gain=(0.8, 1.2))])
    assert ab.export(spec, "idg", image_size=(64, 64)) == {
        "horizontal_flip": True,
        "rotation_range": 20,
        "fill_mode": "reflect",
        "vertical_flip": True,
        "brightness_range": (0.8, 1.2),
    }


@pytest.mark.parametrize(
    ("ops", "expected"),
    [
        ([ab.Rotate(9), ab.Zoom(view=0.1, per_axis=True), ab.Rescale(2)], ["native", "bridged", "native"]),
        ([ab.Brightness(gain=0.2), ab.Rotate(9)], ["native", "bridged"]),
        ([ab.Hue(9), ab.HorizontalFlip(), ab.Standardize()], ["bridged", "bridged", "native"]),
        ([ab.Rescale(2), ab.Hue(9)], ["bridged", "bridged"]),
        ([ab.Standardize(), ab.Rescale(2)], ["bridged", "native"]),
        ([ab.Rescale(2), ab.Rescale(2), ab.Standardize()], ["bridged", "native", "native"]),
        ([ab.HorizontalFlip(), ab.HorizontalFlip()], ["native", "bridged"]),
    ],
)
def test_the_generator_bridges_what_its_fixed_order_cannot_hold(ops, expected):
    assert verdicts(ab.Spec(ops), "idg", image_size=(32, 32)) == expected


def test_home_libraries_need_no_bridge():
    assert ab.explain(ab.presets.monkeys, "keras").verdict == "native"
    assert ab.explain(ab.presets.monkeys, "keras_cv").verdict == "native"
    for name in ("heavy", "imagenet", "mnist"):
        assert ab.explain(ab.presets.ALL[name], "albumentations", image_size=(224, 224)).verdict == "native"


def test_explain_names_the_kernel_of_a_bridge():
    spec = ab.Spec([ab.Shear(x=10), ab.Shear(x=10, fill="mirror")])
    first, second = ab.explain(spec, "keras").rows
    assert "Keras's kernel" in first.note
    assert "augbridge's kernel" in second.note


def test_explain_loads_no_framework():
    code = (
        "import sys, augbridge as ab\n"
        "for name in ab.backends.BACKENDS: str(ab.explain(ab.presets.heavy, name, image_size=(9, 9)))\n"
        "print(*{'tensorflow', 'keras', 'albumentations', 'jax', 'torch', 'numba', 'cv2'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


def test_unsupported_lists_every_problem_and_the_way_out():
    spec = ab.Spec([ab.Resize(20, 20), ab.Grayscale(channels=1)])
    with pytest.raises(
        ab.UnsupportedError, match=r"(?s)Resize.*ab.build.*Grayscale.*keras, keras_cv, albumentations"
    ):
        ab.export(spec, "idg", image_size=(32, 32))
    with pytest.raises(ab.UnsupportedError, match="image_size"):
        ab.export(ab.presets.caltech, "idg")
    with pytest.raises(ab.UnsupportedError, match=r"ab\.build"):
        ab.export(spec, "cpu")
    with pytest.raises(ab.SpecError, match="Did you mean 'keras_cv'"):
        ab.export(spec, "kerascv")
    with pytest.raises(ab.SpecError, match=r"\(height, width\)"):
        ab.export(spec, "keras", image_size=224)


def test_stock_names_each_difference_and_drops_nothing():
    [row] = ab.explain(ab.Spec([ab.Brightness(gain=0.2, p=0.5)]), "keras", stock=True).rows
    assert row.verdict == "approximate"
    assert "offset" in row.note
    assert "p=0.5" in row.note
    with pytest.raises(ab.UnsupportedError, match="Hue"):
        ab.export(ab.Spec([ab.Hue(10)]), "idg", stock=True)


@pytest.mark.parametrize("name", ab.presets.ALL)
@pytest.mark.parametrize("library", ["keras", "keras_cv", "albumentations"])
def test_stock_presets_hold_nothing_of_ours(name, library):
    spec = ab.presets.ALL[name]
    exported = ab.export(spec, library, stock=True, seed=0)
    parts = exported.transforms if library == "albumentations" else exported.layers
    assert not any(type(part).__module__.startswith("augbridge") for part in [exported, *parts])
    result = exported(image=PHOTOS[0])["image"] if library == "albumentations" else exported(PHOTOS)[0]
    assert tuple(result.shape[:2]) == spec.output(48, 64, 3).size


def test_albumentations_takes_the_floats_that_a_generator_hands_over():
    compose = ab.export(ab.Spec([ab.Brightness(gain=(0.5, 0.5))]), "albumentations")
    result = compose(image=np.float32(PHOTOS[0]))["image"]
    assert result.dtype == np.float32
    assert np.abs(result - PHOTOS[0] * 0.5).max() <= 0.5
    with pytest.raises(ab.DataError, match="value_range"):
        ab.export(ab.presets.heavy, "albumentations")(image=np.float32(PHOTOS[0] / 255))


def test_albumentations_export_saves_and_pickles():
    import albumentations as A

    compose = ab.export(ab.presets.stateless, "albumentations", seed=3)
    assert isinstance(compose, A.Compose)
    copies = pickle.loads(pickle.dumps(compose)), A.from_dict(json.loads(json.dumps(A.to_dict(compose))))
    expected = [compose(image=image)["image"] for image in PHOTOS]
    for copy in copies:
        copy.set_random_seed(3)
        assert np.array_equal([copy(image=image)["image"] for image in PHOTOS], expected)


def test_the_generators_bridge_follows_the_seed_of_its_flow():
    generator = legacy_images().ImageDataGenerator(**ab.export(ab.presets.heavy, "idg", image_size=(48, 64)))
    first, again, other = (next(generator.flow(PHOTOS, shuffle=False, seed=seed)) for seed in (1, 1, 7))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.fixture(params=["keras", "keras_cv"])
def layers(request):
    return request.param


MIXED = ab.Spec(
    [
        ab.RandomCrop(40, 40),
        ab.Rotate(30),
        ab.Shear(x=9),
        ab.Brightness(offset=0.3),
        ab.Grayscale(),
        ab.Rescale(0.5),
    ]
)


def test_layers_run_the_eval_spec_in_predict_and_survive_saving(layers, tmp_path):
    import keras

    model = keras.Sequential(
        [keras.Input((48, 64, 3)), ab.export(MIXED, layers, seed=0), keras.layers.Flatten()]
    )
    model.save(tmp_path / "model.keras")
    expected = reference.run(MIXED.for_eval(), PHOTOS).reshape(4, -1)
    for saved in (model, keras.models.load_model(tmp_path / "model.keras")):
        assert np.abs(saved.predict(PHOTOS, verbose=0) - expected).max() < 0.05
        assert np.abs(saved(PHOTOS, training=True) - expected).mean() > 5


@pytest.mark.parametrize("stock", [False, True])
def test_every_exported_layer_loads_or_says_that_it_does_not(layers, stock):
    import keras

    def loads(exported):
        saved = json.loads(json.dumps(keras.saving.serialize_keras_object(exported)))
        try:
            return len(keras.saving.deserialize_keras_object(saved).layers) == len(exported.layers)
        except (ValueError, TypeError):
            return False

    reports = (ab.explain(ab.Spec([op]), layers, stock=stock) for op in RUNNABLE)
    for [row] in (report.rows for report in reports if report.verdict != "unsupported"):
        warned = stock and "does not load" in row.note
        assert loads(ab.export(ab.Spec([row.op]), layers, seed=0, stock=stock)) != warned, row.op


def test_layers_take_uint8_and_single_images_under_mixed_precision(layers):
    import keras

    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        spec = ab.Spec([ab.Brightness(offset=(0.4, 0.4)), ab.Rotate((9, 9)), ab.Shear(x=(9, 9))])
        result = np.asarray(ab.export(spec, layers)(PHOTOS[0]))
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert np.abs(result - reference.run(spec, PHOTOS[:1])[0]).max() < 0.05


def test_layers_do_not_compute_in_uint8(layers):
    spec = ab.Spec([ab.Resize(24, 32), ab.Brightness(offset=(0.4, 0.4))])
    assert np.abs(ab.export(spec, layers)(PHOTOS) - reference.run(spec, PHOTOS)).max() < 0.05


def test_layers_draw_anew_each_epoch_and_repeat_with_their_seed(layers):
    import tensorflow as tf

    def two_epochs():
        layer = ab.export(ab.Spec([ab.Brightness(offset=0.3), ab.Saturation((0.2, 0.9))]), layers, seed=0)
        dataset = tf.data.Dataset.from_tensors(PHOTOS).map(layer)
        return [next(iter(dataset)).numpy() for _ in range(2)]

    tf.random.set_seed(1)
    first, second = two_epochs()
    assert not np.array_equal(first, second)
    tf.random.set_seed(None)
    assert np.array_equal(two_epochs(), [first, second])

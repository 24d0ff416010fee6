"""`compare`: its verdicts, its measurements and its data."""

import json

import numpy as np
import pytest
import reference
from catalogue import RUNNABLE

import augbridge as ab
from augbridge.backends import BACKENDS
from augbridge.comparing.backends.distributions import known
from augbridge.libraries.idg.objects import legacy_images

PHOTOS = reference.photos()
SHIFT = ab.Spec([ab.Shift(0.2, 0.2), ab.Brightness(gain=0.3), ab.Rescale(1 / 255)], fill="edge")


def compare(spec, data=PHOTOS, backends="cpu", **options):
    return ab.compare(spec, data, backends=backends, **{"adapters": (), "progress": False} | options)


def test_all_six_backends_agree_and_are_timed_through_their_adapters(tmp_path):
    result = ab.compare(SHIFT, reference.photos(60, 80), draws=64, seconds=0, progress=False)
    assert [(column.name, column.verdict) for column in result.studies[0].columns] == [
        (name, "same") for name in BACKENDS
    ]
    assert result.agrees
    for name, backend in BACKENDS.items():
        column = result[name]
        assert list(column.timings) == ["build", "flow", "map_dataset", *["as_layer"] * backend.makes_layers]
        assert all(
            timing.images_per_second > 0 < timing.warm_up_seconds for timing in column.timings.values()
        )
        assert column.error < 1.5
    assert (result["keras"].runs_as, result["keras"].bridged) == ("bridged", ["Brightness"])
    assert "RandomTranslation" in result["keras"].code
    assert all(name in str(result) for name in BACKENDS)
    result.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    assert ab.Spec.from_dict(saved["specs"][0]["spec"]) == SHIFT
    assert saved["specs"][0]["columns"][2]["timings"]["flow"]["images_per_second"] > 0


def generator(**arguments):
    return legacy_images().ImageDataGenerator(brightness_range=(0.7, 1.3), rescale=1 / 255, **arguments)


def test_a_naive_translation_is_reported_as_different():
    pipelines = {
        "naive": generator(width_shift_range=0.2, height_shift_range=0.2),
        "right": legacy_images().ImageDataGenerator(**ab.export(SHIFT, "idg", image_size=(48, 80))),
    }
    state = np.random.get_state()[1].copy()
    result = compare(SHIFT, reference.photos(48, 80), pipelines=pipelines)
    assert (result["naive"].verdict, result["right"].verdict) == ("different", "same")
    assert "shift x" in result["naive"].findings[0]
    assert not result.agrees
    assert np.array_equal(np.random.get_state()[1], state)


def test_other_mistakes_of_a_migration_are_found():
    import albumentations as A
    from keras import layers

    def findings(ops, pipeline):
        return " ".join(compare(ab.Spec(ops), pipelines=pipeline)["your pipeline"].findings)

    flips = [ab.HorizontalFlip(), ab.VerticalFlip()]
    assert "mirrored" in findings(flips, layers.RandomFlip(seed=0))
    assert "contrast spans" in findings([ab.Contrast(0.4)], layers.RandomContrast(0.4, seed=0))
    assert "black share" in findings([ab.Rotate(40)], A.Compose([A.Rotate(40, p=1)], seed=0))
    assert "brightness" in findings([ab.Rescale(1 / 255)], lambda images: images)
    assert "a batch of (4, 48, 64, 3)" in findings([ab.Resize(9, 9)], lambda images: images)
    both = [ab.Rotate(36), ab.Zoom(view=0.3)]
    assert "correlate" in findings(both, [layers.RandomRotation(0.1, seed=1), layers.RandomZoom(0.3, seed=1)])
    assert not findings(both, [layers.RandomRotation(0.1, seed=1), layers.RandomZoom(0.3, seed=2)])


@pytest.fixture
def own_backends():
    def broken(spec):
        raise RuntimeError("out of order")

    ab.register_backend("broken", broken)
    ab.register_backend("idle", lambda spec: lambda images, samples, dtype: images / 255)
    yield
    del BACKENDS["broken"], BACKENDS["idle"]


def test_a_backend_that_fails_gets_its_reason_and_the_rest_run(own_backends):
    result = compare(SHIFT, backends=["broken", "idle", "cpu"], adapters="build", seconds=0)
    assert [column.verdict for column in result.studies[0].columns] == ["not run", "different", "same"]
    assert result["broken"].failure == "RuntimeError: out of order"
    assert "a replayed draw is off" in result["idle"].findings[0]
    assert result.studies[0].fastest[0].name == "cpu"
    assert "out of order" in result.to_html()


@pytest.mark.parametrize(
    ("op", "name", "low", "high"),
    [
        (ab.Rotate((5, 40)), "rotation (degrees)", 5, 40),
        (ab.Shift(x=(0, 0.15)), "shift x (share of the width)", 0, 0.15),
        (ab.Shift(y=(-0.15, 0)), "shift y (share of the height)", -0.15, 0),
        (ab.Zoom((0.9, 1.4)), "zoom x", 0.9, 1.4),
        (ab.Shear(x=(0, 20)), "shear (degrees)", 0, 20),
        (ab.Brightness(gain=(0.6, 1.2)), "brightness", 0.6, 1.2),
        (ab.Contrast((0.5, 1.2)), "contrast", 0.5, 1.2),
        (ab.Saturation((0.3, 1.5)), "saturation", 0.3, 1.5),
        (ab.Hue((-10, 60)), "hue (degrees)", -10, 60),
    ],
    ids=repr,
)
def test_parameters_are_read_back_in_the_ops_own_units(op, name, low, high):
    for trial in compare(ab.Spec([op]), draws=64).studies[0].trials:
        assert name in trial.parameters()
        np.testing.assert_allclose(
            known(trial.expected[name])[[0, -1]], (low, high), atol=0.06 * (high - low)
        )


def test_every_op_can_be_compared():
    result = compare({repr(op): ab.Spec([op]) for op in RUNNABLE}, backends="albumentations", draws=64)
    assert [str(study) for study in result.studies if study.columns[0].verdict != "same"] == []


def test_data_may_be_a_dataset_with_targets_or_of_several_sizes():
    import tensorflow as tf

    boxes = np.float32([[[4, 4, 20, 20]]] * 4)
    dataset = tf.data.Dataset.from_tensor_slices(
        {"images": PHOTOS, "masks": PHOTOS[..., 0] // 128, "boxes": boxes}
    )
    spec = ab.Spec([ab.HorizontalFlip(p=1)])
    for data in (dataset, dataset.batch(3).repeat()):
        replayed = compare(spec, data, draws=64)["cpu"].replayed
        assert replayed[3]["boxes"].tolist() == [[44, 4, 60, 20]]
        assert np.array_equal(replayed[3]["masks"], PHOTOS[3, :, ::-1, 0] // 128)
    for data in ((PHOTOS, np.arange(4)), [PHOTOS[0], PHOTOS[1, :20]]):
        study = compare(spec, data, size=(24, 32), draws=64).studies[0]
        assert study.specimens.images.shape[1:] == (24, 32, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": "kears"}, "Did you mean 'keras'"),
        ({"adapters": "flows"}, "Did you mean 'flow'"),
        ({"draws": 5}, "64 or more"),
        ({"pipelines": {"rotation_range": 20}}, "Give an ImageDataGenerator"),
        ({"data": np.float32(PHOTOS / 255)}, "value_range"),
        ({"data": PHOTOS[:0]}, "no images"),
        ({"data": "nowhere"}, "nowhere"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        compare(SHIFT, **options)

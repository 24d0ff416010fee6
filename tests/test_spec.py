import json
import pickle

import numpy as np
import pytest
import reference

import augbridge as ab
from augbridge.libraries.idg.objects import legacy_images

PHOTOS = reference.photos()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ab.Rotate(degres=3), "Rotate has no argument 'degres'.*Did you mean 'degrees'"),
        (lambda: ab.Rotate(), "Rotate: missing.*'degrees'"),
        (lambda: ab.Rotate((30, 10)), r"Rotate\(degrees=\(30, 10\)\).*Write \(10, 30\)"),
        (lambda: ab.Rotate(-30), r"\(-30, -30\) pins"),
        (lambda: ab.Rotate(float("nan")), "finite number"),
        (lambda: ab.Rotate(9, p=True), "finite number"),
        (lambda: ab.Rotate(9, p=50), r"Rotate\(p=50\).*less than or equal to 1"),
        (lambda: ab.Zoom(1.2), r"Zoom\(scale=1.2\).*\(1.2, 1.2\) pins"),
        (lambda: ab.Zoom(0.2, view=0.2), "exactly one of scale= and view="),
        (lambda: ab.Brightness(0.2), "Brightness.*gain, offset"),
        (lambda: ab.Shift(x=10), r"Shift\(x=10\).*at most 1"),
        (lambda: ab.Shear(50, 50), "flatten"),
        (lambda: ab.Resize(0, 10), r"Resize\(height=0\)"),
        (lambda: ab.Affine(ab.Hue(9)), "Affine cannot hold Hue"),
        (lambda: ab.Affine(ab.Rotate(9, fill="edge")), "move fill="),
        (lambda: ab.Rescale(2, p=0.5), "Remove p="),
        (lambda: ab.Spec([ab.Rotate]), r"Call it: Rotate\("),
        (lambda: ab.Spec(ab.Rotate(9)), "list of ops"),
        (lambda: ab.Spec([], fill="nearest"), "'edge'"),
        (lambda: ab.Spec([], value_range=(255, 0)), "reversed"),
        (lambda: ab.Spec([ab.Rotate(9)], fill_value=128), 'fill="constant"'),
        (lambda: ab.Spec([ab.Cutout(fill_value=128)], value_range=(0, 1)), "0 to 1"),
        (lambda: ab.Spec([ab.Standardize(), ab.Hue(9)]), "Hue.*ahead of the normalisation"),
        (lambda: ab.Spec([ab.Normalize((0.485, 0.456, 0.406), 0.22)]), r"Rescale\(1 / 255\)"),
        (lambda: ab.build(ab.Spec([ab.Normalize()])), r"spec\.fit"),
    ],
)
def test_mistakes_name_the_op_the_value_and_the_way_out(make, message):
    with pytest.raises(ab.SpecError, match=message):
        make()


def test_a_number_is_symmetric_about_the_neutral_value():
    assert ab.Rotate(20) == ab.Rotate((-20, 20)) == ab.Rotate(np.float32(20)) == ab.Rotate([-20, 20])
    assert ab.Contrast(0.2).factor == ab.Zoom(view=0.2).view == (0.8, 1.2)


def test_for_eval_keeps_size_and_units_alone():
    spec = ab.Spec(
        [
            ab.Resize(40, 40),
            ab.Pad(2),
            ab.RandomCrop(32, 32),
            ab.Hue(9),
            ab.RandomHeight(0.2),
            ab.Grayscale(p=0.5),
            ab.Grayscale(channels=1),
            ab.Rescale(2),
        ],
        fill="wrap",
    )
    kept = [ab.Resize(40, 40), ab.Pad(2), ab.CenterCrop(32, 32), ab.Grayscale(channels=1), ab.Rescale(2)]
    assert spec.for_eval() == ab.Spec(kept, fill="wrap")


@pytest.mark.parametrize("spec", ab.presets.ALL.values(), ids=ab.presets.ALL)
def test_specs_survive_json_and_pickle(spec):
    assert (
        ab.Spec.from_dict(json.loads(json.dumps(spec.to_dict()))) == pickle.loads(pickle.dumps(spec)) == spec
    )


def test_fit_sees_the_images_as_they_reach_each_op():
    spec = ab.Spec([ab.Brightness(gain=0.5), ab.RandomCrop(20, 20), ab.Rescale(1 / 255), ab.Normalize()])
    centres = PHOTOS[:, 14:34, 22:42] / 255
    for data in (PHOTOS, list(PHOTOS), [(PHOTOS[:1], None), (PHOTOS[1:], None)]):
        fitted = spec.fit(data).ops[-1]
        assert fitted.mean == pytest.approx(centres.mean(axis=(0, 1, 2)), rel=1e-5)
        assert fitted.std == pytest.approx(centres.std(axis=(0, 1, 2)), rel=1e-5)
    assert ab.Spec([ab.Normalize(std=1)]).fit(PHOTOS).ops[0].std == (1,)


def test_whitening_matches_image_data_generator_and_survives_json():
    images = np.random.default_rng(0).integers(0, 128, (300, 4, 5, 1)).astype(np.float32)
    images += np.roll(images, 1, axis=2)
    generator = legacy_images().ImageDataGenerator(featurewise_center=True, zca_whitening=True)
    generator.fit(images)
    spec = ab.Spec([ab.ZCAWhiten()]).fit(images)
    assert np.abs(ab.build(spec)(images) - generator.standardize(images.copy())).max() < 1e-3
    assert ab.Spec.from_dict(json.loads(json.dumps(spec.to_dict()))) == spec


def test_whitening_does_not_blow_up_pixels_that_never_varied():
    images = np.random.default_rng(0).integers(0, 256, (300, 4, 4, 1), np.uint8)
    images[:, 0] = 0
    assert np.abs(ab.build(ab.Spec([ab.ZCAWhiten()]).fit(images))(images[:, ::-1])).max() < 10


@pytest.mark.parametrize(
    ("op", "data", "message"),
    [
        (ab.ZCAWhiten(), np.full((2, 224, 224, 3), 9, np.uint8), "90.6 GB.*Resize"),
        (ab.Normalize(), [], "no images"),
        (ab.Normalize(), iter([PHOTOS]), "one-shot"),
        (ab.Normalize(), PHOTOS / 255, "value_range"),
    ],
    ids=["large", "empty", "iterator", "range"],
)
def test_fit_refuses_what_it_cannot_use(op, data, message):
    with pytest.raises(ab.DataError, match=message):
        ab.Spec([op]).fit(data)

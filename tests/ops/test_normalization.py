"""Fitting the statistics of `Normalize` and `ZCAWhiten`."""

import json

import numpy as np
import pytest
import reference

import augbridge as ab
from augbridge.libraries.idg.objects import legacy_images

PHOTOS = reference.photos()


def test_fit_sees_the_images_as_they_reach_each_op():
    spec = ab.Spec([ab.Brightness(gain=0.5), ab.RandomCrop(20, 20), ab.Rescale(1 / 255), ab.Normalize()])
    centres = PHOTOS[:, 14:34, 22:42] / 255
    for data in (PHOTOS, list(PHOTOS), [(PHOTOS[:1], None), (PHOTOS[1:], None)]):
        fitted = spec.fit(data).ops[-1]
        assert fitted.mean == pytest.approx(centres.mean(axis=(0, 1, 2)), rel=1e-5)
        assert fitted.std == pytest.approx(centres.std(axis=(0, 1, 2)), rel=1e-5)
    assert ab.Spec([ab.Normalize(std=1)]).fit(PHOTOS).ops[0].std == (1,)


@pytest.mark.parametrize(
    "data",
    [
        [{"image": photo, "mask": photo[..., 0]} for photo in PHOTOS],
        [{"photo": photo, "id": 3} for photo in PHOTOS],
        [({"images": [PHOTOS[0][:20], PHOTOS[0][20:], *PHOTOS[1:]]}, None)],
        {"frames": PHOTOS[None]},
        (PHOTOS, np.full((len(PHOTOS), 5), 200)),
        (PHOTOS[:1], PHOTOS[1:]),
    ],
    ids=["documented key", "declared key", "sizes", "clips", "pair", "two batches"],
)
def test_fit_finds_the_images_of_any_sample(data):
    [fitted] = ab.Spec([ab.Normalize()], targets={"photo": "image"}).fit(data).ops
    assert fitted.mean == pytest.approx(PHOTOS.mean(axis=(0, 1, 2)), rel=1e-5)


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
        (ab.Normalize(), [{"photo": PHOTOS}], "targets="),
    ],
    ids=["large", "empty", "iterator", "range", "key"],
)
def test_fit_refuses_what_it_cannot_use(op, data, message):
    with pytest.raises(ab.DataError, match=message):
        ab.Spec([op]).fit(data)


def test_fit_leaves_a_channel_that_never_varies_unscaled():
    images = [np.full((height, 7, 3), 0.1, np.float32) for height in range(5, 14)]
    assert ab.Spec([ab.Normalize()], value_range=(0, 1)).fit(images).ops[0].std == (1, 1, 1)

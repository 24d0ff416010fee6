"""MixUp, CutMix and Mosaic."""

import numpy as np
import pytest
from catalogue import MIXING, name_of
from scenes import scene
from scipy import stats

import augbridge as ab


def one_channel_each(count=4, size=(30, 44)):
    """Image i is white in channel i % 4 alone, so a channel's mean is that class's share of the pixels."""
    labels = np.arange(count) % 4
    return {
        "images": np.zeros((count, *size, 4), np.float32) + 255 * np.eye(4, dtype="f")[labels, None, None],
        "labels": labels,
    }


@pytest.mark.parametrize(
    "ops",
    [
        *([op] for op in MIXING),
        [ab.OneOf(*MIXING[:2], p=0.8)],
        [ab.HorizontalFlip(), ab.CutMix(classes=4, p=0.5), ab.MixUp(1)],
    ],
    ids=repr,
)
def test_label_weights_are_the_real_share_of_pixels(ops, backend):
    result = ab.build(ab.Spec(ops), backend, seed=0)(one_channel_each(96))
    np.testing.assert_allclose(
        result["labels"], result["images"].mean(axis=(1, 2), dtype=np.float64) / 255, atol=1e-4
    )
    assert (result["labels"].max(axis=1) < 0.99).mean() > 0.4


@pytest.mark.parametrize("alpha", [0.2, 1, 4])
def test_mix_up_draws_from_beta(alpha):
    element = {"images": np.zeros((1000, 1, 1, 3), np.uint8), "labels": np.eye(1000, dtype="f")}
    own = ab.build(ab.Spec([ab.MixUp(alpha)]), seed=0)(element)["labels"].diagonal()
    assert stats.kstest(own, stats.beta(alpha, alpha).cdf).statistic < 0.06


def test_a_mosaic_holds_four_different_images():
    labels = ab.build(ab.Spec([ab.Mosaic(0.5, 0.5, classes=4)]), seed=0)(one_channel_each())["labels"]
    np.testing.assert_allclose(labels, 0.25, atol=1e-6)


@pytest.mark.parametrize("op", MIXING[1:], ids=name_of)
def test_targets_come_along_with_a_patch(op, backend):
    given = scene(6)
    result = ab.build(ab.Spec([op]), backend, seed=0)(given)
    assert result["boxes"].shape[1] == result["box_labels"].shape[1] > 2
    for row, image in enumerate(result["images"]):
        assert (result["masks"][row][image[..., 1] > 250] == 200).all()
        for channel in (0, 1):
            marked = np.zeros(image.shape[:2], bool)
            for box in result["boxes"][row][
                result["box_valid"][row] & (result["box_labels"][row] == channel)
            ]:
                left, top, right, bottom = np.round(box).astype(int)
                marked[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
                assert image[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1, channel].any()
            assert marked[image[..., channel] > 140].all()
        for x, y in result["keypoints"][row][result["keypoint_visible"][row]].astype(int):
            assert image[y, x, 2] > 60


def test_outside_training_labels_are_one_hot_and_unmixed(backend):
    given = one_channel_each()
    result = ab.build(ab.Spec(MIXING), backend)(given, training=False)
    assert np.array_equal(result["images"], given["images"])
    assert np.array_equal(result["labels"], np.eye(4))


def test_a_batch_of_one_keeps_its_label():
    for op in MIXING:
        result = ab.build(ab.Spec([op]))(one_channel_each(1))
        np.testing.assert_allclose(result["labels"], [[1, 0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("op", "labels", "message"),
    [
        (ab.MixUp(), np.arange(4), r"MixUp\(classes=10\)"),
        (ab.MixUp(), np.arange(4.0), r"MixUp\(classes=10\)"),
        (ab.CutMix(classes=3), np.arange(4), "from 0 to 2"),
        (ab.CutMix(classes=3), np.eye(4), "4 columns"),
        (ab.CutMix(classes=4), ["a", "b", "c", "d"], "Number the classes"),
    ],
)
def test_labels_that_cannot_be_mixed_are_refused(op, labels, message):
    with pytest.raises(ab.DataError, match=message):
        ab.build(ab.Spec([op]))(one_channel_each() | {"labels": labels})


def test_mixing_never_leaves_something_behind():
    with pytest.raises(ab.DataError, match="labels must be mixed too"):
        ab.build(ab.Spec([ab.MixUp()]))(scene()["images"])
    with pytest.raises(ab.UnsupportedError, match="masks cannot be blended"):
        ab.build(ab.Spec([ab.MixUp()]))(scene())
    with pytest.raises(ab.UnsupportedError, match="cannot follow"):
        ab.build(ab.Spec([ab.AugMix()]))(scene())
    for library in ("idg", "albumentations"):
        with pytest.raises(ab.UnsupportedError, match="one at a time"):
            ab.export(ab.Spec([ab.MixUp()]), library)

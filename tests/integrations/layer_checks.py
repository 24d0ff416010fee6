"""Checks that hold for the layer of every backend, whatever it draws."""

import keras
import numpy as np
import pytest
from graph_cases import noise

import augbridge as ab

to_numpy = keras.ops.convert_to_numpy


def check_targets_stay_on_their_pixels(backend):
    images = np.zeros((6, 40, 56, 3), np.uint8)
    images[:, 14:22, 18:30] = 255
    given = {
        "image": images,
        "mask": np.int32(images[..., 0] > 0) * 2049,
        "boxes": np.tile(np.float32([18, 14, 30, 22]), (6, 1, 1)),
        "keypoints": np.tile(np.float32([24, 18]), (6, 1, 1)),
        "label": np.arange(6),
        "name": "not a tensor",
    }
    ops = [ab.HorizontalFlip(), ab.Shift(0.1, 0.1), ab.Brightness(offset=0.1), ab.RandomCrop(36, 50)]
    layer = ab.as_layer(ab.Spec([*ops, ab.Resize(30, 40)]), backend, seed=0)
    for training, places in ((True, 6), (False, 1)):
        result = layer(given, training=training)
        assert result["label"] is given["label"]
        assert result["name"] == given["name"]
        parts = (to_numpy(result[key]) for key in ("image", "mask", "boxes", "keypoints"))
        for image, mask, [box], [point] in zip(*parts, strict=True):
            assert set(np.unique(mask)) == {0, 2049}
            for rows, columns in (np.nonzero(image[..., 0] > 127), np.nonzero(mask)):
                extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                assert np.abs(box - extent).max() <= 1
            rows, columns = np.nonzero(image[..., 0] > 127)
            assert np.abs(point - 0.5 - (columns.mean(), rows.mean())).max() <= 1
        assert len(np.unique(to_numpy(result["boxes"]), axis=0)) == places


def check_labels_are_mixed_with_the_images(backend):
    shades = np.arange(4, dtype=np.float32) * 60
    images = np.broadcast_to(shades[:, None, None, None], (4, 10, 14, 3))
    layer = ab.as_layer(ab.Spec([ab.MixUp(1, classes=4), ab.Rescale(2)]), backend, seed=0)
    result = layer({"images": images, "labels": np.arange(4)}, training=True)
    labels = to_numpy(result["labels"])
    assert labels.max(1).min() < 0.9
    np.testing.assert_allclose(to_numpy(result["images"]).mean((1, 2, 3)), labels @ shades * 2, atol=0.01)
    plain = layer({"images": images, "labels": np.arange(4)}, training=False)
    np.testing.assert_array_equal(to_numpy(plain["labels"]), np.eye(4))
    for unlabelled in (noise(4, 8, 8, 3), {"images": noise(4, 8, 8, 3)}, keras.Input((8, 8, 3))):
        with pytest.raises(ab.DataError, match="labels must be mixed"):
            layer(unlabelled)

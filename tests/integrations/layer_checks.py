"""Checks that hold for the layer of every backend, whatever it draws."""

import json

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


def check_roles_and_keras_boxes(backend):
    images, window = noise(2, 40, 80, 3), np.s_[:, 10:30, 30:50]
    spec = ab.Spec([ab.CenterCrop(20, 20), ab.Invert(p=1)], targets={"right": "image", 1: "target_image"})
    layer = ab.as_layer(spec, backend, seed=0)
    layer = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
    boxes = {"boxes": np.float32([[[0, 0, 5, 5], [35, 15, 45, 25]]] * 2), "labels": np.int32([[7, 9]] * 2)}
    given = {"images": images, "right": ~images, "bounding_boxes": boxes}
    moved = {"boxes": [[[-1] * 4, [5, 5, 15, 15]]] * 2, "labels": [[-1, 9]] * 2}
    result = layer(given, training=True)
    wanted = {"images": ~images[window], "right": images[window], "bounding_boxes": moved}
    np.testing.assert_equal(keras.tree.map_structure(to_numpy, result), wanted)
    declared = layer(keras.tree.map_structure(lambda part: keras.KerasTensor(part.shape, part.dtype), given))
    for promised, real in zip(*map(keras.tree.flatten, (declared, result)), strict=True):
        assert (promised.shape, promised.dtype) == (tuple(real.shape), to_numpy(real).dtype)
    _, clean, name = layer((images, images, "a name"), training=True)
    np.testing.assert_array_equal(to_numpy(clean), np.float32(images[window]), strict=True)
    assert name == "a name"
    np.testing.assert_array_equal(
        to_numpy(layer({"frames": images}, training=True)["frames"]), ~images[window]
    )
    with pytest.raises(ab.DataError, match=r"'depth'.*targets="):
        layer({"images": images, "depth": images[..., 0]})


def check_scores_are_mixed(backend):
    shades, spec = np.float32([0.5, 60, 120, 180]), ab.Spec([ab.MixUp(1)])
    images = np.tile(shades[:, None, None, None], (1, 6, 6, 3))
    mixed, scores = map(to_numpy, ab.as_layer(spec, backend, seed=0)((images, shades), training=True))
    np.testing.assert_allclose(scores, mixed.mean((1, 2, 3)), atol=0.01, strict=True)
    with pytest.raises(ab.DataError, match="classes=10"):
        ab.as_layer(spec, backend)((images, np.float32([0, 1, 2, 1])), training=True)

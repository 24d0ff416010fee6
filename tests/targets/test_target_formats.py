"""The forms that targets come in, and what is refused."""

import numpy as np
import pytest
from scenes import HEIGHT, WIDTH, scene

import augbridge as ab

IMAGE = np.full((40, 80, 3), 100, np.uint8)
FLIP, HALF_OUT = ab.HorizontalFlip(p=1), ab.Shift(x=(0.5, 0.5))


def run(ops, element, backend="cpu", **settings):
    return ab.build(ab.Spec(ops, **settings), backend, seed=0)(element)


@pytest.mark.parametrize(
    ("box_format", "box", "flipped"),
    [
        ("xyxy", [8, 4, 24, 20], [56, 4, 72, 20]),
        ("yxyx", [4, 8, 20, 24], [4, 56, 20, 72]),
        ("xywh", [8, 4, 16, 16], [56, 4, 16, 16]),
        ("cxcywh", [16, 12, 16, 16], [64, 12, 16, 16]),
        ("rel_xyxy", [0.1, 0.1, 0.3, 0.5], [0.7, 0.1, 0.9, 0.5]),
        ("rel_yxyx", [0.1, 0.1, 0.5, 0.3], [0.1, 0.7, 0.5, 0.9]),
        ("rel_xywh", [0.1, 0.1, 0.2, 0.4], [0.7, 0.1, 0.2, 0.4]),
        ("rel_cxcywh", [0.2, 0.3, 0.2, 0.4], [0.8, 0.3, 0.2, 0.4]),
    ],
)
def test_box_formats(box_format, box, flipped):
    result = run([FLIP], {"image": IMAGE, "bboxes": [box]}, box_format=box_format)
    np.testing.assert_allclose(result["bboxes"], [flipped], atol=1e-5)


def test_entries_may_be_keywords():
    augment, mask = ab.build(ab.Spec([FLIP])), np.tri(40, 80, dtype=np.uint8)
    assert np.array_equal(augment(image=IMAGE, mask=mask)["mask"], mask[:, ::-1])
    assert augment(IMAGE, masks=mask).keys() == {"images", "masks"}
    with pytest.raises(ab.SpecError, match="Did you mean 'training'"):
        augment(IMAGE, trainig=False)


def test_a_box_a_hair_over_the_edge_is_clipped(backend):
    result = run(
        [FLIP],
        {"images": IMAGE, "boxes": [[0.5, -0.0001, 1.0002, 0.5]]},
        backend,
        box_format="rel_xyxy",
        min_visibility=1,
    )
    np.testing.assert_allclose(result["boxes"], [[0, 0, 0.5, 0.5]], atol=1e-6)


def test_boxes_below_the_threshold_go_with_their_labels(backend):
    boxes = [[0, 0, 10, 10], [34, 0, 54, 10], [60, 0, 70, 10], [28, 0, 48, 10]]
    element = {"images": IMAGE, "boxes": boxes, "box_labels": ["whole", "30%", "gone", "60%"]}
    assert list(run([HALF_OUT], element, backend)["box_labels"]) == ["whole", "30%", "60%"]
    result = run([HALF_OUT], element, backend, min_visibility=0.5)
    assert list(result["box_labels"]) == ["whole", "60%"]
    np.testing.assert_allclose(result["boxes"], [[40, 0, 50, 10], [68, 0, 80, 10]], atol=1e-4)


def test_a_box_that_left_the_frame_does_not_come_back():
    result = run(
        [HALF_OUT, ab.Shift(x=(-0.5, -0.5))], {"images": IMAGE, "boxes": [[30, 0, 70, 10], [50, 0, 70, 10]]}
    )
    np.testing.assert_allclose(result["boxes"], [[30, 0, 40, 10]], atol=1e-4)


def test_boxes_do_not_grow_with_each_rotation():
    result = run([ab.Rotate((45, 45)), ab.Rotate((-45, -45))], {"images": IMAGE, "boxes": [[30, 14, 50, 26]]})
    np.testing.assert_allclose(result["boxes"], [[30, 14, 50, 26]], atol=1e-3)


def test_a_padded_batch_keeps_its_shape_and_gains_a_validity_mask(backend):
    boxes = np.float32(
        [[[0, 0, 10, 10], [60, 0, 70, 10]], [[5, 5, 9, 9], [-1, -1, -1, -1]], np.zeros((2, 4))]
    )
    result = run([HALF_OUT], {"images": np.stack([IMAGE] * 3), "boxes": boxes}, backend)
    assert result["box_valid"].tolist() == [[True, False], [True, False], [False, False]]
    assert not result["boxes"][~result["box_valid"]].any()
    hidden = run(
        [FLIP], {"images": IMAGE[None], "boxes": boxes[:1], "box_valid": np.array([[False, True]])}, backend
    )
    assert hidden["box_valid"].tolist() == [[False, True]]


@pytest.mark.parametrize("op", [ab.Rotate(20), ab.Elastic(), ab.Mosaic()], ids=repr)
def test_images_with_no_boxes_or_keypoints(op, backend):
    result = run(
        [op],
        {"images": [IMAGE, IMAGE], "boxes": [[], []], "box_labels": [[], []], "keypoints": [[], []]},
        backend,
    )
    assert [rows.shape for rows in result["boxes"]] == [(0, 4), (0, 4)]
    assert [len(rows) for rows in (*result["box_labels"], *result["keypoints"])] == [0] * 4


def test_images_of_different_sizes_end_at_one(backend):
    images = [IMAGE, IMAGE[:20, :10]]
    element = {
        "images": images,
        "masks": [np.ones(image.shape[:2], np.int64) for image in images],
        "boxes": [[], [[0, 0, 10, 20]]],
    }
    result = run([FLIP, ab.Letterbox(32, 32)], element, backend, fill="constant", mask_fill=255)
    assert result["images"].shape == (2, 32, 32, 3)
    assert np.array_equal(result["masks"] == 1, result["images"][..., 0] == 100)
    assert set(np.unique(result["masks"])) == {1, 255}
    np.testing.assert_allclose(result["boxes"][1], [[8, 0, 24, 32]], atol=1e-4)
    np.testing.assert_equal(run([FLIP], images, backend), images)


def test_several_masks_keep_their_dtypes_and_have_their_own_fills(backend):
    masks = {
        "classes": np.full((40, 80), 3, np.uint8),
        "instances": np.full((40, 80, 2), 70_001, np.int64),
        "depth": np.full((40, 80), 0.123, np.float32),
        "sky": np.ones((40, 80), bool),
    }
    result = run(
        [HALF_OUT], {"images": IMAGE, "masks": masks}, backend, mask_fill={"classes": 255, "instances": -1}
    )
    for (name, mask), outside in zip(masks.items(), (255, -1, np.float32(0.123), True), strict=True):
        assert result["masks"][name].dtype == mask.dtype
        assert np.array_equal(result["masks"][name][:, 40:], mask[:, 40:])
        assert (result["masks"][name][:, :40] == outside).all()


def test_a_mirror_image_swaps_left_and_right_keypoints(backend):
    element = {"images": IMAGE, "keypoints": [[10, 5, 2], [30, 6, 1], [20, 9, 0]]}
    pairs = {"keypoint_pairs": [(0, 1)]}
    assert run([FLIP], element, backend, **pairs)["keypoints"].tolist() == [
        [50, 6, 1],
        [70, 5, 2],
        [60, 9, 0],
    ]
    twice = run([FLIP, ab.VerticalFlip(p=1)], element, backend, **pairs)
    assert twice["keypoints"].tolist() == [[70, 35, 2], [50, 34, 1], [60, 31, 0]]


def test_a_keypoint_outside_the_frame_is_hidden():
    result = run([HALF_OUT], {"images": IMAGE[None], "keypoints": np.float32([[[[10, 5], [50, 5]]]])})
    assert result["keypoint_visible"].tolist() == [[[True, False]]]


def test_outside_training_targets_follow_the_centre_crop(backend):
    given = scene()
    result = ab.build(ab.Spec([ab.Rotate(30), ab.RandomCrop(HEIGHT - 2, WIDTH - 4)]), backend)(
        given, training=False
    )
    assert np.array_equal(result["masks"], given["masks"][:, 1:-1, 2:-2])
    np.testing.assert_allclose(result["keypoints"], given["keypoints"] - (2, 1), atol=1e-4)


def test_targets_are_neither_changed_nor_shared(backend):
    given, kept = scene(), scene()
    for op in (ab.Rotate(30), ab.Invert()):
        result = run([op], given, backend)
        for key in kept:
            assert np.array_equal(given[key], kept[key])
            assert not np.shares_memory(result[key], given[key])


@pytest.mark.parametrize(
    ("entries", "settings", "message"),
    [
        ({"boxes": [[0.1, 0.1, 0.5, 0.5]]}, {}, "fractions of the image"),
        ({"boxes": [[8, 4, 24, 20]]}, {"box_format": "rel_xyxy"}, "in pixels"),
        ({"boxes": [[30, 20, 10, 10]]}, {}, "end before they begin.*xywh"),
        ({"boxes": [[1, 1, np.nan, 9]]}, {}, "NaN"),
        ({"boxes": [[1, 1, 9]]}, {}, r"\(boxes, 4\)"),
        ({"boxes": [[1, 1, 9, 9]], "box_labels": [1, 2]}, {}, "one entry for each box"),
        ({"box_labels": [1]}, {}, "box_labels.*no.*boxes"),
        ({"masks": np.zeros((20, 80))}, {}, "images' size"),
        ({"masks": np.zeros((40, 80), np.uint8)}, {"mask_fill": -1}, "does not fit"),
        ({"masks": {"a": np.zeros((40, 80))}}, {"mask_fill": {"b": 1}}, "mask_fill.*'b'"),
        ({"instance_mask": np.zeros((40, 80))}, {}, "would not follow"),
        ({"keypoints": [[1, 2]]}, {"keypoint_pairs": [(0, 1)]}, "keypoint 1"),
    ],
)
def test_targets_that_cannot_be_right_are_refused(entries, settings, message):
    with pytest.raises(ab.DataError, match=message):
        run([HALF_OUT], {"images": IMAGE, **entries}, **settings)

"""Declared roles, what follows undeclared, and what is refused because it would fall out of step."""

import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from PIL import Image

import augbridge as ab

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 80, 3), dtype=np.uint8)
PLANE, BATCH = IMAGE[..., 0], np.stack([IMAGE, IMAGE[::-1]])
FLIP, CROP, WINDOW = ab.HorizontalFlip(p=1), ab.CenterCrop(20, 20), np.s_[10:30, 30:50]
GONE, LEFT, MOVED = [0, 0, 5, 5], [35, 15, 45, 25], [5, 5, 15, 15]
BOXES = [GONE, LEFT]


def build(*ops, backend="cpu", **settings):
    return ab.build(ab.Spec(ops, **settings), backend, seed=0)


def test_each_role_gets_its_own_treatment(backend):
    roles = {"right": "image", "sharp": "target_image", "depth": "mask", "iscrowd": "per_box", "raw": "keep"}
    sharp = IMAGE.repeat(2, 0).repeat(2, 1)
    augment = build(CROP, ab.Invert(p=1), backend=backend, targets=roles)
    result = augment(
        image=IMAGE, right=IMAGE[::-1], sharp=sharp, depth=PLANE / 7, raw=PLANE, boxes=BOXES, iscrowd=[1, 0]
    )
    np.testing.assert_array_equal(result["right"], 255 - IMAGE[::-1][WINDOW])
    np.testing.assert_array_equal(result["sharp"], sharp[20:60, 60:100])
    np.testing.assert_array_equal(result["depth"], (PLANE / 7)[WINDOW])
    assert result["raw"] is PLANE
    assert result["iscrowd"].tolist() == [0]


@pytest.mark.parametrize("form", [np.stack, list])
def test_a_clip_gets_one_draw_and_needs_no_image(backend, form):
    augment = build(ab.Rotate(40), ab.Brightness(offset=0.3), backend=backend)
    result = augment(frames=form([IMAGE] * 3), mask=PLANE)
    assert result.keys() == {"frames", "mask"}
    assert type(result["frames"]) is type(form([IMAGE]))
    assert not np.array_equal(result["frames"][0], IMAGE)
    np.testing.assert_array_equal(result["frames"], [result["frames"][0]] * 3)
    clips = augment(frames=np.stack([[IMAGE] * 3] * 2))["frames"]
    np.testing.assert_array_equal(clips[:, 0], clips[:, 2])
    assert not np.array_equal(clips[0], clips[1])


def test_tuples_are_read_by_position_and_named_tuples_by_name():
    np.testing.assert_equal(build(FLIP)((IMAGE, PLANE, "a")), (IMAGE[:, ::-1], PLANE[:, ::-1], "a"))
    pair = build(FLIP, ab.Rescale(2), targets={"0.1": "image"})(((IMAGE, IMAGE), 3))
    np.testing.assert_equal(pair, ((IMAGE[:, ::-1] * 2.0,) * 2, 3))
    Sample = namedtuple("Sample", "name image boxes labels")
    result = build(CROP)(Sample("a", IMAGE, BOXES, (7, 9)))
    assert type(result) is Sample
    np.testing.assert_equal(tuple(result), ("a", IMAGE[WINDOW], [MOVED], [9]))


def test_boxes_and_keypoints_in_a_tuple_say_themselves_that_they_are_gone():
    augment = build(CROP, targets={1: "boxes", 2: "per_box", 3: "keypoints"})
    result = augment((IMAGE[None], np.float32([BOXES]), np.array([[7, 9]]), np.float32([[[2, 2], [40, 20]]])))
    np.testing.assert_equal(result[1:], ([[[-1] * 4, MOVED]], [[-1, 9]], [[[-1, -1], [10, 10]]]))


def test_declared_images_need_no_documented_key():
    result = build(FLIP, targets={"left": "image", "right": "image"})(left=PLANE, right=IMAGE)
    np.testing.assert_equal(result, {"left": PLANE[:, ::-1], "right": IMAGE[:, ::-1]})


@pytest.mark.parametrize("key", ["box_labels", "class_labels", "classes", "labels"])
@pytest.mark.parametrize("classes", [[7, 9], [0, 1], ["cat", "dog"], np.float32([7, 9])], ids=str)
@pytest.mark.parametrize("first", [0, 1, 2])
def test_classes_follow_their_boxes_whatever_the_first_sample(key, classes, first):
    augment = build(CROP)
    start = augment(**{"image": IMAGE, "boxes": BOXES[:first], key: classes[:first]})
    assert len(start[key]) == len(start["boxes"])
    assert list(augment(**{"image": IMAGE, "boxes": BOXES, key: classes})[key]) == [classes[1]]


@pytest.mark.parametrize("counts", [(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 2, 1, 0)], ids=str)
def test_what_belongs_to_the_whole_image_passes_whatever_the_number_of_boxes(counts):
    whole = {
        "labels": np.float32([0, 1, 0, 0]),
        "image_id": np.array([5]),
        "orig_size": (40, 80),
        "file": "a.jpg",
        "weight": 0.5,
        "frames": 30,
        "num_keypoints": 17,
        "has_mask": True,
        "landmark": 12,
        "captions": [{"text": "a cat", "mask_path": "a.png"}],
        "camera": np.eye(4),
        "meta": {"place": [48.1, 11.5], "label": 3, "image": "a.jpg"},
    }
    augment = build(CROP)
    for count in counts:
        result = augment({"image": IMAGE, "boxes": [GONE] * count, **whole})
        assert all(result[key] is value for key, value in whole.items())


def test_the_first_sample_decides_for_good():
    augment = build(CROP)
    for boxes in ([], np.float32(BOXES), BOXES):
        assert augment({"image": IMAGE, "boxes": boxes, "place": [48.1, 11.5]})["place"] == [48.1, 11.5]
    augment(image=IMAGE, boxes=[LEFT], labels=[0.0, 1.0])
    with pytest.raises(ab.DataError, match=r"length varies.*targets="):
        augment(image=IMAGE, boxes=[LEFT], labels=[1.0])


@pytest.mark.parametrize("labels", [[0.0, 1.0], np.float32([1, 0]), [0.3, 0.7], [True, False]], ids=str)
def test_labels_that_may_be_a_one_hot_row_or_one_a_box_need_a_role(labels):
    sample = {"image": IMAGE, "boxes": BOXES, "labels": labels}
    augment = build(CROP)
    for _ in range(2):
        with pytest.raises(ab.DataError, match=r"'labels'.*targets=.*per_box.*label"):
            augment(sample)
    assert list(build(CROP, targets={"labels": "per_box"})(sample)["labels"]) == [labels[1]]
    assert build(CROP, targets={"labels": "label"})(sample)["labels"] is labels
    # Where no box can go, either reading is right, as long as an empty box keeps its row.
    flipped = build(FLIP)(sample | {"boxes": [[5, 5, 5, 9], LEFT]})
    assert flipped["labels"] is labels
    assert flipped["boxes"].tolist() == [[0] * 4, LEFT]


@pytest.mark.parametrize(
    ("box", "box_format"),
    [([5, 6, 30, 20], "xyxy"), ([0.1, 0.2, 0.5, 0.7], "xyxy"), ([30, 20, 5, 6], "xywh")],
)
def test_one_box_an_image_is_not_taken_for_labels(box, box_format):
    spec, boxes = ab.Spec([FLIP], box_format=box_format), np.array([box] * 2)
    for sample in ((IMAGE, box), (IMAGE, (3, np.array(box))), (BATCH, boxes)):
        with pytest.raises(ab.DataError, match=r"looks like a box.*targets="):
            ab.build(spec)(sample)
    with pytest.raises(ab.DataError, match="looks like a box"):
        ab.flow(spec, BATCH, boxes)
    assert ab.build(spec.replace(targets={1: "label"}))((BATCH, boxes))[1] is boxes
    assert build(ab.Invert())((BATCH, boxes))[1] is boxes


def test_one_box_an_image_follows_in_the_form_that_the_error_names():
    boxes = np.float32([[5, 6, 30, 20]] * 2)
    _, moved = next(ab.flow(ab.Spec([FLIP], targets={1: "boxes"}), BATCH, boxes[:, None]))
    assert moved.tolist() == [[[50, 6, 75, 20]]] * 2


@pytest.mark.parametrize(
    "labels", [[0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], [9, 3, 1, 7], [-1.5, 0, 2, 3]], ids=str
)
def test_four_numbers_that_are_no_box_are_labels(labels):
    assert build(FLIP)((IMAGE, labels))[1] is labels
    assert build(FLIP)((BATCH, [labels, [3]]))[1] == [labels, [3]]


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("key", ["category_ids", "iscrowd", "anything"])
def test_other_rows_beside_boxes_need_a_role_if_a_box_may_go(key, count):
    sample = {"image": IMAGE, "boxes": [LEFT] * count, key: [1] * count}
    with pytest.raises(ab.DataError, match=f"'{key}'.*targets="):
        build(CROP)(sample)
    assert build(FLIP, ab.Resize(9, 9))(sample)[key] is sample[key]


def test_rows_that_pass_through_keep_an_empty_box_in_its_place():
    result = build(FLIP)({"image": IMAGE, "boxes": [[5, 5, 5, 9], LEFT], "iscrowd": [1, 0]})
    assert result["boxes"].tolist() == [[0] * 4, LEFT]


@pytest.mark.parametrize(
    ("sample", "name"),
    [
        *(({"image": IMAGE, key: PLANE}, key) for key in ("label", "annotation", "depth")),
        ({"image": IMAGE, "depth": PLANE[::2, ::2]}, "depth"),
        ({"image": IMAGE, "flow": IMAGE.transpose(2, 0, 1)}, "flow"),
        ({"image": IMAGE, "extra": {"depth": PLANE}}, "depth"),
        ({"images": [IMAGE, IMAGE[:9]], "depth": [PLANE, PLANE[:9]]}, "depth"),
        ({"image": IMAGE, "right": Image.fromarray(IMAGE)}, "right"),
        ((IMAGE, IMAGE, 1), 1),
        ((IMAGE, np.float32(BOXES)), 1),
        (((IMAGE, PLANE), 1), "0.1"),
        *(({"image": IMAGE, key: [[1, 2], [3, 4]]}, key) for key in ("landmarks", "points", "joints")),
        ({"image": IMAGE, "annotations": [{"bbox": LEFT, "category_id": 1}]}, "annotations"),
        ((IMAGE, [{"bbox": LEFT, "category_id": 1}]), 1),
        (([IMAGE, IMAGE], [{"boxes": BOXES}, {"boxes": BOXES}]), 1),
        (([IMAGE, IMAGE], [[], [{"bbox": LEFT}]]), 1),
    ],
)
def test_targets_that_would_stay_behind_need_a_role(sample, name):
    with pytest.raises(ab.DataError, match=f"targets={{{name!r}: "):
        build(FLIP)(sample)
    build(FLIP, targets={name: "keep"})(sample)
    build(ab.Invert())(sample)


@pytest.mark.parametrize("form", [np.stack, list])
def test_instances_go_with_their_boxes(backend, form):
    result = build(CROP, backend=backend)(
        image=IMAGE, boxes=BOXES, masks=form([PLANE < 9, PLANE > 99]), keypoints=[[[2, 2, 2]], [[40, 20, 1]]]
    )
    assert type(result["masks"]) is type(form([PLANE]))
    np.testing.assert_array_equal(result["masks"], [PLANE[WINDOW] > 99])
    assert result["keypoints"].tolist() == [[[10, 10, 1]]]


def test_instances_of_photos_of_different_sizes(backend):
    result = build(CROP, backend=backend)(
        images=[IMAGE[:30], IMAGE], boxes=[[], BOXES], masks=[[], [PLANE, ~PLANE]], classes=[[], [7, 9]]
    )
    np.testing.assert_equal(result["masks"], [[], [~PLANE[WINDOW]]])
    np.testing.assert_equal(result["classes"], [[], [9]])


def test_channels_of_a_mask_go_with_boxes_only_if_declared():
    augment, planes = build(CROP), IMAGE[..., :2]
    augment(image=IMAGE, boxes=[LEFT], masks=planes[..., :1])
    with pytest.raises(ab.DataError, match=r"as many channels.*targets="):
        augment(image=IMAGE, boxes=BOXES, masks=planes)
    augment(image=IMAGE, boxes=[LEFT], masks=planes)
    assert augment(image=IMAGE, boxes=BOXES, masks=planes)["masks"].shape == (20, 20, 2)
    assert augment(image=IMAGE, boxes=BOXES, masks=planes.transpose(2, 0, 1))["masks"].shape == (1, 20, 20)
    declared = build(CROP, targets={"masks": "per_box", "joints": "per_box", "outlines": "per_box"})
    joints, outlines = [[[2, 2]], [[40, 20]]], [[1, 2], [3, 4, 5]]
    result = declared(image=IMAGE, boxes=BOXES, masks=planes, joints=joints, outlines=outlines)
    np.testing.assert_array_equal(result["masks"], planes[WINDOW][..., 1:])
    assert (result["joints"].tolist(), list(result["outlines"])) == ([[[10, 10]]], [[3, 4, 5]])


def test_instances_stay_together_in_a_mosaic(backend):
    images, masks = (
        np.zeros((4, 32, 32, 3), np.uint8),
        [np.zeros((1 + n % 2, 32, 32), bool) for n in range(4)],
    )
    boxes = [[[8, 8, 16, 24], [18, 8, 24, 24]][: len(stack)] for stack in masks]
    for stack, own in zip(masks, boxes, strict=True):
        for mask, (left, top, right, bottom) in zip(stack, own, strict=True):
            mask[top:bottom, left:right] = True
    points = [[[[(box[0] + box[2]) / 2, 16]] for box in own] for own in boxes]
    result = build(ab.Mosaic(0.5, 0.5), backend=backend)(
        images=images, boxes=boxes, masks=masks, keypoints=points
    )
    for parts in zip(result["boxes"], result["masks"], result["keypoints"], strict=True):
        assert len(parts[0]) == 6
        for box, mask, [point] in zip(*parts, strict=True):
            centre = np.argwhere(mask).mean(0)[::-1] + 0.5
            np.testing.assert_allclose([(box[:2] + box[2:]) / 2, point], [centre, centre], atol=0.51)


@pytest.mark.parametrize("key", ["labels", "classes"])
def test_keras_boxes_are_padded_with_minus_one(backend, key):
    boxes = {"boxes": np.float32([BOXES, [LEFT, [-1] * 4]]), key: np.float32([[0, 1], [1, -1]])}
    wanted = {"boxes": [[[-1] * 4, MOVED], [MOVED, [-1] * 4]], key: [[-1, 1], [1, -1]]}
    augment = build(CROP, backend=backend)
    np.testing.assert_equal(augment({"images": BATCH, "bounding_boxes": boxes})["bounding_boxes"], wanted)
    np.testing.assert_equal(augment((BATCH, boxes))[1], wanted)


def test_further_box_columns_ride_along(backend):
    augment, wide = build(CROP, backend=backend), 2**24 + 1
    assert augment(image=IMAGE, boxes=[[*GONE, 1], [*LEFT, wide]])["boxes"].tolist() == [[*MOVED, wide]]
    result = augment(images=[IMAGE] * 2, boxes=[[[*GONE, "cat", 1], [*LEFT, "dog", 2]], []])["boxes"]
    assert [rows.tolist() for rows in result] == [[[*MOVED, "dog", 2]], []]


def test_a_missing_keypoint_stays_missing(backend):
    augment = build(ab.Pad(4), FLIP, backend=backend, keypoint_pairs=[(0, 1)])
    result = augment(image=IMAGE, keypoints=[[-1, -1, 2, 10], [5, 6, 1, 11], [np.nan, np.nan, 2, 12]])
    np.testing.assert_equal(result["keypoints"], [[79, 10, 1, 11], [-1, -1, 0, 10], [np.nan, np.nan, 0, 12]])
    assert result["keypoint_visible"].tolist() == [True, False, False]
    named = augment(image=IMAGE, keypoints=[[5, 6, "eye"], [7, 8, "ear"]])["keypoints"]
    assert named.tolist() == [[77, 12, "ear"], [79, 10, "eye"]]
    for none in ([], np.zeros((0, 3)), np.zeros((0, 2, 3))):
        assert augment(image=IMAGE, keypoints=none)["keypoints"].shape[1:] == (np.shape(none)[1:] or (2,))


def test_keypoints_are_pixels_beside_any_boxes():
    augment, sample = build(FLIP, box_format="rel_cxcywh"), {"image": IMAGE, "boxes": [[0.25, 0.5, 0.2, 0.2]]}
    augment(**sample, keypoints=[])
    with pytest.raises(ab.DataError, match=r"fractions.*Multiply"):
        augment(**sample, keypoints=[[0.25, 0.5], [-1, -1]])
    assert augment(**sample, keypoints=[[20, 20]])["keypoints"].tolist() == [[60, 20]]
    assert augment(**sample, keypoints=[[0.25, 0.5]])["keypoints"].tolist() == [[79.75, 0.5]]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, ">i2"])
def test_signed_pixels(backend, dtype):
    image, augment = (
        (IMAGE // 2 - np.int16(100)).astype(dtype),
        build(FLIP, backend=backend, value_range=(-100, 27)),
    )
    assert augment(image).dtype.name == image.dtype.name
    np.testing.assert_array_equal(augment(image), image[:, ::-1])


def test_ordinary_inputs(backend):
    flip, bands = build(FLIP, backend=backend), np.tile(IMAGE[..., :2], 16)
    np.testing.assert_array_equal(flip(bands), bands[:, ::-1])
    np.testing.assert_array_equal(flip(image=bands[:, :20])["image"], bands[:, 19::-1])
    np.testing.assert_equal(flip(images=BATCH), {"images": BATCH[:, :, ::-1]})
    palette = Image.fromarray(IMAGE[:30]).quantize()
    photos = flip([Image.fromarray(IMAGE), palette])
    np.testing.assert_equal(photos, [IMAGE[:, ::-1], np.asarray(palette.convert("RGB"))[:, ::-1]])
    crop = build(CROP, backend=backend)
    np.testing.assert_equal(
        crop(image=IMAGE, masks=[PLANE, ~PLANE])["masks"], [PLANE[WINDOW], ~PLANE[WINDOW]]
    )
    assert crop(image=IMAGE, masks=[])["masks"] == []
    assert crop(image=IMAGE, masks=np.zeros((40, 80, 0), bool))["masks"].shape == (20, 20, 0)
    assert crop(image=IMAGE, masks=np.zeros((0, 40, 80), bool))["masks"].shape == (0, 20, 20)


@pytest.mark.parametrize("key", ["mask", "masks", "frames"])
def test_a_crop_of_a_large_tile_copies_no_whole_picture(key):
    tile, augment = np.zeros((2000, 2000, 3), np.uint8), build(CROP)
    plane = np.zeros(tile.shape[:2], np.int64)
    sample = {"image": tile, key: {"mask": plane, "masks": [plane] * 2, "frames": [tile] * 2}[key]}
    augment(**sample, boxes=BOXES)
    tracemalloc.start()
    augment(**sample, boxes=BOXES)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < plane.size / 4


@pytest.mark.parametrize("op", [FLIP, ab.Invert()], ids=repr)
def test_lists_of_one_size_come_back_as_arrays(backend, op):
    result = build(op, backend=backend)(images=[IMAGE] * 2, masks=[PLANE] * 2)
    assert (result["images"].shape, result["masks"].shape) == ((2, 40, 80, 3), (2, 40, 80))


def test_scores_and_declared_weights_are_mixed(backend):
    shades = np.float32([0.5, 60, 120, 180])
    images = np.tile(shades[:, None, None, None], (1, 6, 6, 3))
    augment = build(ab.MixUp(1), backend=backend)
    mixed, scores = augment((images, shades))
    assert not np.allclose(scores, shades)
    np.testing.assert_allclose(scores, mixed.mean((1, 2, 3)), atol=1e-3, strict=True)
    assert augment((images, np.float32([1, 2, 3, 4])))[1].shape == (4,)
    weighed = build(ab.MixUp(1, classes=4), backend=backend, targets={2: "label"})
    _, rows, weights = weighed((images, np.arange(4), shades))
    np.testing.assert_allclose(weights, rows @ shades, atol=1e-3)


@pytest.mark.parametrize(
    ("op", "sample", "message"),
    [
        (ab.Mosaic(), {"image": IMAGE, "boxes": BOXES}, "one image.*several"),
        (
            ab.MixUp(),
            {"images": BATCH, "labels": np.eye(2), "sample_weight": [1, 2]},
            "sample_weight.*targets=",
        ),
        (ab.MixUp(), {"images": BATCH, "y": np.eye(2)}, "'y'.*targets="),
        (CROP, {"image": IMAGE, "boxes": BOXES, "masks": [PLANE]}, "'masks'.*each box.*targets="),
        (CROP, {"image": IMAGE, "boxes": BOXES, "classes": [1, 2, 3]}, "'classes'.*each box.*targets="),
        (CROP, {"image": IMAGE, "boxes": BOXES, "bboxes": BOXES}, "both hold boxes"),
        (CROP, {"image": IMAGE, "images": IMAGE}, "both"),
        (CROP, {"image": IMAGE, "boxes": LEFT}, r"'boxes'.*\(boxes, 4\)"),
        (CROP, {"image": IMAGE, "boxes": [LEFT, [1, 2]]}, "'boxes' differ in shape"),
        (CROP, {"image": IMAGE, "boxes": [["dog", *LEFT]]}, "'boxes' must hold numbers"),
        (CROP, {"image": IMAGE, "boxes": [{"x": 1}]}, "'boxes'"),
        (CROP, {"image": IMAGE, "boxes": BOXES, "box_labels": 3}, "'box_labels'"),
        (CROP, {"image": IMAGE, "keypoints": {"face": [[1, 2]]}}, "'face'.*targets="),
        (CROP, {"image": IMAGE, "keypoints": [1, 2]}, "'keypoints'"),
        (CROP, {"image": IMAGE, "keypoints": [[1, 2]] * 3, "keypoint_visible": [1, 0]}, "each keypoint"),
        (CROP, {"image": IMAGE, "mask": "a.png"}, "'mask' holds"),
        (CROP, {"image": IMAGE, "mask": PLANE[0]}, "'mask'.*axes"),
        (CROP, {"image": IMAGE, "masks": [PLANE, PLANE[1:]]}, "'masks'.*39x80"),
        (CROP, {"image": IMAGE, "frames": BATCH[:, 1:]}, "'frames'.*39x80"),
        (CROP, {"images": BATCH, "masks": PLANE[None]}, "one entry an image"),
        (CROP, {"images": BATCH, "boxes": [BOXES, None]}, "'boxes'"),
        (CROP, [IMAGE, PLANE], "size alone"),
        (CROP, [IMAGE, IMAGE[:0]], "empty side"),
        (CROP, [IMAGE, None], "integers or floats"),
        (CROP, {"image": np.zeros((8, 40, 80), np.uint8)}, "ambiguous"),
        (CROP, {"image": np.zeros((64, 28, 28), np.uint8)}, "ambiguous"),
        (CROP, {"image": None}, "images"),
        (CROP, {"images": BATCH[:0], "masks": []}, "'masks' is an empty list"),
        (CROP, [], "cannot be augmented"),
        (CROP, (), "cannot be augmented"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_samples_are_explained(op, sample, message):
    with pytest.raises(ab.DataError, match=message):
        build(op)(sample)


def test_labels_apart_from_boxes_with_their_own_are_the_whole_images():
    augment = build(CROP, targets={"bbox": "boxes"})
    for present in ([7, 9], [7]):
        result = augment({"image": IMAGE, "labels": present, "objects": {"bbox": BOXES, "label": [7, 9]}})
        np.testing.assert_equal(
            (result["labels"], result["objects"]), (present, {"bbox": [MOVED], "label": [9]})
        )


def test_an_array_made_of_no_masks():
    none = np.array([])
    assert len(build(CROP)(image=IMAGE, boxes=none, masks=none, labels=none)["masks"]) == 0
    result = build(CROP)(images=[IMAGE] * 2, boxes=[none, BOXES], masks=[none, np.stack([PLANE, ~PLANE])])
    assert len(result["masks"][0]) == 0
    np.testing.assert_array_equal(result["masks"][1], [~PLANE[WINDOW]])


def test_a_mosaic_of_photos_with_no_instances(backend):
    none = np.zeros((2, 0, 40, 80), np.uint8)
    result = build(ab.Mosaic(), backend=backend)(images=BATCH, boxes=np.zeros((2, 0, 4)), masks=none)
    assert result["masks"].shape == none.shape


def test_copies_of_the_image_are_rounded_as_it_is(backend):
    augment = build(ab.Rotate(30), backend=backend, targets={"right": "image"})
    result = augment(image=IMAGE, right=IMAGE, frames=[IMAGE])
    np.testing.assert_array_equal([result["right"], *result["frames"]], [result["image"]] * 2)


@pytest.mark.parametrize("multiples", [(1, 2), (2, 4)], ids=str)
def test_the_target_images_of_a_batch_are_one_multiple(multiples):
    targets = [IMAGE.repeat(times, 0).repeat(times, 1) for times in multiples]
    with pytest.raises(ab.DataError, match=r"'sharp'.*same whole multiple"):
        build(CROP, targets={"sharp": "target_image"})(images=[IMAGE] * 2, sharp=targets)


def test_masks_beside_frames_and_boxes_need_a_role_if_a_box_may_go():
    sample = {"frames": BATCH, "boxes": BOXES, "masks": np.stack([PLANE, ~PLANE])}
    with pytest.raises(ab.DataError, match=r"one a frame.*targets="):
        build(CROP)(sample)
    np.testing.assert_equal(build(CROP, targets={"masks": "per_box"})(sample)["masks"], [~PLANE[WINDOW]])
    assert (
        len(build(CROP, targets={"masks": "mask"})(sample)["masks"]) == len(build(FLIP)(sample)["masks"]) == 2
    )


@pytest.mark.parametrize("other", [IMAGE * np.uint16(200), np.float32(IMAGE / 255)], ids=["deep", "faint"])
def test_a_further_image_needs_the_range_and_a_target_image_does_not(other):
    with pytest.raises(ab.DataError, match=r"'other'.*value_range"):
        build(ab.Invert(), targets={"other": "image"})(image=IMAGE, other=other)
    result = build(FLIP, ab.Invert(), targets={"other": "target_image"})(image=IMAGE, other=other)
    np.testing.assert_array_equal(result["other"], other[:, ::-1], strict=True)


def test_every_frame_needs_the_range():
    clip = np.uint16([IMAGE, IMAGE * np.uint16(200)])
    with pytest.raises(ab.DataError, match=r"'frames'.*value_range"):
        build(ab.Invert())(frames=clip)


def test_a_target_image_that_an_op_cannot_take_is_named():
    spec = ab.Spec([ab.Normalize([100, 110, 120], [50, 50, 50])], targets={"grey": "target_image"})
    with pytest.raises(ab.DataError, match=r"'grey'.*3 channels"):
        ab.build(spec)({"images": np.zeros((2, 8, 8, 3), np.uint8), "grey": np.zeros((2, 8, 8, 1), np.uint8)})

"""Masks, boxes, keypoints and declared entries through the objects that `export` and `to_code` give."""

import json
import pickle

import albumentations as A
import numpy as np
import pytest
import reference
from catalogue import name_of

import augbridge as ab

IMAGE = reference.photos()[0]
MASK = np.ones(IMAGE.shape[:2], np.uint8)
FILLING = [ab.Rotate((30, 30)), ab.Pad(3), ab.Letterbox(40, 40), ab.OneOf(ab.Shift(x=(0.5, 0.5)))]


def from_code(spec):
    scope = {}
    exec(ab.to_code(spec, "albumentations"), scope)
    return scope["augment"]


def as_stock(spec):
    return ab.export(spec, "albumentations", stock=True)


@pytest.mark.parametrize("make", [from_code, as_stock])
@pytest.mark.parametrize("op", FILLING, ids=name_of)
def test_stock_transforms_fill_masks_as_the_spec_says(op, make):
    spec = ab.Spec([op], fill="constant", mask_fill=255)
    assert ab.explain(spec, "albumentations", stock=True).verdict == "native"
    assert set(np.unique(make(spec)(image=IMAGE, mask=MASK)["mask"])) == {1, 255}


@pytest.mark.parametrize("make", [from_code, as_stock])
def test_stock_pipelines_have_additional_targets(make):
    ops = [ab.HorizontalFlip(p=1), ab.Invert()]
    spec = ab.Spec(ops, targets={"right": "image", "depth": "mask", "clip": "frames"})
    result = make(spec)(image=IMAGE, right=IMAGE, depth=IMAGE[..., 0], clip=np.stack([IMAGE] * 2))
    assert np.array_equal([result["right"], *result["clip"]], [255 - IMAGE[:, ::-1]] * 3)
    assert np.array_equal(result["depth"], IMAGE[:, ::-1, 0])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mask_fill": 255}, "mask_fill"),
        ({"mask_fill": {"masks": 255}, "fill": "constant"}, "mask_fill"),
        ({"keypoint_pairs": [(0, 1)]}, "keypoint_pairs"),
        ({"min_visibility": 0.3}, "min_visibility"),
        ({"targets": {"sharp": "target_image"}}, "'sharp'|spec's targets"),
        ({"targets": {"ids": "per_box"}}, "label_fields|spec's targets"),
        ({"targets": {1: "image"}}, "cannot treat 1|spec's targets"),
    ],
)
def test_stock_code_names_the_settings_that_it_loses(settings, words, library):
    def comments(**settings):
        spec = ab.Spec([ab.HorizontalFlip(), ab.Rotate(20)], **settings)
        lines = ab.to_code(spec, library, image_size=(9, 9)).splitlines()
        return " ".join(line.strip("# ") for line in lines if "#" in line)

    assert any(word in comments(**settings) for word in words.split("|"))
    assert not any(word in comments() for word in words.split("|"))


def test_the_fill_of_masks_goes_there_and_back():
    spec = ab.from_native(A.Compose([A.Rotate(30, fill_mask=255, p=1)]))
    assert ab.export(spec, "albumentations").transforms[0].fill_mask == 255


def as_exported(spec):
    return ab.export(spec, "albumentations", seed=0)


def as_loaded(spec):
    loaded = A.from_dict(json.loads(json.dumps(A.to_dict(as_exported(spec)))))
    loaded(image=IMAGE, mask=MASK)
    return pickle.loads(pickle.dumps(loaded))


exports = pytest.mark.parametrize("make", [as_exported, as_loaded])


def inside(compose, boxes=None, points=None, **options):
    boxes = A.BboxParams("pascal_voc", **boxes) if boxes is not None else None
    points = A.KeypointParams(**{"format": "xy"} | points) if points is not None else None
    return A.Compose([compose], boxes, points, **options)


@exports
@pytest.mark.parametrize("fill", ["auto", "constant", "edge"])
@pytest.mark.parametrize("op", [*FILLING, ab.Perspective((-0.1, -0.1))], ids=name_of)
def test_masks_are_filled_as_the_spec_says(op, fill, make):
    spec = ab.Spec([op], fill=fill, mask_fill=255)
    mask = make(spec)(image=IMAGE, mask=MASK)["mask"]
    assert set(np.unique(mask)) == {1, 255}
    assert np.array_equal(mask, ab.build(spec)(image=IMAGE, mask=MASK)["mask"])


def test_each_mask_gets_its_own_fill():
    spec = ab.Spec([ab.Pad(2)], mask_fill={"masks": 255, "depth": -1}, targets={"depth": "mask"})
    result = as_exported(spec)(image=IMAGE, mask=MASK, depth=np.float32(MASK))
    assert (result["mask"][0, 0], result["depth"][0, 0]) == (255, -1)


@exports
@pytest.mark.parametrize(
    "op", [ab.Zoom((0.6, 0.6)), ab.Pad(30), ab.Shear(x=(40, 40), y=(30, 30))], ids=name_of
)
def test_no_mirrored_object_is_in_sight(op, make):
    image, spec, box = np.zeros_like(IMAGE), ab.Spec([op]), [[2, 22, 20, 40]]
    image[22:40, 2:20] = 255
    result = inside(make(spec), {"label_fields": ["names"]}, {})(
        image=image, bboxes=box, names=["cat"], keypoints=[[15, 25]]
    )
    wanted = ab.build(spec)(image=image, boxes=box, keypoints=[[15.5, 25.5]])
    assert np.allclose(result["bboxes"], wanted["boxes"], atol=1e-3)
    assert np.allclose(result["keypoints"], wanted["keypoints"] - 0.5, atol=1e-3)
    assert result["names"] == ["cat"]
    [(left, top, right, bottom)] = result["bboxes"]
    rows, columns = np.nonzero(result["image"][..., 0] > 127)
    assert left - 1 <= columns.min() < columns.max() <= right
    assert top - 1 <= rows.min() < rows.max() <= bottom


def test_images_alone_still_reflect():
    compose = inside(as_exported(ab.Spec([ab.Pad(4)])), {}, {})
    assert compose(image=IMAGE + np.uint8(IMAGE == 0))["image"].all()
    empty = compose(image=IMAGE, bboxes=[], keypoints=[])
    assert (empty["bboxes"], empty["keypoints"], empty["image"][0].any()) == ([], [], False)


@exports
def test_keypoints_change_places_and_their_labels_stay(make):
    compose = make(ab.Spec([ab.HorizontalFlip(p=1)], keypoint_pairs=[(0, 1)]))
    call = inside(compose, points={"label_fields": ["eyes"]})
    result = call(image=IMAGE, keypoints=[[5, 5, 1], [50, 9, 2]], eyes=["left", "right"])
    assert (result["keypoints"], result["eyes"]) == ([[13, 9, 2], [58, 5, 1]], ["left", "right"])
    assert result.keys() == {"image", "keypoints", "eyes"}


@pytest.mark.parametrize(("removes", "count"), [(True, 1), (False, 2)])
def test_a_keypoint_that_was_cut_off_stays_out_of_sight(removes, count):
    compose = as_exported(ab.Spec([ab.CenterCrop(20, 20), ab.Pad(30)]))
    result = inside(compose, points={"remove_invisible": removes})(image=IMAGE, keypoints=[[5, 5], [32, 24]])
    assert result["keypoints"] == [[13, 21], [40, 40]][-count:]


@pytest.mark.parametrize(("in_spec", "around"), [(0.5, 0), (0, 0.5)])
def test_boxes_that_are_mostly_gone_are_dropped(in_spec, around):
    compose = as_exported(ab.Spec([ab.Shift(x=(0.5, 0.5))], min_visibility=in_spec))
    call = inside(compose, {"label_fields": ["names"], "min_visibility": around})
    result = call(image=IMAGE, bboxes=[[28, 0, 48, 9], [0, 0, 9, 9]], names=["dog", "cat"], masks=[MASK] * 2)
    assert np.allclose(result["bboxes"], [[32, 0, 41, 9]])
    assert (result["names"], len(result["masks"])) == (["cat"], 2)


@exports
def test_a_plain_call_honours_every_role(make):
    roles = {"right": "image", "sharp": "target_image", "depth": "mask", "clip": "frames", "ids": "per_box"}
    roles |= {"faces": "boxes", "marks": "keypoints", "raw": "keep"}
    spec = ab.Spec([ab.HorizontalFlip(p=1), ab.CenterCrop(20, 20), ab.Invert()], targets=roles)
    large, depth = IMAGE.repeat(2, 0).repeat(2, 1), np.int64(IMAGE[..., 0]) * 1000
    pictures = {"right": IMAGE, "sharp": large, "depth": depth, "clip": np.stack([IMAGE] * 2), "raw": IMAGE}
    result = make(spec)(
        image=IMAGE,
        **pictures,
        faces=[[0, 0, 5, 5], [24, 20, 30, 26]],
        ids=[7, 9],
        marks=[[24, 20]],
        name="a",
    )
    window = np.s_[14:34, 41:21:-1]
    assert np.array_equal([result["image"], result["right"], *result["clip"]], [255 - IMAGE[window]] * 4)
    assert np.array_equal(result["sharp"][::2, ::2], IMAGE[window])
    assert np.array_equal(result["depth"], depth[window])
    assert (result["faces"].tolist(), list(result["ids"])) == ([[12, 6, 18, 12]], [9])
    assert (result["marks"].tolist(), result["name"], result["raw"] is IMAGE) == ([[18, 6]], "a", True)


def test_the_names_of_albumentations_keep_their_meaning():
    compose = as_exported(ab.Spec([ab.Shift(x=0.4), ab.Brightness(gain=0.5)], mask_fill=9))
    call = A.Compose([compose], additional_targets={"other": "image", "more": "mask"})
    result = call(image=IMAGE, other=IMAGE, images=[IMAGE] * 2, mask=MASK, more=MASK, masks=[MASK])
    assert np.array_equal([result["other"], *result["images"]], [result["image"]] * 3)
    assert np.array_equal([result["more"], *result["masks"]], [result["mask"]] * 2)
    assert 9 in result["mask"]
    clip = compose(images=np.stack([IMAGE] * 2), mask=MASK)["images"]
    assert np.array_equal(*clip)


def test_a_seed_repeats_and_each_call_draws_anew():
    spec = ab.Spec([ab.Rotate(40)], targets={"depth": "mask"})
    first, second = (
        [each(image=IMAGE, depth=MASK)["image"] for _ in "ab"] for each in map(as_exported, [spec] * 2)
    )
    assert np.array_equal(first, second)
    assert not np.array_equal(*first)


def test_the_stock_transforms_run_where_they_are_right():
    spec = ab.Spec([ab.HorizontalFlip(), ab.Rotate(40)], fill="constant")
    call = inside(as_exported(spec), {}, {"format": "xya"})
    call.set_random_seed(0)
    result = call(image=IMAGE, mask=MASK, bboxes=[[20, 20, 30, 30]], keypoints=[[25, 25, 10]], number=3)
    exported = call.transforms[0]
    exported.set_random_seed(0)
    assert np.array_equal(result["image"], exported(image=IMAGE)["image"])


BOX = [[0, 0, 9, 9]]


@pytest.mark.parametrize(
    ("around", "entries", "message"),
    [
        ({}, {"depth": np.float32(MASK)}, "'depth'.*targets="),
        ({}, {"bboxes": BOX, "volumes": IMAGE[None, None]}, "'volumes'"),
        ({"points": {"format": "xya"}}, {"keypoints": [[5, 5, 10]]}, "angles and scales of 'keypoints'"),
        ({"boxes": {"min_area": 4}}, {"bboxes": BOX, "class_labels": [3]}, "'class_labels'.*label_fields"),
    ],
)
def test_what_cannot_follow_is_named(around, entries, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        inside(as_exported(ab.Spec([ab.Rotate(20)])), **around)(image=IMAGE, **entries)


class Darken(A.ImageOnlyTransform):
    def __init__(self, by, p=1):
        super().__init__(p)
        self.by = by

    def apply(self, img, **params):
        return img // 2


def test_a_compose_that_is_no_longer_its_spec_says_so():
    changed = as_exported(ab.Spec([ab.Rotate(20)]))
    changed.transforms.append(A.HorizontalFlip())
    saved = A.from_dict(A.to_dict(as_exported(ab.Spec([ab.Rotate(20), Darken(by=object())]))))
    for compose in (changed, saved):
        assert compose(image=IMAGE, mask=MASK)["mask"].shape == MASK.shape
        with pytest.raises(ab.UnsupportedError, match="Export the spec again"):
            compose(image=IMAGE, bboxes=BOX)


def test_the_settings_for_targets_import_back():
    settings = {"mask_fill": 255, "keypoint_pairs": [(0, 1)], "targets": {"depth": "mask"}}
    spec = ab.Spec([ab.Rotate(20)], **settings)
    assert ab.from_native(as_exported(spec)) == spec

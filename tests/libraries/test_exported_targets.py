"""Masks, boxes, keypoints and declared entries through the objects that `export` and `to_code` give."""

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

"""A draw can be read, applied again and inverted."""

import json

import cv2
import numpy as np
import pytest
import reference
from catalogue import RUNNABLE, name_of

import augbridge as ab

PHOTO = cv2.GaussianBlur(reference.photos()[0], (0, 0), 2)
SIZE = PHOTO.shape[:2]
DRAWABLE = [op for op in RUNNABLE if not op.mixes]
BENDING = ab.Elastic | ab.GridDistortion | ab.AugMix


def draws(*ops, count=6, **settings):
    augment = ab.build(ab.Spec(ops, **settings), seed=0)
    return [augment.draw(SIZE, index=index) for index in range(count)]


@pytest.mark.parametrize("backend", ["cpu", "graph"])
def test_a_draw_is_that_of_its_index_and_epoch(backend):
    augment = ab.build(ab.presets.heavy, backend, seed=0)
    draw, wanted = (
        augment.draw(SIZE, index=7, epoch=2),
        augment(image=PHOTO, mask=PHOTO[..., 0], index=7, epoch=2),
    )
    assert np.array_equal(draw.apply({"image": PHOTO})["image"], wanted["image"])
    assert np.array_equal(draw.apply({"mask": PHOTO[..., 0]})["mask"], wanted["mask"])
    np.testing.assert_allclose(draw.apply(np.stack([PHOTO] * 3)), [wanted["image"]] * 3, atol=1e-4)
    assert augment.draw(SIZE).parameters != augment.draw(SIZE).parameters


def test_parameters_are_what_the_image_got():
    ops = (
        ab.HorizontalFlip(),
        ab.RandomResizedCrop(20, 30),
        ab.OneOf(ab.Brightness(gain=0.3), ab.Rotate90((1, 3))),
    )
    seen = set()
    for draw in draws(*ops, count=16):
        flip, crop, choice = draw.parameters
        x, y, width, height = map(int, crop["window"])
        wanted = np.float32(PHOTO[:, ::-1] if flip["applied"] else PHOTO)[y : y + height, x : x + width]
        [inner], wanted = choice["ops"], cv2.resize(wanted, (30, 20))
        wanted = np.rot90(wanted, int(inner.get("turns", 0))) * inner.get("gain", 1)
        assert np.abs(draw.apply(PHOTO) - wanted.clip(0, 255)).max() <= 0.51
        seen |= {inner["op"], flip["applied"]}
    assert seen == {"Brightness", "Rotate90", True, False}


def test_parameters_reach_into_affine_and_the_policies():
    for draw in draws(ab.Affine(ab.Rotate(30), ab.Zoom(0.2, p=0.5)), ab.RandAugment(3), count=12):
        affine, policy = draw.parameters
        pinned = [
            ab.Rotate((each["degrees"],) * 2) if "degrees" in each else ab.Zoom((each["scale"],) * 2)
            for each in affine["ops"]
        ]
        [alone] = draws(ab.Affine(*pinned), count=1)
        [first] = (
            d
            for d in draws(ab.Affine(ab.Rotate(30), ab.Zoom(0.2, p=0.5)), count=12)
            if d.parameters == [affine]
        )
        assert np.abs(np.int16(alone.apply(PHOTO)) - first.apply(PHOTO)).max() <= 1
        assert len(policy["magnitude"]) == 3 >= len(policy.get("ops", []))
    picked = {
        each["op"]
        for draw in draws(ab.TrivialAugment(), count=80)
        for each in draw.parameters[0].get("ops", [])
    }
    assert {"Rotate", "Equalize", "Posterize"} <= picked


@pytest.mark.parametrize("op", DRAWABLE, ids=name_of)
def test_parameters_are_plain_data(op):
    [entry] = draws(op, count=1)[0].parameters
    assert json.loads(json.dumps(entry))["op"] == name_of(op)


@pytest.mark.parametrize(
    "op", [op for op in DRAWABLE if op.moves_pixels and not isinstance(op, BENDING)], ids=name_of
)
def test_inverting_brings_everything_back(op):
    places = np.stack(np.indices(SIZE)[::-1], -1) + 0.5
    given = {"mask": places, "keypoints": [[30.0, 22.0]], "boxes": [[28, 20, 34, 26]]}
    for draw in draws(op, ab.Rotate90(), ab.RandomCrop(30, 30, p=0.5), mask_fill=-1):
        moved = draw.apply(given)
        back = draw.invert(moved)
        kept = back["mask"][..., 0] >= 0
        assert kept.shape == SIZE
        assert kept.mean() > 0.08
        # Each of the two passes takes the nearest pixel.
        assert np.abs(back["mask"] - places)[kept].max() <= 2
        np.testing.assert_allclose(back["keypoints"], given["keypoints"], atol=0.01)
        if moved["keypoint_visible"][0] and len(back["boxes"]):
            assert (back["boxes"][0, :2] <= [30.01, 22.01]).all()
            assert (back["boxes"][0, 2:] >= [29.99, 21.99]).all()


def test_inverting_undoes_the_geometry_alone_and_blanks_what_was_cut():
    [draw] = draws(
        ab.HorizontalFlip(p=1), ab.CenterCrop(20, 30), ab.Invert(), count=1, keypoint_pairs=[(0, 1)]
    )
    wanted = np.zeros_like(PHOTO)
    wanted[14:34, 17:47] = 255 - PHOTO[14:34, 17:47]
    assert np.array_equal(draw.invert(draw.apply(PHOTO)), wanted)
    back = draw.invert({"boxes": [[0, 0, 10, 5]], "keypoints": [[1, 1], [29, 19]]})
    assert back["boxes"].tolist() == [[37, 14, 47, 19]]
    assert back["keypoints"].tolist() == [[18, 33], [46, 15]]


def test_what_a_draw_cannot_do_is_explained():
    for op in (ab.Elastic(), ab.AugMix(), ab.Custom(np.flipud)):
        with pytest.raises(ab.UnsupportedError, match=f"{name_of(op)}.*cannot be inverted"):
            draws(op)[0].invert({"mask": PHOTO[..., 0]})
    with pytest.raises(ab.DataError, match=r"48x64.*this one is 20x64"):
        draws(ab.Rotate(9))[0].apply(PHOTO[:20])
    with pytest.raises(ab.UnsupportedError, match="mixes images"):
        draws(ab.MixUp())
    with pytest.raises(ab.UnsupportedError, match="does not say what it draws"):
        ab.build(ab.Spec([]), "albumentations").draw(SIZE)
    with pytest.raises(ab.SpecError, match="height, width"):
        ab.build(ab.Spec([])).draw(224)

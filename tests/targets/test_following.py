"""Masks, boxes and keypoints stay on their pixels."""

import numpy as np
import pytest
from catalogue import KEEPING_SIZE, PIXELWISE, RESIZING, name_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scenes import HEIGHT, WIDTH, assert_keypoint_follows, assert_targets_follow, extent, holds, scene
from step_by_step import step_by_step

import augbridge as ab

MOVING = [*KEEPING_SIZE, *RESIZING, ab.OneOf(ab.Rotate(30), ab.Elastic(), ab.VerticalFlip(p=1))]


def specs(ops, most, **settings):
    def make(chosen):
        try:
            spec = ab.Spec(chosen, **settings)
            ab.build(spec, seed=0)(np.zeros((4, HEIGHT, WIDTH, 3), np.uint8))
        except ab.DataError:
            assume(False)
        return spec

    return st.lists(st.sampled_from(ops), min_size=2, max_size=most).map(make)


@pytest.mark.parametrize("op", MOVING, ids=name_of)
def test_targets_follow_each_op(op, backend):
    assert_targets_follow(ab.build(ab.Spec([op], fill="constant"), backend, seed=0)(scene(8)))


def test_targets_follow_random_specs(backend):
    @settings(max_examples=150 if backend == "cpu" else 10)
    @given(specs(MOVING, 3, fill="constant"))
    def check(spec):
        assert_targets_follow(ab.build(spec, backend, seed=0)(scene()))

    check()


def test_the_check_fails_for_targets_left_behind():
    moved, still = ab.build(ab.Spec([ab.Shift((0.04, 0.04))]), seed=0)(scene()), scene()
    for key in ("boxes", "masks", "keypoints"):
        with pytest.raises(AssertionError):
            assert_targets_follow(moved | {key: still[key]})


@settings(max_examples=200)
@given(st.sampled_from(["constant", "edge", "reflect", "mirror", "wrap"]), st.data())
def test_fused_equals_step_by_step(fill, data):
    smooth = [
        op
        for op in PIXELWISE
        if not isinstance(
            op, ab.Solarize | ab.Posterize | ab.Equalize | ab.CLAHE | ab.JpegCompression | ab.AutoContrast
        )
    ]
    spec = data.draw(specs(MOVING * 2 + smooth, 5, fill=fill))
    images = np.random.default_rng(0).uniform(0, 255, (4, HEIGHT, WIDTH, 3)).astype(np.float32)
    assert np.abs(ab.build(spec, seed=0)(images) - step_by_step(spec, images)).mean() < 0.05


def test_colour_ops_leave_targets_alone(backend):
    given = scene()
    result = ab.build(ab.Spec([ab.Invert(), ab.Cutout(0.9), ab.Rescale(1 / 255)]), backend, seed=0)(given)
    assert result["box_valid"].all()
    for key in ("masks", "boxes", "keypoints", "box_labels"):
        np.testing.assert_allclose(result[key], given[key], atol=1e-5)


@pytest.mark.parametrize(
    "op",
    [
        ab.Rotate(30),
        ab.Shear(15),
        ab.RandomCrop(36, 40),
        ab.Elastic(),
        ab.Cutout(0.9),
        ab.CoarseDropout(0.5, holes=4),
    ],
    ids=name_of,
)
def test_targets_follow_an_exported_compose(op):
    import albumentations as A

    given, spec = scene(), ab.Spec([op], fill="constant")
    exported = ab.export(spec, "albumentations", image_size=(HEIGHT, WIDTH), seed=0)
    compose = A.Compose([exported], A.BboxParams("pascal_voc", ["labels"]), A.KeypointParams("xy"))
    for row in range(4):
        entries = {key: given[key][row] for key in given}
        result = compose(
            image=entries["images"],
            mask=entries["masks"],
            bboxes=entries["boxes"],
            labels=entries["box_labels"],
            keypoints=entries["keypoints"] - 0.5,
        )
        if not op.moves_pixels:
            assert (len(result["bboxes"]), len(result["keypoints"])) == (2, 1)
            continue
        for box, channel in zip(result["bboxes"], result["labels"], strict=True):
            assert holds(box, extent(result["image"][..., int(channel)] > 140))
        for keypoint in result["keypoints"]:
            assert_keypoint_follows(result["image"][..., 2], keypoint + 0.5, True)
        assert (result["mask"][result["image"][..., 1] > 250] == 200).all()

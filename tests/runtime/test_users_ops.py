"""What a user's op gets by lowering to primitives, with nothing declared."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
import reference
import tensorflow as tf

import augbridge as ab
from augbridge.extend import Box, Erase, Linear, Matrix, Warp

PHOTOS = reference.photos()
SAMPLE = {
    "images": PHOTOS,
    "masks": PHOTOS[..., 0],
    "boxes": np.tile(np.float32([10, 10, 20, 20]), (4, 1, 1)),
}


class Nudge(ab.Op):
    def lower(self, draws, frame):
        return [Warp(Matrix(x0=-5.0), frame.size, frame.sampling)]


class LeftPart(ab.Op):
    def lower(self, draws, frame):
        return [Warp(Matrix(), (frame.height, 30), frame.sampling)]


class WithNumpy(ab.Op):
    def lower(self, draws, frame):
        return [
            Linear((np.round(draws.unit()),), (0.0,), None),
            Erase(Box(0, 0, int(frame.width / 2), 1), 7.0),
        ]


class AroundTheBoxes(ab.Op):
    """Stretches the rectangle around all boxes to 20x20."""

    reads_targets: ClassVar[bool] = True

    def lower(self, draws, frame):
        xp, (boxes, valid, _) = draws.xp, frame.targets
        left, top = (xp.least(xp.where(valid, boxes[..., at], 1e9), 1) for at in (0, 1))
        right, bottom = (xp.most(xp.where(valid, boxes[..., at], 0.0), 1) for at in (2, 3))
        matrix = Matrix(xx=(right - left) / 20, x0=left, yy=(bottom - top) / 20, y0=top)
        return [Warp(matrix, (20, 20), replace(frame.sampling, fill="edge"), resizes=True)]

    def output(self, frame):
        return frame.resized(20, 20)


class PaintTheLargestLabel(ab.Op):
    reads_targets: ClassVar[bool] = True

    def lower(self, draws, frame):
        xp, mask = draws.xp, frame.targets.masks[0]
        return [Linear((0.0,), (xp.floats(xp.most(xp.reshape(mask, (xp.shape(mask)[0], -1)), 1)),), None)]


def runners(spec, backend):
    layer = [ab.as_layer(spec, backend, seed=0)] if backend in ("graph", "keras") else []
    return [ab.build(spec, backend, seed=0), *layer]


def test_traits_follow_from_the_primitives():
    assert (Nudge().moves_pixels, Nudge().mixes) == (True, False)
    assert not WithNumpy().moves_pixels
    assert ab.Spec([Nudge()]).output(48, 64).size == (48, 64)
    assert ab.Spec([LeftPart()]).output(48, 64).width is None


@pytest.mark.parametrize("op", [Nudge(), ab.Group(Nudge())], ids=repr)
def test_targets_follow_a_warp(op, backend):
    for run in runners(ab.Spec([op]), backend):
        result = run(SAMPLE)
        assert np.array_equal(np.asarray(result["masks"])[:, :, 5:], PHOTOS[:, :, :-5, 0])
        np.testing.assert_allclose(result["images"][:, :, 5:], PHOTOS[:, :, :-5], atol=0.01)
        np.testing.assert_allclose(result["boxes"], SAMPLE["boxes"] + [5, 0, 5, 0])


def test_an_op_that_needs_real_numbers_gets_them_with_a_warning():
    augment = ab.build(ab.Spec([ab.HorizontalFlip(p=1), WithNumpy()]), seed=0)
    with pytest.warns(RuntimeWarning, match="WithNumpy.*cannot be traced.*draws.xp"):
        results = augment([PHOTOS[0], PHOTOS[1, :, :40]] * 8)
    assert [(result[0, :, 0] == 7).sum() >= result.shape[1] // 2 for result in results] == [True] * 16
    kept = [np.array_equal(result[1:], PHOTOS[0, 1:, ::-1]) for result in results[::2]]
    assert [not result[1:].any() for result in results[::2]] == [not each for each in kept]
    assert 0 < sum(kept) < 8


def test_a_mistake_in_an_op_is_not_swallowed():
    class Misspelt(ab.Op):
        def lower(self, draws, frame):
            return [Linear((draws.unitt(),), (0.0,), None)]

    with pytest.warns(RuntimeWarning, match="unitt"), pytest.raises(AttributeError, match="unitt"):
        ab.build(ab.Spec([Misspelt()]))(PHOTOS)


def test_an_op_reads_the_boxes_as_they_reach_it(backend):
    boxes = np.float32([[[4, 8, 14, 18], [9, 13, 24, 28]], [[30, 2, 50, 22], [0, 0, 0, 0]]])
    for run in runners(ab.Spec([ab.HorizontalFlip(p=1), AroundTheBoxes(), ab.Invert()]), backend):
        result = run({"images": PHOTOS[:2], "boxes": boxes})
        wanted = [PHOTOS[0, 8:28, 4:24], PHOTOS[1, 2:22, 30:50]]
        np.testing.assert_allclose(result["images"], 255 - np.flip(wanted, 2), atol=0.01)
        np.testing.assert_allclose(
            result["boxes"], [[[10, 0, 20, 10], [0, 5, 15, 20]], [[0, 0, 20, 20], [0] * 4]], atol=1e-4
        )


def test_an_op_reads_the_mask_as_it_reaches_it(backend):
    masks = np.zeros((2, 48, 64), np.uint8)
    masks[:, 0, 0], masks[0, 24, 32], masks[1, 24, 32] = 99, 5, 6
    for run in runners(ab.Spec([ab.CenterCrop(8, 8), PaintTheLargestLabel()]), backend):
        assert np.asarray(run({"images": PHOTOS[:2], "masks": masks})["images"]).max((1, 2, 3)).tolist() == [
            5,
            6,
        ]


def test_a_deeper_target_image_keeps_its_dtype_past_an_op_that_reads_targets():
    spec = ab.Spec([ab.VerticalFlip(p=1), PaintTheLargestLabel()], targets={"deep": "target_image"})
    deep = PHOTOS * np.uint16(200)
    [result] = ab.map_dataset(spec, tf.data.Dataset.from_tensors({**SAMPLE, "deep": deep}), "graph")
    np.testing.assert_array_equal(result["deep"].numpy(), deep[:, ::-1], strict=True)


def test_an_op_cannot_read_targets_that_lag_behind():
    with pytest.raises(ab.SpecError, match="has yet to move"):
        ab.Group(ab.HorizontalFlip(), AroundTheBoxes())

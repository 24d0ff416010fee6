"""Every sample has its own size, and no size is planned for."""

import cv2
import numpy as np
import pytest
import reference
from catalogue import RUNNABLE, name_of
from step_by_step import step_by_step

import augbridge as ab
from augbridge.runtime.stages.base import Stage

RNG = np.random.default_rng(0)
PHOTO = reference.photos()[0]
SIZES = [(48, 64), (71, 45), (40, 40), (53, 130), (48, 64)]
PHOTOS = [cv2.resize(PHOTO, size[::-1]) for size in SIZES]
CROPS = ab.OneOf(ab.RandomCrop(30, 20), ab.RandomResizedCrop(16, 24), ab.CenterCrop(36, 36))
RAGGED = {
    "turn": ab.Rotate90(),
    "transpose": ab.Transpose(),
    "crop": ab.RandomCrop(30, 20, p=0.5),
    "crops": ab.OneOf(ab.RandomCrop(30, 20), ab.CenterCrop(36, 36)),
    "group": ab.Group(ab.RandomCrop(36, 30), ab.Rotate90(1), p=0.5),
}
every_ragged_op = pytest.mark.parametrize("op", RAGGED.values(), ids=RAGGED)


@pytest.mark.parametrize("op", [op for op in RUNNABLE if not (op.mixes or op.draws_per_batch)], ids=name_of)
def test_a_list_gives_what_lowering_for_each_size_does(op):
    spec = ab.Spec([op])
    results = ab.build(spec, seed=0, dtype="float32")(PHOTOS, index=[0] * len(PHOTOS))
    for photo, result in zip(PHOTOS, results, strict=True):
        assert np.quantile(np.abs(result - step_by_step(spec, photo[None])[0]), 0.99) < 0.02


def test_a_new_size_is_not_planned_anew(monkeypatch):
    ops = [ab.RandomHeight(0.2), ab.ResizeLongest(40), ab.GaussianBlur(1), ab.CLAHE(tiles=2), ab.Rotate90()]
    augment = ab.build(ab.Spec(ops))

    def run(height, width):
        image = np.full((height, width, 3), 99, np.uint8)
        return augment(image=image, mask=image[..., 0], boxes=[[1, 1, 9, 9]], keypoints=[[5, 5]])

    run(20, 30)
    monkeypatch.setattr(Stage, "_lower", lambda *_: pytest.fail("The spec was lowered again."))
    assert all(max(run(height, 77 - height)["mask"].shape) == 40 for height in range(21, 50))


def test_sizes_round_as_python_does():
    augment = ab.build(ab.Spec([ab.ResizeLongest(100)]))
    for height, width in [*RNG.integers(1, 700, (300, 2)).tolist(), [3, 120], [15, 600], [27, 360]]:
        scale = 100 / max(height, width)
        wanted = max(round(height * scale), 1), max(round(width * scale), 1)
        assert augment(np.zeros((height, width), np.uint8)).shape == wanted


def test_a_quarter_turn_of_an_oblong_photo(backend):
    augment = ab.build(ab.Spec([ab.Rotate90()]), backend, seed=0)
    turns = [np.rot90(PHOTO, turn) for turn in range(4)]
    found = [[np.array_equal(augment(PHOTO, index=i), turned) for turned in turns] for i in range(24)]
    assert (np.sum(found, 1) == 1).all()
    assert np.any(found, 0).all()


@every_ragged_op
def test_a_batch_needs_one_size_only_at_its_end(op, backend):
    images, index = np.stack([PHOTO] * 12), range(12)
    alone = ab.build(ab.Spec([op, ab.Invert()]), seed=0)(list(images), index=index)
    assert len({image.shape for image in alone}) > 1
    wanted = [cv2.resize(np.float32(image), (24, 20)) for image in alone]
    results = ab.build(ab.Spec([op, ab.Invert(), ab.Resize(20, 24)]), backend, seed=0)(images, index=index)
    assert np.abs(results - wanted).max() <= 1


def test_a_choice_of_crops_gives_each_its_own_size():
    results = ab.build(ab.Spec([CROPS]), seed=0)([PHOTO] * 30)
    assert {result.shape[:2] for result in results} == {(30, 20), (16, 24), (36, 36)}


@every_ragged_op
def test_tensors_hold_sizes_that_join_into_one_warp(op):
    spec, images = ab.Spec([op, ab.HorizontalFlip(), ab.Resize(20, 24)]), np.stack([PHOTO] * 12)
    wanted = ab.build(spec, seed=0, dtype="float32")(images)
    np.testing.assert_allclose(ab.as_layer(spec, seed=0)(images), wanted, atol=0.05)
    assert ab.as_layer(spec, "keras", seed=0)(images).shape == wanted.shape


def test_tensors_hold_a_choice_of_ways_to_one_size():
    import tensorflow as tf

    spec = ab.Spec(
        [ab.OneOf(ab.RandomCrop(24, 24), ab.RandomResizedCrop(24, 24), ab.Resize(24, 24)), ab.Hue(9)]
    )
    layer, images = ab.as_layer(spec, seed=0), np.stack([PHOTO] * 12)
    results = tf.function(lambda x: layer(x, training=True), jit_compile=True)(images)
    np.testing.assert_allclose(results, ab.build(spec, seed=0, dtype="float32")(images), atol=0.05)
    assert spec.for_eval() == ab.Spec([ab.CenterCrop(24, 24)])


@every_ragged_op
def test_tensors_refuse_other_sizes_except_on_one_image(op):
    spec = ab.Spec([op, ab.Invert(), ab.Resize(20, 24)])
    with pytest.raises(ab.DataError, match=f"{name_of(op)}.*a tensor holds one"):
        ab.as_layer(spec)(np.stack([PHOTO] * 2))
    layer, augment = ab.as_layer(spec, seed=0), ab.build(spec, seed=0, dtype="float32")
    for _ in range(4):
        np.testing.assert_allclose(layer(PHOTO), augment(PHOTO), atol=0.05)


def test_turns_of_a_size_that_xla_does_not_know_yet():
    import tensorflow as tf

    spec = ab.Spec([ab.Rotate90()])
    layer, signature = ab.as_layer(spec, seed=0), [tf.TensorSpec((None, None, None, 3), "uint8")]
    run = tf.function(lambda x: layer(x, training=True), jit_compile=True, input_signature=signature)
    squares = np.stack([PHOTOS[2]] * 6)
    assert np.array_equal(run(squares), ab.build(spec, seed=0)(squares))
    with pytest.raises(tf.errors.InvalidArgumentError, match="need_square_images"):
        run(np.stack([PHOTO] * 6))


def test_a_crop_has_to_fit_every_size_that_can_be_drawn():
    spec = ab.Spec([ab.Rotate90(), ab.RandomCrop(40, 60)])
    for run in (ab.build(spec), ab.as_layer(spec)):
        with pytest.raises(ab.DataError, match=r"RandomCrop.*64x48"):
            run(np.stack([PHOTO] * 2))
    with pytest.raises(ab.DataError, match=r"RandomCrop.*71x45"):
        ab.build(ab.Spec([ab.RandomCrop(40, 60)]))(PHOTOS[:2])


def test_an_op_that_resizes_only_some_images_vanishes_outside_training():
    spec = ab.Spec([RAGGED["crop"], RAGGED["group"], ab.Group(ab.RandomCrop(20, 20), ab.Invert())])
    assert spec.for_eval() == ab.Spec([ab.Group(ab.CenterCrop(20, 20))])


def test_thin_images_share_a_list_with_others():
    images = [
        RNG.integers(0, 256, (*size, 3), np.uint8) for size in ((1, 9), (20, 30), (7, 1), (1, 1), (2, 70_000))
    ]
    results = ab.build(ab.Spec([ab.Resize(5, 6)]), dtype="float32")(images)
    np.testing.assert_allclose(
        results[:4], [cv2.resize(np.float32(image), (6, 5)) for image in images[:4]], atol=0.01
    )
    assert np.array_equal(ab.build(ab.Spec([ab.Invert()]))(images)[4], 255 - images[4])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
@pytest.mark.parametrize("ops", [[ab.RandomCrop(64, 64)], [ab.RandomCrop(64, 64), ab.Rotate(30)]], ids=repr)
def test_a_crop_of_a_tile_converts_and_copies_its_window_alone(ops, dtype):
    import tracemalloc

    tile = RNG.integers(0, 256, (2000, 2000, 3), np.uint8).astype(dtype)[..., ::-1]
    mask = np.arange(8_000_000).reshape(2000, 4000)[:, ::2] + 2**40
    augment = ab.build(ab.Spec(ops), seed=0)
    wanted = augment(image=tile.copy(), mask=mask.copy(), index=3)
    augment(image=tile, mask=mask)
    tracemalloc.start()
    result = augment(image=tile, mask=mask, index=3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert all(np.array_equal(result[key], wanted[key]) for key in wanted)
    assert result["mask"].min() >= 2**40
    assert peak < 2_000_000

"""Further images, clips, target images and stacks of masks, beside foreign steps, mixes and distortions."""

import albumentations as A
import keras
import numpy as np
import pytest
import reference

import augbridge as ab

PHOTOS = reference.photos()
IMAGE = PHOTOS[0]
PLANE = IMAGE[..., 0]


def build(*ops, backend="cpu", **settings):
    return ab.build(ab.Spec(ops, **settings), backend, seed=0)


def rolled(image, rng):
    return np.roll(image, rng.integers(1, 20), 1)


@pytest.mark.parametrize(
    "step",
    [
        ab.Native(A.Affine(rotate=(10, 40), p=1)),
        ab.Native(A.RandomCrop(20, 24)),
        ab.Native(keras.layers.RandomRotation(0.3)),
        ab.Custom(rolled),
    ],
    ids=repr,
)
def test_a_foreign_step_repeats_its_draw_on_further_images_and_frames(step):
    clips = np.stack([PHOTOS] * 3, 1)
    result = build(step, targets={"right": "image"})(images=PHOTOS, right=PHOTOS, frames=clips)
    assert not np.array_equal(result["images"], PHOTOS)
    np.testing.assert_array_equal(result["right"], result["images"])
    np.testing.assert_array_equal(result["frames"], np.stack([result["images"]] * 3, 1))


def test_clips_keep_their_lengths_through_a_foreign_step():
    result = build(ab.Custom(rolled))(images=PHOTOS[:2], frames=[[PHOTOS[0]] * 3, [PHOTOS[1]]])
    first, second = result["images"]
    np.testing.assert_equal([list(clip) for clip in result["frames"]], [[first] * 3, [second]])


def test_a_function_that_may_not_repeat_its_draw_is_refused_beside_a_further_image():
    with pytest.raises(ab.UnsupportedError, match=r"may move 'right'.*rng"):
        build(ab.Custom(np.fliplr), targets={"right": "image"})(image=IMAGE, right=IMAGE)


def test_a_target_image_gets_the_foreign_steps_that_run_outside_training():
    darken, halve = ab.Custom(np.sqrt, moves=False), ab.Custom(lambda x: x / 2, moves=False, always=True)
    roles = {"clean": "target_image"}
    result = build(halve, darken, targets=roles)(image=np.float32(IMAGE), clean=np.float32(IMAGE))
    np.testing.assert_allclose(result["image"], np.sqrt(IMAGE / 2), rtol=1e-6)
    np.testing.assert_array_equal(result["clean"], IMAGE / 2)
    with pytest.raises(ab.UnsupportedError, match="target image 'clean'"):
        build(ab.Custom(rolled), targets=roles)(image=IMAGE, clean=IMAGE)


def test_instances_follow_a_foreign_step():
    height, width = PLANE.shape
    boxes = [[0, 0, 4, 4], [width // 2, height // 2, width // 2 + 4, height // 2 + 4]]
    masks = [PLANE > 60, PLANE > 120]
    augment, window = build(ab.Native(A.Crop(8, 8, width, height))), np.s_[8:, 8:]
    result = augment(images=[IMAGE] * 2, boxes=[boxes, []], masks=[masks, []])
    np.testing.assert_equal(result["masks"], [[masks[1][window]], []])
    np.testing.assert_allclose(result["boxes"][0], [np.subtract(boxes[1], 8)], atol=1e-3)
    none = augment(image=IMAGE, masks=np.zeros((0, height, width), bool))["masks"]
    assert none.shape == (0, height - 8, width - 8)


def test_a_foreign_mix_mixes_every_label():
    classes = np.arange(8) % 2
    images = np.float32(classes)[:, None, None, None] * np.full((8, 6, 6, 3), 100, np.float32)
    rows = np.eye(2, dtype=np.float32)[classes]
    augment = build(ab.Native(keras.layers.MixUp(alpha=2)), targets={"other": "label"})
    result = augment(images=images, labels=rows, other=rows[:, ::-1])
    shares = result["images"][:, 0, 0, 0] / 100
    assert ((shares > 0.01) & (shares < 0.99)).any()
    np.testing.assert_allclose(result["labels"][:, 1], shares, atol=1e-5)
    np.testing.assert_allclose(result["other"][:, 0], shares, atol=1e-5)


@pytest.mark.parametrize(
    "op",
    [ab.CutMix(), ab.MixUp(), ab.Mosaic(), ab.Perspective(0.2), ab.Elastic(), ab.GridDistortion()],
    ids=repr,
)
def test_a_larger_target_image_shows_what_the_image_does(op, backend):
    # On ramps, a pixel's value says where it came from, at any resolution.
    def ramps(scale):
        y, x = (np.indices((40 * scale, 48 * scale), np.float32) + 0.5) * 5 / scale
        return np.stack([np.stack([x, y, np.full_like(x, 60 * row)], -1) for row in range(4)])

    augment = build(op, backend=backend, targets={"sharp": "target_image"}, fill="edge")
    result = augment(images=ramps(1), sharp=ramps(2), labels=np.eye(4, dtype=np.float32))
    assert np.abs(result["images"] - ramps(1)).mean() > 1
    shrunk = result["sharp"].reshape(4, 40, 2, 48, 2, 3).mean((2, 4))
    # At the rim the two resolutions stop a quarter of a pixel apart, which is 1.25 levels on each ramp.
    assert np.abs(shrunk - result["images"]).max() < 2


def test_images_of_different_sizes_cannot_be_mixed(backend):
    with pytest.raises(ab.DataError, match=r"different sizes before MixUp.*20x30.*Resize"):
        build(ab.MixUp(), backend=backend)(images=[IMAGE, IMAGE[:20, :30]], labels=np.eye(2))


def test_a_choice_needs_the_same_channels_in_every_image():
    augment = build(ab.OneOf(ab.ChannelShift(0.1), ab.Rotate(9)), targets={"infrared": "image"})
    with pytest.raises(ab.DataError, match="'infrared' has 1 channels and the image 3"):
        augment(image=IMAGE, infrared=PLANE)

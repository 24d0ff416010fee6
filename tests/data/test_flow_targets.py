"""Masks and mixed labels in the flows."""

import pickle
import shutil

import numpy as np
import pytest
from pictures import PLAIN, epoch, photo, save
from PIL import Image

import augbridge as ab

SIZE = (20, 28)
MOVES = ab.Spec([ab.HorizontalFlip(), ab.Rotate(40), ab.RandomCrop(16, 22)], interpolation="nearest")
SHADES = np.arange(4, dtype=np.float32) * 60
FLAT = np.tile(SHADES[:, None, None, None], (1, 10, 14, 3))


def numbers(seed, height, width):
    blocks = np.random.default_rng(seed).integers(0, 5, (5, 5), np.uint8)
    return np.asarray(Image.fromarray(blocks).resize((width, height), Image.Resampling.NEAREST))


@pytest.fixture
def pairs(tmp_path):
    """Each image is its mask times 50. The masks' palette has nothing to do with their indices."""
    for seed in range(10):
        name, mask = f"{'ab'[seed % 2]}/{seed}.v1", numbers(seed, 30 + seed, 47 - seed)
        save(mask * 50, tmp_path / "images" / f"{name}.bmp", "RGB")
        painted = Image.fromarray(mask)
        painted.putpalette(photo(0)[0, :5].tobytes())
        save(painted, tmp_path / "masks" / f"{name}.png")
    return tmp_path


def paired(root, spec=PLAIN, **options):
    options = {"mask_directory": root / "masks", "batch_size": 4, "seed": 0} | options
    return ab.flow_from_directory(spec, root / "images", SIZE, **options)


def test_masks_stay_on_their_pixels_in_every_epoch(pairs, backend):
    flow = paired(pairs, MOVES, backend=backend, threads=3)
    for _ in range(2):
        images, masks = epoch(flow)
        assert (masks.shape, masks.dtype) == ((10, 16, 22, 1), np.int32)
        assert set(np.unique(masks)) == set(range(5))
        assert (images[..., :1] != masks * 50).mean() < 0.002
    np.testing.assert_equal(next(pickle.loads(pickle.dumps(flow))), next(flow))


@pytest.mark.parametrize("keep", [False, True])
def test_a_smooth_resize_gives_masks_no_new_value(pairs, keep):
    images, masks = epoch(paired(pairs, interpolation="bilinear", keep_aspect_ratio=keep))
    assert set(np.unique(masks)) == set(range(5))
    assert np.median(np.abs(images[..., :1] - masks * 50)) == 0
    images, masks = epoch(paired(pairs, keep_aspect_ratio=keep))
    assert (images[..., :1] != masks * 50).mean() < 0.01


@pytest.mark.parametrize(("mode", "scale"), [("L", 1), ("RGB", 1), (None, 10_000)])
def test_grey_and_sixteen_bit_masks_keep_their_numbers(tmp_path, mode, scale):
    mask = numbers(0, *SIZE).astype(np.uint8 if mode else np.uint16) * scale
    save(photo(0, *SIZE), tmp_path / "images" / "loose.jpg")
    save(mask, tmp_path / "masks" / "loose.png", mode)
    np.testing.assert_array_equal(next(paired(tmp_path))[1][0, ..., 0], mask)


def test_an_ignore_label_fills_what_leaves_the_frame(pairs):
    spec = ab.Spec([ab.Shift(x=(0.5, 0.5))], mask_fill=-1)
    masks = next(paired(pairs, spec))[1]
    assert (masks[:, :, :14] == -1).all()
    assert (masks[:, :, 14:] >= 0).all()


def test_validation_pairs_are_split_by_folder_and_not_augmented(pairs):
    flow = paired(pairs, MOVES, subset="validation", validation_split=0.4, shuffle=False)
    assert [name[0] for name in flow.filenames] == list("aabb")
    plain = paired(pairs, subset="validation", validation_split=0.4, shuffle=False)
    np.testing.assert_array_equal(next(flow)[1], next(plain)[1][:, 2:18, 3:25])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), r"1 of 10 images have no mask, such as a.2\.v1\.bmp"),
        (lambda path: save(numbers(0, 9, 9), path), r"2\.v1\.png: it is 9 high and 9 wide.*32 by 45"),
        (lambda path: save(photo(0, 32, 45), path), r"2\.v1\.png: it holds colours"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), r"Cannot read .*2\.v1\.png"),
    ],
)
def test_a_bad_mask_is_named_or_skipped(pairs, spoil, message):
    spoil(pairs / "masks/a/2.v1.png")
    with pytest.raises(ab.DataError, match=message):
        epoch(paired(pairs))
    with pytest.warns(UserWarning, match="Skipped 1"):
        flow = paired(pairs, on_error="skip")
    images, masks = epoch(flow)
    assert (len(images), list(flow.skipped)) == (9, [str(pairs / "masks/a/2.v1.png")])
    np.testing.assert_array_equal(images[..., :1], masks * 50)


def test_two_masks_for_one_image_are_refused(pairs):
    shutil.copy(pairs / "masks/a/2.v1.png", pairs / "masks/a/2.v1.tif")
    with pytest.raises(ab.DataError, match="both the mask of one image"):
        paired(pairs)


def test_a_dataset_of_pairs(pairs):
    spec = ab.Spec([ab.RandomHeight(0.3)], interpolation="nearest")
    dataset = ab.dataset_from_directory(
        spec, pairs / "images", mask_directory=pairs / "masks", image_size=SIZE
    )
    assert [tuple(part.shape) for part in dataset.element_spec] == [(None, None, 28, 3), (None, None, 28, 1)]
    [(images, masks)] = dataset.as_numpy_iterator()
    assert images.shape[:3] == masks.shape[:3]


def test_targets_in_arrays_follow_the_pixels():
    masks = np.stack([numbers(seed, *SIZE) for seed in range(4)])
    images, flip = masks[..., None] * 50, ab.Spec([ab.VerticalFlip(p=1)])
    np.testing.assert_array_equal(next(ab.flow(flip, images, masks, shuffle=False))[1], masks[:, ::-1])
    boxes = np.tile(np.float32([1, 2, 3, 5]), (4, 1, 1))
    _, targets = next(ab.flow(flip, images, {"boxes": boxes, "kind": np.arange(4)}, shuffle=False))
    np.testing.assert_equal(targets["boxes"][0], [[1, 15, 3, 18]])
    assert list(targets["kind"]) == [0, 1, 2, 3]
    with pytest.raises(ab.DataError, match="would not follow"):
        ab.flow(flip, images, boxes)


def test_labels_are_mixed_with_the_images(backend):
    spec = ab.Spec([ab.HorizontalFlip(), ab.MixUp(1, classes=4)])
    images, labels = next(ab.flow(spec, FLAT, np.arange(4), backend=backend, seed=0))
    assert labels.max(1).min() < 0.9
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels @ SHADES, atol=1e-3)
    plain = ab.flow(spec, FLAT, np.arange(4), backend=backend, training=False, shuffle=False)
    np.testing.assert_equal(next(plain), (FLAT, np.eye(4)))


@pytest.mark.parametrize(
    ("class_mode", "classes"), [("categorical", None), ("sparse", 2), ("binary", None), ("binary", 2)]
)
def test_every_class_mode_is_mixed(tmp_path, class_mode, classes):
    for number in range(8):
        save(np.full((8, 8), number % 2 * 200, np.uint8), tmp_path / "ab"[number % 2] / f"{number}.png")
    spec = ab.Spec([ab.CutMix(classes=classes)])
    images, labels = next(ab.flow_from_directory(spec, tmp_path, SIZE, class_mode=class_mode, seed=0))
    share = labels if class_mode == "binary" else labels[:, 1]
    assert share.shape == (8,)
    assert ((share > 0.05) & (share < 0.95)).any()
    np.testing.assert_allclose(images.mean((1, 2, 3)), share * 200, atol=1e-3)


def test_what_cannot_be_mixed_is_refused_at_once(folder):
    spec = ab.Spec([ab.MixUp()])
    with pytest.raises(ab.DataError, match="classes=10"):
        ab.flow_from_directory(spec, folder, class_mode="sparse")
    with pytest.raises(ab.DataError, match="sample weights"):
        ab.flow(spec, FLAT, np.eye(4), sample_weight=np.ones(4))
    with pytest.raises(ab.UnsupportedError, match=r"MixUp.*one image and no label"):
        ab.as_preprocessing_function(spec)


def test_declared_roles_in_a_flow(backend):
    images = np.stack([photo(seed, *SIZE) for seed in range(4)])
    spec = ab.Spec([ab.VerticalFlip(p=1), ab.Invert(p=1)])
    with pytest.raises(ab.DataError, match=r"second photo.*targets="):
        ab.flow(spec, images, images)
    spec = spec.replace(targets={"0.1": "image", 1: "target_image"})
    inputs, clean = next(ab.flow(spec, (images, images[::-1]), images, shuffle=False, backend=backend))
    np.testing.assert_equal(inputs, [~images[:, ::-1], ~images[::-1, ::-1]])
    np.testing.assert_array_equal(clean, np.float32(images[:, ::-1]), strict=True)


def test_keras_boxes_in_a_flow():
    boxes = {"boxes": np.tile(np.float32([[0, 0, 2, 2], [6, 4, 8, 6]]), (4, 1, 1)), "labels": [[7, 9]] * 4}
    _, targets = next(ab.flow(ab.Spec([ab.CenterCrop(4, 4)]), FLAT, {"bounding_boxes": boxes}))
    wanted = {"boxes": [[[-1] * 4, [1, 1, 3, 3]]] * 4, "labels": [[-1, 9]] * 4}
    np.testing.assert_equal(targets, {"bounding_boxes": wanted})


def test_scores_are_judged_by_all_of_them_and_not_by_a_batch():
    spec, scores = ab.Spec([ab.MixUp(1)]), np.float32([0, 60, 120, 180.5])
    images = np.tile(scores[:, None, None, None], (1, 6, 6, 3))
    mixed, labels = epoch(ab.flow(spec, images, scores, batch_size=2, shuffle=False))
    np.testing.assert_allclose(labels, mixed.mean((1, 2, 3)), atol=1e-3, strict=True)
    with pytest.raises(ab.DataError, match="classes=10"):
        ab.flow(spec, FLAT, np.arange(4.0))
    with pytest.raises(ab.DataError, match="from 0 to 2"):
        ab.flow(ab.Spec([ab.MixUp(classes=3)]), FLAT.repeat(50, 0), np.arange(4).repeat(50))


def test_a_size_that_depends_on_the_draw_is_refused_at_once():
    with pytest.raises(ab.DataError, match=r"depends on its draw.*Resize"):
        ab.flow(ab.Spec([ab.Rotate90()]), FLAT)
    assert next(ab.flow(ab.Spec([ab.Rotate90(), ab.Resize(8, 8)]), FLAT)).shape == (4, 8, 8, 3)


def test_clips_in_a_flow_get_one_draw_each():
    spec, clips = ab.Spec([ab.Rotate(40)], targets={0: "frames"}), np.stack([[photo(0, *SIZE)] * 3] * 2)
    result, _ = next(ab.flow(spec, clips, [0, 1], seed=0))
    np.testing.assert_array_equal(result[:, 0], result[:, 2])
    assert not np.array_equal(result[0], result[1])

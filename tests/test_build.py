"""What `build` promises on every backend."""

import gc
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference

import augbridge as ab

PHOTOS = reference.photos()
SPEC = ab.Spec([ab.HorizontalFlip(), ab.Rotate(20), ab.Brightness(offset=0.2), ab.Contrast((0.4, 1.1))])


@pytest.mark.parametrize("name", ab.presets.ALL)
def test_presets_run_everywhere(name, backend):
    spec, images = ab.presets.ALL[name], PHOTOS[:, :28, :28, :1] if name == "mnist" else PHOTOS
    augment = ab.build(spec, backend, seed=0)
    result, calm = augment(images), augment(images, training=False)
    assert result.dtype == calm.dtype == np.float32
    assert result.shape == calm.shape == (4, *spec.output(*images.shape[1:]).size, images.shape[-1])
    assert np.abs(calm - reference.run(spec.for_eval(), images)).mean() < 0.01
    assert np.abs(result - calm).mean() > 0.03


def test_seed_epoch_and_index_decide_the_result(backend):
    augment, ids = ab.build(SPEC, backend, seed=0), [5, 9, 2, 7]
    first = augment(PHOTOS, index=ids, epoch=3)
    kept = first.copy()
    assert not np.array_equal(first, augment(PHOTOS, index=ids, epoch=4))
    assert not np.array_equal(first, augment(PHOTOS, index=[1, 3, 4, 6], epoch=3))
    assert not np.array_equal(first, ab.build(SPEC, backend, seed=1)(PHOTOS, index=ids, epoch=3))
    assert not np.array_equal(augment(PHOTOS), augment(PHOTOS))
    assert np.array_equal(kept, first)
    assert np.array_equal(kept, ab.build(SPEC, backend, seed=0)(PHOTOS, index=ids, epoch=3))


def test_threads_give_the_serial_result(backend):
    augment = ab.build(SPEC, backend, seed=0)

    def run(epoch):
        return augment(PHOTOS, index=range(4), epoch=epoch)

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(run, range(12))), list(map(run, range(12))))


def test_global_random_state_is_left_alone(backend):
    import tensorflow as tf

    def state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            tf.random.get_global_generator().state.numpy().tolist(),
        )

    ab.build(SPEC, backend)  # A library may draw as it is imported.
    before = state()
    ab.build(SPEC.with_ops([*SPEC.ops, ab.Saturation((0.2, 0.9))]), backend)(PHOTOS)
    assert state() == before


def test_shapes_dicts_and_copies(backend):
    augment = ab.build(ab.Spec([]), backend)
    for images in (PHOTOS, PHOTOS[0], PHOTOS[0, ..., 0], PHOTOS[:0], PHOTOS[::-1, ::2], np.float32(PHOTOS)):
        result = augment(images)
        assert np.array_equal(result, images)
        assert result.dtype == images.dtype
        assert result.flags.writeable
        assert not np.shares_memory(result, images)
    labels = np.arange(4)
    assert ab.build(SPEC, backend)({"images": PHOTOS, "labels": labels})["labels"] is labels


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.float32(PHOTOS / 255), r"value_range=\(0, 1\)"),
        (np.float32(PHOTOS / 127.5 - 1), r"value_range=\(-1, 1\)"),
        (np.uint16(PHOTOS) * 257, r"value_range=\(0, 65535\)"),
        (np.full((4, 4, 3), np.nan), "NaN"),
        (PHOTOS > 99, "bool"),
        (PHOTOS[..., 0], r"images\[\.\.\., None\]"),
        (PHOTOS.transpose(0, 3, 1, 2), "channels first"),
        (PHOTOS[None], "count, height, width, channels"),
        (PHOTOS[:, :0], "empty side"),
        ("cat.jpg", "str"),
        ({"pictures": PHOTOS}, '"images"'),
    ],
)
def test_bad_images_are_explained(images, message):
    with pytest.raises(ab.DataError, match=message):
        ab.build(SPEC)(images)


def test_float16_results_stay_finite():
    augment = ab.build(ab.Spec([ab.Brightness(gain=(2, 2))], value_range=(0, 65535)))
    assert augment(np.full((4, 4, 3), 60000, np.float16)).max() == np.finfo(np.float16).max


def test_a_black_frame_settles_nothing():
    augment = ab.build(SPEC)
    assert augment(np.zeros((2, 8, 8, 3), np.float32)).shape == (2, 8, 8, 3)
    with pytest.raises(ab.DataError, match="value_range"):
        augment(np.float32(PHOTOS / 255))
    with pytest.raises(ab.DataError, match=r"value_range=\(0, 255\)\)"):
        ab.build(SPEC.replace(value_range=(0, 1)))(PHOTOS)


@pytest.mark.parametrize(
    ("op", "images", "message"),
    [
        (ab.RandomCrop(50, 50), PHOTOS, "RandomCrop.*48x64.*Resize or Pad"),
        (ab.CenterCrop(50, 50), PHOTOS, "CenterCrop.*48x64"),
        (ab.Rotate90(), PHOTOS, "Rotate90.*48x64 or 64x48.*Add a Resize"),
        (ab.Resize(8, 8, p=0.5), PHOTOS, "Resize.*8x8 or 48x64.*as a list"),
        (ab.Hue(10), PHOTOS[..., :2], "Hue.*2 channels"),
        (ab.Normalize((1, 2), 3), PHOTOS, "Normalize.*2 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images_that_an_op_cannot_take_are_explained(op, images, message, backend):
    with pytest.raises(ab.DataError, match=message):
        ab.build(ab.Spec([op]), backend)(images)


def test_bad_options_are_explained():
    with pytest.raises(ab.SpecError, match="Did you mean 'albumentations'"):
        ab.build(SPEC, "albumentation")
    with pytest.raises(ab.SpecError, match=r"ab\.Spec"):
        ab.build([ab.Rotate(9)])
    with pytest.raises(ab.SpecError, match="float32"):
        ab.build(ab.presets.caltech, dtype="uint8")
    with pytest.raises(ab.DataError, match="index"):
        ab.build(SPEC)(PHOTOS, index=[1, 2])


@pytest.mark.parametrize("backend", ["cpu", "albumentations"])
def test_a_policy_keeps_no_memory_from_batch_to_batch(backend):
    augment, images = ab.build(ab.Spec([ab.RandAugment()]), backend), np.full((2, 8, 8, 3), 99, np.uint8)

    def memory_after(calls):
        for _ in range(calls):
            augment(images)
        # This also empties Python's lists of spare tuples, which fill up slowly.
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    augment(images)
    tracemalloc.start()
    early, late = memory_after(40), memory_after(80)
    tracemalloc.stop()
    assert late - early < 50_000

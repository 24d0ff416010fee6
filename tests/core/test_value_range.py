"""The value range is checked on every call, on arrays and in tf.data."""

import numpy as np
import pytest
import tensorflow as tf

import augbridge as ab
from augbridge.core.value_range import RangeCheck, rows_to_read

SPEC = ab.Spec([ab.HorizontalFlip()])
PHOTOS = np.random.default_rng(0).uniform(0, 255, (4, 100, 60, 3)).astype(np.float32)
DEEP = (PHOTOS * 40).astype(np.uint16)
BLACK = np.zeros_like(PHOTOS)
# Bright in one corner, on a row that the sample leaves out.
STARS = PHOTOS / 255
STARS[0, 0, 0] = 200

WRONG = {
    "deep after a dark tile": [DEEP // 50, DEEP],
    "scaled after a good batch": [PHOTOS, PHOTOS / 255],
    "scaled after black": [BLACK, PHOTOS[:1] / 255],
    "too bright after a good batch": [PHOTOS, PHOTOS[:1] * 40],
    "NaN after a good batch": [PHOTOS, PHOTOS * np.nan],
    "binary from the start": [np.float32(PHOTOS > 128)],
    "standardised from the start": [(PHOTOS - 120) / 60],
}
RIGHT = {
    "one dark image": [PHOTOS, PHOTOS[:1] / 255, PHOTOS],
    "one dark image among black ones": [PHOTOS, np.concatenate([BLACK, PHOTOS[:1] / 255])],
    "dark batches": [BLACK, PHOTOS, BLACK, np.float32(PHOTOS > 128), PHOTOS / 50 - 0.2],
    "bright only outside the sample": [PHOTOS, STARS],
    "overshoot": [PHOTOS * 1.2 - 20],
}


def in_build(batches):
    augment = ab.build(SPEC)
    return [augment(batch) for batch in batches]


def in_lists(batches):
    check = RangeCheck(SPEC.value_range)
    return [check([image[::-1, row:] for row, image in enumerate(batch)]) for batch in batches]


def in_fit(batches):
    return ab.Spec([ab.Normalize()]).fit(batches)


def in_compose(batches):
    compose = ab.export(SPEC, "albumentations")
    return [compose(images=batch) if len(batch) > 1 else compose(image=batch[0]) for batch in batches]


def in_dataset(batches, backend="cpu"):
    signature = tf.TensorSpec((None, *PHOTOS.shape[1:]), batches[0].dtype)
    dataset = tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=signature)
    return list(ab.map_dataset(SPEC, dataset, backend))


def in_graph(batches):
    return in_dataset(batches, "graph")


WAYS = [in_build, in_lists, in_fit, in_compose, in_dataset, in_graph]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_batch_raises_whenever_it_comes(way, case):
    with pytest.raises((ab.DataError, tf.errors.OpError), match=r"value_range=\(0, 255\)|hold NaN"):
        way(WRONG[case])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", RIGHT)
def test_dark_images_raise_no_false_alarm(way, case):
    way(RIGHT[case])


@pytest.mark.parametrize("adapter", ["map_dataset", "flow"])
def test_the_first_batch_confirms_the_range_even_if_its_thread_is_late(adapter, late_first_batch):
    images = np.stack([PHOTOS[0], *[PHOTOS[0] / 255] * 40])
    if adapter == "flow":
        batches = ab.flow(SPEC, images, batch_size=1, shuffle=False, threads=4).one_epoch()
    else:
        batches = ab.map_dataset(SPEC, tf.data.Dataset.from_tensor_slices(images).batch(1))
    assert len(list(batches)) == len(images)


@pytest.mark.parametrize("way", ["build", "compose", "cpu", "graph"])
def test_each_entry_confirms_its_own_range(way):
    spec = SPEC.replace(targets={"left": "image", "right": "image"})
    sample = {"image": PHOTOS[0], "left": PHOTOS[1], "right": PHOTOS[2] / 255}

    def in_dataset(**sample):
        return list(ab.map_dataset(spec, tf.data.Dataset.from_tensors(sample), way))

    augment = {"build": ab.build(spec), "compose": ab.export(spec, "albumentations")}.get(way, in_dataset)
    with pytest.raises((ab.DataError, tf.errors.OpError), match=r"right\W+ gets every op"):
        augment(**sample)


def test_a_ragged_batch_is_checked_after_the_first():
    dataset = tf.data.Dataset.from_tensor_slices(np.concatenate([PHOTOS, PHOTOS / 255]))
    dataset = dataset.map(lambda image: image[: tf.random.uniform((), 50, 99, "int32")]).ragged_batch(4)
    batches = iter(ab.map_dataset(ab.Spec([ab.Resize(8, 8)]), dataset, "graph"))
    next(batches)
    with pytest.raises(tf.errors.InvalidArgumentError, match="value_range"):
        next(batches)


def test_bytes_do_not_confirm_the_range_of_floats():
    with pytest.raises(ab.DataError, match=r"value_range=\(0, 1\)"):
        in_build([PHOTOS.astype(np.uint8), PHOTOS[:1] / 255])


@pytest.mark.parametrize(("dtype", "value"), [("uint16", 4096), ("int16", -1), ("int16", 4096)])
def test_one_integer_outside_is_found(dtype, value):
    check, tile = RangeCheck((0, 4095)), np.full((1, 512, 512, 4), 7, dtype)
    check(tile)
    tile[0, 301, 17, 2] = value
    with pytest.raises(ab.DataError, match=f"{dtype} images hold .*{value}"):
        check(tile)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize("confirmed", [False, True])
def test_the_rows_of_a_large_tile_are_few_and_spread(dtype, confirmed):
    rows = np.arange(5000)[rows_to_read(1, (5000, 5000, 3), np.dtype(dtype), confirmed)]
    assert 4 <= len(rows) <= 70
    assert rows[0] < 700 < 4300 < rows[-1]

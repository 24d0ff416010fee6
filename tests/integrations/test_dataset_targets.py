"""Masks, boxes, keypoints and mixed labels in tf.data."""

import numpy as np
import pytest
import tensorflow as tf
from graph_cases import MIXING, SEGMENTING, assert_same_scene, noise, on_cpu, scene

import augbridge as ab

Dataset = tf.data.Dataset
ENGINES = ["cpu", "graph"]
FLIP = ab.Spec([ab.VerticalFlip(p=1)])
IMAGES = noise(4, 6, 8, 3)
MASKS = np.int32(IMAGES[..., 0]) * 100
SIZES = [(30, 40), (25, 18), (12, 50)]


def arrays(element):
    return tf.nest.map_structure(np.asarray, element)


def mapped(spec, dataset, backend):
    return ab.map_dataset(spec, dataset, backend, seed=0)


@pytest.mark.parametrize("spec", [SEGMENTING, MIXING], ids=["segmenting", "mixing"])
def test_engines_agree_and_shapes_stay_static(spec):
    source = Dataset.from_tensors(scene())
    in_python, in_graph = (mapped(spec, source, engine) for engine in ENGINES)
    shapes = tf.nest.map_structure(tf.TensorSpec.from_tensor, next(iter(mapped(spec, source, "cpu"))))
    assert in_python.element_spec == in_graph.element_spec == shapes
    assert_same_scene(next(iter(in_graph)), arrays(next(iter(in_python))))


@pytest.mark.parametrize("engine", ENGINES)
def test_single_images_get_what_a_batch_gets(engine):
    source = Dataset.from_tensor_slices(scene())
    [singly], [together] = (
        mapped(SEGMENTING, source, engine).batch(6),
        mapped(SEGMENTING, source.batch(6), "cpu"),
    )
    assert_same_scene(singly, arrays(together))


def test_a_mask_in_a_tuple_follows_the_pixels(backend):
    spec = ab.Spec([ab.HorizontalFlip(), ab.VerticalFlip(), ab.RandomCrop(5, 6)])
    dataset = mapped(spec, Dataset.from_tensor_slices((IMAGES, MASKS)), backend)
    assert dataset.element_spec[1] == tf.TensorSpec((5, 6), tf.int32)
    [(images, masks)] = dataset.batch(4).as_numpy_iterator()
    np.testing.assert_array_equal(masks, np.int32(images[..., 0]) * 100)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, m: (x, m, m[..., None] / 2),
        lambda x, m: ({"image": x}, m),
        lambda x, m: (x, {"mask": m}),
        lambda x, m: ((x, 1.0), {"outline": m, "kind": 3}),
    ],
)
def test_masks_are_found_wherever_they_lie(engine, arrange):
    source = Dataset.from_tensors(arrange(IMAGES, MASKS))
    expected = Dataset.from_tensors(arrange(IMAGES[:, ::-1], MASKS[:, ::-1]))
    np.testing.assert_equal(
        *(list(each.as_numpy_iterator()) for each in (mapped(FLIP, source, engine), expected))
    )


def test_labels_in_a_tuple_are_mixed(backend):
    shades = np.arange(4, dtype=np.float32) * 60
    source = Dataset.from_tensor_slices((np.tile(shades[:, None, None, None], (1, 10, 14, 3)), np.arange(4)))
    spec = ab.Spec([ab.HorizontalFlip(), ab.CutMix(classes=4)])
    dataset = mapped(spec, source.batch(4), backend)
    assert dataset.element_spec[1] == tf.TensorSpec((None, 4), tf.float32)
    [(images, labels)] = dataset.as_numpy_iterator()
    assert labels.max(1).min() < 0.9
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels @ shades, atol=1e-3)
    validation = ab.map_dataset(spec, source, backend, training=False)
    np.testing.assert_array_equal([label for _, label in validation], np.eye(4))


def samples():
    for count, (height, width) in enumerate(SIZES):
        yield {
            "image": noise(height, width, 3),
            "mask": noise(height, width),
            "boxes": np.float32([[1, 2, 11, 9], [0, 0, 1, 1]])[:count],
            "box_labels": np.int32([7, 8])[:count],
            "keypoints": np.float32([[5, 6], [9, 3]])[: 2 - count],
        }


def of_many_sizes():
    shapes = {"image": (None, None, 3), "mask": (None, None), "boxes": (None, 4), "box_labels": (None,)}
    shapes |= {"keypoints": (None, 2)}
    signature = {key: tf.TensorSpec(shapes[key], value.dtype) for key, value in next(samples()).items()}
    return Dataset.from_generator(samples, output_signature=signature)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("ragged", [False, True])
def test_images_of_many_sizes_with_any_number_of_boxes(engine, ragged):
    spec = ab.Spec([ab.Shift(x=(-0.1, -0.1)), ab.Letterbox(16, 20), ab.VerticalFlip(p=1)], mask_fill=255)
    source = of_many_sizes()
    dataset = (
        mapped(spec, source.ragged_batch(3), engine).unbatch() if ragged else mapped(spec, source, engine)
    )
    assert dataset.element_spec["image"].shape == (16, 20, 3)
    assert dataset.element_spec["mask"].shape == (16, 20)
    results = [arrays(element) for element in dataset]
    assert [list(result["box_labels"]) for result in results] == [[], [7], [7]]
    for result, sample in zip(results, samples(), strict=True):
        expected = on_cpu(spec, sample)
        assert np.abs(result.pop("image") - expected.pop("image")).max() <= 1
        assert_same_scene(result, expected)


def test_images_of_many_sizes_can_be_mixed():
    spec = ab.Spec([ab.RandomResizedCrop(16, 20), ab.CutMix()])
    results = (mapped(spec, of_many_sizes().ragged_batch(3), engine) for engine in ENGINES)
    [in_python], [in_graph] = results
    np.testing.assert_allclose(in_graph["image"], in_python["image"], atol=1.01)
    assert in_graph["box_labels"].to_list() == in_python["box_labels"].to_list()
    np.testing.assert_allclose(in_graph["boxes"].values, in_python["boxes"].values, atol=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("spec", "make", "message"),
    [
        (ab.MixUp(), lambda: Dataset.from_tensors((IMAGES, np.arange(4))), r"classes=10"),
        (ab.MixUp(), lambda: Dataset.from_tensor_slices((IMAGES, np.eye(4))), r"batch\(n\)"),
        (ab.MixUp(), lambda: Dataset.from_tensors(IMAGES), "labels must be mixed"),
        (ab.MixUp(), lambda: Dataset.from_tensors((IMAGES, np.eye(4), np.ones(4))), "sample weights"),
        (ab.Rotate(9), lambda: of_many_sizes().ragged_batch(2), "Add Resize"),
    ],
)
def test_what_cannot_work_is_refused_at_once(engine, spec, make, message):
    with pytest.raises(ab.DataError, match=message):
        mapped(ab.Spec([spec]), make(), engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: one | {"mask": one["mask"][1:]}, "size"),
        (lambda one: one | {"boxes": one["boxes"] / 50}, "fractions of the image"),
        (lambda one: one | {"box_labels": one["box_labels"][1:]}, "one entry for each box"),
    ],
)
def test_faults_in_the_targets_reach_the_user(engine, change, message):
    source = of_many_sizes().map(tf.autograph.experimental.do_not_convert(change))
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        list(mapped(FLIP, source, engine))

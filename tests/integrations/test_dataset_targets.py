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


PHOTO, CROP, WINDOW = noise(40, 80, 3), ab.CenterCrop(20, 20), np.s_[10:30, 30:50]
GONE, LEFT, MOVED = [0.0, 0, 5, 5], [35.0, 15, 45, 25], [5, 5, 15, 15]


@pytest.mark.parametrize("batched", [False, True])
def test_declared_roles(backend, batched):
    roles = {1: "image", "sharp": "target_image", "depth": "mask"}
    sharp, plane, clip = PHOTO.repeat(2, 0).repeat(2, 1), PHOTO[..., 0], np.stack([PHOTO, ~PHOTO])
    source = Dataset.from_tensors((PHOTO, PHOTO[::-1], {"sharp": sharp, "depth": plane, "frames": clip}))
    spec = ab.Spec([CROP, ab.Invert(p=1)], targets=roles)
    dataset = mapped(spec, source.batch(1), backend).unbatch() if batched else mapped(spec, source, backend)
    others = {"sharp": sharp[20:60, 60:100], "depth": plane[WINDOW], "frames": ~clip[:, *WINDOW]}
    wanted = ~PHOTO[WINDOW], ~PHOTO[::-1][WINDOW], others
    np.testing.assert_equal(list(dataset.as_numpy_iterator()), [wanted])
    assert dataset.element_spec == Dataset.from_tensors(wanted).element_spec


@pytest.mark.parametrize("engine", ENGINES)
def test_a_larger_target_image_of_unknown_size(engine):
    def pairs(*multiples):
        samples = [
            (PHOTO, PHOTO.repeat(times, 0).repeat(times, 1)[: 40 * times - cut]) for times, cut in multiples
        ]
        signature = (tf.TensorSpec((None, None, 3), tf.uint8),) * 2
        return Dataset.from_generator(lambda: iter(samples), output_signature=signature)

    spec = ab.Spec([ab.Rotate90(), ab.RandomCrop(20, 30)], targets={1: "target_image"})
    results = mapped(spec, pairs((1, 0), (2, 0), (3, 0)), engine).as_numpy_iterator()
    for times, (image, sharp) in zip((1, 2, 3), results, strict=True):
        np.testing.assert_array_equal(sharp, image.repeat(times, 0).repeat(times, 1))
    with pytest.raises(tf.errors.OpError, match="whole multiple"):
        list(mapped(spec, pairs((2, 1)), engine))


@pytest.mark.parametrize("engine", ENGINES)
def test_copies_of_mixed_images_are_rounded_as_they_are(engine):
    spec = ab.Spec([ab.Resize(9, 9), ab.CutMix(), ab.Rotate(30)], targets={"right": "image"})
    [result] = mapped(spec, Dataset.from_tensors({"image": IMAGES, "right": IMAGES}), engine)
    np.testing.assert_array_equal(result["right"], result["image"])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_clips_of_signed_pixels(engine, dtype):
    clip, spec = IMAGES.astype(dtype) - 200, FLIP.replace(value_range=(-200, 55))
    [result] = mapped(spec, Dataset.from_tensors({"frames": clip}), engine)
    np.testing.assert_array_equal(result["frames"], clip[:, ::-1], strict=True)


@pytest.mark.parametrize("key", ["labels", "classes"])
def test_keras_boxes_ragged_and_padded(backend, key):
    def run(element):
        return next(iter(mapped(ab.Spec([CROP]), Dataset.from_tensors(element), backend)))

    images = np.stack([PHOTO] * 2)
    ragged = {"boxes": tf.ragged.constant([[GONE, LEFT], []]), key: tf.ragged.constant([[7, 9], []])}
    result = run((images, ragged))[1]
    assert {name: rows.to_list() for name, rows in result.items()} == {"boxes": [[MOVED], []], key: [[9], []]}
    padded = {name: rows.to_tensor(-1) for name, rows in ragged.items()}
    result = arrays(run({"images": images, "bounding_boxes": padded})["bounding_boxes"])
    np.testing.assert_equal(result, {"boxes": [[[-1] * 4, MOVED], [[-1] * 4] * 2], key: [[-1, 9], [-1, -1]]})


def instances():
    for count, height in ((0, 30), (2, 40)):
        yield {
            "image": PHOTO[:height],
            "boxes": np.float32([[*GONE, 3], [*LEFT, 4]])[:count],
            "class_labels": np.array([b"cat", b"dog"], object)[:count],
            "masks": PHOTO.transpose(2, 0, 1)[:count, :height],
            "keypoints": np.float32([[[2, 2], [3, 3]], [[40, 20], [-1, -1]]])[:count],
        }


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("size", [None, 1, 2])
def test_instances_go_with_their_boxes(engine, size):
    shapes = (None, None, 3), (None, 5), (None,), (None, None, None), (None, 2, 2)
    parts = zip(next(instances()).items(), shapes, strict=True)
    signature = {key: tf.TensorSpec(shape, value.dtype) for (key, value), shape in parts}
    source, spec = Dataset.from_generator(instances, output_signature=signature), ab.Spec([CROP])
    dataset = (
        mapped(spec, source.ragged_batch(size), engine).unbatch() if size else mapped(spec, source, engine)
    )
    none, one = map(arrays, dataset)
    assert [len(none[key]) for key in ("boxes", "class_labels", "masks", "keypoints")] == [0] * 4
    assert (one["boxes"].tolist(), one["class_labels"].tolist()) == ([[*MOVED, 4]], [b"dog"])
    np.testing.assert_array_equal(one["masks"], [PHOTO[WINDOW][..., 1]])
    assert one["keypoints"].tolist() == [[[10, 10], [-1, -1]]]
    assert one["keypoint_visible"].tolist() == [[True, False]]


@pytest.mark.parametrize("engine", ENGINES)
def test_scores_are_mixed_and_class_numbers_are_refused_at_the_start_alone(engine, late_first_batch):
    shades = np.float32([0.5, 60, 120, 180])
    images, spec = np.tile(shades[:, None, None, None], (1, 6, 6, 3)), ab.Spec([ab.MixUp(1)])
    dataset = mapped(spec, Dataset.from_tensor_slices((images, shades)).batch(2), engine)
    assert dataset.element_spec[1] == tf.TensorSpec((None,))
    for mixed, scores in dataset.as_numpy_iterator():
        np.testing.assert_allclose(scores, mixed.mean((1, 2, 3)), atol=1e-3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="classes=10"):
        list(mapped(spec, Dataset.from_tensors((images, np.float32([0, 1, 2, 1]))), engine))


def test_what_would_fall_out_of_step_is_refused_at_once():
    rows = {"boxes": tf.ragged.constant([[LEFT]], ragged_rank=1), "iscrowd": tf.ragged.constant([[0]])}
    for element, name in (((PHOTO[None], rows), "'iscrowd'"), ((PHOTO, PHOTO, 1), "1")):
        with pytest.raises(ab.DataError, match=f"targets={{{name}: "):
            mapped(ab.Spec([CROP]), Dataset.from_tensors(element), "cpu")


def test_build_inside_a_map_names_map_dataset():
    augment = ab.build(FLIP)
    for call in (augment, lambda image: augment(image=image)):
        for source in (Dataset.from_tensors(PHOTO), Dataset.from_tensors(PHOTO).batch(2)):
            with pytest.raises(ab.DataError, match="map_dataset"):
                source.map(call)


@pytest.mark.parametrize("engine", ENGINES)
def test_pairs_of_keypoints_whose_number_varies(engine):
    rows = tf.ragged.constant([[], [[1.0, 2], [3, 4], [5, 6]]], ragged_rank=1)
    source = Dataset.from_tensor_slices({"image": IMAGES[:2], "keypoints": rows})
    results = mapped(FLIP.replace(keypoint_pairs=[(0, 1)]), source, engine)
    assert [each["keypoints"].numpy().tolist() for each in results] == [[], [[3, 2], [1, 4], [5, 0]]]


def test_single_images_may_each_draw_their_size():
    dataset = mapped(ab.Spec([ab.CenterCrop(4, 4, p=0.5)]), Dataset.from_tensors(IMAGES[0]).repeat(12), "cpu")
    assert {tuple(image.shape) for image in dataset} == {(4, 4, 3), (6, 8, 3)}


@pytest.mark.parametrize("backend", ["cpu", "graph"])
@pytest.mark.parametrize(("role", "place"), [("image", np.s_[:]), ("frames", np.s_[:, None])])
def test_a_further_image_outside_the_range_is_refused(backend, role, place):
    def run(other):
        dataset = tf.data.Dataset.from_tensors({"images": IMAGES, "other": other[place]})
        return list(ab.map_dataset(FLIP.replace(targets={"other": role}), dataset, backend))

    run(IMAGES.astype(np.float32))
    with pytest.raises(tf.errors.OpError, match=r"other.* gets every op.*value_range"):
        run(IMAGES.astype(np.float32) * 40)

"""With an empty spec, a flow gives what ImageDataGenerator gives."""

import inspect

import numpy as np
import pytest
from pictures import PLAIN, RANDOM, distinct, epoch, error, photo

import augbridge as ab

ORDERED = {"target_size": (24, 36), "batch_size": 10, "shuffle": False}
ATTRIBUTES = [
    "class_indices",
    "classes",
    "labels",
    "filenames",
    "filepaths",
    "samples",
    "n",
    "num_classes",
    "image_shape",
]


def assert_same_batches(ours, theirs):
    import keras

    assert len(ours) == len(theirs)
    for index in range(len(theirs)):
        for mine, other in zip(*map(keras.tree.flatten, (ours[index], theirs[index])), strict=True):
            np.testing.assert_array_equal(mine, other)
    assert keras.tree.flatten(ours[0])[0].dtype == np.float32


@pytest.mark.parametrize("name", ["flow", "flow_from_directory", "flow_from_dataframe"])
def test_arguments_have_the_same_order_and_defaults(generator, name):
    def positional(function):
        parameters = list(inspect.signature(function).parameters.values())[1:]
        return [(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    assert positional(getattr(ab, name)) == positional(getattr(generator, name))


@pytest.mark.parametrize(
    "options",
    [
        *[{"class_mode": mode} for mode in ("categorical", "sparse", "input", None)],
        {"class_mode": "binary", "classes": ["ant", "10"]},
        *[{"color_mode": mode, "interpolation": "bilinear"} for mode in ("rgba", "grayscale")],
        *[
            {"interpolation": name, "keep_aspect_ratio": keep}
            for name in ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")
            for keep in (False, True)
        ],
    ],
    ids=str,
)
def test_directory(generator, folder, options):
    ours = ab.flow_from_directory(PLAIN, folder, **ORDERED, **options)
    theirs = generator().flow_from_directory(folder, **ORDERED, **options)
    assert_same_batches(ours, theirs)
    for name in ATTRIBUTES:
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name), name)


@pytest.mark.parametrize(
    "options",
    [
        {"weight_col": "weight"},
        {"y_col": "tags"},
        {"y_col": "tags", "classes": ["b", "a"]},
        {"class_mode": "sparse", "classes": ["ant", "10"]},
        {"class_mode": "binary", "classes": ["ant", "10"]},
        {"class_mode": "raw", "y_col": "row"},
        {"class_mode": "raw", "y_col": ["row", "weight"]},
        {"class_mode": "multi_output", "y_col": ["row", "weight"]},
        {"class_mode": "input"},
        {"class_mode": None, "y_col": None},
    ],
    ids=str,
)
def test_dataframe(generator, folder, frame, options):
    ours = ab.flow_from_dataframe(PLAIN, frame, folder, **ORDERED, **options)
    theirs = generator().flow_from_dataframe(frame, folder, **ORDERED, **options)
    assert_same_batches(ours, theirs)
    assert ours.filenames == theirs.filenames
    assert ours.class_indices == getattr(theirs, "class_indices", {})


def test_arrays(generator):
    x, y = np.stack([photo(n, 8, 12) for n in range(7)]), np.arange(7)
    for arguments in [(x,), (x, y), (x.astype(int), y), ((x, y * 2), y), ((x, [y * 2, y * 3]), y)]:
        for weights in (None, y / 2):
            options = {"batch_size": 3, "shuffle": False, "sample_weight": weights}
            assert_same_batches(
                ab.flow(PLAIN, *arguments, **options), generator().flow(*arguments, **options)
            )


def test_preprocessing_function(generator, folder, backend):
    flip = ab.Spec([ab.HorizontalFlip(p=1), ab.Brightness(gain=(0.5, 0.5)), ab.Rescale(2)])
    hooked = generator(preprocessing_function=ab.as_preprocessing_function(flip, backend))
    plain = generator().flow_from_directory(folder, **ORDERED)[0][0]
    assert error(hooked.flow_from_directory(folder, **ORDERED)[0][0], plain[:, :, ::-1]) <= 1

    def two_epochs():
        function = ab.as_preprocessing_function(RANDOM, backend, seed=0)
        flow = generator(preprocessing_function=function).flow(plain[[0, 0, 0]])
        return [*next(flow), *next(flow)]

    assert distinct(two_epochs()) == distinct(two_epochs() + two_epochs()) == 6


@pytest.mark.parametrize("op", [ab.Resize(8, 8), ab.Pad(1), ab.RandomHeight(0.2), ab.Grayscale(channels=1)])
def test_preprocessing_function_refuses_a_change_of_shape(generator, folder, op):
    hooked = generator(preprocessing_function=ab.as_preprocessing_function(ab.Spec([op])))
    with pytest.raises(ab.UnsupportedError, match=r"\(24, 36, 3\).*flow_from_directory"):
        hooked.flow_from_directory(folder, **ORDERED)[0]


@pytest.mark.parametrize("label_mode", ["int", "categorical", "binary", None])
def test_dataset_has_the_labels_and_shapes_of_keras(folder, tmp_path, label_mode):
    import keras

    for name in ("10", "Zebra"):
        (tmp_path / name).symlink_to(folder / name)
    options = {"label_mode": label_mode, "image_size": (24, 36), "shuffle": False, "follow_links": True}
    ours = ab.dataset_from_directory(PLAIN, tmp_path, interpolation="nearest", **options)
    theirs = keras.utils.image_dataset_from_directory(tmp_path, **options)
    assert (ours.element_spec, len(ours)) == (theirs.element_spec, len(theirs))
    mine, other = (keras.tree.flatten(next(iter(dataset))) for dataset in (ours, theirs))
    np.testing.assert_equal([part.numpy() for part in mine[1:]], [part.numpy() for part in other[1:]])
    assert error(mine[0], epoch(ab.flow_from_directory(PLAIN, tmp_path, **ORDERED))[0]) == 0
    if label_mode:
        assert (ours.class_names, ours.file_paths) == (theirs.class_names, theirs.file_paths)

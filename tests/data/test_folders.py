"""Folders and tables as people have them."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pictures import CLASSES, PLAIN, RANDOM, epoch, error, photo, save
from PIL import Image
from typer.testing import CliRunner

import augbridge as ab
from augbridge.data.files import find_images

SIZE = (12, 16)


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture
def damaged(copy):
    (copy / "10" / "[red]empty.png").touch()
    (copy / "ant" / "0cut.jpg").write_bytes((copy / "ant" / "0.jpg").read_bytes()[:-200])
    return copy


def test_litter_is_ignored(folder, copy):
    for name in (".ipynb_checkpoints/a.jpg", "ant/.ipynb_checkpoints/a.jpg", "__MACOSX/ant/a.jpg"):
        save(photo(0), copy / name)
    for name in ("ant/._0.jpg", "ant/.DS_Store", "ant/notes.txt"):
        (copy / name).write_text("not a picture")
    (copy / "ant" / "loop").symlink_to(copy / "ant")
    clean, littered = (ab.flow_from_directory(PLAIN, root, follow_links=True) for root in (folder, copy))
    assert (littered.class_indices, littered.filenames) == (clean.class_indices, clean.filenames)
    assert [str(path.relative_to(copy)) for path in find_images(copy)] == clean.filenames


def test_every_format_is_found(tmp_path):
    names = ["a.JPG", "b.jfif", "c.webp", "d.gif", "e.tif", "f.bmp", "é.png"]
    for name in names:
        save(photo(0), tmp_path / name)
    flow = ab.flow_from_directory(PLAIN, tmp_path, SIZE, classes=["."], class_mode=None)
    assert next(flow).shape == (len(names), *SIZE, 3)


def test_no_images_says_where_it_looked(tmp_path):
    save(photo(0), tmp_path / "loose.jpg")
    (tmp_path / "empty").mkdir()
    with pytest.raises(ab.DataError, match=f"no images in {tmp_path}.*folder of its own"):
        ab.flow_from_directory(PLAIN, tmp_path)
    with pytest.raises(ab.DataError, match=f"no images in {tmp_path / 'empty'}"):
        find_images(tmp_path / "empty")
    with pytest.raises(ab.DataError, match=f"Cannot list {tmp_path / 'absent'}"):
        ab.flow_from_directory(PLAIN, tmp_path / "absent")


def test_an_unreadable_file_reaches_the_caller(damaged):
    with pytest.raises(ab.DataError, match=r"empty\.png.*on_error"):
        epoch(ab.flow_from_directory(PLAIN, damaged, SIZE, batch_size=2, shuffle=False, threads=3))


def test_skipping_keeps_labels_aligned(folder, damaged):
    with pytest.warns(UserWarning, match="Skipped 2 unreadable"):
        flow = ab.flow_from_directory(PLAIN, damaged, SIZE, batch_size=23, seed=0, on_error="skip")
    clean = ab.flow_from_directory(PLAIN, folder, SIZE, batch_size=23, seed=0)
    assert list(flow.skipped) == [str(damaged / "10/[red]empty.png"), str(damaged / "ant/0cut.jpg")]
    assert (len(flow), flow.filenames, list(flow.classes)) == (1, clean.filenames, list(clean.classes))
    np.testing.assert_equal(epoch(flow), epoch(clean))


def test_check_lists_unreadable_files(folder, damaged):
    from augbridge.cli import app

    result = CliRunner().invoke(app, ["check", str(damaged)])
    assert result.exit_code == 1
    for text in (str(damaged / "10/[red]empty.png"), "0cut.jpg: it is truncated", "2 of 25"):
        assert text in result.stdout
    assert CliRunner().invoke(app, ["check", str(folder)]).exit_code == 0


@pytest.mark.parametrize("value_range", [(0, 1), (-1, 1), (0, 65535)])
def test_files_are_decoded_into_the_value_range(folder, value_range):
    (low, high), options = value_range, {"target_size": SIZE, "shuffle": False}
    images = ab.flow_from_directory(ab.Spec([], value_range=value_range), folder, **options)[0][0]
    levels = ab.flow_from_directory(PLAIN, folder, **options)[0][0]
    assert error((images - low) * 255 / (high - low), levels) < 1e-3


@pytest.mark.parametrize("room", [0, 7, 23])
def test_the_cache_holds_what_fits_its_budget(copy, room):
    budget = (room + 1) * 12 * 16 * 3 - 1
    flow = ab.flow_from_directory(PLAIN, copy, SIZE, shuffle=False, cache_bytes=budget)
    first = next(flow)[0]
    before = first.copy()
    first[:] = 0
    for path in find_images(copy):
        save(np.full((4, 4, 3), 128, np.uint8), path)
    after = next(flow)[0]
    assert np.array_equal(after[:room], before[:room])
    assert (after[room:] == 128).all()


def test_saved_images_are_those_handed_over(folder, tmp_path):
    spec = RANDOM.with_ops([*RANDOM.ops, ab.Rescale(1 / 255)])
    flow = ab.flow_from_directory(
        spec, folder, SIZE, batch_size=1, save_to_dir=tmp_path / "new", save_prefix="p"
    )
    image = next(flow)[0][0]
    (path,) = (tmp_path / "new").glob("p_*.png")
    assert error(Image.open(path), image * 255) <= 0.5


def subsets(make, fraction=0.3):
    return make(subset="training", validation_split=fraction), make(
        subset="validation", validation_split=fraction, seed=5
    )


def test_validation_is_stratified_disjoint_and_plain(folder, backend):
    def make(spec=RANDOM, **options):
        return ab.flow_from_directory(spec, folder, SIZE, shuffle=False, backend=backend, **options)

    training, validation = subsets(make)
    assert sorted(training.filenames + validation.filenames) == sorted(make().filenames)
    assert list(np.bincount(validation.classes)) == [int(0.3 * count) for count in CLASSES.values()]
    plain_training, plain_validation = subsets(lambda **options: make(PLAIN, **options))
    assert error(validation[0][0], plain_validation[0][0]) == 0
    assert error(training[0][0], plain_training[0][0]) > 5


def test_every_backend_starts_from_the_same_pixels(folder, backend):
    flows = (
        ab.flow_from_directory(PLAIN, folder, SIZE, shuffle=False, backend=name) for name in ("cpu", backend)
    )
    np.testing.assert_equal(*map(epoch, flows))


def test_a_dataframe_splits_alike_in_any_order_and_keeps_repeats_together(folder, frame):
    repeated = pd.concat([frame, frame])
    options = {"directory": folder, "validation_split": 0.3}
    training = ab.flow_from_dataframe(PLAIN, repeated, subset="training", **options)
    validation = ab.flow_from_dataframe(
        PLAIN, repeated[::-1], subset="validation", class_mode=None, **options
    )
    assert not set(training.filenames) & set(validation.filenames)
    assert training.samples + validation.samples == 46
    assert Counter(name[0] for name in validation.filenames) == {"1": 2, "Z": 4, "a": 6}


@pytest.mark.parametrize("y", [np.repeat([0, 1], 20), np.eye(2)[np.repeat([0, 1], 20)], np.arange(40.0) / 39])
def test_sorted_arrays_split_across_their_labels(y):
    x = np.arange(40, dtype=np.uint8).reshape(40, 1, 1, 1)
    training, validation = (epoch(flow)[0].ravel() for flow in subsets(lambda **o: ab.flow(PLAIN, x, y, **o)))
    assert sorted([*training, *validation]) == list(range(40))
    assert len(validation) == 12
    assert 4 <= (validation < 20).sum() <= 8


def test_integer_labels_sort_as_numbers(folder, frame):
    frame["class"] = frame["class"].map({"10": 10, "Zebra": 2, "ant": 1})
    flow = ab.flow_from_dataframe(PLAIN, frame, folder, class_mode="sparse", target_size=SIZE, shuffle=False)
    assert flow.class_indices == {1: 0, 2: 1, 10: 2}
    assert list(epoch(flow)[1]) == [2] * 5 + [1] * 8 + [0] * 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size=0"),
        ({"target_size": (8, 8, 3)}, "target_size"),
        ({"color_mode": "gray"}, "grayscale"),
        ({"class_mode": "spars"}, "Did you mean 'sparse'"),
        ({"class_mode": "binary"}, "need 2 classes"),
        ({"classes": ["zebra2"]}, "Did you mean 'Zebra'"),
        ({"subset": "training"}, "Give both"),
        ({"validation_split": 0.2}, "Give both"),
        ({"subset": "validation", "validation_split": 0.01}, "subset empty"),
        ({"shard": (2, 2)}, "ranks from 0"),
        ({"shard": (0, 24)}, "fewer shards"),
        ({"resume": (0, 2)}, "batch 2"),
        ({"backend": "cuda"}, "no backend"),
        ({"thread": 2}, "Did you mean 'threads'"),
        ({"color_mode": "rgba", "save_to_dir": "unused", "save_format": "jpg"}, "4 channels"),
    ],
    ids=str,
)
def test_bad_options(folder, options, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        ab.flow_from_directory(PLAIN, folder, **options)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"x_col": "file_name"}, "Did you mean 'filename'"),
        ({"filename": lambda f: f.filename.str[:-4]}, {}, "23 of 23 files do not exist.*extensions"),
        ({"filename": "absent.jpg"}, {"on_error": "skip"}, "None of the 23 files"),
        ({"filename": 3}, {}, "must hold file names"),
        ({"class": lambda f: f["class"].where(f.row != 4)}, {}, "no value in 1 rows"),
        ({}, {"y_col": "tags", "class_mode": "sparse"}, "lists of classes"),
        ({}, {"y_col": "row", "classes": ["1"]}, "No row is of the classes"),
        ({}, {"class_mode": "multi_output"}, "list of columns"),
        ({}, {"weight_col": "class"}, "one number a row"),
    ],
)
def test_bad_dataframes(folder, frame, change, options, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        ab.flow_from_dataframe(PLAIN, frame.assign(**change), folder, **options)


def test_bad_arrays():
    with pytest.raises(ab.DataError, match=r"x\[..., None\]"):
        ab.flow(PLAIN, np.zeros((4, 8, 8), np.uint8))
    with pytest.raises(ab.DataError, match=r"4 images, but y has shape \(3,\)"):
        ab.flow(PLAIN, np.zeros((4, 8, 8, 1), np.uint8), np.arange(3))
    with pytest.raises(ab.DataError, match="value_range"):
        next(ab.flow(PLAIN, photo(0)[None] / 255))

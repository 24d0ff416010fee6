"""The commands that run a spec on a folder."""

import json

import numpy as np
import pytest
import reference
from PIL import Image
from typer.testing import CliRunner

import augbridge as ab
from augbridge.backends import BACKENDS
from augbridge.cli import app
from augbridge.comparing.pictures import Levels, draw

PHOTOS = reference.photos()


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(10):
        path = tmp_path / "src" / ("cat", "dog")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PHOTOS[number % 2]).save(path)
    return tmp_path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*.*")}


def test_compare_prints_a_table_and_writes_the_report(folder):
    result = run("compare", "--backend", "cpu", "--backend", "albumentations", "--size", 48, 64, "--quick")
    assert result.exit_code == 0
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:3]] == [
        ["cpu", "same"],
        ["albumentations", "same"],
    ]
    assert "astronaut.jpg" in (folder / "augbridge-report.html").read_text("utf-8")


def test_preview_shows_each_image_beside_its_draws(folder):
    ab.Spec([ab.Invert(), ab.Normalize((1, 2, 3), 60)]).save("spec.yaml")
    assert run("preview", "src", "--spec", "spec.yaml", "--images", 2, "--copies", 3).exit_code == 0
    sheet = np.asarray(Image.open("augbridge-preview.png"), int)
    assert sheet.shape[:2] == (2 * 230 + 6, 4 * 230 + 18)
    assert np.abs(sheet[6:230, 6:230] + sheet[6:230, -230:-6] - 255).max() <= 1


def test_targets_are_drawn_where_they_are():
    picture = {"images": np.zeros((112, 112, 3)), "masks": np.tri(112, k=-80, dtype=int)}
    picture |= {
        "boxes": np.float32([[0.5, 0.1, 0.9, 0.4]]),
        "keypoints": np.float32([[80, 80, 1], [20, 20, 0]]),
    }
    marked = np.asarray(draw(picture, Levels(0, 255), "rel_xyxy")).any(axis=-1)
    assert marked[[210, 50, 160], [5, 112, 160]].all()
    assert not marked[[40, 50], [40, 150]].any()


def test_apply_writes_copies_and_resumes(folder):
    assert "Wrote 20 files" in run("apply", "src", "dst", "--copies", 2).stdout
    whole = contents(folder / "dst")
    assert len(set(whole.values())) == 20
    assert np.asarray(Image.open("dst/cat/0_aug2.png")).mean() == pytest.approx(PHOTOS[0].mean(), rel=0.3)
    (folder / "dst/dog/3_aug1.png").unlink()
    assert "Wrote 1 files" in run("apply", "src", "dst", "--copies", 2).stdout
    assert contents(folder / "dst") == whole
    assert "Wrote 10 files" in run("apply", "src", "dst", "--copies", 3).stdout


def test_apply_overwrites_only_when_asked(folder):
    (folder / "dst/cat").mkdir(parents=True)
    (folder / "dst/cat/0_aug1.png").write_bytes(b"mine")
    refused = run("apply", "src", "dst")
    assert (refused.exit_code, contents(folder / "dst")) == (1, {"cat/0_aug1.png": b"mine"})
    assert "--overwrite" in refused.stderr
    assert run("apply", "src", "dst", "--overwrite").exit_code == 0
    first = contents(folder / "dst")
    assert run("apply", "src", "dst", "--seed", 1).exit_code == 1
    assert contents(folder / "dst") == first


def test_apply_names_a_bad_file_and_does_the_rest(folder):
    (folder / "src/cat/bad.jpg").write_bytes(b"no picture")
    for suffix in ("jpg", "gif", "tif", "webp", "bmp", "jfif"):
        Image.fromarray(PHOTOS[0]).save(folder / f"src/cat/0.{suffix}")
    result = run("apply", "src", "dst")
    assert (result.exit_code, len(contents(folder / "dst"))) == (1, 16)
    assert "bad.jpg" in result.stderr


def test_train_compares_a_spec_with_the_baseline(folder):
    result = run("train", "src", "--epochs", 1, "--seeds", 1, "--size", 16, 16, "--output", "result.json")
    assert result.exit_code == 0
    assert "epoch 1 of 1" in result.stderr
    arms = json.loads((folder / "result.json").read_text())["arms"]
    assert [arm["name"] for arm in arms] == ["no augmentation", "caltech"]


def test_doctor_finds_every_backend_working():
    result = run("doctor")
    assert result.exit_code == 0
    assert all(f"{name}: works" in result.stdout for name in BACKENDS)


def test_doctor_notices_a_library_that_changed(monkeypatch):
    from augbridge.libraries.keras.tables import EXPORTS, layer
    from augbridge.libraries.matches import stock

    def uncompensated(op, frame):
        return stock(layer("RandomContrast", factor=0.3))

    monkeypatch.setitem(EXPORTS, ab.Contrast, uncompensated)
    result = run("doctor", "--backend", "keras")
    assert result.exit_code == 1
    assert "in Contrast, contrast spans" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "nowhere"], "Cannot list"),
        (["compare", "--output", "report.pdf"], ".html or .json"),
        (["compare", "--output", "nowhere/report.html"], "no folder nowhere"),
        (["compare", "--spec", "mnist", "--size", 8, 8], "does not fit"),
        (["preview", "--output", "sheet.txt"], ".png or .jpg"),
        (["apply", "src", "src/more"], "inside"),
        (["train", "src/cat"], "0 class folders"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr

"""The benchmark runs and leaves no op out. Nothing here depends on how fast anything is."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from catalogue import RUNNABLE, name_of

import augbridge as ab
from augbridge.comparing.specimens import PHOTOS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_every_op_and_preset_has_a_row(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from cases import specs

    assert specs(32, 32, 3).keys() >= {*map(name_of, RUNNABLE), *ab.presets.ALL}


def test_a_slice_lists_its_worst_rows_first():
    options = [
        "--quick",
        "--size",
        "32",
        "--seconds",
        "0.001",
        "--through",
        "batch",
        "image",
        "flow",
        "--only",
        "caltech",
        "Invert",
    ]
    command = [sys.executable, BENCHMARKS / "from_memory.py", *options]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.split("|") for line in lines if "32 px" in line]
    shares = [float(row[5].strip(" x")) / float(row[6].strip(" x")) for row in rows]
    assert len(rows) == 6
    # The printed ratios are rounded.
    assert all(first <= second + 0.01 for first, second in pairwise(shares))


def test_real_samples_has_a_row_for_each_kind_of_work(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    shutil.copy(next(PHOTOS.glob("*.jpg")), tmp_path / "images" / "a.jpg")
    (tmp_path / "labels" / "a.txt").write_text("3 0.4 0.4 0.3 0.2\n")
    command = [sys.executable, BENCHMARKS / "real_samples.py", tmp_path, "--rounds", "1"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [float(line.split("|")[5].strip(" x")) > 0 for line in lines[2:]] == [True] * 9

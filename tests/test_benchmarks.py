"""The benchmark runs and leaves no op out. Nothing here depends on how fast anything is."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from catalogue import RUNNABLE, name_of

import augbridge as ab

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

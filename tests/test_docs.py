"""Every Python block of the manual runs, every example runs, and generated pages are current."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import reference
from PIL import Image

from augbridge.backends import BACKENDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "augbridge").rglob("*.py"))
    if "    >>> " in path.read_text("utf-8")
]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, photo in enumerate(np.tile(reference.photos(), (4, 1, 1, 1))):
        name = f"{('cat', 'dog')[number % 2]}/{number}"
        for path, pixels in ((f"train/{name}.jpg", photo), (f"masks/{name}.png", photo[..., 0] // 128)):
            Path("data", path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(Path("data", path))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, project):
    namespace = {"__name__": "__main__"}
    # A page may register a backend, which later tests must not see.
    with patch.dict(BACKENDS):
        for number, block in enumerate(blocks(page), 1):
            exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name):
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []


def test_the_page_of_ops_is_current():
    script = runpy.run_path(ROOT / "scripts" / "ops_page.py")
    assert script["page"]() == (ROOT / "docs" / "ops.md").read_text("utf-8")


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    return runpy.run_path(ROOT / "examples" / name, run_name="__main__")


def test_the_classification_example(project, monkeypatch):
    example = run_example(monkeypatch, "classification.py", "data/train", "--epochs", "1")
    assert np.isfinite(example["model"].history.history["val_loss"]).all()


def test_the_segmentation_example(project, monkeypatch):
    example = run_example(monkeypatch, "segmentation.py", "--epochs", "3")
    predicted = example["model"].predict(example["images"][:32] / 255, verbose=0).argmax(axis=-1)
    assert (predicted == example["masks"][:32]).mean() > 0.97


def test_the_detection_example(project, monkeypatch):
    example = run_example(monkeypatch, "detection.py")
    assert sum(map(len, example["batch"]["boxes"])) > 8
    assert Image.open("detection.png").size == (8 * 256, 256)

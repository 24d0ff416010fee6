"""The reports in Chromium: no error, no request, and the user's text stays text."""

import os
import shutil

import pytest
import reference
from PIL import Image
from playwright.sync_api import sync_playwright

import augbridge as ab
from augbridge.comparing.training.outcome import ArmResult, TrainingComparison

MARKUP = "<img src=x onerror=alert(1)> & $x^$ {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        # pip cannot install a browser. CI does, so there it is a failure.
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


def opened(browser, path, width):
    page, events = browser.new_page(viewport={"width": width, "height": 900}), []
    for name in ("console", "pageerror", "dialog", "request"):
        page.on(name, events.append)
    page.goto(path.as_uri())
    assert [getattr(event, "url", event) for event in events] == [path.as_uri()]
    assert page.evaluate(
        "document.images.length && [...document.images].every(image => image.naturalWidth > 0)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    def unchanged(image):
        return image

    unchanged.__name__ = MARKUP
    folder = tmp_path_factory.mktemp("images") / "<b>class"
    folder.mkdir()
    for number, photo in enumerate(reference.photos()):
        Image.fromarray(photo).save(folder / f"<i>{number}'&amp;.png")
    spec = ab.Spec([ab.Rotate(20), ab.Custom(unchanged), ab.Hue(30)])
    options = {"backends": ["cpu", "albumentations"], "adapters": "build", "seconds": 0, "draws": 64}
    return ab.compare(
        {MARKUP: spec}, folder.parent, pipelines={"<u>mine": lambda x: x}, size=(48, 64), **options
    )


@pytest.mark.parametrize("width", [1280, 390])
def test_the_comparison_report(browser, comparison, tmp_path, width):
    comparison.save(tmp_path / "report.html")
    page = opened(browser, tmp_path / "report.html", width)
    sections = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert sections == ["summary", "replay", "free", "draws", "speed", "code"]
    assert page.inner_text("h1") == f"{MARKUP}, side by side"
    assert f"Custom({MARKUP})" in page.inner_text("#summary")
    assert "Not what the spec says: <u>mine." in page.inner_text("#summary")
    assert "<b>class/<i>0'&amp;.png" in page.inner_text("#replay")
    assert not page.query_selector_all("b, i, u, script, [onerror]")


def test_the_report_in_a_notebook(browser, comparison, tmp_path):
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{comparison._repr_html_()}", "utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "cell.html").as_uri())
    assert page.frames[1].inner_text("h1") == f"{MARKUP}, side by side"


@pytest.mark.parametrize("width", [1280, 390])
def test_the_training_report(browser, tmp_path, width):
    def run(seed):
        return [{"loss": 1 / (n + seed), "val_loss": 2 / n, "seconds": 1.0} for n in (1, 2, 3)]

    arms = [ArmResult(name, "cpu", ab.presets.mnist, {0: run(0), 1: run(1)}) for name in ("plain", MARKUP)]
    TrainingComparison(arms, "a machine", "some versions").save(tmp_path / "report.html")
    page = opened(browser, tmp_path / "report.html", width)
    assert MARKUP in page.inner_text("table")
    assert not page.query_selector_all("[onerror]")

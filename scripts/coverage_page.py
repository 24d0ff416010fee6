"""Writes docs/coverage.md: what `from_native` makes of every stock step. Run it with KerasCV installed."""

import warnings
from pathlib import Path

import stock_steps

import augbridge as ab
from augbridge.ops.base import REGISTRY

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
TITLES = {"albumentations": "Albumentations 2.0.8", "keras": "Keras 3.15", "keras_cv": "KerasCV 0.9.0"}
ORDER = ("keras", "keras_cv", "albumentations")

# For the steps that have no import rule: the op with the same purpose, and how the step differs from it.
NEAREST = {
    "keras": {
        "AugMix": ("AugMix", "it picks from other ops, once a batch"),
        "ContrastLimitedAdaptiveHistogramEqualization": ("CLAHE", "it equalises each channel, not the luma"),
        "CutMix": ("CutMix", "its box stays inside the image, and it draws alpha once a batch"),
        "GaussianNoise": ("GaussianNoise", "it does not clip"),
        "MaxNumBoundingBoxes": (
            "",
            "it changes no image; augbridge pads boxes itself, and gives `box_valid`",
        ),
        "RandAugment": ("RandAugment", "it picks from other ops, once a batch, in one direction"),
        "RandomElasticTransform": ("Elastic", "it smooths noise instead of moving a grid"),
        "RandomPerspective": ("Perspective", "it has its own way to draw the corners"),
    },
    "keras_cv": {
        "AugMix": ("AugMix", "its ops have other limits"),
        "FourierMix": (
            "",
            "its mask takes a Fourier transform and a sort for each image, which no engine fuses",
        ),
        "GridMask": ("GridMask", "it chooses its own period"),
        "JitteredResize": ("ScaleJitter", "it pads with zeros on the right and at the bottom"),
        "Mosaic": ("Mosaic", "it crops each tile instead of resizing"),
        "RandAugment": ("RandAugment", "it picks from other ops, with no rotation"),
        "RandomAspectRatio": ("RandomHeight RandomWidth", "it gives each image a size of its own"),
        "RandomCutout": ("Cutout", "its box may hang over the edge"),
        "RandomGaussianBlur": ("GaussianBlur", "it darkens the rim"),
    },
    "albumentations": {
        "ElasticTransform": ("Elastic", "it smooths noise instead of moving a grid"),
        "Erasing": ("RandomErasing", "it draws the aspect uniformly"),
        "GridDistortion": ("GridDistortion", "it draws the size of each cell, not the place of each line"),
        "GridDropout": ("GridMask", "its lattice is upright, with a period of its own"),
        "HueSaturationValue": ("Hue Saturation", "it adds to saturation and value instead of scaling them"),
        "MotionBlur": ("MotionBlur", "its lines have odd lengths and jagged edges"),
        "Perspective": ("Perspective", "its corners move inwards only, by a normal distribution"),
    },
}
# For the steps whose rule gives no op at the table's arguments, even with `intent`.
WITH_OTHER_ARGUMENTS = {
    "keras": {"RandomErasing": "Cutout RandomErasing", "RandomGaussianBlur": "GaussianBlur"},
    "keras_cv": {},
    "albumentations": {"AutoContrast": "AutoContrast", "Sharpen": "Sharpness"},
}
OPENING = """\
# Coverage

What `ab.from_native` makes of each image step that the libraries ship, at usual arguments, on {}x{} RGB
images. Other arguments can change the outcome, and `ab.audit` tells you about yours.

A step becomes ops where they match its distribution. Otherwise it stays as `Native` and runs in Python; the
table then gives the reason, and the op with the same purpose.
`python scripts/coverage_page.py` writes this page.
"""
CLOSING = """
Albumentations' 3D transforms and KerasCV's point-cloud layers take no images, so they are refused.
`A.ToTensorV2` only changes the layout: `from_native` leaves it to you, with a warning.
"""


def _names(names):
    assert set(names) <= REGISTRY.keys(), names
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _row(library, name, step):
    options = {"image_size": stock_steps.SIZE, "value_range": stock_steps.value_range_for(name)}
    [entry], meant = ab.audit(step, **options).entries, ab.from_native(step, intent=True, **options)
    if not entry.reason:
        return True, _names([type(op).__name__ for op in entry.ops]) or "nothing", "", ""
    nearest, reason = NEAREST[library].get(name) or (
        WITH_OTHER_ARGUMENTS[library].get(name, ""),
        entry.reason,
    )
    nearest = nearest.split() or [type(op).__name__ for op in meant.ops if not isinstance(op, ab.Native)]
    assert nearest or name in NEAREST[library] or library == "albumentations", (
        f"{name} needs an op or a reason"
    )
    return False, "`Native`", _names(nearest) or "none", f"{reason[0].upper()}{reason[1:]}."


def render():
    with warnings.catch_warnings(action="ignore"):
        steps = {library: getattr(stock_steps, library)() for library in ORDER}
        rows = {
            library: {name: _row(library, name, step) for name, step in steps[library].items()}
            for library in ORDER
        }
    lines = [
        OPENING.format(*stock_steps.SIZE),
        "| Library | Steps | As ops | As `Native` |",
        "|---|---|---|---|",
    ]
    for library, found in rows.items():
        count = sum(row[0] for row in found.values())
        lines.append(f"| {TITLES[library]} | {len(found)} | {count} | {len(found) - count} |")
    lines.append(CLOSING.rstrip())
    for library, found in rows.items():
        plain = [name for name, row in found.items() if library == "albumentations" and row[2] == "none"]
        lines += [
            "",
            f"## {TITLES[library]}",
            "",
            "| Step | Becomes | Equivalent op | Why it stays `Native` |",
        ]
        lines.append("|---|---|---|---|")
        lines += [f"| `{name}` | {' | '.join(row[1:])} |" for name, row in found.items() if name not in plain]
        if plain:
            lines += ["", f"These have no op, and run as `Native`: {', '.join(f'`{n}`' for n in plain)}."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())

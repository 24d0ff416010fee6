"""Writes docs/ops.md and its gallery from the ops' docstrings and the translation rules."""

import inspect
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import augbridge as ab
from augbridge.backends import BACKENDS
from augbridge.comparing.pictures import Levels, draw
from augbridge.comparing.specimens import take_specimens
from augbridge.core.records import parameters
from augbridge.ops.examples import examples

DOCS = Path(__file__).parents[1] / "docs"
SIZE = (48, 48)
LENGTHS = ("height", "width", "size", "pixels")
INTRODUCTION = """\
# Ops

<!-- Written by scripts/ops_page.py. -->

Every op takes `p`. A pair is a uniform range; see [what a spec means](spec.md).

![What each op does to a photo](gallery.jpg)

The examples are for images of 48x64 pixels, and their sizes are four times as large in these pictures.
Each picture is scaled to fit its cell. [Photo credits](../augbridge/comparing/photos/CREDITS.md).

## Support

The verdict of `ab.explain` for each op's example below, at its default `p`, on square RGB images.
Other parameters, neighbours and shapes can have [other verdicts](backends.md).

- **native**: stock objects, or the engine itself.
- **bridged**: our draws, on the library's kernel. With a star, on our kernel.
- **no export**: the library's extension point cannot hold the op, so `ab.export` refuses it. `ab.build`,
  the flows and `ab.map_dataset` still run it on that backend.
"""


def family(op):
    """The words before the colon in the docstring of the op's file."""
    return inspect.getmodule(type(op)).__doc__.partition(":")[0]


def by_family():
    return sorted(examples(), key=lambda op: (family(op), type(op).__name__))


def enlarged(op, times):
    """The example for larger images."""
    sizes = {name: value for name, value in op.arguments().items() if name in LENGTHS and type(value) is int}
    return op.replace(**{name: value * times for name, value in sizes.items()})


def verdict(op, backend):
    spec, size = ab.Spec([op.replace(p=type(op).p)]), SIZE
    if isinstance(op, ab.ZCAWhiten):
        spec, size = spec.fit(np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3)), (2, 2)
    [row] = ab.explain(spec, backend, image_size=(*size, 3)).rows
    return "no export" if row.verdict == "unsupported" else row.verdict + "\\*" * row.on_our_kernel


def signature(kind):
    def written(entry):
        given = inspect.signature(kind.__init__).parameters[entry.name].default
        if entry.name == "ops":
            return "*ops"
        return entry.name if given is inspect.Parameter.empty else f"{entry.name}={given!r}"

    return f"{kind.__name__}({', '.join(map(written, parameters(kind)))})"


def page():
    ops = by_family()
    lines = [INTRODUCTION, f"| Op | {' | '.join(BACKENDS)} |", "|---" * (len(BACKENDS) + 1) + "|"]
    for op in ops:
        name = type(op).__name__
        lines.append(
            f"| [{name}](#{name.lower()}) | {' | '.join(verdict(op, backend) for backend in BACKENDS)} |"
        )
    for title, members in groupby(ops, family):
        lines += ["", f"## {title}"]
        for op in members:
            text = inspect.getdoc(type(op)).partition(">>>")[0].strip()
            lines += [
                "",
                f"### {type(op).__name__}",
                "",
                f"`{signature(type(op))}`",
                "",
                text,
                "",
                f"Example: `{op!r}`",
            ]
    return "\n".join(lines) + "\n"


def gallery(across=10, side=128):
    """Each example with `p=1`, in one of its stronger draws."""
    wide = take_specimens(None, ab.Spec(), 4, (200, 260)).images
    cells = [("input", draw({"images": wide[1]}, Levels(0, 255)))]
    for op in (enlarged(op, 4) for op in by_family() if not ab.Spec([op]).normalizes):
        augment = ab.build(ab.Spec([op.replace(p=1)], fill="constant"), seed=0)
        results = [augment({"images": wide})["images"][1] for _ in range(12)]
        if results[0].shape == results[1].shape == wide[1].shape:
            results.sort(key=lambda result: np.abs(result - np.float32(wide[1])).mean())
        cells.append((type(op).__name__, draw({"images": results[9]}, Levels(0, 255))))
    sheet = Image.new("RGB", (across * (side + 6), -(-len(cells) // across) * (side + 24)), "white")
    for number, (name, cell) in enumerate(cells):
        x, y = number % across * (side + 6), number // across * (side + 24)
        cell.thumbnail((side, side))
        sheet.paste(cell, (x + (side - cell.width) // 2, y + (side - cell.height) // 2))
        ImageDraw.Draw(sheet).text(
            (x + side // 2, y + side + 2), name, "black", ImageFont.load_default(12), "ma"
        )
    return sheet


if __name__ == "__main__":
    (DOCS / "ops.md").write_text(page(), "utf-8")
    gallery().save(DOCS / "gallery.jpg", quality=85)

"""Writes docs/ops.md and its gallery from the ops' docstrings and the translation rules."""

import ast
import doctest
import inspect
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import augbridge as ab
from augbridge.backends import BACKENDS
from augbridge.comparing.pictures import Levels, draw
from augbridge.comparing.samples import take_sample
from augbridge.core.records import parameters
from augbridge.ops.base import REGISTRY

DOCS = Path(__file__).parents[1] / "docs"
FAMILIES = {
    "geometry": "Geometry",
    "distortion": "Geometry",
    "sizing": "Size",
    "letterbox": "Size",
    "colour": "Colour",
    "tone": "Colour",
    "filters": "Filters",
    "erasing": "Erasing",
    "choice": "Choice and policies",
    "policies": "Choice and policies",
    "mixing": "Mixing",
    "normalization": "Normalisation",
}
SIZE = (240, 240)
INTRODUCTION = """\
# Ops

<!-- Written by scripts/ops_page.py. -->

Every op takes `p`. A pair is a uniform range; see [what a spec means](spec.md).

![What each op does to a photo](gallery.jpg)

Each picture is scaled to fit its cell. [Photo credits](../augbridge/comparing/photos/CREDITS.md).

## Support

The verdict of `ab.explain` for each op's example below, at its default `p`, on square RGB images.
Other parameters, neighbours and shapes can have [other verdicts](backends.md).

- **native**: stock objects, or the engine itself.
- **bridged**: our draws, on the library's kernel. With a star, on our kernel.
- **no export**: the library's extension point cannot hold the op, so `ab.export` refuses it. `ab.build`,
  the flows and `ab.map_dataset` still run it on that backend.
"""


def family(kind):
    return FAMILIES[kind.__module__.rpartition(".")[2]]


def examples():
    """The op in each docstring's example, by family."""
    kinds = [
        kind
        for kind in REGISTRY.values()
        if kind.__module__ in {f"augbridge.ops.{name}" for name in FAMILIES}
    ]
    order = list(FAMILIES.values())
    return [
        example(kind) for kind in sorted(kinds, key=lambda kind: (order.index(family(kind)), kind.__name__))
    ]


def example(kind):
    source = doctest.DocTestParser().get_examples(kind.__doc__)[-1].source
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    made = next(ast.unparse(node) for node in calls if ast.unparse(node.func) == kind.__name__)
    return eval(made, vars(ab) | {"ab": ab})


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
    ops = examples()
    lines = [INTRODUCTION, f"| Op | {' | '.join(BACKENDS)} |", "|---" * (len(BACKENDS) + 1) + "|"]
    for op in ops:
        name = type(op).__name__
        lines.append(
            f"| [{name}](#{name.lower()}) | {' | '.join(verdict(op, backend) for backend in BACKENDS)} |"
        )
    for title, members in groupby(ops, lambda op: family(type(op))):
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
    wide = take_sample(None, ab.Spec(), 4, (200, 260)).images
    cells = [("input", draw({"images": wide[1]}, Levels(0, 255)))]
    for op in (op for op in examples() if family(type(op)) != "Normalisation"):
        photos = wide[:, :, 30:-30] if isinstance(op, ab.Rotate90) else wide
        augment = ab.build(ab.Spec([op.replace(p=1)], fill="constant"), seed=0)
        results = [augment({"images": photos})["images"][1] for _ in range(12)]
        if results[0].shape == results[1].shape == photos[1].shape:
            results.sort(key=lambda result: np.abs(result - np.float32(photos[1])).mean())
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

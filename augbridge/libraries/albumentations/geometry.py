"""Flips, turns and warps, to and from Albumentations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, is_pinned, scaled, tidy
from augbridge.libraries.albumentations.tables import (
    EXPORTS,
    IMPORTS,
    INTERPOLATIONS,
    WARPING,
    border,
    transform,
)
from augbridge.libraries.calls import Name
from augbridge.libraries.matches import (
    MAX_DISTANCE,
    Arguments,
    Match,
    affine_arguments,
    mapped,
    nothing,
    reach,
    stock,
    zoom_as,
)
from augbridge.libraries.reader import as_one_warp
from augbridge.ops import Op
from augbridge.ops.geometry import Resampling

if TYPE_CHECKING:
    from augbridge.libraries.albumentations.reader import TransformReader


Axes = dict[str, Pair]
_AFFINE_ORDER = (ops.Zoom, ops.Rotate, ops.Shear, ops.Shift)

IMPORTS.fixed("NoOp", made=[])
IMPORTS.fixed("HorizontalFlip", "TimeReverse", made=[ops.HorizontalFlip(p=1)])
IMPORTS.fixed("VerticalFlip", made=[ops.VerticalFlip(p=1)])
IMPORTS.fixed("Transpose", made=[ops.Transpose(p=1)])
IMPORTS.fixed("RandomRotate90", made=[ops.Rotate90()])
IMPORTS.fixed("D4", "SquareSymmetry", made=[ops.Rotate90(), ops.HorizontalFlip()])


@EXPORTS.of(ops.Rotate90)
def _rotate90(op: ops.Rotate90, frame: Frame) -> Match:
    fewest, most = bounds(op.turns)
    if most - fewest != 3:
        return nothing("it draws all four turns")
    return stock(transform("RandomRotate90", op))


@EXPORTS.of(*_AFFINE_ORDER, ops.Affine)
def _affine(op: Resampling, frame: Frame) -> Match:
    children = op.ops if isinstance(op, ops.Affine) else (op.replace(p=1),)
    if not (found := affine_arguments(children, frame, _AFFINE_ORDER, _affine_arguments)):
        return nothing("A.Affine holds one each of zoom, rotation, shear and shift")
    (arguments, match), sampling = found, op.sampling(frame)
    interpolation = Name(f"cv2.{INTERPOLATIONS[sampling.interpolation]}")
    match += stock(transform("Affine", op, **arguments, interpolation=interpolation, **border(sampling)))
    return match.but(not _in_affine_order(children), "it zooms, rotates, shears and shifts, in that order")


def _in_affine_order(children: tuple[Op, ...]) -> bool:
    ranks = [_AFFINE_ORDER.index(type(child)) for child in children]
    # An even zoom commutes with everything but a shift.
    even = any(isinstance(child, ops.Zoom) and not child.per_axis for child in children)
    rest = [rank for rank in ranks if rank or not even]
    return rest == sorted(rest) and (3 not in ranks or ranks[-1] == 3)


def _affine_arguments(op: Op, frame: Frame) -> Arguments:
    if isinstance(op, ops.Zoom):
        scale, drawing = zoom_as(op, "scale")
        return {"scale": scale, "keep_ratio": not op.per_axis}, drawing
    if isinstance(op, ops.Rotate):
        return {"rotate": op.degrees}, stock()
    if isinstance(op, ops.Shear):
        return {"shear": {"x": op.x, "y": op.y}}, stock()
    assert isinstance(op, ops.Shift)
    return _shift_arguments(bounds(op.x), bounds(op.y), frame)


def _shift_arguments(x: Pair, y: Pair, frame: Frame) -> Arguments:
    shares = {"translate_percent": {"x": x, "y": y}}
    if not frame.has_size:
        return shares, stock().noting("it shifts by whole pixels")
    across, down = mapped(x, lambda v: tidy(v * frame.width)), mapped(y, lambda v: tidy(v * frame.height))
    if is_pinned(x) and is_pinned(y) and not (across[0] % 1 or down[0] % 1):
        return {"translate_px": {"x": mapped(across, int), "y": mapped(down, int)}}, stock()
    coarse = any(high - low < 1 / MAX_DISTANCE if low < high else low % 1 for low, high in (across, down))
    match = stock().noting("it shifts by whole pixels")
    return shares, match.but(coarse, "its whole-pixel shifts are too coarse for this range at this size")


@IMPORTS.of("Rotate", also=WARPING)
def _read_rotate(reader: TransformReader, limit: Pair, crop_border: bool) -> list[Op]:
    reader.differs(crop_border, "it crops to the largest upright window")
    return [ops.Rotate(scaled(limit), **reader.warping())]


@IMPORTS.of("Affine", also=WARPING)
def _read_affine(
    reader: TransformReader, scale: Axes, translate_percent: Axes, translate_px: Axes, rotate: Pair,
    shear: Axes, fit_output: bool, keep_ratio: bool, balanced_scale: bool,
) -> list[Op]:  # fmt: skip
    reader.differs(fit_output, "it grows the image to fit")
    low, high = zoom = scaled(scale["x"])
    reader.differs(zoom != scaled(scale["y"]), "width and height zoom by different ranges")
    if balanced_scale:
        zoom = min(low, 1.0), max(high, 1.0)
        lopsided = low < 1 < high and abs((1 - low) / (high - low) - 0.5) > MAX_DISTANCE
        reader.differs(lopsided, "it enlarges and shrinks equally often, over unequal ranges")
    left_out = unnamed_axes(shear) if reader.intent else []
    slant = ops.Shear(*((0.0, 0.0) if axis in left_out else scaled(shear[axis]) for axis in "xy"))
    per_axis = not keep_ratio and zoom[0] != zoom[1]
    parts: list[Op] = [] if zoom == (1, 1) else [ops.Zoom(zoom, per_axis=per_axis)]
    parts += [ops.Rotate(scaled(rotate))] if any(rotate) else []
    parts += [op for op in (slant, _shift(reader, translate_percent, translate_px)) if op.arguments()]
    return as_one_warp(parts, reader.warping())


def unnamed_axes(shear: Axes) -> list[str]:
    """The axis that a dict of shears left out. It gets a shear of 1 degree."""
    return [axis for axis in "xy" if tuple(shear[axis]) == (1, 1) and shear["x"] != shear["y"]]


def _shift(reader: TransformReader, shares: Axes, pixels: Axes) -> Op:
    if not any(any(span) for span in (pixels or shares or {}).values()):
        return ops.Shift()
    if not pixels and (reader.intent or not reader.frame.has_size):
        return ops.Shift(scaled(shares["x"]), scaled(shares["y"]))
    sides, spans = dict(zip("yx", reader.size("it shifts by pixels"), strict=True)), []
    for axis in "xy":
        low, high = scaled(pixels[axis]) if pixels else scaled(shares[axis], sides[axis])
        reader.defect(0 < high - low < 1 / MAX_DISTANCE, "it picks among a few whole-pixel shifts")
        spans.append(scaled((low, high) if low < high else (int(low), int(low)), 1 / sides[axis]))
    return ops.Shift(*spans)


@EXPORTS.of(ops.Perspective)
def _perspective(op: ops.Perspective, frame: Frame) -> Match:
    made = transform("Perspective", op, scale=(0.0, reach(op.shift)), **border(op.sampling(frame)))
    return stock(made).but(True, "its corners move inwards only, by a normal distribution")


@EXPORTS.of(ops.Elastic)
def _elastic(op: ops.Elastic, frame: Frame) -> Match:
    cell = (min(frame.size) if frame.has_size else 224) / op.cells
    strength = {"alpha": reach(op.shift) * cell, "sigma": max(cell / 2, 1.0)}
    made = transform("ElasticTransform", op, **strength, **border(op.sampling(frame)))
    return stock(made).but(True, "it smooths noise instead of moving a grid")


@EXPORTS.of(ops.GridDistortion)
def _grid_distortion(op: ops.GridDistortion, frame: Frame) -> Match:
    grid = {"num_steps": op.cells, "distort_limit": op.shift}
    made = transform("GridDistortion", op, **grid, **border(op.sampling(frame)))
    return stock(made).but(True, "it draws the size of each cell, not the place of each line")

"""Ops as ImageDataGenerator's arguments."""

import math
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds, is_pinned
from augbridge.libraries.calls import call
from augbridge.libraries.matches import (
    Arguments,
    ExportRules,
    Match,
    affine_arguments,
    is_symmetric,
    mapped,
    nothing,
    reach,
    stock,
    zoom_as,
)
from augbridge.ops.geometry import Resampling

EXPORTS = ExportRules()
# The generator hands these to SciPy, whose plain "constant" and "wrap" mean something else.
FILL_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}
ORDERS = {"nearest": 0, "bilinear": 1}
_AFFINE_ORDER = (ops.Rotate, ops.Shift, ops.Shear, ops.Zoom)
UNSEEN_PIXELS = 0.1


def _arguments(**arguments: Any) -> Match:
    return stock(call("ImageDataGenerator", **arguments))


@EXPORTS.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: ops.Op, frame: Frame) -> Match:
    name = "horizontal_flip" if isinstance(op, ops.HorizontalFlip) else "vertical_flip"
    return _arguments(**{name: True}).but(op.p != 0.5, "it flips half of the images")


@EXPORTS.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Affine)
def _affine(op: Resampling, frame: Frame) -> Match:
    children = op.ops if isinstance(op, ops.Affine) else (op,)
    kinds = [type(child) for child in children]
    found = frame.has_size and affine_arguments(children, frame, _AFFINE_ORDER, _affine_arguments)
    if not found:
        return nothing("its warp holds one each of rotation, shift, shear and zoom, on images of one size")
    (arguments, differences), sampling = found, op.sampling(frame)
    match = stock().always_applied(op) + differences
    match += _arguments(
        **arguments,
        fill_mode=FILL_MODES[sampling.fill],
        cval=sampling.fill_value if sampling.fill == "constant" else None,
        interpolation_order=0 if sampling.interpolation == "nearest" else None,
    )
    off_centre = frame.height != frame.width and kinds != [ops.Shift]
    match = match.but(off_centre, "it pivots off the centre of images that are not square")
    in_order = kinds == sorted(kinds, key=_AFFINE_ORDER.index)
    return match.but(not in_order, "it rotates, shifts, shears and zooms, in that order")


def _affine_arguments(op: ops.Op, frame: Frame) -> Arguments:
    def both_ways(*spans: Any) -> Match:
        return stock().but(not all(map(is_symmetric, spans)), "its ranges are symmetric")

    if isinstance(op, ops.Rotate):
        return {"rotation_range": reach(op.degrees)}, both_ways(op.degrees)
    if isinstance(op, ops.Shift):
        shifts = {
            "height_shift_range": _shift(reach(op.x) * frame.width, frame.height),
            "width_shift_range": _shift(reach(op.y) * frame.height, frame.width),
        }
        return shifts, both_ways(op.x, op.y).noting("its two shift arguments move each other's axis")
    if isinstance(op, ops.Shear):
        angle = math.radians(reach(op.x))
        stretch = (1 - math.cos(angle)) * frame.height / 2
        match = both_ways(op.x).but(stretch > UNSEEN_PIXELS, "its shear also stretches the height")
        return {"shear_range": reach(op.x)}, match.but(reach(op.y), "it shears along x alone")
    assert isinstance(op, ops.Zoom)
    view, match = zoom_as(op, "view")
    even = not (op.per_axis or is_pinned(view))
    return {"zoom_range": view}, match.but(even, "it zooms each axis separately")


def _shift(pixels: float, side: int) -> float:
    """The generator reads a number below 1 as a share of `side`, and any other as pixels."""
    return pixels / side if pixels < side - 1e-6 else float(side if pixels < side else pixels)


@EXPORTS.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    if frame.value_range != (0, 255) or frame.channels not in (None, 1, 3):
        return nothing("its brightness takes RGB or grey images of 0..255")
    gain = bounds(op.gain) if op.gain else mapped(op.offset, lambda offset: max(1 + 2 * offset, 0.0))
    match = _arguments(brightness_range=gain).always_applied(op)
    return match.but(op.offset, "it multiplies instead of adding an offset")


@EXPORTS.of(ops.Rescale)
def _rescale(op: ops.Rescale, frame: Frame) -> Match:
    return nothing("its rescale has no offset") if op.offset else _arguments(rescale=op.scale)


@EXPORTS.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    return _arguments(samplewise_center=True, samplewise_std_normalization=True)


@EXPORTS.of(ops.Normalize, ops.ZCAWhiten)
def _fitted(op: ops.Op, frame: Frame) -> Match:
    name = "zca_whitening" if isinstance(op, ops.ZCAWhiten) else "featurewise_std_normalization"
    match = _arguments(featurewise_center=True, **{name: True})
    return match.but(True, "it takes its statistics from generator.fit(images), not from the spec")

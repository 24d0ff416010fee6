"""Resizes, crops and padding, to and from Albumentations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from augbridge import ops
from augbridge.core.arrays import NUMPY
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair
from augbridge.libraries.albumentations.tables import BORDER, EXPORTS, IMPORTS, RESIZING, border, transform
from augbridge.libraries.calls import Name
from augbridge.libraries.matches import Match, anywhere, stock
from augbridge.ops import Op

if TYPE_CHECKING:
    from augbridge.libraries.albumentations.reader import TransformReader


_PAD_POSITIONS: dict[tuple[Any, Any], str] = {
    (None, None): "center",
    ((0, 1), (0, 1)): "random",
    ((0, 0), (0, 0)): "top_left",
    ((1, 1), (0, 0)): "top_right",
    ((0, 0), (1, 1)): "bottom_left",
    ((1, 1), (1, 1)): "bottom_right",
}


def _interpolation(op: Any, frame: Frame) -> Name | None:
    if getattr(op, "antialias", False):
        return Name("cv2.INTER_AREA")
    # Plain INTER_NEAREST is half a pixel off in a resize.
    return Name("cv2.INTER_NEAREST_EXACT") if op.sampling(frame).interpolation == "nearest" else None


def _resized(op: Any, frame: Frame, name: str, **arguments: Any) -> Match:
    match = stock(transform(name, op, **arguments, interpolation=_interpolation(op, frame)))
    smooths = getattr(op, "antialias", False)
    match = match.but(smooths, "it averages areas, which is sharper than the spec's filter")
    nearest = op.sampling(frame).interpolation == "nearest"
    return match.but(nearest, "halfway between two pixels, its rounding picks either")


@EXPORTS.of(ops.Resize)
def _resize(op: ops.Resize, frame: Frame) -> Match:
    match = _resized(op, frame, "Resize", height=op.height, width=op.width)
    if not op.crop:
        return match
    if frame.has_size:
        box = op.central_box(NUMPY, frame)
        return stock(transform("CenterCrop", op, height=int(box.height), width=int(box.width))) + match
    window = {"size": (op.height, op.width), "scale": (1.0, 1.0), "ratio": (op.width / op.height,) * 2}
    match = stock().but(True, "without image_size its window can be a pixel off")
    return match + _resized(op, frame, "RandomResizedCrop", **window)


@IMPORTS.of("Resize", also=RESIZING)
def _read_resize(reader: TransformReader, height: int, width: int) -> list[Op]:
    return [ops.Resize(height, width, **reader.resizing())]


@EXPORTS.of(ops.ResizeLongest, ops.ResizeShortest)
def _one_side(op: ops.ResizeLongest | ops.ResizeShortest, frame: Frame) -> Match:
    name = "LongestMaxSize" if isinstance(op, ops.ResizeLongest) else "SmallestMaxSize"
    return _resized(op, frame, name, max_size=op.size)


@IMPORTS.of("LongestMaxSize", "SmallestMaxSize", also=RESIZING)
def _read_one_side(reader: TransformReader, max_size: Any, max_size_hw: Any) -> list[Op]:
    sampling, longest = reader.resizing(), type(reader.step).__name__ == "LongestMaxSize"
    sizes = set(np.ravel(max_size or max_size_hw).tolist())
    if len(sizes) > 1:
        reader.differs(max_size, "it picks among several sizes")
        size = reader.size("height and width have their own limits")
        factors = [limit / side for limit, side in zip(max_size_hw, size, strict=True) if limit]
        sizes = {max(1, round(max(size) * min(factors) if longest else min(size) * max(factors)))}
    return [(ops.ResizeLongest if longest else ops.ResizeShortest)(sizes.pop(), **sampling)]


@EXPORTS.of(ops.CenterCrop, ops.RandomCrop)
def _crop(op: ops.CenterCrop | ops.RandomCrop, frame: Frame) -> Match:
    match = stock(transform(type(op).__name__, op, height=op.height, width=op.width))
    return match.but(isinstance(op, ops.RandomCrop) and not anywhere(op), "it puts the window anywhere")


@IMPORTS.of("CenterCrop", "RandomCrop", also=BORDER)
def _read_crop(
    reader: TransformReader, height: int, width: int, pad_if_needed: bool, pad_position: str
) -> list[Op]:
    padding = _read_pad_if_needed(reader, height, width, None, None, pad_position) if pad_if_needed else []
    return [*padding, getattr(ops, type(reader.step).__name__)(height, width)]


@EXPORTS.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    window = {"size": (op.height, op.width), "scale": op.area, "ratio": op.aspect}
    match = _resized(op, frame, "RandomResizedCrop", **window)
    return match.but(not anywhere(op), "it puts the window anywhere")


@IMPORTS.of("RandomResizedCrop", also=RESIZING)
def _read_resized_crop(reader: TransformReader, size: tuple[int, int], scale: Pair, ratio: Pair) -> list[Op]:
    return [ops.RandomResizedCrop(*size, area=scale, aspect=ratio, **reader.resizing())]


@EXPORTS.of(ops.Pad)
def _pad(op: ops.Pad, frame: Frame) -> Match:
    return stock(transform("Pad", op, padding=op.pixels, **border(op.sampling(frame))))


@IMPORTS.of("Pad", also=BORDER)
def _read_pad(reader: TransformReader, padding: Any) -> list[Op]:
    return [ops.Pad(int(reader.only(padding, "it pads the sides unequally")), **reader.border())]


def _padded(op: ops.PadTo | ops.Letterbox, frame: Frame, position: str | None = None) -> Match:
    size = {"min_height": op.height, "min_width": op.width}
    return stock(transform("PadIfNeeded", op, **size, position=position, **border(op.sampling(frame))))


@EXPORTS.of(ops.PadTo)
def _pad_to(op: ops.PadTo, frame: Frame) -> Match:
    position = _PAD_POSITIONS.get((op.x, op.y))
    return _padded(op, frame, position).but(not position, "it pads evenly, at random or to a corner")


@EXPORTS.of(ops.Letterbox)
def _letterbox(op: ops.Letterbox, frame: Frame) -> Match:
    return _resized(op, frame, "LongestMaxSize", max_size_hw=(op.height, op.width)) + _padded(op, frame)


@IMPORTS.of("PadIfNeeded", also=BORDER)
def _read_pad_if_needed(
    reader: TransformReader, min_height: int, min_width: int, pad_height_divisor: int | None,
    pad_width_divisor: int | None, position: str,
) -> list[Op]:  # fmt: skip
    reader.differs(pad_height_divisor or pad_width_divisor, "it pads to a multiple")
    x, y = next(place for place, name in _PAD_POSITIONS.items() if name == position)
    return [ops.PadTo(min_height, min_width, x=x, y=y, **reader.border())]

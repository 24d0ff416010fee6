"""Flips, warps, resizes, crops and padding, to and from `keras.layers`."""

import math
from functools import partial, reduce
from operator import add
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.optional import require
from augbridge.core.ranges import tidy
from augbridge.libraries.keras.tables import EXPORTS, FILL_MODES, IMPORTS, either_way, layer
from augbridge.libraries.matches import ExportRules, Match, mapped, reach, stock, zoom_as
from augbridge.libraries.reader import Reader
from augbridge.ops import Op
from augbridge.ops.geometry import Resampling

SAMPLING = ("fill_mode", "fill_value", "interpolation")
_FILLS: dict[str, Any] = {theirs: ours for ours, theirs in FILL_MODES.items()} | {"wrap": "wrap"}
_NEAREST_FILLS = {
    "mirror": ("reflect", "its reflection repeats the edge pixel"),
    "wrap": ("wrap", "it does not blend across the seam of a wrap"),
}


def _warp(op: Resampling, frame: Frame, name: str, **factors: Any) -> Match:
    sampling = op.sampling(frame)
    mode, gap = _NEAREST_FILLS.get(sampling.fill) or (FILL_MODES[sampling.fill], "")
    value = sampling.fill_value if sampling.fill == "constant" else None
    warp = layer(name, **factors, fill_mode=mode, fill_value=value, interpolation=sampling.interpolation)
    return stock(warp).but(gap, gap).always_applied(op)


def _sampling(reader: Reader) -> dict[str, Any]:
    mode, value, interpolation = (reader.arguments[name] for name in SAMPLING)
    reader.defect(mode == "wrap", _NEAREST_FILLS["wrap"][1])
    value = value if mode == "constant" else None
    return {"fill": _FILLS[mode], "fill_value": value, "interpolation": interpolation}


def flip_mode(op: Op) -> str:
    return "horizontal" if isinstance(op, ops.HorizontalFlip) else "vertical"


@EXPORTS.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: Op, frame: Frame) -> Match:
    return stock(layer("RandomFlip", mode=flip_mode(op))).but(op.p != 0.5, "it flips half of the images")


@IMPORTS.of("RandomFlip")
def _read_flip(reader: Reader, mode: str) -> list[Op]:
    if mode == "horizontal_and_vertical":
        return [ops.HorizontalFlip(), ops.VerticalFlip()] if reader.intent else [ops.Rotate90(2, p=0.5)]
    return [flip for flip in (ops.HorizontalFlip(), ops.VerticalFlip()) if flip_mode(flip) == mode]


@EXPORTS.of(ops.Rotate)
def _rotate(op: ops.Rotate, frame: Frame) -> Match:
    return _warp(op, frame, "RandomRotation", factor=mapped(op.degrees, lambda degrees: degrees / 360))


@IMPORTS.of("RandomRotation", also=SAMPLING)
def read_rotation(reader: Reader, factor: Any) -> list[Op]:
    low, high = degrees = either_way(factor, 360)
    turns = (high - low) / 360
    # Many turns cover the circle evenly, except for the part of a turn that is left over.
    if max(-low, high) > 360 and turns >= 1 and (turns % 1) * (1 - turns % 1) / turns < 0.01:
        degrees = -180.0, 180.0
    return [ops.Rotate(degrees, **_sampling(reader))]


@EXPORTS.of(ops.Shift)
def _shift(op: ops.Shift, frame: Frame) -> Match:
    return _warp(op, frame, "RandomTranslation", height_factor=op.y, width_factor=op.x)


@IMPORTS.of("RandomTranslation", also=SAMPLING)
def _read_translation(reader: Reader, height_factor: Any, width_factor: Any) -> list[Op]:
    return [ops.Shift(either_way(width_factor), either_way(height_factor), **_sampling(reader))]


@EXPORTS.of(ops.Zoom)
def _zoom(op: ops.Zoom, frame: Frame) -> Match:
    view, drawing = zoom_as(op, "view")
    factor = mapped(view, lambda share: min(share - 1, 1.0))
    match = _warp(op, frame, "RandomZoom", height_factor=factor, width_factor=factor if op.per_axis else None)
    return match.but(view[1] > 2, "it shrinks to half at most") + drawing


@IMPORTS.of("RandomZoom", also=SAMPLING)
def _read_zoom(reader: Reader, height_factor: Any, width_factor: Any) -> list[Op]:
    view, per_axis = either_way(height_factor, bias=1), width_factor is not None
    uneven = per_axis and either_way(width_factor, bias=1) != view
    reader.differs(uneven, "width and height zoom by different ranges")
    return [ops.Zoom(view=view, per_axis=per_axis, **_sampling(reader))]


@EXPORTS.of(ops.Shear)
def _shear(op: ops.Shear, frame: Frame) -> Match:
    x, y = ((0.0, min(math.tan(math.radians(reach(span))), 1.0)) for span in (op.x, op.y))
    match = _warp(op, frame, "RandomShear", x_factor=x, y_factor=y)
    return match.but(True, "it shears about a corner, with a random sign")


@IMPORTS.of("RandomShear", also=SAMPLING)
def _read_shear(reader: Reader, x_factor: Any, y_factor: Any) -> list[Op]:
    reader.defect(True, "it shears about the top left corner, so the picture drifts")
    slopes = [either_way(factor or 0) for factor in (x_factor, y_factor)]
    reader.differs(any(low > 0 for low, _ in slopes), "it leaves out the smallest slopes")
    x, y = (tidy(math.degrees(math.atan(high))) for _, high in slopes)
    return [ops.Shear(x, y, **_sampling(reader))]


def affine_by_layers(rules: ExportRules, op: ops.Affine, frame: Frame) -> Match:
    shared = {name: value for name, value in op.arguments().items() if name not in ("ops", "p")}
    children = [child.replace(**shared) if isinstance(child, Resampling) else child for child in op.ops]
    match = reduce(add, (rules.match(child, frame) for child in children)).always_applied(op)
    warps = sum(isinstance(child, Resampling) for child in children)
    return match.but(warps > 1, "each layer resamples and fills by itself")


EXPORTS[ops.Affine] = partial(affine_by_layers, EXPORTS)


@EXPORTS.of(ops.Perspective)
def _perspective(op: ops.Perspective, frame: Frame) -> Match:
    made = layer("RandomPerspective", factor=(op.p, op.p), scale=2 * reach(op.shift))
    return stock(made).but(True, "it has a constant fill alone, and its own way to draw the corners")


@EXPORTS.of(ops.Elastic)
def _elastic(op: ops.Elastic, frame: Frame) -> Match:
    made = layer("RandomElasticTransform", factor=(op.p, op.p), value_range=frame.value_range)
    return stock(made).but(True, "it smooths noise instead of moving a grid, with a strength of its own")


@EXPORTS.of(ops.Resize)
def _resize(op: ops.Resize, frame: Frame) -> Match:
    interpolation = op.sampling(frame).interpolation
    options = {"antialias": op.antialias or None, "crop_to_aspect_ratio": op.crop or None}
    match = stock(layer("Resizing", height=op.height, width=op.width, interpolation=interpolation, **options))
    return match.always_applied(op).but(interpolation == "nearest", "on torch it picks other nearest pixels")


@IMPORTS.of("Resizing")
def _read_resizing(
    reader: Reader, height: int, width: int, interpolation: str, crop_to_aspect_ratio: bool,
    pad_to_aspect_ratio: bool, fill_mode: str, fill_value: float, antialias: bool,
) -> list[Op]:  # fmt: skip
    reader.differs(interpolation not in ("bilinear", "nearest"), f"its interpolation is {interpolation}")
    nearest, on_torch = interpolation == "nearest", require("keras").backend.backend() == "torch"
    reader.defect(nearest and on_torch, "on torch its nearest pixels are half a pixel off")
    own: dict[str, Any] = {"interpolation": interpolation, "antialias": antialias and not nearest}
    if pad_to_aspect_ratio:
        reader.defect(True, "it pads before it resizes, and rounds the padding its own way")
        return [ops.Letterbox(height, width, fill=_FILLS[fill_mode], fill_value=fill_value, **own)]
    return [ops.Resize(height, width, crop=crop_to_aspect_ratio, **own)]


@EXPORTS.of(ops.Letterbox)
def _letterbox(op: ops.Letterbox, frame: Frame) -> Match:
    made = layer("Resizing", height=op.height, width=op.width, pad_to_aspect_ratio=True)
    return stock(made).but(True, "it pads with zeros before it resizes")


@EXPORTS.of(ops.CenterCrop)
def _center_crop(op: ops.CenterCrop, frame: Frame) -> Match:
    return stock(layer("CenterCrop", height=op.height, width=op.width)).always_applied(op)


@IMPORTS.of("CenterCrop")
def _read_center_crop(reader: Reader, height: int, width: int) -> list[Op]:
    if reader.frame.has_size and (reader.frame.height < height or reader.frame.width < width):
        return [ops.Resize(height, width, crop=True, interpolation="bilinear")]
    return [ops.CenterCrop(height, width)]


@EXPORTS.of(ops.RandomCrop)
def _random_crop(op: ops.RandomCrop, frame: Frame) -> Match:
    match = stock(layer("RandomCrop", height=op.height, width=op.width))
    return match.but(True, "it takes one window for a whole batch, and does not crop outside training")


@IMPORTS.of("RandomCrop")
def _read_random_crop(reader: Reader, height: int, width: int) -> list[Op]:
    if not reader.intent:
        rows, columns = reader.size("it is only random where both sides have room")
        reader.differs(rows <= height or columns <= width, "one side has no room, so it is not random")
    return [ops.RandomCrop(height, width)]


@EXPORTS.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    zoom = layer("RandomZoom", height_factor=mapped(op.area, lambda area: math.sqrt(max(area, 1e-4)) - 1))
    resize = layer("Resizing", height=op.height, width=op.width, crop_to_aspect_ratio=True)
    return stock(zoom, resize).but(True, "its window is always central, with one aspect")


@EXPORTS.of(ops.Pad)
def _pad(op: ops.Pad, frame: Frame) -> Match:
    sampling = op.sampling(frame)
    match = stock(layer("ZeroPadding2D", padding=op.pixels))
    match = match.but(sampling.fill != "constant" or sampling.fill_value, "it pads with zeros")
    return match.but(True, "it takes batches alone, and runs in tf.data only on TensorFlow")


@IMPORTS.of("ZeroPadding2D")
def _read_padding(reader: Reader, padding: Any) -> list[Op]:
    return [ops.Pad(int(reader.only(padding, "it pads the sides unequally")), fill="constant", fill_value=0)]

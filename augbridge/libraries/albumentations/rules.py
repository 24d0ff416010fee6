"""Ops as Albumentations transforms.

Albumentations reads uint8 as 0..255 and floats as 0..1. A 0..255 spec therefore runs on uint8 until it
normalises, and every other spec on float32.
"""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

from augbridge import ops
from augbridge.core.arrays import NUMPY
from augbridge.core.frame import Frame, Sampling
from augbridge.core.primitives import Hsv, Primitive
from augbridge.core.ranges import Pair, bounds, tidy
from augbridge.libraries.calls import Call, Name, call
from augbridge.libraries.matches import (
    MAX_DISTANCE,
    Match,
    Rules,
    anywhere,
    is_pinned,
    mapped,
    nothing,
    reach,
    stock,
    zoom_as,
)
from augbridge.libraries.native import Native, as_itself
from augbridge.libraries.source import calls_of, module
from augbridge.libraries.translation import Request, Translation, judge, per_image_only, resamples_in_place
from augbridge.ops.geometry import Resampling

RULES = Rules()
BORDERS = {
    "constant": "BORDER_CONSTANT",
    "edge": "BORDER_REPLICATE",
    "reflect": "BORDER_REFLECT",
    "mirror": "BORDER_REFLECT_101",
    "wrap": "BORDER_WRAP",
}
INTERPOLATIONS = {"bilinear": "INTER_LINEAR", "nearest": "INTER_NEAREST"}
PAD_POSITIONS: dict[tuple[Any, Any], str] = {
    (None, None): "center",
    ((0, 1), (0, 1)): "random",
    ((0, 0), (0, 0)): "top_left",
    ((1, 1), (0, 0)): "top_right",
    ((0, 0), (1, 1)): "bottom_left",
    ((1, 1), (1, 1)): "bottom_right",
}
_DROPS_TARGETS = "the stock class also drops the boxes and keypoints that it paints over"
# Up to this share of rim pixels, times the sharpening, photos stay within the error of a native op.
_UNSEEN_RIM = 0.2
_AFFINE_ORDER = (ops.Zoom, ops.Rotate, ops.Shear, ops.Shift)


def translate(request: Request) -> Translation:
    matches = ((step, RULES.match(step.op, step.before)) for step in request.steps)
    rows = tuple(judge(step, match, request, has_kernel, "Albumentations") for step, match in matches)
    rows = tuple(map(per_image_only, rows)) if request.standalone else rows
    dtype = "uint8" if request.spec.value_range == (0, 255) else "float32"
    return Translation("albumentations", request, rows, (f"Give it {dtype} images.",) * request.stock)


def source(translation: Translation) -> str:
    uses_opencv = any("cv2." in repr(row.calls) for row in translation.rows)
    return module(
        translation, "import albumentations as A" + "\nimport cv2" * uses_opencv, "A.Compose([", calls_of
    )


def has_kernel(primitive: Primitive, channels: int | None) -> bool:
    only_hue = isinstance(primitive, Hsv) and isinstance(primitive.saturation, float)
    return only_hue or resamples_in_place(primitive)


def _transform(name: str, op: ops.Op, /, **arguments: Any) -> Call:
    return call(f"A.{name}", **arguments, p=op.p)


def is_bytes(frame: Frame) -> bool:
    return frame.value_range == (0, 255) and not frame.normalized


def _colour(frame: Frame, *calls: Call) -> Match:
    usual = is_bytes(frame) or frame.value_range == (0, 1)
    return stock(*calls) if usual else nothing("its colour transforms clip floats to 0..1")


def _border(sampling: Sampling) -> dict[str, Any]:
    value = sampling.fill_value if sampling.fill == "constant" else None
    return {"border_mode": Name(f"cv2.{BORDERS[sampling.fill]}"), "fill": value}


def _resizing(op: Any, frame: Frame) -> Name | None:
    # Plain INTER_NEAREST is half a pixel off in a resize.
    return Name("cv2.INTER_NEAREST_EXACT") if op.sampling(frame).interpolation == "nearest" else None


def _as_filtered(match: Match, op: Any, frame: Frame) -> Match:
    match = match.but(
        getattr(op, "antialias", False), "it averages areas, which is sharper than the spec's filter"
    )
    return match.but(_resizing(op, frame), "halfway between two pixels, its rounding picks either")


@RULES.of(ops.HorizontalFlip, ops.VerticalFlip, ops.Transpose, ops.ChannelShuffle)
def _same_name(op: ops.Op, frame: Frame) -> Match:
    return stock(_transform(type(op).__name__, op))


@RULES.of(ops.Rotate90)
def _rotate90(op: ops.Rotate90, frame: Frame) -> Match:
    fewest, most = bounds(op.turns)
    return (
        stock(_transform("RandomRotate90", op)) if most - fewest == 3 else nothing("it draws all four turns")
    )


@RULES.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Affine)
def _affine(op: Resampling, frame: Frame) -> Match:
    children = op.ops if isinstance(op, ops.Affine) else (op.replace(p=1),)
    kinds = [type(child) for child in children]
    if not set(kinds) <= set(_AFFINE_ORDER) or len(set(kinds)) < len(kinds):
        return nothing("A.Affine holds one each of zoom, rotation, shear and shift")
    arguments: dict[str, Any] = {}
    match = stock()
    for child in children:
        more, differences = _affine_arguments(child, frame)
        arguments, match = arguments | more, (match + differences).always_applied(child)
    sampling = op.sampling(frame)
    interpolation = Name(f"cv2.{INTERPOLATIONS[sampling.interpolation]}")
    match += stock(_transform("Affine", op, **arguments, interpolation=interpolation, **_border(sampling)))
    return match.but(not _in_affine_order(children), "it zooms, rotates, shears and shifts, in that order")


def _in_affine_order(children: tuple[ops.Op, ...]) -> bool:
    ranks = [_AFFINE_ORDER.index(type(child)) for child in children]
    # An even zoom commutes with everything but a shift.
    even = any(isinstance(child, ops.Zoom) and not child.per_axis for child in children)
    rest = [rank for rank in ranks if rank or not even]
    return rest == sorted(rest) and (3 not in ranks or ranks[-1] == 3)


def _affine_arguments(op: ops.Op, frame: Frame) -> tuple[dict[str, Any], Match]:
    if isinstance(op, ops.Zoom):
        scale, drawing = zoom_as(op, "scale")
        return {"scale": scale, "keep_ratio": not op.per_axis}, drawing
    if isinstance(op, ops.Rotate):
        return {"rotate": op.degrees}, stock()
    if isinstance(op, ops.Shear):
        # An axis that is left out gets a shear of 1 degree.
        return {"shear": {"x": op.x, "y": op.y}}, stock()
    assert isinstance(op, ops.Shift)
    return _shift_arguments(bounds(op.x), bounds(op.y), frame)


def _shift_arguments(x: Pair, y: Pair, frame: Frame) -> tuple[dict[str, Any], Match]:
    shares = {"translate_percent": {"x": x, "y": y}}
    if not frame.has_size:
        return shares, stock().noting("it shifts by whole pixels")
    across, down = mapped(x, lambda v: tidy(v * frame.width)), mapped(y, lambda v: tidy(v * frame.height))
    if is_pinned(x) and is_pinned(y) and not (across[0] % 1 or down[0] % 1):
        return {"translate_px": {"x": mapped(across, int), "y": mapped(down, int)}}, stock()
    coarse = any(
        0 < high - low < 1 / MAX_DISTANCE or (low == high and low % 1) for low, high in (across, down)
    )
    match = stock().noting("it shifts by whole pixels")
    return shares, match.but(coarse, "its whole-pixel shifts are too coarse for this range at this size")


@RULES.of(ops.Resize)
def _resize(op: ops.Resize, frame: Frame) -> Match:
    interpolation = Name("cv2.INTER_AREA") if op.antialias else _resizing(op, frame)
    match = stock(_transform("Resize", op, height=op.height, width=op.width, interpolation=interpolation))
    if op.crop and frame.has_size:
        box = op.central_box(NUMPY, frame)
        match = stock(_transform("CenterCrop", op, height=int(box.height), width=int(box.width))) + match
    elif op.crop:
        fixed = {"scale": (1.0, 1.0), "ratio": (op.width / op.height,) * 2, "interpolation": interpolation}
        match = stock(_transform("RandomResizedCrop", op, size=(op.height, op.width), **fixed))
        match = match.but(True, "without image_size its window can be a pixel off")
    return _as_filtered(match, op, frame)


@RULES.of(ops.CenterCrop)
def _center_crop(op: ops.CenterCrop, frame: Frame) -> Match:
    return stock(_transform("CenterCrop", op, height=op.height, width=op.width))


@RULES.of(ops.RandomCrop)
def _random_crop(op: ops.RandomCrop, frame: Frame) -> Match:
    match = stock(_transform("RandomCrop", op, height=op.height, width=op.width))
    return match.but(not anywhere(op), "it puts the window anywhere")


@RULES.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    ranges = {"scale": op.area, "ratio": op.aspect, "interpolation": _resizing(op, frame)}
    match = stock(_transform("RandomResizedCrop", op, size=(op.height, op.width), **ranges))
    return _as_filtered(match, op, frame).but(not anywhere(op), "it puts the window anywhere")


@RULES.of(ops.Pad)
def _pad(op: ops.Pad, frame: Frame) -> Match:
    return stock(_transform("Pad", op, padding=op.pixels, **_border(op.sampling(frame))))


def _jitter(op: ops.Op, **one_range: Any) -> Call:
    # Every range that is left out has a default that is not neutral.
    neutral = {"brightness": (1.0, 1.0), "contrast": (1.0, 1.0), "saturation": (1.0, 1.0), "hue": (0.0, 0.0)}
    return _transform("ColorJitter", op, **neutral | one_range)


@RULES.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    gain = mapped(op.gain or (1.0, 1.0), lambda factor: factor - 1)
    made = _transform(
        "RandomBrightnessContrast", op, brightness_limit=op.offset or (0.0, 0.0), contrast_limit=gain
    )
    return _colour(frame, made).noting("its contrast pivots on zero, which makes it a gain", op.gain)


@RULES.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    by_channel = op.pivot == "channel" and frame.channels != 1
    match = _colour(frame, _jitter(op, contrast=op.factor))
    return match.but(by_channel, "it pivots on the luma, not on each channel's mean")


@RULES.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    match = _colour(frame, _jitter(op, saturation=op.factor))
    return match.but(op.model == "hsv", "it blends with the luma instead of scaling HSV saturation")


@RULES.of(ops.Hue, ops.ColorJitter)
def _with_hue(op: ops.Hue | ops.ColorJitter, frame: Frame) -> Match:
    ranges = {"hue": op.degrees} if isinstance(op, ops.Hue) else op.arguments()
    ranges = {name: span for name, span in ranges.items() if name != "p"}
    if "hue" not in ranges:
        return _colour(frame, _jitter(op, **ranges)).but(
            frame.channels not in (None, 1, 3), "it takes RGB or grey"
        )
    jitter = _jitter(op, **ranges | {"hue": mapped(ranges["hue"], lambda degrees: degrees / 360)})
    if not is_bytes(frame):
        return _colour(frame, jitter)
    to_float, to_bytes = (
        call("A.ToFloat", max_value=255.0),
        call("A.FromFloat", dtype="uint8", max_value=255.0),
    )
    return stock(to_float, jitter, to_bytes).noting("in floats, because uint8 hue has steps of 2 degrees")


@RULES.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    alpha = mapped(op.factor, lambda factor: min(max((factor - 1) / 13, 0.0), 1.0))
    match = _colour(frame, _transform("Sharpen", op, alpha=alpha, lightness=(1.0, 1.0)))
    low, high = bounds(op.factor)
    match = match.but(low < 1 or high > 14, "it takes factors from 1 to 14")
    rim = 2 * sum(1 / side for side in (frame.size if frame.has_size else (64, 64)))
    text = "it also sharpens the outermost pixels"
    return match.but(True, text) if (high - 1) * rim > _UNSEEN_RIM else match.noting(text)


@RULES.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    return _colour(frame, _transform("ToGray", op, num_output_channels=op.channels or 3))


@RULES.of(ops.ChannelShift)
def _channel_shift(op: ops.ChannelShift, frame: Frame) -> Match:
    ranges = {"ranges": [op.offset]}
    made = _transform("AdditiveNoise", op, noise_type="uniform", spatial_mode="constant", noise_params=ranges)
    return _colour(frame, made)


def _fill(op: ops.Cutout | ops.CoarseDropout | ops.RandomErasing, frame: Frame) -> tuple[Any, Match]:
    return ("random", _colour(frame)) if op.fill_value == "noise" else (op.fill_value, stock())


@RULES.of(ops.Cutout, ops.CoarseDropout)
def _holes(op: ops.Cutout | ops.CoarseDropout, frame: Frame) -> Match:
    # It takes the sizes for pixels when the height reaches 1.
    height = mapped(op.height or op.size, lambda share: min(share, 0.999999))
    sizes = {"hole_height_range": height, "hole_width_range": op.width or op.size}
    holes, (fill, match) = bounds(op.holes) if isinstance(op, ops.CoarseDropout) else (1, 1), _fill(op, frame)
    count = mapped(holes, lambda number: max(number, 1))
    match += stock(_transform("CoarseDropout", op, num_holes_range=count, **sizes, fill=fill))
    match = match.but(count != holes, "it paints one hole at least").noting(_DROPS_TARGETS)
    if frame.has_size:
        sides = zip((height, bounds(op.width or op.size)), frame.size, strict=True)
        coarse = any(0 < (high - low) * side < 0.5 / MAX_DISTANCE for (low, high), side in sides)
        match = match.but(coarse, "it rounds sizes down, which shows in so narrow a range")
    return match.but(not anywhere(op), "it puts the box anywhere")


@RULES.of(ops.RandomErasing)
def _random_erasing(op: ops.RandomErasing, frame: Frame) -> Match:
    fill, match = _fill(op, frame)
    match += stock(_transform("Erasing", op, scale=op.area, ratio=op.aspect, fill=fill))
    return match.but(True, "it draws the aspect uniformly, so most boxes are wide")


@RULES.of(ops.GridMask)
def _grid_mask(op: ops.GridMask, frame: Frame) -> Match:
    made = _transform("GridDropout", op, ratio=max(sum(bounds(op.side)) / 2, 0.01), fill=op.fill_value)
    return stock(made).but(True, "its lattice is upright, with one side and a period of its own")


@RULES.of(ops.ChannelDropout)
def _channel_dropout(op: ops.ChannelDropout, frame: Frame) -> Match:
    return stock(_transform("ChannelDropout", op, channel_drop_range=op.count, fill=op.fill_value))


@RULES.of(ops.Gamma)
def _gamma(op: ops.Gamma, frame: Frame) -> Match:
    percent = mapped(op.gamma, lambda gamma: max(100 * gamma, 1.0))
    match = _colour(frame, _transform("RandomGamma", op, gamma_limit=percent))
    return match.but(bounds(op.gamma)[0] < 0.01, "it stops at a gamma of 0.01")


@RULES.of(ops.Invert)
def _invert(op: ops.Invert, frame: Frame) -> Match:
    return _colour(frame, _transform("InvertImg", op))


@RULES.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    return _colour(frame, _transform("Solarize", op, threshold_range=op.threshold))


@RULES.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    return _colour(frame, _transform("Posterize", op, num_bits=op.bits))


@RULES.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    match = _colour(frame, _transform("Equalize", op))
    return match.but(frame.channels not in (None, 1, 3), "it takes RGB or grey")


@RULES.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    match = _colour(frame, _transform("AutoContrast", op, method="pil"))
    return match.but(True, "it overlooks white pixels when it finds the greatest value")


@RULES.of(ops.CLAHE)
def _clahe(op: ops.CLAHE, frame: Frame) -> Match:
    match = _colour(frame, _transform("CLAHE", op, clip_limit=op.limit, tile_grid_size=(op.tiles, op.tiles)))
    return match.but(frame.channels != 1, "it equalises Lab lightness, not the luma")


@RULES.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    sigma = mapped(op.sigma, lambda value: max(value, 0.01))
    return _colour(frame, _transform("GaussianBlur", op, sigma_limit=sigma))


@RULES.of(ops.MotionBlur)
def _motion_blur(op: ops.MotionBlur, frame: Frame) -> Match:
    line = {
        "allow_shifted": False,
        "direction_range": (0.0, 0.0),
        "angle_range": mapped(op.degrees, lambda degrees: 180 - degrees),
    }
    made = _transform(
        "MotionBlur", op, blur_limit=mapped(op.length, lambda length: max(round(length) | 1, 3)), **line
    )
    return _colour(frame, made).but(True, "its lines have odd lengths and jagged edges")


@RULES.of(ops.GaussianNoise)
def _gaussian_noise(op: ops.GaussianNoise, frame: Frame) -> Match:
    return _colour(frame, _transform("GaussNoise", op, std_range=op.std))


@RULES.of(ops.JpegCompression)
def _jpeg(op: ops.JpegCompression, frame: Frame) -> Match:
    match = _colour(frame, _transform("ImageCompression", op, quality_range=op.quality))
    return match.but(frame.channels != 1, "it encodes RGB as if it were BGR")


@RULES.of(ops.Perspective)
def _perspective(op: ops.Perspective, frame: Frame) -> Match:
    made = _transform("Perspective", op, scale=(0.0, reach(op.shift)), **_border(op.sampling(frame)))
    return stock(made).but(True, "its corners move inwards only, by a normal distribution")


@RULES.of(ops.Elastic)
def _elastic(op: ops.Elastic, frame: Frame) -> Match:
    cell = (min(frame.size) if frame.has_size else 224) / op.cells
    made = _transform(
        "ElasticTransform",
        op,
        alpha=reach(op.shift) * cell,
        sigma=max(cell / 2, 1.0),
        **_border(op.sampling(frame)),
    )
    return stock(made).but(True, "it smooths noise instead of moving a grid")


@RULES.of(ops.GridDistortion)
def _grid_distortion(op: ops.GridDistortion, frame: Frame) -> Match:
    made = _transform(
        "GridDistortion", op, num_steps=op.cells, distort_limit=op.shift, **_border(op.sampling(frame))
    )
    return stock(made).but(True, "it draws the size of each cell, not the place of each line")


@RULES.of(ops.ResizeLongest, ops.ResizeShortest)
def _one_side(op: ops.ResizeLongest | ops.ResizeShortest, frame: Frame) -> Match:
    name = "LongestMaxSize" if isinstance(op, ops.ResizeLongest) else "SmallestMaxSize"
    return _scaled(op, frame, name, max_size=op.size)


def _scaled(op: Any, frame: Frame, name: str, **limit: Any) -> Match:
    interpolation = Name("cv2.INTER_AREA") if op.antialias else _resizing(op, frame)
    match = stock(_transform(name, op, **limit, interpolation=interpolation))
    return _as_filtered(match, op, frame)


def _pad_if_needed(op: ops.PadTo | ops.Letterbox, frame: Frame, position: str | None = None) -> Call:
    size = {"min_height": op.height, "min_width": op.width}
    return _transform("PadIfNeeded", op, **size, position=position, **_border(op.sampling(frame)))


@RULES.of(ops.PadTo)
def _pad_to(op: ops.PadTo, frame: Frame) -> Match:
    position = PAD_POSITIONS.get((op.x, op.y))
    return stock(_pad_if_needed(op, frame, position)).but(
        not position, "it pads evenly, at random or to a corner"
    )


@RULES.of(ops.Letterbox)
def _letterbox(op: ops.Letterbox, frame: Frame) -> Match:
    return _scaled(op, frame, "LongestMaxSize", max_size_hw=(op.height, op.width)) + stock(
        _pad_if_needed(op, frame)
    )


@RULES.of(ops.Group, ops.OneOf, ops.SomeOf)
def _choice(op: ops.Group | ops.OneOf | ops.SomeOf, frame: Frame) -> Match:
    matches = [RULES.match(child, frame) for child in op.ops]
    inner = reduce(add, matches)
    if inner.calls is None:
        return inner
    # A.OneOf takes each entry's p for its weight, so an op keeps its own p inside a Sequential.
    weights = (op.weights if isinstance(op, ops.OneOf) else None) or (1.0,) * len(matches)
    pairs = zip(matches, weights, strict=True)
    entries = [
        call("A.Sequential", transforms=list(each.calls or ()), p=weight / max(weights))
        for each, weight in pairs
    ]
    if isinstance(op, ops.Group):
        return replace(inner, calls=(_transform("Sequential", op, transforms=list(inner.calls)),))
    if isinstance(op, ops.OneOf):
        return replace(inner, calls=(_transform("OneOf", op, transforms=entries),))
    made = _transform("SomeOf", op, transforms=entries, n=bounds(op.count)[1])
    return replace(inner, calls=(made,)).but(not is_pinned(op.count), "its count is fixed")


@RULES.of(ops.Rescale, ops.Normalize)
def _linear_units(op: ops.Rescale | ops.Normalize, frame: Frame) -> Match:
    gain, bias = op.coefficients()
    if is_bytes(frame) and bias == (0,):
        return stock(_transform("ToFloat", op, max_value=1 / gain[0]))
    mean, std = tuple(-b / g for g, b in zip(gain, bias, strict=True)), tuple(1 / g for g in gain)
    statistics = {"mean": mean, "std": std} if len(gain) > 1 else {"mean": mean[0], "std": std[0]}
    return stock(_transform("Normalize", op, **statistics, max_pixel_value=1.0))


@RULES.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    return stock(_transform("Normalize", op, normalization="image"))


@RULES.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    wants_bytes = op.convert and frame.value_range == (0, 255)
    return as_itself(op, frame, "albumentations").but(wants_bytes and not is_bytes(frame), "it expects uint8")

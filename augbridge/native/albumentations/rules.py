"""Ops as Albumentations transforms.

Albumentations reads uint8 as 0..255 and floats as 0..1. A 0..255 spec therefore runs on uint8 until it
normalises, and every other spec on float32.
"""

from typing import Any

from augbridge import ops
from augbridge.core.arrays import NUMPY
from augbridge.core.frame import Frame, Sampling
from augbridge.core.primitives import Hsv, Primitive
from augbridge.core.ranges import Pair, bounds, tidy
from augbridge.native.calls import Call, Name, call
from augbridge.native.rules import (
    MAX_DISTANCE,
    Match,
    Rules,
    anywhere,
    is_pinned,
    mapped,
    nothing,
    stock,
    zoom_as,
)
from augbridge.native.translation import Request, Translation, judge, resamples_in_place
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
_AFFINE_ORDER = (ops.Zoom, ops.Rotate, ops.Shear, ops.Shift)


def translate(request: Request) -> Translation:
    matches = ((step, RULES.match(step.op, step.before)) for step in request.steps)
    rows = tuple(judge(step, match, request, has_kernel, "Albumentations") for step, match in matches)
    dtype = "uint8" if request.spec.value_range == (0, 255) else "float32"
    return Translation("albumentations", request, rows, (f"Give it {dtype} images.",) * request.stock)


def has_kernel(primitive: Primitive, frame: Frame) -> bool:
    only_hue = isinstance(primitive, Hsv) and isinstance(primitive.saturation, float)
    return only_hue or resamples_in_place(primitive)


def _transform(name: str, op: ops.Op, /, **arguments: Any) -> Call:
    return call(f"A.{name}", **arguments, p=op.p)


def _is_bytes(frame: Frame) -> bool:
    return frame.value_range == (0, 255) and not frame.normalized


def _colour(frame: Frame, *calls: Call) -> Match:
    usual = _is_bytes(frame) or frame.value_range == (0, 1)
    return stock(*calls) if usual else nothing("its colour transforms clip floats to 0..1")


def _border(sampling: Sampling) -> dict[str, Any]:
    value = sampling.fill_value if sampling.fill == "constant" else None
    return {"border_mode": Name(f"cv2.{BORDERS[sampling.fill]}"), "fill": value}


def _resizing(op: ops.Resize | ops.RandomResizedCrop, frame: Frame) -> Name | None:
    # Plain INTER_NEAREST is half a pixel off in a resize.
    return Name("cv2.INTER_NEAREST_EXACT") if op.sampling(frame).interpolation == "nearest" else None


@RULES.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: ops.Op, frame: Frame) -> Match:
    return stock(_transform(type(op).__name__, op))


@RULES.of(ops.Rotate90)
def _rotate90(op: ops.Rotate90, frame: Frame) -> Match:
    fewest, most = bounds(op.turns)
    return stock(_transform("RandomRotate90", op)).but(most - fewest != 3, "it draws from all four turns")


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
    return match.but(op.antialias, "it averages areas, which is sharper than the spec's filter")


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
    return match.but(not anywhere(op), "it puts the window anywhere")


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


@RULES.of(ops.Hue)
def _hue(op: ops.Hue, frame: Frame) -> Match:
    turn = _jitter(op, hue=mapped(op.degrees, lambda degrees: degrees / 360))
    if not _is_bytes(frame):
        return _colour(frame, turn)
    to_float, to_bytes = (
        call("A.ToFloat", max_value=255.0),
        call("A.FromFloat", dtype="uint8", max_value=255.0),
    )
    return stock(to_float, turn, to_bytes).noting("in floats, because uint8 hue has steps of 2 degrees")


@RULES.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    alpha = mapped(op.factor, lambda factor: min(max((factor - 1) / 13, 0.0), 1.0))
    match = _colour(frame, _transform("Sharpen", op, alpha=alpha, lightness=(1.0, 1.0)))
    low, high = bounds(op.factor)
    match = match.but(low < 1 or high > 14, "it takes factors from 1 to 14")
    return match.noting("it also sharpens the outermost pixels")


@RULES.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    return _colour(frame, _transform("ToGray", op, num_output_channels=op.channels or 3))


@RULES.of(ops.ChannelShift)
def _channel_shift(op: ops.ChannelShift, frame: Frame) -> Match:
    ranges = {"ranges": [op.offset]}
    made = _transform("AdditiveNoise", op, noise_type="uniform", spatial_mode="constant", noise_params=ranges)
    return _colour(frame, made)


@RULES.of(ops.Cutout)
def _cutout(op: ops.Cutout, frame: Frame) -> Match:
    # It takes the sizes for pixels when the height reaches 1.
    height = mapped(op.height or op.size, lambda share: min(share, 0.999999))
    sizes = {"hole_height_range": height, "hole_width_range": op.width or op.size}
    match = stock(_transform("CoarseDropout", op, num_holes_range=(1, 1), **sizes, fill=op.fill_value))
    if frame.has_size:
        sides = zip((height, bounds(op.width or op.size)), frame.size, strict=True)
        coarse = any(0 < (high - low) * side < 0.5 / MAX_DISTANCE for (low, high), side in sides)
        match = match.but(coarse, "it rounds sizes down, which shows in so narrow a range")
    return match.but(not anywhere(op), "it puts the box anywhere")


@RULES.of(ops.Rescale, ops.Normalize)
def _linear_units(op: ops.Rescale | ops.Normalize, frame: Frame) -> Match:
    gain, bias = op.coefficients()
    if _is_bytes(frame) and bias == (0,):
        return stock(_transform("ToFloat", op, max_value=1 / gain[0]))
    mean, std = tuple(-b / g for g, b in zip(gain, bias, strict=True)), tuple(1 / g for g in gain)
    statistics = {"mean": mean, "std": std} if len(gain) > 1 else {"mean": mean[0], "std": std[0]}
    return stock(_transform("Normalize", op, **statistics, max_pixel_value=1.0))


@RULES.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    return stock(_transform("Normalize", op, normalization="image"))

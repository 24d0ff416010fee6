"""Ops as `keras_cv.layers`: Keras's rules, with KerasCV's layer wherever it has one."""

from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds
from augbridge.native.calls import Call, Name, call
from augbridge.native.keras import rules as keras_rules
from augbridge.native.rules import Match, Rules, is_symmetric, mapped, reach, stock
from augbridge.native.translation import Request, Translation

RULES = Rules(keras_rules.RULES)


def translate(request: Request) -> Translation:
    caveat = (
        "KerasCV's layers also augment in predict, and its colour layers ignore their seed."
        if request.stock
        else "The layers sit in a wrapper that seeds them, and turns the random ones off outside training."
    )
    return replace(keras_rules.translate_with(RULES, "keras_cv", request), caveats=(caveat,))


def _layer(name: str, /, **arguments: Any) -> Call:
    return call(f"keras_cv.layers.{name}", **arguments)


def _moved(match: Match) -> Match:
    """The same calls to KerasCV's layers of the same names."""
    paths = ((made.name.path.replace("keras.", "keras_cv."), made.arguments) for made in match.calls or ())
    return replace(match, calls=tuple(Call(Name(path), arguments) for path, arguments in paths))


@RULES.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Brightness, ops.Hue)
def _as_in_keras(op: ops.Op, frame: Frame) -> Match:
    return _moved(keras_rules.RULES.match(op, frame))


@RULES.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: ops.Op, frame: Frame) -> Match:
    return stock(_layer("RandomFlip", mode=keras_rules.flip_mode(op), rate=op.p))


@RULES.of(ops.Affine)
def _affine(op: ops.Affine, frame: Frame) -> Match:
    return keras_rules.affine_by_layers(RULES, op, frame)


@RULES.of(ops.RandomCrop)
def _random_crop(op: ops.RandomCrop, frame: Frame) -> Match:
    match = stock(_layer("RandomCrop", height=op.height, width=op.width))
    return match.but(True, "it resamples the window, and at times skips a column")


@RULES.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    size = op.height, op.width
    made = _layer(
        "RandomCropAndResize", target_size=size, crop_area_factor=op.area, aspect_ratio_factor=op.aspect
    )
    return stock(made).but(True, "it draws the aspect uniformly, and clips a window that does not fit")


@RULES.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    low, high = mapped(op.factor, lambda factor: min(factor, 2.0))
    made = _layer("RandomContrast", factor=(1 - low, high - 1), value_range=frame.value_range)
    match = keras_rules.contrast_about_channels(op, frame, made)
    return match.but(bounds(op.factor)[1] > 2, "it stops at a factor of 2")


def _weakening(op: ops.Saturation | ops.Sharpness, name: str, **options: Any) -> Match:
    factor = mapped(op.factor, lambda strength: max(1 - strength, 0.0))
    match = stock(_layer(name, factor=factor, **options)).always_applied(op)
    return match.but(bounds(op.factor)[1] > 1, "it stops at a factor of 1")


@RULES.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    if op.model == "hsv":
        return _moved(keras_rules.hsv_saturation(op, frame))
    low, high = op.value_range(frame)
    return _weakening(op, "RandomColorDegeneration").but(low < 0 or high > 255, "it clips to 0..255")


@RULES.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    match = _weakening(op, "RandomSharpness", value_range=frame.value_range)
    return match.but(frame.has_size and min(frame.size) < 3, "it needs images of 3x3 or more")


@RULES.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    return stock(_layer("Grayscale", output_channels=op.channels or 3)).always_applied(op)


@RULES.of(ops.ChannelShift)
def _channel_shift(op: ops.ChannelShift, frame: Frame) -> Match:
    factor = 0.0, min(2 * reach(op.offset), 1.0)
    made = _layer("RandomChannelShift", value_range=frame.value_range, factor=factor, channels=frame.channels)
    match = stock(made).always_applied(op).but(reach(op.offset) > 0.5, "it stops at half of the range")
    match = match.but(frame.channels is None, "it must be told the channel count, and takes 3")
    return match.but(not is_symmetric(op.offset), "it shifts either way at random")


@RULES.of(ops.Cutout)
def _cutout(op: ops.Cutout, frame: Frame) -> Match:
    height, width = op.height or op.size, op.width or op.size
    match = stock(_layer("RandomCutout", height_factor=height, width_factor=width, fill_value=op.fill_value))
    return match.always_applied(op).but(
        True, "its box may hang over the edge, and is no wider than the image is high"
    )

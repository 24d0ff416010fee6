"""Ops as `keras_cv.layers`: Keras's rules, with KerasCV's layer wherever it has one."""

from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds
from augbridge.libraries.calls import Call, Name, call
from augbridge.libraries.keras import rules as keras_rules
from augbridge.libraries.matches import Match, Rules, is_pinned, is_symmetric, mapped, reach, stock
from augbridge.libraries.native import Native
from augbridge.libraries.translation import Request, Translation

RULES = Rules(keras_rules.RULES)


def translate(request: Request) -> Translation:
    caveat = (
        "KerasCV's layers also augment in predict, and its colour layers ignore their seed."
        if request.stock
        else "The layers sit in a wrapper that seeds them, and turns the random ones off outside training."
    )
    return replace(keras_rules.translate_with(RULES, "keras_cv", request), caveats=(caveat,))


def source(translation: Translation) -> str:
    return keras_rules.source(translation, "import keras\nimport keras_cv")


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
    match = stock(_layer("RandomCutout", height_factor=height, width_factor=width, **_fill(op)))
    return match.always_applied(op).but(
        True, "its box may hang over the edge, and is no wider than the image is high"
    )


def _fill(op: ops.Cutout | ops.GridMask) -> dict[str, Any]:
    return {"fill_mode": "gaussian_noise"} if op.fill_value == "noise" else {"fill_value": op.fill_value}


@RULES.of(ops.GridMask)
def _grid_mask(op: ops.GridMask, frame: Frame) -> Match:
    made = _layer("GridMask", ratio_factor=op.side, rotation_factor=reach(op.degrees) / 360, **_fill(op))
    return stock(made).always_applied(op).but(True, "it chooses its own period")


@RULES.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    threshold = mapped(op.threshold, lambda share: share * 255)
    return stock(
        _layer("Solarization", value_range=frame.value_range, threshold_factor=threshold)
    ).always_applied(op)


@RULES.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    match = stock(
        _layer("Posterization", value_range=frame.value_range, bits=round(sum(bounds(op.bits)) / 2))
    )
    return keras_rules.truncating(
        match.always_applied(op).but(not is_pinned(op.bits), "its bits are fixed"), frame
    )


@RULES.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    return stock(_layer("AutoContrast", value_range=frame.value_range)).always_applied(op)


@RULES.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    match = stock(_layer("Equalization", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it follows Pillow's formula, about 3 levels from OpenCV's")


@RULES.of(ops.ChannelShuffle)
def _channel_shuffle(op: ops.ChannelShuffle, frame: Frame) -> Match:
    match = stock(_layer("ChannelShuffle", groups=frame.channels or 3)).always_applied(op)
    return match.but(not (frame.channels and frame.has_size), "it must know the images' shape and channels")


@RULES.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    match = stock(_layer("RandomGaussianBlur", kernel_size=2 * op.radius + 1, factor=op.sigma))
    return match.always_applied(op).but(True, "it darkens the rim")


@RULES.of(ops.JpegCompression)
def _jpeg(op: ops.JpegCompression, frame: Frame) -> Match:
    low, high = op.value_range(frame)
    to_unit = keras_rules.layer("Rescaling", scale=1 / (high - low), offset=-low / (high - low))
    back = keras_rules.layer("Rescaling", scale=high - low, offset=low)
    match = stock(to_unit, _layer("RandomJpegQuality", factor=op.quality), back).always_applied(op)
    return match.but(True, "it never draws the highest quality, and decodes with a coarser transform")


@RULES.of(ops.Group, ops.ColorJitter)
def _sequence(op: ops.Group | ops.ColorJitter, frame: Frame) -> Match:
    return keras_rules.in_written_order(RULES, op, frame)


@RULES.of(ops.ScaleJitter)
def _scale_jitter(op: ops.ScaleJitter, frame: Frame) -> Match:
    made = _layer("JitteredResize", target_size=(op.height, op.width), scale_factor=op.scale)
    match = stock(made).but(True, "it pads with zeros on the right and at the bottom")
    return match.but(True, "a saved model that holds it does not load")


@RULES.of(ops.RandAugment)
def _rand_augment(op: ops.RandAugment, frame: Frame) -> Match:
    strength = {"augmentations_per_image": op.count, "magnitude": sum(bounds(op.magnitude)) / 2}
    match = stock(_layer("RandAugment", value_range=frame.value_range, **strength)).always_applied(op)
    return match.but(True, "it picks from other ops, with no rotation")


@RULES.of(ops.AugMix)
def _aug_mix(op: ops.AugMix, frame: Frame) -> Match:
    shape = {"num_chains": op.chains, "chain_depth": list(bounds(op.depth)), "alpha": op.alpha}
    made = _layer(
        "AugMix", value_range=frame.value_range, severity=max(bounds(op.magnitude)[1], 0.01), **shape
    )
    return stock(made).always_applied(op).but(True, "its ops have other limits")


@RULES.of(ops.MixUp, ops.CutMix)
def _mix(op: ops.MixUp | ops.CutMix, frame: Frame) -> Match:
    match = keras_rules.mixing(op, _layer(type(op).__name__, alpha=op.alpha))
    return match.but(isinstance(op, ops.CutMix), "its labels ignore what the edge cuts off the box")


@RULES.of(ops.Mosaic)
def _mosaic(op: ops.Mosaic, frame: Frame) -> Match:
    return keras_rules.mixing(op, _layer("Mosaic", offset=op.x)).but(
        True, "it crops each tile instead of resizing"
    )


@RULES.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    match = keras_rules.own_layer(op, frame, "keras", "keras_cv")
    return match.but(match.calls and op.host.heeds_training, "the wrapper passes no training flag")

"""Colours, tones, filters and erasing, to and from `keras_cv.layers`."""

from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, is_number, is_pinned, scaled
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.keras import colour as like_keras
from augbridge.libraries.keras import tables as keras_tables
from augbridge.libraries.keras.tables import in_range
from augbridge.libraries.keras_cv.tables import EXPORTS, IMPORTS, layer, moved
from augbridge.libraries.matches import Match, is_symmetric, mapped, reach, stock
from augbridge.libraries.reader import Reader
from augbridge.ops import Op

_COARSE_JPEG = "it never draws the highest quality, and decodes with a coarser transform"

IMPORTS.of("RandomSaturation")(like_keras.read_hsv_saturation)


@EXPORTS.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    low, high = mapped(op.factor, lambda factor: min(factor, 2.0))
    made = layer("RandomContrast", factor=(1 - low, high - 1), value_range=frame.value_range)
    match = like_keras.contrast_about_channels(op, frame, made)
    return match.but(bounds(op.factor)[1] > 2, "it stops at a factor of 2")


@IMPORTS.of("RandomContrast")
def _read_contrast(reader: Reader, factor: Any, value_range: Pair) -> list[Op]:
    down, up = (factor, factor) if is_number(factor) else factor
    return in_range(reader, value_range, ops.Contrast(scaled((-down, up), bias=1)))


def _weakening(op: ops.Saturation | ops.Sharpness, name: str, **options: Any) -> Match:
    factor = mapped(op.factor, lambda strength: max(1 - strength, 0.0))
    match = stock(layer(name, factor=factor, **options)).always_applied(op)
    return match.but(bounds(op.factor)[1] > 1, "it stops at a factor of 1")


@EXPORTS.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    if op.model == "hsv":
        return moved(like_keras.hsv_saturation(op, frame))
    low, high = op.value_range(frame)
    return _weakening(op, "RandomColorDegeneration").but(low < 0 or high > 255, "it clips to 0..255")


@IMPORTS.of("RandomColorDegeneration")
def _read_degeneration(reader: Reader, factor: Any) -> list[Op]:
    low, high = reader.frame.value_range or (-1, 0)
    reader.defect(low < 0 or high > 255, "it clips to 0..255")
    return [ops.Saturation(scaled(factor, -1, 1))]


@IMPORTS.of("RandomColorJitter", also=like_keras.JITTER)
def _read_jitter(reader: Reader, value_range: Pair) -> list[Op]:
    in_range(reader, value_range)
    with reader.assuming(frame=replace(reader.frame, value_range=BYTES)):
        return like_keras.read_jitter(reader)


@EXPORTS.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    match = _weakening(op, "RandomSharpness", value_range=frame.value_range)
    return match.but(frame.has_size and min(frame.size) < 3, "it needs images of 3x3 or more")


@IMPORTS.of("RandomSharpness")
def _read_sharpness(reader: Reader, factor: Any, value_range: Pair) -> list[Op]:
    return in_range(reader, value_range, ops.Sharpness(scaled(factor, -1, 1)))


@EXPORTS.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    return stock(layer("Grayscale", output_channels=op.channels or 3)).always_applied(op)


@IMPORTS.of("Grayscale")
def _read_grayscale(reader: Reader, output_channels: int) -> list[Op]:
    return [ops.Grayscale(1 if output_channels == 1 else None)]


@EXPORTS.of(ops.ChannelShift)
def _channel_shift(op: ops.ChannelShift, frame: Frame) -> Match:
    factor = 0.0, min(2 * reach(op.offset), 1.0)
    made = layer("RandomChannelShift", value_range=frame.value_range, factor=factor, channels=frame.channels)
    match = stock(made).always_applied(op).but(reach(op.offset) > 0.5, "it stops at half of the range")
    match = match.but(frame.channels is None, "it must be told the channel count, and takes 3")
    return match.but(not is_symmetric(op.offset), "it shifts either way at random")


@IMPORTS.of("RandomChannelShift")
def _read_channel_shift(reader: Reader, value_range: Pair, factor: Any, channels: int) -> list[Op]:
    reader.differs(reader.frame.channels not in (None, channels), f"it keeps {channels} channels")
    low, high = scaled(factor, 0.5)
    reader.differs(low > 0, "each channel draws a size and then a sign")
    return in_range(reader, value_range, ops.ChannelShift(high))


@EXPORTS.of(ops.ChannelShuffle)
def _channel_shuffle(op: ops.ChannelShuffle, frame: Frame) -> Match:
    match = stock(layer("ChannelShuffle", groups=frame.channels or 3)).always_applied(op)
    return match.but(not (frame.channels and frame.has_size), "it must know the images' shape and channels")


@IMPORTS.of("ChannelShuffle")
def _read_channel_shuffle(reader: Reader, groups: int) -> list[Op]:
    reader.differs(groups != (reader.frame.channels or 3), "it shuffles groups of channels")
    return [ops.ChannelShuffle()]


@EXPORTS.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    threshold = mapped(op.threshold, lambda share: share * 255)
    made = layer("Solarization", value_range=frame.value_range, threshold_factor=threshold)
    return stock(made).always_applied(op)


@IMPORTS.of("Solarization")
def _read_solarize(
    reader: Reader, value_range: Pair, addition_factor: Any, threshold_factor: Any
) -> list[Op]:
    return like_keras.solarizing(reader, addition_factor, threshold_factor, value_range)


@EXPORTS.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    match = stock(layer("Posterization", value_range=frame.value_range, bits=round(sum(bounds(op.bits)) / 2)))
    match = match.always_applied(op).but(not is_pinned(op.bits), "its bits are fixed")
    return like_keras.truncating(match, frame)


@IMPORTS.of("Posterization")
def _read_bits(reader: Reader, value_range: Pair, bits: int) -> list[Op]:
    return like_keras.read_posterization(reader, (bits, bits), value_range)


@EXPORTS.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    return stock(layer("AutoContrast", value_range=frame.value_range)).always_applied(op)


@IMPORTS.of("AutoContrast")
def _read_auto_contrast(reader: Reader, value_range: Pair) -> list[Op]:
    return in_range(reader, value_range, ops.AutoContrast())


@EXPORTS.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    match = stock(layer("Equalization", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it follows Pillow's formula, about 3 levels from OpenCV's")


@EXPORTS.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    match = stock(layer("RandomGaussianBlur", kernel_size=2 * op.radius + 1, factor=op.sigma))
    return match.always_applied(op).but(True, "it darkens the rim")


@EXPORTS.of(ops.JpegCompression)
def _jpeg(op: ops.JpegCompression, frame: Frame) -> Match:
    low, high = op.value_range(frame)
    to_unit = keras_tables.layer("Rescaling", scale=1 / (high - low), offset=-low / (high - low))
    back = keras_tables.layer("Rescaling", scale=high - low, offset=low)
    match = stock(to_unit, layer("RandomJpegQuality", factor=op.quality), back).always_applied(op)
    return match.but(True, _COARSE_JPEG)


@IMPORTS.of("RandomJpegQuality")
def _read_jpeg_quality(reader: Reader, factor: Any) -> list[Op]:
    in_range(reader, UNIT)
    reader.defect(True, _COARSE_JPEG)
    return [ops.JpegCompression(factor)]


def _fill(op: ops.Cutout | ops.GridMask) -> dict[str, Any]:
    return {"fill_mode": "gaussian_noise"} if op.fill_value == "noise" else {"fill_value": op.fill_value}


@EXPORTS.of(ops.Cutout)
def _cutout(op: ops.Cutout, frame: Frame) -> Match:
    height, width = op.height or op.size, op.width or op.size
    match = stock(layer("RandomCutout", height_factor=height, width_factor=width, **_fill(op)))
    gap = "its box may hang over the edge, and is no wider than the image is high"
    return match.always_applied(op).but(True, gap)


@EXPORTS.of(ops.GridMask)
def _grid_mask(op: ops.GridMask, frame: Frame) -> Match:
    made = layer("GridMask", ratio_factor=op.side, rotation_factor=reach(op.degrees) / 360, **_fill(op))
    return stock(made).always_applied(op).but(True, "it chooses its own period")

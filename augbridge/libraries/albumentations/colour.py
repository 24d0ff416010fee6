"""Colours, tones and normalisation, to and from Albumentations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, scaled
from augbridge.libraries.albumentations.tables import EXPORTS, IMPORTS, is_bytes, on_colours, transform
from augbridge.libraries.calls import Call, call
from augbridge.libraries.host import UNIT
from augbridge.libraries.matches import MAX_DISTANCE, Match, mapped, stock
from augbridge.libraries.reader import normalizing
from augbridge.ops import Op

if TYPE_CHECKING:
    from augbridge.libraries.albumentations.reader import TransformReader


_HUE_STEP = 2

IMPORTS.fixed("ChannelShuffle", made=[ops.ChannelShuffle()])


def _jitter(op: Op, **one_range: Any) -> Call:
    # Every range that is left out has a default that is not neutral.
    neutral = {"brightness": (1.0, 1.0), "contrast": (1.0, 1.0), "saturation": (1.0, 1.0), "hue": (0.0, 0.0)}
    return transform("ColorJitter", op, **neutral | one_range)


@EXPORTS.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    gain = mapped(op.gain or (1.0, 1.0), lambda factor: factor - 1)
    offset = op.offset or (0.0, 0.0)
    made = transform("RandomBrightnessContrast", op, brightness_limit=offset, contrast_limit=gain)
    return on_colours(frame, made).noting("its contrast pivots on zero, which makes it a gain", op.gain)


@IMPORTS.of("RandomBrightnessContrast")
def _read_brightness_contrast(
    reader: TransformReader, brightness_limit: Pair, contrast_limit: Pair, brightness_by_max: bool,
    ensure_safe_range: bool,
) -> list[Op]:  # fmt: skip
    reader.differs(ensure_safe_range, "it limits its draws to avoid clipping")
    by_mean = not brightness_by_max and any(brightness_limit)
    reader.differs(by_mean, "its offset is a share of the image's mean")
    gain, offset = scaled(contrast_limit, bias=1), scaled(brightness_limit)
    if gain[1] > 1 and offset[0] < 0 and not reader.intent:
        # It clips once, after both. Working at a lower scale keeps the gain from clipping first.
        most = gain[1]
        lowered = ops.Brightness(gain=scaled(gain, 1 / most)), ops.Brightness(offset=scaled(offset, 1 / most))
        return reader.colour(*lowered, ops.Brightness(gain=(most, most)))
    made = [] if gain == (1, 1) else [ops.Brightness(gain=gain)]
    made += [ops.Brightness(offset=offset)] if any(offset) else []
    return reader.colour(*made)


@EXPORTS.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    by_channel = op.pivot == "channel" and frame.channels != 1
    match = on_colours(frame, _jitter(op, contrast=op.factor))
    return match.but(by_channel, "it pivots on the luma, not on each channel's mean")


@EXPORTS.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    match = on_colours(frame, _jitter(op, saturation=op.factor))
    return match.but(op.model == "hsv", "it blends with the luma instead of scaling HSV saturation")


@EXPORTS.of(ops.Hue, ops.ColorJitter)
def _with_hue(op: ops.Hue | ops.ColorJitter, frame: Frame) -> Match:
    ranges = {"hue": op.degrees} if isinstance(op, ops.Hue) else op.replace(p=1).arguments()
    if "hue" not in ranges:
        return _rgb_or_grey(frame, _jitter(op, **ranges))
    jitter = _jitter(op, **ranges | {"hue": mapped(ranges["hue"], lambda degrees: degrees / 360)})
    if not is_bytes(frame):
        return on_colours(frame, jitter)
    calls = call("A.ToFloat", max_value=255.0), jitter, call("A.FromFloat", dtype="uint8", max_value=255.0)
    return stock(*calls).noting("in floats, because uint8 hue has steps of 2 degrees")


def _rgb_or_grey(frame: Frame, made: Call) -> Match:
    return on_colours(frame, made).but(frame.channels not in (None, 1, 3), "it takes RGB or grey")


@IMPORTS.of("ColorJitter")
def _read_color_jitter(
    reader: TransformReader, brightness: Pair, contrast: Pair, saturation: Pair, hue: Pair
) -> list[Op]:
    low, high = degrees = scaled(hue, 360)
    coarse = any(hue) and not reader.floats and high - low < _HUE_STEP / MAX_DISTANCE
    reader.defect(coarse, f"on uint8 it turns the hue in steps of {_HUE_STEP} degrees")
    jitter = ops.ColorJitter(scaled(brightness), scaled(contrast), scaled(saturation), degrees)
    return reader.colour(*([jitter] if jitter.parts[1:] else jitter.parts))


@EXPORTS.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    return on_colours(frame, transform("ToGray", op, num_output_channels=op.channels or 3))


@IMPORTS.of("ToGray")
def _read_to_gray(reader: TransformReader, num_output_channels: int, method: str) -> list[Op]:
    is_luma = method == "weighted_average" and num_output_channels in (1, 3)
    reader.differs(not is_luma, "its grey is not the luma in RGB")
    return reader.colour(ops.Grayscale(1 if num_output_channels == 1 else None))


@EXPORTS.of(ops.ChannelShift)
def _channel_shift(op: ops.ChannelShift, frame: Frame) -> Match:
    ranges = {"ranges": [op.offset]}
    made = transform("AdditiveNoise", op, noise_type="uniform", spatial_mode="constant", noise_params=ranges)
    return on_colours(frame, made)


# `approximation` only applies to noise that varies over the image.
@IMPORTS.of("AdditiveNoise", also=("approximation",))
def _read_noise(reader: TransformReader, noise_type: str, spatial_mode: str, noise_params: Any) -> list[Op]:
    reader.differs((noise_type, spatial_mode) != ("uniform", "constant"), "no op has this kind of noise")
    ranges = {scaled(each) for each in noise_params["ranges"]}
    reader.differs(len(ranges) > 1, "each channel has a range of its own")
    return reader.colour(ops.ChannelShift(ranges.pop()))


@IMPORTS.of("RGBShift")
def _read_rgb_shift(
    reader: TransformReader, r_shift_limit: Pair, g_shift_limit: Pair, b_shift_limit: Pair
) -> list[Op]:
    limits = (r_shift_limit, g_shift_limit, b_shift_limit)
    ranges = [scaled(each, 1 / 255 if max(map(abs, each)) > 1 else 1) for each in limits]
    return _read_noise(reader, "uniform", "constant", {"ranges": ranges})


@EXPORTS.of(ops.Gamma)
def _gamma(op: ops.Gamma, frame: Frame) -> Match:
    percent = mapped(op.gamma, lambda gamma: max(100 * gamma, 1.0))
    match = on_colours(frame, transform("RandomGamma", op, gamma_limit=percent))
    return match.but(bounds(op.gamma)[0] < 0.01, "it stops at a gamma of 0.01")


@IMPORTS.of("RandomGamma")
def _read_gamma(reader: TransformReader, gamma_limit: Pair) -> list[Op]:
    return reader.colour(ops.Gamma(scaled(gamma_limit, 0.01)))


@EXPORTS.of(ops.Invert)
def _invert(op: ops.Invert, frame: Frame) -> Match:
    return on_colours(frame, transform("InvertImg", op))


@IMPORTS.of("InvertImg")
def _read_invert(reader: TransformReader) -> list[Op]:
    return reader.colour(ops.Invert())


@EXPORTS.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    return on_colours(frame, transform("Solarize", op, threshold_range=op.threshold))


@IMPORTS.of("Solarize")
def _read_solarize(reader: TransformReader, threshold_range: Pair) -> list[Op]:
    return reader.colour(ops.Solarize(threshold_range))


@EXPORTS.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    return on_colours(frame, transform("Posterize", op, num_bits=op.bits))


@IMPORTS.of("Posterize")
def _read_posterize(reader: TransformReader, num_bits: Any) -> list[Op]:
    reader.differs(isinstance(num_bits, list), "each channel keeps its own number of bits")
    return reader.colour(ops.Posterize(num_bits))


@EXPORTS.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    return _rgb_or_grey(frame, transform("Equalize", op))


@IMPORTS.of("Equalize")
def _read_equalize(
    reader: TransformReader, mode: str, by_channels: bool, mask: Any, mask_params: Any
) -> list[Op]:
    reader.differs(mask is not None or mask_params, "it takes its histogram under a mask")
    reader.differs(mode != "cv" or not by_channels, "it does not equalise each channel as OpenCV does")
    return reader.colour(ops.Equalize())


@EXPORTS.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    match = on_colours(frame, transform("AutoContrast", op, method="pil"))
    return match.but(True, "it overlooks white pixels when it finds the greatest value")


@IMPORTS.of("AutoContrast")
def _read_auto_contrast(reader: TransformReader, cutoff: float, ignore: int | None, method: str) -> list[Op]:
    plain = method == "pil" and not cutoff and ignore is None
    reader.differs(not plain, "it does not stretch from the least to the greatest")
    reader.defect(True, "it overlooks white pixels when it finds the greatest value")
    return reader.colour(ops.AutoContrast())


@EXPORTS.of(ops.CLAHE)
def _clahe(op: ops.CLAHE, frame: Frame) -> Match:
    made = transform("CLAHE", op, clip_limit=op.limit, tile_grid_size=(op.tiles, op.tiles))
    return on_colours(frame, made).but(frame.channels != 1, "it equalises Lab lightness, not the luma")


@IMPORTS.of("CLAHE")
def _read_clahe(reader: TransformReader, clip_limit: Pair, tile_grid_size: tuple[int, int]) -> list[Op]:
    reader.differs(len(set(tile_grid_size)) > 1, "its grid is not square")
    reader.defect(reader.frame.channels != 1, "on RGB it equalises Lab lightness, not the luma")
    return reader.colour(ops.CLAHE(clip_limit, tiles=tile_grid_size[0]))


@EXPORTS.of(ops.Rescale, ops.Normalize)
def _linear_units(op: ops.Rescale | ops.Normalize, frame: Frame) -> Match:
    gain, bias = op.coefficients()
    if is_bytes(frame) and bias == (0,):
        return stock(transform("ToFloat", op, max_value=1 / gain[0]))
    mean, std = tuple(-b / g for g, b in zip(gain, bias, strict=True)), tuple(1 / g for g in gain)
    statistics = {"mean": mean, "std": std} if len(gain) > 1 else {"mean": mean[0], "std": std[0]}
    return stock(transform("Normalize", op, **statistics, max_pixel_value=1.0))


@EXPORTS.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    return stock(transform("Normalize", op, normalization="image"))


@IMPORTS.of("Normalize")
def _read_normalize(
    reader: TransformReader, mean: Any, std: Any, max_pixel_value: float, normalization: str
) -> list[Op]:
    if normalization == "image":
        return [ops.Standardize()]
    reader.differs(normalization != "standard", f"it normalises by {normalization!r}")
    return [normalizing(np.multiply(mean, max_pixel_value), np.multiply(std, max_pixel_value))]


@IMPORTS.of("ToFloat")
def _read_to_float(reader: TransformReader, max_value: float | None) -> list[Op]:
    return [] if reader.floats else [ops.Rescale(1 / (max_value or 255))]


@IMPORTS.of("FromFloat")
def _read_from_float(reader: TransformReader, dtype: Any, max_value: float | None) -> list[Op]:
    from_unit = reader.floats and reader.frame.value_range == UNIT
    to_bytes = dtype == "uint8" and max_value in (None, 255)
    reader.differs(not (from_unit and to_bytes), "it does more than turn 0..1 into 0..255")
    return [ops.Rescale(255)]

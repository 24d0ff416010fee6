"""Albumentations' transforms as ops. The reader deals with `p`."""

from typing import Any

import cv2
import numpy as np

from augbridge import ops
from augbridge.core.ranges import Pair, tidy
from augbridge.libraries.albumentations.rules import BORDERS, PAD_POSITIONS
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.matches import MAX_DISTANCE
from augbridge.libraries.reader import ImportRules, scaled
from augbridge.ops import Op

RULES = ImportRules()
_FILLS = {getattr(cv2, theirs): ours for ours, theirs in BORDERS.items()}
_POSITIONS = {name: place for place, name in PAD_POSITIONS.items()}
_NEAREST = (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT)
_HUE_STEP = 2


def takes_the_values(r: Any) -> bool:
    """Albumentations reads uint8 as 0..255, and floats as 0..1."""
    return bool(r.frame.value_range == (UNIT if r.floats else BYTES))


def _colour(r: Any, *made: Op) -> list[Op]:
    r.defect(not takes_the_values(r), "it takes floats for 0..1, and these are not")
    return list(made)


def _one_value(r: Any, value: Any) -> float:
    r.differs(isinstance(value, str), f"it fills by the method {value!r}")
    r.differs(len(set(np.ravel(value))) != 1, "it fills each channel with another value")
    return float(np.ravel(value)[0])


def _border(r: Any, border_mode: int, fill: Any, fill_mask: Any) -> dict[str, Any]:
    r.differs(border_mode not in _FILLS, "its border is none of the spec's")
    if border_mode != cv2.BORDER_CONSTANT:
        return {"fill": _FILLS[border_mode]}
    r.differs(
        _one_value(r, fill_mask or 0) != (r.mask_fill or 0), "it fills masks otherwise than the other steps"
    )
    return {"fill": "constant", "fill_value": _one_value(r, fill)}


def _warping(r: Any, interpolation: int, mask_interpolation: int, rotate_method: str) -> dict[str, Any]:
    r.differs(rotate_method != "largest_box", "it turns boxes as ellipses")
    r.differs(mask_interpolation not in _NEAREST, "it blends the values of masks")
    r.differs(
        interpolation not in (cv2.INTER_NEAREST, cv2.INTER_LINEAR), "it is neither bilinear nor nearest"
    )
    return {"interpolation": "bilinear" if interpolation == cv2.INTER_LINEAR else "nearest"}


def _resizing(r: Any, interpolation: int, mask_interpolation: int, area_for_downscale: Any) -> dict[str, Any]:
    r.differs(area_for_downscale or interpolation == cv2.INTER_AREA, "it averages areas")
    r.defect(interpolation == cv2.INTER_NEAREST, "its nearest pixels are half a pixel off")
    plain = cv2.INTER_NEAREST if interpolation in _NEAREST else interpolation
    return _warping(r, plain, mask_interpolation, "largest_box")


@RULES.of("NoOp")
def _no_op(r: Any) -> list[Op]:
    return []


@RULES.of("HorizontalFlip", "TimeReverse")
def _horizontal_flip(r: Any) -> list[Op]:
    return [ops.HorizontalFlip(p=1)]


@RULES.of("VerticalFlip")
def _vertical_flip(r: Any) -> list[Op]:
    return [ops.VerticalFlip(p=1)]


@RULES.of("Transpose")
def _transpose(r: Any) -> list[Op]:
    return [ops.Transpose(p=1)]


@RULES.of("RandomRotate90")
def _rotate90(r: Any) -> list[Op]:
    return [ops.Rotate90()]


@RULES.of("D4", "SquareSymmetry")
def _symmetries(r: Any) -> list[Op]:
    return [ops.Rotate90(), ops.HorizontalFlip()]


@RULES.of("Rotate")
def _rotate(
    r: Any, limit: Pair, interpolation: int, border_mode: int, rotate_method: str, crop_border: bool,
    mask_interpolation: int, fill: Any, fill_mask: Any,
) -> list[Op]:  # fmt: skip
    r.differs(crop_border, "it crops to the largest upright window")
    sampling = _warping(r, interpolation, mask_interpolation, rotate_method)
    return [ops.Rotate(scaled(limit), **sampling, **_border(r, border_mode, fill, fill_mask))]


@RULES.of("Affine")
def _affine(
    r: Any, scale: Any, translate_percent: Any, translate_px: Any, rotate: Pair, shear: Any,
    interpolation: int, mask_interpolation: int, fit_output: bool, keep_ratio: bool, rotate_method: str,
    balanced_scale: bool, border_mode: int, fill: Any, fill_mask: Any,
) -> list[Op]:  # fmt: skip
    r.differs(fit_output, "it grows the image to fit")
    low, high = zoom = scaled(scale["x"])
    r.differs(zoom != scaled(scale["y"]), "width and height zoom by different ranges")
    if balanced_scale:
        zoom = min(low, 1.0), max(high, 1.0)
        lopsided = low < 1 < high and abs((1 - low) / (high - low) - 0.5) > MAX_DISTANCE
        r.differs(lopsided, "it enlarges and shrinks equally often, over unequal ranges")
    left_out = {
        axis for axis in "xy" if r.intent and tuple(shear[axis]) == (1, 1) and shear["x"] != shear["y"]
    }
    slant = ops.Shear(*((0.0, 0.0) if axis in left_out else scaled(shear[axis]) for axis in "xy"))
    shift = _shift(r, translate_percent, translate_px)
    parts: list[Op] = [ops.Zoom(zoom, per_axis=not keep_ratio and zoom[0] != zoom[1])] * (zoom != (1, 1))
    parts += [ops.Rotate(scaled(rotate))] * any(rotate) + [op for op in (slant, shift) if op.arguments()]
    sampling = _warping(r, interpolation, mask_interpolation, rotate_method) | _border(
        r, border_mode, fill, fill_mask
    )
    return [ops.Affine(*parts, **sampling)] if parts[1:] else [op.replace(**sampling) for op in parts]


def _shift(r: Any, shares: Any, pixels: Any) -> Op:
    if not any(any(span) for span in (pixels or shares or {}).values()):
        return ops.Shift()
    if not pixels and (r.intent or not r.frame.has_size):
        return ops.Shift(scaled(shares["x"]), scaled(shares["y"]))
    sides, spans = dict(zip("yx", r.size("it shifts by pixels"), strict=True)), []
    for axis in "xy":
        low, high = scaled(pixels[axis]) if pixels else scaled(shares[axis], sides[axis])
        r.defect(0 < high - low < 1 / MAX_DISTANCE, "it picks among a few whole-pixel shifts")
        spans.append(scaled((low, high) if low < high else (int(low), int(low)), 1 / sides[axis]))
    return ops.Shift(*spans)


@RULES.of("Resize")
def _resize(
    r: Any, height: int, width: int, interpolation: int, mask_interpolation: int, area_for_downscale: Any
) -> list[Op]:
    return [ops.Resize(height, width, **_resizing(r, interpolation, mask_interpolation, area_for_downscale))]


@RULES.of("LongestMaxSize")
def _longest(
    r: Any,
    max_size: Any,
    max_size_hw: Any,
    interpolation: int,
    mask_interpolation: int,
    area_for_downscale: Any,
) -> list[Op]:
    sampling = _resizing(r, interpolation, mask_interpolation, area_for_downscale)
    return [_one_side(r, ops.ResizeLongest, max_size, max_size_hw).replace(**sampling)]


@RULES.of("SmallestMaxSize")
def _smallest(
    r: Any,
    max_size: Any,
    max_size_hw: Any,
    interpolation: int,
    mask_interpolation: int,
    area_for_downscale: Any,
) -> list[Op]:
    sampling = _resizing(r, interpolation, mask_interpolation, area_for_downscale)
    return [_one_side(r, ops.ResizeShortest, max_size, max_size_hw).replace(**sampling)]


def _one_side(r: Any, kind: Any, max_size: Any, limits: Any) -> Op:
    sizes = set(np.ravel(max_size or limits).tolist())
    if len(sizes) == 1:
        return kind(sizes.pop())
    r.differs(max_size, "it picks among several sizes")
    size = r.size("height and width have their own limits")
    factors = (limit / side for limit, side in zip(limits, size, strict=True) if limit)
    factor = (min if kind is ops.ResizeLongest else max)(factors)
    return kind((max if kind is ops.ResizeLongest else min)(max(1, round(side * factor)) for side in size))


@RULES.of("Pad")
def _pad(r: Any, padding: Any, fill: Any, fill_mask: Any, border_mode: int) -> list[Op]:
    r.differs(len(set(np.ravel(padding))) > 1, "it pads the sides unequally")
    return [ops.Pad(int(np.ravel(padding)[0]), **_border(r, border_mode, fill, fill_mask))]


@RULES.of("PadIfNeeded")
def _pad_if_needed(
    r: Any, min_height: int, min_width: int, pad_height_divisor: Any, pad_width_divisor: Any, position: str,
    border_mode: int, fill: Any, fill_mask: Any,
) -> list[Op]:  # fmt: skip
    r.differs(pad_height_divisor or pad_width_divisor, "it pads to a multiple")
    x, y = _POSITIONS[position]
    return [ops.PadTo(min_height, min_width, x=x, y=y, **_border(r, border_mode, fill, fill_mask))]


@RULES.of("RandomCrop")
def _random_crop(
    r: Any, height: int, width: int, pad_if_needed: bool, pad_position: str, border_mode: int, fill: Any,
    fill_mask: Any,
) -> list[Op]:  # fmt: skip
    padding = (height, width, None, None, pad_position, border_mode, fill, fill_mask)
    return [*(_pad_if_needed(r, *padding) if pad_if_needed else ()), ops.RandomCrop(height, width)]


@RULES.of("CenterCrop")
def _center_crop(
    r: Any, height: int, width: int, pad_if_needed: bool, pad_position: str, border_mode: int, fill: Any,
    fill_mask: Any,
) -> list[Op]:  # fmt: skip
    padding = (height, width, None, None, pad_position, border_mode, fill, fill_mask)
    return [*(_pad_if_needed(r, *padding) if pad_if_needed else ()), ops.CenterCrop(height, width)]


@RULES.of("RandomResizedCrop")
def _random_resized_crop(
    r: Any, size: tuple[int, int], scale: Pair, ratio: Pair, interpolation: int, mask_interpolation: int,
    area_for_downscale: Any,
) -> list[Op]:  # fmt: skip
    sampling = _resizing(r, interpolation, mask_interpolation, area_for_downscale)
    return [ops.RandomResizedCrop(*size, area=scale, aspect=ratio, **sampling)]


@RULES.of("RandomBrightnessContrast")
def _brightness_contrast(
    r: Any, brightness_limit: Pair, contrast_limit: Pair, brightness_by_max: bool, ensure_safe_range: bool
) -> list[Op]:
    r.differs(ensure_safe_range, "it limits its draws to avoid clipping")
    r.differs(not brightness_by_max and any(brightness_limit), "its offset is a share of the image's mean")
    gain, offset = scaled(contrast_limit, bias=1), scaled(brightness_limit)
    if gain[1] > 1 and offset[0] < 0 and not r.intent:
        # It clips once, after both. Working at a lower scale keeps the gain from clipping first.
        most = gain[1]
        lowered = ops.Brightness(gain=scaled(gain, 1 / most)), ops.Brightness(offset=scaled(offset, 1 / most))
        return _colour(r, *lowered, ops.Brightness(gain=(most, most)))
    return _colour(
        r, *[ops.Brightness(gain=gain)] * (gain != (1, 1)), *[ops.Brightness(offset=offset)] * any(offset)
    )


@RULES.of("ColorJitter")
def _color_jitter(r: Any, brightness: Pair, contrast: Pair, saturation: Pair, hue: Pair) -> list[Op]:
    low, high = degrees = scaled(hue, 360)
    coarse = any(hue) and not r.floats and high - low < _HUE_STEP / MAX_DISTANCE
    r.defect(coarse, f"on uint8 it turns the hue in steps of {_HUE_STEP} degrees")
    jitter = ops.ColorJitter(scaled(brightness), scaled(contrast), scaled(saturation), degrees)
    return _colour(r, *([jitter] if jitter.parts[1:] else jitter.parts))


@RULES.of("Sharpen")
def _sharpen(r: Any, alpha: Pair, lightness: Pair, method: str, kernel_size: int, sigma: float) -> list[Op]:
    r.differs(
        method != "kernel", f"it sharpens with a Gaussian of sigma {sigma:g}, {kernel_size} pixels wide"
    )
    r.differs(tuple(lightness) != (1, 1), "it also changes the brightness")
    return _colour(r, ops.Sharpness(scaled(alpha, 13, 1)))


@RULES.of("ToGray")
def _to_gray(r: Any, num_output_channels: int, method: str) -> list[Op]:
    r.differs(
        method != "weighted_average" or num_output_channels not in (1, 3), "its grey is not the luma in RGB"
    )
    return _colour(r, ops.Grayscale(1 if num_output_channels == 1 else None))


@RULES.of("AdditiveNoise")
def _additive_noise(
    r: Any, noise_type: str, spatial_mode: str, noise_params: Any, approximation: float
) -> list[Op]:
    del approximation  # It only applies to noise that varies over the image.
    r.differs((noise_type, spatial_mode) != ("uniform", "constant"), "no op has this kind of noise")
    ranges = {scaled(each) for each in noise_params["ranges"]}
    r.differs(len(ranges) > 1, "each channel has a range of its own")
    return _colour(r, ops.ChannelShift(ranges.pop()))


@RULES.of("RGBShift")
def _rgb_shift(r: Any, r_shift_limit: Pair, g_shift_limit: Pair, b_shift_limit: Pair) -> list[Op]:
    limits = (r_shift_limit, g_shift_limit, b_shift_limit)
    ranges = [scaled(each, 1 / 255 if max(map(abs, each)) > 1 else 1) for each in limits]
    return _additive_noise(r, "uniform", "constant", {"ranges": ranges}, 1)


@RULES.of("ChannelShuffle")
def _channel_shuffle(r: Any) -> list[Op]:
    return [ops.ChannelShuffle()]


@RULES.of("ChannelDropout")
def _channel_dropout(r: Any, channel_drop_range: Pair, fill: float) -> list[Op]:
    return [ops.ChannelDropout(channel_drop_range, fill_value=_one_value(r, fill))]


@RULES.of("CoarseDropout")
def _coarse_dropout(
    r: Any, num_holes_range: Pair, hole_height_range: Pair, hole_width_range: Pair, fill: Any, fill_mask: Any
) -> list[Op]:
    r.differs(fill_mask is not None, "it also paints the masks")
    sizes = [scaled(hole_height_range), scaled(hole_width_range)]
    if hole_height_range[1] >= 1:
        # Half a pixel either way makes each whole size as likely as the next.
        pairs = zip(sizes, r.size("its holes are sized in pixels"), strict=True)
        slack = [(int(low), min(int(high), side), side) for (low, high), side in pairs]
        sizes = [
            scaled((max(low - 0.499, 0), min(high + 0.499, side)) if low < high else (low, high), 1 / side)
            for low, high, side in slack
        ]
    elif r.frame.has_size:
        coarse = any(
            0 < (b - a) * side < 0.5 / MAX_DISTANCE for (a, b), side in zip(sizes, r.frame.size, strict=True)
        )
        r.defect(coarse, "it rounds sizes down, which shows in so narrow a range")
    own: dict[str, Any] = (
        {"size": sizes[0]} if sizes[0] == sizes[1] else {"height": sizes[0], "width": sizes[1]}
    )
    own["fill_value"] = "noise" if fill == "random" else _one_value(r, fill)
    made = (
        ops.Cutout(**own)
        if tuple(num_holes_range) == (1, 1)
        else ops.CoarseDropout(**own, holes=num_holes_range)
    )
    return _colour(r, made) if fill == "random" else [made]


@RULES.of("RandomGamma")
def _gamma(r: Any, gamma_limit: Pair) -> list[Op]:
    return _colour(r, ops.Gamma(scaled(gamma_limit, 0.01)))


@RULES.of("InvertImg")
def _invert(r: Any) -> list[Op]:
    return _colour(r, ops.Invert())


@RULES.of("Solarize")
def _solarize(r: Any, threshold_range: Pair) -> list[Op]:
    return _colour(r, ops.Solarize(threshold_range))


@RULES.of("Posterize")
def _posterize(r: Any, num_bits: Any) -> list[Op]:
    r.differs(isinstance(num_bits, list), "each channel keeps its own number of bits")
    return _colour(r, ops.Posterize(num_bits))


@RULES.of("Equalize")
def _equalize(r: Any, mode: str, by_channels: bool, mask: Any, mask_params: Any) -> list[Op]:
    r.differs(mask is not None or mask_params, "it takes its histogram under a mask")
    r.differs(mode != "cv" or not by_channels, "it does not equalise each channel as OpenCV does")
    return _colour(r, ops.Equalize())


@RULES.of("AutoContrast")
def _auto_contrast(r: Any, cutoff: float, ignore: Any, method: str) -> list[Op]:
    r.differs(
        method != "pil" or cutoff or ignore is not None, "it does not stretch from the least to the greatest"
    )
    r.defect(True, "it overlooks white pixels when it finds the greatest value")
    return _colour(r, ops.AutoContrast())


@RULES.of("CLAHE")
def _clahe(r: Any, clip_limit: Pair, tile_grid_size: tuple[int, int]) -> list[Op]:
    r.differs(len(set(tile_grid_size)) > 1, "its grid is not square")
    r.defect(r.frame.channels != 1, "on RGB it equalises Lab lightness, not the luma")
    return _colour(r, ops.CLAHE(clip_limit, tiles=tile_grid_size[0]))


@RULES.of("GaussianBlur")
def _gaussian_blur(r: Any, blur_limit: Pair, sigma_limit: Pair) -> list[Op]:
    # Past three deviations on each side, a kernel's width no longer shows.
    r.differs(any(blur_limit) and min(blur_limit) < 6 * sigma_limit[1], "blur_limit cuts its kernel short")
    return _colour(r, ops.GaussianBlur(sigma_limit))


@RULES.of("GaussNoise")
def _gauss_noise(
    r: Any, std_range: Pair, mean_range: Pair, per_channel: bool, noise_scale_factor: float
) -> list[Op]:
    r.differs(any(mean_range), "its noise has a mean")
    r.differs(not per_channel or noise_scale_factor != 1, "its noise is shared between values")
    return _colour(r, ops.GaussianNoise(std_range))


@RULES.of("ImageCompression")
def _compression(r: Any, compression_type: str, quality_range: Pair) -> list[Op]:
    r.differs(compression_type != "jpeg", f"it encodes as {compression_type}")
    r.defect(r.frame.channels != 1, "it encodes RGB as if it were BGR")
    return _colour(r, ops.JpegCompression(quality_range))


@RULES.of("Normalize")
def _normalize(r: Any, mean: Any, std: Any, max_pixel_value: float, normalization: str) -> list[Op]:
    if normalization == "image":
        return [ops.Standardize()]
    r.differs(normalization != "standard", f"it normalises by {normalization!r}")
    return [
        ops.Normalize(
            *(tuple(tidy(value * max_pixel_value) for value in np.ravel(each)) for each in (mean, std))
        )
    ]


@RULES.of("ToFloat")
def _to_float(r: Any, max_value: float | None) -> list[Op]:
    return [] if r.floats else [ops.Rescale(1 / (max_value or 255))]


@RULES.of("FromFloat")
def _from_float(r: Any, dtype: Any, max_value: float | None) -> list[Op]:
    plain = r.floats and r.frame.value_range == UNIT and dtype == "uint8" and max_value in (None, 255)
    r.differs(not plain, "it does more than turn 0..1 into 0..255")
    return [ops.Rescale(255)]

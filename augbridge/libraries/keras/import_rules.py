"""`keras.layers` as ops. Each rule is given the layer's arguments as the layer stores them."""

import math
from typing import Any

import numpy as np

from augbridge import ops
from augbridge.core.ranges import Pair, is_number, tidy
from augbridge.libraries.keras.host import keras
from augbridge.libraries.keras.rules import FILL_MODES
from augbridge.libraries.reader import ImportRules, scaled, stays_uniform
from augbridge.ops import Op

RULES = ImportRules()
_FILLS = {theirs: ours for ours, theirs in FILL_MODES.items()} | {"wrap": "wrap"}
_DARK_RIM = "it takes the outside for black, which marks the rim"


def either_way(factor: Any, gain: float = 1.0, bias: float = 0.0) -> Pair:
    return scaled((-factor, factor) if is_number(factor) else factor, gain, bias)


def in_range(r: Any, value_range: Any, *made: Op) -> list[Op]:
    """`made`, if the layer is told the range that the images have."""
    have = r.frame.value_range
    agrees = have is not None and np.allclose(value_range, have, rtol=1e-6, atol=1e-6)
    r.defect(
        not agrees,
        f"it takes {value_range[0]:g}..{value_range[1]:g} for the range, and the images have another",
    )
    return list(made)


def sampling(r: Any, fill_mode: str, fill_value: float, interpolation: str) -> dict[str, Any]:
    r.defect(fill_mode == "wrap", "it does not blend across the seam of a wrap")
    value = fill_value if fill_mode == "constant" else None
    return {"fill": _FILLS[fill_mode], "fill_value": value, "interpolation": interpolation}


def with_a_sign(r: Any, make: Any, reach: Pair) -> list[Op]:
    """For layers that draw a size from `reach`, and then a sign."""
    low, high = reach
    if low <= 0:
        r.differs(low not in (0, -high), "its range reaches further one way than the other")
        return [make((-high, high))] * (high > 0)
    return r.one_of([[make(reach)], [make((-high, -low))]], [1, 1])


def rate(factor: Pair) -> float:
    """The layer draws a probability for each image, and then tosses a coin with it."""
    return tidy(sum(factor) / 2)


@RULES.of("Identity")
def _identity(r: Any) -> list[Op]:
    return []


@RULES.of("RandomFlip")
def _flip(r: Any, mode: str) -> list[Op]:
    both: list[Op] = [ops.HorizontalFlip(), ops.VerticalFlip()] if r.intent else [ops.Rotate90(2, p=0.5)]
    modes = {
        "horizontal": [ops.HorizontalFlip()],
        "vertical": [ops.VerticalFlip()],
        "horizontal_and_vertical": both,
    }
    return list(modes.get(mode, []))  # type: ignore[call-overload]


@RULES.of("RandomRotation")
def rotation(r: Any, factor: Any, fill_mode: str, interpolation: str, fill_value: float) -> list[Op]:
    low, high = degrees = either_way(factor, 360)
    turns = (high - low) / 360
    # Many turns cover the circle evenly, except for the part of a turn that is left over.
    if max(-low, high) > 360 and turns >= 1 and (turns % 1) * (1 - turns % 1) / turns < 0.01:
        degrees = -180.0, 180.0
    return [ops.Rotate(degrees, **sampling(r, fill_mode, fill_value, interpolation))]


@RULES.of("RandomTranslation")
def translation(
    r: Any, height_factor: Any, width_factor: Any, fill_mode: str, interpolation: str, fill_value: float
) -> list[Op]:
    own = sampling(r, fill_mode, fill_value, interpolation)
    return [ops.Shift(either_way(width_factor), either_way(height_factor), **own)]


@RULES.of("RandomZoom")
def zoom(
    r: Any, height_factor: Any, width_factor: Any, fill_mode: str, interpolation: str, fill_value: float
) -> list[Op]:
    view, per_axis = either_way(height_factor, bias=1), width_factor is not None
    r.differs(
        per_axis and either_way(width_factor, bias=1) != view, "width and height zoom by different ranges"
    )
    return [ops.Zoom(view=view, per_axis=per_axis, **sampling(r, fill_mode, fill_value, interpolation))]


@RULES.of("RandomShear")
def shear(
    r: Any, x_factor: Any, y_factor: Any, interpolation: str, fill_mode: str, fill_value: float
) -> list[Op]:
    r.defect(True, "it shears about the top left corner, so the picture drifts")
    slopes = [either_way(factor or 0) for factor in (x_factor, y_factor)]
    r.differs(any(low > 0 for low, _ in slopes), "it leaves out the smallest slopes")
    x, y = (tidy(math.degrees(math.atan(high))) for _, high in slopes)
    return [ops.Shear(x, y, **sampling(r, fill_mode, fill_value, interpolation))]


@RULES.of("CenterCrop")
def _center_crop(r: Any, height: int, width: int) -> list[Op]:
    too_small = r.frame.has_size and (r.frame.height < height or r.frame.width < width)
    return [
        ops.Resize(height, width, crop=True, interpolation="bilinear")
        if too_small
        else ops.CenterCrop(height, width)
    ]


@RULES.of("RandomCrop")
def _random_crop(r: Any, height: int, width: int) -> list[Op]:
    if not r.intent:
        full_height, full_width = r.size("it is only random where both sides have room")
        r.differs(full_height <= height or full_width <= width, "one side has no room, so it is not random")
    return [ops.RandomCrop(height, width)]


@RULES.of("Resizing")
def resizing(
    r: Any, height: int, width: int, interpolation: str, crop_to_aspect_ratio: bool,
    pad_to_aspect_ratio: bool, fill_mode: str, fill_value: float, antialias: bool,
) -> list[Op]:  # fmt: skip
    r.differs(interpolation not in ("bilinear", "nearest"), f"its interpolation is {interpolation}")
    on_torch = keras.backend.backend() == "torch"
    r.defect(interpolation == "nearest" and on_torch, "on torch its nearest pixels are half a pixel off")
    own: dict[str, Any] = {
        "interpolation": interpolation,
        "antialias": antialias and interpolation == "bilinear",
    }
    if pad_to_aspect_ratio:
        r.defect(True, "it pads before it resizes, and rounds the padding its own way")
        return [ops.Letterbox(height, width, fill=_FILLS[fill_mode], fill_value=fill_value, **own)]  # type: ignore[arg-type]
    return [ops.Resize(height, width, crop=crop_to_aspect_ratio, **own)]


@RULES.of("ZeroPadding2D")
def _zero_padding(r: Any, padding: Any) -> list[Op]:
    r.differs(len(set(np.ravel(padding))) > 1, "it pads the sides unequally")
    return [ops.Pad(int(np.ravel(padding)[0]), fill="constant", fill_value=0)]


@RULES.of("RandomBrightness")
def brightness(r: Any, factor: Any, value_range: Pair) -> list[Op]:
    return in_range(r, value_range, ops.Brightness(offset=either_way(factor)))


@RULES.of("RandomContrast")
def _contrast(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (0, number).
    down, up = (factor[1], factor[1]) if r.intent and factor[0] == 0 else factor
    return in_range(r, value_range, ops.Contrast(scaled((-down, up), bias=1)))


def hsv_saturation(r: Any, factor: Pair) -> Op:
    def gain(value: Any) -> Any:
        return value / (1 - value)

    r.differs(factor[0] < 0, "a negative factor gives the opposite colours")
    r.differs(
        factor[1] >= 1 or not stays_uniform(factor, gain),
        "it draws factor / (1 - factor), far from uniformly",
    )
    r.defect(not r.frame.value_range or r.frame.value_range[0] != 0, "it takes 0 for black")
    return ops.Saturation(scaled(list(map(gain, factor))), model="hsv")


@RULES.of("RandomSaturation")
def _saturation(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (-number, number), and documented as (0, number).
    factor = (max(factor[0], 0), factor[1]) if r.intent else factor
    clips = tuple(value_range) == (0, 1) or (factor[1] <= 0.5 and value_range[0] <= 0 and value_range[1] >= 1)
    r.defect(not clips, "it lets saturation pass 1, which gives negative values")
    return [hsv_saturation(r, factor)]


@RULES.of("RandomColorDegeneration")
def degeneration(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    # A single number is stored as (-number, number), and documented as (0, number).
    factor = (0, factor[1]) if r.intent and factor[0] == -factor[1] else factor
    return in_range(r, value_range, ops.Saturation(scaled(factor, -1, 1)))


@RULES.of("RandomHue")
def hue(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    return in_range(r, value_range, *with_a_sign(r, ops.Hue, scaled(factor, 180)))


@RULES.of("RandomColorJitter")
def _color_jitter(
    r: Any,
    value_range: Pair,
    brightness_factor: Any,
    contrast_factor: Any,
    saturation_factor: Any,
    hue_factor: Any,
) -> list[Op]:
    del value_range  # Its four layers have it.
    factors = {
        "brightness": brightness_factor,
        "contrast": contrast_factor,
        "saturation": saturation_factor,
        "hue": hue_factor,
    }
    return in_its_layers(r, [name for name, factor in factors.items() if factor is not None])


def in_its_layers(r: Any, names: list[str]) -> list[Op]:
    return [op for made in r.each([getattr(r.layer, f"random_{name}") for name in names]) for op in made]


@RULES.of("RandomSharpness")
def _sharpness(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    r.defect(True, _DARK_RIM)
    return in_range(r, value_range, ops.Sharpness(scaled(factor, 2)))


@RULES.of("RandomGaussianBlur")
def _gaussian_blur(r: Any, factor: Pair, kernel_size: Pair, sigma: Pair, value_range: Pair) -> list[Op]:
    r.defect(True, _DARK_RIM)
    r.differs(min(kernel_size) < 6 * sigma[1], "kernel_size cuts its kernel short")
    return in_range(r, value_range, *r.gated([ops.GaussianBlur(sigma)], rate(factor)))


@RULES.of("RandomGrayscale")
def _grayscale(r: Any, factor: float) -> list[Op]:
    # On its own with p=1, the op would also run outside training.
    return [ops.Group(ops.Grayscale())] if factor == 1 else r.gated([ops.Grayscale()], factor)


@RULES.of("RandomInvert")
def _invert(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    r.defect(value_range[0] != 0, "it takes 0 for black")
    return in_range(r, value_range, *r.gated([ops.Invert()], rate(factor)))


@RULES.of("RandomErasing")
def _erasing(r: Any, factor: Pair, scale: Pair, fill_value: Any, value_range: Pair) -> list[Op]:
    r.defect(fill_value is None, "its noise is half black")
    r.differs(fill_value is not None and len(set(np.ravel(fill_value))) > 1, "it fills with a colour")
    r.differs(not stays_uniform(scale, np.sqrt), "it draws the square of each side, far from uniformly")
    fill = "noise" if fill_value is None else float(np.clip(np.ravel(fill_value)[0], *value_range))
    return r.gated([ops.Cutout(scaled(np.sqrt(scale)), fill_value=fill)], rate(factor))  # type: ignore[arg-type]


@RULES.of("RandomPosterization")
def posterization(r: Any, factor: Pair, value_range: Pair) -> list[Op]:
    fewest, most = factor
    r.defect(tuple(value_range) != (0, 255), "it rounds rescaled values down")
    bits = (fewest, most - (fewest < most)) if not r.intent else (most if fewest == 1 else fewest, most)
    return in_range(r, value_range, ops.Posterize(bits))


def solarizing(r: Any, addition: Pair, threshold: Pair, value_range: Pair) -> list[Op]:
    """`addition` and `threshold` are in levels of 255."""
    added = [ops.Brightness(offset=scaled(addition, 1 / 255))] * any(addition)
    return in_range(r, value_range, *added, ops.Solarize(scaled(threshold, 1 / 255)))


@RULES.of("Solarization")
def _solarization(r: Any, addition_factor: Pair, threshold_factor: Pair, value_range: Pair) -> list[Op]:
    def levels(factor: Pair) -> Pair:
        return factor[0] * (255 if r.intent else 1), factor[1] * 255

    return solarizing(r, levels(addition_factor), levels(threshold_factor), value_range)


@RULES.of("AutoContrast")
def _auto_contrast(r: Any, value_range: Pair) -> list[Op]:
    r.defect(True, "it also runs outside training")
    return in_range(r, value_range, ops.AutoContrast())


@RULES.of("Equalization")
def equalization(r: Any, value_range: Pair, bins: int) -> list[Op]:
    r.differs(bins != 256, f"its histogram has {bins} bins")
    r.defect(True, "its formula or its histogram is not that of Equalize")
    return in_range(r, value_range, ops.Equalize())


@RULES.of("MixUp")
def mix_up(r: Any, alpha: float) -> list[Op]:
    return [ops.MixUp(alpha)]


@RULES.of("Rescaling")
def rescaling(r: Any, scale: Any, offset: Any) -> list[Op]:
    if is_number(scale) and is_number(offset):
        return [ops.Rescale(scale, offset)] * ((scale, offset) != (1, 0))
    r.differs(
        max(np.ndim(scale), np.ndim(offset)) > 1 or np.min(scale) <= 0, "it is no positive scale a channel"
    )
    return [_normalize(-np.divide(offset, scale), np.divide(1, scale))]


@RULES.of("Normalization")
def _normalization(r: Any, axis: Any, mean: Any, variance: Any, invert: bool) -> list[Op]:
    r.differs(tuple(axis) not in ((), (-1,), (3,)), "its statistics are not one a channel")
    if mean is None and not has_statistics(r.layer):
        return [ops.Normalize()] * r.intent
    if mean is None:
        mean, variance = (keras.ops.convert_to_numpy(each) for each in (r.layer.mean, r.layer.variance))
    mean, std = np.ravel(mean), np.maximum(np.sqrt(np.ravel(variance)), keras.config.epsilon())
    return [_normalize(-mean / std, 1 / std) if invert else _normalize(mean, std)]


def has_statistics(layer: Any) -> bool:
    if layer.input_mean is not None or not layer.built:
        return layer.input_mean is not None
    return bool(keras.ops.any(layer.mean != 0) or keras.ops.any(layer.variance != 1))


def _normalize(mean: Any, std: Any) -> Op:
    return ops.Normalize(*(tuple(tidy(value) for value in np.ravel(each)) for each in (mean, std)))


@RULES.of("LayerNormalization")
def _layer_normalization(
    r: Any, axis: Any, epsilon: float, center: bool, scale: bool, beta_initializer: Any,
    gamma_initializer: Any, beta_regularizer: Any, gamma_regularizer: Any, beta_constraint: Any,
    gamma_constraint: Any,
) -> list[Op]:  # fmt: skip
    r.differs(center or scale, "it has weights")
    del (
        beta_initializer,
        gamma_initializer,
        beta_regularizer,
        gamma_regularizer,
        beta_constraint,
        gamma_constraint,
    )
    low, high = r.frame.value_range or (0, 1)
    r.differs(sorted(np.ravel(axis) % 4) != [1, 2, 3], "it does not normalise over the whole image")
    r.differs(epsilon > 1e-5 * (high - low) ** 2, "its epsilon is large enough to show")
    return [ops.Standardize()]

"""`keras_cv.layers` as ops. Where a layer does what Keras's does, it has that layer's rule."""

from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.ranges import Pair, is_number
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.keras import import_rules as like_keras
from augbridge.libraries.keras.import_rules import in_range
from augbridge.libraries.keras_cv.host import keras_cv
from augbridge.libraries.reader import ImportRules, scaled
from augbridge.ops import Op

RULES = ImportRules(
    RandomTranslation=like_keras.translation,
    RandomZoom=like_keras.zoom,
    Equalization=like_keras.equalization,
    MixUp=like_keras.mix_up,
    Rescaling=like_keras.rescaling,
)


def one_repetition(layer: Any) -> Any:
    """What `RepeatedAugmentation` does to any one image of its result."""
    return keras_cv.layers.RandomChoice(list(layer.augmenters))


def _uniform(r: Any, factor: Any) -> Any:
    r.differs(isinstance(factor, keras_cv.core.FactorSampler), "it does not draw uniformly")
    return factor


@RULES.of("RandomFlip")
def _flip(r: Any, mode: str, rate: float) -> list[Op]:
    flips = {"horizontal": ops.HorizontalFlip(p=rate), "vertical": ops.VerticalFlip(p=rate)}
    return [flip for name, flip in flips.items() if name in mode]


@RULES.of("RandomRotation")
def _rotation(
    r: Any, factor: Any, fill_mode: str, interpolation: str, fill_value: float, segmentation_classes: Any
) -> list[Op]:
    del segmentation_classes  # A spec turns masks without knowing their classes.
    return like_keras.rotation(r, factor, fill_mode, interpolation, fill_value)


@RULES.of("RandomShear")
def _shear(
    r: Any, x_factor: Any, y_factor: Any, interpolation: str, fill_mode: str, fill_value: float
) -> list[Op]:
    return like_keras.shear(
        r, _uniform(r, x_factor), _uniform(r, y_factor), interpolation, fill_mode, fill_value
    )


@RULES.of("RandomCrop")
def _random_crop(r: Any, height: int, width: int) -> list[Op]:
    r.defect(True, "it resamples the window, and at times skips a column")
    return [ops.RandomCrop(height, width)]


@RULES.of("RandomCropAndResize")
def _crop_and_resize(
    r: Any, target_size: Any, crop_area_factor: Any, aspect_ratio_factor: Any, interpolation: str
) -> list[Op]:
    r.defect(True, "it draws the aspect uniformly, and clips a window that does not fit")
    area, aspect = _uniform(r, crop_area_factor), _uniform(r, aspect_ratio_factor)
    return [
        ops.RandomResizedCrop(*target_size, area=area, aspect=aspect).replace(interpolation=interpolation)
    ]


@RULES.of("Resizing")
def _resizing(
    r: Any, height: int, width: int, interpolation: str, crop_to_aspect_ratio: bool, pad_to_aspect_ratio: bool
) -> list[Op]:
    r.differs(pad_to_aspect_ratio, "it pads on the right and at the bottom, and rounds the size down")
    return [ops.Resize(height, width, crop=crop_to_aspect_ratio).replace(interpolation=interpolation)]


@RULES.of("RandomBrightness")
def _brightness(r: Any, factor: Any, value_range: Pair) -> list[Op]:
    return like_keras.brightness(r, _uniform(r, factor), value_range)


@RULES.of("RandomContrast")
def _contrast(r: Any, factor: Any, value_range: Pair) -> list[Op]:
    down, up = (factor, factor) if is_number(factor) else factor
    return in_range(r, value_range, ops.Contrast(scaled((-down, up), bias=1)))


@RULES.of("RandomSaturation")
def _saturation(r: Any, factor: Any) -> list[Op]:
    return [like_keras.hsv_saturation(r, _uniform(r, factor))]


@RULES.of("RandomHue")
def _hue(r: Any, factor: Any, value_range: Pair) -> list[Op]:
    return like_keras.hue(r, _uniform(r, factor), value_range)


@RULES.of("RandomColorJitter")
def _color_jitter(
    r: Any,
    value_range: Pair,
    brightness_factor: Any,
    contrast_factor: Any,
    saturation_factor: Any,
    hue_factor: Any,
) -> list[Op]:
    del brightness_factor, contrast_factor, saturation_factor, hue_factor  # Its four layers have them.
    in_range(r, value_range)
    frame, r.frame = r.frame, replace(r.frame, value_range=BYTES)
    try:
        return like_keras.in_its_layers(r, ["brightness", "contrast", "saturation", "hue"])
    finally:
        r.frame = frame


@RULES.of("RandomColorDegeneration")
def _degeneration(r: Any, factor: Any) -> list[Op]:
    low, high = r.frame.value_range or (-1, 0)
    r.defect(low < 0 or high > 255, "it clips to 0..255")
    return [ops.Saturation(scaled(_uniform(r, factor), -1, 1))]


@RULES.of("RandomSharpness")
def _sharpness(r: Any, factor: Any, value_range: Pair) -> list[Op]:
    return in_range(r, value_range, ops.Sharpness(scaled(_uniform(r, factor), -1, 1)))


@RULES.of("Grayscale")
def _grayscale(r: Any, output_channels: int) -> list[Op]:
    return [ops.Grayscale(1 if output_channels == 1 else None)]


@RULES.of("RandomChannelShift")
def _channel_shift(r: Any, value_range: Pair, factor: Any, channels: int) -> list[Op]:
    r.differs(r.frame.channels not in (None, channels), f"it keeps {channels} channels")
    low, high = scaled(_uniform(r, factor), 0.5)
    r.differs(low > 0, "each channel draws a size and then a sign")
    return in_range(r, value_range, ops.ChannelShift(high))


@RULES.of("ChannelShuffle")
def _channel_shuffle(r: Any, groups: int) -> list[Op]:
    r.differs(groups != (r.frame.channels or 3), "it shuffles groups of channels")
    return [ops.ChannelShuffle()]


@RULES.of("Solarization")
def _solarization(r: Any, value_range: Pair, addition_factor: Any, threshold_factor: Any) -> list[Op]:
    return like_keras.solarizing(r, _uniform(r, addition_factor), _uniform(r, threshold_factor), value_range)


@RULES.of("Posterization")
def _posterization(r: Any, value_range: Pair, bits: int) -> list[Op]:
    return like_keras.posterization(r, (bits, bits), value_range)


@RULES.of("AutoContrast")
def _auto_contrast(r: Any, value_range: Pair) -> list[Op]:
    return in_range(r, value_range, ops.AutoContrast())


@RULES.of("RandomJpegQuality")
def _jpeg_quality(r: Any, factor: Any) -> list[Op]:
    in_range(r, UNIT)
    r.defect(True, "it never draws the highest quality, and decodes with a coarser transform")
    return [ops.JpegCompression(_uniform(r, factor))]


@RULES.of("CutMix")
def _cut_mix(r: Any, alpha: float) -> list[Op]:
    r.defect(True, "its labels ignore what the edge cuts off the box")
    return [ops.CutMix(alpha)]


@RULES.of("RandomApply")
def _apply(r: Any, layer: Any, rate: float, batchwise: bool, auto_vectorize: bool) -> list[Op]:
    del batchwise, auto_vectorize  # Each image has the same chances either way.
    [made] = r.each([layer])
    return r.gated(made, rate)


@RULES.of("RandomChoice")
def _choice(r: Any, layers: list[Any], auto_vectorize: bool, batchwise: bool) -> list[Op]:
    del batchwise, auto_vectorize  # Each image has the same chances either way.
    return r.one_of(r.each(layers), [1] * len(layers))


@RULES.of("RandomAugmentationPipeline")
def _pipeline(
    r: Any, layers: list[Any], augmentations_per_image: int, rate: float, auto_vectorize: bool
) -> list[Op]:
    return r.gated(_choice(r, layers, auto_vectorize, False), rate) * augmentations_per_image

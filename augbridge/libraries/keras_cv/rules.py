"""The rules for `keras_cv.layers`: those of Keras, with KerasCV's own layer wherever it has one."""

from dataclasses import replace
from functools import partial
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, is_number, is_pinned, scaled
from augbridge.libraries.calls import Call, Name, call
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.keras import colour as like_keras
from augbridge.libraries.keras import tables as keras_tables
from augbridge.libraries.keras.choices import in_written_order, mixing, own_layer
from augbridge.libraries.keras.geometry import SAMPLING, affine_by_layers, flip_mode, read_rotation
from augbridge.libraries.keras.tables import in_range
from augbridge.libraries.matches import ExportRules, Match, is_symmetric, mapped, reach, stock
from augbridge.libraries.native import Native
from augbridge.libraries.reader import ImportRules, Reader
from augbridge.ops import Op

_READ_ALIKE = (
    *("RandomTranslation", "RandomZoom", "RandomShear", "RandomBrightness", "RandomHue"),
    *("Equalization", "MixUp", "Rescaling"),
)
_RESAMPLES = "it resamples the window, and at times skips a column"
_CLIPS_WINDOW = "it draws the aspect uniformly, and clips a window that does not fit"
_COARSE_JPEG = "it never draws the highest quality, and decodes with a coarser transform"
_CUTS_OFF = "its labels ignore what the edge cuts off the box"
# Each image has the same chances whatever these say.
_BATCHING = ("batchwise", "auto_vectorize")

EXPORTS = ExportRules(keras_tables.EXPORTS)
IMPORTS = ImportRules({name: keras_tables.IMPORTS[name] for name in _READ_ALIKE})
EXPORTS[ops.Affine] = partial(affine_by_layers, EXPORTS)
EXPORTS[ops.Group] = EXPORTS[ops.ColorJitter] = partial(in_written_order, EXPORTS)
# A spec turns masks without knowing their classes.
IMPORTS.of("RandomRotation", also=(*SAMPLING, "segmentation_classes"))(read_rotation)
IMPORTS.of("RandomSaturation")(like_keras.read_hsv_saturation)


def layer(name: str, /, **arguments: Any) -> Call:
    return call(f"keras_cv.layers.{name}", **arguments)


def moved(match: Match) -> Match:
    """The same calls to KerasCV's layers of the same names."""
    paths = ((made.name.path.replace("keras.", "keras_cv."), made.arguments) for made in match.calls or ())
    return replace(match, calls=tuple(Call(Name(path), arguments) for path, arguments in paths))


@EXPORTS.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Brightness, ops.Hue)
def _as_in_keras(op: Op, frame: Frame) -> Match:
    return moved(keras_tables.EXPORTS.match(op, frame))


@EXPORTS.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: Op, frame: Frame) -> Match:
    return stock(layer("RandomFlip", mode=flip_mode(op), rate=op.p))


@IMPORTS.of("RandomFlip")
def _read_flip(reader: Reader, mode: str, rate: float) -> list[Op]:
    flips = {"horizontal": ops.HorizontalFlip(p=rate), "vertical": ops.VerticalFlip(p=rate)}
    return [flip for name, flip in flips.items() if name in mode]


@EXPORTS.of(ops.RandomCrop)
def _random_crop(op: ops.RandomCrop, frame: Frame) -> Match:
    return stock(layer("RandomCrop", height=op.height, width=op.width)).but(True, _RESAMPLES)


@IMPORTS.of("RandomCrop")
def _read_random_crop(reader: Reader, height: int, width: int) -> list[Op]:
    reader.defect(True, _RESAMPLES)
    return [ops.RandomCrop(height, width)]


@EXPORTS.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    window = {"crop_area_factor": op.area, "aspect_ratio_factor": op.aspect}
    made = layer("RandomCropAndResize", target_size=(op.height, op.width), **window)
    return stock(made).but(True, _CLIPS_WINDOW)


@IMPORTS.of("RandomCropAndResize")
def _read_crop_and_resize(
    reader: Reader, target_size: Any, crop_area_factor: Pair, aspect_ratio_factor: Pair, interpolation: str
) -> list[Op]:
    reader.defect(True, _CLIPS_WINDOW)
    made = ops.RandomResizedCrop(*target_size, area=crop_area_factor, aspect=aspect_ratio_factor)
    return [made.replace(interpolation=interpolation)]


@IMPORTS.of("Resizing")
def _read_resizing(
    reader: Reader, height: int, width: int, interpolation: str, crop_to_aspect_ratio: bool,
    pad_to_aspect_ratio: bool,
) -> list[Op]:  # fmt: skip
    reader.differs(pad_to_aspect_ratio, "it pads on the right and at the bottom, and rounds the size down")
    return [ops.Resize(height, width, crop=crop_to_aspect_ratio).replace(interpolation=interpolation)]


@EXPORTS.of(ops.ScaleJitter)
def _scale_jitter(op: ops.ScaleJitter, frame: Frame) -> Match:
    made = layer("JitteredResize", target_size=(op.height, op.width), scale_factor=op.scale)
    match = stock(made).but(True, "it pads with zeros on the right and at the bottom")
    return match.but(True, "a saved model that holds it does not load")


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


@IMPORTS.of("RandomApply", also=_BATCHING)
def _read_apply(reader: Reader, layer: Any, rate: float) -> list[Op]:
    return reader.gated(reader.in_order([layer]), rate)


@IMPORTS.of("RandomChoice", also=_BATCHING)
def _read_choice(reader: Reader, layers: list[Any]) -> list[Op]:
    return reader.one_of(reader.each(layers), [1] * len(layers))


@IMPORTS.of("RandomAugmentationPipeline", also=("auto_vectorize",))
def _read_pipeline(reader: Reader, layers: list[Any], augmentations_per_image: int, rate: float) -> list[Op]:
    return reader.gated(_read_choice(reader, layers), rate) * augmentations_per_image


@EXPORTS.of(ops.RandAugment)
def _rand_augment(op: ops.RandAugment, frame: Frame) -> Match:
    strength = {"augmentations_per_image": op.count, "magnitude": sum(bounds(op.magnitude)) / 2}
    match = stock(layer("RandAugment", value_range=frame.value_range, **strength)).always_applied(op)
    return match.but(True, "it picks from other ops, with no rotation")


@EXPORTS.of(ops.AugMix)
def _aug_mix(op: ops.AugMix, frame: Frame) -> Match:
    shape = {"num_chains": op.chains, "chain_depth": list(bounds(op.depth)), "alpha": op.alpha}
    severity = max(bounds(op.magnitude)[1], 0.01)
    made = layer("AugMix", value_range=frame.value_range, severity=severity, **shape)
    return stock(made).always_applied(op).but(True, "its ops have other limits")


@EXPORTS.of(ops.MixUp, ops.CutMix)
def _mix(op: ops.MixUp | ops.CutMix, frame: Frame) -> Match:
    match = mixing(op, layer(type(op).__name__, alpha=op.alpha))
    return match.but(isinstance(op, ops.CutMix), _CUTS_OFF)


@IMPORTS.of("CutMix")
def _read_cut_mix(reader: Reader, alpha: float) -> list[Op]:
    reader.defect(True, _CUTS_OFF)
    return [ops.CutMix(alpha)]


@EXPORTS.of(ops.Mosaic)
def _mosaic(op: ops.Mosaic, frame: Frame) -> Match:
    return mixing(op, layer("Mosaic", offset=op.x)).but(True, "each tile shows a corner of its image")


@EXPORTS.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    match = own_layer(op, frame, "keras_cv")
    return match.but(match.calls and op.host.heeds_training, "the wrapper passes no training flag")

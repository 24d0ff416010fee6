"""The traps of Keras's layers, and those that KerasCV's share."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from augbridge.core.frame import Frame
from augbridge.core.ranges import span
from augbridge.libraries.keras.colour import has_statistics
from augbridge.libraries.keras.host import LayerHost
from augbridge.libraries.keras.layers import children_of, declared_range, keras, package_of, stock_name
from augbridge.libraries.keras.tables import either_way
from augbridge.libraries.traps import Problems, Traps, images_of, names_of

if TYPE_CHECKING:
    from augbridge.libraries.keras.reader import LayerReader

TRAPS, SHARED_TRAPS, PIPELINE_TRAPS = Traps(), Traps(), Traps()
BEFORE_3_16 = tuple(map(int, keras.__version__.split(".")[:2])) < (3, 16)
_WARPS = ("RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear")
_INTENT = "from_native(..., intent=True)"


def _layers(reader: LayerReader, *names: str, library: str = "") -> list[Any]:
    layers = (layer for layer, _ in reader.visits if not library or package_of(layer) == library)
    return [layer for layer in layers if not names or stock_name(layer) in names]


@PIPELINE_TRAPS.at(
    "keras-shared-seed", fix="Give each its own seed. A spec's ops never share draws.", left_out=True
)
def _shared_seed(source: Any, frame: Frame, reader: LayerReader) -> Problems:
    # Keras's RandomColorJitter draws for the layers inside it.
    jitters = _layers(reader, "RandomColorJitter", library="keras")
    inner = {id(layer) for jitter in jitters for layer in children_of(jitter)}
    seeded = {id(layer): layer for layer in _layers(reader) if id(layer) not in inner}
    keys = [(package_of(layer), getattr(layer, "seed", None)) for layer in seeded.values()]
    # KerasCV takes a seed of 0 for none.
    repeated = {key for key in keys if keys.count(key) > 1 and key[1] is not None} - {("keras_cv", 0)}
    if shared := [layer for layer, key in zip(seeded.values(), keys, strict=True) if key in repeated]:
        yield f"Layers with one seed draw the same numbers, so these move together: {names_of(shared)}."


@PIPELINE_TRAPS.at("keras-resamples-again", fix="Put the ops in one Affine, which resamples once.")
def _resamples_again(source: Any, frame: Frame, reader: LayerReader) -> Problems:
    warps = [
        each for each in reader.layers if stock_name(each) in _WARPS and each.interpolation == "bilinear"
    ]
    if len(warps) > 1:
        yield f"Each of these resamples the image, which blurs it {len(warps)} times: {names_of(warps)}."


@PIPELINE_TRAPS.at("keras-no-xla", fix="Use ab.as_layer, which compiles, or augment in the input pipeline.")
def _no_xla(source: Any, frame: Frame, reader: LayerReader) -> Problems:
    failing = _layers(reader, *_WARPS, "MixUp", "RandAugment", library="keras")
    failing += _layers(reader, *_WARPS, "RandomCrop", "RandomChannelShift", "RandAugment", library="keras_cv")
    if keras.backend.backend() == "tensorflow" and failing:
        yield (
            f"XLA cannot compile {names_of(failing)}. A model that holds them loses XLA as a "
            "whole, or fails with it."
        )


@PIPELINE_TRAPS.at("keras-cv-predict", fix="Keep them out of the model. A spec is off outside training.")
def _predict(source: Any, frame: Frame, reader: LayerReader) -> Problems:
    layers = [layer for layer in reader.layers if package_of(layer) == "keras_cv"]
    if random := [layer for layer in layers if LayerHost(layer).for_eval() is not layer]:
        yield f"KerasCV ignores the training flag, so these also augment in predict: {names_of(random)}."


@PIPELINE_TRAPS.at("keras-bare-call", fix="Call model(x, training=False), or model.predict(x).")
def _bare_call(source: Any, frame: Frame, reader: LayerReader) -> Problems:
    random = [layer for layer in _layers(reader, library="keras") if stock_name(layer).startswith("Rand")]
    if reader.network and random:
        yield f"model(x) with no flag augments, as in training: {names_of(random)}."


@SHARED_TRAPS.at(
    "keras-value-range", fix="Give the layer the images' value_range, or move it before the rescaling."
)
def _value_range(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    declared, have = declared_range(layer), frame.value_range
    if not declared or (have and np.allclose(declared, have, atol=1e-6)):
        return
    name, inside = stock_name(layer), bool(have and declared[0] <= have[0] and have[1] <= declared[1])
    # These only clip to the range, and an erased box shows the range only in its noise.
    only_clips = name in ("RandomColorDegeneration", "RandomGaussianBlur") and inside
    if not (only_clips or (name == "RandomErasing" and layer.fill_value is not None)):
        yield f"It works in {span(declared)}, but is given {images_of(have)}."


@SHARED_TRAPS.at("keras-rotation-turns", "RandomRotation", fix="Divide the degrees by 360.")
def _rotation_turns(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    degrees = either_way(layer.factor, 360)
    if max(map(abs, degrees)) > 360:
        yield f"The factor counts whole turns: this is {span(degrees)} degrees."


@SHARED_TRAPS.at("keras-shear-corner", "RandomShear", fix=f"Use Shear, which {_INTENT} gives.")
def _shear_corner(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It shears about the top left corner, so the centre drifts by half the side times the factor."


@SHARED_TRAPS.at("keras-wrap-seam", *_WARPS, fix='Use fill="wrap" in a spec, which blends.')
def _wrap_seam(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if layer.fill_mode == "wrap" and layer.interpolation == "bilinear":
        yield "It does not blend across the seam."


@SHARED_TRAPS.at(
    "keras-saturation-neutral", "RandomSaturation", fix="Give a pair around 0.5, as in (0.4, 0.6)."
)
def _saturation_neutral(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    factor = LayerHost(layer).arguments()["factor"]
    if not isinstance(factor, tuple) or factor[0] > 0 or factor[1] >= 0.5:
        return
    gain = span([value / (1 - value) for value in factor])
    yield (
        f"The neutral factor is 0.5, not 0. This multiplies the saturation by {gain}, which "
        "nearly removes colour."
    )


@SHARED_TRAPS.at("keras-blur-rim", "RandomGaussianBlur", fix="Use GaussianBlur, which mirrors the rim.")
def _blur_rim(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It takes the outside for black, so the rim of the image darkens."


@SHARED_TRAPS.at("keras-mixup-labels", "MixUp", fix="Give one-hot labels, or use MixUp(classes=...).")
def _mixup_labels(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "Labels of shape (batch,) silently come back as (batch, batch)."


@TRAPS.at("keras-flip-one-coin", "RandomFlip", fix=f"Use one layer for each axis, or {_INTENT}.")
def _one_coin(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if layer.mode == "horizontal_and_vertical":
        yield "Both flips share one coin: half of the images turn by 180 degrees, and none is mirrored."


@TRAPS.at("keras-flip-mode", "RandomFlip", fix='Write "horizontal" or "vertical".', left_out=True)
def _flip_mode(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    known = layer.mode in ("horizontal", "vertical", "horizontal_and_vertical")
    if not known:
        yield f"{layer.mode!r} is not a mode that it knows, so it does nothing."


@TRAPS.at(
    "keras-contrast-rises",
    "RandomContrast",
    fix=f"Give the number twice, as in (0.2, 0.2), or use {_INTENT}.",
)
def _contrast_rises(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    down, up = layer.factor
    if down == 0 < up:
        yield f"Contrast only rises: the factor is 1 to {1 + up:g}, never {1 - up:g}."


@TRAPS.at(
    "keras-contrast-sorted", "RandomContrast", fix="To reach further down than up, use Contrast((low, high))."
)
def _contrast_sorted(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    down, up = layer.factor
    if 0 < down < up:
        yield f"It sorts the pair, so ({up:g}, {down:g}) too gives {span((1 - down, 1 + up))}."


@TRAPS.at(
    "keras-saturation-unclipped", "RandomSaturation", fix="Give value_range=(0, 1), whatever the images hold."
)
def _saturation_unclipped(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if layer.factor[1] > 0.5 and layer.value_range[1] > 1:
        yield "It clips saturation to value_range instead of 0..1, so vivid pixels turn negative."


@TRAPS.at(
    "keras-uint8",
    *("RandomBrightness", "RandomContrast", "RandomSaturation"),
    fix="Cast the images to float32 first. A spec takes either.",
)
def _uint8(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    outcome = "wraps their values around" if stock_name(layer) == "RandomBrightness" else "raises an error"
    if layer is reader.layers[0] and frame.value_range == (0, 255) and not reader.network:
        yield f"Called directly on uint8 images, it {outcome}."


@TRAPS.at("keras-crop-batch", "RandomCrop", fix="RandomCrop in a spec draws a window for each image.")
def _crop_batch(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "All the images of a batch get the same window."


@TRAPS.at("keras-crop-predict", "RandomCrop", fix="RandomCrop in a spec becomes a centre crop there.")
def _crop_predict(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It does not crop in predict, so a network that needs the size fails there."


@TRAPS.at("keras-crop-not-random", "RandomCrop", fix=f"Use {_INTENT}.")
def _crop_not_random(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if frame.has_size and (frame.height <= layer.height or frame.width <= layer.width):
        yield "One side has no room to move, so it takes the same window every time."


@TRAPS.at("keras-crop-boxes", "RandomCrop", fix="Use Keras 3.16, or pass the boxes to a spec.")
def _crop_boxes(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if BEFORE_3_16 and layer.bounding_box_format:
        yield "It moves boxes by the window's x for y, and y for x."


@TRAPS.at("keras-shear-boxes", "RandomShear", fix="Pass the boxes to a spec with Shear.")
def _shear_boxes(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    not_square = frame.has_size and frame.height != frame.width
    if layer.bounding_box_format and not_square:
        yield "On images that are not square, boxes leave their objects."


@TRAPS.at("keras-half-masks", "RandomFlip", fix='Give the layer dtype="float32", or use a spec.')
def _half_masks(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if BEFORE_3_16 and layer.compute_dtype in ("float16", "bfloat16"):
        yield f"It casts masks to {layer.compute_dtype}, which rounds large class numbers."


@TRAPS.at("keras-shear-save", "RandomShear", fix="Give pairs, as in (0, 0.2), or use Keras 3.16.")
def _shear_save(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    single = min(np.min(layer.x_factor), np.min(layer.y_factor)) < 0
    if BEFORE_3_16 and single:
        yield "With a single number for a factor, a saved model does not load again."


@TRAPS.at("keras-sharpness-rim", "RandomSharpness", fix="Use Sharpness, which leaves the rim alone.")
def _sharpness_rim(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It takes the outside for black, which draws a frame around the image."


@TRAPS.at("keras-blur-batch", "RandomGaussianBlur", fix="GaussianBlur draws for each image.")
def _blur_batch(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if layer.sigma[0] < layer.sigma[1]:
        yield "All the images of a batch get the same sigma."


@TRAPS.at(
    "keras-half-rate",
    *("RandomInvert", "RandomGaussianBlur", "RandomErasing"),
    fix="Give the probability twice: (p, p).",
)
def _half_rate(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    low, high = layer.factor
    if low == 0 < high:
        yield f"factor={high:g} applies it to {high / 2:.0%} of the images, not {high:.0%}."


@TRAPS.at("keras-erasing-noise", "RandomErasing", fix='Give a fill_value, or use Cutout(fill_value="noise").')
def _erasing_noise(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if layer.fill_value is None:
        yield "Its noise is clipped: half of it is black, and a sixth white."


@TRAPS.at("keras-noise-units", "GaussianNoise", fix="Use GaussianNoise(std=...), a share of the range.")
def _noise_units(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if frame.value_range and frame.value_range[1] >= 255:
        yield f"stddev={layer.stddev:g} is in levels, and cannot be seen in {images_of(frame.value_range)}."


@TRAPS.at("keras-posterize-bound", "RandomPosterization", fix="Give (bits, bits) for a fixed number.")
def _posterize_bound(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    fewest, most = layer.factor
    if fewest < most:
        yield f"The upper bound is left out: it keeps {span((fewest, most - 1))} bits, never {most}."


@TRAPS.at("keras-solarize-threshold", "Solarization", fix="Use Solarize(threshold=...).")
def _solarize_threshold(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    low, high = layer.threshold_factor
    if not high:
        yield "The default threshold is 0, so it inverts every pixel."
    if low:
        yield f"Only the upper bound is scaled, so the threshold is {span((low, high * 255))} levels of 255."


@TRAPS.at("keras-invert-range", "RandomInvert", fix="Use Invert, or invert before rescaling.")
def _invert_range(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    low, high = layer.value_range
    if low:
        yield f"It computes {high:g} - x, which turns {span((low, high))} into {span((0, high - low))}."


@TRAPS.at("keras-equalize-batch", "Equalization", fix="Use Equalize, which takes each image's own.")
def _equalize_batch(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It pools one histogram over the whole batch, so an image depends on its neighbours."


@TRAPS.at("keras-equalize-model", "Equalization", fix="Use Equalize, and ab.as_layer.")
def _equalize_model(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    listed = reader.source.layers if isinstance(reader.source, keras.Model) else reader.source
    if layer in (listed if isinstance(listed, list) else [listed]):
        yield "In a model, outside a Pipeline, it raises an error about a cycle."


@TRAPS.at("keras-autocontrast-predict", "AutoContrast", fix=f"For training alone, use {_INTENT}.")
def _autocontrast_predict(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    yield "It also runs in predict, unlike the layers around it."


@TRAPS.at("keras-grayscale-dict", "RandomGrayscale", fix="Pass it the images alone.")
def _grayscale_dict(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    with_boxes = any(getattr(each, "bounding_box_format", None) for each in _layers(reader))
    if with_boxes or _layers(reader, "MixUp", "CutMix"):
        yield "It fails on the dict of images and targets that the other layers need."


@TRAPS.at("keras-randaugment", "RandAugment", fix="Use augbridge's RandAugment, which follows the paper.")
def _randaugment(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    degrees = span([math.floor(value * 360) for value in layer.factor])
    yield (
        f"It picks its ops once a batch, and they go one way only: it turns by {degrees} "
        "degrees, and only brightens."
    )


@TRAPS.at(
    "keras-not-adapted",
    "Normalization",
    fix=f"Call layer.adapt(images) first, or {_INTENT}.fit(images).",
    left_out=True,
)
def _not_adapted(layer: Any, frame: Frame, reader: LayerReader) -> Problems:
    if not (has_statistics(layer) or reader.intent):
        yield "It has not been adapted, so it does nothing."

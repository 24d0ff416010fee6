"""The traps of KerasCV's layers alone. This does not import the library."""

from typing import Any

from augbridge.core.frame import Frame
from augbridge.libraries.reader import Reader
from augbridge.libraries.traps import Problems, Traps

TRAPS = Traps()
_SEEDED = ("RandomRotation", "RandomTranslation", "RandomZoom", "RandomFlip")
_UNSEEDED = ("RandomBrightness", "RandomContrast", "RandomSaturation")
_SPEC_SEEDS = "A spec draws from the seed that build and the adapters are given."


def _greatest(factor: Any) -> float:
    return max(getattr(factor, name, 0) for name in ("upper", "value", "max_value"))


@TRAPS.at("keras-cv-seed-ignored", *_UNSEEDED, fix=_SPEC_SEEDS)
def _seed_ignored(layer: Any, frame: Frame, reader: Reader) -> Problems:
    if layer.seed is not None:
        yield f"It ignores seed={layer.seed}."


@TRAPS.at("keras-cv-repeats-epochs", *_UNSEEDED, fix=_SPEC_SEEDS)
def _repeats_epochs(layer: Any, frame: Frame, reader: Reader) -> Problems:
    yield "In tf.data, once TensorFlow's global seed is set, it repeats the same draws in every epoch."


@TRAPS.at("keras-cv-seed-zero", *_SEEDED, fix="Give another seed.")
def _seed_zero(layer: Any, frame: Frame, reader: Reader) -> Problems:
    if layer.seed == 0:
        yield "It takes seed=0 for no seed."


@TRAPS.at("keras-cv-crop-resamples", "RandomCrop", fix="Use augbridge's RandomCrop, which copies.")
def _crop_resamples(layer: Any, frame: Frame, reader: Reader) -> Problems:
    yield "It resamples the window, so some crops skip a row or a column."


@TRAPS.at("keras-cv-saturation-nan", "RandomSaturation", fix="Keep the factor below 1.")
def _saturation_nan(layer: Any, frame: Frame, reader: Reader) -> Problems:
    if _greatest(layer.factor) == 1:
        yield "A factor of 1 is an infinite gain, which turns grey pixels into NaN."


@TRAPS.at("keras-cv-only-softens", "RandomSharpness", fix="Use Sharpness with a factor above 1.")
def _only_softens(layer: Any, frame: Frame, reader: Reader) -> Problems:
    yield "It never sharpens: a greater factor blurs more."


@TRAPS.at("keras-cv-one-channel", "Grayscale", fix="Give output_channels=3 for a network that takes RGB.")
def _one_channel(layer: Any, frame: Frame, reader: Reader) -> Problems:
    if layer.output_channels == 1:
        yield "It gives one channel, not three equal ones."


@TRAPS.at("keras-cv-cutout-width", "RandomCutout", fix="Use Cutout.")
def _cutout_width(layer: Any, frame: Frame, reader: Reader) -> Problems:
    if frame.has_size and _greatest(layer.width_factor) * frame.width > frame.height:
        yield f"The box is never wider than the image is high, {frame.height} pixels."


@TRAPS.at(
    "keras-cv-cutmix-labels",
    "CutMix",
    fix="Use augbridge's CutMix, which from_native(..., intent=True) gives.",
)
def _cutmix_labels(layer: Any, frame: Frame, reader: Reader) -> Problems:
    yield "Its labels count the part of the box that hangs over the edge, so they do not match the pixels."


@TRAPS.at("keras-cv-apply-save", "RandomApply", fix="Use an op's p=, and ab.as_layer.")
def _apply_save(layer: Any, frame: Frame, reader: Reader) -> Problems:
    yield "A saved model that holds it does not work once it is loaded."


@TRAPS.at(
    "keras-cv-repeated", "RepeatedAugmentation", fix="Repeat the images before the spec.", left_out=True
)
def _repeated(layer: Any, frame: Frame, reader: Reader) -> Problems:
    count = len(layer.augmenters)
    yield f"It gives {count} results for each image. A spec gives one, from one of the {count} augmenters."

"""What the stock layers of Keras and KerasCV do. Importing this imports Keras."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from augbridge.core.frame import Frame
from augbridge.core.keras_cv_internals import hidden_value_range
from augbridge.core.optional import require
from augbridge.core.ranges import Pair, is_number
from augbridge.libraries.host import BYTES, UNIT
from augbridge.ops import Rescale

keras = require("keras")

IMAGE_LAYERS = {
    name: kind
    for name, kind in vars(keras.layers).items()
    if isinstance(kind, type) and ".image_preprocessing." in kind.__module__
}
_OTHER_LAYERS = ("Rescaling", "Normalization", "Pipeline", "GaussianNoise", "ZeroPadding2D", "Cropping2D")
CLASSES = IMAGE_LAYERS | {name: getattr(keras.layers, name) for name in _OTHER_LAYERS}
CLASSES["Sequential"] = keras.Sequential

SEQUENCES = ("Pipeline", "Sequential", "Augmenter")
MIXING = {"MixUp", "CutMix", "FourierMix", "Mosaic"}
UNIT_CHANGES = {"Rescaling", "Normalization", "LayerNormalization"}
_STEADY = {"Resizing", "CenterCrop", "ZeroPadding2D", "Cropping2D", "Grayscale", *UNIT_CHANGES}
_MOVING_MASKS = {
    *("RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear", "RandomPerspective"),
    *("RandomCrop", "CenterCrop", "Resizing"),
}
_MOVING = {
    *("RandomElasticTransform", "RandomCropAndResize", "JitteredResize", "RandomAspectRatio", "RandAugment"),
    *("AugMix", "ZeroPadding2D", "Cropping2D", "MaxNumBoundingBoxes", *_MOVING_MASKS, *MIXING),
}
_CHOOSING = {"RandomApply", "RandomChoice", "RandomAugmentationPipeline", "RepeatedAugmentation"}
# These take no `value_range`, and assume one.
_ASSUMED_RANGES = {("keras_cv", "RandomJpegQuality"): UNIT, ("keras_cv", "RandomColorDegeneration"): BYTES}


def classes_of(package: str) -> Mapping[str, type]:
    if package == "keras":
        return CLASSES
    from augbridge.libraries.keras_cv import layers

    return layers.CLASSES


def package_of(layer: Any) -> str:
    from_keras_cv = any(kind.__module__.startswith("keras_cv.") for kind in type(layer).__mro__)
    return "keras_cv" if from_keras_cv else "keras"


def stock_name(layer: Any) -> str:
    """The name of a layer that its library wrote. Empty for any other, and for one that holds a function."""
    module, name = type(layer).__module__, type(layer).__name__
    return name if module.startswith(("keras.", "keras_cv.")) and name not in ("Lambda", "Functional") else ""


def in_sequence(layer: Any) -> list[Any]:
    """The layers that run one after another."""
    if stock_name(layer) in SEQUENCES:
        return [leaf for child in layer.layers for leaf in in_sequence(child)]
    return [layer]


def children_of(layer: Any) -> list[Any]:
    """The layers that are attributes of this one."""
    lists = (value if isinstance(value, list) else [value] for value in vars(layer).values())
    values = (entry for entries in lists for entry in entries)
    return list({id(value): value for value in values if isinstance(value, keras.layers.Layer)}.values())


def leaves_of(layer: Any) -> Iterator[Any]:
    for part in in_sequence(layer):
        if stock_name(part) in _CHOOSING:
            yield from (leaf for child in children_of(part) for leaf in leaves_of(child))
        else:
            yield part


def declared_range(layer: Any) -> Pair | None:
    name, library = stock_name(layer), package_of(layer)
    # Saturation does not depend on the scale, and Keras's layer clips saturation to its `value_range`.
    if name == "RandomSaturation":
        return None
    found = getattr(layer, "value_range", None) or hidden_value_range(layer)
    return (float(found[0]), float(found[1])) if found else _ASSUMED_RANGES.get((library, name))


def takes_flag(layer: Any) -> bool:
    return "training" in inspect.signature(layer.call).parameters


def moves(layer: Any) -> bool:
    name = stock_name(layer)
    known = name in classes_of(package_of(layer)) or name in UNIT_CHANGES
    return name in _MOVING or not known


def moves_masks(layer: Any) -> bool:
    return package_of(layer) == "keras" and stock_name(layer) in _MOVING_MASKS


def _fixed_size(layer: Any) -> tuple[int, int] | None:
    name = stock_name(layer)
    if name in ("Resizing", "CenterCrop", "RandomCrop"):
        return layer.height, layer.width
    if name in ("RandomCropAndResize", "JitteredResize"):
        return tuple(getattr(layer, "crop_size", None) or layer.target_size)
    return None


def output_after(frame: Frame, layer: Any) -> Frame:
    name = stock_name(layer)
    if size := _fixed_size(layer):
        return replace(frame, height=size[0], width=size[1])
    if name == "Grayscale":
        return replace(frame, channels=layer.output_channels)
    if name == "Rescaling" and is_number(layer.scale) and is_number(layer.offset):
        return Rescale(layer.scale, layer.offset).output(frame)
    if name in UNIT_CHANGES:
        return replace(frame, value_range=None, normalized=True)
    choices = leaves_of(layer) if name in _CHOOSING else ()
    if name == "RandomAspectRatio" or any(output_after(frame, leaf).size != frame.size for leaf in choices):
        return replace(frame, height=None, width=None)
    if name and package_of(layer) == "keras" and name not in IMAGE_LAYERS:
        _, height, width, channels = layer.compute_output_shape((1, *frame.size, frame.channels))
        return replace(frame, height=height, width=width, channels=channels)
    return frame


def outside_training(layer: Any) -> Any:
    """What the layer does in `predict`, except that random layers are off and sizes hold."""
    name, library, size = stock_name(layer), package_of(layer), _fixed_size(layer)
    if name in _STEADY or (name, library) == ("AutoContrast", "keras"):
        return layer
    if name == "RandomCrop" and size:
        return keras.layers.CenterCrop(*size, dtype="float32")
    if size:
        way = "pad_to_aspect_ratio" if name == "JitteredResize" else "crop_to_aspect_ratio"
        return keras.layers.Resizing(*size, **{way: True}, dtype="float32")
    return None if library == "keras_cv" or (name and takes_flag(layer)) else layer

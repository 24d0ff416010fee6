"""Each piece of work, written by hand with Keras layers, KerasCV and tf.image, and the ways to run them."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import tensorflow as tf
from cases import EPOCH, Case, Data, Rival, images_of, scaled

from augbridge.core.optional import require
from augbridge.engines.cpu.workers import usable_cores

tf.get_logger().setLevel("ERROR")
_RANGE = (0, 255)
Table = dict[str, Callable[[], Any]]


def _shared_layers(layers: Any, height: int, width: int) -> Table:
    """What Keras and KerasCV spell alike."""
    size, edge = (height, width), {"fill_mode": "nearest"}
    return {
        "caltech": lambda: [
            layers.RandomRotation(30 / 360, **edge),
            layers.RandomTranslation(0.1, 0.1, **edge),
            layers.RandomShear(x_factor=0.0035, **edge),
            layers.RandomZoom(0.2, 0.2, **edge),
            layers.RandomFlip("horizontal"),
            layers.Rescaling(1 / 255),
        ],
        "monkeys": lambda: [
            layers.RandomFlip("horizontal_and_vertical"),
            layers.RandomRotation(0.1),
            layers.RandomZoom(0.2),
            layers.Rescaling(1 / 255),
        ],
        "mnist": lambda: [
            layers.RandomTranslation(3.5 / height, 3.5 / width, "constant", "nearest"),
            layers.RandomBrightness(0.5),
            layers.Rescaling(1 / 255),
        ],
        "HorizontalFlip": partial(layers.RandomFlip, "horizontal"),
        "VerticalFlip": partial(layers.RandomFlip, "vertical"),
        "Rotate": partial(layers.RandomRotation, 30 / 360),
        "Shift": partial(layers.RandomTranslation, 0.1, 0.1),
        "Zoom": partial(layers.RandomZoom, 0.2),
        "Shear": partial(layers.RandomShear, x_factor=0.18),
        "Affine": lambda: [
            layers.RandomZoom(0.2),
            layers.RandomRotation(30 / 360),
            layers.RandomTranslation(0.1, 0.1),
        ],
        "Resize": partial(layers.Resizing, *scaled(*size, 0.7)),
        "ResizeLongest": partial(layers.Resizing, *scaled(*size, 0.7)),
        "ResizeShortest": partial(layers.Resizing, *scaled(*size, 1.4)),
        "Letterbox": partial(layers.Resizing, height, width * 3 // 4, pad_to_aspect_ratio=True),
        "RandomCrop": partial(layers.RandomCrop, *scaled(*size, 0.85)),
        "Brightness": partial(layers.RandomBrightness, 0.3),
        "Contrast": partial(layers.RandomContrast, factor=0.3, value_range=_RANGE),
        "Saturation": partial(layers.RandomColorDegeneration, 0.3),
        "Hue": partial(layers.RandomHue, 0.1, _RANGE),
        "Sharpness": partial(layers.RandomSharpness, 0.5, _RANGE),
        "ColorJitter": partial(layers.RandomColorJitter, _RANGE, 0.3, 0.3, (0.4, 0.6), 0.1),
        "Solarize": partial(layers.Solarization, value_range=_RANGE, threshold_factor=0.5),
        "AutoContrast": partial(layers.AutoContrast, _RANGE),
        "Equalize": partial(layers.Equalization, _RANGE),
        "RandAugment": partial(layers.RandAugment, _RANGE, 2),
        "TrivialAugment": partial(layers.RandAugment, _RANGE, 1),
        "AugMix": partial(layers.AugMix, _RANGE),
        "MixUp": layers.MixUp,
        "CutMix": layers.CutMix,
        "Rescale": partial(layers.Rescaling, 1 / 255),
    }


def _with_long_presets(table: Table, channels: int) -> Table:
    """Layers have no `p`, so `stateless` gets the five ops that an image meets most often."""
    colour = ["Saturation"] if channels == 3 else []
    presets = {
        "stateless": ["Rotate", "Shift", "Contrast", "Brightness", *colour, "Rescale"],
        "heavy": [
            "HorizontalFlip",
            "Affine",
            "Brightness",
            "Contrast",
            *colour,
            *["Hue"] * len(colour),
            "Cutout",
            "Rescale",
        ],
        "imagenet": ["RandomResizedCrop", "HorizontalFlip", "Brightness", "Contrast", *colour, "Rescale"],
    }

    def stack(names: list[str]) -> list[Any]:
        return tf.nest.flatten([table[name]() for name in names])

    return table | {name: partial(stack, ops) for name, ops in presets.items() if table.keys() >= set(ops)}


def keras(case: Case, data: Data) -> dict[str, Rival]:
    layers, size, always = require("keras").layers, case.size, (1.0, 1.0)
    table = _shared_layers(layers, *size) | {
        "Perspective": partial(layers.RandomPerspective, always, 0.2),
        "Elastic": partial(layers.RandomElasticTransform, always),
        "Resize antialias": partial(layers.Resizing, *scaled(*size, 0.43), antialias=True),
        "CenterCrop": partial(layers.CenterCrop, *scaled(*size, 0.85)),
        "Pad": partial(layers.ZeroPadding2D, max(size[0] // 28, 1)),
        "Grayscale": partial(layers.RandomGrayscale, 1.0),
        "Invert": partial(layers.RandomInvert, always),
        "Posterize": partial(layers.RandomPosterization, (4, 4)),
        "CLAHE": layers.ContrastLimitedAdaptiveHistogramEqualization,
        "GaussianBlur": partial(layers.RandomGaussianBlur, always, 13, (0.5, 2.0)),
        "GaussianNoise": partial(layers.GaussianNoise, 0.1),
        "Cutout": partial(layers.RandomErasing, always, fill_value=0.0),
        "RandomErasing": partial(layers.RandomErasing, always, fill_value=0.0),
        "Normalize": partial(
            layers.Normalization, mean=[115] * case.channels, variance=[3364] * case.channels
        ),
    }
    if case.targets:
        boxes = {"boxes": data["boxes"], "labels": data["box_labels"]}
        data = {name: data[name] for name in data.keys() & {"images", "labels"}} | {
            "segmentation_masks": data["masks"][..., None],
            "bounding_boxes": boxes,
        }
    return _stacked(case, _with_long_presets(table, case.channels), data)


def keras_cv(case: Case, data: Data) -> dict[str, Rival]:
    """Few of its layers take both masks and boxes, so it runs without them alone."""
    layers, size = require("keras_cv").layers, case.size
    table = _shared_layers(layers, *size) | {
        "RandomResizedCrop": partial(layers.RandomCropAndResize, size, (0.08, 1.0), (3 / 4, 4 / 3)),
        "ScaleJitter": partial(layers.JitteredResize, size, (0.5, 2.0)),
        "ChannelShift": partial(layers.RandomChannelShift, _RANGE, 0.2, case.channels),
        "ChannelShuffle": layers.ChannelShuffle,
        "Grayscale": partial(layers.Grayscale, 3),
        "Posterize": partial(layers.Posterization, _RANGE, 4),
        "GaussianBlur": partial(layers.RandomGaussianBlur, 13, (0.5, 2.0)),
        "JpegCompression": partial(layers.RandomJpegQuality, (30, 90)),
        "Cutout": partial(layers.RandomCutout, (0.1, 0.3), (0.1, 0.3)),
        "GridMask": layers.GridMask,
        "Mosaic": layers.Mosaic,
    }
    return {} if case.targets else _stacked(case, _with_long_presets(table, case.channels), data)


def _stacked(case: Case, table: Table, data: Any) -> dict[str, Rival]:
    if case.work not in table:
        return {}
    stack = tf.nest.flatten(table[case.work]())
    if case.work == "Normalize":
        # Its constants must not be made inside a graph.
        stack[0].build(data["images"].shape)
    for layer in stack if case.targets else ():
        layer.bounding_box_format = "xyxy"

    def augment(batch: Any) -> Any:
        batch = batch | {"images": tf.cast(batch["images"], tf.float32)}
        first = batch if len(batch) > 1 else batch["images"]
        return reduce(lambda x, layer: layer(x, training=True), stack, first)

    return _setups(case, augment, data)


def tf_image(case: Case, data: Data) -> dict[str, Rival]:
    """Its random functions draw once a call, so most go image by image."""
    image, size = tf.image, case.size
    crop, margin = scaled(*size, 0.85), max(size[0] // 28, 1)

    def each(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return partial(tf.map_fn, function)

    def pad(x: Any, pixels: int, mode: str) -> Any:
        return tf.pad(x, [[0, 0], [pixels] * 2, [pixels] * 2, [0, 0]], mode)

    def digit(x: Any) -> Any:
        return image.random_brightness(image.random_crop(x, (*size, case.channels)), 0.5)

    def turn(x: Any) -> Any:
        return image.rot90(x, tf.random.uniform((), 0, 4, tf.int32))

    function = {
        "mnist": lambda x: tf.map_fn(digit, tf.cast(pad(x, 3, "CONSTANT"), tf.float32) / 255),
        "HorizontalFlip": image.random_flip_left_right,
        "VerticalFlip": image.random_flip_up_down,
        "Transpose": image.transpose,
        "Rotate90": each(turn) if size[0] == size[1] else image.rot90,
        "Resize": partial(image.resize, size=scaled(*size, 0.7)),
        "Resize antialias": partial(image.resize, size=scaled(*size, 0.43), antialias=True),
        "RandomHeight": lambda x: image.resize(
            x, (tf.random.uniform((), *scaled(size[0] * 0.8, size[0] * 1.2, 1), tf.int32), size[1])
        ),
        "RandomWidth": lambda x: image.resize(
            x, (size[0], tf.random.uniform((), *scaled(size[1] * 0.8, size[1] * 1.2, 1), tf.int32))
        ),
        "CenterCrop": lambda x: image.resize_with_crop_or_pad(x, *crop),
        "RandomCrop": each(lambda x: image.random_crop(x, (*crop, case.channels))),
        "Pad": lambda x: pad(x, margin, "SYMMETRIC"),
        "Brightness": each(lambda x: image.random_brightness(x, 0.3)),
        "Contrast": each(lambda x: image.random_contrast(x, 0.7, 1.3)),
        "Saturation": each(lambda x: image.random_saturation(x, 0.7, 1.3)),
        "Hue": each(lambda x: image.random_hue(x, 0.05)),
        "Grayscale": lambda x: image.grayscale_to_rgb(image.rgb_to_grayscale(x)),
        "Gamma": each(lambda x: image.adjust_gamma(x, tf.random.uniform((), 0.7, 1.3))),
        "JpegCompression": each(lambda x: image.random_jpeg_quality(x, 30, 90)),
        "Standardize": image.per_image_standardization,
    }.get(case.work)
    return (
        _setups(case, lambda batch: function(batch["images"]), data) if function and not case.targets else {}
    )


def _setups(case: Case, augment: Callable[[Any], Any], data: Any) -> dict[str, Rival]:
    setups = {}
    if case.through != "map_dataset":
        setups |= {"tf.function": traced(augment, data, xla=False), "XLA": traced(augment, data, xla=True)}
    if case.through not in ("image", "layer"):
        setups["tf.data"] = one_epoch(repeated(data).map(augment, num_parallel_calls=usable_cores()))
    return setups


def traced(function: Callable[[Any], Any], data: Any, xla: bool) -> Rival:
    graph, tensors = (
        tf.function(function, jit_compile=xla, autograph=False),
        tf.nest.map_structure(tf.constant, data),
    )
    # Execution on the CPU is synchronous, and a copy to NumPy would be timed too.
    return lambda: images_of(graph(tensors))


def repeated(data: Any) -> Any:
    return tf.data.Dataset.from_tensors(data).repeat(EPOCH)


def one_epoch(dataset: Any) -> Rival:
    ahead = dataset.prefetch(2)
    return lambda: range(sum(len(images_of(batch)) for batch in ahead))


def called_back(make_batch: Callable[[], list[np.ndarray]]) -> dict[str, Rival]:
    """Python inside tf.data, at its best: one call a batch."""
    types = [tf.as_dtype(array.dtype) for array in make_batch()]

    def step(_: Any) -> Any:
        return tuple(tf.nest.flatten(tf.numpy_function(make_batch, [], types)))

    calls = {"serial map": None, "parallel map": usable_cores()}
    return {name: one_epoch(repeated(0).map(step, num_parallel_calls=count)) for name, count in calls.items()}

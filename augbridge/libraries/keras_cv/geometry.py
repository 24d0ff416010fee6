"""Flips, resizes and crops, to and from `keras_cv.layers`."""

from functools import partial
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair
from augbridge.libraries.keras.geometry import SAMPLING, affine_by_layers, flip_mode, read_rotation
from augbridge.libraries.keras_cv.tables import EXPORTS, IMPORTS, layer
from augbridge.libraries.matches import Match, stock
from augbridge.libraries.reader import Reader
from augbridge.ops import Op

_RESAMPLES = "it resamples the window, and at times skips a column"
_CLIPS_WINDOW = "it draws the aspect uniformly, and clips a window that does not fit"

EXPORTS[ops.Affine] = partial(affine_by_layers, EXPORTS)
# A spec turns masks without knowing their classes.
IMPORTS.of("RandomRotation", also=(*SAMPLING, "segmentation_classes"))(read_rotation)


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

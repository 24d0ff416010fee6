"""The ops that a spec is made of."""

from augbridge.ops.base import Op
from augbridge.ops.colour import (
    Brightness,
    ChannelShift,
    Contrast,
    Cutout,
    Grayscale,
    Hue,
    Saturation,
    Sharpness,
)
from augbridge.ops.geometry import Affine, HorizontalFlip, Rotate, Rotate90, Shear, Shift, VerticalFlip, Zoom
from augbridge.ops.normalization import Normalize, Rescale, Standardize, ZCAWhiten
from augbridge.ops.sizing import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHeight,
    RandomResizedCrop,
    RandomWidth,
    Resize,
)

__all__ = [
    "Affine",
    "Brightness",
    "CenterCrop",
    "ChannelShift",
    "Contrast",
    "Cutout",
    "Grayscale",
    "HorizontalFlip",
    "Hue",
    "Normalize",
    "Op",
    "Pad",
    "RandomCrop",
    "RandomHeight",
    "RandomResizedCrop",
    "RandomWidth",
    "Rescale",
    "Resize",
    "Rotate",
    "Rotate90",
    "Saturation",
    "Sharpness",
    "Shear",
    "Shift",
    "Standardize",
    "VerticalFlip",
    "ZCAWhiten",
    "Zoom",
]

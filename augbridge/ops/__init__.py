"""The ops that a spec is made of."""

from augbridge.ops.base import Op
from augbridge.ops.choice import Group, OneOf, SomeOf
from augbridge.ops.colour import (
    Brightness,
    ChannelDropout,
    ChannelShift,
    ChannelShuffle,
    Contrast,
    Grayscale,
    Hue,
    Saturation,
    Sharpness,
)
from augbridge.ops.distortion import Elastic, GridDistortion, Perspective
from augbridge.ops.erasing import CoarseDropout, Cutout, GridMask, RandomErasing
from augbridge.ops.filters import GaussianBlur, GaussianNoise, JpegCompression, MotionBlur
from augbridge.ops.foreign import Custom
from augbridge.ops.geometry import (
    Affine,
    HorizontalFlip,
    Rotate,
    Rotate90,
    Shear,
    Shift,
    Transpose,
    VerticalFlip,
    Zoom,
)
from augbridge.ops.letterbox import Letterbox, PadTo, ResizeLongest, ResizeShortest, ScaleJitter
from augbridge.ops.mixing import CutMix, MixUp, Mosaic
from augbridge.ops.normalization import Normalize, Rescale, Standardize, ZCAWhiten
from augbridge.ops.policies import AugMix, ColorJitter, RandAugment, TrivialAugment
from augbridge.ops.sizing import (
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHeight,
    RandomResizedCrop,
    RandomWidth,
    Resize,
)
from augbridge.ops.tone import CLAHE, AutoContrast, Equalize, Gamma, Invert, Posterize, Solarize

__all__ = [
    "CLAHE",
    "Affine",
    "AugMix",
    "AutoContrast",
    "Brightness",
    "CenterCrop",
    "ChannelDropout",
    "ChannelShift",
    "ChannelShuffle",
    "CoarseDropout",
    "ColorJitter",
    "Contrast",
    "Custom",
    "CutMix",
    "Cutout",
    "Elastic",
    "Equalize",
    "Gamma",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "GridDistortion",
    "GridMask",
    "Group",
    "HorizontalFlip",
    "Hue",
    "Invert",
    "JpegCompression",
    "Letterbox",
    "MixUp",
    "Mosaic",
    "MotionBlur",
    "Normalize",
    "OneOf",
    "Op",
    "Pad",
    "PadTo",
    "Perspective",
    "Posterize",
    "RandAugment",
    "RandomCrop",
    "RandomErasing",
    "RandomHeight",
    "RandomResizedCrop",
    "RandomWidth",
    "Rescale",
    "Resize",
    "ResizeLongest",
    "ResizeShortest",
    "Rotate",
    "Rotate90",
    "Saturation",
    "ScaleJitter",
    "Sharpness",
    "Shear",
    "Shift",
    "Solarize",
    "SomeOf",
    "Standardize",
    "Transpose",
    "TrivialAugment",
    "VerticalFlip",
    "ZCAWhiten",
    "Zoom",
]

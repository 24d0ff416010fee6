"""Define an image augmentation once, and run it on any backend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from augbridge.augmenter import Augmenter, build
from augbridge.backends import register_backend
from augbridge.core.errors import AugbridgeError, DataError, MissingLibraryError, SpecError, UnsupportedError
from augbridge.data.flows import dataset_from_directory, flow, flow_from_dataframe, flow_from_directory
from augbridge.integrations.as_layer import as_layer
from augbridge.integrations.preprocessing import as_preprocessing_function
from augbridge.integrations.registration import register_stored_names
from augbridge.libraries.exporting import explain, export, to_code
from augbridge.libraries.importing import audit, from_native
from augbridge.libraries.native import Native
from augbridge.ops import (
    CLAHE,
    Affine,
    AugMix,
    AutoContrast,
    Brightness,
    CenterCrop,
    ChannelDropout,
    ChannelShift,
    ChannelShuffle,
    CoarseDropout,
    ColorJitter,
    Contrast,
    Custom,
    CutMix,
    Cutout,
    Elastic,
    Equalize,
    Gamma,
    GaussianBlur,
    GaussianNoise,
    Grayscale,
    GridDistortion,
    GridMask,
    Group,
    HorizontalFlip,
    Hue,
    Invert,
    JpegCompression,
    Letterbox,
    MixUp,
    Mosaic,
    MotionBlur,
    Normalize,
    OneOf,
    Op,
    Pad,
    PadTo,
    Perspective,
    Posterize,
    RandAugment,
    RandomCrop,
    RandomErasing,
    RandomHeight,
    RandomResizedCrop,
    RandomWidth,
    Rescale,
    Resize,
    ResizeLongest,
    ResizeShortest,
    Rotate,
    Rotate90,
    Saturation,
    ScaleJitter,
    Sharpness,
    Shear,
    Shift,
    Solarize,
    SomeOf,
    Standardize,
    Transpose,
    TrivialAugment,
    VerticalFlip,
    ZCAWhiten,
    Zoom,
)
from augbridge.spec import Spec
from augbridge.spec_files import load

if TYPE_CHECKING:
    from augbridge import presets
    from augbridge.comparing.backends.comparison import compare
    from augbridge.comparing.training.experiment import compare_training
    from augbridge.integrations.tf_data import map_dataset

# These would take a quarter of the time to import, so they load on first use.
_LAZY = {
    "compare": "comparing.backends.comparison",
    "compare_training": "comparing.training.experiment",
    "map_dataset": "integrations.tf_data",
}


def __getattr__(name: str) -> Any:
    if name == "presets":
        return import_module(f"{__name__}.presets")
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_stored_names()

__all__ = [
    "CLAHE",
    "Affine",
    "AugMix",
    "AugbridgeError",
    "Augmenter",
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
    "DataError",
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
    "MissingLibraryError",
    "MixUp",
    "Mosaic",
    "MotionBlur",
    "Native",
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
    "Spec",
    "SpecError",
    "Standardize",
    "Transpose",
    "TrivialAugment",
    "UnsupportedError",
    "VerticalFlip",
    "ZCAWhiten",
    "Zoom",
    "as_layer",
    "as_preprocessing_function",
    "audit",
    "build",
    "compare",
    "compare_training",
    "dataset_from_directory",
    "explain",
    "export",
    "flow",
    "flow_from_dataframe",
    "flow_from_directory",
    "from_native",
    "load",
    "map_dataset",
    "presets",
    "register_backend",
    "to_code",
]

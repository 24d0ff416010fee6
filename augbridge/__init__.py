"""Define an image augmentation once, and run it on any backend."""

from augbridge import presets
from augbridge.adapters.flows import dataset_from_directory, flow, flow_from_dataframe, flow_from_directory
from augbridge.adapters.layer import as_layer
from augbridge.adapters.preprocessing import as_preprocessing_function
from augbridge.adapters.registration import register_layers
from augbridge.adapters.tf_data import map_dataset
from augbridge.augmenter import Augmenter, build
from augbridge.backends import explain, export
from augbridge.core.errors import AugbridgeError, DataError, MissingLibraryError, SpecError, UnsupportedError
from augbridge.ops import (
    Affine,
    Brightness,
    CenterCrop,
    ChannelShift,
    Contrast,
    Cutout,
    Grayscale,
    HorizontalFlip,
    Hue,
    Normalize,
    Op,
    Pad,
    RandomCrop,
    RandomHeight,
    RandomResizedCrop,
    RandomWidth,
    Rescale,
    Resize,
    Rotate,
    Rotate90,
    Saturation,
    Sharpness,
    Shear,
    Shift,
    Standardize,
    VerticalFlip,
    ZCAWhiten,
    Zoom,
)
from augbridge.spec import Spec

register_layers()

__all__ = [
    "Affine",
    "AugbridgeError",
    "Augmenter",
    "Brightness",
    "CenterCrop",
    "ChannelShift",
    "Contrast",
    "Cutout",
    "DataError",
    "Grayscale",
    "HorizontalFlip",
    "Hue",
    "MissingLibraryError",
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
    "Spec",
    "SpecError",
    "Standardize",
    "UnsupportedError",
    "VerticalFlip",
    "ZCAWhiten",
    "Zoom",
    "as_layer",
    "as_preprocessing_function",
    "build",
    "dataset_from_directory",
    "explain",
    "export",
    "flow",
    "flow_from_dataframe",
    "flow_from_directory",
    "map_dataset",
    "presets",
]

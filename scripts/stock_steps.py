"""A usual instance of every image step that the libraries ship, for the coverage table and the tests."""

import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from augbridge.core.optional import require

SIZE = (96, 96, 3)
_PICTURE = np.random.default_rng(0).integers(0, 256, SIZE, np.uint8)
_WINDOW = {"height": 32, "width": 40}
_BYTES = {"value_range": (0, 255)}

INPUTS = {
    "fda_metadata": [_PICTURE],
    "hm_metadata": [_PICTURE],
    "pda_metadata": [_PICTURE],
    "mosaic_metadata": [{"image": _PICTURE}] * 3,
    "overlay_metadata": [{"image": _PICTURE[:8, :8]}],
    "textimage_metadata": {"bbox": (0.1, 0.1, 0.9, 0.6), "text": "text"},
    "cropping_bbox": [8, 8, 40, 40],
}
"""What some Albumentations transforms need besides the image."""


def _each(names, arguments):
    return {name: dict(arguments) for name in names}


def _negative(image, **_):
    return 255 - image


def _font():
    return str(Path(find_spec("matplotlib").origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")


def albumentations():
    """Each transform with its defaults, and p=1 unless it is a flip."""
    A = require("albumentations")
    needs = {
        **_each(["AtLeastOneBBoxRandomCrop", "CenterCrop", "CropNonEmptyMaskIfExists"], _WINDOW),
        **_each(["RandomCrop", "RandomSizedBBoxSafeCrop", "Resize"], _WINDOW),
        **_each(["LongestMaxSize", "SmallestMaxSize"], {"max_size": 40}),
        "Affine": {"rotate": (-20, 20), "scale": (0.8, 1.2)},
        "ConstrainedCoarseDropout": {"mask_indices": [1]},
        "Crop": {"x_max": 40, "y_max": 32},
        "CropAndPad": {"px": (-4, 4)},
        "GridElasticDeform": {"num_grid_xy": (4, 4), "magnitude": 3},
        "Lambda": {"image": _negative},
        "Mosaic": {"target_size": (48, 64), "cell_shape": (48, 64)},
        "Pad": {"padding": 3},
        "PadIfNeeded": {"min_height": 100, "min_width": 110},
        "RandomResizedCrop": {"size": (32, 40)},
        "RandomSizedCrop": {"min_max_height": (24, 40), "size": (32, 40)},
        "TextImage": {"font_path": _font()},
        "XYMasking": {"num_masks_x": (1, 2), "mask_x_length": (4, 8)},
    }
    bases = (A.BasicTransform, A.DualTransform, A.ImageOnlyTransform)
    kinds = {name: kind for name, kind in vars(A).items() if isinstance(kind, type) and kind not in bases}
    with warnings.catch_warnings(action="ignore"):
        return {
            name: kind(**needs.get(name, {}), p=1)
            for name, kind in sorted(kinds.items())
            if issubclass(kind, A.BasicTransform)
            and not issubclass(kind, A.Transform3D)
            and "Tensor" not in name
        }


def keras():
    layers = require("keras").layers
    needs = {
        **_each(["CenterCrop", "RandomCrop", "Resizing"], _WINDOW),
        **_each(["RandomBrightness", "RandomContrast", "RandomHue", "RandomRotation"], {"factor": 0.2}),
        **_each(["RandomColorDegeneration", "RandomSharpness"], {"factor": 0.8}),
        **_each(["RandomElasticTransform", "RandomErasing", "RandomGaussianBlur"], {"factor": (1, 1)}),
        **_each(["RandomInvert", "RandomPerspective"], {"factor": (1, 1)}),
        "RandomGrayscale": {"factor": 0.9},
        "GaussianNoise": {"stddev": 0.5},
        "MaxNumBoundingBoxes": {"max_number": 8},
        "Normalization": {"mean": [120, 110, 100], "variance": [3600, 3600, 3600]},
        "RandomColorJitter": {"brightness_factor": 0.2, "contrast_factor": 0.2, "hue_factor": 0.1},
        "RandomPosterization": {"factor": (3, 7)},
        "RandomSaturation": {"factor": (0.45, 0.55)},
        "RandomShear": {"x_factor": 0.2},
        "RandomTranslation": {"height_factor": 0.2, "width_factor": 0.1},
        "RandomZoom": {"height_factor": 0.2},
        "Rescaling": {"scale": 1 / 255},
        "Solarization": {"threshold_factor": 0.9},
    }
    names = [
        name
        for name, kind in vars(layers).items()
        if ".image_preprocessing." in getattr(kind, "__module__", "")
    ]
    return {name: getattr(layers, name)(**needs.get(name, {})) for name in sorted({*names, *needs})}


def keras_cv():
    layers = require("keras_cv").layers

    def two():
        return [layers.RandomRotation(0.1), layers.RandomBrightness(0.2)]

    jitter = {
        "brightness_factor": 0.2,
        "contrast_factor": 0.2,
        "saturation_factor": (0.45, 0.55),
        "hue_factor": 0.1,
    }
    needs = {
        **_each(["AugMix", "AutoContrast", "Equalization", "RandAugment"], _BYTES),
        **_each(["RandomCrop", "Resizing"], _WINDOW),
        **_each(["RandomBrightness", "RandomColorDegeneration", "RandomRotation"], {"factor": 0.2}),
        **_each(["RandomChannelShift", "RandomContrast", "RandomHue"], {"factor": 0.3, **_BYTES}),
        "JitteredResize": {"target_size": (32, 40), "scale_factor": (0.8, 1.25)},
        "Posterization": {"bits": 4, **_BYTES},
        "RandomApply": {"layer": layers.RandomBrightness(0.2)},
        "RandomAspectRatio": {"factor": (0.9, 1.1)},
        "RandomAugmentationPipeline": {"layers": two(), "augmentations_per_image": 2, "rate": 0.8},
        "RandomChoice": {"layers": two()},
        "RandomColorJitter": jitter | _BYTES,
        "RandomCropAndResize": {
            "target_size": (32, 40),
            "crop_area_factor": (0.5, 1.0),
            "aspect_ratio_factor": (0.75, 1.33),
        },
        "RandomCutout": {"height_factor": 0.5, "width_factor": 0.5, "fill_mode": "gaussian_noise"},
        "RandomGaussianBlur": {"kernel_size": 5, "factor": (0.5, 2.0)},
        "RandomJpegQuality": {"factor": (30, 90)},
        "RandomSaturation": {"factor": (0.45, 0.55)},
        "RandomSharpness": {"factor": 1.0, **_BYTES},
        "RandomShear": {"x_factor": 0.2},
        "RandomTranslation": {"height_factor": 0.2, "width_factor": 0.1},
        "RandomZoom": {"height_factor": 0.2},
        "RepeatedAugmentation": {"augmenters": two()},
        "Rescaling": {"scale": 1 / 255},
        "Solarization": {"threshold_factor": (100, 220), **_BYTES},
    }
    return {
        name: kind(**needs.get(name, {}))
        for name, kind in sorted(vars(layers).items())
        if ".preprocessing." in getattr(kind, "__module__", "") and "Base" not in name
    }


def value_range_for(name):
    """These take floats of 0..1."""
    return (0, 1) if name in ("FromFloat", "RandomJpegQuality") else (0, 255)

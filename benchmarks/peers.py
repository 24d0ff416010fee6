"""Each piece of work, written by hand for Albumentations and for Pillow, and the ways to run them."""

import io
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from cases import Case, Data, Rival, scaled
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from augbridge.core.optional import require
from augbridge.engines.cpu.workers import usable_cores

A = require("albumentations")
_REFLECT = {"border_mode": cv2.BORDER_REFLECT}
_SHIFT = {"x": (-0.1, 0.1), "y": (-0.1, 0.1)}
_NO_JITTER = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}


def _cutout(p: float) -> Any:
    return A.CoarseDropout((1, 1), (0.1, 0.3), (0.1, 0.3), p=p)


def _gain_and_offset(gain: float, offset: float, p: float) -> Any:
    return A.RandomBrightnessContrast(brightness_limit=offset, contrast_limit=gain, p=p)


def _normalize(channels: int) -> Any:
    return A.Normalize(*([value * (1 + c / 50) for c in range(channels)] for value in (0.45, 0.23)))


def albumentations_preset(name: str, height: int = 224, width: int = 224, channels: int = 3) -> list[Any]:
    """Where Albumentations can do a preset in fewer warps than the spec has, it may."""
    caltech = {"scale": (0.83, 1.25), "translate_percent": _SHIFT, "rotate": (-30, 30), "shear": (-0.2, 0.2)}
    hue_and_saturation = [A.HueSaturationValue(9, 0, 0, p=0.3), A.HueSaturationValue(0, 40, 0, p=0.5)]
    return {
        "caltech": [
            A.Affine(**caltech, border_mode=cv2.BORDER_REPLICATE, p=1),
            A.HorizontalFlip(),
            A.ToFloat(),
        ],
        "monkeys": [
            A.HorizontalFlip(),
            A.VerticalFlip(),
            A.Affine(scale=(0.83, 1.25), rotate=(-36, 36), keep_ratio=True, **_REFLECT, p=1),
            A.ToFloat(),
        ],
        "mnist": [A.Pad(3), A.RandomCrop(height, width), _gain_and_offset(0, 0.5, 1), A.ToFloat()],
        "stateless": [
            A.Rotate(15, **_REFLECT, p=0.5),
            A.Affine(translate_percent=_SHIFT, **_REFLECT, p=0.5),
            A.Affine(shear={"x": (-10, 10), "y": (0, 0)}, **_REFLECT, p=0.3),
            A.HorizontalFlip(),
            _gain_and_offset(0.3, 0, 0.5),
            _gain_and_offset(0, 0.15, 0.5),
            A.Sharpen(p=0.3),
            *(hue_and_saturation if channels == 3 else []),
            _cutout(0.3),
            A.ToFloat(),
        ],
        "heavy": [
            A.HorizontalFlip(),
            A.Affine((0.8, 1.2), _SHIFT, rotate=(-30, 30), keep_ratio=True, **_REFLECT, p=1),
            A.ColorJitter(0.3, 0.3, 0.3, 0.05, p=1),
            _cutout(0.5),
            _normalize(channels),
        ],
        "imagenet": [
            A.RandomResizedCrop((height, width)),
            A.HorizontalFlip(),
            A.ColorJitter(0.4, 0.4, 0.4, 0, p=1),
            _normalize(channels),
        ],
    }.get(name, [])


@cache
def _albumentations_ops(height: int, width: int, channels: int) -> dict[str, Any]:
    """The quickest transform that does each op's work."""
    size, rotate = (height, width), A.Rotate(30, **_REFLECT, p=1)
    choices = [_gain_and_offset(0.3, 0, 1), A.RandomGamma((70, 130), p=1), rotate]
    shift = A.Affine(translate_percent=_SHIFT, **_REFLECT, p=1)
    shear = A.Affine(shear={"x": (-10, 10), "y": (0, 0)}, **_REFLECT, p=1)
    tones = [A.Posterize(4, p=1), A.Solarize(p=1), A.AutoContrast(method="pil", p=1), A.Equalize(p=1)]
    colours = [A.ColorJitter(**_NO_JITTER | {name: 0.3}, p=1) for name in ("contrast", "saturation")]
    menu = [shear, shear, shift, shift, rotate, *tones, choices[0], *colours, A.Sharpen(p=1), A.NoOp()]
    return {
        "HorizontalFlip": A.HorizontalFlip(),
        "VerticalFlip": A.VerticalFlip(),
        "Transpose": A.Transpose(p=1),
        "Rotate90": A.RandomRotate90(p=1) if height == width else [A.Transpose(p=1), A.VerticalFlip(p=1)],
        "Rotate": rotate,
        "Shift": shift,
        "Zoom": A.Affine(scale=(0.8, 1.2), keep_ratio=True, **_REFLECT, p=1),
        "Shear": shear,
        "Affine": A.Affine((0.8, 1.2), _SHIFT, rotate=(-30, 30), keep_ratio=True, **_REFLECT, p=1),
        "Perspective": A.Perspective(**_REFLECT, p=1),
        "Elastic": A.ElasticTransform(approximate=True, **_REFLECT, p=1),
        "GridDistortion": A.GridDistortion(**_REFLECT, p=1),
        "Resize": A.Resize(*scaled(*size, 0.7)),
        "Resize antialias": A.Resize(*scaled(*size, 0.43), cv2.INTER_AREA),
        "ResizeLongest": A.LongestMaxSize(max(scaled(*size, 0.7))),
        "ResizeShortest": A.SmallestMaxSize(min(scaled(*size, 1.4))),
        "Letterbox": [
            A.Resize(height * 3 // 4, width * 3 // 4),
            A.PadIfNeeded(height, width * 3 // 4, **_REFLECT),
        ],
        "CenterCrop": A.CenterCrop(*scaled(*size, 0.85)),
        "RandomCrop": A.RandomCrop(*scaled(*size, 0.85)),
        "RandomResizedCrop": A.RandomResizedCrop(size),
        "ScaleJitter": [A.RandomScale((-0.5, 1), p=1), A.RandomCrop(*size, pad_if_needed=True, **_REFLECT)],
        "RandomHeight": A.Resize(height + 1, width),
        "RandomWidth": A.Resize(height, width + 1),
        "Pad": A.Pad(max(height // 28, 1), **_REFLECT),
        "PadTo": A.PadIfNeeded(*scaled(*size, 1.15), **_REFLECT),
        "Brightness": choices[0],
        "ChannelShift": A.AdditiveNoise(noise_params={"ranges": [(-0.1, 0.1)] * channels}, p=1),
        "Contrast": colours[0],
        "Saturation": colours[1],
        "Hue": A.HueSaturationValue(9, 0, 0, p=1),
        "Sharpness": A.Sharpen(p=1),
        "Grayscale": A.ToGray(p=1),
        "ColorJitter": A.ColorJitter(0.3, 0.3, 0.3, 0.05, p=1),
        "ChannelShuffle": A.ChannelShuffle(p=1),
        "ChannelDropout": A.ChannelDropout(p=1),
        "Gamma": choices[1],
        "Invert": A.InvertImg(p=1),
        **dict(zip(("Posterize", "Solarize", "AutoContrast", "Equalize"), tones, strict=True)),
        "CLAHE": A.CLAHE(p=1),
        "GaussianBlur": A.GaussianBlur(sigma_limit=(0.5, 2), p=1),
        "MotionBlur": A.MotionBlur(p=1),
        "GaussianNoise": A.GaussNoise((0.02, 0.1), p=1),
        "JpegCompression": A.ImageCompression(quality_range=(30, 90), p=1),
        "Cutout": _cutout(1),
        "CoarseDropout": A.CoarseDropout((1, 8), p=1),
        "RandomErasing": A.Erasing(p=1),
        "GridMask": A.GridDropout(0.4, unit_size_range=(max(min(size) // 5, 2), max(min(size) // 2, 3)), p=1),
        "OneOf": A.OneOf(choices, p=1),
        "SomeOf": A.SomeOf(choices, 2),
        "Group": A.Sequential(choices, p=0.5),
        "RandAugment": [A.OneOf(menu, p=1), A.OneOf(menu, p=1)],
        "TrivialAugment": A.OneOf(menu, p=1),
        "Mosaic": A.Mosaic(target_size=size, cell_shape=scaled(*size, 0.75), p=1),
        "Rescale": A.ToFloat(),
        "Normalize": _normalize(channels),
        "Standardize": A.Normalize(normalization="image"),
    }


def albumentations(case: Case, data: Data) -> dict[str, Rival]:
    shape = *case.size, case.channels
    transforms = albumentations_preset(case.work, *shape) or _albumentations_ops(*shape).get(case.work)
    if transforms is None:
        return {}
    boxes = A.BboxParams("pascal_voc", ["box_labels"]) if case.targets else None
    compose = A.Compose(transforms if isinstance(transforms, list) else [transforms], boxes)
    images = data["images"] / np.float32(255) if case.dtype == "float32" else data["images"]
    names = {"mask": "masks", "bboxes": "boxes", "box_labels": "box_labels"} if case.targets else {}
    inputs = [
        {"image": image, **{key: data[name][i] for key, name in names.items()}}
        for i, image in enumerate(images)
    ]
    if case.work == "Mosaic":
        inputs = [one | {"mosaic_metadata": inputs[:3]} for one in inputs]

    def augment(i: int) -> list[np.ndarray]:
        result = compose(**inputs[i])
        return [result["image"], result["mask"]] if case.targets else [result["image"]]

    return _setups(case, augment, len(images))


def _pillow_ops(height: int, width: int) -> dict[str, Callable[[Any], Any]]:
    """Pillow has no reflecting fill, so its warps do less."""
    size, between, smooth = (height, width), random.uniform, Image.Resampling.BILINEAR
    crop_height, crop_width = scaled(*size, 0.85)

    def flip(way: int) -> Callable[[Any], Any]:
        return lambda image: image.transpose(way) if random.random() < 0.5 else image

    def enhance(kind: Any) -> Callable[[Any], Any]:
        return lambda image: kind(image).enhance(between(0.7, 1.3))

    def crop(image: Any) -> Any:
        x, y = random.randint(0, width - crop_width), random.randint(0, height - crop_height)
        return image.crop((x, y, x + crop_width, y + crop_height))

    def jpeg(image: Any) -> Any:
        image.save(file := io.BytesIO(), "JPEG", quality=random.randint(30, 90))
        return Image.open(file)

    def affine(image: Any, *matrix: float) -> Any:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, smooth)

    return {
        "HorizontalFlip": flip(Image.Transpose.FLIP_LEFT_RIGHT),
        "VerticalFlip": flip(Image.Transpose.FLIP_TOP_BOTTOM),
        "Transpose": lambda image: image.transpose(Image.Transpose.TRANSPOSE),
        "Rotate90": lambda image: image.rotate(
            90 * (random.randrange(4) if height == width else 1), expand=True
        ),
        "Rotate": lambda image: image.rotate(between(-30, 30), smooth),
        "Shift": lambda image: affine(
            image, 1, 0, between(-0.1, 0.1) * width, 0, 1, between(-0.1, 0.1) * height
        ),
        "Shear": lambda image: affine(image, 1, between(-0.18, 0.18), 0, 0, 1, 0),
        "Resize antialias": lambda image: image.resize(scaled(*size, 0.43)[::-1], smooth),
        "CenterCrop": lambda image: image.crop((0, 0, crop_width, crop_height)),
        "RandomCrop": crop,
        "Brightness": enhance(ImageEnhance.Brightness),
        "Contrast": enhance(ImageEnhance.Contrast),
        "Saturation": enhance(ImageEnhance.Color),
        "Sharpness": enhance(ImageEnhance.Sharpness),
        "Grayscale": lambda image: image.convert("L").convert("RGB"),
        "Invert": ImageOps.invert,
        "Solarize": ImageOps.solarize,
        "Posterize": partial(ImageOps.posterize, bits=4),
        "AutoContrast": ImageOps.autocontrast,
        "Equalize": ImageOps.equalize,
        "GaussianBlur": lambda image: image.filter(ImageFilter.GaussianBlur(between(0.5, 2))),
        "JpegCompression": jpeg,
    }


def pillow(case: Case, data: Data) -> dict[str, Rival]:
    """From Pillow's own images to arrays."""
    function = _pillow_ops(*case.size).get(case.work)
    if not function or case.targets or case.dtype != "uint8" or case.channels not in (1, 3):
        return {}
    images = [Image.fromarray(image[..., 0] if case.channels == 1 else image) for image in data["images"]]
    return _setups(case, lambda i: [np.asarray(function(images[i]))], len(images))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def _opencv_threads(count: int) -> None:
    if cv2.getNumThreads() != count:
        cv2.setNumThreads(count)


def _setups(case: Case, augment: Callable[[int], list[np.ndarray]], count: int) -> dict[str, Rival]:
    """The ways to spend the cores. Each writes into one reused batch, which spares it page faults."""
    cores = usable_cores()
    if case.through == "image":

        def one_image() -> list[Any]:
            _opencv_threads(cores)
            return [[np.ascontiguousarray(array) for array in augment(0)]]

        return {"OpenCV threads": one_image}
    # A flow always gives float32.
    dtype = np.float32 if case.through == "flow" else None
    batches = [np.empty((count, *array.shape), dtype or array.dtype) for array in augment(0)]

    def fill(indices: range) -> None:
        for i in indices:
            for batch, array in zip(batches, augment(i), strict=True):
                batch[i] = array

    def make_batch(threads: int, opencv_threads: int) -> np.ndarray:
        _opencv_threads(opencv_threads)
        shares = [range(start, count, threads) for start in range(threads)]
        list((map if threads == 1 else _pool(threads).map)(fill, shares))
        return batches[0]

    if case.through == "map_dataset":
        import tensor_peers

        def fresh_batch() -> list[np.ndarray]:
            _opencv_threads(1)
            return [np.stack(arrays) for arrays in zip(*map(augment, range(count)), strict=True)]

        return tensor_peers.called_back(fresh_batch)
    setups = {"1 thread": (1, 1), f"{cores} threads": (cores, 1), "OpenCV threads": (1, cores)}
    return {name: partial(make_batch, *threads) for name, threads in setups.items()}

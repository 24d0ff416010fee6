"""Mask files: which belongs to an image, and the class numbers in it."""

import os
from collections import defaultdict

import cv2
import numpy as np
from PIL import Image, ImageOps

from augbridge.core.errors import DataError
from augbridge.data.decoding import UnreadableImageError, centre
from augbridge.data.files import PathLike, image_names

MASK_DTYPE = np.dtype(np.uint16)


def pair_masks(filenames: list[str], directory: PathLike, *, follow_links: bool, required: bool) -> list[str]:
    """For each image, the path of the mask that has its name and subfolder, whatever the extension."""
    by_stem = defaultdict(list)
    for name in image_names(directory, follow_links=follow_links):
        by_stem[os.path.splitext(name)[0]].append(os.path.join(directory, name))
    stems = [os.path.splitext(os.path.normpath(name))[0] for name in filenames]
    missing = [(name, stem) for name, stem in zip(filenames, stems, strict=True) if stem not in by_stem]
    if missing and required:
        name, stem = missing[0]
        raise DataError(
            f"{len(missing)} of {len(filenames)} images have no mask, such as {os.path.normpath(name)}. "
            f"Looked for {os.path.abspath(os.path.join(directory, stem))}.png, and for other extensions. "
            'Add the masks, or give on_error="skip".'
        )
    found = [by_stem.get(stem, [os.path.join(directory, f"{stem}.png")]) for stem in stems]
    if twins := next((paths for paths in found if len(paths) > 1), None):
        raise DataError(f"{twins[0]} and {twins[1]} are both the mask of one image. Remove one of them.")
    return [paths[0] for paths in found]


def read_mask(path: str, image_size: tuple[int, int]) -> np.ndarray:
    """The (height, width) numbers in a file. A palette gives its indices, which OpenCV cannot."""
    try:
        with open(path, "rb") as file:
            numbers = np.atleast_3d(np.asarray(ImageOps.exif_transpose(Image.open(file))))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(path, getattr(error, "strerror", None) or str(error)) from error
    if numbers.shape[:2] != image_size:
        sizes = "it is {} high and {} wide, and its image {} by {}".format(*numbers.shape[:2], *image_size)
        raise UnreadableImageError(path, sizes)
    if numbers.shape[2] > 2 and (numbers[..., 1:3] != numbers[..., :1]).any():
        raise UnreadableImageError(path, "it holds colours, and a mask must hold class numbers")
    mask = numbers[..., 0].astype(MASK_DTYPE)
    if not np.can_cast(numbers.dtype, MASK_DTYPE) and (mask != numbers[..., 0]).any():
        raise UnreadableImageError(path, "a mask must hold whole numbers from 0 to 65535")
    return mask


def resize_mask(mask: np.ndarray, size: tuple[int, int], keep_aspect_ratio: bool) -> np.ndarray:
    if keep_aspect_ratio:
        left, top, right, bottom = centre(mask.shape[1], mask.shape[0], size)
        mask = mask[top:bottom, left:right]
    return cv2.resize(mask, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[..., None]

"""A few images to look at, with their targets, from whatever holds a user's data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from augbridge.augmenter import build
from augbridge.core import pixels
from augbridge.core.batch import kind_of
from augbridge.core.errors import DataError
from augbridge.core.value_range import RangeCheck
from augbridge.data.files import find_images
from augbridge.data.options import ColorMode
from augbridge.data.sources import in_range
from augbridge.ops import Resize
from augbridge.spec import Spec
from augbridge.targets.deciding import schema_of

PHOTOS = Path(__file__).parent / "photos"
DEFAULT_SIZE = (224, 224)

Picture: TypeAlias = dict[str, np.ndarray]
"""One (H, W, C) image under "images", and its "masks", "boxes" and "keypoints" if it has them."""


@dataclass(frozen=True)
class Specimens:
    names: list[str]
    pictures: list[Picture]

    @property
    def images(self) -> np.ndarray:
        return np.stack([picture["images"] for picture in self.pictures])

    def as_batch(self) -> dict[str, Any]:
        return {key: [picture[key] for picture in self.pictures] for key in self.pictures[0]}


def take_specimens(
    data: Any, spec: Spec, count: int, size: tuple[int, int] | None = None, color_mode: ColorMode = "rgb"
) -> Specimens:
    """Up to `count` images of one size. Files, and images that differ in size, are resized."""
    if data is None or isinstance(data, str | os.PathLike):
        return _read(Path(data or PHOTOS), spec, count, size or DEFAULT_SIZE, color_mode)
    whole = isinstance(data, Mapping | tuple) or hasattr(data, "shape") or not hasattr(data, "__iter__")
    pictures = list(islice(chain.from_iterable(map(pictures_of, [data] if whole else data)), count))
    if not pictures:
        raise DataError("The data holds no images. Give a folder, an array or a tf.data.Dataset with some.")
    if size or len({picture["images"].shape for picture in pictures}) > 1:
        op = Resize(*size or DEFAULT_SIZE, antialias=True, interpolation="bilinear")
        resize = build(spec.with_ops([op]))
        pictures = [pictures_of(resize(picture))[0] for picture in pictures]
    specimens = Specimens([f"image {number}" for number in range(len(pictures))], pictures)
    RangeCheck(spec.value_range)(specimens.images)
    return specimens


def _read(path: Path, spec: Spec, count: int, size: tuple[int, int], color_mode: ColorMode) -> Specimens:
    from augbridge.data.decoding import read_image

    folder, paths = (path.parent, [path]) if path.is_file() else (path, find_images(path))
    paths = paths[:: max(1, len(paths) // count)][:count]
    images = (read_image(each, size, color_mode, "bilinear").pixels for each in paths)
    names = [each.relative_to(folder).as_posix() for each in paths]
    return Specimens(names, [{"images": in_range(image, spec.value_range)} for image in images])


def pictures_of(element: Any) -> list[Picture]:
    """Split an image, a batch, or a dict or tuple that holds them. What is hidden or dropped is left out."""
    if isinstance(element, tuple) and element:
        return pictures_of(element[0])
    schema = schema_of(element, Spec(), {})
    values = schema.take(element)
    given = {key: value for key, value in values.items() if key == kind_of(key)}
    if masks := [values[key] for key in values if kind_of(key) == "mask"]:
        given["masks"] = masks[0]
    if not schema.batched:
        return [_picture(given)]
    return [_picture({key: given[key][row] for key in given}) for row in range(len(given["images"]))]


def _picture(given: dict[str, Any]) -> Picture:
    picture = {key: np.asarray(given[key]) for key in given if key in ("masks", "boxes", "keypoints")}
    if "box_valid" in given and "boxes" in given:
        picture["boxes"] = picture["boxes"][np.asarray(given["box_valid"], bool)]
    if "keypoint_visible" in given and "keypoints" in given:
        # Keypoints keep their numbers, which `keypoint_pairs` refers to.
        visible = np.asarray(given["keypoint_visible"], bool)
        picture["keypoints"] = np.concatenate([picture["keypoints"][..., :2], visible[..., None]], -1)
    return {"images": pixels.as_batch(given["images"])[0][0], **picture}

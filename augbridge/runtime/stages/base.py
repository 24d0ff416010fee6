"""What all stages share."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import TypeAlias

import numpy as np

from augbridge.core.arrays import Size
from augbridge.core.batch import (
    PICTURE_KINDS,
    PIXEL_KINDS,
    STACK_KINDS,
    Batch,
    Pictures,
    joined,
    kind_of,
    stacked,
)
from augbridge.core.draws import Draws, Samples
from augbridge.core.errors import DataError
from augbridge.core.pixels import cast
from augbridge.runtime.backend import Backend
from augbridge.runtime.pictures import Lowered, Subject, subject_of
from augbridge.runtime.stacks import first_picture
from augbridge.spec import Section
from augbridge.targets.following import Follower
from augbridge.targets.on_arrays import TAPED_ARRAYS

FLOAT32 = np.dtype(np.float32)
IMAGES = "images"
Dtypes: TypeAlias = Mapping[str, np.dtype]
"""Of the results, by the target's key or under `IMAGES`. Images that are not named become float32."""


class Stage:
    def __init__(self, section: Section, backend: Backend, threads: int | None) -> None:
        self.section, self._backend, self._threads = section, backend, threads
        self._touched = lru_cache(self._keys_of_pictures)
        self._subjects = lru_cache(partial(subject_of, section))

    def __call__(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        return size_by_size(self.section, partial(self.run, dtypes=dtypes), batch, samples)

    def run(self, batch: Batch, samples: Samples, dtypes: Dtypes) -> Batch:
        """For stacked images."""
        raise NotImplementedError

    @cached_property
    def _follower(self) -> Follower:
        return Follower(TAPED_ARRAYS, self.section.keypoint_pairs)

    def _lower(self, draws: Draws, height: Size, width: Size, channels: int) -> Lowered:
        return Lowered(
            draws.xp, self.section, self.section.lower(draws, self.section.entry(height, width, channels))
        )

    def _keys_of_pictures(self, keys: tuple[str, ...]) -> list[str]:
        """Those that this stage may change."""
        kinds = PICTURE_KINDS if self.section.moves_pixels else PIXEL_KINDS
        return [key for key in keys if kind_of(key) in kinds]

    def _subject(self, key: str, pictures: Pictures, images: Pictures) -> Subject:
        image = images[0] if type(images) is list else images
        picture = pictures if type(pictures) is np.ndarray else first_picture(key, pictures)
        # Only a target image's size says anything. Leaving the others out lets one answer serve all sizes.
        axes = slice(-3 if key.startswith("target_image:") else -1, None)
        return self._subjects(key, image.shape[axes], picture.shape[axes], picture.dtype)


def size_by_size(
    section: Section, run: Callable[[Batch, Samples], Batch], batch: Batch, samples: Samples
) -> Batch:
    """`run` on the images of each size, stacked."""
    if type(batch.images) is not list:
        return run(batch, samples)
    by_size: dict[tuple[int, ...], list[int]] = {}
    for row, image in enumerate(batch.images):
        by_size.setdefault(image.shape, []).append(row)
    if len(by_size) > 1 and section.mixes:
        raise different_sizes(batch.images, f"before {section.ops[0]!r}")
    parts = []
    for rows in by_size.values():
        images, targets = batch.take(rows)
        targets = {
            key: value if kind_of(key) in STACK_KINDS else stacked(value) for key, value in targets.items()
        }
        parts.append(run(Batch(stacked(images), targets), samples[rows]))
    return joined(parts, [row for rows in by_size.values() for row in rows])


def as_dtype(pictures: Pictures, dtype: np.dtype) -> Pictures:
    return [as_dtype(each, dtype) for each in pictures] if type(pictures) is list else cast(pictures, dtype)


def different_sizes(images: Pictures, where: str) -> DataError:
    sizes = " and ".join(sorted({"{}x{}".format(*image.shape[:2]) for image in images})[:2])
    return DataError(
        f"The images have different sizes {where}, such as {sizes}. Add an op that gives them one, such as "
        "Resize, Letterbox or RandomResizedCrop, or pass them one at a time."
    )

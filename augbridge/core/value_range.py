"""Checks that images lie in the `value_range` that their spec declares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.batch import Batch, Pictures, kind_of, name_of
from augbridge.core.errors import DataError
from augbridge.core.ranges import Pair

# Of an image with more values than this, only evenly spread rows are read.
_MOST_VALUES = 2**20
# Floats are slower to read, and a wrong scale shows in any part of them. So once the range is confirmed, a
# batch of more than _FEW_FLOATS gives only every _FLOAT_STEP-th row, and at most _MOST_FLOATS an image.
_FEW_FLOATS, _FLOAT_STEP, _MOST_FLOATS = 2**14, 96, 2**16


class Survey(NamedTuple):
    """What the check needs to know of a batch. Each is a NumPy scalar or a scalar tensor."""

    least: Array
    most: Array
    images: Array
    shaded: Array
    """How many of the images hold a value other than 0 and 1."""


class RangeCheck:
    """Call it on every batch. It raises a `DataError` for one that plainly contradicts `value_range`.

    Values far outside the range are always wrong. Floats from 0 to 1 under a range such as (0, 255) may be
    a dark picture instead. They are refused until a batch of their entry and dtype has *confirmed* the
    range, and after that only if a whole batch looks so.

    >>> RangeCheck((0, 255))(np.full((2, 8, 8, 3), 300, np.uint16))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    augbridge.core.errors.DataError: The spec has value_range=(0, 255), but these uint16 images hold 300 ...
    """

    def __init__(self, value_range: Pair) -> None:
        self.low, self.high = value_range
        self.confirmed: set[tuple[str, np.dtype]] = set()
        integers = map(np.dtype, np.typecodes["AllInteger"])
        self._filling_dtypes = {dtype for dtype in integers if _limits(dtype) == (self.low, self.high)}

    def __call__(self, images: Pictures, key: str = "images") -> None:
        """`key` is their place in a `Batch`, which an error names if they are further images."""
        if not len(images):
            return
        dtype = (images if isinstance(images, np.ndarray) else images[0]).dtype
        if dtype in self._filling_dtypes or not images[0].size:
            return
        confirmed = (key, dtype) in self.confirmed
        if isinstance(images, np.ndarray):
            sample = images[:, rows_to_read(len(images), images.shape[1:], dtype, confirmed)]
            least, most = sample.min(), sample.max()
        else:
            rows = [image[rows_to_read(len(images), image.shape, dtype, confirmed)] for image in images]
            least, most = _extremes(rows)
        # In float16 the limits of a range could overflow.
        least, most = np.float64(least), np.float64(most)
        may_be_dark = confirmed and len(images) == 1
        if not self.is_outside(least, most, dtype) and (may_be_dark or not self.is_faint(least, most, dtype)):
            if most > least:
                self.confirmed.add((key, dtype))
        elif least or most:
            self._check_whole(key, images, dtype, confirmed)

    def of_batch(self, batch: Batch) -> None:
        """Check the images, and the further pictures that get every op."""
        self(batch.images)
        for key, pictures in batch.targets.items():
            if (kind := kind_of(key)) == "image":
                self(pictures, key)
            elif kind == "frames":
                self([frame for clip in pictures for frame in clip], key)

    def needs_confirming(self, dtype: np.dtype) -> bool:
        """Whether a verdict can depend on earlier batches, so that their order matters."""
        return dtype.kind == "f" and self.high - self.low >= 255

    def always_fits(self, dtype: np.dtype) -> bool:
        """Whether the range is exactly that of an integer dtype, which leaves nothing to check."""
        return dtype in self._filling_dtypes

    # The four rules below also run on tensors, so they use & | ~ and never branch on a value.

    def is_outside(self, least: Array, most: Array, dtype: np.dtype) -> Array:
        """NaN counts as outside. So does anything in an integer dtype that cannot hold the range."""
        # Bicubic resizing overshoots a little, which contradicts nothing.
        slack, fits = (self.high - self.low) / 2, True
        if dtype.kind in "iu":
            lowest, highest = _limits(dtype)
            slack, fits = 0, lowest <= self.low and self.high <= highest
        return ~((least >= self.low - slack) & (most <= self.high + slack) & fits)

    def is_faint(self, least: Array, most: Array, dtype: np.dtype) -> Array:
        """Whether floats look scaled to 0..1 or -1..1, or standardised, under a range of 255 or more."""
        standardised = (least < 0) & (most < 8) & (self.low == 0)
        return (_is_unit(least, most) | standardised) & self.needs_confirming(dtype)

    def is_wrong(self, survey: Survey, dtype: np.dtype, confirmed: Array) -> Array:
        least, most, images, shaded = survey
        # Black frames say nothing of the range, and nor do the ones that Keras builds a model with.
        blank = (shaded == 0) & ((least == most) | (images == 1))
        too_many_to_be_dark = _is_unit(least, most) & (shaded > 1)
        scaled = self.is_faint(least, most, dtype) & (~confirmed | too_many_to_be_dark)
        return ~blank & (self.is_outside(least, most, dtype) | scaled)

    def confirms(self, least: Array, most: Array, dtype: np.dtype) -> Array:
        return (most > least) & ~(self.is_outside(least, most, dtype) | self.is_faint(least, most, dtype))

    def complaint(self, key: str, found: str, likely: Pair = (0, 1)) -> str:
        problem = f"The spec has value_range=({self.low:g}, {self.high:g}), but {found}."
        if not (name := name_of(key)):
            return f"{problem} Declare their range, as in Spec(..., value_range={likely}), or convert them."
        return (
            f"{name!r} gets every op, so it needs the images' range. {problem} Convert them, or give them "
            f'another role, as in Spec(..., targets={{{name!r}: "target_image"}}).'
        )

    def _check_whole(self, key: str, images: Pictures, dtype: np.dtype, confirmed: bool) -> None:
        least, most = map(np.float64, _extremes(images))
        if not np.isfinite([least, most]).all():
            whose = f"The images in {name_of(key)!r}" if name_of(key) else "The images"
            raise DataError(f"{whose} hold NaN or infinity. Replace those values, as with np.nan_to_num.")
        if self.confirms(least, most, dtype):
            self.confirmed.add((key, dtype))
            return
        shaded = np.array([((image != 0) & (image != 1)).any() for image in images])
        if self.is_wrong(Survey(least, most, np.intp(len(shaded)), shaded.sum()), dtype, np.bool_(confirmed)):
            found = f"these {dtype} images hold {least:g} to {most:g}"
            raise DataError(self.complaint(key, found, _likely_range(dtype, least, most)))


def rows_to_read(count: int, shape: Sequence[int], dtype: np.dtype, confirmed: bool) -> slice:
    """Evenly spread rows of each of `count` images of this shape, at least one."""
    height, values = shape[0], shape[0] * shape[1] * (shape[2] if len(shape) > 2 else 1)
    step = -(-values // _MOST_VALUES)
    if confirmed and dtype.kind == "f" and count * values > _FEW_FLOATS:
        step = max(_FLOAT_STEP, -(-values // _MOST_FLOATS))
    return slice((height - 1) % step // 2, None, step)


def _extremes(images: Pictures) -> tuple[Array, Array]:
    """The least and the greatest value, or NaN if there is one."""
    if len(images) == 1:
        values = images[0]
    elif images[0].size < _FEW_FLOATS:
        # Copying small images together is quicker than two calls on each.
        values = np.concatenate([image.ravel() for image in images])
    else:
        values = np.array([(image.min(), image.max()) for image in images])
    return values.min(), values.max()


def _is_unit(least: Array, most: Array) -> Array:
    return (least >= -1.5) & (most <= 1.5)


def _limits(dtype: np.dtype) -> tuple[int, int]:
    """As `np.iinfo`, which is too slow for every call."""
    levels = 256**dtype.itemsize
    return (0, levels - 1) if dtype.kind == "u" else (-levels // 2, levels // 2 - 1)


def _likely_range(dtype: np.dtype, least: float, most: float) -> Pair:
    usual = [_limits(dtype)] if dtype.kind in "iu" else [(0, 1), (-1, 1), (0, 255), (0, 65535)]
    fitting = (pair for pair in usual if pair[0] <= least and most <= pair[1] <= 65535)
    return next(fitting, (int(np.floor(least)), int(np.ceil(most))))

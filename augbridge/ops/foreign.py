"""Steps that are someone else's code. They run in Python, between the parts of a spec that a backend runs."""

import inspect
from collections.abc import Callable
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from augbridge.core.batch import Batch
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError, UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Primitive
from augbridge.core.value_range import RangeCheck
from augbridge.ops.base import Op


class Foreign(Op, abstract=True):
    def apply(self, batch: Batch, keys: list[int], frame: Frame) -> list[Batch]:
        """Augment images of any dtype into new ones, and move their targets.

        `keys` holds one seed an image, and `p` is already dealt with. The results cover the images in order;
        more than one batch allows for more than one size.
        """
        raise NotImplementedError

    @property
    def repeats_its_draw(self) -> bool:
        """Whether one key moves the pixels of two pictures alike."""
        return True

    @property
    def mirrors(self) -> bool:
        """Whether the step may move keypoints into a mirror image, where it knows nothing of their pairs."""
        return False

    def check_result(self, image: np.ndarray, result: np.ndarray, after: Frame) -> None:
        """Refuse a result that is not what the step declared."""
        declared = zip((*after.size, after.channels), result.shape, strict=True)
        if any(side not in (None, found) for side, found in declared):
            raise DataError(
                f"{self!r} turned an image of {image.shape} into one of {result.shape}. It must keep the "
                "channels, and needs resizes=True to change the size."
            )
        if after.value_range and exits_range(after.value_range, image, result):
            raise DataError(
                f"{self!r} gave values from {result.min():g} to {result.max():g}, which is not the range "
                f"{after.value_range}. Clip them, or if that is meant, pass normalizes=True."
            )

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        raise self.outside_python()

    def outside_python(self) -> UnsupportedError:
        return UnsupportedError(
            f"{self!r} runs in Python, so it cannot be part of a graph. Use ab.build, a flow, or "
            'ab.map_dataset with another backend than "graph".'
        )


class Custom(Foreign):
    """A function from one (H, W, C) float32 image, in the spec's value range, to another.

    A function with an `rng` parameter is also given a NumPy generator, seeded for the sample. Declare what
    it does: `normalizes` if it leaves the value range, `resizes` if it changes the height or width, and
    `moves=False` if masks, boxes and keypoints can stay as they are. It runs outside training too if it
    normalises or resizes, unless `always` says otherwise.

    >>> Custom(np.flipud, p=0.5)
    Custom(flipud, p=0.5)
    """

    function: Callable[..., Any]
    normalizes: bool = field(default=False, kw_only=True)
    resizes: bool = field(default=False, kw_only=True)
    moves: bool = field(default=True, kw_only=True)
    always: bool | None = field(default=None, kw_only=True)

    def check(self) -> None:
        if self.normalizes and self.p != 1:
            raise SpecError(f"{self!r} would leave a batch in two different units. Remove p=.")

    @property
    def name(self) -> str:
        """What a spec file calls the function."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    @property
    def moves_pixels(self) -> bool:
        return self.moves or self.resizes

    @property
    def repeats_its_draw(self) -> bool:
        return self._takes_rng or not self.moves_pixels

    def output(self, frame: Frame) -> Frame:
        frame = replace(frame, value_range=None, normalized=True) if self.normalizes else frame
        return replace(frame, height=None, width=None) if self.resizes else frame

    def for_eval(self) -> Op | None:
        always = self.normalizes or self.resizes if self.always is None else self.always
        return self.replace(p=1) if always else None

    def apply(self, batch: Batch, keys: list[int], frame: Frame) -> list[Batch]:
        if self.moves_pixels and batch.has_places:
            raise UnsupportedError(
                f"Masks, boxes and keypoints cannot follow {self!r}. If it moves no pixels, pass moves=False."
            )
        pairs = zip(batch.split(), keys, strict=True)
        return [one._replace(images=self._call(one.images[0], key, frame)[None]) for one, key in pairs]

    def to_arguments(self) -> dict[str, Any]:
        return self.arguments() | {"function": self.name}

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.arguments().items() if name != "function")
        return f"Custom({', '.join([self.name, *options])})"

    @cached_property
    def _takes_rng(self) -> bool:
        return inspect.isfunction(self.function) and "rng" in inspect.signature(self.function).parameters

    def _call(self, image: np.ndarray, key: int, frame: Frame) -> np.ndarray:
        before, image = image, image.astype(np.float32)
        result = self.function(image, **({"rng": np.random.default_rng(key)} if self._takes_rng else {}))
        if np.ndim(result) not in (2, 3):
            raise DataError(f"{self!r} returned {type(result).__name__}. It must return the image.")
        result = np.atleast_3d(np.asarray(result, np.float32))
        self.check_result(before, result, self.output(frame))
        return result

    def wording(self, frame: Frame) -> str:
        return f"calls {self.name}"


def exits_range(value_range: tuple[float, float], image: np.ndarray, result: np.ndarray) -> bool:
    """Whether a step took `image` out of the value range."""
    (low, high), check = value_range, RangeCheck(value_range)

    def contradicts(values: np.ndarray) -> bool:
        least, most, dtype = values.min(), values.max(), np.dtype(np.float32)
        # Subtracting a mean takes dark pixels this far below black.
        centred = least < low - (high - low) / 3
        return bool(centred | check.is_outside(least, most, dtype) | check.is_faint(least, most, dtype))

    return bool(result.any()) and contradicts(result) and not contradicts(image)

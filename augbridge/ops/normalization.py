"""Normalisation: ops that change the units of the pixels. They always run, never clip, and give float32."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf

from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Linear, Primitive, Project, UnitVariance
from augbridge.core.ranges import Pair, is_number, tidy
from augbridge.core.records import LARGEST, SMALLEST, Number
from augbridge.ops import statistics
from augbridge.ops.base import Op


def _per_channel(value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    numbers = np.ravel(value).tolist() if isinstance(value, np.ndarray) else value
    numbers = numbers if isinstance(numbers, list | tuple) else [numbers]
    if not numbers or not all(is_number(each) and abs(each) <= LARGEST for each in numbers):
        raise ValueError(f"give a finite number within ±{LARGEST:g}, or one for each channel.")
    return tuple(map(float, numbers))


PerChannel: TypeAlias = Annotated[tuple[float, ...] | float | None, BeforeValidator(_per_channel)]


class Normalization(Op, abstract=True):
    def check(self) -> None:
        if self.p != 1:
            raise SpecError(f"{self!r} would leave a batch in two different units. Remove p=.")

    def output(self, frame: Frame) -> Frame:
        return replace(frame, value_range=None, normalized=True)

    def for_eval(self) -> Op:
        return self

    @property
    def moves_pixels(self) -> bool:
        """Stated here, because an op that is not yet fitted has no primitives to derive it from."""
        return False

    @property
    def is_fitted(self) -> bool:
        return True

    def fit(self, batches: Iterable[np.ndarray]) -> Self:
        """This op with its missing statistics taken from the images that reach it."""
        return self

    def peak_after(self, peak: float) -> float:
        """The largest magnitude of a result, if no value that comes in is larger than `peak`."""
        raise NotImplementedError

    def check_fitted(self) -> None:
        if not self.is_fitted:
            raise SpecError(f"{self!r} has no statistics yet. Use the spec that spec.fit(images) returns.")

    def check_channels(self, frame: Frame, *settings: Any) -> None:
        for values in filter(None, settings):
            if frame.channels and len(values) not in (1, frame.channels):
                raise DataError(
                    f"{self!r} has values for {len(values)} channels, but the images have "
                    f"{frame.channels}. Give one value, or one for each channel."
                )


class LinearUnits(Normalization, abstract=True):
    """A normalisation that is `x * gain + bias`."""

    def coefficients(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The gains and the biases: one each, or one each for every channel."""
        raise NotImplementedError

    def output(self, frame: Frame) -> Frame:
        return replace(super().output(frame), value_range=self._mapped(frame.value_range))

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [Linear(*self.coefficients(), clip=None)]

    def peak_after(self, peak: float) -> float:
        if not self.is_fitted:
            return 1.0
        return max(peak * abs(gain) + abs(bias) for gain, bias in zip(*self.coefficients(), strict=True))

    def _mapped(self, value_range: Pair | None) -> Pair | None:
        if value_range is None or not self.is_fitted:
            return None
        lines = set(zip(*self.coefficients(), strict=True))
        if len(lines) > 1:
            return None
        gain, bias = lines.pop()
        low, high = sorted(tidy(end * gain + bias) for end in value_range)
        return low, high


class Rescale(LinearUnits):
    """Compute `x * scale + offset`. Later ops work in the new value range.

    >>> Rescale(1 / 255)
    Rescale(scale=0.00392156862745098)
    >>> Rescale(1 / 128, offset=-1)
    Rescale(scale=0.0078125, offset=-1.0)
    """

    scale: Number
    offset: Number = 0.0

    def check(self) -> None:
        super().check()
        if self.scale == 0:
            raise SpecError(f"{self!r} would erase the images. Give another scale, such as 1 / 255.")

    def coefficients(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return (self.scale,), (self.offset,)

    def wording(self, frame: Frame) -> str:
        text = f"multiplies by {self.scale:.4g}"
        return f"{text} and adds {self.offset:.4g}" if self.offset else text


class Normalize(LinearUnits):
    """Compute `(x - mean) / std`, in the units that reach this op. `Spec.fit` fills in what is left out.

    >>> Normalize((1, 2, 3), 60)
    Normalize(mean=(1.0, 2.0, 3.0), std=(60.0,))
    """

    mean: PerChannel = None
    std: PerChannel = None

    def check(self) -> None:
        super().check()
        if self.std and np.min(self.std) < SMALLEST:
            raise SpecError(f"{self!r} divides by std, so each value must be at least {SMALLEST:g}.")
        if self.mean and self.std and len({np.size(self.mean), np.size(self.std)} - {1}) > 1:
            raise SpecError(f"{self!r} needs as many values in mean as in std.")

    @property
    def is_fitted(self) -> bool:
        return None not in (self.mean, self.std)

    def output(self, frame: Frame) -> Frame:
        self.check_channels(frame, self.mean, self.std)
        if self.mean and self.std and frame.value_range and frame.value_range[1] >= 255:
            high = frame.value_range[1]
            if np.min(self.mean) > 0 and np.max(self.mean) < 1 and np.max(self.std) < 1:
                raise SpecError(
                    f"{self!r} has the statistics of 0..1 images, but these reach {high:g}. "
                    f"Put Rescale(1 / {high:g}) before it, or declare Spec(..., value_range=(0, 1))."
                )
        return super().output(frame)

    def coefficients(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        self.check_fitted()
        mean, std = np.broadcast_arrays(np.array(self.mean), np.array(self.std))
        return tuple((1 / std).tolist()), tuple((-mean / std).tolist())

    def fit(self, batches: Iterable[np.ndarray]) -> Self:
        mean, std = statistics.channel_moments(batches)
        # A channel that varies by no more than rounding is centred and left unscaled.
        varies = std > np.maximum(SMALLEST, abs(mean) * 1e-9)
        return self.replace(mean=self.mean or mean, std=self.std or np.where(varies, std, 1))

    def wording(self, frame: Frame) -> str:
        mean, std = (
            ", ".join(f"{value:.4g}" for value in np.ravel(values)) if values else "a value yet to be fitted"
            for values in (self.mean, self.std)
        )
        return f"subtracts {mean} and divides by {std}"


class Standardize(Normalization):
    """Give each image zero mean and unit variance, over all its pixels and channels.

    >>> Standardize()
    Standardize()
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return [UnitVariance()]

    def peak_after(self, peak: float) -> float:
        # Of n values, none lies more than the root of n deviations from their mean.
        return 2.0**16

    def wording(self, frame: Frame) -> str:
        return "gives each image a mean of 0 and a deviation of 1"


@dataclass(frozen=True, repr=False)
class SquareMatrix:
    """An immutable float32 matrix that compares by value, and is saved as base64 text."""

    data: bytes

    @classmethod
    def parse(cls, value: Any) -> "SquareMatrix | None":
        if value is None or isinstance(value, cls):
            return value
        if isinstance(value, str):
            value = np.frombuffer(base64.b64decode(value), "<f4")
            value = value.reshape(round(value.size**0.5), -1)
        with np.errstate(over="ignore"):
            array = np.asarray(value, "<f4")
        if array.ndim != 2 or array.shape[0] != array.shape[1] or not np.isfinite(array).all():
            raise ValueError("give a square matrix of finite numbers.")
        return cls(array.tobytes())

    @property
    def array(self) -> np.ndarray:
        values = np.frombuffer(self.data, "<f4")
        return values.reshape(round(values.size**0.5), -1)

    def to_text(self) -> str:
        return base64.b64encode(self.data).decode()

    def __repr__(self) -> str:
        return f"<{len(self.array)}x{len(self.array)} matrix>"


class ZCAWhiten(Normalization):
    """Subtract each channel's mean, then decorrelate the pixels. `Spec.fit` supplies the statistics.

    `epsilon`, a share of the mean variance, is added to each variance to hold back noise. Directions in
    which the fitted images never vary are dropped.

    >>> ZCAWhiten()
    ZCAWhiten()
    >>> ZCAWhiten(epsilon=0.01)
    ZCAWhiten(epsilon=0.01)
    """

    epsilon: Annotated[Number, Field(ge=0)] = 1e-6
    mean: PerChannel = field(default=None, kw_only=True)
    matrix: Annotated[InstanceOf[SquareMatrix] | None, BeforeValidator(SquareMatrix.parse)] = field(
        default=None, kw_only=True
    )

    @property
    def is_fitted(self) -> bool:
        return None not in (self.mean, self.matrix)

    def output(self, frame: Frame) -> Frame:
        self.check_channels(frame, self.mean)
        if self.matrix and frame.has_size and frame.channels:
            fitted = len(self.matrix.array)
            if fitted != frame.height * frame.width * frame.channels:
                raise DataError(
                    f"ZCAWhiten was fitted on images of {fitted} values, but these are {frame.height}x"
                    f"{frame.width}x{frame.channels}. Resize them before it, or fit it again."
                )
        return super().output(frame)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        self.check_fitted()
        assert self.matrix
        bias = tuple(np.negative(np.array(self.mean)).tolist())
        return [Linear((1.0,) * len(bias), bias, clip=None), Project(self.matrix.array)]

    def peak_after(self, peak: float) -> float:
        if not (self.mean and self.matrix):
            return 1.0
        gain = np.abs(self.matrix.array).sum(axis=0, dtype=np.float64).max()
        return float((peak + np.abs(self.mean).max()) * gain)

    def fit(self, batches: Iterable[np.ndarray]) -> Self:
        mean, matrix = statistics.whitening(batches, self.epsilon)
        return self.replace(mean=mean, matrix=matrix)

    def wording(self, frame: Frame) -> str:
        return "subtracts each channel's mean and decorrelates the pixels"

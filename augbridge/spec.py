"""The spec: a list of ops, and the settings that they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from augbridge.core import pixels
from augbridge.core.arrays import Size
from augbridge.core.draws import Draws, Samples
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import FillMode, Frame, Interpolation, Sampling
from augbridge.core.primitives import Primitive, Warp
from augbridge.core.ranges import Pair, Span
from augbridge.core.records import Number, Record
from augbridge.ops.base import Op
from augbridge.ops.normalization import Normalization
from augbridge.ops.plain import op_from_plain, to_plain

FORMAT_VERSION = 1
_FIT_BATCH_VALUES = 2**23


def _ops(value: Any) -> tuple[Op, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError("give a list of ops, as in Spec([HorizontalFlip(), Rotate(20)]).")
    for entry in value:
        if isinstance(entry, type) and issubclass(entry, Op):
            raise ValueError(f"{entry.__name__} is a class. Call it: {entry.__name__}(...).")
        if not isinstance(entry, Op):
            raise ValueError(f"{entry!r} is not an augbridge op.")
    return tuple(value)


def _value_range(value: Any) -> Pair:
    low, high = Span(None).parse(value)
    if low == high:
        raise ValueError("give the values of black and white, as in (0, 255) or (0, 1).")
    return low, high


class Step(NamedTuple):
    """An op, with what is known of the images before and after it."""

    op: Op
    before: Frame
    after: Frame


class Spec(Record):
    """An augmentation pipeline that means the same on every backend.

    `value_range` declares the values of black and white. `fill`, `fill_value` and `interpolation` apply
    to every op that does not set its own.

    >>> import augbridge as ab
    >>> Spec([ab.RandomCrop(28, 28), ab.Rotate(degrees=20)]).for_eval()
    Spec(ops=(CenterCrop(height=28, width=28),))
    """

    ops: Annotated[Sequence[Any], BeforeValidator(_ops)] = ()
    value_range: Annotated[Pair, BeforeValidator(_value_range)] = field(default=(0.0, 255.0), kw_only=True)
    fill: FillMode = field(default="reflect", kw_only=True)
    fill_value: Number = field(default=0.0, kw_only=True)
    interpolation: Interpolation = field(default="bilinear", kw_only=True)

    def check(self) -> None:
        fills = {self.fill, *(getattr(op, "fill", None) for op in self.ops)}
        if self.fill_value and "constant" not in fills:
            raise SpecError(f'Spec(fill_value={self.fill_value:g}) has no effect without fill="constant".')
        self.steps()

    def for_eval(self) -> Self:
        """The spec for validation and prediction: no random ops, centre crops, the same size and units."""
        return self.with_ops([kept for op in self.ops if (kept := op.for_eval())])

    def with_ops(self, ops: Sequence[Op]) -> Self:
        """A spec with these settings and other ops."""
        uses_value = "constant" in (self.fill, *(getattr(op, "fill", None) for op in ops))
        return self.replace(ops=ops, fill_value=self.fill_value if uses_value else 0.0)

    def fit(self, data: Any) -> Self:
        """A spec whose `Normalize` and `ZCAWhiten` have the statistics that they lacked.

        `data` is an array of images, or a finite collection of images, batches or (images, labels) pairs,
        such as a list or a tf.data.Dataset. Each op sees them as they reach it outside training.
        """
        if isinstance(data, Iterator) and not hasattr(data, "__len__"):
            raise DataError("fit may read the data more than once. Pass a list, not a one-shot iterator.")
        ops = list(self.ops)
        for position, op in enumerate(ops):
            if isinstance(op, Normalization) and not op.is_fitted:
                ops[position] = op.fit(self.with_ops(ops[:position]).for_eval()._run_over(data))
        return self.with_ops(ops)

    def to_dict(self) -> dict[str, Any]:
        """The spec in types that JSON has. `Spec.from_dict` reads it back."""
        settings = {name: to_plain(value) for name, value in self.arguments().items() if name != "ops"}
        return {"version": FORMAT_VERSION, **settings, "ops": to_plain(self.ops)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        arguments = dict(data)
        if (version := arguments.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise SpecError(f"This spec has format version {version!r}. Upgrade augbridge to read it.")
        return cls([op_from_plain(op) for op in arguments.pop("ops", ())], **arguments)

    def steps(self, height: Size = None, width: Size = None, channels: int | None = None) -> list[Step]:
        """Follow images of this shape through the ops. Raises if an op cannot take them."""
        steps, frame = [], self._input(height, width, channels)
        for op in self.ops:
            steps.append(Step(op, frame, frame := _output(op, frame)))
        return steps

    def output(self, height: Size = None, width: Size = None, channels: int | None = None) -> Frame:
        """What is known of the result, for images of this shape."""
        steps = self.steps(height, width, channels)
        return steps[-1].after if steps else self._input(height, width, channels)

    def lower(self, draws: Draws, height: Size, width: Size, channels: int) -> list[Primitive]:
        """Draw every op, and list what happens to the pixels."""
        return lower_ops(self.ops, draws, self._input(height, width, channels))

    def check_fitted(self) -> None:
        for op in self.ops:
            if isinstance(op, Normalization):
                op.check_fitted()

    @cached_property
    def normalizes(self) -> bool:
        """Whether the result is float32, whatever the input."""
        return self.output().normalized

    @cached_property
    def draws_per_batch(self) -> bool:
        return any(op.draws_per_batch for op in self.ops)

    @cached_property
    def moves_pixels(self) -> bool:
        return any(op.moves_pixels for op in self.ops)

    def _input(self, height: Size, width: Size, channels: int | None) -> Frame:
        sampling = Sampling(self.fill, self.fill_value, self.interpolation)
        return Frame(height, width, channels, self.value_range, sampling)

    def _run_over(self, data: Any) -> Iterator[np.ndarray]:
        from augbridge.engines.cpu import CpuEngine

        engine, checked, empty = CpuEngine(self), False, True
        for batch in _batches(data):
            checked, empty = checked or pixels.check_values(batch, self.value_range), False
            yield engine(batch, Samples(0, 0, np.arange(len(batch))), np.dtype(np.float32))
        if empty:
            raise DataError("fit was given no images.")


def lower_ops(ops: Sequence[Op], draws: Draws, frame: Frame) -> list[Primitive]:
    """Lower each op in turn. This is the one place that applies `p`."""
    primitives = []
    for op in ops:
        if op.spares_grey and frame.channels == 1:
            continue
        after, lowered = _output(op, frame), op.lower(draws, frame)
        if warps := [primitive for primitive in lowered if isinstance(primitive, Warp)]:
            after = replace(after, height=warps[-1].size[0], width=warps[-1].size[1])
        if op.p != 1 and not op.draws_per_batch:
            if not frame.has_size:
                for new, old in zip(after.size, frame.size, strict=True):
                    draws.xp.require(new == old, _two_sizes(op))
            chosen = draws.chance(op.p)
            lowered = [primitive.only_where(draws.xp, chosen, frame) for primitive in lowered]
        primitives += lowered
        frame = after
    return primitives


def _output(op: Op, frame: Frame) -> Frame:
    after = op.output(frame)
    if op.p != 1 and frame.has_size and after.has_size and after.size != frame.size:
        raise DataError(_two_sizes(op))
    return after


def _two_sizes(op: Op) -> str:
    return f"{op!r} changes the size of only some images, and a batch has one size. Remove p=."


def _batches(data: Any) -> Iterator[np.ndarray]:
    if isinstance(data, np.ndarray):
        images, _ = pixels.as_batch(data)
        size = max(1, _FIT_BATCH_VALUES // int(np.prod(images.shape[1:])))
        yield from (images[start : start + size] for start in range(0, len(images), size))
        return
    # A flow iterates without end, but its length and indexing cover one epoch.
    indexed = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    for element in (data[i] for i in range(len(data))) if indexed else data:
        element = element[0] if isinstance(element, tuple) else element
        yield from _batches(np.asarray(element["images"] if isinstance(element, Mapping) else element))


def check_spec(spec: Any) -> Spec:
    """Refuse what is not a spec that is ready to run."""
    if not isinstance(spec, Spec):
        raise SpecError(
            f"Expected a Spec as the first argument, but got {type(spec).__name__}. "
            "Write ab.Spec([...]), or take one from ab.presets."
        )
    spec.check_fitted()
    return spec

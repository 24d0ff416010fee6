"""The spec: a list of ops, and the settings that they share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator

from augbridge.core.arrays import Array, Size
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import FillMode, Frame, Interpolation, Sampling
from augbridge.core.primitives import Primitive
from augbridge.core.ranges import Pair, Span, is_number
from augbridge.core.records import Number, Record, Whole
from augbridge.core.roles import BoxFormat, Key, Role, parse_targets
from augbridge.ops.base import WRAPPERS, Op, Probability, check_op_count, nested
from augbridge.ops.choice import outside_training
from augbridge.ops.foreign import Custom, Foreign
from augbridge.ops.limits import check_magnitudes, check_value_range, check_work
from augbridge.ops.lowering import lower_op, output_of
from augbridge.ops.mixing import Mixing
from augbridge.ops.normalization import Normalization
from augbridge.ops.plain import Functions, placed, record_from_plain, to_plain

FORMAT_VERSION = 1


def _ops(value: Any) -> tuple[Op, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError("give a list of ops, as in Spec([HorizontalFlip(), Rotate(20)]).")
    return tuple(map(_op, value))


def _op(entry: Any) -> Op:
    if isinstance(entry, Op):
        return entry
    if isinstance(entry, type):
        raise ValueError(f"{entry.__name__} is a class. Call it: {entry.__name__}(...).")
    for wrap in WRAPPERS:
        if op := wrap(entry):
            return op
    raise ValueError(f"{entry!r} is not an op. Wrap a function in ab.Custom.")


def _value_range(value: Any) -> Pair:
    low, high = Span(None).parse(value)
    if low == high:
        raise ValueError("give the values of black and white, as in (0, 255) or (0, 1).")
    return low, high


def _mask_fill(value: Any) -> Any:
    if value is None or is_number(value):
        return value and float(value)
    fills = dict(value) if isinstance(value, Mapping | list | tuple) else {}
    if not fills or not all(isinstance(name, str) and is_number(fill) for name, fill in fills.items()):
        raise ValueError('give a label, or one for each mask, as in {"classes": 255}.')
    return tuple((name, float(fill)) for name, fill in fills.items())


def _keypoint_pairs(pairs: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    numbers = [number for pair in pairs for number in pair]
    if len(set(numbers)) < len(numbers) or min(numbers, default=0) < 0:
        raise ValueError("number keypoints from 0, and put each in one pair at most.")
    return pairs


def _fills_with_value(fill: str, ops: Sequence[Op]) -> bool:
    return "constant" in (fill, *(getattr(op, "fill", None) for op in nested(*ops)))


class PlacedOp(NamedTuple):
    """An op, with what is known of the images before and after it."""

    op: Op
    before: Frame
    after: Frame
    position: int


class Spec(Record):
    """An augmentation pipeline that means the same on every backend.

    `value_range` declares the values of black and white. `fill`, `fill_value` and `interpolation` apply
    to every op that does not set its own. The "auto" fill reflects, but is constant for a sample that has
    boxes or keypoints.

    A box is dropped once less than `min_visibility` of it is in sight. `mask_fill` is the label that masks
    get outside the image, or a dict of one for each mask; without it they are filled as the images are.
    `keypoint_pairs` are the left and right keypoints that change places in a mirror image.
    `targets` gives roles to the entries of a sample that have no documented key, as in {"depth": "mask"}.

    >>> import augbridge as ab
    >>> Spec([ab.RandomCrop(28, 28), ab.Rotate(degrees=20)]).for_eval()
    Spec(ops=(CenterCrop(height=28, width=28),))
    """

    ops: Annotated[Sequence[Any], BeforeValidator(_ops)] = ()
    value_range: Annotated[Pair, BeforeValidator(_value_range)] = field(default=(0.0, 255.0), kw_only=True)
    fill: FillMode | Literal["auto"] = field(default="auto", kw_only=True)
    fill_value: Number = field(default=0.0, kw_only=True)
    interpolation: Interpolation = field(default="bilinear", kw_only=True)
    box_format: BoxFormat = field(default="xyxy", kw_only=True)
    min_visibility: Probability = field(default=0.0, kw_only=True)
    mask_fill: Annotated[Any, BeforeValidator(_mask_fill)] = field(default=None, kw_only=True)
    keypoint_pairs: Annotated[tuple[tuple[Whole, Whole], ...], AfterValidator(_keypoint_pairs)] = field(
        default=(), kw_only=True
    )
    targets: Annotated[Any, BeforeValidator(parse_targets)] = field(default=(), kw_only=True)

    def check(self) -> None:
        if self.fill_value and not _fills_with_value(self.fill, self.ops):
            raise SpecError(f'Spec(fill_value={self.fill_value:g}) has no effect without fill="constant".')
        check_op_count(self.ops)
        check_work(self.ops)
        check_value_range(self.value_range, "Spec(value_range=)")
        check_magnitudes(self.ops, self.value_range, self.fill_value)
        for step in self.steps():
            if step.after.value_range and step.after.value_range != step.before.value_range:
                check_value_range(step.after.value_range, repr(step.op))
        self.classes  # noqa: B018 (raises if the ops disagree)

    def for_eval(self) -> Self:
        """The spec for validation and prediction: no random ops, centre crops, the same size and units."""
        return self.with_ops(outside_training(self.ops))

    def for_images(self) -> Self:
        """The spec for samples without boxes and keypoints, with the fill that "auto" then stands for."""
        return self.replace(fill="reflect") if self.fill == "auto" else self

    def for_objects(self) -> Self:
        """The spec for samples with boxes or keypoints. A reflection would show objects that have none."""
        return self.replace(fill="constant") if self.fill == "auto" else self

    def with_ops(self, ops: Sequence[Op]) -> Self:
        """A spec with these settings and other ops."""
        return self.replace(ops=ops, fill_value=self.fill_value if _fills_with_value(self.fill, ops) else 0.0)

    def fit(self, data: Any) -> Self:
        """A spec whose `Normalize` and `ZCAWhiten` have the statistics that they lacked.

        `data` is an array of images, or a finite collection of the samples or batches that `build` takes,
        such as a list or a tf.data.Dataset. Each op sees them as they reach it outside training.
        """
        if isinstance(data, Iterator) and not hasattr(data, "__len__"):
            raise DataError("fit may read the data more than once. Pass a list, not a one-shot iterator.")
        from augbridge.runtime.fitting import results_of

        ops = list(self.ops)
        for position, op in enumerate(ops):
            if isinstance(op, Normalization) and not op.is_fitted:
                ops[position] = op.fit(results_of(self.with_ops(ops[:position]).for_eval(), data))
        return self.with_ops(ops)

    def to_dict(self) -> dict[str, Any]:
        """The spec in types that JSON has. `Spec.from_dict` reads it back."""
        settings = {name: to_plain(value) for name, value in self.arguments().items() if name != "ops"}
        settings |= {"mask_fill": self.mask_fills} if "mask_fill" in settings else {}
        if self.targets:
            settings["targets"] = {str(key): role for key, role in self.targets}
        return {"version": FORMAT_VERSION, **settings, "ops": to_plain(self.ops)}

    @classmethod
    def from_dict(cls, data: Any, *, functions: Functions | None = None) -> Self:
        """`functions` supplies the function of each `Custom` op, by name."""
        data = {"ops": data} if isinstance(data, list) else data
        if not isinstance(data, Mapping):
            raise SpecError('A spec is a mapping with a list of "ops", as in "ops: [HorizontalFlip]".')
        settings = {key: value for key, value in data.items() if key.lower() not in ("version", "$schema")}
        for key in (key for key in data if key.lower() == "version" and str(data[key]) not in ("1", "1.0")):
            with placed(key):
                if is_number(data[key]) and data[key] > FORMAT_VERSION:
                    raise SpecError(
                        f"The format version is {data[key]}, not {FORMAT_VERSION}. Upgrade augbridge."
                    )
                raise SpecError(
                    f'The format version is missing or unknown. Write "version: {FORMAT_VERSION}".'
                )
        spec = record_from_plain(cls, settings, functions or {}, lambda arguments: cls(**arguments))
        if "ops" not in map(str.lower, settings):
            raise SpecError('The spec has no "ops". Write "ops: []" for one that does nothing.')
        return spec

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a YAML or JSON file, by the name's ending. `ab.load` reads it back."""
        from augbridge.core import documents

        inner = (op for op in self.foreign_steps if isinstance(op, Custom))
        functions = {(op.name, op.function) for op in inner}
        if len(functions) > len({name for name, _ in functions}):
            raise SpecError(
                "A file tells Custom functions apart by name, and two share one. Define each with def."
            )
        documents.write(path, self.to_dict())

    def entry(self, height: Size = None, width: Size = None, channels: int | None = None) -> Frame:
        """What is known before the first op, for images of this shape."""
        sampling = Sampling(
            "reflect" if self.fill == "auto" else self.fill, self.fill_value, self.interpolation
        )
        return Frame(height, width, channels, self.value_range, sampling)

    def steps(self, height: Size = None, width: Size = None, channels: int | None = None) -> list[PlacedOp]:
        """Follow images of this shape through the ops. Raises if an op cannot take them."""
        steps, frame = [], self.entry(height, width, channels)
        for position, op in enumerate(self.ops):
            steps.append(PlacedOp(op, frame, frame := output_of(op, frame), position))
        return steps

    def output(self, height: Size = None, width: Size = None, channels: int | None = None) -> Frame:
        """What is known of the result, for images of this shape."""
        steps = self.steps(height, width, channels)
        return steps[-1].after if steps else self.entry(height, width, channels)

    def section(self, start: int, stop: int) -> "Section":
        frame = self.output() if start >= len(self.ops) else self._frames[start]
        return self.section_of(self.ops[start:stop], self.positions[start:stop], frame)

    def section_of(self, ops: Sequence[Op], positions: Sequence[int], frame: Frame) -> "Section":
        """Some ops of this spec, which images reach in the units of `frame`."""
        first = positions[0] if positions else 0
        in_a_row = list(positions) == list(range(first, first + len(ops)))
        place: dict[str, Any] = {
            "ops": ops,
            "value_range": frame.value_range or self.value_range,
            "first": first,
            "scattered": () if in_a_row else tuple(positions),
            "normalized": frame.normalized,
            "ranged": bool(frame.value_range),
        }
        return Section(**self.arguments() | place)

    def lower(self, draws: Draws, frame: Frame, chosen: Array | None = None) -> list[list[Primitive]]:
        """Draw every op, and list what each does to the pixels. `chosen` limits them to some samples."""
        by_op = []
        for position, op in zip(self.positions, self.ops, strict=True):
            draws.seek(position)
            primitives, frame = lower_op(op, draws, frame, chosen)
            by_op.append(primitives)
        return by_op

    @property
    def positions(self) -> Sequence[int]:
        """For each op, the number that its draws are hashed with."""
        return range(len(self.ops))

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
        return any(op.draws_per_batch for op in nested(*self.ops))

    @cached_property
    def reads_targets(self) -> bool:
        return any(op.reads_targets for op in nested(*self.ops))

    @cached_property
    def foreign_steps(self) -> list[Foreign]:
        """Those that run in Python, inside choices too."""
        return [op for op in nested(*self.ops) if isinstance(op, Foreign)]

    @cached_property
    def moves_pixels(self) -> bool:
        return any(op.moves_pixels for op in self.ops)

    @cached_property
    def mixes(self) -> bool:
        return any(op.mixes for op in self.ops)

    @cached_property
    def needs_labels(self) -> bool:
        """Whether images that come without their labels would be mixed."""
        return any(op.mixes and op.p for op in self.ops)

    @cached_property
    def classes(self) -> int | None:
        """The number of classes that the mixing ops were given."""
        counts = {op.classes for op in nested(*self.ops) if isinstance(op, Mixing) and op.classes}
        if len(counts) > 1:
            raise SpecError(f"The mixing ops disagree on classes: {sorted(counts)}. Give them one number.")
        return max(counts, default=None)

    @cached_property
    def roles(self) -> dict[Key, Role]:
        """`targets` as a dict."""
        return dict(self.targets)

    @property
    def mask_fills(self) -> float | dict[str, float] | None:
        return dict(self.mask_fill) if isinstance(self.mask_fill, tuple) else self.mask_fill

    @cached_property
    def _frames(self) -> list[Frame]:
        return [step.before for step in self.steps()]


class Section(Spec):
    """Some ops of a spec, as a spec that draws and clips as they do in the whole."""

    first: int = field(default=0, kw_only=True)
    """The position of its first op in the whole spec."""
    scattered: tuple[int, ...] = field(default=(), kw_only=True)
    """The positions of all its ops, where some between them are left out."""
    normalized: bool = field(default=False, kw_only=True)
    """Whether an earlier op has normalised the images."""
    ranged: bool = field(default=True, kw_only=True)
    """Whether `value_range` still holds."""

    def check(self) -> None:
        """The whole spec has been checked."""

    def entry(self, height: Size = None, width: Size = None, channels: int | None = None) -> Frame:
        frame = super().entry(height, width, channels)
        return replace(
            frame, value_range=frame.value_range if self.ranged else None, normalized=self.normalized
        )

    @property
    def positions(self) -> Sequence[int]:
        return self.scattered or range(self.first, self.first + len(self.ops))


def check_spec(spec: Any) -> Spec:
    """Refuse what is not a spec that is ready to run."""
    if not isinstance(spec, Spec):
        raise SpecError(
            f"Expected a Spec as the first argument, but got {type(spec).__name__}. "
            "Write ab.Spec([...]), or take one from ab.presets."
        )
    spec.check_fitted()
    return spec

"""One sample's draw as a value: it can be read, applied again and inverted."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.batch import Batch
from augbridge.core.draws import Draws, Listener, Samples
from augbridge.core.errors import DataError, UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.primitives import (
    Blend,
    Displace,
    Erase,
    Homography,
    Primitive,
    Scramble,
    Warp,
    flattened,
    map_values,
    size_after,
)
from augbridge.core.ranges import Range
from augbridge.core.records import spans
from augbridge.ops.base import Op
from augbridge.ops.choice import Choice
from augbridge.ops.foreign import Foreign
from augbridge.ops.lowering import lower_op
from augbridge.runtime.arrays import ArrayExecutor
from augbridge.runtime.backend import Backend
from augbridge.runtime.planner import flat_ops_of
from augbridge.spec import Spec
from augbridge.targets.deciding import Schemas
from augbridge.targets.inverting import inverse
from augbridge.targets.packing import pack

_PICTURE_KEYS = {"image", "images", "frames"}


class _LoweredOp(NamedTuple):
    op: Op
    primitives: list[Primitive]
    size: tuple[int, int]
    """Before the op."""


class Draw:
    """What a spec does to one image of a known size. `Augmenter.draw` makes one.

    >>> import augbridge as ab
    >>> draw = ab.build(ab.Spec([ab.Rotate((30, 30))]), seed=0).draw((48, 64), index=7)
    >>> draw.parameters
    [{'op': 'Rotate', 'applied': True, 'degrees': 30.0}]
    """

    def __init__(
        self, spec: Spec, shape: tuple[int, int, int], sample: Samples, run: Callable[[Batch, Samples], Batch]
    ) -> None:
        if spec.needs_labels or spec.reads_targets:
            raise UnsupportedError(
                "The spec mixes images or reads their targets, so a size and an index do not settle what it "
                "does. Take a draw from a spec without those ops."
            )
        spec.output(*shape)
        self._spec, self._shape, self._sample, self._run = spec, shape, sample, run

    @property
    def parameters(self) -> list[dict[str, Any]]:
        """For each op, its name, whether it was applied, and what it drew, in the units of its arguments.

        A "window" and the erased "boxes" are (x, y, width, height) in pixels.
        "ops" lists those that were applied inside the op.
        """
        notes = _Notes()
        self._lower(notes)
        return notes.entries

    def apply(self, sample: Any) -> Any:
        """The same draw on another sample of that size, or on each of a batch. A dict needs no image."""
        return _on_sample(self._spec, sample, self._shape, self._on_each)

    def invert(self, sample: Any) -> Any:
        """Take pictures, boxes or keypoints of the augmented image back onto the original.

        Only the geometry is undone. What the draw cut off is 0, or `mask_fill` in a mask.
        """
        executor, shape = self._undoing
        samples = Samples(0, 0, np.zeros(1, np.int32))

        def run(batch: Batch) -> Batch:
            return executor(batch, samples[[0] * len(batch.images)], batch.images[0].dtype)

        return _on_sample(executor.spec, sample, shape, run)

    def __repr__(self) -> str:
        return f"<Draw for {self._shape[0]}x{self._shape[1]} images: {self.parameters}>"

    def _on_each(self, batch: Batch) -> Batch:
        channels = batch.images[0].shape[-1]
        if channels != self._shape[2] and any(isinstance(op, Choice) for op in self._spec.ops):
            # Ops in a choice share their draws out by the channel count.
            raise DataError(
                f"The draw is for {self._shape[2]} channels, and this image has {channels}. Take one for "
                f"{(*self._shape[:2], channels)}."
            )
        return self._run(batch, self._sample[[0] * len(batch.images)])

    def _lower(self, listener: Listener) -> tuple[list[_LoweredOp], Frame]:
        draws, frame, steps = self._sample.draws(), self._spec.entry(*self._shape), list[_LoweredOp]()
        flat_ops = flat_ops_of(self._spec, draws)
        draws.listener = listener
        for op, position, _, chosen in flat_ops:
            if not frame.has_size:
                raise UnsupportedError(
                    f"Only running {steps[-1].op!r} tells the size that the later ops draw for. "
                    "Use `apply`, or an op in its place."
                )
            if isinstance(op, Foreign) or (chosen is not None and not chosen[0]):
                with listener.to_op(op) as outcome:
                    outcome["chosen"] = chosen
                if chosen is None or chosen[0]:
                    steps.append(_LoweredOp(op, [], frame.size))
                    frame = op.output(frame)
                continue
            draws.seek(position)
            primitives, after = lower_op(op, draws, frame)
            steps.append(_LoweredOp(op, map_values(_plain, primitives), frame.size))
            frame = after.resized(*map(int, size_after(steps[-1].primitives, frame.size)))
        return steps, frame

    @cached_property
    def _undoing(self) -> tuple[ArrayExecutor, tuple[int, int, int]]:
        """The executor that undoes the geometry, and the shape of the augmented image."""
        (steps, after), undoing = self._lower(Listener()), list[Primitive]()
        for op, primitives, size in steps:
            bends = (each for each in primitives if isinstance(each, Displace | Blend) and each.on)
            if (isinstance(op, Foreign) and op.moves_pixels) or any(
                each.moves_pixels for each in flattened(bends)
            ):
                raise UnsupportedError(f"{op!r} cannot be inverted. Take a draw from a spec without it.")
            for primitive in primitives:
                if isinstance(primitive, Warp | Homography):
                    undoing[:0] = inverse(primitive, size)
                    size = tuple(map(int, size_after([primitive], size)))  # type: ignore[assignment]
        spec = self._spec.with_ops([_Undo(tuple(undoing), self._shape[:2])])
        return ArrayExecutor(spec, Backend()), (*after.size, self._shape[2])


class _Undo(Op, abstract=True):
    primitives: tuple[Any, ...]
    size: tuple[int, int]

    def output(self, frame: Frame) -> Frame:
        return frame.resized(*self.size)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        return list(self.primitives)


def _on_sample(spec: Spec, sample: Any, shape: tuple[int, int, int], run: Callable[[Batch], Batch]) -> Any:
    lacks_image = isinstance(sample, Mapping) and not _PICTURE_KEYS & sample.keys()
    if lacks_image:
        # The schema and the ops go by an image, so a black one stands in.
        sample = {"image": np.zeros(shape, np.float32), **sample}
    schema, packed = pack(Schemas(spec), sample)
    for image in packed.batch.images:
        if image.shape[:2] != shape[:2]:
            raise DataError(
                f"The draw takes images of {shape[0]}x{shape[1]} here, and this one is {image.shape[0]}x"
                f"{image.shape[1]}. Resize it, or take a draw for its size."
            )
    result = schema.put(sample, packed.unpack(run(packed.batch), restores_dtypes=True))
    return {key: value for key, value in result.items() if key != "image"} if lacks_image else result


def _plain(value: Any) -> Any:
    """One sample's number as Python's. Tables stay as they are."""
    return value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value


class _Notes(Listener):
    """Names each drawn value after the parameter whose range it came from."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self._op: Op | None = None
        self._values: dict[str, list[float]] = {}

    @contextmanager
    def to_op(self, op: Op) -> Iterator[dict[str, Any]]:
        outer, outcome = (self.entries, self._op, self._values), dict[str, Any]()
        self.entries, self._op, self._values = [], op, {}
        yield outcome
        inner, values = [entry for entry in self.entries if entry["applied"]], self._values
        self.entries, self._op, self._values = outer
        chosen = outcome.get("chosen")
        entry = {"op": type(op).__name__, "applied": chosen is None or bool(np.all(chosen))}
        if entry["applied"]:
            entry |= {name: each[0] if len(each) == 1 else each for name, each in values.items()}
            entry |= {"ops": inner} if inner else _places(outcome.get("primitives", []))
            if "aspect" in spans(type(op)):
                # It tries several areas, and its window or box tells which it took.
                entry.pop("area", None)
        self.entries.append(entry)

    def drawn(self, span: Range | None, value: Array) -> Array:
        for name in spans(type(self._op)) if self._op else ():
            if getattr(self._op, name) is span:
                self._values.setdefault(name, []).append(_plain(value))
        return value


def _places(primitives: list[Primitive]) -> dict[str, Any]:
    primitives = map_values(_plain, primitives)
    windows = [tuple(each.window) for each in primitives if isinstance(each, Warp) and each.window]
    boxes = [tuple(each.box) for each in primitives if isinstance(each, Erase | Scramble) and each.box.width]
    return ({"window": windows[0]} if windows else {}) | ({"boxes": boxes} if boxes else {})

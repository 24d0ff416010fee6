"""The base of all ops: a frozen, validated dataclass that lowers itself to primitives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from pydantic import Field, InstanceOf

from augbridge.core.arrays import Namespace
from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame, Sampling, Seen
from augbridge.core.primitives import Primitive, flattened, map_values, size_after
from augbridge.core.ranges import Pair
from augbridge.core.records import Number, Record

Probability: TypeAlias = Annotated[Number, Field(ge=0, le=1)]

REGISTRY: dict[str, type["Op"]] = {}
"""The ops that a saved spec may name."""
WRAPPERS: list[Callable[[Any], "Op | None"]] = []
"""Each turns the library objects that it knows into ops, so that a spec can hold them as they are."""
MAX_OPS = 1000
"""In a spec, with those inside other ops."""
MAX_DEPTH = 32
"""Of ops inside ops."""


class _Unchecked(Namespace):
    def require(self, condition: Any, message: str) -> None:
        """A crop need not fit the made-up image of a sketch."""


_SEEN = Seen(np.array([[[8, 8, 24, 24]]], np.float32), np.ones((1, 1), bool), [np.ones((1, 47, 61, 1))])
_SKETCHED = Frame(47, 61, 3, (0.0, 255.0), Sampling(), targets=_SEEN)


class Op(Record):
    """One step of a spec, applied to each image with probability `p`.

    A subclass declares its parameters as annotated fields, and implements `lower`. The first example in the
    docstring of a built-in op is the one that the tests run, so it should draw freely and strongly.
    """

    p: Probability = field(default=1.0, kw_only=True)

    draws_per_batch: ClassVar[bool] = False
    reads_targets: ClassVar[bool] = False
    """Whether `lower` looks at the boxes or masks in `frame.targets`."""
    spares_grey: ClassVar[bool] = False
    """Whether the op leaves one-channel images as they are."""

    def __init_subclass__(cls, *, abstract: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if abstract:
            return
        known = REGISTRY.get(cls.__name__, cls)
        if known.__module__ != cls.__module__:
            raise SpecError(f"An op named {cls.__name__} exists in {known.__module__}. Choose another name.")
        REGISTRY[cls.__name__] = cls

    @cached_property
    def sketch(self) -> list[Primitive] | None:
        """The primitives of one draw on a made-up image, which show what kind of op this is.

        None if the op cannot take that image. If it cannot take the real ones either, it raises then.
        """
        try:
            with np.errstate(all="ignore"):
                return self.lower(Draws(_Unchecked(), np.zeros(1, np.int32)), _SKETCHED)
        except Exception:
            return None

    @cached_property
    def number_count(self) -> int:
        """How many values the primitives of one draw hold."""
        values: list[object] = []
        map_values(values.append, self.sketch)
        return len(values)

    @property
    def moves_pixels(self) -> bool:
        """Whether masks, boxes and keypoints have to follow. In doubt they do."""
        return self.sketch is None or any(primitive.moves_pixels for primitive in flattened(self.sketch))

    @property
    def mixes(self) -> bool:
        """Whether the op combines the images of a batch."""
        return any(primitive.mixes for primitive in self.sketch or ())

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        """Draw this op's parameters, and say what happens to the pixels. `p` is applied afterwards."""
        raise NotImplementedError

    def output(self, frame: Frame) -> Frame:
        """What is known after this op. Raises if the op cannot take such images."""
        # An op that does not override this method may still resize. Its size is then unknown in advance.
        if type(self).output is Op.output and self.sketch:
            size = size_after(self.sketch, _SKETCHED.size)
            if not all(np.array_equal(*sides) for sides in zip(size, _SKETCHED.size, strict=True)):
                return frame.resized(None, None)
        return frame

    def for_eval(self) -> "Op | None":
        """The op that takes this one's place in validation and prediction. None drops it."""
        return None

    def wording(self, frame: Frame) -> str:
        """What the op does, as a clause for an audit: "turns by -20 to 20 degrees counter-clockwise"."""
        return f"applies {self.replace(p=1)!r}: {summary(self)}"

    def in_words(self, frame: Frame) -> str:
        """The wording, with the settings that ops share."""
        return self._with_chance(self.wording(frame))

    def _with_chance(self, text: str) -> str:
        return text if self.p == 1 else f"{text} ({self.p:.0%} of images)"

    def to_arguments(self) -> dict[str, Any]:
        """What a spec file holds for this op."""
        return self.arguments()

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> "Op":
        return cls(**arguments)

    def value_range(self, frame: Frame) -> Pair:
        """The range that this op clips to."""
        if frame.value_range is None:
            raise SpecError(
                f"{self!r} needs a value range, and the normalisation before it leaves none. "
                "Move it ahead of the normalisation."
            )
        return frame.value_range

    def check_rgb_or_grey(self, frame: Frame) -> None:
        if frame.channels not in (None, 1, 3):
            raise DataError(
                f"{self!r} is defined for RGB and grey images, but these have {frame.channels} channels. "
                "Pass the colour channels alone, or remove the op."
            )

    def check_one_of(self, first: str, second: str) -> None:
        if (getattr(self, first) is None) == (getattr(self, second) is None):
            raise SpecError(f"{self!r} needs exactly one of {first}= and {second}=.")


class Container(Op, abstract=True):
    """An op that takes other ops as its positional arguments."""

    ops: tuple[InstanceOf[Op], ...]

    def hold(self, **arguments: Any) -> None:
        """Does the work of a dataclass's `__init__`, which cannot take any number of arguments."""
        vars(self).update(arguments)
        self.__post_init__()

    def check(self) -> None:
        if not self.ops:
            name = type(self).__name__
            raise SpecError(f"{name}() is empty. Give it ops, as in {name}(Rotate(20), Shift(x=0.1)).")
        if self.depth > MAX_DEPTH:
            raise SpecError(f"Ops nest at most {MAX_DEPTH} deep. List them side by side.")
        check_op_count(self.ops)

    @cached_property
    def depth(self) -> int:
        return 1 + max(op.depth if isinstance(op, Container) else 0 for op in self.ops)

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.arguments().items() if name != "ops")
        return f"{type(self).__name__}({', '.join([*map(repr, self.ops), *options])})"


def summary(thing: object) -> str:
    """The first sentence of a docstring, as a clause."""
    line = (thing.__doc__ or "").strip().partition("\n")[0].partition(". ")[0].rstrip(".").replace("`", "")
    return line[:1].lower() + line[1:]


def nested(*ops: Op) -> Iterator[Op]:
    """The ops, each followed by every op inside it."""
    for op in ops:
        yield op
        yield from nested(*op.ops) if isinstance(op, Container) else ()


def check_op_count(ops: Sequence[Op]) -> None:
    if any(islice(nested(*ops), MAX_OPS, None)):
        raise SpecError(f"A spec holds at most {MAX_OPS:,} ops, with those inside other ops. Use fewer.")

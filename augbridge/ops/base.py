"""The base of all ops: a frozen, validated dataclass that lowers itself to primitives."""

from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import Field, InstanceOf

from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Primitive
from augbridge.core.ranges import Pair
from augbridge.core.records import Number, Record

Probability: TypeAlias = Annotated[Number, Field(ge=0, le=1)]

REGISTRY: dict[str, type["Op"]] = {}
"""The ops that a saved spec may name."""
WRAPPERS: list[Callable[[Any], "Op | None"]] = []
"""Each turns the library objects that it knows into ops, so that a spec can hold them as they are."""


class Op(Record):
    """One step of a spec, applied to each image with probability `p`.

    A subclass declares its parameters as annotated fields, and implements `lower`.
    """

    p: Probability = field(default=1.0, kw_only=True)

    draws_per_batch: ClassVar[bool] = False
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

    @property
    def moves_pixels(self) -> bool:
        """Whether masks, boxes and keypoints have to follow."""
        return False

    @property
    def mixes(self) -> bool:
        """Whether the op combines the images of a batch."""
        return False

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        """Draw this op's parameters, and say what happens to the pixels. `p` is applied afterwards."""
        raise NotImplementedError

    def output(self, frame: Frame) -> Frame:
        """What is known after this op. Raises if the op cannot take such images."""
        return frame

    def for_eval(self) -> "Op | None":
        """What stands in for this op outside training."""
        return None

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


class Geometric(Op, abstract=True):
    @property
    def moves_pixels(self) -> bool:
        return True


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

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.arguments().items() if name != "ops")
        return f"{type(self).__name__}({', '.join([*map(repr, self.ops), *options])})"

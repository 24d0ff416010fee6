"""The base of all ops: a frozen, validated dataclass that lowers itself to primitives."""

from dataclasses import field
from typing import Annotated, Any, ClassVar, TypeAlias

from pydantic import Field

from augbridge.core.draws import Draws
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame
from augbridge.core.primitives import Primitive
from augbridge.core.ranges import Pair
from augbridge.core.records import Number, Record

Probability: TypeAlias = Annotated[Number, Field(ge=0, le=1)]

REGISTRY: dict[str, type["Op"]] = {}
"""The ops that a saved spec may name."""


class Op(Record):
    """One step of a spec, applied to each image with probability `p`.

    A subclass declares its parameters as annotated fields, and implements `lower`.
    """

    p: Probability = field(default=1.0, kw_only=True)

    draws_per_batch: ClassVar[bool] = False
    moves_pixels: ClassVar[bool] = False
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

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        """Draw this op's parameters, and say what happens to the pixels. `p` is applied afterwards."""
        raise NotImplementedError

    def output(self, frame: Frame) -> Frame:
        """What is known after this op. Raises if the op cannot take such images."""
        return frame

    def for_eval(self) -> "Op | None":
        """What stands in for this op outside training."""
        return None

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
    moves_pixels: ClassVar[bool] = True

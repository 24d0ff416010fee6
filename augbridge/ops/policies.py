"""Choice and policies: well-known recipes that draw their own sequence of ops for each image."""

from dataclasses import field
from functools import cache, cached_property
from typing import Annotated, NamedTuple

from pydantic import Field

from augbridge.core.arrays import Array, Value
from augbridge.core.draws import Draws
from augbridge.core.frame import Frame
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Blend, Primitive, Warp, choose
from augbridge.core.ranges import Range, Span, bounds
from augbridge.core.records import Whole
from augbridge.ops.base import Op
from augbridge.ops.choice import one_of
from augbridge.ops.colour import Brightness, Colour, Contrast, Factor, Hue, Saturation, Sharpness
from augbridge.ops.geometry import Interpolating, MatrixOp, Rotate, Shear, Shift
from augbridge.ops.lowering import lower_op
from augbridge.ops.mixing import Alpha
from augbridge.ops.tone import AutoContrast, Equalize, Posterize, Solarize

# For 0 to 4 steps, the shortest sequence that has every order of them as a subsequence. A batch runs the
# whole sequence, and each image takes part in the entries that spell out its own order.
_EVERY_ORDER = ("", "0", "010", "0120102", "012301203102")


class ColorJitter(Colour):
    """Change brightness, contrast, saturation and hue in a random order, as torchvision does.

    The ranges are those of `Brightness(gain=)`, `Contrast(pivot="luma")`, `Saturation` and `Hue`. For a
    fixed order, which is faster, list those ops. Images that are neither RGB nor grey have no luma, so there
    the contrast is each channel's own, and saturation and hue are refused.

    >>> ColorJitter(0.3, 0.3, 0.3, 18)
    ColorJitter(brightness=(0.7, 1.3), contrast=(0.7, 1.3), saturation=(0.7, 1.3), hue=(-18.0, 18.0))
    """

    brightness: Factor = (1.0, 1.0)
    contrast: Factor = (1.0, 1.0)
    saturation: Factor = (1.0, 1.0)
    hue: Annotated[Range, Span(0, -180, 180)] = (0.0, 0.0)

    @cached_property
    def parts(self) -> list[Op]:
        """The ops whose ranges are not neutral."""
        every = {
            "brightness": Brightness(gain=self.brightness),
            "contrast": Contrast(self.contrast, pivot="luma"),
            "saturation": Saturation(self.saturation),
            "hue": Hue(self.hue),
        }
        return [op for name, op in every.items() if name in self.arguments()]

    @property
    def mixes_channels(self) -> bool:
        return any(isinstance(op, Saturation | Hue) for op in self.parts)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        has_luma = frame.channels in (1, 3)
        parts = (op if has_luma or type(op) is not Contrast else Contrast(self.contrast) for op in self.parts)
        steps = [lower_op(op, draws, frame)[0] for op in parts]
        ranks, done, primitives = draws.ranks(len(steps)), 0.0, []
        for step in map(int, _EVERY_ORDER[len(steps)]):
            is_next = abs(ranks[step] - done) < 0.5
            primitives += [primitive.only_where(draws.xp, is_next, frame) for primitive in steps[step]]
            done = draws.xp.where(is_next, done + 1.0, done)
        return primitives

    def wording(self, frame: Frame) -> str:
        return f"in a random order, {', '.join(op.in_words(frame) for op in self.parts)}"


class _Limits(NamedTuple):
    """What a policy's ops do at a magnitude of 1."""

    shear: float
    shift: float
    rotation: float
    enhancement: float | None
    bits: int


@cache
def _menu(limits: _Limits) -> list[Op]:
    shear, shift, rotation, factor, bits = limits
    menu: list[Op] = [Shear(x=shear), Shear(y=shear), Shift(x=shift), Shift(y=shift), Rotate(rotation)]
    menu += [Posterize((bits, 8)), Solarize((0, 1)), AutoContrast(), Equalize()]
    if factor:
        menu += [
            Brightness(gain=factor),
            Saturation(factor),
            Contrast(factor, pivot="luma"),
            Sharpness(factor),
        ]
    return menu


class _Steered(Draws):
    """Gives an op the value that lies at a chosen share of its range."""

    def __init__(self, draws: Draws, share: Value) -> None:
        super().__init__(draws.xp, None)
        self.listener, self._share = draws.listener, share

    def unit(self) -> Array:
        return self._share


class Policy(Interpolating, Colour, abstract=True):
    def one_step(
        self, draws: Draws, frame: Frame, limits: _Limits, magnitude: Array, idle: int = 1
    ) -> list[Primitive]:
        """Pick an op of the menu, or one of `idle` blanks. The geometric ops share one warp."""
        xp, menu = draws.xp, _menu(limits)
        either_way = _Steered(draws, 0.5 + xp.where(draws.chance(0.5), magnitude, -magnitude) / 2)
        from_the_top = _Steered(draws, 1.0 - magnitude)
        matrix, primitives = Matrix(), []
        for op, chosen in zip(menu, one_of(draws, [1.0] * (len(menu) + idle)), strict=False):
            if isinstance(op, MatrixOp):
                with draws.listener.to_op(op) as outcome:
                    matrix, outcome["chosen"] = (
                        choose(xp, chosen, op.placed(either_way, frame), matrix),
                        chosen,
                    )
            elif not (isinstance(op, Colour) and op.mixes_channels and frame.channels not in (1, 3)):
                steered = from_the_top if isinstance(op, Posterize | Solarize) else either_way
                primitives += lower_op(op, steered, frame, chosen)[0]
        return [Warp(matrix, frame.size, self.sampling(frame)), *primitives]

    def output(self, frame: Frame) -> Frame:
        self.value_range(frame)
        return super().output(frame)


class RandAugment(Policy):
    """Apply `count` ops, each picked from fourteen, at a `magnitude` from 0 to 1 and with a random sign.

    The ops and their limits are torchvision's, whose magnitude 9 of 30 is 0.3 here.

    >>> RandAugment()
    RandAugment()
    >>> RandAugment(count=3, magnitude=(0.2, 0.5))
    RandAugment(count=3, magnitude=(0.2, 0.5))
    """

    count: Annotated[Whole, Field(ge=1, le=16)] = 2
    magnitude: Annotated[Range, Span(None, 0, 1)] = (0.3, 0.3)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        limits = _Limits(shear=16.7, shift=150 / 331, rotation=30, enhancement=0.9, bits=4)
        steps = (
            self.one_step(draws, frame, limits, draws.uniform(self.magnitude)) for _ in range(self.count)
        )
        return [primitive for step in steps for primitive in step]


class TrivialAugment(Policy):
    """Apply one of `RandAugment`'s ops, with wider limits, at a uniform magnitude.

    >>> TrivialAugment()
    TrivialAugment()
    """

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        limits = _Limits(shear=44.7, shift=32 / 224, rotation=135, enhancement=0.99, bits=2)
        return self.one_step(draws, frame, limits, draws.unit())


class AugMix(Policy):
    """Blend the image with a mixture of `chains` copies, each put through `depth` random ops.

    The ops are `RandAugment`'s geometric and tone ops. `alpha` shapes the Dirichlet weights of the
    chains, and the Beta weight of the mixture. Copies move differently, so targets cannot follow.

    >>> AugMix(chains=2, depth=(1, 2))
    AugMix(chains=2, depth=(1, 2))
    """

    magnitude: Annotated[Range, Span(None, 0, 1)] = (0.0, 0.3)
    chains: Annotated[Whole, Field(ge=1, le=8)] = field(default=3, kw_only=True)
    depth: Annotated[Range, Span(None, 1, 8, whole=True)] = field(default=(1, 3), kw_only=True)
    alpha: Alpha = field(default=1.0, kw_only=True)

    def lower(self, draws: Draws, frame: Frame) -> list[Primitive]:
        limits = _Limits(shear=16.7, shift=1 / 3, rotation=30, enhancement=None, bits=4)

        def chain() -> tuple[Primitive, ...]:
            depth = draws.whole(self.depth)
            return tuple(
                primitive.only_where(draws.xp, depth > float(step), frame)
                for step in range(int(bounds(self.depth)[1]))
                for primitive in self.one_step(draws, frame, limits, draws.uniform(self.magnitude), idle=0)
            )

        original, mixture = draws.dirichlet(self.alpha, 2)
        weights = (original, *(mixture * share for share in draws.dirichlet(self.alpha, self.chains)))
        return [Blend(((), *(chain() for _ in range(self.chains))), weights)]

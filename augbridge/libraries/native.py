"""`Native`: a library's own object as a step of a spec."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from augbridge.core import pixels
from augbridge.core.batch import Batch
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair
from augbridge.libraries.calls import Call, Name
from augbridge.libraries.host import BYTES, Host, Options, blaming, from_config, host_of
from augbridge.libraries.library import library_of
from augbridge.libraries.matches import Match, nothing, stock
from augbridge.ops.base import WRAPPERS, Op, summary
from augbridge.ops.foreign import Foreign

_UINT8 = np.dtype(np.uint8)


def _step(value: Any) -> Any:
    if not library_of(value):
        raise ValueError(
            "give an Albumentations transform, a Keras 3 or KerasCV layer, or an ImageDataGenerator. "
            "Wrap a function in ab.Custom."
        )
    return value


class Native(Foreign):
    """An Albumentations transform, a Keras or KerasCV layer, or an ImageDataGenerator, seeded per sample.

    The images are converted to the values and dtype that `step` expects, and back, unless `convert=False`.
    `inputs` holds what a transform needs besides the image, such as the reference images of `A.FDA`.

    What stock steps do is known. For a class of your own, `normalizes`, `resizes`, `moves` and `always`
    are as in `Custom`. `training` is the flag that a layer is given.

    >>> import albumentations as A
    >>> Native(A.MedianBlur(blur_limit=(3, 5)))
    Native(A.MedianBlur(blur_limit=(3, 5)))
    """

    step: Annotated[Any, BeforeValidator(_step)]
    convert: bool = field(default=True, kw_only=True)
    inputs: dict[str, Any] | None = field(default=None, kw_only=True)
    normalizes: bool = field(default=False, kw_only=True)
    resizes: bool = field(default=False, kw_only=True)
    moves: bool | None = field(default=None, kw_only=True)
    always: bool | None = field(default=None, kw_only=True)
    training: bool = field(default=True, kw_only=True)

    @cached_property
    def host(self) -> Host:
        return host_of(self.step)

    def check(self) -> None:
        self.host.check()
        if self.p != 1 and (self._changes_units or self.mixes):
            raise SpecError(f"{self!r} must be the same for a whole batch. Remove p=.")

    @property
    def moves_pixels(self) -> bool:
        return self.resizes or (self.host.moves if self.moves is None else self.moves)

    @property
    def mixes(self) -> bool:
        return self.host.mixes

    @property
    def mirrors(self) -> bool:
        return self.host.mirrors

    def output(self, frame: Frame) -> Frame:
        expected = self.host.expected_range(frame.value_range)
        if self.convert and expected != frame.value_range:
            self.value_range(frame)
        after = self.host.output(replace(frame, value_range=expected if self.convert else frame.value_range))
        if self.resizes or (self.p != 1 and after.size != frame.size):
            after = replace(after, height=None, width=None)
        if self.normalizes or (not self.convert and expected != frame.value_range):
            return replace(after, value_range=None, normalized=True)
        return after if self.host.normalizes else replace(after, value_range=frame.value_range)

    def for_eval(self) -> Op | None:
        if self.always is False:
            return None
        if self.always or self.normalizes or self.resizes:
            kept = self.step
        elif self.p != 1 or (kept := self.host.for_eval()) is None:
            return None
        return self.replace(step=kept, p=1, training=self.training and not host_of(kept).heeds_training)

    def apply(self, batch: Batch, keys: list[int], frame: Frame) -> list[Batch]:
        after, given = self.output(frame), frame.value_range
        expected = self.host.expected_range(given) if self.convert else given
        options = Options(self.convert and expected == BYTES, self.training, self.inputs or {})
        images = _converted(batch.images, given, expected)
        as_uint8 = options.as_bytes and self.host.takes_bytes
        # A copy, because a step may work in place.
        images = pixels.cast(images, _UINT8).copy() if as_uint8 else images.astype(np.float32)
        # Targets stay out of a step that is declared to leave them where they are.
        apart = self.moves is False and not self.moves_pixels and not self.mixes
        with blaming(DataError, f"{self!r} failed on images of {batch.images.shape[1:]}"):
            results = self.host.run(Batch(images, {} if apart else batch.targets), keys, options)
        if apart:
            pairs = zip(results, batch.split(), strict=True)
            results = [Batch(new.images, old.targets) for new, old in pairs]
        back = expected if self._changes_units else given
        results = [one._replace(images=_converted(one.images, expected, back)) for one in results]
        if not self.host.is_stock:
            declared = after if self.convert else replace(after, value_range=None)
            for source, result in zip(batch.images, results, strict=False):
                self.check_result(source, result.images[0], declared)
        return results

    def to_arguments(self) -> dict[str, Any]:
        if self.inputs:
            raise SpecError(f"{self!r} cannot be saved with its inputs. Add it to the spec after loading.")
        return self.arguments() | {"step": self.host.config()}

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> Op:
        return cls(**arguments | {"step": from_config(arguments.get("step"))})

    def __repr__(self) -> str:
        shown = self.arguments() | ({"inputs": sorted(self.inputs)} if self.inputs else {})
        options = (f"{name}={value!r}" for name, value in shown.items() if name != "step")
        return f"Native({', '.join([repr(self.host.call), *options])})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Native) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self.host.name)

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild, (kind, arguments) = super().__reduce__()
        return rebuild, (kind, arguments | {"step": self.host.pickled()})

    @property
    def _identity(self) -> dict[str, Any]:
        """Steps are equal if they would be saved alike. What cannot be saved equals itself alone."""
        step = self.host.config() if _is_saveable(self.host) else id(self.step)
        inputs = {key: id(value) for key, value in (self.inputs or {}).items()}
        return self.arguments() | {"step": step, "inputs": inputs}

    @property
    def _changes_units(self) -> bool:
        return self.normalizes or self.host.normalizes

    def wording(self, frame: Frame) -> str:
        about = summary(self.step) if self.host.is_stock and self.host.library == "albumentations" else ""
        return f"runs {self.host.name} ({about})" if about else f"runs {self.host.name}"


WRAPPERS.append(lambda entry: Native(entry) if library_of(entry) else None)


def _converted(images: Any, source: Pair | None, target: Pair | None) -> np.ndarray:
    if source == target or not (source and target):
        return images if images.dtype == _UINT8 else images.astype(np.float32, copy=False)
    gain = (target[1] - target[0]) / (source[1] - source[0])
    return (images.astype(np.float32) - source[0]) * gain + target[0]


def _is_saveable(host: Host) -> bool:
    try:
        host.config()
    except SpecError:
        return False
    return True


@dataclass(frozen=True, repr=False)
class Held(Call):
    """Stands for the object inside a `Native` among the calls of an export."""

    step: Any = None
    text: str = ""
    is_stock: bool = False

    def with_arguments(self, **more: Any) -> Call:
        return self

    def run(self, **aliases: Any) -> Any:
        return self.step

    def __repr__(self) -> str:
        return self.text


def as_itself(op: Native, frame: Frame, *libraries: str) -> Match:
    """The export rule for `Native`, in a backend that can hold the objects of `libraries`."""
    host = op.host
    if others := host.libraries - set(libraries):
        return nothing(f"it is a step of {min(others)}")
    name = host.call.name if host.is_stock else Name("keras.layers.Layer")
    held = Held(name, host.call.arguments, op.step, repr(host.call), host.is_stock and _is_saveable(host))
    converts = op.convert and host.expected_range(frame.value_range) != frame.value_range
    match = stock(held).always_applied(op).but(converts, "it expects another value range")
    return match.but(op.inputs or not op.training, "it needs more than the images")

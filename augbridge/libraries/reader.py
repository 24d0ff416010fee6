"""Reads a library's pipeline step by step into ops, and keeps as `Native` what no op matches."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from augbridge import ops
from augbridge.core.batch import Batch
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame, Sampling
from augbridge.core.ranges import Pair, tidy
from augbridge.libraries.host import BYTES, host_of
from augbridge.libraries.matches import stock
from augbridge.libraries.native import Native
from augbridge.libraries.translation import ImageSize
from augbridge.ops import Op
from augbridge.ops.choice import Choice
from augbridge.ops.foreign import leaves
from augbridge.ops.geometry import Filling
from augbridge.ops.lowering import output_of
from augbridge.spec import Spec

_TARGET_SETTINGS = ("box_format", "min_visibility", "mask_fill", "keypoint_pairs", "targets")
_PROBE_SIDE = 64
_Rule = TypeVar("_Rule", bound=Callable[..., list[Op]])


class Differs(Exception):
    """No op has the step's distribution. The message says how the step differs from the nearest."""


class Entry(NamedTuple):
    """What one step became."""

    source: str
    ops: tuple[Op, ...]
    before: Frame
    reason: str = ""
    """Why it is kept as `Native`."""
    near: tuple[Op, ...] = ()
    """What the documentation of a step that is kept promises, where ops can say that."""


class Visit(NamedTuple):
    """One of the library's objects, wherever it is nested, and the images that reach it."""

    step: Any
    frame: Frame


ImportRule: TypeAlias = Callable[..., list[Op]]


class ImportRules(dict[str, ImportRule]):
    """One library's rules by class name. A rule takes the reader, and each constructor argument by name."""

    def of(self, *names: str) -> Callable[[_Rule], _Rule]:
        def register(rule: _Rule) -> _Rule:
            self.update(dict.fromkeys(names, rule))
            return rule

        return register

    def unknown(self, name: str, parameters: Iterable[str]) -> set[str]:
        """The arguments that only one of the class and its rule has."""
        return set(parameters) ^ set(list(inspect.signature(self[name]).parameters)[1:])

    def apply(
        self, reader: "Reader", name: str, parameters: Iterable[str], values: Mapping[str, Any]
    ) -> list[Op]:
        if name not in self:
            raise Differs("no op does this")
        parameters = set(parameters)
        if unknown := self.unknown(name, parameters) | (parameters - values.keys()):
            raise Differs(f"its argument {min(unknown)} is not one that augbridge can read")
        return self[name](reader, **{key: values[key] for key in parameters})


class Reader:
    """Each library's `importing` module has a subclass named `LibraryReader`."""

    def __init__(self, source: Any, shape: ImageSize, value_range: Pair | None, intent: bool) -> None:
        self.source, self.intent = source, intent
        self.entries: list[Entry] = []
        self.visits: list[Visit] = []
        self.settings: dict[str, Any] = {}
        self.inputs: Mapping[str, Any] = {}
        self.value_range = Spec(value_range=value_range or self.declared_range() or BYTES).value_range
        self.frame = Frame(*shape, self.value_range, Sampling())

    def declared_range(self) -> Pair | None:
        """What the pipeline says about the values of its input."""
        raise NotImplementedError

    def read(self) -> None:
        raise NotImplementedError

    def notes(self) -> tuple[str, ...]:
        """What an audit should say about the pipeline as a whole."""
        return ()

    def convert(self, step: Any) -> list[Op]:
        """The ops that match one object on `frame`. Raises `Differs` if there are none."""
        raise NotImplementedError

    def differs(self, condition: object, reason: str) -> None:
        if condition:
            raise Differs(reason)

    def defect(self, condition: object, reason: str) -> None:
        """A difference from the op that is also one from the library's documentation."""
        self.differs(condition and not self.intent, reason)

    def size(self, why: str) -> tuple[int, int]:
        self.differs(not self.frame.has_size, f"{why}, and the images' size is not known here")
        return self.frame.size

    def add(self, step: Any, source: str = "", make: Callable[[], list[Op]] | None = None) -> None:
        """Append one step's ops, or the step itself where none match."""
        before, reason, near = self.frame, "", list[Op]()
        make = make or partial(self.convert, step)
        try:
            made = make()
            self.frame = reduce(lambda frame, op: output_of(op, frame), made, before)
        except (Differs, SpecError, DataError) as error:
            reason = str(error) if isinstance(error, Differs) else f"the nearest op does not fit: {error}"
            near, made = self._as_documented(make), [self.kept(step)]
            self.frame = output_of(made[0], before)
        self.entries.append(
            Entry(source or repr(host_of(step).call), tuple(made), before, reason, tuple(near))
        )

    def each(self, steps: Iterable[Any], convert: Callable[[Any], list[Op]] | None = None) -> list[list[Op]]:
        """The ops of each step inside a container. All are visited, even if one has no match."""
        made, problems = [], []
        for step in steps:
            try:
                made.append((convert or self.convert)(step))
            except (Differs, SpecError) as error:
                problems.append(f"it holds {type(step).__name__} ({error})")
        self.differs(problems, next(iter(problems), ""))
        self.differs(any(self._resizes(op) for each in made for op in each), "it resizes only some images")
        return made

    def gated(self, made: Sequence[Op], p: float) -> list[Op]:
        """`made`, all applied with probability `p`."""
        if p >= 1 or not made:
            return list(made)
        self.differs(p and any(map(self._resizes, made)), "it resizes only some images")
        return [made[0].replace(p=tidy(made[0].p * p)) if len(made) == 1 else ops.Group(*made, p=p)] * (p > 0)

    def one_of(self, choices: Sequence[list[Op]], weights: Sequence[float]) -> list[Op]:
        pairs = [
            (as_one(made), weight) for made, weight in zip(choices, weights, strict=True) if made and weight
        ]
        if not pairs:
            return []
        chosen, kept = zip(*pairs, strict=True)
        choice = ops.OneOf(*chosen, weights=kept if len(set(kept)) > 1 else None) if pairs[1:] else chosen[0]
        return self.gated([choice], tidy(sum(kept) / sum(weights)))

    def adopt(self, spec: Spec) -> list[Op]:
        """The ops of a spec that augbridge put inside the library."""
        self.settings |= {name: value for name, value in spec.arguments().items() if name in _TARGET_SETTINGS}
        return [_resampled(op, spec.entry().sampling, None) for op in spec.ops]

    def kept(self, step: Any) -> Native:
        """The step itself, given the values that the original pipeline gives it."""
        host, given = host_of(step), self.frame.value_range
        as_expected = host.expected_range(given) == given or bool(self.intent and given)
        return self.measured(Native(step, convert=as_expected))

    def measured(self, op: Native) -> Native:
        """Nothing is known of someone's own class, so see what it does to a test image."""
        if op.host.is_stock:
            return op
        size = self.frame.size if self.frame.has_size else (_PROBE_SIDE, _PROBE_SIDE + 1)
        frame = replace(self.frame, height=size[0], width=size[1], channels=self.frame.channels or 3)
        low, high = frame.value_range or (0, 1)
        shape: Any = (*size, frame.channels)
        image = np.random.default_rng(0).random(shape, np.float32) * (high - low) + low
        unchecked = op.replace(resizes=True, normalizes=True)
        try:
            [result] = unchecked.apply(Batch(image[None].copy(), {}), [0], frame)[0].images
        except DataError:
            # It needs other images. `Native` checks the real ones.
            return op
        after = op.output(frame)
        normalizes = after.value_range and leaves(after.value_range, image, result)
        resizes = None not in after.size and result.shape[:2] != after.size
        return op.replace(normalizes=bool(normalizes), resizes=resizes)

    def spec(self) -> Spec:
        """The ops, with the fill and interpolation that most of them share moved to the spec."""
        made = [op for entry in self.entries for op in entry.ops]
        sampled = [each for op in made for each in _sampling_ops(op)]
        fills = Counter((op.fill, op.fill_value or 0.0) for op in sampled if isinstance(op, Filling))
        interpolations = {getattr(op, "interpolation", None) for op in sampled} - {None}
        fill, fill_value = fills.most_common(1)[0][0] if fills else ("reflect", 0.0)
        shared = Sampling(
            fill or "reflect", fill_value, "nearest" if interpolations == {"nearest"} else "bilinear"
        )
        made = [_resampled(op, Sampling(), shared) for op in made]
        return Spec(made, value_range=self.value_range, **vars(shared), **self.settings)

    def _as_documented(self, make: Callable[[], list[Op]]) -> list[Op]:
        kept = self.intent, self.visits, self.settings
        self.intent, self.visits, self.settings = True, [], {}
        try:
            return make()
        except (Differs, SpecError, DataError):
            return []
        finally:
            self.intent, self.visits, self.settings = kept

    def _resizes(self, op: Op) -> bool:
        # Where the size is not known, a quarter turn is taken to be for squares. It refuses other images.
        frame = self.frame if self.frame.has_size else replace(self.frame, height=997, width=997)
        return op.output(frame).size != frame.size


def as_one(made: Sequence[Op]) -> Op:
    return made[0] if len(made) == 1 else ops.Group(*made)


def scaled(pair: Sequence[float], gain: float = 1.0, bias: float = 0.0) -> Pair:
    low, high = sorted(tidy(value * gain + bias) for value in pair)
    return low, high


def stays_uniform(span: Pair, convert: Callable[[Any], Any]) -> bool:
    """Whether uniform draws from `span` are still near enough to uniform once converted."""
    return not stock().drawn_as(span, convert, "").gaps


def _sampling_ops(op: Op) -> list[Op]:
    return [each for child in op.ops for each in _sampling_ops(child)] if isinstance(op, Choice) else [op]


def _resampled(op: Op, old: Sampling, new: Sampling | None) -> Op:
    """`op` from a spec with the `old` sampling, for one with the `new`. None is for any spec."""
    if isinstance(op, Choice):
        return op.replace(ops=tuple(_resampled(child, old, new) for child in op.ops))
    own: dict[str, Any] = {}
    if isinstance(op, Filling):
        own["fill"] = op.fill or old.fill
        if own["fill"] == "constant":
            own["fill_value"] = old.fill_value if op.fill_value is None else op.fill_value
    if hasattr(op, "interpolation"):
        own["interpolation"] = op.interpolation or old.interpolation
    shared = vars(new) if new else {}
    return op.replace(**{name: None if shared.get(name) == value else value for name, value in own.items()})

"""Reads a library's pipeline step by step into ops, and keeps as `Native` what no op matches."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from augbridge import ops
from augbridge.core.batch import Batch
from augbridge.core.errors import DataError, SpecError
from augbridge.core.frame import Frame, Sampling
from augbridge.core.ranges import Pair, tidy
from augbridge.libraries.host import BYTES, Host, host_of
from augbridge.libraries.matches import stock
from augbridge.libraries.native import Native
from augbridge.libraries.translation import TARGET_SETTINGS, ImageSize
from augbridge.libraries.traps import Finding
from augbridge.ops import Op
from augbridge.ops.choice import Choice
from augbridge.ops.foreign import exits_range
from augbridge.ops.geometry import Filling
from augbridge.ops.lowering import output_of
from augbridge.spec import Spec

_PROBE_SIDE = 64
_Rule = TypeVar("_Rule", bound=Callable[..., list[Op]])


class Differs(Exception):
    """No op has the step's distribution. The message says how the step differs from the nearest."""


class ImportedStep(NamedTuple):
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


class ImportRule(NamedTuple):
    make: Callable[..., list[Op]]
    """Takes the reader, and arguments of the step's constructor by name."""
    also: Sequence[str] = ()
    """Its other arguments, which are read from `reader.arguments` or do not change the result."""

    @property
    def named(self) -> list[str]:
        return list(inspect.signature(self.make).parameters)[1:]

    def unknown(self, parameters: Iterable[str]) -> set[str]:
        """The arguments that only one of the class and its rule has."""
        return set(parameters) ^ {*self.named, *self.also}


class ImportRules(dict[str, ImportRule]):
    """One library's rules by class name."""

    def of(self, *names: str, also: Sequence[str] = ()) -> Callable[[_Rule], _Rule]:
        def register(make: _Rule) -> _Rule:
            self.update(dict.fromkeys(names, ImportRule(make, also)))
            return make

        return register

    def fixed(self, *names: str, made: list[Op]) -> None:
        """For classes that take no arguments."""
        self.of(*names)(lambda reader: list(made))


class Reader:
    """Reads one pipeline. `frame` is what is known of the images at the step that it has reached."""

    host: ClassVar[type[Host]]

    def __init__(self, source: Any, shape: ImageSize, value_range: Pair | None, intent: bool) -> None:
        self.source, self.intent = source, intent
        self.entries: list[ImportedStep] = []
        self.visits: list[Visit] = []
        self.settings: dict[str, Any] = {}
        self.inputs: Mapping[str, Any] = {}
        self.arguments: Mapping[str, Any] = {}
        self.value_range = Spec(value_range=value_range or self.declared_range() or BYTES).value_range
        self.frame = Frame(*shape, self.value_range, Sampling())

    def declared_range(self) -> Pair | None:
        """What the pipeline says about the values of its input."""
        raise NotImplementedError

    def read(self) -> None:
        raise NotImplementedError

    def findings(self) -> Iterator[Finding]:
        """The traps that the pipeline meets, once it is read."""
        raise NotImplementedError

    def notes(self) -> tuple[str, ...]:
        """What an audit should say about the pipeline as a whole."""
        return ()

    def convert(self, step: Any) -> list[Op]:
        """The ops that match one object on `frame`. Raises `Differs` if there are none."""
        raise NotImplementedError

    @property
    def step(self) -> Any:
        """The object whose rule is running."""
        return self.visits[-1].step

    def apply(self, rule: ImportRule | None, parameters: set[str], values: Mapping[str, Any]) -> list[Op]:
        """Run the rule for a class whose constructor has `parameters`."""
        if not rule:
            raise Differs("no op does this")
        if unknown := rule.unknown(parameters) | (parameters - values.keys()):
            raise Differs(f"its argument {min(unknown)} is not one that augbridge can read")
        with self.assuming(arguments=values):
            return rule.make(self, **{name: values[name] for name in rule.named})

    @contextmanager
    def assuming(self, **attributes: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(before)

    def differs(self, condition: object, reason: str) -> None:
        if condition:
            raise Differs(reason)

    def defect(self, condition: object, reason: str) -> None:
        """A difference from the op that is also one from the library's documentation."""
        self.differs(condition and not self.intent, reason)

    def only(self, values: Any, reason: str) -> float:
        """The one number that all of `values` are."""
        self.differs(len(set(np.ravel(values))) != 1, reason)
        return float(np.ravel(values)[0])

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
        source = source or repr(host_of(step).call)
        self.entries.append(ImportedStep(source, tuple(made), before, reason, tuple(near)))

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

    def in_order(self, steps: list[Any]) -> list[Op]:
        return [op for made in self.each(steps) for op in made]

    def gated(self, made: Sequence[Op], p: float) -> list[Op]:
        """`made`, all applied with probability `p`."""
        if p >= 1 or not made:
            return list(made)
        self.differs(p and any(map(self._resizes, made)), "it resizes only some images")
        if p <= 0:
            return []
        return [made[0].replace(p=tidy(made[0].p * p)) if len(made) == 1 else ops.Group(*made, p=p)]

    def one_of(self, choices: Sequence[list[Op]], weights: Sequence[float]) -> list[Op]:
        pairs = [
            (as_one(made), share) for made, share in zip(choices, weights, strict=True) if made and share
        ]
        if not pairs:
            return []
        chosen, kept = zip(*pairs, strict=True)
        choice = ops.OneOf(*chosen, weights=kept if len(set(kept)) > 1 else None) if pairs[1:] else chosen[0]
        return self.gated([choice], tidy(sum(kept) / sum(weights)))

    def adopt(self, spec: Spec) -> list[Op]:
        """The ops of a spec that augbridge put inside the library."""
        given = spec.arguments()
        self.settings |= {name: given[name] for name in ("box_format", *TARGET_SETTINGS) if name in given}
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
        normalizes = after.value_range and exits_range(after.value_range, image, result)
        resizes = None not in after.size and result.shape[:2] != after.size
        return op.replace(normalizes=bool(normalizes), resizes=resizes)

    def spec(self) -> Spec:
        """The ops, with the fill and interpolation that most of them share moved to the spec."""
        made = [op for entry in self.entries for op in entry.ops]
        sampled = [each for op in made for each in _sampling_ops(op)]
        fills = Counter((op.fill, op.fill_value or 0.0) for op in sampled if isinstance(op, Filling))
        interpolations = {getattr(op, "interpolation", None) for op in sampled} - {None}
        fill, fill_value = fills.most_common(1)[0][0] if fills else ("reflect", 0.0)
        nearest = interpolations == {"nearest"}
        shared = Sampling(fill or "reflect", fill_value, "nearest" if nearest else "bilinear")
        made = [_resampled(op, Sampling(), shared) for op in made]
        # The default fill reflects too, unless that would show objects without their boxes.
        sampling: dict[str, Any] = vars(shared) | ({"fill": "auto"} if shared.fill == "reflect" else {})
        return Spec(made, value_range=self.value_range, **sampling, **self.settings)

    def _as_documented(self, make: Callable[[], list[Op]]) -> list[Op]:
        with suppress(Differs, SpecError, DataError), self.assuming(intent=True, visits=[], settings={}):
            return make()
        return []

    def _resizes(self, op: Op) -> bool:
        # Images of unknown size are taken for squares, which a quarter turn does not resize.
        frame = self.frame if self.frame.has_size else replace(self.frame, height=997, width=997)
        return op.output(frame).size != frame.size


def as_one(made: Sequence[Op]) -> Op:
    return made[0] if len(made) == 1 else ops.Group(*made)


def as_one_warp(parts: list[Op], sampling: Mapping[str, Any]) -> list[Op]:
    return [ops.Affine(*parts, **sampling)] if len(parts) > 1 else [op.replace(**sampling) for op in parts]


def normalizing(mean: Any, std: Any) -> Op:
    return ops.Normalize(*(tuple(map(tidy, np.ravel(each))) for each in (mean, std)))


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

"""Reads many draws back from a pipeline, and judges them against the spec's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeAlias

import numpy as np

from augbridge.augmenter import build
from augbridge.comparing.backends import probes
from augbridge.comparing.backends.probes import Probe, Readings
from augbridge.comparing.pictures import Levels, result_levels
from augbridge.libraries.matches import MAX_DISTANCE
from augbridge.ops import Affine, Op
from augbridge.ops.choice import Choice
from augbridge.ops.colour import Colour
from augbridge.ops.foreign import Foreign
from augbridge.spec import PlacedOp, Spec

BatchFunction: TypeAlias = Callable[[np.ndarray], np.ndarray]
Measured: TypeAlias = dict[str, np.ndarray]
"""Each parameter's value in each draw, with NaN where it could not be read."""

_WHOLE = "the whole pipeline"
_BATCH = 32
_LONGEST_PROBE = 96
_FEWEST_READINGS = 24


def runner(spec: Spec, backend: str, seed: int) -> BatchFunction:
    augment = build(spec, backend, seed=seed, dtype="float32")
    return lambda images: augment({"images": images})["images"]


@dataclass
class Trial:
    """One op, or the whole spec, on test images."""

    title: str
    spec: Spec
    probes: list[Probe]
    dtype: np.dtype
    expected: Measured = field(default_factory=dict)
    measured: dict[str, Measured] = field(default_factory=dict)
    """By column."""

    @property
    def is_whole(self) -> bool:
        return self.title == _WHOLE

    @property
    def precision(self) -> Readings:
        return {name: value for probe in self.probes for name, value in probe.precision.items()}

    def measure(self, run: BatchFunction, count: int) -> Measured:
        measured, size = Measured(), 1 if self.spec.draws_per_batch else min(_BATCH, count)
        for probe in self.probes:
            image = Levels(*self.spec.value_range).undo(probe.image)
            image = image.round() if self.dtype.kind in "iu" else image
            batch = np.repeat(image.astype(self.dtype)[None], size, 0)
            levels = result_levels(self.spec, batch[:1])
            results = (result for _ in range(0, count, size) for result in run(batch.copy()))
            readings = [probe.read(levels(result)) for result in results]
            measured |= {
                name: np.array([r.get(name, math.nan) for r in readings]) for name in probe.precision
            }
        return measured

    def parameters(self) -> list[str]:
        """The parameters that vary in the spec, or on which a column departs from it."""

        def matters(name: str, values: np.ndarray) -> bool:
            varies = (
                len(values) >= _FEWEST_READINGS
                and np.ptp(np.percentile(values, (2, 98))) > 4 * self.precision[name]
            )
            return varies or bool(self.departing(name))

        return [name for name, values in self.expected.items() if matters(name, known(values))]

    def departing(self, name: str) -> list[str]:
        return [column for column in self.measured if self.departure(column, name)]

    def largest_distance(self, name: str) -> float:
        return max(self.distance(column, name) or 0.0 for column in self.measured)

    def distance(self, column: str, name: str) -> float | None:
        """The Kolmogorov-Smirnov distance from the spec, beyond the precision of the readings."""
        samples = known(self.measured[column][name]), known(self.expected[name])
        if min(map(len, samples)) < _FEWEST_READINGS:
            return None
        slack = self.precision[name]
        gaps = (_below(a, a) - _below(b, a + slack) for a, b in (samples, samples[::-1]))
        return max(0.0, *(float(gap.max()) for gap in gaps))

    def departure(self, column: str, name: str) -> str:
        """How a column's draws differ from the spec's by more than chance explains, or nothing."""
        if (distance := self.distance(column, name)) is None:
            return ""
        found, expected = known(self.measured[column][name]), known(self.expected[name])
        slack, fewest = self.precision[name], min(len(found), len(expected))
        outside = max(
            np.mean((a < b[0] - slack) | (a > b[-1] + slack))
            for a, b in ((found, expected), (expected, found))
        )
        if outside > max(0.08, 20 / fewest):
            return f"{name} spans {_span(found, slack)}, and the spec's {_span(expected, slack)}"
        if distance > MAX_DISTANCE + _chance(found, expected):
            return f"{name} is distributed differently (distance {distance:.2f})"
        return ""

    def findings(self, column: str) -> Iterator[str]:
        measured = self.measured[column]
        yield from filter(None, (self.departure(column, name) for name in self.expected))
        # A draw in which the markers were cut off or erased gives no reading of "mirrored".
        if (name := "mirrored") in self.expected:
            shares = [np.isfinite(values[name]).mean() for values in (measured, self.expected)]
            if abs(shares[0] - shares[1]) > MAX_DISTANCE + _chance(measured[name], self.expected[name]):
                yield "the markers stay whole in {:.0%} of draws, and in {:.0%} of the spec's".format(*shares)
        for pair in combinations(self.parameters(), 2):
            found, expected = (self._correlation(values, *pair) for values in (measured, self.expected))
            if abs(found - expected) > 0.5:
                yield f"{pair[0]} and {pair[1]} correlate at {found:.2f}, and the spec's at {expected:.2f}"

    def _correlation(self, measured: Measured, *names: str) -> float:
        """NaN unless both parameters clearly vary in many draws."""
        values = np.array([measured[name] for name in names])
        values = values[:, np.isfinite(values).all(axis=0)]
        if values.shape[1] < 4 * _FEWEST_READINGS:
            return math.nan
        spreads = np.ptp(np.percentile(values, (20, 80), axis=1), axis=0)
        if not all(spread > 4 * self.precision[name] for name, spread in zip(names, spreads, strict=True)):
            return math.nan
        without_outliers = np.clip(values.T, *np.percentile(values, (10, 90), axis=1)).T
        return float(np.corrcoef(without_outliers)[0, 1])


def trials(spec: Spec, images: np.ndarray) -> list[Trial]:
    """One for each random op that a library may draw, and one for the whole."""
    found = [
        _alone(spec, op, step, images)
        for step in spec.steps(*images.shape[1:])
        for op in (step.op.ops if isinstance(step.op, Affine) else [step.op])
        if op.for_eval() != op and step.before.value_range and not (op.mixes or isinstance(op, Foreign))
    ]
    return [*found, Trial(_WHOLE, spec, _probes(None, *images.shape[1:]), images.dtype)]


def _alone(spec: Spec, op: Op, step: PlacedOp, images: np.ndarray) -> Trial:
    before = step.before
    size = before.size if before.has_size else images.shape[1:3]
    # An op that keeps the size does the same to a smaller image, sooner.
    if step.after.size == before.size and not _names_a_size(op):
        size = tuple(max(1, round(side * min(1, _LONGEST_PROBE / max(size)))) for side in size)
    fill_value = spec.fill_value if spec.fill == "constant" else 0.0
    alone = spec.replace(ops=[op], value_range=before.value_range, fill_value=fill_value)
    dtype = np.dtype(np.float32) if before.normalized else images.dtype
    return Trial(repr(op), alone, _probes(op, size[0], size[1], before.channels or 1), dtype)


def _names_a_size(op: Op) -> bool:
    return any(isinstance(getattr(op, name, None), int) for name in ("height", "size"))


def _probes(op: Op | None, height: int, width: int, channels: int) -> list[Probe]:
    if op and op.moves_pixels and not isinstance(op, Choice | Foreign | Colour):
        return [probes.coordinates(height, width)]
    if op and not op.moves_pixels:
        return [probes.tones(height, width, channels, with_detail=True)]
    # Fine detail is not judged: each resampling blurs it, and backends may resample any number of times.
    return [probes.markers(height, width, channels), probes.tones(height, width, channels, with_detail=False)]


def known(values: np.ndarray) -> np.ndarray:
    """The values that could be read, in order."""
    return np.sort(values[np.isfinite(values)])


def _below(ordered: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, limits, "right") / len(ordered)


def _chance(a: np.ndarray, b: np.ndarray) -> float:
    """Three standard errors of the difference between two shares, at their largest."""
    return 1.5 * math.sqrt(1 / len(a) + 1 / len(b))


def _span(ordered: np.ndarray, precision: float) -> str:
    low, high = np.round(ordered[[0, -1]], math.ceil(-math.log10(precision))) + 0.0
    return f"{low:g} to {high:g}"

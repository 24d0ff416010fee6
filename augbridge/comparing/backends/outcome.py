"""What `compare` returns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augbridge.comparing.backends.distributions import Trial, known
from augbridge.comparing.backends.speed import Timing
from augbridge.comparing.pictures import Levels
from augbridge.comparing.results import Result, text_table
from augbridge.comparing.specimens import Picture, Specimens
from augbridge.libraries.translation import Translation
from augbridge.ops import Op
from augbridge.spec import Spec

_LEVELS_AN_OP = 1.5
"""The mean error that rounding and resampling may add with each op."""


@dataclass
class Column:
    """One backend, or one pipeline of the user's."""

    name: str
    runs_as: str = ""
    """One of "engine", "native", "bridged" and "your own"."""
    failure: str = ""
    """Why it did not run."""
    findings: list[str] = field(default_factory=list)
    """How it differs from the spec."""
    translation: Translation | None = None
    code: str = ""
    replayed: list[Picture] = field(default_factory=list, repr=False)
    differences: list[np.ndarray] = field(default_factory=list, repr=False)
    """For each replayed image, each pixel's distance from the `cpu` engine's, in levels."""
    on_our_kernels: list[str] = field(default_factory=list)
    """The ops that the library has no way to replay."""
    free: list[Picture] = field(default_factory=list, repr=False)
    """The sample under the column's own random draws."""
    timings: dict[str, Timing | str] = field(default_factory=dict)
    """By adapter. Text says why one did not run."""

    @property
    def verdict(self) -> str:
        return "not run" if self.failure else "different" if self.findings else "same"

    @property
    def bridged(self) -> list[str]:
        rows = self.translation.rows if self.translation else ()
        return op_names(row.op for row in rows if row.verdict != "native")

    @property
    def error(self) -> float | None:
        """The mean difference of the worst replayed image, in levels of 255."""
        return max((float(difference.mean()) for difference in self.differences), default=None)

    @property
    def fastest(self) -> tuple[str, Timing] | None:
        timed = ((adapter, timing) for adapter, timing in self.timings.items() if isinstance(timing, Timing))
        return max(timed, key=lambda entry: entry[1].images_per_second, default=None)


@dataclass
class Study:
    """One spec on every column."""

    name: str
    spec: Spec
    specimens: Specimens = field(repr=False)
    levels: Levels = field(repr=False)
    trials: list[Trial] = field(repr=False)
    columns: list[Column]

    @property
    def ran(self) -> list[Column]:
        return [column for column in self.columns if not column.failure]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def highest_rate(self) -> float:
        return max(column.fastest[1].images_per_second for column in self.columns if column.fastest)

    @property
    def error_limit(self) -> float:
        """The most that a replayed image may be off. The errors of separate ops add as squares."""
        return _LEVELS_AN_OP * math.sqrt(max(len(self.spec.ops), 1))

    @property
    def fastest(self) -> tuple[Column, str, Timing] | None:
        """Among the columns that do what the spec says."""
        right = ((each, *each.fastest) for each in self.columns if each.verdict == "same" and each.fastest)
        return max(right, key=lambda entry: entry[2].images_per_second, default=None)

    def to_dict(self) -> dict[str, Any]:
        def draws(column: Column) -> list[dict[str, Any]]:
            return [
                {"of": trial.title, "parameter": name, "distance": trial.distance(column.name, name)}
                | {"percentiles": _percentiles(trial.measured[column.name][name])}
                | {"spec_percentiles": _percentiles(trial.expected[name])}
                for trial in self.trials
                for name in (trial.parameters() if column.name in trial.measured else ())
            ]

        def plain(column: Column) -> dict[str, Any]:
            told = ("name", "verdict", "runs_as", "failure", "findings", "error")
            timings = {key: t._asdict() if isinstance(t, Timing) else t for key, t in column.timings.items()}
            return {key: getattr(column, key) for key in told} | {"draws": draws(column), "timings": timings}

        shape, columns = self.specimens.images.shape[1:], [plain(column) for column in self.columns]
        return {"name": self.name, "spec": self.spec.to_dict(), "shape": shape, "columns": columns}

    def __str__(self) -> str:
        def row(column: Column) -> list[str]:
            adapter, timing = column.fastest or ("", None)
            error = "" if column.error is None else f"{column.error:.2f}"
            rate = f"{timing.images_per_second:,.0f}" if timing else ""
            return [column.name, column.verdict, column.runs_as, adapter, error, rate]

        headings = self.name, "verdict", "runs as", "fastest through", "error (levels)", "images/s"
        notes = [f"{c.name}: {note}" for c in self.columns for note in filter(None, (c.failure, *c.findings))]
        return "\n".join([text_table(headings, map(row, self.columns), text_columns=4), *notes])


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """`studies` has one entry a spec. `comparison["keras"]` is a column of the first."""

    studies: list[Study]
    hardware: str
    software: str
    template = "backends.html"

    @property
    def agrees(self) -> bool:
        """Whether something ran, and all that ran does what its spec says."""
        return {column.verdict for study in self.studies for column in study.ran} == {"same"}

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.studies[0].columns}[name]

    def to_dict(self) -> dict[str, Any]:
        studies = [study.to_dict() for study in self.studies]
        return {"agrees": self.agrees, "hardware": self.hardware, "software": self.software, "specs": studies}

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.studies))


def op_names(ops: Iterable[Op]) -> list[str]:
    return list(dict.fromkeys(type(op).__name__ for op in ops))


def _percentiles(values: np.ndarray) -> dict[str, float]:
    values = known(values)
    return {str(share): float(np.percentile(values, share)) for share in (0, 25, 50, 75, 100) if len(values)}

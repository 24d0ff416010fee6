"""What `compare_training` returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from augbridge.comparing.results import Result, text_table
from augbridge.comparing.training.runs import Epoch
from augbridge.spec import Spec

BASELINE = "no augmentation"


@dataclass(frozen=True)
class ArmResult:
    name: str
    backend: str
    spec: Spec
    runs: dict[int, list[Epoch]]
    """For each seed, each epoch's logs from Keras, and its "seconds" without validation."""

    def curves(self, metric: str) -> np.ndarray:
        """(seeds, epochs)."""
        return np.array([[epoch[metric] for epoch in run] for run in self.runs.values()])

    @property
    def seconds_an_epoch(self) -> float:
        """The median. The first epoch also compiles and decodes, so it counts only if there is no other."""
        seconds = self.curves("seconds")
        return float(np.median(seconds[:, 1:] if seconds.shape[1] > 1 else seconds))


@dataclass(frozen=True, repr=False)
class TrainingComparison(Result):
    """`arms` begins with the baseline. The table shows the last epoch."""

    arms: list[ArmResult]
    hardware: str
    software: str
    template = "training.html"

    @property
    def metrics(self) -> list[str]:
        """The model's metrics, and then its loss."""
        logged = next(iter(self.arms[0].runs.values()))[0]
        validated = (name for name in logged if f"val_{name}" in logged)
        return sorted(validated, key=lambda name: name.endswith("loss"))

    def table(self) -> tuple[list[str], list[list[str]]]:
        first, baseline = f"val_{self.metrics[0]}", self.arms[0]

        def row(arm: ArmResult) -> list[str]:
            final = [_spread(arm.curves(f"val_{name}")[:, -1]) for name in self.metrics]
            # Under the same seed, arms share their first weights and sample order, so we subtract by seed.
            gains = (arm.curves(first) - baseline.curves(first))[:, -1]
            change = "" if arm is baseline else _spread(gains, "+")
            return [arm.name, arm.backend, final[0], change, *final[1:], f"{arm.seconds_an_epoch:.2f}"]

        names = [f"validation {name}" for name in self.metrics]
        return ["arm", "backend", names[0], "change", *names[1:], "s/epoch"], [row(arm) for arm in self.arms]

    @property
    def protocol(self) -> str:
        seeds, epochs = self.arms[0].curves("loss").shape
        spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed, so no spread"
        return f"After epoch {epochs}; {spread}."

    def to_dict(self) -> dict[str, Any]:
        def plain(arm: ArmResult) -> dict[str, Any]:
            runs = [{"seed": seed, "epochs": list(map(_finite, run))} for seed, run in arm.runs.items()]
            return {"name": arm.name, "backend": arm.backend, "spec": arm.spec.to_dict(), "runs": runs}

        return {"hardware": self.hardware, "software": self.software, "arms": list(map(plain, self.arms))}

    def __repr__(self) -> str:
        return f"{text_table(*self.table(), text_columns=2)}\n{self.protocol}"


def _spread(values: np.ndarray, sign: str = "") -> str:
    return f"{values.mean():{sign}.4f}" + (f" ± {values.std(ddof=1):.4f}" if len(values) > 1 else "")


def _finite(epoch: Epoch) -> dict[str, float | None]:
    """JSON has no NaN."""
    return {name: value if math.isfinite(value) else None for name, value in epoch.items()}

"""Plots as SVG. They hold no text of the user's: the page gives the legend."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from augbridge.comparing.backends.distributions import Trial, known
from augbridge.comparing.pictures import COLOURS, data_url
from augbridge.comparing.training.outcome import ArmResult

_INK = "#667085"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def distribution(trial: Trial, name: str, columns: Iterable[str]) -> str:
    """The share of draws at or below each value: the spec's as a grey band, and a line a column."""
    axes = _axes(3.0, 1.7)
    lines = [(trial.expected, {"color": "#d0d5dd", "linewidth": 7})]
    for number, column in enumerate(columns):
        if column in trial.measured:
            lines.append((trial.measured[column], {"color": colour(number), "linewidth": 1.1}))
    shares = np.linspace(0, 1, 101)
    for measured, style in lines:
        if len(values := known(measured[name])):
            axes.plot(np.quantile(values, shares), shares, **style)
    axes.set_yticks([0, 0.5, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return _as_url(axes)


def curves(arms: Iterable[ArmResult], metric: str) -> str:
    """The mean over the seeds, in a band from the lowest to the highest."""
    axes = _axes(4.6, 2.8)
    for number, arm in enumerate(arms):
        values = arm.curves(metric)
        epochs = np.arange(1, values.shape[1] + 1)
        axes.fill_between(epochs, values.min(0), values.max(0), color=colour(number), alpha=0.15, linewidth=0)
        axes.plot(
            epochs, values.mean(0), color=colour(number), marker="o" if len(epochs) < 12 else "", markersize=3
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("epoch", color=_INK, fontsize=9)
    return _as_url(axes)


def _axes(width: float, height: float) -> Any:
    figure = Figure((width, height))
    axes = figure.add_axes((0.45 / width, 0.42 / height, 1 - 0.58 / width, 1 - 0.5 / height))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#d0d5dd")
    axes.tick_params(colors=_INK, labelsize=8.5, length=2)
    return axes


def _as_url(axes: Any) -> str:
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return data_url(file.getvalue(), "svg+xml")

"""From class names and columns to the targets of a batch."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augbridge.core.errors import DataError, SpecError, suggest

BY_CLASS = ("categorical", "binary", "sparse")


@dataclass(frozen=True)
class Labels:
    """One entry a sample, and the `class_mode` that says what a batch makes of them."""

    mode: str | None
    values: Any = None
    """Class numbers (a list of lists, if a sample has several), an array, or a list or dict of arrays."""
    class_indices: dict[Any, int] | None = None
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.is_binary and self.class_indices and len(self.class_indices) > 2:
            raise DataError(
                f"Binary labels need 2 classes, but there are {len(self.class_indices)}: "
                f'{list(self.class_indices)[:10]}. Name two in classes=, or use "categorical".'
            )

    @property
    def is_binary(self) -> bool:
        return self.mode in ("binary", "binary_column")

    def take(self, rows: np.ndarray) -> "Labels":
        values = (
            [each[rows] for each in self.values] if self.mode == "multi_output" else _take(self.values, rows)
        )
        return Labels(self.mode, values, self.class_indices, _take(self.weights, rows))

    def attach(self, inputs: Any, rows: np.ndarray) -> Any:
        """`inputs`, (inputs, targets) or (inputs, targets, weights)."""
        if self.mode is None:
            return inputs
        batch = self.take(rows)
        targets = inputs.copy() if self.mode == "input" else batch._targets()
        return (inputs, targets) if batch.weights is None else (inputs, targets, batch.weights)

    def _targets(self) -> Any:
        if self.mode == "categorical":
            hot = np.zeros((len(self.values), len(self.class_indices or ())), np.float32)
            for row, numbers in zip(hot, self.values, strict=True):
                row[numbers] = 1
            return hot
        if self.mode == "binary_column":
            return self.values.astype(np.float32)[:, None]
        if self.mode == "multi_output":
            return tuple(self.values)
        return self.values.astype(np.float32) if self.mode in BY_CLASS else self.values


def _take(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, dict):
        return {key: _take(each, rows) for key, each in values.items()}
    if isinstance(values, list):
        return [values[row] for row in rows]
    return None if values is None else values[rows]


def check_mode(mode: Any, allowed: Sequence[str], argument: str = "class_mode") -> None:
    if mode is not None and mode not in allowed:
        raise SpecError(f"{argument}={mode!r} is not valid. {suggest(mode, [*allowed, 'None'])}")


def number_classes(names: Iterable[Hashable]) -> dict[Any, int]:
    if isinstance(names, str):
        raise SpecError(f"The classes must be a list of names, but got the string {names!r}.")
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def strata(values: Any) -> list[Hashable]:
    """Labels of any shape, as values that are equal where the labels are."""
    return [str(value) for value in (values.tolist() if isinstance(values, np.ndarray) else values)]


def class_weights(targets: Any, weight_by_class: dict[int, float]) -> np.ndarray:
    """Each sample's weight under `fit(class_weight=)`."""
    if not isinstance(targets, np.ndarray) or targets.ndim > 2:
        raise SpecError("class_weight needs one class a sample. Give the flow sample weights instead.")
    one_hot = targets.ndim == 2 and targets.shape[1] > 1
    numbers = targets.argmax(axis=1) if one_hot else np.rint(targets.reshape(-1))
    return np.array([weight_by_class.get(int(number), 1.0) for number in numbers], np.float32)

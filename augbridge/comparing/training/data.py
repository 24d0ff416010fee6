"""The training and validation data of a comparison, as flows."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from augbridge.core.errors import DataError
from augbridge.core.ranges import is_number
from augbridge.data.flows import flow, flow_from_directory
from augbridge.data.iterators import FileFlow, Flow
from augbridge.spec import Spec


@dataclass(frozen=True)
class Data:
    train: Any
    validation: Any
    options: dict[str, Any]

    def flows(self, spec: Spec, backend: str, seed: int) -> tuple[Flow, Flow]:
        """The order of the samples depends on the seed alone. Every arm validates on the `cpu` backend."""
        splits = is_number(self.validation)
        options = self.options | ({"validation_split": self.validation} if splits else {})
        train = _flow(
            spec, self.train, subset="training" if splits else None, backend=backend, seed=seed, **options
        )
        if splits:
            return train, _flow(spec, self.train, subset="validation", **options)
        if isinstance(train, FileFlow) and _is_folder(self.validation):
            options["classes"] = list(train.class_indices)
        return train, _flow(spec, self.validation, training=False, **options)

    def digest(self) -> str:
        """Changes with the arrays, or with the names and sizes of the files."""
        digest = hashlib.sha256(
            repr([sorted(self.options.items()), is_number(self.validation) and self.validation]).encode()
        )
        for given, made in zip((self.train, self.validation), self.flows(Spec([]), "cpu", 0), strict=True):
            if isinstance(made, FileFlow):
                digest.update(ascii([made.filenames, [*map(os.path.getsize, made.filepaths)]]).encode())
            for array in given if isinstance(given, tuple | list) else ():
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _is_folder(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _flow(spec: Spec, data: Any, **options: Any) -> Flow:
    if _is_folder(data):
        return flow_from_directory(spec, data, **options)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise DataError(
            f"Cannot train on a {type(data).__name__}: every arm must get the samples in the same order. "
            "Give a folder of class folders, or (images, labels). Validation may also be a fraction."
        )
    return flow(spec, *data, **options)

"""One arm trained with one seed, saved after each epoch."""

import contextlib
import hashlib
import io
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from augbridge.comparing.training.data import Data
from augbridge.core.errors import DataError, SpecError
from augbridge.core.optional import require
from augbridge.core.writing import write_atomically
from augbridge.integrations.as_layer import as_layer
from augbridge.spec import Spec

Epoch: TypeAlias = dict[str, float]
"""Keras's logs, and the "seconds" of training without validation."""


@dataclass(frozen=True)
class Arm:
    name: str
    spec: Spec
    backend: str = "cpu"
    in_model: bool = False

    @property
    def runs_on(self) -> str:
        return f"{self.backend} layer" if self.in_model else self.backend


class Run:
    """Its checkpoint is one file, whose `name` is a digest of all that decides the result."""

    def __init__(self, arm: Arm, seed: int, build_model: Callable[[], Any], data: Data) -> None:
        self._arm, self._seed = arm, seed
        loaded = arm.spec.with_ops([]) if arm.in_model else arm.spec
        self._train, self._validation = data.flows(loaded, "cpu" if arm.in_model else arm.backend, seed)
        require("keras").utils.set_random_seed(seed)
        self.model = _checked(build_model())
        if not self.model.built:
            _, validation = data.flows(arm.spec, "cpu", seed)
            self.model(validation[0][0][:1])
        self.epochs: list[Epoch] = []

    @property
    def steps(self) -> int:
        return len(self._train)

    def name(self, data_digest: str) -> str:
        arm, model = self._arm, self.model
        digest = hashlib.sha256(repr([arm.spec.to_dict(), arm.runs_on, self._seed, data_digest]).encode())
        # A subclassed model need not have a config. Keras numbers the names of layers as it makes them.
        for describe in (model.get_compile_config, model.to_json):
            with contextlib.suppress(NotImplementedError, TypeError):
                digest.update(
                    re.sub(r"""_\d+(?=["'])|shared_object_id.: \d+""", "", str(describe())).encode()
                )
        for weights in model.get_weights():
            digest.update(np.ascontiguousarray(weights).data)
        return f"{digest.hexdigest()[:24]}.npz"

    def train(self, epochs: int, path: Path | None, on_step: Callable[[list[Epoch], int], None]) -> None:
        """Go on from what `path` holds. `on_step` gets the finished epochs, and the steps of the next."""
        keras, model = require("keras"), self._with_layer() if self._arm.in_model else self.model
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        if path and path.exists():
            self._restore(model, path)
        began = {"training": 0.0, "validation": 0.0}

        class Recorder(keras.callbacks.Callback):  # type: ignore[name-defined]
            def on_epoch_begin(recorder, epoch: int, logs: Any = None) -> None:
                began["training"] = time.perf_counter()

            def on_train_batch_end(recorder, step: int, logs: Any = None) -> None:
                on_step(self.epochs, step + 1)

            def on_test_begin(recorder, logs: Any = None) -> None:
                began["validation"] = time.perf_counter()

            def on_epoch_end(recorder, epoch: int, logs: Any = None) -> None:
                scalars = {name: float(value) for name, value in logs.items() if not np.ndim(value)}
                self.epochs.append(scalars | {"seconds": began["validation"] - began["training"]})
                if path:
                    self._save(recorder.model, path)

        if len(self.epochs) < epochs:
            model.fit(
                self._train,
                validation_data=self._validation,
                initial_epoch=len(self.epochs),
                epochs=epochs,
                callbacks=[Recorder()],
                verbose=0,
            )
        del self.epochs[epochs:]

    def _with_layer(self) -> Any:
        keras, layer = require("keras"), as_layer(self._arm.spec, self._arm.backend, seed=self._seed)
        model = keras.Sequential([keras.Input(self._train.image_shape), layer, self.model])
        model.compile_from_config(self.model.get_compile_config())
        return model

    def _save(self, model: Any, path: Path) -> None:
        file = io.BytesIO()
        np.savez(file, *(variable.numpy() for variable in _state(model)), epochs=json.dumps(self.epochs))
        write_atomically(path, file.getbuffer())

    def _restore(self, model: Any, path: Path) -> None:
        try:
            with np.load(path) as saved:
                self.epochs = json.loads(str(saved["epochs"]))
                for number, variable in enumerate(_state(model)):
                    variable.assign(saved[f"arr_{number}"])
        except Exception as error:
            raise DataError(
                f"Cannot resume from {path}: {error}. Remove it to train that arm again."
            ) from error


def _state(model: Any) -> list[Any]:
    """The weights, the seeds of dropout and the optimiser's slots. Metrics and range checks start anew."""
    metrics = {id(variable) for variable in model.metrics_variables}
    variables = *model.variables, *model.optimizer.variables
    return [each for each in variables if id(each) not in metrics and "range_status" not in each.path]


def _checked(model: Any) -> Any:
    if not getattr(model, "compiled", False):
        raise SpecError(
            f"build_model returned a {type(model).__name__} that is not compiled. It must make a new Keras "
            'model, call model.compile(..., metrics=["accuracy"]), and return the model.'
        )
    if model.optimizer.built and int(model.optimizer.iterations):
        raise SpecError(
            "build_model returned a model or optimizer that has trained. Make new ones in each call."
        )
    return model

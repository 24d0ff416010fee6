"""What the flow functions return: a position in an endless run of batches."""

import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from augbridge.core import keras_internals
from augbridge.core.errors import AugbridgeError, SpecError
from augbridge.core.forking import new_lock
from augbridge.core.optional import require
from augbridge.data.batches import Batches
from augbridge.data.keras_trainers import KerasInput


class BatchIndexError(AugbridgeError, IndexError, ValueError):
    """Python's protocols expect an IndexError, and ImageDataGenerator raises a ValueError."""


class Flow(KerasInput):
    """Batches for `fit`, `evaluate` and `predict`, or for a loop of your own.

    Iteration goes on without end, as ImageDataGenerator's does. `len` and indexing cover the current epoch.
    """

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self.samples = self.n = batches.images.shape[0]
        self.batch_size = batches.options.batch_size
        self.shuffle = batches.options.shuffle
        self.seed = batches.augment.seed
        self.image_shape = batches.image_shape
        self.labels = batches.labels.values
        self.sample_weight = batches.labels.weights
        self._start()
        self.seek(*batches.options.resume)

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= operator.index(index) < len(self):
            raise BatchIndexError(f"There is no batch {index}: an epoch of this flow has {len(self)}.")
        return self._read(self.position[0] * len(self) + int(index) % len(self), in_sequence=False)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        step = self._claim(1)
        try:
            return self._read(step, in_sequence=True)
        except KeyboardInterrupt:
            self._step = step  # A checkpoint written now must not skip this batch.
            raise

    next = __next__

    def one_epoch(self) -> Iterator[Any]:
        """The batches that are left of the current epoch."""
        for _ in self._batches.rest_of_epoch(self._step):
            yield next(self)

    @property
    def position(self) -> tuple[int, int]:
        """The (epoch, batch) that comes next. `resume=` and `seek` take it."""
        return divmod(self._step, len(self))

    @property
    def batch_index(self) -> int:
        return self.position[1]

    @property
    def index_array(self) -> np.ndarray:
        """The samples in the order that the current epoch serves them."""
        steps = self._batches.rest_of_epoch(self.position[0] * len(self))
        return np.concatenate([self._batches.rows(step) for step in steps])

    def seek(self, epoch: int, batch: int = 0) -> None:
        """Go on from this batch of this epoch, both counted from 0."""
        epoch, batch = self._batches.options.replace(resume=(epoch, batch)).resume
        if batch > len(self):
            raise SpecError(f"Cannot resume at batch {batch}: an epoch of this flow has {len(self)}.")
        self._step = self._sought = epoch * len(self) + batch

    def reset(self) -> None:
        """Go on from a first batch. An epoch that has begun is given up, so no draws repeat."""
        self._step += -self._step % len(self)

    def on_epoch_end(self) -> None:
        """Move to the next epoch. A loop that indexes the flow calls this after each pass."""
        if not keras_internals.called_by_epoch_loop():
            self._step = self._batches.rest_of_epoch(self._step).stop

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.samples} images in {len(self)} batches, at {self.position}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if name not in ("_lock", "_ahead")}
        return _restore, (type(self), state)

    def _start(self) -> None:
        self._lock = new_lock()
        # The step that is expected next, and the batches being made from it on, if any are.
        self._ahead: dict[int, Iterator[Any] | None] = {}

    def _claim(self, steps: int | None = None) -> int:
        """Move past `steps` batches, or a whole epoch, and return the first of them."""
        with self._lock:
            # An epoch begins at its first batch, unless `seek` or `resume=` asked for this very step.
            if steps is None and self._step != self._sought:
                self.reset()
            first = self._step
            self._step += steps or len(self._batches.rest_of_epoch(first))
        return first

    def _read(self, step: int, *, in_sequence: bool) -> Any:
        """Work ahead once the caller is seen to read in order."""
        in_sequence = in_sequence or step in self._ahead
        batches = self._ahead.pop(step, None)
        self._ahead = {}
        if batches is None:
            batches = self._batches.serve(self._batches.rest_of_epoch(step), ahead=in_sequence)
        batch = next(batches)
        if (step + 1) % len(self):
            self._ahead = {step + 1: batches if in_sequence else None}
        return batch


def _restore(cls: type[Flow], state: dict[str, Any]) -> Flow:
    flow = object.__new__(cls)
    vars(flow).update(state)
    flow._start()
    return flow


class FileFlow(Flow):
    """A flow that reads files. `filenames`, `filepaths` and `classes` are in the order of `predict`."""

    def __init__(
        self, batches: Batches, filenames: list[str], filepaths: list[str], skipped: dict[str, str]
    ) -> None:
        super().__init__(batches)
        self.filenames = filenames
        self.filepaths = filepaths
        self.skipped = skipped
        """The reason for each path that `on_error="skip"` left out."""
        self.target_size = batches.images.shape[1:3]
        self.class_mode = batches.labels.mode
        self.class_indices = batches.labels.class_indices or {}
        self.num_classes = len(self.class_indices)
        self.classes = self.labels if self.class_indices else None

    def as_dataset(self) -> Any:
        """A tf.data.Dataset that takes the flow's next epoch each time it is iterated."""
        batches = self._batches
        dataset = batches.as_dataset(
            lambda: batches.serve(batches.rest_of_epoch(self._claim())), batches.make(0)
        )
        # An epoch that resumes midway is shorter than the others.
        if not self.batch_index:
            dataset = dataset.apply(require("tensorflow").data.experimental.assert_cardinality(len(self)))
        dataset.class_names = list(self.class_indices)
        dataset.file_paths = self.filepaths
        dataset.skipped = self.skipped
        return dataset

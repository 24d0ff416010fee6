"""The batches of a flow, each a function of its step: epoch * batches an epoch + batch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from augbridge.augmenter import build
from augbridge.core.draws import derive_seed
from augbridge.core.optional import require
from augbridge.data.labels import Labels
from augbridge.data.options import FlowOptions
from augbridge.data.prefetch import map_ahead
from augbridge.data.saving import ImageSaver
from augbridge.data.sources import Images
from augbridge.data.splitting import batch_bounds
from augbridge.engines.arrays import ARRAYS
from augbridge.spec import Spec
from augbridge.targets.checks import check_class_numbers
from augbridge.targets.layouts import Layout
from augbridge.targets.shapes import Entries


class Batches:
    """`ids` number the images within the whole data set, so that shards draw differently."""

    def __init__(
        self,
        spec: Spec,
        options: FlowOptions,
        images: Images,
        labels: Labels,
        ids: np.ndarray,
        count: int,
        other_inputs: Sequence[np.ndarray] = (),
    ) -> None:
        self.options, self.images, self.labels = options, images, labels
        # Threads work on separate batches, which also spreads the decoding.
        self.augment = build(spec, options.backend, seed=options.seed, dtype=np.float32, threads=1)
        self._ids, self._other_inputs = ids, other_inputs
        self._bounds = batch_bounds(len(ids), count, options.batch_size)
        self._training = options.subset != "validation" and options.training is not False
        self._shuffle = options.shuffle
        self._orders: dict[int, np.ndarray] = {}
        empty = self._gather(ids[:0])
        self._layout = Layout(empty, self._spec)
        if "labels" in (entries := self._entries(empty)):
            check_class_numbers(ARRAYS, entries["labels"], spec.classes)
        self._saver = None if options.save_to_dir is None else ImageSaver(options, self.image_shape[-1])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """The shape of an augmented image. None is a side that changes from batch to batch."""
        frame = self._spec.output(*self.images.shape[1:])
        return frame.height, frame.width, frame.channels

    @property
    def _spec(self) -> Spec:
        return self.augment.spec if self._training else self.augment.spec.for_eval()

    def for_eval(self) -> Self:
        """The same samples in their listed order, augmented only if `training=True` insists."""
        ordered = copy.copy(self)
        ordered._shuffle, ordered._training = False, bool(self.options.training)
        return ordered

    def rest_of_epoch(self, step: int) -> range:
        return range(step, (step // len(self) + 1) * len(self))

    def rows(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, len(self))
        start, stop = self._bounds[batch : batch + 2]
        return self._order(epoch)[start:stop] if self._shuffle else np.arange(start, stop)

    def make(self, step: int) -> Any:
        return self._make(step)[0]

    def serve(self, steps: Iterable[int], *, ahead: bool = True) -> Iterator[Any]:
        """The batches of these steps. Only those that are handed over are saved."""
        made = map_ahead(self._make, steps, self.options.thread_count) if ahead else map(self._make, steps)
        for batch, images, rows in made:
            if self._saver:
                self._saver.save(images, self._ids[rows], self._spec.output().value_range)
            yield batch

    def as_dataset(self, generator: Callable[[], Iterator[Any]], example: Any) -> Any:
        """A tf.data.Dataset of what `generator` yields, which is batches like `example`."""
        tf = require("tensorflow")
        size = tf.nest.flatten(example)[0].shape[1:3]

        def describe(array: np.ndarray) -> Any:
            sides = self.image_shape[:2] if array.shape[1:3] == size else array.shape[1:3]
            return tf.TensorSpec((None, *sides, *array.shape[3:]), array.dtype)

        return tf.data.Dataset.from_generator(
            generator, output_signature=tf.nest.map_structure(describe, example)
        )

    def _make(self, step: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The batch, the images in it, and their rows."""
        rows = self.rows(step)
        augment = partial(
            self.augment, index=self._ids[rows], epoch=step // len(self), training=self._training
        )
        batch = self._gather(rows)
        given = self._entries(batch)
        if len(given) == 1 and not self._spec.mixes:
            results = {"images": augment(given["images"])}
        else:
            results = augment(given)
        if "labels" in results and self.labels.is_binary:
            results["labels"] = results["labels"][:, -1].reshape(batch[1].shape)
        batch = self._layout.with_entries(batch, results)
        return (
            self.labels.attach(batch, rows) if self.labels.mode == "input" else batch,
            results["images"],
            rows,
        )

    def _gather(self, rows: np.ndarray) -> Any:
        """A batch before it is augmented. Targets that copy the images are added afterwards."""
        images, masks = self.images.read(rows)
        if masks is not None:
            return images, masks
        inputs = [images, *(array[rows] for array in self._other_inputs)] if self._other_inputs else images
        return inputs if self.labels.mode == "input" else self.labels.attach(inputs, rows)

    def _entries(self, batch: Any) -> Entries:
        entries = self._layout.entries(batch)
        if "labels" in entries and self.labels.is_binary:
            entries["labels"] = entries["labels"].reshape(-1, 1)
        return entries

    def _order(self, epoch: int) -> np.ndarray:
        order = self._orders.get(epoch)
        if order is None:
            seed = derive_seed(self.augment.seed, "order", epoch, self.options.shard[0])
            order = np.random.default_rng(seed).permutation(len(self._ids))
            self._orders = {epoch: order}
        return order

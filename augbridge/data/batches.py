"""The batches of a flow, each a function of its step: epoch * batches an epoch + batch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np

from augbridge.augmenter import build
from augbridge.core.arrays import NUMPY
from augbridge.core.batch import key_of
from augbridge.core.draws import derive_seed
from augbridge.core.errors import DataError
from augbridge.core.optional import require
from augbridge.data.labels import Labels
from augbridge.data.options import FlowOptions
from augbridge.data.prefetch import map_ahead
from augbridge.data.saving import ImageSaver
from augbridge.data.sources import ImageSource
from augbridge.data.splitting import batch_bounds
from augbridge.spec import Spec
from augbridge.targets import checks, formats
from augbridge.targets.deciding import schema_of
from augbridge.targets.leaves import at
from augbridge.targets.schema import Schema

# Roles are decided on the labels of this many samples.
_EXAMPLES = 64


class Batches:
    """`ids` number the images within the whole data set, so that shards draw differently."""

    def __init__(
        self,
        spec: Spec,
        options: FlowOptions,
        images: ImageSource,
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
        # A read of no rows gives the pictures' dtypes and shapes, and opens no file.
        self._empty = [each for each in images.read(ids[:0]) if each is not None]
        self._schema = self._make_schema()
        if None in self.image_shape[:2] and options.batch_size > 1 and not self._spec.draws_per_batch:
            raise DataError(
                "The size of an image after the spec depends on its draw, so a batch cannot be stacked. End "
                "the spec with an op that gives one size, such as Resize, Letterbox or CenterCrop."
            )
        self._saver = None if options.save_to_dir is None else ImageSaver(options, self.image_shape[-1])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """The shape of an augmented image. None is a side that changes from batch to batch."""
        frame = self._spec.output(*self.images.shape[-3:])
        return frame.height, frame.width, frame.channels

    @property
    def _spec(self) -> Spec:
        return self.augment.spec if self._training else self.augment.spec.for_eval()

    def for_eval(self) -> Self:
        """The same samples in their listed order, augmented only if `training=True` insists."""
        ordered = copy.copy(self)
        ordered._shuffle, ordered._training = False, bool(self.options.training)
        ordered._schema = ordered._make_schema()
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
        made = self._make_ahead(iter(steps)) if ahead else map(self._make, steps)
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

    def _make_schema(self) -> Schema:
        """Decide the roles, and check all the labels, so that no batch is refused in the middle of a run."""
        rows = np.arange(min(len(self._ids), _EXAMPLES))
        # Black pictures stand in for the real ones, so that no file is read.
        black = (
            np.broadcast_to(np.zeros((), each.dtype), (len(rows), *each.shape[1:])) for each in self._empty
        )
        example = self._gather(rows, *black)
        schema = schema_of(example, self._spec, {})
        schema.check_can_mix(accepts_no_labels=True, way_out="")
        values = schema.take(example)
        for key, entry in schema.labels.items():
            if self.labels.mode in ("raw", "sparse") and entry.path[0] > 0:
                values[key] = at((None, self.labels.values, self.labels.weights), entry.path)
            formats.label_rows(NUMPY, entry, values[key][:1])
            checks.check_class_numbers(NUMPY, entry, values[key])
        checks.check_first_sample(NUMPY, schema, values, is_later=not len(rows))
        schema.trusted.update(schema.doubtful)
        return schema

    def _make_ahead(self, steps: Iterator[int]) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        check = self.augment.check_range
        # Until the range is confirmed, a dark batch must not overtake the first one.
        if check.needs_confirming(self._empty[0].dtype) and not check.confirmed:
            yield from map(self._make, islice(steps, 1))
        yield from map_ahead(self._make, steps, self.options.thread_count)

    def _make(self, step: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The batch, the images in it, and their rows."""
        rows, schema = self.rows(step), self._schema
        batch = self._gather(rows, *self.images.read(rows))
        results = self.augment.run(
            schema, schema.take(batch), self._ids[rows], step // len(self), self._training
        )
        if self.labels.is_binary and (key := key_of("labels", 1)) in results:
            # Of one-hot rows, the last column is the score.
            results[key] = results[key][:, -1] if self.labels.mode == "binary" else results[key][:, -1:]
        inputs, *targets = schema.put(batch, results)
        inputs = list(inputs) if self._other_inputs else inputs
        batch = (inputs, *targets) if targets else self.labels.attach(inputs, rows)
        return batch, formats.images_of(schema, results), rows

    def _gather(self, rows: np.ndarray, images: np.ndarray, masks: np.ndarray | None = None) -> Any:
        """(inputs, ...) before they are augmented. Targets that copy the images are added afterwards."""
        if masks is not None:
            return images, masks
        inputs = (images, *(array[rows] for array in self._other_inputs)) if self._other_inputs else images
        if self.labels.mode in (None, "input"):
            return (inputs,)
        inputs, labels, *weights = self.labels.attach(inputs, rows)
        # A column of 0 and 1 is mixed as scores, where a row of them would be taken for class numbers.
        return (
            inputs,
            labels.reshape(-1, 1) if self.labels.is_binary and self._spec.mixes else labels,
            *weights,
        )

    def _order(self, epoch: int) -> np.ndarray:
        order = self._orders.get(epoch)
        if order is None:
            seed = derive_seed(self.augment.seed, "order", epoch, self.options.shard[0])
            order = np.random.default_rng(seed).permutation(len(self._ids))
            self._orders = {epoch: order}
        return order

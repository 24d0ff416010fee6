"""The batches of a flow, each a function of its step: epoch * batches an epoch + batch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from augbridge.adapters.labels import Labels
from augbridge.adapters.options import FlowOptions
from augbridge.adapters.prefetch import map_ahead
from augbridge.adapters.saving import ImageSaver
from augbridge.adapters.sources import Images
from augbridge.adapters.splitting import batch_bounds
from augbridge.augmenter import build
from augbridge.core.draws import derive_seed
from augbridge.core.libraries import require
from augbridge.spec import Spec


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
        return self._pack(*self._augment(step))

    def serve(self, steps: Iterable[int], *, ahead: bool = True) -> Iterator[Any]:
        """The batches of these steps. Only those that are handed over are saved."""
        made = (
            map_ahead(self._augment, steps, self.options.thread_count) if ahead else map(self._augment, steps)
        )
        for images, rows in made:
            if self._saver:
                self._saver.save(images, self._ids[rows], self._spec.output().value_range)
            yield self._pack(images, rows)

    def as_dataset(self, generator: Callable[[], Iterator[Any]], example: Any) -> Any:
        """A tf.data.Dataset of what `generator` yields, which is batches like `example`."""
        tf = require("tensorflow")
        arrays = tf.nest.flatten(example)
        images = (0, 1) if self.labels.mode == "input" else (0,)
        shapes = [self.image_shape if n in images else array.shape[1:] for n, array in enumerate(arrays)]
        specs = [
            tf.TensorSpec((None, *shape), array.dtype) for shape, array in zip(shapes, arrays, strict=True)
        ]
        return tf.data.Dataset.from_generator(
            generator, output_signature=tf.nest.pack_sequence_as(example, specs)
        )

    def _augment(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rows, epoch = self.rows(step), step // len(self)
        return self.augment(
            self.images[rows], index=self._ids[rows], epoch=epoch, training=self._training
        ), rows

    def _pack(self, images: np.ndarray, rows: np.ndarray) -> Any:
        others = [array[rows] for array in self._other_inputs]
        return self.labels.attach([images, *others] if others else images, rows)

    def _order(self, epoch: int) -> np.ndarray:
        order = self._orders.get(epoch)
        if order is None:
            seed = derive_seed(self.augment.seed, "order", epoch, self.options.shard[0])
            order = np.random.default_rng(seed).permutation(len(self._ids))
            self._orders = {epoch: order}
        return order

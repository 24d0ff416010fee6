"""Runs a spec on a batch of tensors with its targets."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.batch import MASK_PREFIX, Batch, Targets
from augbridge.core.primitives import Primitive
from augbridge.engines.graph import engine
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.spec import Spec
from augbridge.targets.following import Follower


def augment(
    xp: TensorNamespace, spec: Spec, batch: Batch, keys: Array, override: engine.Override | None = None
) -> Batch:
    """The images become float32. `keys` come from `sample_keys`, one an image."""
    images, targets = _run(xp, spec, engine.plan(xp, spec, batch.images, keys), batch, override)
    return Batch(xp.floats(images), targets)


class Runner:
    """`augment` for a layer, in training and outside it."""

    def __init__(self, spec: Spec, override: engine.Override | None = None) -> None:
        self.specs, self._override = {True: spec, False: spec.for_eval()}, override
        self._compiled: dict[bool, Callable[[Batch, Array], Batch]] = {}

    def __call__(self, xp: TensorNamespace, batch: Batch, keys: Array, training: bool) -> Batch:
        run = partial(augment, xp, self.specs[training], override=self._override)
        if not xp.always_compiles or self.specs[training].draws_per_batch:
            return run(batch, keys)
        if training not in self._compiled:
            self._compiled[training] = xp.compile(run)
        return self._compiled[training](batch, keys)


def augment_compiled(xp: TensorNamespace, spec: Spec, batch: Batch, keys: Array, dtype: str) -> Batch:
    """`augment` into `dtype`, for a TensorFlow graph that is not compiled itself.

    XLA compiles for each size that it meets. So it takes over at the first step whose size is fixed, and
    leaves out boxes and keypoints, whose number varies.
    """

    def finish(steps: Sequence[Primitive], source: Batch) -> Batch:
        images, targets = _run(xp, spec, steps, source)
        if dtype.startswith("uint") and xp.dtype(images) != dtype:
            images = xp.clip(xp.round(images), 0.0, float(np.iinfo(dtype).max))
        return Batch(xp.cast(images, dtype), targets)

    def whole(source: Batch, keys: Array) -> Batch:
        return finish(engine.plan(xp, spec, source.images, keys), source)

    if spec.draws_per_batch:
        return whole(batch, keys)
    pictures = {name: value for name, value in batch.targets.items() if name.startswith(MASK_PREFIX)}
    if _has_size(batch) and batch.targets.keys() <= {"labels", *pictures}:
        return xp.compile(whole)(batch, keys)
    steps = engine.plan(xp, spec, batch.images, keys)
    others = {name: value for name, value in batch.targets.items() if name not in pictures}
    others, batch = _follow(xp, spec, steps, Batch(batch.images, others)), Batch(batch.images, pictures)
    while steps and not _has_size(batch):
        batch = _run(xp, spec, [steps.pop(0)], batch)
    images, pictures = xp.compile(partial(finish, steps))(batch) if steps else finish(steps, batch)
    return Batch(images, pictures | others)


def _has_size(batch: Batch) -> bool:
    masks = (value for name, value in batch.targets.items() if name.startswith(MASK_PREFIX))
    return all(None not in tuple(picture.shape)[1:3] for picture in (batch.images, *masks))


def _run(
    xp: TensorNamespace,
    spec: Spec,
    steps: Sequence[Primitive],
    batch: Batch,
    override: engine.Override | None = None,
) -> Batch:
    return Batch(engine.run(xp, steps, batch.images, override), _follow(xp, spec, steps, batch))


def _follow(xp: TensorNamespace, spec: Spec, steps: Sequence[Primitive], batch: Batch) -> Targets:
    follower = Follower(xp, partial(engine.sample_masks, xp), spec.mask_fills, spec.keypoint_pairs)
    _, height, width, _ = xp.shape(batch.images)
    return follower.follow(batch.targets, steps, (height, width)) if batch.targets else {}

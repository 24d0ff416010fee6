"""The executor for tensors, which hold one size a batch."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from augbridge.core.arrays import Array, Size
from augbridge.core.batch import PICTURE_KINDS, PIXEL_KINDS, Batch, kind_of
from augbridge.core.draws import Draws, Samples
from augbridge.core.errors import DataError
from augbridge.core.primitives import Primitive, Warp
from augbridge.engines.graph import engine
from augbridge.engines.graph.namespaces import TensorNamespace, keras_namespace
from augbridge.runtime.pictures import (
    ApplyPrimitives,
    Lowered,
    check_mask_fills,
    for_batch_of,
    for_rows,
    seen_in,
    subject_of,
    through,
)
from augbridge.runtime.planner import runs_of_one_size, stages_on_tensors
from augbridge.spec import Section, Spec
from augbridge.targets.following import Follower


class TensorExecutor:
    """Runs a spec on dense tensors. `keys` come from `sample_keys`, one an image.

    In a TensorFlow graph that is not compiled it compiles what it can, unless it has to stay `portable`.
    """

    def __init__(
        self, spec: Spec, override: engine.Override | None = None, *, portable: bool = False
    ) -> None:
        for step in spec.foreign_steps:
            raise step.outside_python()
        self.spec, self._override, self._portable = spec, override, portable
        self._compiled = cache(lambda xp, dtype: xp.compile(partial(self.uncompiled, xp, dtype=dtype)))

    def __call__(self, xp: TensorNamespace, batch: Batch, keys: Array, dtype: str = "float32") -> Batch:
        compiles = xp.always_compiles or (xp.in_plain_graph() and not self._portable)
        if not compiles or self._draws_size(batch):
            return self.uncompiled(xp, batch, keys, dtype)
        # XLA compiles anew for each shape, so it is kept from sizes and numbers of boxes that are not known.
        pictures = [
            batch.images,
            *(value for key, value in batch.targets.items() if kind_of(key) in PICTURE_KINDS),
        ]
        if xp.always_compiles or (all(map(_has_shape, pictures)) and not batch.has_objects):
            return self._compiled(xp, dtype)(batch, keys)
        return self.uncompiled(xp, batch, keys, dtype, compiles_pixels=True)

    def uncompiled(
        self,
        xp: TensorNamespace,
        batch: Batch,
        keys: Array,
        dtype: str = "float32",
        compiles_pixels: bool = False,
    ) -> Batch:
        """With `compiles_pixels`, XLA takes over each picture from the first step whose size is known."""
        check_mask_fills(self.spec, batch.targets)
        stages = self._stages_for_objects if batch.has_objects else self._stages
        dtypes = {"images": dtype}
        for key in (key for key in batch.targets if kind_of(key) in PIXEL_KINDS):
            own = xp.dtype(batch.targets[key])
            dtypes[key] = dtype if dtype == "float32" or own == xp.dtype(batch.images) else own
        for stage in stages:
            wanted = dtypes if stage is stages[-1] else dict.fromkeys(dtypes, "float32")
            batch = self._run_stage(xp, stage, batch, keys, wanted, compiles_pixels)
        return batch

    def on_arrays(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        """As the runner of the `graph` backend. It compiles once for each shape and dtype."""
        xp = keras_namespace()
        batch = Batch(xp.cast(images, "uint8" if images.dtype == np.uint8 else "float32"), {})
        run = partial(self.uncompiled, xp) if self._draws_size(batch) else self._compiled(xp, "float32")
        return np.ascontiguousarray(xp.to_numpy(run(batch, xp.ints(samples.keys())).images))

    @cached_property
    def _stages(self) -> list[Section]:
        return stages_on_tensors(self.spec) or [self.spec.section(0, 0)]

    @cached_property
    def _stages_for_objects(self) -> list[Section]:
        return stages_on_tensors(self.spec.for_objects()) or self._stages

    def _draws_size(self, batch: Batch) -> bool:
        """XLA cannot compile a size that is drawn. One image may have such a size, where a batch may not."""
        count, *shape = tuple(batch.images.shape)
        return self.spec.draws_per_batch or (count == 1 and _is_ragged(self.spec, shape))

    def _run_stage(
        self,
        xp: TensorNamespace,
        section: Section,
        batch: Batch,
        keys: Array,
        dtypes: dict[str, str],
        compiles: bool,
    ) -> Batch:
        """`dtypes` are those of the results that are no masks."""
        images, targets = batch
        count, height, width, channels = xp.shape(images)

        @cache
        def lowered(channels: int) -> Lowered:
            frame = section.entry(height, width, channels)
            by_op = section.lower(
                Draws(xp, keys), frame.seeing(seen_in(xp, batch)) if section.reads_targets else frame
            )
            return Lowered(xp, section, for_batch_of(xp, count, section, by_op))

        def prepared(primitives: list[Primitive], pictures: Array) -> list[Primitive]:
            return engine.stored(xp, _at_one_size(xp, section, primitives, images, pictures))

        def runner(dtype: str | None) -> ApplyPrimitives:
            return partial(self._run_pictures, xp, dtype, compiles)

        drawn, results = lowered(channels), {}
        primitives = prepared(drawn.fused, images)
        for key in (key for key in targets if kind_of(key) in PICTURE_KINDS):
            pictures, dtype = targets[key], dtypes.get(key)
            subject = subject_of(section, key, xp.shape(images), xp.shape(pictures), xp.dtype(pictures))
            # A mix takes several runs, and pixels are rounded after the last alone.
            run = runner("float32" if dtype and section.mixes else dtype)
            own = prepared(lowered(subject.channels).primitives(subject), pictures)
            results[key] = runner(dtype)(
                [], through(xp, key, own, pictures, run, partial(_on_stack, xp, run))
            )
        followed = drawn.moving() if batch.has_objects else primitives
        results |= Follower(xp, section.keypoint_pairs).follow(targets, followed, (height, width))
        return Batch(runner(dtypes["images"])(primitives, images), results)

    def _run_pictures(
        self,
        xp: TensorNamespace,
        dtype: str | None,
        compiles: bool,
        primitives: list[Primitive],
        pictures: Array,
    ) -> Array:
        """Without a `dtype` the pictures are masks, which keep theirs."""

        def run(steps: list[Primitive], source: Array) -> Array:
            if dtype is not None:
                return engine.run(xp, steps, source, self._override)
            for step in steps:
                source = engine.run(xp, [step], xp.barrier(source))
            return source

        def finish(steps: list[Primitive], source: Array) -> Array:
            result = run(steps, source)
            if dtype is None or xp.dtype(result) == dtype:
                return result
            if "int" in dtype:
                result = xp.clip(xp.round(result), float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))
            return xp.cast(result, dtype)

        while compiles and primitives and not _has_shape(pictures):
            pictures, primitives = run(primitives[:1], pictures), primitives[1:]
        rest: Callable[[Array], Array] = partial(finish, primitives)
        return xp.compile(rest)(pictures) if compiles and primitives else rest(pictures)


def _has_shape(pictures: Array) -> bool:
    return None not in tuple(pictures.shape)[1:]


def _is_ragged(spec: Spec, shape: Any) -> bool:
    return any(is_ragged for _, is_ragged in runs_of_one_size(spec, shape))


def _on_stack(xp: TensorNamespace, run: ApplyPrimitives, primitives: list[Primitive], stack: Array) -> Array:
    count, depth, *shape = xp.shape(stack)
    rows = xp.reshape(xp.broadcast_to(xp.arange(count)[:, None], (count, depth)), (-1,))
    results = run(for_rows(xp, primitives, rows), xp.reshape(stack, (count * depth, *shape)))
    return xp.reshape(results, (count, depth, *xp.shape(results)[1:]))


def _at_one_size(
    xp: TensorNamespace, section: Section, primitives: list[Primitive], images: Array, pictures: Array
) -> list[Primitive]:
    """The primitives, with one size for the batch after each. Fusion has hidden the sizes between warps."""
    count, *shape = tuple(images.shape)
    size, settled = xp.shape(pictures)[-3:-1], []
    for primitive in primitives:
        if isinstance(primitive, Warp):
            if any(len(getattr(side, "shape", ())) for side in primitive.size):
                primitive = replace(primitive, size=_shared_size(xp, section, primitive, count, shape, size))
            size = primitive.size
        settled.append(primitive)
    return settled


def _shared_size(
    xp: TensorNamespace, section: Section, warp: Warp, count: int | None, shape: list[Any], size: Any
) -> tuple[Size, Size]:
    runs = runs_of_one_size(section, shape)
    culprit = next((repr(section.ops[run.start]) for run, is_ragged in runs if is_ragged), "An op")
    problem = (
        f"{culprit} gives images different sizes, and a tensor holds one. Put a Resize or a crop right "
        "after it, or run the spec in ab.build, a flow, or ab.map_dataset with the cpu backend."
    )
    is_compiling = xp.is_tensorflow and xp.under_xla()
    if None not in shape[:2] and (count != 1 or is_compiling) and not section.draws_per_batch:
        raise DataError(problem)
    if is_compiling:
        # Only turns of square images keep a size that is not known yet. XLA refuses to add other shapes.
        if _is_ragged(section, (_ANY_SIDE, _ANY_SIDE, shape[2])):
            raise DataError(problem)
        with xp.ops.name_scope("random_quarter_turns_need_square_images"):
            side = xp.ops.size(xp.arange(size[0]) + xp.arange(size[1]))
        return side, side
    height, width = (xp.reshape(xp.floats(side), (-1,)) for side in warp.size)
    xp.require((height == height[0]) & (width == width[0]), problem)
    return xp.size(height[0]), xp.size(width[0])


_ANY_SIDE = 4099

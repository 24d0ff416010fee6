"""`build`: a spec as a function from arrays to arrays, on any backend."""

import os
import sys
import threading
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from augbridge.backends import get_backend
from augbridge.core import pixels
from augbridge.core.batch import PICTURE_KINDS, Batch, kind_of
from augbridge.core.draws import MASK, Samples, derive_seed, resolve_seed
from augbridge.core.errors import DataError, SpecError, UnsupportedError
from augbridge.core.optional import require
from augbridge.core.value_range import RangeCheck
from augbridge.libraries.native import Native
from augbridge.libraries.translation import shape_of
from augbridge.runtime.arrays import ArrayExecutor
from augbridge.spec import Spec, check_spec
from augbridge.targets.deciding import Schemas, check_keywords
from augbridge.targets.packing import Packed, pack
from augbridge.targets.schema import Schema, Values

if TYPE_CHECKING:
    from augbridge.runtime.draw import Draw


def build(
    spec: Spec,
    backend: str = "cpu",
    *,
    seed: int | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> "Augmenter":
    """Make a function that augments one image, a batch, or a dict or tuple that holds them with targets.

    In a dict, "masks", "boxes" with their "box_labels", and "keypoints" follow the pixels, and "labels" are
    mixed if the images are. `Spec(targets=)` gives other entries a role. A batch may be a list of images of
    different sizes.

    The result has the input's dtype, or float32 if the spec normalises; `dtype` asks for another.
    `threads` limits the `cpu` backend, which otherwise uses every core that the process may.

    >>> import augbridge as ab
    >>> augment = build(ab.Spec([ab.RandomCrop(24, 24)]), seed=0)
    >>> augment(np.zeros((8, 32, 32, 3), np.uint8)).shape
    (8, 24, 24, 3)
    """
    return Augmenter(spec, backend, seed=seed, dtype=dtype, threads=threads)


class Augmenter:
    """What `build` returns. It can be called from many threads, and pickled."""

    def __init__(
        self, spec: Spec, backend: str, *, seed: int | None, dtype: DTypeLike | None, threads: int | None
    ) -> None:
        self.spec = check_spec(spec)
        self.backend = backend
        self.seed = resolve_seed(seed)
        self.dtype = _output_dtype(spec, dtype)
        self.threads = None if threads is None else _whole("threads", threads, lowest=1)
        get_backend(backend).check_installed()
        self._count = 0
        self._counting_seed = self.seed
        self._process = os.getpid()
        self.check_range = RangeCheck(spec.value_range)
        self._start()
        self._executor(training=True)

    def __call__(
        self,
        sample: Any = None,
        /,
        *,
        index: ArrayLike | None = None,
        epoch: int = 0,
        training: bool = True,
        **entries: Any,
    ) -> Any:
        """Augment a sample or a batch. The same `index`, `epoch` and seed give the same result.

        Without `index`, samples are numbered as they come, so every call draws anew, in every process.
        `training=False` runs `spec.for_eval()`. Keywords such as `image=` and `mask=` stand for a dict.
        """
        executor, schemas = self._executors.get(training) or self._executor(training)
        if entries:
            check_keywords(entries, self.spec)
            sample = entries if sample is None else {"images": sample, **entries}
        elif type(sample) is np.ndarray and sample.dtype in pixels.NATIVE_DTYPES and not executor.spec.mixes:
            # A bare array is the commonest input, and needs no schema.
            images, ndim = pixels.as_batch(sample)
            return pixels.like_input(self._augment(Batch(images, {}), index, epoch, training).images, ndim)
        schema, packed = pack(schemas, sample)
        batch = self._augment(packed.batch, index, epoch, training)
        return schema.put(sample, packed.unpack(batch, restores_dtypes=self.dtype is None))

    def draw(self, image_size: Sequence[int], *, index: int | None = None, epoch: int = 0) -> "Draw":
        """What the image numbered `index` gets, as a value that can be read, applied again and inverted.

        `image_size` is (height, width), or (height, width, channels) for other images than RGB.
        """
        from augbridge.runtime.draw import Draw

        if not get_backend(self.backend).shares_draws:
            raise UnsupportedError(f'{self.backend} does not say what it draws. Build on "cpu" or "graph".')
        height, width, channels = (side or 3 for side in shape_of(image_size or ()))
        return Draw(self.spec, (height, width, channels), self._samples(index, epoch, 1, True), self._drawn)

    def run(
        self, schema: Schema, values: Values, index: ArrayLike, epoch: int, training: bool = True
    ) -> Values:
        """A call by an adapter, whose samples all have one schema."""
        packed = Packed(schema, values)
        batch = self._augment(packed.batch, index, epoch, training)
        return packed.unpack(batch, restores_dtypes=self.dtype is None)

    def __repr__(self) -> str:
        return f"build({self.spec!r}, {self.backend!r}, seed={self.seed})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_executors")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._executors: dict[bool, tuple[ArrayExecutor, Schemas]] = {}

    def _executor(self, training: bool) -> tuple[ArrayExecutor, Schemas]:
        spec = self.spec if training else self.spec.for_eval()
        self._executors[training] = (
            ArrayExecutor(spec, get_backend(self.backend), self.threads),
            Schemas(spec),
        )
        return self._executors[training]

    def _augment(self, batch: Batch, index: ArrayLike | None, epoch: int, training: bool) -> Batch:
        if _inherited_frameworks:
            _check_runs_after_fork(self.backend, self.spec)
        executor, _ = self._executors.get(training) or self._executor(training)
        images = batch.images
        self.check_range.of_batch(batch)
        dtype = (images[0] if type(images) is list else images).dtype if self.dtype is None else self.dtype
        if not len(images):
            return _empty(executor.spec, batch, dtype)
        return executor(batch, self._samples(index, epoch, len(images), training), dtype)

    def _drawn(self, batch: Batch, samples: Samples) -> Batch:
        executor, _ = self._executors[True]
        self.check_range.of_batch(batch)
        return executor(batch, samples, self.dtype or batch.images[0].dtype)

    def _samples(self, index: ArrayLike | None, epoch: int, count: int, training: bool) -> Samples:
        # The usual epoch is spared the call, which shows on small images.
        epoch = epoch if type(epoch) is int and 0 <= epoch <= MASK else _whole("epoch", epoch)
        if index is None:
            seed = self._seed_of_this_process()
            with self._lock:
                first = self._count
                self._count += count if training else 0
            if first + count <= MASK:
                return Samples(seed, epoch, np.arange(first, first + count, dtype=np.int32), first)
            return Samples(seed, epoch, np.arange(first, first + count) & MASK)
        ids = np.array(index, ndmin=1)
        # On a batch's few numbers, Python is quicker than NumPy.
        numbers = ids.tolist()
        if ids.shape != (count,) or ids.dtype.kind not in "iu" or min(numbers) < 0 or max(numbers) > MASK:
            raise DataError(
                f"index={index!r} does not number these {count} images. "
                f"Give one whole number from 0 to {MASK} for each."
            )
        return Samples(self.seed, epoch, ids)

    def _seed_of_this_process(self) -> int:
        """Copies in worker processes all count from the same number, so each needs a seed of its own."""
        if self._process != os.getpid():
            # A thread of the parent may have held the lock at the fork.
            self._lock = threading.Lock()
            self._counting_seed, self._process = resolve_seed(None), os.getpid()
        # torch gives each worker of each epoch a seed that follows from torch.manual_seed.
        loading = sys.modules.get("torch.utils.data")
        worker = loading and loading.get_worker_info()
        return derive_seed(self.seed, worker.seed) if worker else self._counting_seed


def _empty(spec: Spec, batch: Batch, dtype: np.dtype) -> Batch:
    """The result for a batch of no images."""
    _, height, width, channels = batch.images.shape
    frame = spec.output(height, width, channels)
    size = frame.height or height, frame.width or width
    targets = {
        key: np.empty((*value.shape[:-3], *size, value.shape[-1]), value.dtype)
        for key, value in batch.targets.items()
        if kind_of(key) in PICTURE_KINDS
    }
    return Batch(np.empty((0, *size, frame.channels or channels), dtype), batch.targets | targets)


def _check_runs_after_fork(backend: str, spec: Spec) -> None:
    """TensorFlow and JAX lose their threads in a fork, and then wait for them for ever."""
    users: list[tuple[str, Any, str]] = [(backend, f"backend={backend!r}", "the default backend")]
    users += [
        (op.host.library, op, "an op in its place") for op in spec.foreign_steps if isinstance(op, Native)
    ]
    for name, user, other in users:
        if not get_backend(name).makes_layers:
            continue
        framework = "tensorflow" if name == "keras_cv" else require("keras").backend.backend()
        if framework in _inherited_frameworks:
            raise UnsupportedError(
                f"{user} runs on {framework}, which hangs in a forked process. Use {other}, "
                'or start workers afresh, as in DataLoader(..., multiprocessing_context="spawn").'
            )


def _note_fork() -> None:
    _inherited_frameworks.update({"tensorflow", "jax"} & sys.modules.keys())


_inherited_frameworks: set[str] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def _whole(name: str, value: Any, lowest: int = 0) -> int:
    if not isinstance(value, Integral) or not lowest <= int(value) <= MASK:
        raise SpecError(f"{name}={value!r} is not valid. Give a whole number from {lowest} to {MASK}.")
    return int(value)


def _output_dtype(spec: Spec, dtype: DTypeLike | None) -> np.dtype | None:
    if dtype is None:
        return np.dtype(np.float32) if spec.normalizes else None
    chosen = next((np.dtype(name) for name in pixels.DTYPES if _names(dtype, name)), None)
    if chosen is None:
        raise SpecError(f"dtype={dtype!r} is not an image type. Choose from: {', '.join(pixels.DTYPES)}.")
    low, high = spec.output().value_range or (-np.inf, np.inf)
    if chosen.kind != "f" and not (low >= np.iinfo(chosen).min and 1 < high <= np.iinfo(chosen).max):
        raise SpecError(
            f"dtype={dtype!r} cannot hold what the spec gives ({low:g} to {high:g}). Use float32."
        )
    return chosen


def _names(dtype: Any, name: str) -> bool:
    return dtype == name if isinstance(dtype, str) else np.dtype(name) == dtype

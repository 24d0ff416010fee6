"""What the engine promises whatever the spec: its draws, its memory and its threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass

import numba
import numpy as np
import pytest
from catalogue import RUNNABLE, name_of
from numba.core import event
from primitive_reference import noise
from step_by_step import step_by_step

import augbridge as ab
from augbridge.core.draws import Samples
from augbridge.core.primitives import Linear
from augbridge.engines.cpu import CpuEngine, Replay, workers
from augbridge.engines.cpu.buffers import Recycler

FLOAT32 = np.dtype(np.float32)
SPECS = {
    **ab.presets.ALL,
    "turns": ab.Spec([ab.RandomCrop(40, 40), ab.Rotate90(), ab.RandomCrop(30, 31), ab.ChannelShift(0.2)]),
    "shear": ab.Spec([ab.Shear(20, 20), ab.Grayscale(p=0.5), ab.Standardize()], fill="wrap"),
}
every_spec = pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)


@every_spec
def test_traced_draws_are_numpy_draws(spec):
    images = noise((24, 45, 53, 3))
    wanted = step_by_step(spec, images)
    # On noise, the last bit of a coordinate is worth about 1e-5 of the range.
    np.testing.assert_allclose(
        ab.build(spec, seed=0, dtype=FLOAT32)(images), wanted, rtol=0, atol=np.ptp(wanted) * 1e-4
    )


@pytest.mark.parametrize("op", [op for op in RUNNABLE if not op.mixes], ids=name_of)
def test_every_op_is_traced(op):
    spec, images = ab.Spec([op]), noise((16, 48, 64, 3))
    error = np.abs(ab.build(spec, seed=0, dtype=FLOAT32)(images) - step_by_step(spec, images))
    # The last bit of a draw can send a pixel to another level.
    assert np.quantile(error, 0.99) < 0.02


@pytest.mark.parametrize("op", RUNNABLE, ids=name_of)
def test_replayed_values_are_numpy_values(op):
    def leaves(tree):
        parts = (
            vars(tree).values() if is_dataclass(tree) else tree if isinstance(tree, tuple | list) else None
        )
        return [tree] if parts is None else [type(tree), *(leaf for part in parts for leaf in leaves(part))]

    def lower(draws, height, width):
        return spec.lower(draws, spec.entry(height, width, 3))

    spec, samples = ab.Spec([op]), Samples(1, 2, np.arange(16) * 89_000_003 % (2**31 - 1))
    replayed, wanted = Replay(lower)(samples, 48, 64), lower(samples.draws(), 48, 64)
    for ours, theirs in zip(leaves(replayed), leaves(wanted), strict=True):
        if isinstance(ours, np.ndarray):
            np.testing.assert_allclose(ours, np.broadcast_to(theirs, 16), rtol=1e-4, atol=1e-4)
        else:
            assert ours == theirs


def test_the_first_sample_draws_the_size_of_a_batch():
    augment, images = ab.build(ab.Spec([ab.RandomHeight(0.5)]), seed=0), noise((2, 40, 9, 3))
    heights = [augment(images, index=[first, 99]).shape[1] for first in range(8)]
    assert heights == [augment(images[0], index=first).shape[0] for first in range(8)]
    assert len(set(heights)) > 3


@every_spec
def test_a_sample_is_the_same_on_any_threads_and_in_any_batch(spec):
    images, index = noise((12, 101, 93, 3)), np.random.default_rng(0).permutation(1000)[:12]
    alone = ab.build(spec, seed=1, threads=1)
    wanted = np.stack([alone(image, index=i) for image, i in zip(images, index, strict=True)])
    for threads in (1, 2, 5):
        result = ab.build(spec, seed=1, threads=threads)(images[::-1], index=index[::-1])
        np.testing.assert_array_equal(result[::-1], wanted)


def test_callers_on_many_threads():
    augment, images = ab.build(ab.presets.stateless, seed=0, threads=3), noise((8, 120, 120, 3))

    def run(epoch):
        return augment(images, index=range(8), epoch=epoch)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(run, range(24)))
    for epoch, result in enumerate(results):
        np.testing.assert_array_equal(result, run(epoch))


@every_spec
def test_strided_read_only_input(spec):
    augment, whole = ab.build(spec, seed=0), noise((4, 90, 53, 3))
    images = whole[::2, ::2, ::-1]
    images.flags.writeable = False
    contiguous = images.copy()
    np.testing.assert_array_equal(augment(images, index=[0, 1]), augment(contiguous, index=[0, 1]))
    np.testing.assert_array_equal(contiguous, images)
    np.testing.assert_array_equal(whole, noise(whole.shape))


def test_a_result_is_new_even_if_nothing_changes():
    images = noise((2, 4, 4, 3))
    result = ab.build(ab.Spec([]))(images)
    np.testing.assert_array_equal(result, images)
    assert not np.shares_memory(result, images)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[1:][:, 3].T, memoryview, np.from_dlpack])
def test_a_result_is_never_overwritten(view):
    augment, images = ab.build(ab.presets.caltech, seed=0), noise((8, 120, 120, 3))
    kept = view(augment(images))
    before = np.array(kept)
    for _ in range(6):
        augment(images)
    np.testing.assert_array_equal(kept, before)


def test_dropped_results_are_reused_and_few_are_kept():
    engine, images = CpuEngine(lambda *_: [Linear((2.0,), (0.0,), None)]), noise((8, 120, 120, 3))

    def run():
        return engine(images, Samples(0, 0, np.arange(8)), FLOAT32)

    assert len({run().ctypes.data for _ in range(5)}) == 1
    held = [run() for _ in range(24)]
    assert len({batch.ctypes.data for batch in held}) == 24
    del held
    assert len(engine._recycler._free) <= workers.usable_cores() + 4


def test_batches_in_flight_and_a_short_last_one_take_no_new_memory():
    recycler, blocks = Recycler(), []
    for _ in range(5):
        in_flight = [recycler.empty((count, 2**18), FLOAT32) for count in (8, 8, 8, 8, 1)]
        blocks += [batch.base._block for batch in in_flight]
        del in_flight
    assert len(set(map(id, blocks))) == 5


def test_parameters_seeds_and_epochs_never_recompile():
    def run(amount, seed, side, fill):
        ops = [
            ab.Rotate(amount),
            ab.Elastic(cells=seed + 2),
            ab.Contrast(amount / 100),
            ab.Hue(amount, p=1 / amount),
        ]
        ops += [ab.GaussianBlur(amount / 10), ab.CLAHE(amount, tiles=seed + 1), ab.JpegCompression(amount)]
        images = noise((seed + 1, side, side, 3))
        given = {
            "images": images,
            "masks": images[..., 0],
            "boxes": np.tile([1, 2, 5, 6], (seed + 1, amount, 1)),
        }
        ab.build(ab.Spec(ops, fill=fill), seed=seed)(given, epoch=seed)

    run(10, 0, 8, "reflect")
    # Numba takes this lock to compile, and also to load from its cache.
    with event.install_recorder("numba:compiler_lock") as compiling:
        run(33, 4, 21, "constant")
        assert not compiling.buffer
        numba.njit(lambda: 0)()
        assert compiling.buffer


def test_work_is_shared_and_idle_threads_leave():
    both, seen = threading.Barrier(2, timeout=30), set()

    def work():
        seen.add(threading.current_thread())
        both.wait()

    workers.share(work, 2)
    [helper] = seen - {threading.current_thread()}
    helper.join(workers.IDLE_SECONDS + 30)
    assert not helper.is_alive()


def test_an_error_on_a_helping_thread_reaches_the_caller():
    both, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work():
        both.wait()
        if threading.current_thread() is not caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        workers.share(work, 2)

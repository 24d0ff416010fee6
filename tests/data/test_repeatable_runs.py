import pickle
import random
import threading

import numpy as np
import pytest
from pictures import PLAIN, RANDOM, distinct, epoch, photo, run_python

import augbridge as ab

COPIES = np.stack([photo(0, 12, 16)] * 10)
NUMBERS = np.arange(10)


def make(**options):
    return ab.flow(RANDOM, COPIES, NUMBERS, **{"batch_size": 4, "seed": 0} | options)


def prefetching():
    return [thread for thread in threading.enumerate() if thread.name == "augbridge-prefetch"]


def test_a_seed_repeats_at_any_thread_count_and_epochs_differ(backend):
    def two_epochs(**options):
        flow = make(backend=backend, **options)
        return epoch(flow), epoch(flow)

    before = random.getstate(), np.random.get_state()
    first, second = two_epochs(threads=1)
    np.testing.assert_equal(two_epochs(threads=4), (first, second))
    assert distinct([*first[0], *second[0]]) == 20
    assert sorted(first[1]) == sorted(second[1]) == list(NUMBERS)
    assert list(first[1]) != list(second[1])
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


def test_resuming_continues_the_same_run(folder, backend):
    def from_files(**options):
        return ab.flow_from_directory(
            RANDOM, folder, (12, 16), batch_size=8, seed=0, backend=backend, **options
        )

    flow = from_files()
    for _ in range(4):
        next(flow)
    assert flow.position == (1, 1)
    resumed, unpickled = from_files(resume=flow.position), pickle.loads(pickle.dumps(flow))
    expected = [next(flow) for _ in range(3)]
    np.testing.assert_equal([next(resumed) for _ in range(3)], expected)
    np.testing.assert_equal([next(unpickled) for _ in range(3)], expected)


def test_an_augmenter_pickles(backend):
    augment = ab.build(RANDOM, backend, seed=0)
    augment(COPIES)
    np.testing.assert_equal(pickle.loads(pickle.dumps(augment))(COPIES), augment(COPIES))


def test_indexing_and_iteration_agree():
    indexed, iterated = make(), make()
    for order in ([0, 1, 2], [2, 0, 1]):
        expected = list(iterated.one_epoch())
        np.testing.assert_equal([indexed[i] for i in order], [expected[i] for i in order])
        assert list(indexed.index_array) == [label for _, labels in expected for label in labels]
        indexed.on_epoch_end()
    with pytest.raises(IndexError, match="has 3"):
        indexed[3]


def test_reset_goes_to_a_first_batch_with_new_draws():
    flow = make(shuffle=False)
    flow.reset()
    first = flow.next()
    flow.reset()
    second = flow.next()
    assert list(first[1]) == list(second[1]) == [0, 1, 2, 3]
    assert distinct([*first[0], *second[0]]) == 8


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_shards_are_disjoint_complete_and_equally_long(seed, count):
    shards = [make(shard=(rank, count), seed=seed, batch_size=3) for rank in range(count)]
    assert len({len(shard) for shard in shards}) == 1
    for _ in range(2):
        batches = [batch for shard in shards for batch in shard.one_epoch()]
        assert all(1 <= len(labels) <= 3 for _, labels in batches)
        assert sorted(label for _, labels in batches for label in labels) == list(NUMBERS)
        assert distinct(image for images, _ in batches for image in images) == 10


def test_a_dataset_repeats_between_runs_and_differs_between_epochs(folder, backend):
    import tensorflow as tf

    def two_epochs(spec=RANDOM):
        tf.random.set_seed(0)
        options = {"image_size": (12, 16), "subset": "both", "validation_split": 0.3, "backend": backend}
        pair = ab.dataset_from_directory(spec, folder, seed=0, **options)
        return [[image for images, _ in dataset.repeat(2) for image in images.numpy()] for dataset in pair]

    training, validation = two_epochs()
    np.testing.assert_equal(two_epochs()[0], training)
    assert distinct(training) == len(training) == 34
    np.testing.assert_equal(validation, two_epochs(PLAIN)[1])


def test_an_abandoned_flow_leaves_no_thread():
    flow = ab.flow(RANDOM, np.stack([photo(0, 200, 200)] * 256), threads=3)
    next(flow)
    del flow
    assert not prefetching()


def test_processes(folder):
    run_python("-m", "in_processes", folder)

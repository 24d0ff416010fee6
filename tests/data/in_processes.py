"""Checks that fork, spawn or take a signal, in a process that has no Keras. Run with a folder of images."""

import multiprocessing
import signal
import sys
import threading
import time

import numpy as np
from pictures import RANDOM, distinct, epoch, photo

import augbridge as ab

PICTURE = photo(0, 12, 16)


class Copies:
    def __init__(self, backend):
        self.augment = ab.build(RANDOM, backend, seed=0)

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return self.augment(PICTURE)


def ctrl_c_leaves_no_thread(folder):
    flow = ab.flow_from_directory(RANDOM, folder, batch_size=4, threads=3)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for step, _ in enumerate(flow):
            if step == 2:
                signal.setitimer(signal.ITIMER_REAL, 0.01)
    except KeyboardInterrupt:
        # A thread that was interrupted while it started cannot be joined yet.
        deadline = time.monotonic() + 60
        while threading.active_count() > 1 and time.monotonic() < deadline:
            time.sleep(0.01)
    assert threading.active_count() == 1
    assert len(next(flow)) == 2


def a_fork_in_mid_epoch_goes_on(folder):
    flow = ab.flow_from_directory(RANDOM, folder, (200, 200), batch_size=4, threads=3)
    next(flow)
    receiver, sender = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(epoch(flow)), daemon=True)
    child.start()
    assert receiver.poll(120)
    np.testing.assert_equal(receiver.recv(), epoch(flow))


def pool_workers_never_repeat():
    augment = ab.build(RANDOM, seed=0)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            images = [image for _ in range(2) for image in pool.map(augment, [PICTURE] * 4, chunksize=1)]
        assert distinct(images) == 8


def torch_workers_never_repeat_and_follow_the_seed(backend, **options):
    import torch

    def two_epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Copies(backend), num_workers=2, timeout=120, **options)
        return [image for _ in range(2) for image in loader]

    images = two_epochs()
    assert distinct(images) == distinct(images + two_epochs()) == 12


if __name__ == "__main__":
    ctrl_c_leaves_no_thread(sys.argv[1])
    a_fork_in_mid_epoch_goes_on(sys.argv[1])
    pool_workers_never_repeat()
    assert not {"keras", "tensorflow", "jax", "torch"} & set(sys.modules)
    torch_workers_never_repeat_and_follow_the_seed("cpu", multiprocessing_context="fork")
    torch_workers_never_repeat_and_follow_the_seed(
        "cpu", multiprocessing_context="fork", persistent_workers=True
    )
    torch_workers_never_repeat_and_follow_the_seed("albumentations", multiprocessing_context="fork")

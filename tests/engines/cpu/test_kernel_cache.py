"""Damaged cache files, and forks at awkward moments."""

import importlib
import os
import pkgutil
import re
import signal
import subprocess
import sys
import threading
import time
from functools import cached_property

import numba
import numpy as np
import pytest
from numba import types

import augbridge as ab
from augbridge.engines import cpu
from augbridge.engines.cpu import compiling
from augbridge.engines.cpu.numba_internals import global_compiler_lock

SIGNATURE = types.int64(types.int64)
IMAGES = np.full((4, 8, 8, 3), 5, np.uint8)
SPEC = ab.Spec([ab.Invert()])
DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:600] + bytes(200) + content[800:],
    "all zeros": lambda content: bytes(len(content)),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def triple(number):
    return 3 * number


def was_loaded(compile_):
    """Compile `triple` as a new process would, and say whether it came from the cache."""
    compiled = compile_(triple, SIGNATURE)
    if compile_ is compiling.for_pointer:
        assert compiled.ctypes(7) == 21
        return bool(compiled.cache_hits)
    assert compiled(7) == 21
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    yield tmp_path
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("compile_", [compiling.for_python, compiling.for_pointer])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(folder, compile_, suffix, damage):
    assert not was_loaded(compile_)
    (file,) = folder.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert not was_loaded(compile_)
    assert was_loaded(compile_)


def fork(work):
    """Run `work` in a child, which is killed if it hangs."""
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def succeeds(child):
    return os.waitpid(child, 0)[1] == 0


def test_processes_mend_one_cache_together(folder):
    was_loaded(compiling.for_python)
    for file in folder.rglob("*.nb?"):
        file.write_bytes(DAMAGE["zeroed"](file.read_bytes()))
    children = [fork(lambda: was_loaded(compiling.for_python)) for _ in range(4)]
    assert all(map(succeeds, children))
    assert was_loaded(compiling.for_python)


def forks_while_held(lock, work):
    def hold():
        with lock:
            held.set()
            time.sleep(0.2)

    held, thread = threading.Event(), threading.Thread(target=hold)
    thread.start()
    held.wait()
    child = fork(work)
    thread.join()
    return succeeds(child)


def test_a_fork_while_another_thread_compiles(folder):
    assert forks_while_held(global_compiler_lock, lambda: was_loaded(compiling.for_pointer))


def test_a_fork_while_another_thread_reads_a_flow():
    flow = ab.flow(SPEC, IMAGES, batch_size=2)
    assert forks_while_held(flow._lock, lambda: next(flow))


if sys.version_info < (3, 12):

    def test_a_fork_while_another_thread_computes_a_property():
        kind, name = ab.Custom, "_takes_rng"
        assert isinstance(vars(kind)[name], cached_property)
        assert forks_while_held(vars(kind)[name].lock, lambda: getattr(ab.Custom(abs, moves=False), name))


def test_a_fork_while_another_thread_imports_the_engine():
    source = """if True:
        import os, signal, sys, threading, time, numpy as np, augbridge as ab
        run = lambda: ab.build(ab.Spec([ab.Invert()]))(np.full((2, 8, 8, 3), 5, np.uint8))
        threading.Thread(target=run).start()
        while "numba" not in sys.modules:
            time.sleep(0.001)
        if not os.fork():
            signal.alarm(60)
            os._exit(int(run().mean() != 250))
        sys.exit(os.wait()[1] != 0)
    """
    subprocess.run([sys.executable, "-c", source], check=True, timeout=120)


def test_a_kernel_is_named_after_every_module_that_it_draws_on():
    """What a module really holds from others is held against what `_sources` reads from its text."""
    for found in pkgutil.walk_packages(cpu.__path__, f"{cpu.__name__}."):
        values = vars(importlib.import_module(found.name)).values()
        origins = {
            str(getattr(value, "__module__", None) or getattr(value, "__name__", "")) for value in values
        }
        ours = {name for name in origins if re.match(r"augbridge\.", name)}
        assert found.ispkg or ours <= set(compiling._sources(found.name))

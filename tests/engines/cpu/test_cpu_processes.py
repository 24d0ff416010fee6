"""What only a process of its own can show."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import numpy as np, augbridge as ab
images = np.random.default_rng(0).integers(0, 256, (8, 120, 120, 3), np.uint8)
def run():
    return ab.build(ab.presets.caltech, seed=0, threads=2)(images)
"""


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(source, **environment):
    return python("-c", PRELUDE + textwrap.dedent(source), **environment)


def test_kernels_stay_inside_their_arrays():
    formats = "uint8,3", "float32,1", "float32,9"
    python(Path(__file__).with_name("within_bounds.py"), *formats, NUMBA_BOUNDSCHECK="1")


def test_importing_loads_no_compiler_and_leaves_the_rest_for_later():
    script("""
        import sys
        assert not {"numba", "augbridge.presets", "augbridge.comparing"} & sys.modules.keys()
        assert all(getattr(ab, name) and name in dir(ab) for name in ab.__all__)
    """)


def test_a_second_process_compiles_nothing():
    script("run()")
    log = script("run()", NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "data saved" not in log


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_its_own_threads():
    script("""
        import os, threading
        wanted = run()
        if os.fork() == 0:
            os._exit(0 if np.array_equal(run(), wanted) and threading.active_count() == 2 else 1)
        assert os.wait()[1] == 0
    """)


def test_a_plain_cpu_with_nowhere_to_cache(tmp_path):
    """`generic` has no AVX, FMA or rounding instruction."""
    script(f"np.save({str(tmp_path / 'wanted.npy')!r}, run())")
    source = f"""
        from numba.core import caching
        def refuse(self):
            raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
        np.testing.assert_allclose(run(), np.load({str(tmp_path / "wanted.npy")!r}), rtol=0, atol=1e-4)
    """
    assert "data saved" not in script(source, NUMBA_CPU_NAME="generic", NUMBA_DEBUG_CACHE="1")

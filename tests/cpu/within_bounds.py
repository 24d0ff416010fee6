"""Runs every kernel on awkward input. Meant for a process with NUMBA_BOUNDSCHECK=1."""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
from primitive_reference import PADS, noise, random_warp, value_primitives

from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Erase, Stretch
from augbridge.engines.cpu import apply
from augbridge.engines.cpu.compiling import for_python
from augbridge.engines.cpu.memory import load, store

EXTREMES = [0.0, 1.0, -1.0, 0.5, 1e-30, 3e9, -3e9, 3e38, np.inf, -np.inf, np.nan]
SIZES = [(1, 1), (1, 8), (8, 1), (2, 2), (2, 9), (7, 16), (40, 33), (2, 1030), (1030, 2)]


def overhang(array):
    store(array, 0, load(array, 1))


def check_that_vectors_are_checked():
    kernel = for_python(overhang, "void(float32[::1])")
    kernel(np.zeros(9, np.float32))
    try:
        kernel(np.zeros(8, np.float32))
    except IndexError:
        return
    sys.exit("A vector load past the end went unnoticed.")


def warps(rng, size):
    def extremes(count):
        return rng.choice(EXTREMES, count).tolist()

    for fill, interpolation, kind in product(PADS, ("bilinear", "nearest"), ("slanted", "aligned", "copy")):
        warp = random_warp(rng, *size, fill, interpolation, kind)
        wild = Matrix(*extremes(6))
        yield warp
        yield replace(warp, size=size, window=Box(*extremes(4)))
        yield replace(warp, matrix=wild if kind == "slanted" else wild._replace(xy=0.0, yx=0.0))
        yield Erase(Box(*extremes(4)), 0.0)


def main(dtype, channels):
    # A kernel that is called by its address cannot raise, so Python reports its error through this hook.
    errors = []
    sys.unraisablehook = errors.append
    check_that_vectors_are_checked()
    rng = np.random.default_rng(0)
    for size in SIZES:
        images = noise((1, *size, channels), dtype)
        for primitive in [*warps(rng, size), *value_primitives(rng, *size, channels)]:
            for chain in ([primitive], [primitive, Stretch(2.0, False, (0.0, 255.0))]):
                apply(chain, images, images.dtype)
                assert not errors, (errors[0].exc_value, size, chain)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

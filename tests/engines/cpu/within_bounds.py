"""Runs every kernel on awkward input. Meant for a process with NUMBA_BOUNDSCHECK=1."""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
from primitive_reference import (
    CLIP,
    PADS,
    level_primitives,
    noise,
    random_bends,
    random_mixes,
    random_warp,
    value_primitives,
)

from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Erase, Fold, Patch, Stretch, Warp
from augbridge.engines.cpu import apply
from augbridge.engines.cpu.compiling import for_python
from augbridge.engines.cpu.simd.memory import load, store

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

    for fill, interpolation, kind in product(
        PADS, ("bilinear", "nearest"), ("slanted", "aligned", "copy", "swap")
    ):
        warp = random_warp(rng, *size, fill, interpolation, kind)
        wild = Matrix(*extremes(6))
        yield warp
        yield replace(warp, size=size, window=Box(*extremes(4)))
        yield replace(warp, matrix=wild if kind in ("slanted", "swap") else wild._replace(xy=0.0, yx=0.0))
        yield Erase(Box(*extremes(4)), 0.0)


def with_wild_numbers(rng, value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(with_wild_numbers(rng, entry) for entry in value)
    return float(rng.choice(EXTREMES)) if type(value) is float and rng.random() < 0.5 else value


def others(rng, size, channels):
    samplings = (Sampling(fill, 0.0, way) for fill in PADS for way in ("bilinear", "nearest"))
    bends = [bend for sampling in samplings for bend in random_bends(rng, *size, sampling)]
    for primitive in [*bends, *value_primitives(rng, *size, channels), *level_primitives(rng)]:
        yield primitive
        for _ in range(0 if isinstance(primitive, Warp) else 2):
            yield replace(
                primitive, **{k: with_wild_numbers(rng, v) for k, v in vars(primitive).items() if k != "on"}
            )


def main(dtype, channels):
    # A kernel that is called by its address cannot raise, so Python reports its error through this hook.
    errors = []
    sys.unraisablehook = errors.append
    check_that_vectors_are_checked()
    rng = np.random.default_rng(0)
    large = noise((2, 725, 727, channels), dtype)
    apply([Fold(9.0, CLIP), Stretch(2.0, False, CLIP)], large, np.dtype(np.float32))
    for size in SIZES:
        images = noise((1, *size, channels), dtype)
        if images.dtype.kind == "f":
            images.ravel()[::3] = rng.choice(EXTREMES, len(images.ravel()[::3]))
        for primitive in [*warps(rng, size), *others(rng, size, channels)]:
            for chain in ([primitive], [primitive, Stretch(2.0, False, CLIP)]):
                apply(chain, images[:, ::-1], images.dtype)
                assert not errors, (errors[0].exc_value, size, chain)
        for mix in random_mixes(rng, 1, *size):
            wild = Patch(rng.choice(EXTREMES[:4]), Box(*rng.choice(EXTREMES, 4).tolist()))
            for each in (mix, replace(mix, patches=(wild,))):
                apply([each], images, images.dtype)
                assert not errors, (errors[0].exc_value, size, each)


if __name__ == "__main__":
    for dtype, channels in (argument.split(",") for argument in sys.argv[1:]):
        main(dtype, int(channels))

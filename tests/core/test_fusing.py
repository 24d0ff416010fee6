"""Fusing warps saves passes and changes no pixel."""

import numpy as np
import pytest
from step_by_step import primitives_of, step_by_step

import augbridge as ab
from augbridge.core.arrays import NUMPY
from augbridge.core.fusing import fuse
from augbridge.core.primitives import Blend


@pytest.mark.parametrize(
    ("ops", "passes"),
    [
        ([ab.RandomCrop(20, 20), ab.HorizontalFlip(), ab.Rotate90(), ab.Rotate(20), ab.CenterCrop(9, 9)], 1),
        ([ab.RandomResizedCrop(9, 9), ab.VerticalFlip()], 1),
        ([ab.Pad(4), ab.RandomCrop(30, 30)], 1),
        ([ab.Rotate(20), ab.Zoom(0.2)], 2),
        ([ab.Pad(4), ab.Rotate(20)], 2),
        ([ab.HorizontalFlip(), ab.Resize(9, 9, antialias=True)], 2),
        ([ab.HorizontalFlip(), ab.Cutout(), ab.VerticalFlip()], 3),
    ],
)
def test_what_joins(ops, passes):
    assert len(fuse(NUMPY, primitives_of(ab.Spec(ops), 6, 30, 40))) == passes


def test_the_branches_of_a_blend_are_fused():
    flips = tuple(primitives_of(ab.Spec([ab.HorizontalFlip(), ab.VerticalFlip()]), 6, 30, 40))
    [blend] = fuse(NUMPY, [Blend(((), flips), (0.5, 0.5))])
    assert [len(branch) for branch in blend.branches] == [0, 1]


def random_op(rng, height, width):
    def within(side):
        return int(rng.integers((side + 1) // 2, side + 1))

    p = float(rng.choice([0.5, 1]))
    ops = [
        *(ab.HorizontalFlip(), ab.VerticalFlip(), ab.Pad(int(rng.integers(1, 6)))),
        ab.Rotate90(p=p) if height == width else ab.Rotate90(turns=int(rng.choice([1, 3]))),
        *(crop(within(height), within(width)) for crop in (ab.RandomCrop, ab.CenterCrop)),
        *(ab.RandomCrop(min(height, width), min(height, width)), ab.RandomResizedCrop(21, 26)),
        ab.Resize(25, 18, antialias=p == 1, crop=bool(rng.integers(2))),
        *(ab.Rotate(90, p=p), ab.Zoom(0.5, p=p), ab.Affine(ab.Shift(0.4, 0.4), ab.Shear(20), p=p)),
        *(ab.Brightness(gain=0.5, p=p), ab.Contrast(0.5, p=p), ab.Cutout(p=p)),
    ]
    return ops[rng.integers(len(ops))]


@pytest.mark.parametrize("fill", ["constant", "edge", "reflect", "mirror", "wrap"])
def test_fused_equals_step_by_step(fill):
    rng = np.random.default_rng(list(fill.encode()))
    images = rng.integers(0, 256, (6, 30, 37, 3), np.uint8)
    for _ in range(40):
        spec = ab.Spec([], fill=fill)
        for _ in range(rng.integers(2, 7)):
            spec = spec.with_ops([*spec.ops, random_op(rng, *spec.output(30, 37, 3).size)])
        # On noise, a slip of a thousandth of a pixel would show as a quarter of a level.
        fused = ab.build(spec, seed=0, dtype="float32")(images)
        np.testing.assert_allclose(fused, step_by_step(spec, images), rtol=0, atol=0.02, err_msg=repr(spec))

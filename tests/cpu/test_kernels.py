"""Every primitive against an independent reference."""

import numpy as np
import pytest
from primitive_reference import CLIP, PADS, expected, noise, random_warp, value_primitives

import augbridge as ab
from augbridge.core import primitives as p
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.engines.cpu import apply

FLOAT32 = np.dtype(np.float32)
SIZES = [(1, 1), (1, 9), (9, 1), (2, 2), (3, 7), (16, 8), (45, 53)]
FORMATS = [
    ("uint8", 3),
    ("uint8", 1),
    ("uint8", 4),
    ("uint16", 2),
    ("float32", 3),
    ("float32", 1),
    ("uint8", 9),
]
# In levels of 255. Float32 has seven digits, and a few roundings add up.
TOLERANCE = 2e-3


def check(primitives, images, dtype=FLOAT32):
    np.testing.assert_allclose(
        apply(primitives, images, dtype),
        expected(primitives, images),
        rtol=0,
        atol=TOLERANCE,
        err_msg=repr(primitives),
    )


@pytest.mark.parametrize("kind", ["slanted", "aligned", "copy"])
@pytest.mark.parametrize(("dtype", "channels"), FORMATS)
def test_warps(dtype, channels, kind):
    rng = np.random.default_rng(0)
    for size in SIZES:
        images = noise((2, *size, channels), dtype)
        for fill in PADS:
            for interpolation in ("bilinear", "nearest"):
                check([random_warp(rng, *size, fill, interpolation, kind)], images)


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint8", 1), ("uint16", 5), ("float64", 3)])
def test_copies_keep_every_bit(dtype, channels):
    rng = np.random.default_rng(1)
    for size in SIZES:
        images = noise((2, *size, channels), dtype)
        for fill in PADS:
            for kind in ("copy", "copy", "aligned"):
                warp = [random_warp(rng, *size, fill, "nearest", kind)]
                np.testing.assert_array_equal(apply(warp, images, images.dtype), expected(warp, images))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 1), ("float32", 9)])
def test_value_primitives(dtype, channels):
    rng = np.random.default_rng(2)
    for size in [*SIZES, (3, 1100), (1100, 1)]:
        for primitive in value_primitives(rng, *size, channels):
            check([primitive], noise((2, *size, channels), dtype))


def test_chains_keep_their_clips_and_their_means():
    rng = np.random.default_rng(3)
    warp = p.Warp(Matrix(0.75, 0.25, 1.0, -0.25, 1.0, 3.0), (45, 53), Sampling("constant", 5.0))
    zoom = p.Warp(Matrix(xx=0.75, yy=1.25), (45, 53), Sampling("mirror"))
    pool = [
        *(warp, zoom, p.Sharpen(1.5, CLIP), p.Linear((1.4,), (-20.0,), CLIP)),
        *(p.Stretch(1.3, True, CLIP), p.Stretch(0.7, False, CLIP), p.Stretch(1.0, False, CLIP)),
    ]
    for _ in range(30):
        check([pool[i] for i in rng.integers(len(pool), size=5)], noise((2, 45, 53, 3)))


def test_passes_with_different_channel_counts():
    grey, stretch = p.ColourMatrix((p.LUMA,), None), p.Stretch(1.3, False, CLIP)
    check([p.Sharpen(2.0, CLIP), stretch, grey, stretch, p.Sharpen(0.5, CLIP)], noise((2, 45, 53, 3)))


def test_each_sample_has_its_own_values():
    images, gains = noise((3, 5, 9, 3)), np.float32([0.5, 1, 2])
    result = apply([p.Linear((gains,), (0.0,), CLIP)], images, FLOAT32)
    np.testing.assert_array_equal(result, (images * gains[:, None, None, None]).clip(*CLIP))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_integers_are_rounded_and_saturated(dtype):
    values = np.float32([-1e9, -0.6, 0.4, 0.5, 1.5, 2.51, 254.6, 255.5, 300, 65535.4, 1e9])
    images = np.repeat(values, 3).reshape(1, 1, -1, 3)
    np.testing.assert_array_equal(
        apply([], images, np.dtype(dtype)), np.rint(images).clip(0, np.iinfo(dtype).max)
    )


@pytest.mark.parametrize("source", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("result", ["uint8", "uint16", "float16", "float32", "float64"])
def test_every_dtype_to_every_other(source, result):
    images = (noise((2, 5, 7, 3)) // 2).astype(source)
    doubled = apply([p.Linear((2.0,), (0.0,), CLIP)], images, np.dtype(result))
    assert doubled.dtype == result
    np.testing.assert_array_equal(doubled, images * 2)


def test_a_flat_image_has_no_variance():
    assert not apply([p.UnitVariance()], np.full((1, 70, 33, 3), 0.3, np.float32), FLOAT32).any()


@pytest.mark.parametrize(
    "primitive",
    [
        p.Linear((1.0, 2.0), (0.0, 0.0), None),
        p.Hsv(0.1, 1.0, CLIP),
        p.Stretch(2.0, True, CLIP),
        p.ColourMatrix((p.LUMA,), None),
        p.Project(np.eye(3, dtype=np.float32)),
        p.Warp(Matrix(), (0, 4), Sampling()),
    ],
)
def test_a_primitive_that_does_not_fit_is_refused(primitive):
    with pytest.raises(ab.DataError):
        apply([primitive], noise((1, 4, 4, 1)), FLOAT32)

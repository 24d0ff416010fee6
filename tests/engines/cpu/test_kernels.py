"""Every primitive against an independent reference."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from primitive_reference import (
    CLIP,
    PADS,
    expected,
    level_primitives,
    noise,
    random_bends,
    random_mixes,
    random_warp,
    value_primitives,
)

import augbridge as ab
from augbridge.core import primitives as p
from augbridge.core.arrays import NUMPY
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.engines.cpu import apply
from augbridge.engines.mixing import mix_pixels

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


@pytest.mark.parametrize("kind", ["slanted", "aligned", "copy", "swap"])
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
            for kind in ("copy", "copy", "swap", "aligned"):
                warp = [random_warp(rng, *size, fill, "nearest", kind)]
                np.testing.assert_array_equal(apply(warp, images, images.dtype), expected(warp, images))


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 1), ("float32", 9)])
def test_value_primitives(dtype, channels):
    rng = np.random.default_rng(2)
    for size in [*SIZES, (3, 1100), (1100, 1)]:
        for primitive in value_primitives(rng, *size, channels):
            check([primitive], noise((2, *size, channels), dtype))


@pytest.mark.parametrize(("dtype", "channels"), FORMATS)
def test_bends(dtype, channels):
    rng = np.random.default_rng(4)
    for size in SIZES:
        images = noise((2, *size, channels), dtype)
        for fill in PADS:
            for bend in random_bends(rng, *size, Sampling(fill, 77.0)):
                # On noise, the last bit of a coordinate of 50 is worth a thousandth of a level.
                np.testing.assert_allclose(
                    apply([bend], images, FLOAT32), expected([bend], images), atol=0.01
                )
            for bend in random_bends(rng, *size, Sampling(fill, 77.0, "nearest")):
                assert (apply([bend], images, images.dtype) != expected([bend], images)).mean() < 1e-3


@pytest.mark.parametrize("channels", [1, 3, 4, 9])
def test_clahe_and_jpeg_give_opencvs_levels(channels):
    rng = np.random.default_rng(5)
    for size in [*SIZES, (5, 4), (6, 5), (48, 64), (17, 1100)]:
        images = (noise((2, *size, channels)) // 4 + np.linspace(0, 190, size[1])[:, None]).astype(np.uint8)
        for primitive in level_primitives(rng):
            error = np.abs(apply([primitive], images, FLOAT32) - expected([primitive], images))
            # Float32 tips a few ties the other way.
            assert error.mean() < 0.05 or error.max() < 1.001, (size, primitive)
            assert np.median(error) < TOLERANCE, (size, primitive)


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1)])
def test_levels_span_any_value_range(dtype, white):
    images = noise((2, 20, 24, 3))
    for primitive in [
        p.Quantize(CLIP, 4.0),
        p.Equalization(CLIP),
        *level_primitives(np.random.default_rng(6)),
    ]:
        scaled = replace(primitive, value_range=(0.0, white))
        result = apply([scaled], (images * (white / 255)).astype(dtype), FLOAT32)
        assert result.max() <= white
        np.testing.assert_allclose(result * (255 / white), apply([primitive], images, FLOAT32), atol=1e-4)


def test_a_flat_channel_has_nothing_to_spread():
    images = noise((1, 9, 7, 3)) * np.uint8([1, 0, 0]) + np.uint8([0, 0, 31])
    for primitive in (p.Equalization(CLIP), p.FullRange(CLIP)):
        np.testing.assert_array_equal(apply([primitive], images, FLOAT32)[..., 1:], images[..., 1:])


def test_samples_that_are_off_stay_as_they_are():
    rng, images = np.random.default_rng(7), noise((2, 12, 17, 3), np.float32)
    every = [
        *value_primitives(rng, 12, 17, 3),
        *level_primitives(rng),
        *random_bends(rng, 12, 17, Sampling()),
    ]
    for primitive in (each for each in every if isinstance(each, p.Switched)):
        result = apply([replace(primitive, on=np.float32([0, 1]))], images, FLOAT32)
        np.testing.assert_array_equal(result, [images[0], apply([primitive], images, FLOAT32)[1]])


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("float32", 1)])
def test_mixes_are_those_of_the_array_code(dtype, channels):
    rng = np.random.default_rng(8)
    for size, count in product(SIZES, (1, 5)):
        images = noise((count, *size, channels), dtype)
        for mix in random_mixes(rng, count, *size):
            wanted = mix_pixels(NUMPY, mix, images.astype(np.float64), lambda warp, x: expected([warp], x))
            np.testing.assert_allclose(apply([mix], images, FLOAT32), wanted, rtol=0, atol=TOLERANCE)
            np.testing.assert_allclose(
                apply([mix], images, images.dtype), wanted, rtol=0, atol=0.5 + TOLERANCE
            )


def test_bytes_that_are_looked_up_equal_floats_that_are_computed():
    curves = [p.Linear((1.2,), (-9.0,), CLIP), p.Power(0.7, CLIP, on=np.float32([1, 0])), p.Fold(200.0, CLIP)]
    for size, dtype in product(SIZES, map(np.dtype, ("uint8", "float32"))):
        images = noise((2, *size, 3))
        np.testing.assert_array_equal(
            apply(curves, images, dtype), apply(curves, images.astype(FLOAT32), dtype)
        )


@pytest.mark.parametrize("shape", [(411, 427, 3), (75001, 7, 1), (363, 363, 4)])
def test_large_results_are_written_whole(shape):
    images, gains = noise((3, *shape)), (2.0, 3.0, 4.0, 5.0)[: shape[2]]
    twice = [p.Linear(gains, (0.0,) * len(gains), None)] * 2
    np.testing.assert_array_equal(apply(twice, images, FLOAT32), images * np.float32(gains) ** 2)


def test_chains_keep_their_clips_and_their_means():
    rng = np.random.default_rng(3)
    warp = p.Warp(Matrix(0.75, 0.25, 1.0, -0.25, 1.0, 3.0), (45, 53), Sampling("constant", 5.0))
    zoom = p.Warp(Matrix(xx=0.75, yy=1.25), (45, 53), Sampling("mirror"))
    pool = [
        *(warp, zoom, p.Sharpen(1.5, CLIP), p.Linear((1.4,), (-20.0,), CLIP)),
        *(p.Stretch(1.3, True, CLIP), p.Stretch(0.7, False, CLIP), p.Stretch(1.0, False, CLIP)),
    ]
    blend = p.Blend(((zoom,), (), (pool[3], pool[4])), (0.5, 0.25, 0.25))
    pool += [blend, replace(blend, on=0.0), p.Blend(((blend, warp), (pool[5], blend)), (0.75, 0.25))]
    pool += [p.FullRange(CLIP), p.SeparableFilter((0.25, 0.5, 0.25))]
    for _ in range(60):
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
    values = np.float32(
        [-np.inf, -1e9, -2e7, -0.6, 0.4, 0.5, 1.5, 2.51, 254.6, 255.5, 300, 65535.4, 2e7, 1e9, np.inf]
    )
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
        p.SeparableFilter((0.5, 0.5)),
        p.Filter(((1.0, 0.0, 0.0),)),
        p.Displace(((0.0, 0.0),) * 2, ((0.0, 0.0),), False, Sampling()),
        p.LocalEqualization(CLIP, 2.0, 0),
        p.Blend(((p.Warp(Matrix(), (5, 4), Sampling()),),), (1.0,)),
    ],
)
def test_a_primitive_that_does_not_fit_is_refused(primitive):
    with pytest.raises(ab.DataError):
        apply([primitive], noise((1, 4, 4, 1)), FLOAT32)

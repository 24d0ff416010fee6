"""Ops whose draw is a pattern or a choice of ops, which no range can pin."""

from itertools import permutations

import cv2
import numpy as np
import pytest
import reference
from catalogue import CHOOSING, name_of
from scipy import stats

import augbridge as ab
from augbridge.ops.policies import Policy

PHOTOS = reference.photos()
HEIGHT, WIDTH = 48, 64


def sources(op, count):
    """For each of `count` draws, the x and y that each pixel came from."""
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    images = np.repeat(np.dstack([x, y])[None], count, 0)
    return ab.build(ab.Spec([op], value_range=(0, WIDTH), fill="edge"), seed=0)(images)


def copies(count):
    return np.repeat(np.float32(PHOTOS[:1]), count, 0)


def test_perspective_moves_each_corner_by_its_own_uniform_draw():
    grid = np.dstack(np.indices((HEIGHT, WIDTH))[::-1])[8:-8:4, 8:-8:4].reshape(-1, 2)
    corners = np.array([[0, 0], [WIDTH, 0], [WIDTH, HEIGHT], [0, HEIGHT]]) - 0.5
    shifts = []
    for found in sources(ab.Perspective((-0.05, 0.2)), 400)[:, 8:-8:4, 8:-8:4].reshape(400, -1, 2):
        matrix, _ = cv2.findHomography(np.float32(grid), found)
        assert np.abs(cv2.perspectiveTransform(np.float64(grid)[None], matrix)[0] - found).max() < 0.02
        moved = cv2.perspectiveTransform(corners[None], matrix)[0] - corners
        shifts.append((moved * -np.sign(corners - 1) / (WIDTH, HEIGHT)).ravel())
    for values in np.transpose(shifts):
        assert stats.kstest(values, stats.uniform(-0.05, 0.25).cdf).statistic < 0.1
    assert np.abs(np.corrcoef(np.transpose(shifts)) - np.eye(8)).max() < 0.2


@pytest.mark.parametrize("op", [ab.Elastic(0.2), ab.GridDistortion(0.35, cells=4)], ids=name_of)
def test_a_distortion_reaches_its_range_and_never_folds(op):
    found = sources(op, 300)
    shifts = (found - np.dstack(np.indices((HEIGHT, WIDTH))[::-1])) / (WIDTH / 4, HEIGHT / 4)
    reach = op.shift[1]
    assert 0.9 * reach < np.abs(shifts).max() <= reach + 1e-4
    assert stats.kstest(shifts[:, 24, 32, 0], stats.uniform(-reach, 2 * reach).cdf).statistic < 0.1
    assert abs(np.corrcoef(shifts[:, 24, 16, 0], shifts[:, 24, 48, 0])[0, 1]) < 0.25
    (dx_dy, dy_dy), (dx_dx, dy_dx) = (np.moveaxis(np.gradient(found, axis=axis), -1, 0) for axis in (1, 2))
    assert (dx_dx * dy_dy - dx_dy * dy_dx)[:, 5:-5, 5:-5].min() > 0


def test_noise_is_normal_and_independent_everywhere(backend):
    images = np.full((8, HEIGHT, WIDTH, 3), 0.5, np.float32)
    noise = (
        ab.build(ab.Spec([ab.GaussianNoise(0.05)], value_range=(0, 1)), backend, seed=0)(images) - 0.5
    ) / 0.05
    assert stats.kstest(noise.ravel(), "norm").statistic < 0.01
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.02


def test_a_noise_fill_is_uniform(backend):
    spec = ab.Spec([ab.Cutout(0.9, fill_value="noise")])
    result = ab.build(spec, backend, seed=0)(np.zeros((4, HEIGHT, WIDTH, 3), np.uint8))[:, 10:-10, 10:-10]
    assert stats.kstest(result.ravel(), stats.uniform(0, 255).cdf).statistic < 0.03


def test_color_jitter_takes_every_order_equally_often(backend):
    parts = [ab.Brightness(gain=(1.8, 1.8)), ab.Contrast((0.4, 0.4), pivot="luma"), ab.Saturation((2.5, 2.5))]
    orders = np.stack([reference.run(ab.Spec(order), PHOTOS[:1])[0] for order in permutations(parts)])
    jitter = ab.ColorJitter((1.8, 1.8), (0.4, 0.4), (2.5, 2.5))
    errors = np.abs(ab.build(ab.Spec([jitter]), backend, seed=0)(copies(240))[:, None] - orders).mean(
        axis=(2, 3, 4)
    )
    assert errors.min(axis=1).max() < 1.5
    assert stats.chisquare(np.bincount(errors.argmin(axis=1), minlength=6)).pvalue > 1e-4


def test_rand_augment_picks_from_torchvisions_fourteen():
    def either_way(make, size, neutral=0):
        return [make((neutral + size * sign,) * 2) for sign in (-1, 1)]

    menu = [
        [],
        either_way(lambda span: ab.Shear(x=span), 16.7 / 2),
        either_way(lambda span: ab.Shear(y=span), 16.7 / 2),
        either_way(lambda span: ab.Shift(x=span), 150 / 331 / 2),
        either_way(lambda span: ab.Shift(y=span), 150 / 331 / 2),
        either_way(ab.Rotate, 15),
        either_way(lambda span: ab.Brightness(gain=span), 0.45, 1),
        either_way(ab.Saturation, 0.45, 1),
        either_way(lambda span: ab.Contrast(span, pivot="luma"), 0.45, 1),
        either_way(ab.Sharpness, 0.45, 1),
        [ab.Posterize(6)],
        [ab.Solarize(0.5)],
        [ab.AutoContrast()],
        [ab.Equalize()],
    ]
    entries = [(kind, ops[i : i + 1]) for kind, ops in enumerate(menu) for i in range(max(len(ops), 1))]
    expected = np.stack([reference.run(ab.Spec(ops), PHOTOS[1:2])[0] for _, ops in entries])
    results = ab.build(ab.Spec([ab.RandAugment(1, 0.5)]), seed=0)(np.repeat(np.float32(PHOTOS[1:2]), 420, 0))
    errors = np.array([np.abs(result - expected).mean(axis=(1, 2, 3)) for result in results])
    assert errors.min(axis=1).max() < 0.05
    assert set(errors.argmin(axis=1)) == set(range(len(entries)))
    kinds = [entries[nearest][0] for nearest in errors.argmin(axis=1)]
    assert stats.chisquare(np.bincount(kinds)).pvalue > 1e-4


def test_trivial_augment_draws_its_magnitude():
    results = ab.build(ab.Spec([ab.TrivialAugment()]), seed=0)(np.full((1400, 4, 4, 3), 100, np.float32))
    gains = results[:, 0, 0, 0] / 100
    # Only brightness takes a flat image above itself, unless it is solarised.
    gains = gains[(gains > 1.001) & (np.abs(gains - 1.55) > 1e-3)]
    assert 30 < len(gains) < 75
    assert stats.kstest(gains, stats.uniform(1, 0.99).cdf).pvalue > 1e-3


def test_aug_mix_blends_with_weights_that_sum_to_one():
    flat = ab.build(ab.Spec([ab.AugMix(0)]), seed=0)(np.full((50, 8, 8, 3), 100, np.float32))
    assert np.abs(flat - 100).max() < 0.01
    changes = np.abs(ab.build(ab.Spec([ab.AugMix(1)]), seed=0)(copies(200)) - copies(1)).mean(axis=(1, 2, 3))
    assert changes.min() < 2 < 20 < changes.max()


POLICIES = [op for op in CHOOSING if isinstance(op, Policy)]


@pytest.mark.parametrize(
    "op", [*POLICIES, ab.Perspective(0.15), ab.Elastic(), ab.GridDistortion()], ids=name_of
)
def test_every_backend_bridges_a_pattern_with_the_same_draws(op, library):
    found, expected = (ab.build(ab.Spec([op]), name, seed=0)(copies(12)) for name in (library, "cpu"))
    assert np.abs(found - expected).mean() < 1.5
    assert np.abs(found - copies(1)).mean() > 3

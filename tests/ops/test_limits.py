"""Whatever a spec accepts gives finite pixels, and a spec that would never end is refused."""

from contextlib import suppress
from functools import reduce

import numpy as np
import pytest
import reference
from catalogue import RUNNABLE, name_of

import augbridge as ab
from augbridge.core.records import parameters, spans

MAGNITUDES = [1e-300, 1e-40, 1e-20, 1e-12, 1e-6, 1e-3, 1, 1e3, 1e6, 1e12, 1e20, 1e38, 1e300]
NUMBERS = [0, *MAGNITUDES, *(-each for each in MAGNITUDES)]
RANGES = [(0, 255), (0, 1e-12), (-1e12, 1e12), (1e12 - 1e6, 1e12), (0, 1e-300), (0, 1e38), (1e9, 1e9 + 1)]
# A photo, a black and a white image and one of both, as shares of the value range.
SHARES = reference.photos(12, 16) / 255
SHARES[1], SHARES[2], SHARES[3] = 0, 1, SHARES[3] > 0.3


@pytest.fixture(params=["cpu", "graph"])
def engine(request):
    """The graph engine runs eagerly here: compiling hundreds of specs would take minutes."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield request.param
    tf.config.run_functions_eagerly(False)


def accepted(makers):
    for make in makers:
        with suppress(ab.SpecError):
            yield make()


def assert_finite(spec, engine):
    low, high = spec.value_range
    images = np.float32(SHARES * (high - low) + low)
    result = ab.build(spec, engine, seed=0)({"images": images, "labels": np.eye(4, dtype=np.float32)})
    assert all(np.isfinite(values).all() for values in result.values()), spec


def for_small_images(op):
    """Sides of a few pixels, and a constant fill where there is one."""
    sides = {name: 9 for name, value in op.arguments().items() if type(value) is int and value > 16}
    return op.replace(**sides, **({"fill": "constant"} if hasattr(op, "fill") else {}))


def extremes(op):
    """For each real parameter, the op at the least, the greatest and the tiniest value that it takes."""
    for name in (entry.name for entry in parameters(type(op)) if entry.name not in ("p", "ops")):
        span = spans(type(op)).get(name)
        limits = [np.nextafter(span.lowest, 1e9), np.nextafter(span.highest, -1e9)] if span else []
        taken = {}
        for value in map(float, [*NUMBERS, *limits]):
            with suppress(ab.SpecError):
                changed = op.replace(**{name: (value, value) if span else value})
                ab.Spec([changed])
                if np.asarray(getattr(changed, name)).dtype.kind == "f":
                    taken[value] = changed
        if taken:
            tiniest = min(taken, key=lambda value: abs(value) or np.inf)
            yield from (taken[value] for value in sorted({min(taken), max(taken), tiniest}))


@pytest.mark.parametrize("example", RUNNABLE, ids=name_of)
def test_extreme_parameters_and_value_ranges_give_finite_pixels(example, engine):
    rng, op = np.random.default_rng(0), for_small_images(example)
    cases = [(op, value_range) for value_range in RANGES]
    cases += [
        (each, value_range)
        for each in extremes(op)
        for value_range in (RANGES[0], RANGES[rng.integers(1, 4)])
    ]
    specs = list(accepted(lambda case=case: ab.Spec(case[:1], value_range=case[1]) for case in cases))
    assert specs
    for spec in specs:
        assert_finite(spec, engine)


def test_chains_of_units_and_fills_give_finite_pixels(engine):
    rng = np.random.default_rng(0)

    def number():
        return rng.choice([-1, 1]) * rng.choice(MAGNITUDES[2:-2])

    makers = [
        lambda: ab.Rescale(number(), number()),
        lambda: ab.Rescale(number()),
        lambda: ab.Group(ab.Rescale(number()), p=0.5),
        lambda: ab.Normalize((number(), 0, 1), abs(number())),
        lambda: ab.Cutout(fill_value=number()),
        lambda: ab.Rotate(30, fill="constant", fill_value=number()),
        lambda: ab.Affine(*[ab.Zoom((abs(number()),) * 2)] * rng.integers(1, 20), ab.Rotate(30)),
        lambda: ab.Affine(*[ab.Shear(x=89.9), ab.Shear(y=89.9)] * rng.integers(1, 10)),
        ab.Standardize,
        ab.AutoContrast,
    ]

    def grown():
        """As many of twelve random ops as a spec takes."""
        spec = ab.Spec([], value_range=RANGES[rng.integers(4)])
        for pick in rng.integers(len(makers), size=12):
            with suppress(ab.SpecError):
                spec = spec.with_ops([*spec.ops, makers[pick]()])
        return spec

    specs = [grown() for _ in range(60)]
    assert np.mean([len(spec.ops) for spec in specs]) > 3
    for spec in specs:
        assert_finite(spec, engine)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [ab.Brightness(gain=(1e300, 1e300))], "gain=.*at most 1000"),
        (lambda: [ab.Rotate(10**400)], "finite number"),
        (lambda: [ab.MixUp(1e-300)], "alpha=1e-300"),
        (lambda: [ab.Normalize(0, 1e-300)], "std.*at least 1e-12"),
        (lambda: [ab.Rescale(1e-300)], "Rescale.*float32"),
        (lambda: [ab.Standardize(), *[ab.Rescale(1e6)] * 7], r"Rescale.*limit is 1e\+12"),
        (lambda: [ab.ZCAWhiten(mean=0, matrix=np.eye(3) * 1e37)], "ZCAWhiten.*limit"),
        (lambda: [ab.Affine(*[ab.Zoom((0.001, 1))] * 20)], "Zoom or shear less"),
        (lambda: [ab.Invert()] * 1001, "at most 1,000 ops"),
        (lambda: [reduce(lambda op, _: ab.Group(op), range(900), ab.Invert())], "32 deep"),
        (lambda: [ab.SomeOf(*[ab.Invert()] * 900)], "at most 100 ops"),
        (lambda: [ab.AugMix(chains=8, depth=8)] * 1000, "30,000 numbers.*AugMix"),
        (lambda: [ab.Mosaic()] * 30, "fewer mixing ops"),
        (lambda: [ab.RandomHeight((100, 100))] * 10, "height can grow"),
        (lambda: [ab.Resize(32767, 32767)], "32767x32767.*limit"),
    ],
)
def test_what_is_over_a_limit_is_refused(make, message):
    with pytest.raises(ab.SpecError, match=message):
        ab.build(ab.Spec(make()))


def test_padding_without_end_is_refused(backend):
    with pytest.raises(ab.DataError, match=r"Pad.*limit|up to 4194304 pixels a side"):
        ab.build(ab.Spec([ab.Pad(9000)] * 100), backend)(reference.photos())


def test_aliases_cannot_make_a_short_file_endless(tmp_path):
    doubled = "".join(f"- &a{i + 1} {{Group: {{ops: [*a{i}, *a{i}]}}}}\n" for i in range(11))
    (tmp_path / "spec.yaml").write_text("ops:\n- &a0 {Group: {ops: [AugMix, AugMix]}}\n" + doubled)
    with pytest.raises(ab.SpecError, match="at most 1,000 ops"):
        ab.load(tmp_path / "spec.yaml")

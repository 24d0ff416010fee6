"""Every op on every backend with free draws: range, distribution and independence."""

import numpy as np
import pytest
from free_draws import (
    SQUARE,
    WIDE,
    assert_drawn,
    channels,
    colour,
    coordinates,
    geometry,
    hole,
    near,
    placed,
    rate,
    sometimes,
    texture,
    tone,
    uniform,
    whole,
)
from scipy import stats

import augbridge as ab
from augbridge.libraries.idg.objects import legacy_images

CENTRED = {"drift": near(0, 0.3)}
EVEN = {"degrees": near(0, 0.5), **CENTRED}

CASES = [
    ([ab.HorizontalFlip(), ab.VerticalFlip()], geometry, {"flipped_x": rate(0.5), "flipped_y": rate(0.5)}),
    ([ab.HorizontalFlip(p=0.2)], geometry, {"flipped_x": rate(0.2), "flipped_y": near(0, 0.5)}),
    ([ab.Rotate(30)], geometry, {"degrees": uniform(-30, 30), **CENTRED}),
    ([ab.Rotate((10, 50))], geometry, {"degrees": uniform(10, 50), **CENTRED}),
    ([ab.Rotate((10, 50), p=0.7)], geometry, {"degrees": sometimes(0.7, 0, 1, uniform(10, 50))}),
    ([ab.Shift(x=0.25, y=0.15)], geometry, {"x": uniform(-0.25, 0.25), "y": uniform(-0.15, 0.15)}),
    ([ab.Shift(x=(0, 0.3))], geometry, {"x": uniform(0, 0.3), "y": near(0, 0.002)}),
    ([ab.Shift(x=0.025)], geometry, {"x": uniform(-0.025, 0.025)}),
    ([ab.Zoom(view=(1.05, 1.3))], geometry, {"view": uniform(1.05, 1.3), **EVEN}),
    ([ab.Zoom(view=0.6)], geometry, {"view": uniform(0.4, 1.6)}),
    ([ab.Zoom(scale=0.5)], geometry, {"scale": uniform(0.5, 1.5)}),
    (
        [ab.Zoom(view=0.3, per_axis=True)],
        geometry,
        {"view": uniform(0.7, 1.3), "view_y": uniform(0.7, 1.3), **EVEN},
    ),
    ([ab.Shear(x=25)], geometry, {"shear_x": uniform(-25, 25), "shear_y": near(0, 0.4), **CENTRED}),
    ([ab.Shear(x=20, y=(0, 15))], geometry, {"shear_x": uniform(-20, 20), "shear_y": uniform(0, 15)}),
    ([ab.Rotate(30), ab.Zoom(view=0.3)], geometry, {"degrees": uniform(-30, 30), "view": uniform(0.7, 1.3)}),
    (
        [ab.Affine(ab.Zoom(0.2), ab.Rotate(25))],
        geometry,
        {"degrees": uniform(-25, 25), "scale": uniform(0.8, 1.2)},
    ),
    (
        [ab.HorizontalFlip(), ab.Rotate(30), ab.Brightness(gain=0.4)],
        geometry,
        {"mirrored": rate(0.5), "degrees": uniform(-30, 30), "gain": uniform(0.6, 1.4)},
    ),
    ([ab.RandomCrop(54, 83)], geometry, {"left": whole(0, 7), "top": whole(0, 6)}),
    (
        [ab.RandomResizedCrop(40, 40, area=(0.15, 0.45))],
        geometry,
        {"area": uniform(0.15, 0.45), "log_aspect": uniform(np.log(3 / 4), np.log(4 / 3))},
    ),
    ([ab.CenterCrop(40, 40), ab.Rotate90()], geometry, {"turns": whole(0, 3)}),
    ([ab.Brightness(gain=(0.5, 1.3))], colour, {"gain": uniform(0.5, 1.3)}),
    ([ab.Brightness(offset=(-0.1, 0.3))], colour, {"offset": uniform(-0.1, 0.3)}),
    (
        [ab.Brightness(offset=(0.1, 0.3), p=0.6)],
        colour,
        {"offset": sometimes(0.6, 0, 0.01, uniform(0.1, 0.3))},
    ),
    ([ab.ChannelShift(0.2)], colour, {"offset": uniform(-0.2, 0.2), "offset_blue": uniform(-0.2, 0.2)}),
    ([ab.Contrast(0.4)], colour, {"contrast": uniform(0.6, 1.4)}),
    ([ab.Contrast((0.4, 1.1))], colour, {"contrast": uniform(0.4, 1.1)}),
    ([ab.Contrast(0.4, pivot="luma")], colour, {"contrast": uniform(0.6, 1.4)}),
    ([ab.Saturation(0.5)], colour, {"chroma": uniform(0.5, 1.5)}),
    ([ab.Saturation((0.2, 0.9))], colour, {"chroma": uniform(0.2, 0.9)}),
    ([ab.Saturation(0.2, model="hsv")], colour, {"saturation": uniform(0.8, 1.2)}),
    ([ab.Saturation((0.1, 1.8), model="hsv")], colour, {"saturation": uniform(0.1, 1.8)}),
    ([ab.Hue(40)], colour, {"hue": uniform(-40, 40)}),
    ([ab.Hue((10, 70))], colour, {"hue": uniform(10, 70)}),
    ([ab.Sharpness((1, 3))], colour, {"sharpness": uniform(1, 3)}),
    ([ab.Sharpness((0, 1))], colour, {"sharpness": uniform(0, 1)}),
    ([ab.Grayscale(p=0.3)], colour, {"grey": rate(0.3)}),
    (
        [ab.Hue(40), ab.Saturation(0.2, model="hsv")],
        colour,
        {"hue": uniform(-40, 40), "saturation": uniform(0.8, 1.2)},
    ),
    (
        [ab.Cutout((0.7, 0.95), p=0.8)],
        hole,
        {"cut": rate(0.8), "height": uniform(0.7, 0.95), "width": uniform(0.7, 0.95)},
    ),
    (
        [ab.Cutout(height=(0.05, 0.6), width=0.3)],
        hole,
        {"height": uniform(0.05, 0.6), "x": uniform(0, 1), "y": uniform(0, 1)},
    ),
    ([ab.CenterCrop(40, 40), ab.Transpose(p=0.3)], geometry, {"mirrored": rate(0.3)}),
    (
        [ab.PadTo(64, 95, x=(0, 1), y=(0, 1), fill="constant")],
        placed,
        {"left": whole(0, 5), "top": whole(0, 4)},
    ),
    ([ab.ScaleJitter(120, 180, scale=(0.3, 0.9), fill="constant")], placed, {"height": uniform(0.3, 0.9)}),
    ([ab.CoarseDropout(0.02, holes=(1, 4))], placed, {"holes": whole(1, 4)}),
    ([ab.RandomErasing((0.1, 0.3), aspect=1, p=0.6)], hole, {"cut": rate(0.6), "x": uniform(0, 1)}),
    ([ab.ColorJitter(brightness=0.3, hue=30)], colour, {"hue": uniform(-30, 30)}),
    ([ab.Gamma((0.6, 1.5))], tone, {"gamma": uniform(0.6, 1.5)}),
    ([ab.Invert(p=0.3)], tone, {"inverted": rate(0.3)}),
    ([ab.Solarize((0, 0.9))], tone, {"threshold": uniform(0, 0.9)}),
    ([ab.Solarize((0.5, 0.9))], tone, {"threshold": uniform(0.5, 0.9)}),
    ([ab.Posterize((2, 6))], tone, {"bits": whole(2, 6)}),
    ([ab.GaussianNoise((0.01, 0.1))], texture, {"std": uniform(0.01, 0.1)}),
    ([ab.GaussianBlur((0.8, 2.5))], texture, {"sigma": uniform(0.8, 2.5)}),
    ([ab.MotionBlur(9, degrees=(10, 80))], texture, {"degrees": uniform(10, 80)}),
    ([ab.ChannelShuffle()], channels, {"order": whole(0, 5)}),
    ([ab.ChannelDropout((1, 2))], channels, {"dropped": whole(1, 2)}),
    ([ab.ChannelDropout()], channels, {"red_dropped": rate(1 / 3)}),
    ([ab.OneOf(ab.Grayscale(), ab.Invert(p=0.5), weights=(1, 3))], channels, {"grey": rate(0.25)}),
    ([ab.OneOf(ab.Grayscale(), ab.Invert(p=0.5), weights=(1, 3))], channels, {"inverted": rate(0.375)}),
    ([ab.SomeOf(ab.Grayscale(), ab.Invert(), ab.Gamma((1, 1)), count=2)], channels, {"grey": rate(2 / 3)}),
    ([ab.Group(ab.Grayscale(), ab.Invert(p=0.5), p=0.6)], channels, {"inverted": rate(0.3)}),
]
cases = pytest.mark.parametrize(("ops", "measure", "expected"), CASES, ids=[repr(case[0]) for case in CASES])


def as_its_library_runs_it(library, exported):
    """A function on batches that uses the exported object bare, with the library's own generator."""
    if library == "albumentations":
        return lambda images: np.stack([exported(image=image)["image"] for image in images])
    if library == "idg":
        generator = legacy_images().ImageDataGenerator(**exported)
        return lambda images: next(generator.flow(images, batch_size=len(images), shuffle=False, seed=0))
    return lambda images: np.asarray(exported(images))


@cases
def test_built_draws(ops, measure, expected, backend):
    assert_drawn(measure(ab.build(ab.Spec(ops), backend, seed=0), WIDE), expected)


@cases
def test_exported_draws(ops, measure, expected, library):
    # Only on square images does ImageDataGenerator rotate, zoom and shear without a bridge.
    spec, size = (
        ab.Spec(ops),
        SQUARE
        if library == "idg" and measure is geometry and not isinstance(ops[0], ab.Shift | ab.RandomCrop)
        else WIDE,
    )
    if ab.explain(spec, library, image_size=size).verdict == "unsupported":
        assert library == "idg"
        assert spec.output(*size).size != size
        return
    exported = ab.export(spec, library, image_size=size, seed=None if library == "idg" else 0)
    assert_drawn(measure(as_its_library_runs_it(library, exported), size), expected)


@pytest.mark.parametrize("op", [ab.RandomHeight, ab.RandomWidth])
def test_a_side_is_drawn_once_a_batch(op, backend):
    augment, images = ab.build(ab.Spec([op((0.5, 1.5))]), backend, seed=0), coordinates((40, 40))[:2]
    sizes = np.array([augment(images).shape[1:3] for _ in range(40)])
    drawn, kept = sizes.T if op is ab.RandomHeight else sizes.T[::-1]
    assert set(kept) == {40}
    assert 20 <= drawn.min() <= drawn.max() <= 60
    assert stats.kstest(drawn, stats.uniform(20, 40).cdf).pvalue > 1e-3


@pytest.mark.parametrize("size", [SQUARE, WIDE])
def test_caltech_draws_the_same_matrices_everywhere(size, backend):
    spec = ab.presets.caltech.with_ops(ab.presets.caltech.ops[:-1])
    ours, theirs = geometry(ab.build(spec, seed=1), size), geometry(ab.build(spec, backend, seed=2), size)
    for name in ("degrees", "x", "y", "view", "view_y", "shear_x", "shear_y", "mirrored"):
        assert stats.ks_2samp(ours[name] * 1.0, theirs[name] * 1.0).statistic < 0.1, name


def naive_translations():
    import albumentations as A
    from keras import Sequential, layers

    def on_floats(layer):
        return lambda images: layer(np.float32(images))

    flips = [ab.HorizontalFlip(), ab.VerticalFlip()]
    affine = {"border_mode": 2, "p": 1}
    return {
        "shifts at their names": (
            [ab.Shift(x=0.25, y=0.15)],
            "idg",
            {"width_shift_range": 0.25, "height_shift_range": 0.15},
        ),
        "shifts swapped but not scaled": (
            [ab.Shift(x=0.25, y=0.15)],
            "idg",
            {"width_shift_range": 0.15, "height_shift_range": 0.25},
        ),
        "a pivot off the centre": ([ab.Rotate(30)], "idg", {"rotation_range": 30}),
        "two flips on one coin": (flips, "keras", layers.RandomFlip(seed=1)),
        "contrast that only rises": (
            [ab.Contrast(0.4)],
            "keras",
            on_floats(layers.RandomContrast(0.4, seed=1)),
        ),
        "a sorted contrast pair": (
            [ab.Contrast((0.4, 1.1))],
            "keras",
            on_floats(layers.RandomContrast((0.6, 0.1), seed=1)),
        ),
        "a shear about the corner": ([ab.Shear(x=25)], "keras", layers.RandomShear(0.466, seed=1)),
        "one crop a batch": ([ab.RandomCrop(54, 83)], "keras", layers.RandomCrop(54, 83, seed=1)),
        "layers that share a seed": (
            [ab.Rotate(30), ab.Zoom(view=0.3)],
            "keras",
            Sequential([layers.RandomRotation(30 / 360, seed=1), layers.RandomZoom(0.3, seed=1)]),
        ),
        "transforms that share a seed": (
            flips,
            "albumentations",
            A.Compose([A.HorizontalFlip(), A.VerticalFlip()], seed=1),
        ),
        "a shear with no y": ([ab.Shear(x=25)], "albumentations", A.Affine(shear={"x": (-25, 25)}, **affine)),
        "a scale for a view": (
            [ab.Zoom(view=0.6)],
            "albumentations",
            A.Affine(scale=(1 / 1.6, 1 / 0.4), keep_ratio=True, **affine),
        ),
        "whole-pixel shifts": (
            [ab.Shift(x=0.025)],
            "albumentations",
            A.Affine(translate_percent={"x": (-0.025, 0.025)}, **affine),
        ),
    }


def test_the_suite_fails_without_the_compensations():
    for name, (ops, library, naive) in naive_translations().items():
        [(measure, expected)] = [case[1:] for case in CASES if case[0] == ops]
        measured = measure(as_its_library_runs_it(library, naive), WIDE)
        with pytest.raises(AssertionError):  # noqa: PT012
            assert_drawn(measured, expected)
            pytest.fail(f"{name} passed")

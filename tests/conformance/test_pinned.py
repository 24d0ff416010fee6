"""Every op on every backend with its draw pinned, against the plain reference."""

import numpy as np
import pytest
import reference
from catalogue import RUNNABLE

import augbridge as ab
from augbridge.core.records import spans
from augbridge.ops.mixing import Mixing
from augbridge.ops.policies import Policy

FILLS = ["constant", "edge", "reflect", "mirror", "wrap"]
PHOTOS = reference.photos()


def pin(value):
    return value, value


def turn(degrees, **options):
    return ab.Rotate(pin(degrees), **options)


OPS = [
    ab.HorizontalFlip(p=1),
    ab.HorizontalFlip(p=0),
    ab.VerticalFlip(p=1),
    ab.Rotate90(1),
    ab.Rotate90(2),
    ab.Rotate90(-1),
    *(turn(25, fill=fill) for fill in FILLS),
    turn(-100, interpolation="nearest"),
    *(ab.Shift(pin(0.125), pin(-0.25), fill=fill) for fill in FILLS),
    ab.Shift(pin(-0.1), pin(0.07), fill="wrap"),
    ab.Zoom(pin(1.3)),
    ab.Zoom(view=pin(1.4), per_axis=True),
    ab.Zoom(pin(0.2)),
    ab.Shear(x=pin(20)),
    ab.Shear(y=pin(-15)),
    ab.Shear(pin(-10), pin(25)),
    ab.Affine(ab.Zoom(pin(0.8)), turn(20), ab.Shear(x=pin(10)), ab.Shift(pin(0.125), pin(0.25))),
    ab.Affine(ab.Shift(x=pin(0.25)), turn(40), ab.Zoom(pin(1.5)), fill="edge"),
    ab.Affine(ab.Shear(x=pin(20)), ab.HorizontalFlip(p=1), turn(30), turn(90, p=0)),
    ab.Resize(30, 50),
    ab.Resize(70, 90),
    ab.Resize(17, 23, antialias=True),
    ab.Resize(24, 32, interpolation="nearest"),
    ab.Resize(80, 64, interpolation="nearest"),
    ab.Resize(20, 20, interpolation="nearest"),
    ab.Resize(30, 29, crop=True),
    ab.CenterCrop(31, 45),
    ab.RandomCrop(30, 40, x=0.3, y=1),
    ab.RandomResizedCrop(32, 40, area=0.4, aspect=1.2, x=0.9, y=0.2),
    *(ab.Pad(5, fill=fill) for fill in FILLS),
    ab.RandomHeight(pin(1.3)),
    ab.RandomWidth(pin(0.7)),
    ab.Brightness(gain=pin(1.4)),
    ab.Brightness(gain=pin(2.5)),
    ab.Brightness(offset=pin(0.2)),
    ab.Brightness(offset=pin(-0.2)),
    ab.ChannelShift(pin(0.15)),
    ab.Contrast(pin(1.5)),
    ab.Contrast(pin(0.6)),
    ab.Contrast(pin(1.5), pivot="luma"),
    ab.Saturation(pin(1.6)),
    ab.Saturation(pin(0.4)),
    ab.Saturation(pin(3), model="hsv"),
    ab.Saturation(pin(0.5), model="hsv"),
    ab.Hue(pin(41)),
    ab.Hue(pin(-130)),
    ab.Sharpness(pin(2)),
    ab.Sharpness(pin(3.7)),
    ab.Sharpness(pin(12)),
    ab.Sharpness(pin(0.2)),
    ab.Grayscale(),
    ab.Grayscale(channels=1),
    ab.Cutout(height=0.5, width=0.25, x=0.2, y=0.9),
    ab.Transpose(p=1),
    ab.Perspective(pin(0.1)),
    ab.Perspective(pin(-0.2), fill="constant"),
    ab.Elastic(pin(0.15), cells=3),
    ab.GridDistortion(pin(-0.3), cells=4),
    ab.PadTo(55, 60),
    ab.PadTo(55, 71, x=1, y=0, fill="constant"),
    ab.ResizeLongest(50),
    ab.ResizeShortest(20, antialias=True),
    ab.Letterbox(41, 41, fill="constant"),
    ab.ScaleJitter(40, 40, scale=pin(1.5), x=0.3, y=0.8),
    ab.ScaleJitter(64, 64, scale=pin(0.5), x=0.3, y=0.8, fill="edge"),
    ab.ColorJitter(contrast=pin(1.3)),
    ab.Gamma(pin(0.6)),
    ab.Invert(),
    ab.Solarize(0.61),
    ab.Posterize(3),
    ab.Equalize(),
    ab.AutoContrast(),
    ab.CLAHE(2.5, tiles=4),
    ab.GaussianBlur(2),
    ab.MotionBlur(7, degrees=pin(90)),
    ab.JpegCompression(40),
    ab.CoarseDropout(0.25, holes=3, x=0.2, y=0.9),
    ab.RandomErasing(0.2, aspect=2, x=0.7, y=0.1),
    ab.GridMask(0.31, side=0.45, degrees=pin(20), x=0.21, y=0.63),
    ab.Group(turn(20), ab.Invert(), ab.VerticalFlip(p=0)),
    ab.OneOf(turn(20), ab.Invert(), weights=(0, 1)),
    ab.SomeOf(ab.Gamma(pin(2)), ab.Invert(), count=2),
    ab.Rescale(2),
    ab.Rescale(2, offset=-1),
    ab.Normalize(mean=(2, 0.5, 1), std=(2, 1, 3)),
    ab.Normalize(mean=2, std=3),
    ab.Standardize(),
]


def pinned(example):
    """The example with each range pinned, away from its middle and from round numbers."""
    values = {}
    for name, span in spans(type(example)).items():
        if pair := getattr(example, name):
            value = pair[0] + 0.83 * (pair[1] - pair[0])
            values[name] = pin(round(value) if span.whole else value)
    return example.replace(p=1, **values)


# These draw patterns that no range pins, and are checked in test_patterns.py and tests/targets.
PATTERNS = (ab.ChannelShuffle, ab.ChannelDropout, ab.GaussianNoise, Policy, Mixing)
# An op with no case above is checked at its example.
OPS += [pinned(op) for op in RUNNABLE if not isinstance(op, PATTERNS) and type(op) not in map(type, OPS)]


def error_in_levels(spec, images, result):
    """The mean error of the worst image, in 255ths of the range that the reference spans."""
    expected = reference.run(spec, images)
    assert result.shape == expected.shape
    low, high = spec.output().value_range or (expected.min(), expected.max())
    return np.abs(result - expected).mean(axis=(1, 2, 3)).max() / (high - low) * 255


def check(spec, images, backend):
    given = images.copy()
    result = ab.build(spec, backend, seed=0)(images)
    assert result.dtype == (np.float32 if spec.normalizes else images.dtype)
    assert np.array_equal(images, given)
    # Our engines owe nothing but the rounding of the result, which two ops do in any dtype.
    rounded = result.dtype.kind == "u" or isinstance(spec.ops[-1], ab.JpegCompression | ab.CLAHE)
    engine = 0.05 + 0.5 * rounded
    assert error_in_levels(spec, images, result) <= (engine if backend in ("cpu", "graph") else 1.5)


@pytest.mark.parametrize("op", OPS, ids=repr)
def test_op_matches_the_reference(op, backend):
    check(ab.Spec([op]), PHOTOS, backend)
    check(ab.Spec([op], value_range=(0, 1)), np.float32(PHOTOS / 255), backend)


def test_whitening_matches_the_reference(backend):
    images = np.random.default_rng(0).integers(0, 256, (200, 4, 6, 3), np.uint8)
    check(ab.Spec([ab.ZCAWhiten()]).fit(images), images[:4], backend)


COLOUR = [
    turn(20, fill="constant", fill_value=0.5),
    ab.Brightness(gain=pin(1.3)),
    ab.Brightness(offset=pin(-0.1)),
    ab.Contrast(pin(1.4)),
    ab.Saturation(pin(0.5)),
    ab.Saturation(pin(1.5), model="hsv"),
    ab.Hue(pin(30)),
    ab.Sharpness(pin(0.5)),
    ab.Grayscale(),
    ab.Gamma(pin(1.5)),
    ab.Invert(),
    ab.Solarize(0.61),
    ab.Posterize(4),
    ab.AutoContrast(),
    ab.Equalize(),
    ab.GaussianBlur(2),
]


@pytest.mark.parametrize(
    ("dtype", "value_range"),
    [("float32", (0, 255)), ("float64", (-1, 1)), ("uint16", (0, 65535)), ("float16", (0, 1))],
)
def test_other_ranges_and_dtypes(dtype, value_range, backend):
    low, high = value_range
    images = (PHOTOS / 255 * (high - low) + low).astype(dtype)
    for op in COLOUR:
        check(ab.Spec([op], value_range=value_range), images, backend)


@pytest.mark.parametrize("channels", [1, 4, 9])
def test_other_channel_counts(channels, backend):
    images = np.concatenate([PHOTOS, PHOTOS[:, ::-1], 255 - PHOTOS], axis=-1)[..., :channels]
    more = [ab.Resize(20, 30), ab.Pad(2), ab.ChannelShift(pin(0.1)), ab.Standardize(), ab.Normalize(100, 50)]
    more += [ab.CLAHE(2, tiles=2), ab.JpegCompression(60), ab.Elastic(pin(0.1)), ab.Letterbox(40, 40)]
    for op in COLOUR + more:
        if channels == 1 or not op.spares_grey:
            check(ab.Spec([op]), images, backend)


CHAINS = {
    "a rotation sees only what a crop left": [ab.CenterCrop(30, 30), turn(45)],
    "a zoom out shows a rotation's fill": [turn(30, fill="constant"), ab.Zoom(pin(0.6))],
    "contrast sees the clipped gain": [ab.Brightness(gain=pin(2)), ab.Contrast(pin(0.5))],
    "brightness spares the fill that follows": [ab.Brightness(offset=pin(0.3)), turn(30, fill="constant")],
    "colour follows a rescaled range": [
        ab.Rescale(1 / 127.5, -1),
        ab.Brightness(gain=pin(1.5)),
        ab.Hue(pin(20)),
    ],
    "geometry follows a normalisation": [ab.Standardize(), turn(20, fill="constant")],
    "units change twice": [ab.Rescale(1 / 255), ab.Brightness(offset=pin(0.2)), ab.Rescale(2)],
    "a flip comes between crops": [
        ab.RandomCrop(40, 50, x=1, y=0),
        ab.HorizontalFlip(p=1),
        ab.RandomCrop(20, 20, x=0, y=1),
    ],
}


@pytest.mark.parametrize("name", CHAINS)
def test_each_op_sees_only_the_previous_output(name, backend):
    check(ab.Spec(CHAINS[name]), PHOTOS, backend)


@pytest.mark.parametrize("fill", FILLS)
def test_fills_agree_at_every_pixel(fill, backend):
    """A mean would hide a wrong rim or seam."""
    spec = ab.Spec([ab.Zoom(pin(0.4))], value_range=(0, 1), fill=fill, fill_value=0.5 * (fill == "constant"))
    images = np.float32(PHOTOS / 255)
    assert np.abs(ab.build(spec, backend)(images) - reference.run(spec, images)).max() * 255 < 1


def test_sharpness_leaves_a_flat_image_flat(backend):
    images = np.full((1, 12, 16, 3), 200, np.uint8)
    for factor in (0.3, 1.8):
        assert np.array_equal(ab.build(ab.Spec([ab.Sharpness(pin(factor))]), backend)(images), images)


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("Brightness", ab.Brightness(gain=pin(1.4))),
        ("Contrast", ab.Contrast(pin(1.4), pivot="luma")),
        ("Color", ab.Saturation(pin(1.4))),
        ("Sharpness", ab.Sharpness(pin(1.4))),
    ],
)
def test_the_reference_agrees_with_pillow(name, op):
    assert error_in_levels(ab.Spec([op]), PHOTOS, reference.pillow(name, 1.4, PHOTOS)) < 0.7


@pytest.mark.parametrize(
    ("name", "value", "op"),
    [
        ("adjust_contrast", 1.4, ab.Contrast(pin(1.4))),
        ("adjust_saturation", 1.8, ab.Saturation(pin(1.8), model="hsv")),
        ("adjust_hue", 0.25, ab.Hue(pin(90))),
    ],
)
def test_the_reference_agrees_with_tensorflow(name, value, op):
    import tensorflow as tf

    theirs = getattr(tf.image, name)(np.float32(PHOTOS / 255), value).numpy().clip(0, 1) * 255
    assert error_in_levels(ab.Spec([op]), PHOTOS, theirs) < 0.01

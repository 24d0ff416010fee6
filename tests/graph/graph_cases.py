"""Specs that reach every kernel and every path of the warp, and helpers for the graph tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import augbridge as ab
from augbridge.core.draws import Samples

FILLS = ("constant", "edge", "reflect", "mirror", "wrap")
MOVES = [ab.Rotate(180), ab.Shift(1, 1)]
ANY_SIZE = {
    **{
        f"{fill}-{interpolation}": ab.Spec(
            MOVES, fill=fill, fill_value=40 * (fill == "constant"), interpolation=interpolation
        )
        for fill in FILLS
        for interpolation in ("bilinear", "nearest")
    },
    "flips": ab.Spec([ab.HorizontalFlip(), ab.VerticalFlip(), ab.Brightness(gain=0.3), ab.VerticalFlip(p=1)]),
    "zero-pad": ab.Spec([ab.Pad(2, fill="constant"), ab.ChannelShift(0.2), ab.Pad(3), ab.Cutout((0.2, 0.6))]),
    "pad-crop": ab.Spec([ab.Pad(4), ab.RandomCrop(6, 7), ab.Rotate90(turns=1), ab.Contrast(0.5)]),
    "crop-turn": ab.Spec(
        [ab.Pad(4), ab.Sharpness(1), ab.RandomCrop(7, 8), ab.HorizontalFlip(), ab.Rotate(90)]
    ),
    "resize": ab.Spec([ab.Resize(19, 40), ab.Sharpness(1), ab.CenterCrop(10, 11), ab.HorizontalFlip()]),
    "antialias": ab.Spec([ab.Resize(7, 50, antialias=True), ab.Resize(9, 2, antialias=True)]),
    "resized-crop": ab.Spec([ab.RandomResizedCrop(12, 14), ab.VerticalFlip()]),
    "far-away": ab.Spec([ab.Affine(ab.Rotate(45), ab.Zoom(view=(5, 9)))]),
}
RGB = {
    **ab.presets.ALL,
    "hsv": ab.Spec([ab.Hue(180), ab.Saturation((0, 3), model="hsv"), ab.Grayscale(p=0.3)]),
    "grey": ab.Spec([ab.Grayscale(channels=1), ab.Standardize()]),
}


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def keys(count):
    return Samples(0, 0, np.arange(count)).keys()


def on_cpu(spec, images, **options):
    return ab.build(spec, "cpu", seed=0, dtype="float32")(images, **options)


def assert_same_pixels(spec, actual, expected):
    """Noise shows any wrong tap as tens of levels. Only a nearest tie may fall either way."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    level = np.abs(expected).max() / 255 if spec.normalizes else 1
    wrong = ~(np.abs(actual - expected) <= level)
    assert wrong.mean() <= (0.002 if spec.interpolation == "nearest" else 0)
    assert np.abs(actual - expected)[~wrong].mean() <= level / 2


def start(script, *arguments, **environment):
    """Run a script that lies beside the tests, in a new process."""
    command = [sys.executable, str(Path(__file__).with_name(script)), *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(*processes):
    try:
        for process in processes:
            output, _ = process.communicate(timeout=300)
            assert process.returncode == 0, output
    finally:
        for process in processes:
            process.kill()

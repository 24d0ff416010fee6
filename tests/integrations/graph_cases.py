"""Specs that reach every kernel and every path of the warp, and helpers for the graph tests."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import augbridge as ab
from augbridge.core.draws import Samples

# Tracing makes many small objects, and each full collection walks all of TensorFlow.
gc.set_threshold(50_000, 20, 100)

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
# Ops with a threshold come first in their spec, where both engines see the same whole levels.
OTHER_KERNELS = {
    "bends": ab.Spec(
        [ab.Perspective(0.2, p=0.7), ab.Elastic(cells=2, fill="wrap"), ab.GridDistortion(p=0.7)]
    ),
    "curves": ab.Spec([ab.Posterize((2, 7), p=0.7), ab.Solarize((0, 1)), ab.AutoContrast(), ab.Gamma(0.5)]),
    "histogram": ab.Spec([ab.Equalize(p=0.7), ab.GaussianNoise(0.1, p=0.7), ab.Cutout(fill_value="noise")]),
    "tiles": ab.Spec([ab.CLAHE((1, 40), tiles=3), ab.GridMask(degrees=40, p=0.5)]),
    "jpeg": ab.Spec([ab.JpegCompression((5, 95), p=0.8)]),
    "blurs": ab.Spec([ab.GaussianBlur((0.1, 1.5), p=0.7), ab.MotionBlur((1, 5))]),
    "blend": ab.Spec([ab.AugMix(chains=1, depth=1, p=0.8)]),
}
SEGMENTING = ab.Spec(
    [ab.RandomCrop(24, 30), ab.HorizontalFlip(), ab.Rotate(40, fill="constant"), ab.Brightness(gain=0.2)],
    mask_fill={"classes": -1},
    min_visibility=0.3,
    keypoint_pairs=[(0, 1)],
)
MIXING = ab.Spec([ab.CutMix(classes=6, p=0.8)], box_format="xywh")


def scene(count=6, height=29, width=37):
    """A batch with a target of every kind. The last box of each image is padding."""
    random = np.random.default_rng(1)
    corners = random.uniform(0, 9, (count, 3, 2))
    boxes = np.concatenate([corners, corners + random.uniform(9, 15, corners.shape)], -1)
    return {
        "images": noise(count, height, width, 3),
        "masks": {
            "classes": random.integers(2047, 2052, (count, height, width), np.int32),
            "depth": random.random((count, height, width, 2), np.float32),
        },
        "boxes": np.float32(boxes * [[1], [1], [0]]),
        "box_labels": np.arange(count * 3, dtype=np.int32).reshape(count, 3),
        "keypoints": np.float32(random.uniform(0, 20, (count, 2, 2))),
        "labels": np.arange(count, dtype=np.int32) % 6,
    }


def assert_same_scene(actual, expected, to_numpy=np.asarray):
    assert actual.keys() == expected.keys()
    for role, wanted in expected.items():
        if role == "masks":
            for name, mask in wanted.items():
                found = to_numpy(actual[role][name])
                assert (found.shape, found.dtype) == (mask.shape, mask.dtype)
                assert (found != mask).mean() < 0.002
        elif role == "images":
            assert np.abs(to_numpy(actual[role]) - np.float32(wanted)).max() <= 1
        else:
            np.testing.assert_allclose(to_numpy(actual[role]), wanted, atol=2e-3, err_msg=role)


def assert_within_a_level(actual, expected, level=1.0):
    """On average in each image, and with few values far off: a level can tip either way."""
    assert np.shape(actual) == expected.shape
    error = np.abs(np.asarray(actual) - expected) / level
    assert error.mean((1, 2, 3)).max() <= 1
    assert (error > 20).mean() <= 0.005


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
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    # Machine code that is quick to make saves a third of the time. TensorFlow's tests run the optimised kind.
    settings = {"PYTHONPATH": path, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        command,
        env=os.environ | settings | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(*processes):
    try:
        for process in processes:
            output, _ = process.communicate(timeout=300)
            assert process.returncode == 0, output
    finally:
        for process in processes:
            process.kill()

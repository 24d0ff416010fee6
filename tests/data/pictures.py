"""Image files and small checks that the tests of the flows share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import augbridge as ab

CLASSES = {"10": 5, "Zebra": 8, "ant": 10}
PLAIN = ab.Spec([])
RANDOM = ab.Spec([ab.Rotate(40), ab.Brightness(gain=0.3)])


def photo(seed, height=48, width=64, grain=20):
    """Smooth colour with grain, so that both a shift and a wrong filter show."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(30, 226, (5, 6, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return (smooth + random.normal(0, grain, smooth.shape)).clip(0, 255).astype(np.uint8)


def save(pixels, path, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path, **options)
    return path


def error(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - second).mean()


def epoch(flow):
    """The rest of the flow's epoch, with each part of its batches joined up."""
    batches = [batch if isinstance(batch, tuple) else (batch,) for batch in flow.one_epoch()]
    return [np.concatenate(part) for part in zip(*batches, strict=True)]


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def run_python(*arguments, **environment):
    path = os.pathsep.join(
        filter(None, [*map(str, Path(__file__).parents[:2]), os.environ.get("PYTHONPATH")])
    )
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

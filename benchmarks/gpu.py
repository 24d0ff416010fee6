"""The graph engine against stock Keras layers, torchvision v2 and Kornia, on the device that Keras uses.

KERAS_BACKEND=jax python benchmarks/gpu.py [PHOTO_FOLDER] [--batch 256] [--size 224] [--seconds 2]

It needs Keras with JAX or torch. torchvision and Kornia join where they are installed. Every rival starts
from uint8 images that are already on the device, draws for each image, and ends with float32 there.
"""

import argparse
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# JAX would take three quarters of the GPU's memory from the rivals on torch.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import keras
import numpy as np
from timing import load_photos, rates

import augbridge as ab
from augbridge.comparing.specimens import PHOTOS

Rival = Callable[[], Any]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TARGETS = {"Keras layers": 5, "torchvision": 2, "Kornia": 2}


def specs(size: int) -> dict[str, ab.Spec]:
    imagenet = ab.presets.imagenet
    resized = imagenet.with_ops([ab.RandomResizedCrop(size, size), *imagenet.ops[1:]])
    return {"caltech": ab.presets.caltech, "heavy": ab.presets.heavy, "imagenet": resized}


def stock_layers(name: str) -> Any:
    layers, edge = keras.layers, {"fill_mode": "nearest"}
    colour = [
        layers.RandomBrightness(0.3),
        layers.RandomContrast((0.3, 0.3)),
        layers.RandomColorDegeneration(0.3),
    ]
    steps = {
        "caltech": [
            layers.RandomRotation(30 / 360, **edge),
            layers.RandomTranslation(0.1, 0.1, **edge),
            layers.RandomShear(x_factor=0.0035, **edge),
            layers.RandomZoom(0.2, 0.2, **edge),
        ],
        "heavy": [
            layers.RandomZoom(0.2),
            layers.RandomRotation(30 / 360),
            layers.RandomTranslation(0.1, 0.1),
            *colour,
            layers.RandomHue(0.1),
            layers.RandomErasing((0.5, 0.5), fill_value=0.0),
        ],
        # Keras has no resized crop, and a zoom is the same amount of work.
        "imagenet": [layers.RandomZoom((-0.7, 0), (-0.7, 0)), *colour],
    }
    return layers.Pipeline([layers.RandomFlip("horizontal"), *steps[name], layers.Rescaling(1 / 255)])


def torchvision(name: str, size: int) -> Callable[[Any], Any]:
    """Its transforms draw once a call, so the random ones go image by image."""
    import torch
    from torchvision.transforms import v2

    affine = v2.RandomAffine(30, (0.1, 0.1), (0.8, 1.2), interpolation=v2.InterpolationMode.BILINEAR)
    steps = {
        "caltech": [affine],
        "heavy": [affine, v2.ColorJitter(0.3, 0.3, 0.3, 0.05), v2.RandomErasing(0.5, (0.01, 0.09))],
        "imagenet": [v2.RandomResizedCrop(size, antialias=False), v2.ColorJitter(0.4, 0.4, 0.4)],
    }
    each = v2.Compose([v2.RandomHorizontalFlip(), *steps[name]])
    to_unit = v2.ToDtype(torch.float32, scale=True)
    units = to_unit if name == "caltech" else v2.Compose([to_unit, v2.Normalize(MEAN, STD)])
    return lambda images: units(torch.stack([each(image) for image in images]))


def kornia(name: str, size: int) -> Callable[[Any], Any]:
    import torch
    from kornia import augmentation as K

    def affine(fill: str) -> Any:
        return K.RandomAffine(30, (0.1, 0.1), (0.8, 1.2), padding_mode=fill, p=1)

    units = K.Normalize(MEAN, STD)
    steps = {
        "caltech": [affine("border")],
        "heavy": [
            affine("reflection"),
            K.ColorJitter(0.3, 0.3, 0.3, 0.05),
            K.RandomErasing((0.01, 0.09)),
            units,
        ],
        "imagenet": [
            K.RandomResizedCrop((size, size), cropping_mode="resample"),
            K.ColorJitter(0.4, 0.4, 0.4),
            units,
        ],
    }
    stack = torch.nn.Sequential(K.RandomHorizontalFlip(), *steps[name])
    return lambda images: stack(images / 255)


def on_jax(layer: Any, images: np.ndarray) -> Rival:
    """Compiled, with the layer's random state carried from call to call, as in `fit`."""
    import jax

    batch = jax.device_put(images)
    layer(batch[:1], training=True)
    step = jax.jit(lambda state, x: layer.stateless_call([], state, x, training=True))
    state = [variable.value for variable in layer.non_trainable_variables]

    def run() -> Any:
        result, state[:] = step(state, batch)
        return result.block_until_ready()

    return run


def on_torch(function: Callable[[Any], Any], images: np.ndarray) -> Rival:
    import torch

    batch = torch.from_numpy(images).to(torch_device())

    @torch.no_grad()
    def run() -> Any:
        result = function(batch)
        if batch.is_cuda:
            torch.cuda.synchronize()
        return result

    return run


def torch_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def keras_device() -> str:
    if keras.backend.backend() == "jax":
        import jax

        return jax.devices()[0].device_kind
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"


def rivals(name: str, images: np.ndarray) -> dict[str, Rival]:
    size = images.shape[1]
    layers = {"ours": ab.as_layer(specs(size)[name], seed=0), "Keras layers": stock_layers(name)}
    on_keras = on_jax if keras.backend.backend() == "jax" else on_torch
    found = {peer: on_keras(layer, images) for peer, layer in layers.items()}
    for peer, make in {"torchvision": torchvision, "Kornia": kornia}.items():
        if not find_spec(make.__name__):
            continue
        if (torch_device() == "cpu") != (keras_device() == "cpu"):
            raise SystemExit(
                f"Only one of JAX and torch finds the GPU, so {peer} would run on another device."
            )
        found[peer] = on_torch(make(name, size), images.transpose(0, 3, 1, 2).copy())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "folder", type=Path, nargs="?", default=PHOTOS, help="JPEG or PNG photos, at any depth"
    )
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--seconds", type=float, default=2, help="for each rival in each row")
    options = parser.parse_args()
    if keras.backend.backend() not in ("jax", "torch"):
        raise SystemExit("Set KERAS_BACKEND to jax or torch.")
    images = load_photos(options.folder, options.batch, options.size, options.size)
    framework = f"Keras {keras.__version__} on {keras.backend.backend()}"
    print(f"{framework}, {keras_device()}, batches of {images.shape}\n")
    print("| Preset | Images/s | Peer | Peer's images/s | Ratio | Target on a GPU |\n" + "|---" * 6 + "|")
    for name in specs(options.size):
        theirs = rates(rivals(name, images), options.seconds)
        ours = theirs.pop("ours")
        for peer, rate in theirs.items():
            figures = f"{ours:,.0f} | {peer} | {rate:,.0f} | {ours / rate:.1f}x"
            print(f"| {name} | {figures} | {TARGETS[peer]}x |", flush=True)


if __name__ == "__main__":
    main()

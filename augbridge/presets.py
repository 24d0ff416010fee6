"""Pipelines from well-known tutorials. Each takes 0..255 images and gives float32.

`spec.replace(...)` changes a setting, and `spec.with_ops([...])` the ops.
"""

from augbridge import ops
from augbridge.spec import Spec

_TO_UNIT = ops.Rescale(1 / 255)
_IMAGENET_UNITS = ops.Normalize(mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375))

caltech = Spec(
    [
        ops.Affine(ops.Rotate(30), ops.Shift(0.1, 0.1), ops.Shear(x=0.2), ops.Zoom(view=0.2, per_axis=True)),
        ops.HorizontalFlip(),
        _TO_UNIT,
    ],
    fill="edge",
)
"""The classic ImageDataGenerator recipe."""

monkeys = Spec([ops.HorizontalFlip(), ops.VerticalFlip(), ops.Rotate(36), ops.Zoom(view=0.2), _TO_UNIT])
"""Keras layers inside the model."""

mnist = Spec([ops.Pad(3), ops.RandomCrop(28, 28), ops.Brightness(offset=0.5), _TO_UNIT], fill="constant")
"""A tf.image recipe for 28x28 digits."""

stateless = Spec(
    [
        ops.Rotate(15, p=0.5),
        ops.Shift(0.1, 0.1, p=0.5),
        ops.Shear(x=10, p=0.3),
        ops.HorizontalFlip(),
        ops.Contrast(0.3, p=0.5),
        ops.Brightness(offset=0.15, p=0.5),
        ops.Sharpness((0.5, 2), p=0.3),
        ops.Hue(18, p=0.3),
        ops.Saturation(0.3, model="hsv", p=0.5),
        ops.Cutout((0.1, 0.3), p=0.3),
        _TO_UNIT,
    ]
)
"""Ten ops, each with its own probability and magnitude."""

heavy = Spec(
    [
        ops.HorizontalFlip(),
        ops.Affine(ops.Zoom(scale=0.2), ops.Rotate(30), ops.Shift(0.1, 0.1)),
        ops.Brightness(gain=0.3),
        ops.Contrast(0.3, pivot="luma"),
        ops.Saturation(0.3),
        ops.Hue(18),
        ops.Cutout((0.1, 0.3), p=0.5),
        _IMAGENET_UNITS,
    ]
)
"""A strong Albumentations pipeline."""

imagenet = Spec(
    [
        ops.RandomResizedCrop(224, 224),
        ops.HorizontalFlip(),
        ops.Brightness(gain=0.4),
        ops.Contrast(0.4, pivot="luma"),
        ops.Saturation(0.4),
        _IMAGENET_UNITS,
    ]
)
"""The usual ImageNet training recipe."""

ALL = {name: value for name, value in list(globals().items()) if isinstance(value, Spec)}
"""The presets by name."""

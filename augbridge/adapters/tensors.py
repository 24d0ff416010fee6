"""Checks on tensors of images, shared by the layer and by tf.data."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.errors import DataError
from augbridge.core.libraries import require
from augbridge.core.ranges import Pair
from augbridge.spec import Spec

Shape: TypeAlias = tuple[int | None, ...]


def known_shape(images: Array) -> Shape:
    """The shape of a tensor or its description, with None for each size not yet known."""
    if getattr(images.shape, "rank", 0) is None:
        raise DataError(
            "The number of axes of the images is not known, as after tf.io.decode_image. Pass it "
            "channels=3 and expand_animations=False, or call tf.ensure_shape(image, (None, None, 3))."
        )
    return tuple(images.shape)


def check_dtype(name: str, also: Sequence[str] = ()) -> None:
    if name not in (*pixels.DTYPES, *also):
        raise DataError(
            f"Images must be uint8, uint16 or float, but these are {name}. Decode them, or cast to float32."
        )


def output_shape(spec: Spec, shape: Shape) -> Shape:
    """What is known of the result's shape. Raises if the spec cannot take such images."""
    pixels.check_shape(shape)
    if len(shape) == 2:
        return spec.output(shape[0], shape[1], 1).size
    after = spec.output(*shape[-3:])
    return *shape[:-3], *after.size, after.channels


def check_channels_known(shape: Shape) -> None:
    if len(shape) > 2 and shape[-1] is None:
        raise DataError(
            f"The graph backend needs the number of channels, and these images have shape {shape}. "
            "Decode them with channels=3, or call tf.ensure_shape(image, (None, None, 3))."
        )


def as_batch(images: Array) -> Array:
    """`images` as (N, H, W, C). `pixels.like_input` undoes it."""
    rank = len(images.shape)
    return images[None, :, :, None] if rank == 2 else images[None] if rank == 3 else images


def assert_values(batch: Array, value_range: Pair, checked: Array) -> Array:
    """`pixels.check_values` inside a TensorFlow graph. It reads no pixels once `checked` is true."""
    tf = require("tensorflow")
    dtype = np.dtype(batch.dtype.name if batch.dtype.is_integer else "float32")

    def check() -> Array:
        least, most, first = (
            tf.cast(x, "float32") for x in (tf.reduce_min(batch), tf.reduce_max(batch), batch[:1])
        )
        one_faint_frame = (tf.shape(batch)[0] == 1) & tf.reduce_all((first == 0) | (first == 1))
        dark = ((least >= 0) & (most <= 0)) | one_faint_frame
        wrong = pixels.contradicts(least, most, dtype, value_range) | ~tf.math.is_finite(most - least)
        message = (
            f"The spec has value_range=({value_range[0]:g}, {value_range[1]:g}), but these "
            f"{batch.dtype.name} images do not. Declare their range, as in Spec(..., value_range=(0, 1)), "
            "or convert the images. Their least and greatest values:"
        )
        with tf.control_dependencies([tf.debugging.Assert(dark | ~wrong, [message, least, most])]):
            return ~dark & (most > least)

    return tf.cond(checked, lambda: tf.constant(True), check)

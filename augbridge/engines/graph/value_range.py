"""`pixels.check_values` inside a TensorFlow graph."""

import numpy as np

from augbridge.core import pixels
from augbridge.core.arrays import Array
from augbridge.core.optional import require
from augbridge.core.ranges import Pair


def assert_values(batch: Array, value_range: Pair, checked: Array) -> Array:
    """Whether the range is now known to be right. It reads no pixels once `checked` is true."""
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

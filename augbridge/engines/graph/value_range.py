"""The rules of `RangeCheck` on tensors, without reading them on the host."""

import numpy as np

from augbridge.core.arrays import Array
from augbridge.core.value_range import RangeCheck, Survey, rows_to_read
from augbridge.engines.graph.namespaces import TensorNamespace, tensorflow_namespace


def dtype_of(xp: TensorNamespace, images: Array) -> np.dtype:
    """The NumPy dtype whose rules hold for a tensor."""
    name = xp.dtype(images)
    return np.dtype(name if "int" in name else "float32")


def judge(xp: TensorNamespace, check: RangeCheck, images: Array, confirmed: Array) -> tuple[Array, Array]:
    """Whether an (N, H, W, C) batch is wrong, and whether the range is confirmed after it."""
    dtype = dtype_of(xp, images)

    def whole() -> tuple[Array, Array]:
        survey = _survey(xp, images)
        wrong = check.is_wrong(survey, dtype, confirmed) & (survey.images > 0)
        return wrong, confirmed | check.confirms(survey.least, survey.most, dtype)

    # An accelerator reads a whole batch in no time, but must wait for the host to take a branch.
    if xp.has_accelerator() and not xp.in_plain_graph():
        return whole()
    # A side that is unknown while tracing is taken for that of a usual photo.
    count, *shape = (side or usual for side, usual in zip(images.shape, (32, 224, 224, 3), strict=True))
    rows = rows_to_read(count, shape, dtype, confirmed=True)
    least, most, _, _ = _survey(xp, images[:, rows])
    passes = confirmed & check.confirms(least, most, dtype)
    return xp.ops.cond(passes, lambda: (~passes, passes), whole)


def assert_values(check: RangeCheck, key: str, images: Array, confirmed: Array) -> Array:
    """Raise from a TensorFlow graph that XLA does not compile. Gives whether the range is now confirmed."""
    xp = tensorflow_namespace()
    tf = xp.ops
    if check.always_fits(dtype_of(xp, images)):
        return confirmed
    wrong, confirmed = judge(xp, check, images, confirmed)
    message = check.complaint(key, f"these {images.dtype.name} images do not") + " Their extremes:"

    def refuse() -> Array:
        with tf.control_dependencies([tf.debugging.Assert(~wrong, [message, *_survey(xp, images)[:2]])]):
            return tf.identity(confirmed)

    return tf.cond(wrong, refuse, lambda: confirmed)


def _survey(xp: TensorNamespace, images: Array) -> Survey:
    count, height, width, channels = xp.shape(images)
    if any(isinstance(side, int) and not side for side in (count, height)):
        return Survey(*[xp.floats(0.0)] * 4)
    values = xp.floats(xp.reshape(images, (count, height * width * channels)))
    # XLA's minimum and maximum may skip NaN, so it is made infinite first.
    most = xp.most(xp.most(xp.where(values == values, values, np.inf), 1), 0)
    shaded = xp.most(xp.floats((values != 0) & (values != 1)), 1)
    return Survey(xp.least(xp.least(values, 1), 0), most, xp.floats(count), xp.sum(shaded, 0))

"""Primitives that undo others. They take one sample's numbers, as plain floats."""

import numpy as np

from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Homography, Primitive, Warp


def inverse(primitive: Warp | Homography, size: tuple[int, int]) -> list[Primitive]:
    """What takes a result back onto the source, which had `size`. All that was cut off becomes 0."""
    interpolation = primitive.sampling.interpolation
    if isinstance(primitive, Homography):
        *matrix, wx, wy = _inverted(primitive.matrix, primitive.wx, primitive.wy)
        return [
            Homography(Matrix(*matrix), wx, wy, Sampling("constant", 0.0, interpolation), on=primitive.on)
        ]
    left, top, width, height = primitive.window or (0.0, 0.0, size[1], size[0])
    # A warp that stays inside shows all of its window, so its inverse needs no fill either.
    back = Warp(
        Matrix(*_inverted(primitive.matrix)[:6]),
        (int(height), int(width)),
        Sampling("edge" if primitive.stays_inside else "constant", 0.0, interpolation),
        whole_pixels=primitive.whole_pixels,
        stays_inside=primitive.stays_inside,
    )
    if not primitive.window:
        return [back]
    return [
        back,
        Warp(Matrix(x0=-left, y0=-top), size, Sampling("constant", 0.0, "nearest"), whole_pixels=True),
    ]


def _inverted(matrix: Matrix, wx: float = 0.0, wy: float = 0.0) -> list[float]:
    entries = np.linalg.inv(np.reshape([*matrix, wx, wy, 1.0], (3, 3))).ravel()
    return (entries[:8] / entries[8]).tolist()

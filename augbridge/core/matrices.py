"""Affine maps whose entries are constants or one number a sample.

Coordinates are (x, y) with y down, and pixel i covers [i, i + 1].
"""

from typing import NamedTuple

from augbridge.core.arrays import Value, is_constant


class Matrix(NamedTuple):
    """Maps (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0). The default is the identity."""

    xx: Value = 1.0
    xy: Value = 0.0
    x0: Value = 0.0
    yx: Value = 0.0
    yy: Value = 1.0
    y0: Value = 0.0

    def direction(self, x: Value, y: Value) -> tuple[Value, Value]:
        return _sum(_times(self.xx, x), _times(self.xy, y)), _sum(_times(self.yx, x), _times(self.yy, y))

    def point(self, x: Value, y: Value) -> tuple[Value, Value]:
        x, y = self.direction(x, y)
        return _sum(x, self.x0), _sum(y, self.y0)

    def __matmul__(self, first: "Matrix") -> "Matrix":
        xx, yx = self.direction(first.xx, first.yx)
        xy, yy = self.direction(first.xy, first.yy)
        x0, y0 = self.point(first.x0, first.y0)
        return Matrix(xx, xy, x0, yx, yy, y0)

    def about(self, x: Value, y: Value) -> "Matrix":
        """The same map with (x, y) as its origin."""
        return Matrix(x0=x, y0=y) @ self @ Matrix(x0=-x, y0=-y)

    def between_indices(self) -> "Matrix":
        """The same map for libraries that put a pixel's centre at its index."""
        return self.about(-0.5, -0.5)

    @property
    def is_axis_aligned(self) -> bool:
        """Whether x depends on x alone and y on y alone, whatever is drawn."""
        return _is(self.xy, 0) and _is(self.yx, 0)


def _is(value: Value, constant: float) -> bool:
    return is_constant(value) and value == constant


# Folding zeros and ones saves array calls, and keeps the zeros that engines look for.
def _times(a: Value, b: Value) -> Value:
    if _is(a, 0) or _is(b, 0):
        return 0.0
    return b if _is(a, 1) else a if _is(b, 1) else a * b


def _sum(a: Value, b: Value) -> Value:
    return b if _is(a, 0) else a if _is(b, 0) else a + b

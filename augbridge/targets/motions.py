"""Where a primitive takes a point. Primitives say where each point comes from, so this inverts them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from augbridge.core.arrays import Array, Namespace, Size, Value
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Box, Displace, Homography, Warp, choose
from augbridge.targets.outlines import HalfPlane, PointMap, sides

_INVERSION_STEPS = 12


class Motion(NamedTuple):
    """Its functions take coordinates with three axes, the first of which is the batch."""

    before: list[HalfPlane]
    """What is seen of the source."""
    move: PointMap
    size: tuple[Size, Size]
    mirrors: Value = 0.0
    """Above 0 where left and right change places."""
    bends: bool = False


def motion_of(
    xp: Namespace, primitive: Warp | Homography | Displace, size: tuple[Size, Size], count: Size
) -> Motion:
    if isinstance(primitive, Warp):
        return of_warp(xp, primitive.matrix, primitive.window, primitive.size)
    if isinstance(primitive, Homography):
        return _of_homography(xp, primitive, size)
    return _of_displacement(xp, primitive, size, count)


def _spread(xp: Namespace, values: Any) -> list[Value]:
    return [xp.per_sample(value, 3) for value in values]


def of_warp(xp: Namespace, matrix: Sequence[Value], window: Box | None, size: tuple[Size, Size]) -> Motion:
    xx, xy, x0, yx, yy, y0 = _spread(xp, matrix)
    left, top = _spread(xp, window[:2]) if window else (0.0, 0.0)
    determinant = xx * yy - xy * yx

    def move(x: Array, y: Array) -> tuple[Array, Array]:
        x, y = x - (left + x0), y - (top + y0)
        return (yy * x - xy * y) / determinant, (xx * y - yx * x) / determinant

    return Motion(sides(xp, window) if window else [], move, size, -determinant)


def _of_homography(xp: Namespace, bend: Homography, size: tuple[Size, Size]) -> Motion:
    on = xp.floats(bend.on) > 0.0
    a, b, c, d, e, f, g, h = _spread(
        xp, choose(xp, on, (*bend.matrix, bend.wx, bend.wy), (*Matrix(), 0.0, 0.0))
    )
    # The rows of the adjugate give the output's x, y and their divisor.
    across = e - f * h, c * h - b, b * f - c * e
    down = f * g - d, a - c * g, c * d - a * f
    divisor = d * h - e * g, b * g - a * h, a * e - b * d

    def move(x: Array, y: Array) -> tuple[Array, Array]:
        u, v, w = (row[0] * x + row[1] * y + row[2] for row in (across, down, divisor))
        return u / xp.maximum(w, 1e-6), v / xp.maximum(w, 1e-6)

    # Points near the horizon fly off, so the outline stops short of it.
    return Motion([(divisor[0], divisor[1], divisor[2] - 1e-3)], move, size)


def _of_displacement(xp: Namespace, field: Displace, size: tuple[Size, Size], count: Size) -> Motion:
    rows, columns = len(field.dx), len(field.dx[0])

    def table(nodes: tuple[tuple[Value, ...], ...]) -> Array:
        values = [xp.broadcast_to(xp.floats(value), (count,)) for row in nodes for value in row]
        return xp.reshape(xp.stack(values) * xp.per_sample(field.on, 2), (-1,))

    def cell(position: Array, side: Size, nodes: int) -> tuple[Array, Array]:
        position = xp.clip(position * ((nodes - 1) / xp.per_sample(xp.length(side), 3)), 0.0, nodes - 1.0)
        first = xp.minimum(xp.floor(position), nodes - 2.0)
        t = position - first
        return xp.ints(first), t * t * (3.0 - 2.0 * t) if field.smooth else t

    tables, start = (table(field.dx), table(field.dy)), xp.arange(count)[:, None, None] * (rows * columns)

    def shifts(x: Array, y: Array) -> list[Array]:
        (column, s), (row, t) = cell(x, size[1], columns), cell(y, size[0], rows)
        node = start + row * columns + column
        corners = [
            [xp.take(values, node + step) for step in (0, 1, columns, columns + 1)] for values in tables
        ]
        return [(a + (b - a) * s) * (1.0 - t) + (c + (d - c) * s) * t for a, b, c, d in corners]

    def move(x: Array, y: Array) -> tuple[Array, Array]:
        # The shifts change more slowly than the points do, so this converges.
        new_x, new_y = x, y
        for _ in range(_INVERSION_STEPS):
            dx, dy = shifts(new_x, new_y)
            new_x, new_y = new_x + (x - dx - new_x) * 0.8, new_y + (y - dy - new_y) * 0.8
        return new_x, new_y

    return Motion([], move, size, bends=True)

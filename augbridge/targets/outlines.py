"""Boxes as outlines, which stay tight through any number of warps and cuts.

An enclosing box would grow with each rotation, and stay too large where a corner leaves the frame.
"""

from collections.abc import Callable
from typing import TypeAlias

from augbridge.core.arrays import Array, Namespace, Value
from augbridge.core.primitives import Box

HalfPlane: TypeAlias = tuple[Value, Value, Value]
"""The points where a * x + b * y + c >= 0. Each value broadcasts to (N, K, 1)."""
PointMap: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
_FAR = 1e30


def outline(xp: Namespace, left: Array, top: Array, right: Array, bottom: Array) -> Array:
    x, y = xp.stack([left, right, right, left, left]), xp.stack([top, top, bottom, bottom, top])
    return xp.stack([x[..., :-1], y[..., :-1], x[..., 1:], y[..., 1:]])


def extent(xp: Namespace, edges: Array) -> tuple[Array, Array, Array, Array]:
    """Left, top, right and bottom, each (N, K)."""
    x0, y0, x1, y1 = _ends(edges)
    least = xp.least(xp.minimum(x0, x1), -1), xp.least(xp.minimum(y0, y1), -1)
    return *least, xp.most(xp.maximum(x0, x1), -1), xp.most(xp.maximum(y0, y1), -1)


def area(xp: Namespace, edges: Array) -> Array:
    left, top, right, bottom = extent(xp, edges)
    return (right - left) * (bottom - top)


def moved(xp: Namespace, edges: Array, point_map: PointMap) -> Array:
    count, boxes, segments, _ = xp.shape(edges)
    ends = xp.reshape(edges, (count, boxes, 2 * segments, 2))
    return xp.reshape(xp.stack(point_map(ends[..., 0], ends[..., 1])), (count, boxes, segments, 4))


def divided(xp: Namespace, edges: Array, pieces: int) -> Array:
    """Each segment in pieces, so that it can bend."""
    start, end = edges[..., :2], edges[..., 2:]
    points = [start * (1 - i / pieces) + end * (i / pieces) for i in range(pieces + 1)]
    return xp.concatenate([xp.concatenate(points[i : i + 2], -1) for i in range(pieces)], 2)


def sides(xp: Namespace, box: Box) -> list[HalfPlane]:
    x, y, width, height = (xp.per_sample(value, 3) for value in box)
    return [(1.0, 0.0, -x), (-1.0, 0.0, x + width), (0.0, 1.0, -y), (0.0, -1.0, y + height)]


def cut(xp: Namespace, edges: Array, half_plane: HalfPlane) -> Array:
    """The part of each outline in the half-plane, closed by one more segment along its border.

    Shapes stay fixed: a segment that is cut away shrinks to a point of what remains.
    """
    (a, b, c), (x0, y0, x1, y1) = half_plane, _ends(edges)
    depth0, depth1 = a * x0 + b * y0 + c, a * x1 + b * y1 + c
    in0, in1 = depth0 >= 0.0, depth1 >= 0.0
    crosses = (in0 & ~in1) | (in1 & ~in0)
    share = depth0 / xp.where(crosses, depth0 - depth1, 1.0)
    x, y = x0 + (x1 - x0) * share, y0 + (y1 - y0) * share
    along, any_crosses = a * y - b * x, xp.most(xp.floats(crosses), -1)[..., None] > 0.0

    def chord_end(order: Array) -> tuple[Array, Array]:
        order = xp.where(crosses, order, -_FAR)
        last = order >= xp.most(order, -1)[..., None]
        end_x, end_y = (xp.most(xp.where(last, value, -_FAR), -1)[..., None] for value in (x, y))
        return xp.where(any_crosses, end_x, x0[..., :1]), xp.where(any_crosses, end_y, y0[..., :1])

    first, second = chord_end(along), chord_end(-along)
    x, y = xp.where(crosses, x, first[0]), xp.where(crosses, y, first[1])
    kept = [xp.where(in0, x0, x), xp.where(in0, y0, y), xp.where(in1, x1, x), xp.where(in1, y1, y)]
    return xp.concatenate([xp.stack(kept), xp.stack([*first, *second])], 2)


def clipped(xp: Namespace, corners: list[Array], share: Array, box: Box) -> tuple[list[Array], Array]:
    """The part of each upright rectangle inside `box`, and what remains of `share`. Corners are (N, K, 1)."""
    limits = (box.x, box.x + box.width), (box.y, box.y + box.height)
    kept = [xp.clip(side, *limits[at % 2]) for at, side in enumerate(corners)]
    before, after = (
        ((right - left) * (bottom - top))[..., 0] for left, top, right, bottom in (corners, kept)
    )
    return kept, share * (after / xp.maximum(before, 1e-12))


def within(xp: Namespace, edges: Array, share: Array, *half_planes: Value) -> tuple[Array, Array]:
    """Each outline in all of the half-planes, whose values follow each other, and what remains of `share`."""
    kept = edges
    for first in range(0, len(half_planes), 3):
        kept = cut(xp, kept, (half_planes[first], half_planes[first + 1], half_planes[first + 2]))
    return kept, share * (area(xp, kept) / xp.maximum(area(xp, edges), 1e-12))


def without(
    xp: Namespace, edges: Array, x: Value, y: Value, width: Value, height: Value
) -> tuple[Array, Array]:
    """Each outline once a box hides part of it, and the share of its extent that stays in sight.

    An outline shrinks only where the box lies right across one of its ends.
    """
    left, top, right, bottom = (side[..., None] for side in extent(xp, edges))
    across = xp.maximum(xp.minimum(right, x + width) - xp.maximum(left, x), 0.0)
    down = xp.maximum(xp.minimum(bottom, y + height) - xp.maximum(top, y), 0.0)
    share = 1.0 - across * down / xp.maximum((right - left) * (bottom - top), 1e-12)
    hides_left, hides_right, hides_top, hides_bottom = (
        x <= left,
        x + width >= right,
        y <= top,
        y + height >= bottom,
    )
    tall, wide = hides_top & hides_bottom, hides_left & hides_right
    for hides, (a, b, c) in (
        (tall & hides_left, (1.0, 0.0, -x - width)),
        (tall & hides_right, (-1.0, 0.0, x)),
        (wide & hides_top, (0.0, 1.0, -y - height)),
        (wide & hides_bottom, (0.0, -1.0, y)),
    ):
        edges = cut(xp, edges, (a, b, xp.where(hides, c, _FAR)))
    return edges, share[..., 0]


def _ends(edges: Array) -> tuple[Array, Array, Array, Array]:
    return edges[..., 0], edges[..., 1], edges[..., 2], edges[..., 3]

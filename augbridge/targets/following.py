"""Takes boxes, keypoints and labels through the primitives that their images go through."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import add

from augbridge.core.arrays import Array, Namespace, Size, Value
from augbridge.core.batch import PICTURE_KINDS, Targets, kind_of
from augbridge.core.primitives import Box, Mix, Moving, Patch, Primitive, Warp, size_after, whole_image
from augbridge.engines.mixing import inside, partners
from augbridge.targets import outlines
from augbridge.targets.motions import Motion, motion_of, of_warp

_PIECES = 24
# Keypoints on the frame's edge stay visible, whatever the rounding.
_SLACK = 1e-3


@dataclass(frozen=True)
class Follower:
    xp: Namespace
    keypoint_pairs: Sequence[tuple[int, int]] = ()

    def follow(self, targets: Targets, primitives: Sequence[Primitive], size: tuple[Size, Size]) -> Targets:
        """The targets that are no pictures, after the primitives. `size` is that of the images before."""
        targets = {key: value for key, value in targets.items() if kind_of(key) not in PICTURE_KINDS}
        for primitive in primitives if targets else ():
            if isinstance(primitive, Moving):
                targets, size = self._move(targets, primitive, size), size_after([primitive], size)
            elif isinstance(primitive, Mix):
                targets = self._mix(targets, primitive, size)
        return targets

    def _move(self, targets: Targets, primitive: Moving, size: tuple[Size, Size]) -> Targets:
        moved = dict(targets)
        if "edges" in targets:
            moved["edges"], moved["share"] = self._move_boxes(targets, primitive, size)
        if "points" in targets:
            count = self.xp.shape(targets["visible"])[0]
            moved |= self._move_points(targets, motion_of(self.xp, primitive, size, count))
        return moved

    def _move_boxes(self, targets: Targets, primitive: Moving, size: tuple[Size, Size]) -> tuple[Array, ...]:
        xp, edges, share = self.xp, targets["edges"], targets["share"]
        if not isinstance(primitive, Warp):
            return _outlines_moved(xp, edges, share, motion_of(xp, primitive, size, xp.shape(share)[0]))
        # An outline of four segments has met no cut or turn yet, so it is an upright rectangle.
        is_upright = edges.shape[2] == 4 and (primitive.whole_pixels or primitive.matrix.is_axis_aligned)
        values = *map(xp.length, primitive.size), *primitive.matrix, *(primitive.window or ())
        return xp.box_by_box(_rectangles_warped if is_upright else _outlines_warped, edges, share, *values)

    def _cut(self, targets: Targets, half_planes: list[outlines.HalfPlane]) -> Targets:
        edges, share = _within(self.xp, targets["edges"], targets["share"], half_planes)
        return {"edges": edges, "share": share}

    def _move_points(self, targets: Targets, motion: Motion) -> Targets:
        xp, points, visible = self.xp, targets["points"], targets["visible"]
        x, y = points[..., 0], points[..., 1]
        visible = _hide_outside(xp, visible, x, y, motion.before)
        x, y = motion.move(x, y)
        visible = _hide_outside(xp, visible, x, y, outlines.sides(xp, whole_image(xp, motion.size)))
        moved = {"points": xp.stack([x, y]), "visible": visible}
        if not self.keypoint_pairs or points.shape[2] == 0:
            return moved
        order, mirrors = self._mirrored_order(xp.shape(points)[2]), xp.floats(motion.mirrors) > 0.0
        moved |= {"point_rows": targets["point_rows"]} if "point_rows" in targets else {}
        return {
            key: xp.select(
                mirrors if key == "visible" else mirrors[..., None], xp.take(value, order, 2), value
            )
            for key, value in moved.items()
        }

    def _mirrored_order(self, count: Size) -> Array:
        """`count` may be known only to a running graph, and may then be 0."""
        xp, swaps = self.xp, {a: b for pair in self.keypoint_pairs for a, b in (pair, pair[::-1])}
        last = max(swaps)
        problem = f"keypoint_pairs names keypoint {last}, but each instance has fewer, numbered from 0."
        xp.require((count > last) | (count == 0), problem)
        steps = xp.ints([swaps.get(index, index) - index for index in range(last + 2)])
        order = xp.arange(count)
        return xp.ints(xp.minimum(order + xp.take(steps, xp.ints(xp.minimum(order, last + 1))), count - 1))

    def _mix(self, targets: Targets, mix: Mix, size: tuple[Size, Size]) -> Targets:
        xp, mixed = self.xp, {}
        taken = partners(xp, mix, xp.shape(next(iter(targets.values())))[0])
        pixels = xp.length(size[0]) * xp.length(size[1])
        shares = [xp.per_sample(p.weight * p.box.width * p.box.height / pixels, 2) for p in mix.patches]
        for key, labels in targets.items():
            if kind_of(key) == "labels":
                changes = (
                    share * (xp.take(labels, rows) - labels)
                    for share, rows in zip(shares, taken, strict=True)
                )
                mixed[key] = reduce(add, changes, labels)
        placed = {key: value for key, value in targets.items() if key not in mixed}
        own = self._move(placed, mix.own, size) if mix.own else placed
        for patch in mix.patches if mix.opaque else ():
            own = self._cover(own, patch)
        layers = [own, *(self._laid(placed, *pair, size) for pair in zip(mix.patches, taken, strict=True))]
        return mixed | {name: _side_by_side(xp, name, [layer[name] for layer in layers]) for name in placed}

    def _laid(self, placed: Targets, patch: Patch, rows: Array, size: tuple[Size, Size]) -> Targets:
        """The boxes and keypoints that a patch brings along."""
        xp, borders = self.xp, outlines.sides(self.xp, patch.box)
        laid = {name: xp.take(value, rows) for name, value in placed.items()}
        laid = self._move(laid, patch.warp, size) if patch.warp else laid
        shown = xp.floats(xp.floats(patch.weight) > 0.0)
        if "edges" in laid:
            laid |= self._cut(laid, borders)
            laid["share"] = laid["share"] * xp.per_sample(shown, 2)
        if "points" in laid:
            x, y = laid["points"][..., 0], laid["points"][..., 1]
            laid["visible"] = _hide_outside(xp, laid["visible"], x, y, borders) * xp.per_sample(shown, 3)
        return laid

    def _cover(self, placed: Targets, patch: Patch) -> Targets:
        """What remains in sight under an opaque patch."""
        xp, covered = self.xp, dict(placed)
        box = Box(patch.box.x - 1e9 * (1.0 - patch.weight), *patch.box[1:])
        if "points" in placed:
            hidden = inside(xp, box, placed["points"][..., 0], placed["points"][..., 1])
            covered["visible"] = xp.where(hidden, 0.0, placed["visible"])
        if "edges" in placed:
            sides = (xp.per_sample(value, 3) for value in box)
            covered["edges"], share = xp.box_by_box(outlines.without, placed["edges"], *sides)
            covered["share"] = placed["share"] * share
        return covered


def _within(
    xp: Namespace, edges: Array, share: Array, half_planes: list[outlines.HalfPlane]
) -> tuple[Array, ...]:
    return (
        xp.box_by_box(outlines.within, edges, share, *chain(*half_planes)) if half_planes else (edges, share)
    )


def _outlines_moved(xp: Namespace, edges: Array, share: Array, motion: Motion) -> tuple[Array, ...]:
    edges, share = _within(xp, edges, share, motion.before)
    if motion.bends and edges.shape[2] < 4 * _PIECES:
        edges = outlines.divided(xp, edges, _PIECES)
    return _within(
        xp, outlines.moved(xp, edges, motion.move), share, outlines.sides(xp, whole_image(xp, motion.size))
    )


def _outlines_warped(
    xp: Namespace, edges: Array, share: Array, height: Value, width: Value, *warp: Value
) -> tuple[Array, ...]:
    """`warp` is the six entries of a matrix, and the window if there is one."""
    window = Box(*warp[6:]) if warp[6:] else None
    return _outlines_moved(xp, edges, share, of_warp(xp, warp[:6], window, (height, width)))


def _rectangles_warped(
    xp: Namespace, edges: Array, share: Array, height: Value, width: Value, *warp: Value
) -> tuple[Array, ...]:
    """The same for rectangles that stay upright, where two corners are enough."""
    window = Box(*warp[6:]) if warp[6:] else None
    corners = [side[..., None] for side in outlines.extent(xp, edges)]
    if window:
        corners, share = outlines.clipped(xp, corners, share, window)
    move = of_warp(xp, warp[:6], window, (height, width)).move
    (x0, y0), (x1, y1) = move(*corners[:2]), move(*corners[2:])
    corners = [xp.minimum(x0, x1), xp.minimum(y0, y1), xp.maximum(x0, x1), xp.maximum(y0, y1)]
    corners, share = outlines.clipped(xp, corners, share, Box(0.0, 0.0, width, height))
    return outlines.outline(xp, *(side[..., 0] for side in corners)), share


def _hide_outside(
    xp: Namespace, visible: Array, x: Array, y: Array, planes: list[outlines.HalfPlane]
) -> Array:
    for a, b, c in planes:
        visible = xp.where(a * x + b * y + c >= -_SLACK, visible, 0.0)
    return visible


def _side_by_side(xp: Namespace, name: str, parts: list[Array]) -> Array:
    if name == "edges":
        most = max(part.shape[2] for part in parts)
        parts = [xp.concatenate([part, *[part[:, :, :1]] * (most - part.shape[2])], 2) for part in parts]
    return xp.concatenate(parts, 1)

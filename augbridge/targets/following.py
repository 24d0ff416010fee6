"""Takes targets through the primitives that their images go through."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from operator import add
from typing import TypeAlias

from augbridge.core.arrays import Array, Size
from augbridge.core.batch import MASK_PREFIX, Targets
from augbridge.core.errors import DataError, UnsupportedError, suggest
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import (
    TIE_BREAK,
    Blend,
    Box,
    Displace,
    Homography,
    Mix,
    Moving,
    Patch,
    Primitive,
    Warp,
)
from augbridge.engines.arrays import ArrayNamespace
from augbridge.engines.mixing import inside, mix_pixels, partners
from augbridge.targets import outlines
from augbridge.targets.motions import Motion, motion_of, whole_frame

Followed: TypeAlias = Moving | Mix | Blend
"""All other primitives leave targets as they are."""
_PIECES = 24
# Keypoints on the frame's edge stay visible, whatever the rounding.
_SLACK = 1e-3


@dataclass(frozen=True)
class Follower:
    xp: ArrayNamespace
    sample: Callable[[Moving, Array], Array]
    """The engine's kernel for a nearest-pixel primitive on masks. It keeps their dtype."""
    mask_fill: float | Mapping[str, float] | None = None
    keypoint_pairs: Sequence[tuple[int, int]] = ()

    def follow(self, targets: Targets, primitives: Sequence[Primitive], size: tuple[Size, Size]) -> Targets:
        """`size` is that of the images before the primitives."""
        self._check_fills([name.removeprefix(MASK_PREFIX) for name in filter(_is_mask, targets)])
        for primitive in primitives:
            if isinstance(primitive, Warp | Homography | Displace):
                targets = self._move(targets, primitive, size)
                size = primitive.size if isinstance(primitive, Warp) else size
            elif isinstance(primitive, Mix):
                targets = self._mix(targets, primitive, size)
            elif isinstance(primitive, Blend) and targets.keys() - {"labels"}:
                raise UnsupportedError(
                    "AugMix blends copies that move differently, so masks, boxes and keypoints cannot "
                    "follow it. Use RandAugment or TrivialAugment."
                )
        return targets

    def _check_fills(self, masks: list[str]) -> None:
        """A fill without its mask, beside a mask without a fill, is a misspelling."""
        named = set(self.mask_fill) if isinstance(self.mask_fill, Mapping) else set()
        for name in sorted(named.difference(masks)) if set(masks) - named else ():
            raise DataError(f"mask_fill names {name!r}, and there is no such mask. {suggest(name, masks)}")

    def _move(self, targets: Targets, primitive: Moving, size: tuple[Size, Size]) -> Targets:
        moved = dict(targets)
        for name in filter(_is_mask, targets):
            moved[name] = self._sample(name, primitive, targets[name])
        if placed := [targets[name] for name in ("share", "visible") if name in targets]:
            motion = motion_of(self.xp, primitive, size, self.xp.shape(placed[0])[0])
            moved |= self._move_boxes(targets, motion) if "edges" in targets else {}
            moved |= self._move_points(targets, motion) if "points" in targets else {}
        return moved

    def _sample(self, name: str, primitive: Moving, masks: Array) -> Array:
        fill = (
            self.mask_fill.get(name.removeprefix(MASK_PREFIX))
            if isinstance(self.mask_fill, Mapping)
            else self.mask_fill
        )
        as_images = fill is None or (isinstance(primitive, Warp) and primitive.stays_inside)
        sampling = Sampling(primitive.sampling.fill if as_images else "constant", fill or 0.0, "nearest")
        if isinstance(primitive, Warp) and not primitive.whole_pixels:
            matrix = Matrix(x0=TIE_BREAK, y0=TIE_BREAK) @ primitive.matrix
            primitive = replace(primitive, matrix=matrix, antialias=False)
        return self.sample(replace(primitive, sampling=sampling), masks)

    def _move_boxes(self, targets: Targets, motion: Motion) -> Targets:
        xp, boxes = self.xp, self._cut(targets, motion.before)
        edges = boxes["edges"]
        if motion.bends and edges.shape[2] < 4 * _PIECES:
            edges = outlines.divided(xp, edges, _PIECES)
        boxes["edges"] = outlines.moved(xp, edges, motion.move)
        return self._cut(boxes, outlines.sides(xp, whole_frame(xp, motion.size)))

    def _cut(self, targets: Targets, half_planes: list[outlines.HalfPlane]) -> Targets:
        edges, share = targets["edges"], targets["share"]
        if half_planes:
            edges, share = self.xp.box_by_box(outlines.within, edges, share, *chain(*half_planes))
        return {"edges": edges, "share": share}

    def _move_points(self, targets: Targets, motion: Motion) -> Targets:
        xp, points, visible = self.xp, targets["points"], targets["visible"]
        x, y = points[..., 0], points[..., 1]
        visible = _hide_outside(xp, visible, x, y, motion.before)
        x, y = motion.move(x, y)
        visible = _hide_outside(xp, visible, x, y, outlines.sides(xp, whole_frame(xp, motion.size)))
        points = xp.stack([x, y])
        if self.keypoint_pairs:
            order, mirrors = xp.ints(self._mirrored_order(points.shape[2])), xp.floats(motion.mirrors)
            visible = xp.where(mirrors > 0.0, xp.take(visible, order, 2), visible)
            points = xp.where(mirrors[..., None] > 0.0, xp.take(points, order, 2), points)
        return {"points": points, "visible": visible}

    def _mirrored_order(self, count: int) -> list[int]:
        swaps = {a: b for pair in self.keypoint_pairs for a, b in (pair, pair[::-1])}
        if max(swaps) >= count:
            raise DataError(
                f"keypoint_pairs names keypoint {max(swaps)}, but each instance has {count}, numbered from 0."
            )
        return [swaps.get(index, index) for index in range(count)]

    def _mix(self, targets: Targets, mix: Mix, size: tuple[Size, Size]) -> Targets:
        xp, mixed = self.xp, {}
        if not targets:
            return targets
        for name in filter(_is_mask, targets):
            if not mix.opaque:
                raise UnsupportedError("MixUp blends two images, and masks cannot be blended. Use CutMix.")
            mixed[name] = mix_pixels(xp, mix, targets[name], partial(self._sample, name))
        taken = partners(xp, mix, xp.shape(next(iter(targets.values())))[0])
        if "labels" in targets:
            labels, pixels = targets["labels"], xp.length(size[0]) * xp.length(size[1])
            shares = (xp.per_sample(p.weight * p.box.width * p.box.height / pixels, 2) for p in mix.patches)
            changes = (
                share * (xp.take(labels, rows) - labels) for share, rows in zip(shares, taken, strict=True)
            )
            mixed["labels"] = reduce(add, changes, labels)
        placed = {name: value for name, value in targets.items() if name != "labels" and not _is_mask(name)}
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


def _is_mask(name: str) -> bool:
    return name.startswith(MASK_PREFIX)


def _hide_outside(
    xp: ArrayNamespace, visible: Array, x: Array, y: Array, planes: list[outlines.HalfPlane]
) -> Array:
    for a, b, c in planes:
        visible = xp.where(a * x + b * y + c >= -_SLACK, visible, 0.0)
    return visible


def _side_by_side(xp: ArrayNamespace, name: str, parts: list[Array]) -> Array:
    if name == "edges":
        most = max(part.shape[2] for part in parts)
        parts = [xp.concatenate([part, *[part[:, :, :1]] * (most - part.shape[2])], 2) for part in parts]
    return xp.concatenate(parts, 1)

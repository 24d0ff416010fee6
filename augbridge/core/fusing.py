"""Fuses neighbouring warps wherever that leaves every pixel as it would be step by step.

A fused warp interpolates at most once and fills at most once. Crops, flips and quarter turns join it on
either side, because they only copy pixels.
"""

from dataclasses import replace

from augbridge.core.arrays import Namespace
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Blend, Box, Primitive, Warp


def fuse(xp: Namespace, primitives: list[Primitive]) -> list[Primitive]:
    plan: list[Primitive] = []
    for primitive in primitives:
        last = plan[-1] if plan else None
        if isinstance(last, Warp) and isinstance(primitive, Warp) and _can_join(last, primitive):
            plan[-1] = _prepend(xp, last, primitive) if _only_copies(last) else _append(last, primitive)
        elif isinstance(primitive, Blend):
            branches = tuple(tuple(fuse(xp, list(branch))) for branch in primitive.branches)
            plan.append(replace(primitive, branches=branches))
        else:
            plan.append(primitive)
    return plan


def _only_copies(warp: Warp) -> bool:
    return warp.whole_pixels and warp.stays_inside


def _can_join(first: Warp, second: Warp) -> bool:
    return (_only_copies(first) or _only_copies(second)) and not (first.antialias or second.antialias)


def _append(first: Warp, copy: Warp) -> Warp:
    corner = Matrix(x0=copy.window.x, y0=copy.window.y) if copy.window else Matrix()
    return replace(first, matrix=first.matrix @ corner @ copy.matrix, size=copy.size)


def _prepend(xp: Namespace, copy: Warp, second: Warp) -> Warp:
    """A copy shows all of its window, so a window of the copy is a smaller window of the source."""
    if second.window is None:
        return replace(second, matrix=copy.matrix @ second.matrix, window=copy.window)
    seen = second.window
    x, y = copy.matrix.point(seen.x, seen.y)
    if copy.window:
        x, y = x + copy.window.x, y + copy.window.y
    across, down = copy.matrix.direction(seen.width, seen.height)
    left, top = xp.minimum(across, 0.0), xp.minimum(down, 0.0)
    return replace(
        second,
        matrix=copy.matrix._replace(x0=-left, y0=-top) @ second.matrix,
        window=Box(x + left, y + top, abs(across), abs(down)),
    )

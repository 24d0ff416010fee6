"""Fuses neighbouring warps wherever that leaves every pixel as it would be step by step.

A fused warp interpolates at most once and fills at most once. Crops, flips and quarter turns join it on
either side, because they only copy pixels.
"""

from collections.abc import Sequence
from dataclasses import replace

from augbridge.core.arrays import Array, Namespace
from augbridge.core.frame import Frame
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import Blend, Box, Primitive, Warp, choose, whole_image


def fuse(xp: Namespace, primitives: list[Primitive]) -> list[Primitive]:
    plan: list[Primitive] = []
    for primitive in primitives:
        last = plan[-1] if plan else None
        if isinstance(last, Warp) and isinstance(primitive, Warp) and _can_join(last, primitive):
            plan[-1] = _prepend(xp, last, primitive) if last.only_copies else _append(last, primitive)
        elif isinstance(primitive, Blend):
            branches = tuple(tuple(fuse(xp, list(branch))) for branch in primitive.branches)
            plan.append(replace(primitive, branches=branches))
        else:
            plan.append(primitive)
    return plan


def _can_join(first: Warp, second: Warp) -> bool:
    return (first.only_copies or second.only_copies) and not (first.antialias or second.antialias)


def _reshapes(copy: Warp) -> bool:
    return copy.window is not None or not copy.matrix.is_axis_aligned


def _append(first: Warp, copy: Warp) -> Warp:
    corner = Matrix(x0=copy.window.x, y0=copy.window.y) if copy.window else Matrix()
    matrix = first.matrix @ corner @ copy.matrix
    return replace(first, matrix=matrix, size=copy.size, resizes=first.resizes or _reshapes(copy))


def _prepend(xp: Namespace, copy: Warp, second: Warp) -> Warp:
    """A copy shows all of its window, so a window of the copy is a smaller window of the source."""
    second = replace(second, resizes=second.resizes or _reshapes(copy))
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


def one_of_warps(
    xp: Namespace, branches: Sequence[tuple[list[Primitive], Array]], frame: Frame
) -> Warp | None:
    """One warp that does what each branch does for the samples that get it, if there is such a warp.

    No sample may get two branches. Tensors need this, as they cannot hold the sizes between the branches.
    """
    fused = [(fuse(xp, primitives), chosen) for primitives, chosen in branches]
    warps = [each[0] for each, _ in fused if len(each) == 1 and isinstance(each[0], Warp)]
    samplings = {warp.sampling for warp in warps if not warp.only_copies}
    if len(warps) < len(fused) or len(samplings) > 1 or any(warp.antialias for warp in warps):
        return None
    whole = whole_image(xp, frame.size)
    matrix, size, window = Matrix(), frame.size, whole
    for warp, (_, chosen) in zip(warps, fused, strict=True):
        own = warp.matrix, warp.size, warp.window or whole
        matrix, size, window = choose(xp, chosen, own, (matrix, size, window))
    return Warp(
        matrix,
        size,
        samplings.pop() if samplings else warps[0].sampling,
        window,
        whole_pixels=all(warp.whole_pixels for warp in warps),
        stays_inside=all(warp.stays_inside for warp in warps),
        resizes=True,
    )

"""What moves pixels, as gathers: the stock affine kernels do not compile under TensorFlow's XLA."""

from collections.abc import Callable
from typing import TypeAlias

from augbridge.core.arrays import Array, Size, Value, is_constant
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix
from augbridge.core.pixels import holds
from augbridge.core.primitives import Box, Displace, Homography, Warp
from augbridge.engines.graph.namespaces import TensorNamespace
from augbridge.engines.graph.registry import runs
from augbridge.engines.graph.taps import Axis, Tap, centres, coordinate, filter_taps, has_seam, sampling_taps

# XLA fuses a filter written out tap by tap into one loop. Past this many, compiling costs too much.
_MOST_UNROLLED_TAPS = 32
# Points near the horizon of a homography are kept where float32 still tells pixels apart.
_FARTHEST = 2.0**20

Taps: TypeAlias = tuple[list[Tap], list[Tap]]
"""The taps down and across. Each broadcasts to (N, H, W)."""


@runs(Warp, any_dtype=True)
def warp(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    """Takes images of any dtype. A warp that only copies keeps it, and any other gives float32."""
    if step.antialias:
        return _filter(xp, xp.barrier(_filter(xp, images, 1, step.size[0])), 2, step.size[1])
    if (block := _shared_block(step, images)) is not None:
        return _flip(xp, _flip(xp, block, 1, step.matrix.yy), 2, step.matrix.xx)
    if (margin := _zero_margin(step, images)) is not None:
        return xp.pad(images, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
    if _has_sampler(xp, step.sampling) and not (step.window and step.sampling.fill != "edge"):
        return _interpolated(xp, step, images)
    if step.matrix.is_axis_aligned and all(map(_is_shared, (*step.matrix, *(step.window or ())))):
        return _gather_lines(xp, step, images)
    if (
        step.matrix.is_axis_aligned
        and step.sampling.interpolation == "bilinear"
        and not _reads_squares(step.sampling, images)
    ):
        return _gather_rows_first(xp, step, images)
    return _gather(xp, step.sampling, _taps(xp, step, images), images)


@runs(Homography, any_dtype=True)
def homography(xp: TensorNamespace, step: Homography, images: Array) -> Array:
    _, height, width, _ = xp.shape(images)
    x, y = centres(xp, width)[None, None, :], centres(xp, height)[None, :, None]
    scale = 1.0 / (xp.per_sample(step.wx, 3) * x + (xp.per_sample(step.wy, 3) * y + 1.0))
    points = Matrix(*(xp.per_sample(value, 3) for value in step.matrix)).point(x, y)
    x, y = (xp.clip(point * scale, -_FARTHEST, _FARTHEST) for point in points)
    return _read_at(xp, step.sampling, x, y, images)


@runs(Displace, any_dtype=True, builds_table=True)
def displace(xp: TensorNamespace, step: Displace, images: Array) -> Array:
    count, height, width, _ = xp.shape(images)

    def spread(nodes: Array, axis: int, side: Size) -> Array:
        cells = nodes.shape[axis] - 1
        place = xp.barrier(centres(xp, side) * (cells / xp.length(side)))
        share = (place - xp.floor(place))[:, *[None] * (2 - axis)]
        before, after = (xp.lines(nodes, xp.ints(place) + offset, axis) for offset in (0, 1))
        return before + (after - before) * (share * share * (3.0 - 2.0 * share) if step.smooth else share)

    def field(rows: tuple[tuple[Value, ...], ...]) -> Array:
        nodes = xp.reshape(xp.table(sum(rows, ()), count), (count, len(rows), len(rows[0])))
        return spread(xp.barrier(spread(nodes, 2, width)), 1, height)

    x, y = centres(xp, width)[None, None, :], centres(xp, height)[None, :, None]
    return _read_at(xp, step.sampling, x + field(step.dx), y + field(step.dy), images)


def _has_sampler(xp: TensorNamespace, sampling: Sampling) -> bool:
    return xp.interpolates and sampling.interpolation == "bilinear" and sampling.fill != "wrap"


def _interpolated(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    xx, xy, x0, yx, yy, y0 = (xp.per_sample(value, 3) for value in step.matrix)
    rows, columns = centres(xp, step.size[0])[None, :, None], centres(xp, step.size[1])[None, None, :]
    if step.matrix.is_axis_aligned:
        x, y = xx * columns + x0, yy * rows + y0
    else:
        x, y = xx * columns + (xy * rows + x0), yx * columns + (yy * rows + y0)
    if step.window:
        left, top, width, height = (xp.per_sample(value, 3) for value in step.window)
        x, y = xp.clip(x, 0.5, width - 0.5) + left, xp.clip(y, 0.5, height - 0.5) + top
    return _read_at(xp, step.sampling, x, y, images)


def _read_at(xp: TensorNamespace, sampling: Sampling, x: Array, y: Array, images: Array) -> Array:
    _, height, width, _ = xp.shape(images)
    if _has_sampler(xp, sampling):
        outside = sampling.fill_value if sampling.fill == "constant" else 0.0
        result = xp.interpolate(
            xp.floats(images) - outside if outside else xp.floats(images), x, y, sampling.fill
        )
        return result + outside if outside else result
    # The barrier has each point computed once, so that its index and its weight cannot round differently.
    down, across = (
        sampling_taps(xp, sampling, xp.barrier(point), Axis(0.0, xp.length(side), side))
        for point, side in ((y, height), (x, width))
    )
    return _gather(xp, sampling, (down, across), images)


def _reads_squares(sampling: Sampling, images: Array) -> bool:
    roomy = all(isinstance(side, int) and side > 1 for side in images.shape[1:3])
    return roomy and sampling.interpolation == "bilinear" and not has_seam(sampling)


def _gather(xp: TensorNamespace, sampling: Sampling, taps: Taps, images: Array) -> Array:
    if _reads_squares(sampling, images):
        return _gather_squares(xp, taps, images)
    return _gather_pixels(xp, sampling, taps, images)


def _is_shared(value: Value) -> bool:
    return is_constant(value) or tuple(value.shape) in ((), (1,))


def _shared_block(step: Warp, images: Array) -> Array | None:
    """If the warp only crops and flips, and crops all samples alike: the cropped images, not yet flipped."""
    if not (step.whole_pixels and step.stays_inside and step.matrix.is_axis_aligned):
        return None
    box = step.window or Box(0, 0, images.shape[2], images.shape[1])
    if not all(map(is_constant, (*box, *step.size))) or step.size != (box.height, box.width):
        return None
    return images[:, int(box.y) : int(box.y + box.height), int(box.x) : int(box.x + box.width)]


def _zero_margin(step: Warp, images: Array) -> int | None:
    """How many zeros the warp adds on every side, if that is all it does."""
    sides, fill = images.shape[1:3], (step.sampling.fill, step.sampling.fill_value)
    if (
        step.window
        or fill != ("constant", 0)
        or not all(map(is_constant, (*step.matrix, *step.size, *sides)))
    ):
        return None
    margin = (step.size[0] - sides[0]) // 2
    pads = step.matrix == Matrix(x0=-margin, y0=-margin) and step.size == tuple(
        side + 2 * margin for side in sides
    )
    return margin if pads and margin >= 0 else None


def _flip(xp: TensorNamespace, images: Array, axis: int, direction: Value) -> Array:
    if is_constant(direction):
        return images if direction > 0 else xp.flip(images, axis)
    return xp.select(xp.per_sample(direction) < 0.0, xp.flip(images, axis), images)


def _taps(xp: TensorNamespace, step: Warp, images: Array) -> Taps:
    _, height, width, _ = xp.shape(images)
    window = step.window or Box(0.0, 0.0, xp.length(width), xp.length(height))
    left, top, across, down = (xp.per_sample(value, 3) for value in window)
    xx, xy, x0, yx, yy, y0 = (xp.per_sample(value, 3) for value in step.matrix)
    rows, columns = centres(xp, step.size[0])[None, :, None], centres(xp, step.size[1])[None, None, :]
    x, y = coordinate(xp, x0, (xy, rows), (xx, columns)), coordinate(xp, y0, (yy, rows), (yx, columns))
    return (
        sampling_taps(xp, step.sampling, y, Axis(top, down, height)),
        sampling_taps(xp, step.sampling, x, Axis(left, across, width)),
    )


def _gather_lines(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    """Whole rows and then whole columns, where all samples read the same ones."""
    down, across = _taps(xp, step, images)

    # `lines` is the faster way to copy. In a resize XLA fuses both axes, and `take` is as fast.
    take = xp.lines if step.whole_pixels else xp.take

    def along(source: Array, axis: int, taps: list[Tap], part: slice = slice(None)) -> Array:
        cut = (slice(None),) * axis + (part,)
        taps = [Tap(index[cut], None if weight is None else weight[cut]) for index, weight in taps]
        return _mix(xp, step.sampling, taps, lambda index: take(source, xp.reshape(index, (-1,)), axis))

    if (left := _left_margin(step, images)) is None:
        return along(along(images, 1, down), 2, across)
    # Only the margins need a gather. The rows between them are copied whole.
    right = left + images.shape[2]
    before = [along(images, 2, across, slice(left))] if left else []
    after = [along(images, 2, across, slice(right, None))] if right < step.size[1] else []
    dtype = xp.dtype([*before, *after, images][0])
    return along(xp.barrier(xp.concatenate([*before, xp.cast(images, dtype), *after], 2)), 1, down)


def _left_margin(step: Warp, images: Array) -> int | None:
    """Where the source's columns begin, if the warp shows all of them as they are."""
    known = step.matrix.xx, step.matrix.x0, step.size[1], images.shape[2]
    if step.window or not step.whole_pixels or not all(map(is_constant, known)):
        return None
    slope, start, size, side = known
    return int(-start) if slope == 1 and 0 <= -start <= size - side else None


def _gather_rows_first(xp: TensorNamespace, step: Warp, images: Array) -> Array:
    """Interpolate between whole rows first, which vectorises. An output then needs two pixels, not four."""
    count, height, width, channels = xp.shape(images)
    down, across = _taps(xp, step, images)
    samples = xp.arange(count)[:, None, None]
    lines = xp.reshape(images, (count * height, width, channels))
    rows = _mix(xp, step.sampling, down, lambda row: xp.take(lines, (samples * height + row)[:, :, 0]))
    pixels = xp.reshape(xp.barrier(rows), (count * step.size[0] * width, channels))
    starts = (samples * step.size[0] + xp.arange(step.size[0])[None, :, None]) * width
    return _mix(xp, step.sampling, across, lambda column: xp.take(pixels, starts + column))


def _gather_squares(xp: TensorNamespace, taps: Taps, images: Array) -> Array:
    """Read the 2x2 pixels around each point with one index, into four shifted views of the source."""
    count, height, width, channels = xp.shape(images)
    (top, bottom), (left, right) = taps
    pixels = xp.reshape(images, (count * height * width, channels))
    # The barrier computes the indices in a loop of their own, which XLA can vectorise.
    corner = xp.barrier((xp.arange(count)[:, None, None] * height + top.index) * width + left.index)
    across, down = right.weight, bottom.weight

    def read(offset: int) -> Array:
        return xp.floats(xp.take(pixels[offset : offset - width - 1 or None], corner))

    return _lerp(_lerp(read(0), read(1), across), _lerp(read(width), read(width + 1), across), down)


def _lerp(before: Array, after: Array, share: Array) -> Array:
    return before + (after - before) * share[..., None]


def _gather_pixels(xp: TensorNamespace, sampling: Sampling, taps: Taps, images: Array) -> Array:
    # One flat index and whole pixels: XLA fuses that into a single loop. Packing pixels into words, or
    # gathering channels one by one, measures two to four times slower.
    count, height, width, channels = xp.shape(images)
    down, across = taps
    pixels = xp.reshape(images, (count * height * width, channels))
    first_rows = xp.arange(count)[:, None, None] * height

    def read_row(row: Array) -> Array:
        starts = (first_rows + row) * width
        return _mix(xp, sampling, across, lambda column: xp.take(pixels, starts + column))

    return _mix(xp, sampling, down, read_row)


def _mix(xp: TensorNamespace, sampling: Sampling, taps: list[Tap], read: Callable[[Array], Array]) -> Array:
    """Interpolate along one axis."""
    if taps[0].weight is None:
        return read(taps[0].index)
    if len(taps) == 1:
        value = read(taps[0].index)
        value = value if holds(xp.dtype(value), sampling.fill_value) else xp.floats(value)
        number = xp.floats if "float" in xp.dtype(value) else lambda fill: xp.ints(int(fill))
        fill = xp.cast(number(sampling.fill_value), xp.dtype(value))
        return xp.select(taps[0].weight[..., None] > 0.0, value, fill)
    values = [xp.floats(read(tap.index)) for tap in taps]
    if sampling.fill != "constant":
        return _lerp(values[0], values[1], taps[1].weight)
    weights = [tap.weight[..., None] for tap in taps]
    fill = (1.0 - sum(weights[1:], weights[0])) * sampling.fill_value if sampling.fill_value else 0.0
    return sum((value * weight for value, weight in zip(values, weights, strict=True)), fill)


def _filter(xp: TensorNamespace, images: Array, axis: int, size: Size) -> Array:
    """Resize one axis with antialiasing."""
    index, weights = filter_taps(xp, xp.shape(images)[axis], size)
    trailing, count = [None] * (3 - axis), index.shape[1]
    if count is None or count > _MOST_UNROLLED_TAPS:
        return xp.sum(xp.floats(xp.take(images, index, axis)) * weights[:, :, *trailing], axis + 1)
    terms = [xp.floats(xp.lines(images, index[:, k], axis)) * weights[:, k, *trailing] for k in range(count)]
    return sum(terms[1:], terms[0])

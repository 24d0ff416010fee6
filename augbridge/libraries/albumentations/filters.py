"""Blurs, noise and erasing, to and from Albumentations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, bounds, scaled
from augbridge.libraries.albumentations.tables import EXPORTS, IMPORTS, on_colours, transform
from augbridge.libraries.matches import MAX_DISTANCE, Match, anywhere, mapped, stock
from augbridge.ops import Op

if TYPE_CHECKING:
    from augbridge.libraries.albumentations.reader import TransformReader


_ROUNDS_DOWN = "it rounds sizes down, which shows in so narrow a range"
_DROPS_TARGETS = "the stock class also drops the boxes and keypoints that it paints over"
# Up to this share of rim pixels, times the sharpening, photos stay within the error of a native op.
_UNSEEN_RIM = 0.2


@EXPORTS.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    alpha = mapped(op.factor, lambda factor: min(max((factor - 1) / 13, 0.0), 1.0))
    match = on_colours(frame, transform("Sharpen", op, alpha=alpha, lightness=(1.0, 1.0)))
    low, high = bounds(op.factor)
    match = match.but(low < 1 or high > 14, "it takes factors from 1 to 14")
    rim = 2 * sum(1 / side for side in (frame.size if frame.has_size else (64, 64)))
    text = "it also sharpens the outermost pixels"
    return match.but(True, text) if (high - 1) * rim > _UNSEEN_RIM else match.noting(text)


@IMPORTS.of("Sharpen")
def _read_sharpen(
    reader: TransformReader, alpha: Pair, lightness: Pair, method: str, kernel_size: int, sigma: float
) -> list[Op]:
    gaussian = f"it sharpens with a Gaussian of sigma {sigma:g}, {kernel_size} pixels wide"
    reader.differs(method != "kernel", gaussian)
    reader.differs(tuple(lightness) != (1, 1), "it also changes the brightness")
    return reader.colour(ops.Sharpness(scaled(alpha, 13, 1)))


@EXPORTS.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    sigma = mapped(op.sigma, lambda value: max(value, 0.01))
    return on_colours(frame, transform("GaussianBlur", op, sigma_limit=sigma))


@IMPORTS.of("GaussianBlur")
def _read_gaussian_blur(reader: TransformReader, blur_limit: Pair, sigma_limit: Pair) -> list[Op]:
    # Past three deviations on each side, a kernel's width no longer shows.
    cut_short = any(blur_limit) and min(blur_limit) < 6 * sigma_limit[1]
    reader.differs(cut_short, "blur_limit cuts its kernel short")
    return reader.colour(ops.GaussianBlur(sigma_limit))


@EXPORTS.of(ops.MotionBlur)
def _motion_blur(op: ops.MotionBlur, frame: Frame) -> Match:
    lengths = mapped(op.length, lambda length: max(round(length) | 1, 3))
    centred = {"allow_shifted": False, "direction_range": (0.0, 0.0)}
    angles = mapped(op.degrees, lambda degrees: 180 - degrees)
    made = transform("MotionBlur", op, blur_limit=lengths, **centred, angle_range=angles)
    return on_colours(frame, made).but(True, "its lines have odd lengths and jagged edges")


@EXPORTS.of(ops.GaussianNoise)
def _gaussian_noise(op: ops.GaussianNoise, frame: Frame) -> Match:
    return on_colours(frame, transform("GaussNoise", op, std_range=op.std))


@IMPORTS.of("GaussNoise")
def _read_gauss_noise(
    reader: TransformReader, std_range: Pair, mean_range: Pair, per_channel: bool, noise_scale_factor: float
) -> list[Op]:
    reader.differs(any(mean_range), "its noise has a mean")
    reader.differs(not per_channel or noise_scale_factor != 1, "its noise is shared between values")
    return reader.colour(ops.GaussianNoise(std_range))


@EXPORTS.of(ops.JpegCompression)
def _jpeg(op: ops.JpegCompression, frame: Frame) -> Match:
    match = on_colours(frame, transform("ImageCompression", op, quality_range=op.quality))
    return match.but(frame.channels != 1, "it encodes RGB as if it were BGR")


@IMPORTS.of("ImageCompression")
def _read_compression(reader: TransformReader, compression_type: str, quality_range: Pair) -> list[Op]:
    reader.differs(compression_type != "jpeg", f"it encodes as {compression_type}")
    reader.defect(reader.frame.channels != 1, "it encodes RGB as if it were BGR")
    return reader.colour(ops.JpegCompression(quality_range))


def _fill(op: ops.Cutout | ops.CoarseDropout | ops.RandomErasing, frame: Frame) -> tuple[Any, Match]:
    return ("random", on_colours(frame)) if op.fill_value == "noise" else (op.fill_value, stock())


def _too_narrow(sizes: list[Pair], frame: Frame) -> bool:
    """Whether it shows in the holes' heights or widths that they are rounded down to whole pixels."""
    sides = zip(sizes, frame.size, strict=True)
    return frame.has_size and any(0 < (high - low) * side < 0.5 / MAX_DISTANCE for (low, high), side in sides)


@EXPORTS.of(ops.Cutout, ops.CoarseDropout)
def _holes(op: ops.Cutout | ops.CoarseDropout, frame: Frame) -> Match:
    # It takes the sizes for pixels when the height reaches 1.
    height = mapped(op.height or op.size, lambda share: min(share, 0.999999))
    sizes = {"hole_height_range": height, "hole_width_range": op.width or op.size}
    holes, (fill, match) = bounds(op.holes) if isinstance(op, ops.CoarseDropout) else (1, 1), _fill(op, frame)
    count = mapped(holes, lambda number: max(number, 1))
    match += stock(transform("CoarseDropout", op, num_holes_range=count, **sizes, fill=fill))
    match = match.but(count != holes, "it paints one hole at least").noting(_DROPS_TARGETS)
    match = match.but(_too_narrow([height, bounds(op.width or op.size)], frame), _ROUNDS_DOWN)
    return match.but(not anywhere(op), "it puts the box anywhere")


@IMPORTS.of("CoarseDropout")
def _read_holes(
    reader: TransformReader, num_holes_range: Pair, hole_height_range: Pair, hole_width_range: Pair,
    fill: Any, fill_mask: Any,
) -> list[Op]:  # fmt: skip
    reader.differs(fill_mask is not None, "it also paints the masks")
    sizes = [scaled(hole_height_range), scaled(hole_width_range)]
    if hole_height_range[1] >= 1:
        sizes = list(map(_as_shares, sizes, reader.size("its holes are sized in pixels")))
    else:
        reader.defect(_too_narrow(sizes, reader.frame), _ROUNDS_DOWN)
    height, width = sizes
    own: dict[str, Any] = {"size": height} if height == width else {"height": height, "width": width}
    own["fill_value"] = "noise" if fill == "random" else reader.one_value(fill)
    single = tuple(num_holes_range) == (1, 1)
    made = ops.Cutout(**own) if single else ops.CoarseDropout(**own, holes=num_holes_range)
    return reader.colour(made) if fill == "random" else [made]


def _as_shares(pixels: Pair, side: int) -> Pair:
    low, high = int(pixels[0]), min(int(pixels[1]), side)
    # Half a pixel either way makes each whole size as likely as the next.
    return scaled((max(low - 0.499, 0), min(high + 0.499, side)) if low < high else (low, high), 1 / side)


@EXPORTS.of(ops.RandomErasing)
def _random_erasing(op: ops.RandomErasing, frame: Frame) -> Match:
    fill, match = _fill(op, frame)
    match += stock(transform("Erasing", op, scale=op.area, ratio=op.aspect, fill=fill))
    return match.but(True, "it draws the aspect uniformly, so most boxes are wide")


@EXPORTS.of(ops.GridMask)
def _grid_mask(op: ops.GridMask, frame: Frame) -> Match:
    made = transform("GridDropout", op, ratio=max(sum(bounds(op.side)) / 2, 0.01), fill=op.fill_value)
    return stock(made).but(True, "its lattice is upright, with one side and a period of its own")


@EXPORTS.of(ops.ChannelDropout)
def _channel_dropout(op: ops.ChannelDropout, frame: Frame) -> Match:
    return stock(transform("ChannelDropout", op, channel_drop_range=op.count, fill=op.fill_value))


@IMPORTS.of("ChannelDropout")
def _read_channel_dropout(reader: TransformReader, channel_drop_range: Pair, fill: float) -> list[Op]:
    return [ops.ChannelDropout(channel_drop_range, fill_value=reader.one_value(fill))]

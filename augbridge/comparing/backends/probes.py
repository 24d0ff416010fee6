"""Test images from which the drawn parameters can be read back, whatever code drew them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from augbridge.core.primitives import LUMA

Readings: TypeAlias = dict[str, float]
"""Empty where the image cannot be read."""


@dataclass(frozen=True)
class Probe:
    image: np.ndarray
    """(H, W, C), in levels from 0 to 255."""
    read: Callable[[np.ndarray], Readings]
    """Takes what became of the image, in levels."""
    precision: Readings
    """How far two readings of one draw may lie apart."""


def coordinates(height: int, width: int) -> Probe:
    """Red rises with x and green with y, so each pixel tells where it came from. For geometry alone."""
    sides = np.array([width, height])
    # The dither lets the rounding to whole levels average out.
    dither = np.random.default_rng(0).uniform(-0.5, 0.5, (height, width, 2))
    ramps = _points(height, width) / sides * 250 + 127.5 + dither

    def read(result: np.ndarray) -> Readings:
        # The middle is the last place that a fill reaches.
        middle = tuple(slice(side * 3 // 10, side - side * 3 // 10) for side in result.shape[:2])
        sources = (result[middle][..., :2].reshape(-1, 2) - 127.5) / 250 * sides
        return _motion(sources, _points(*result.shape[:2])[middle].reshape(-1, 2), result.shape)

    return Probe(np.dstack([ramps, np.full((height, width), 127.5)]), read, _precision(0.012, height, width))


def markers(height: int, width: int, channels: int) -> Probe:
    """Three grey discs of different sizes. Colour ops leave them where they are."""
    import cv2

    side = min(height, width)
    centres = np.array([[0.17, -0.15], [0.0, 0.17], [-0.15, -0.13]]) * side
    radii = np.array([0.05, 0.07, 0.1]) * side
    distances = np.linalg.norm(_points(height, width)[:, :, None] - centres, axis=-1)
    image = 70 + 120 * (radii + 0.5 - distances).clip(0, 1).max(axis=-1)

    def read(result: np.ndarray) -> Readings:
        grey = np.einsum("yxc->yx", result)
        ground = np.median(grey[::3, ::3])
        weights = grey - (ground + (grey.max() - ground) / 3)
        count, labels = cv2.connectedComponents((weights > 0).view(np.uint8))
        # What touches the rim is cut off, or is a reflection.
        whole = np.setdiff1d(np.arange(1, count), np.append(labels[[0, -1]], labels[:, [0, -1]]))
        if len(whole) != 3:
            return {}
        rows, columns = inside = np.nonzero(weights > 0)
        mass, x, y = (
            np.bincount(labels[inside], weights[inside] * term)[whole] for term in (1, columns, rows)
        )
        found = (np.stack([x, y], 1) / mass[:, None] - (np.array(grey.shape[::-1]) - 1) / 2)[mass.argsort()]
        growth = np.diff(np.log(np.sort(mass)))
        # Discs are told apart by their areas, which about double. A partly erased one breaks that pattern.
        return _motion(centres, found, result.shape) if (abs(growth - 0.75) < 0.45).all() else {}

    precision = _precision(max(0.015, 1.5 / side), height, width)
    return Probe(np.repeat(image[..., None], channels, -1), read, precision)


def tones(height: int, width: int, channels: int, *, with_detail: bool) -> Probe:
    """Waves of one hue, which look much the same wherever they are moved."""
    pace = 2 * math.pi / max(min(height, width) / 4, min(height, width, 48) / 2)
    x, y = np.moveaxis(_points(height, width), -1, 0) * pace
    tint = (1.25, 0.92, 0.7) if channels == 3 else np.linspace(1.1, 0.9, channels)
    checks = 6 * np.sign(np.sin(np.arange(width) * 0.9) * np.sin(np.arange(height)[:, None] * 0.7) + 1e-6)
    image = np.rint((112 + 36 * np.sin(x) * np.cos(y) + checks * with_detail)[..., None] * tint)

    def statistics(levels: np.ndarray) -> Readings:
        step = 1 if with_detail else max(1, min(levels.shape[:2]) // 48)
        levels = levels[::step, ::step]
        means = np.einsum("yxc->c", levels) / levels[..., 0].size
        grey = levels @ np.asarray(LUMA if len(means) == 3 else [1 / len(means)] * len(means), np.float32)
        found = {"brightness": grey.mean(), "contrast": grey.std(), "black share": (grey < 4).mean()}
        if with_detail:
            found["fine detail"] = np.sqrt(np.square(np.diff(grey, 2)).sum() / grey.size)
        if len(means) == 3:
            colour = means @ np.exp(2j * np.pi / 3 * np.arange(3))
            found["saturation"] = abs(colour) / max(grey.mean(), 1)
            found["hue (degrees)"] = np.degrees(np.angle(colour))
        return found

    neutral = statistics(image)

    def read(result: np.ndarray) -> Readings:
        found = statistics(result)
        for name in found.keys() & {"brightness", "contrast", "fine detail", "saturation"}:
            found[name] /= neutral.get(name) or 1
        if "hue (degrees)" in found:
            turn = _degrees(found["hue (degrees)"] - neutral.get("hue (degrees)", 0))
            found["hue (degrees)"] = turn if found["saturation"] * found["brightness"] > 0.2 else 0.0
        return found

    # Each interpolation flattens the waves a little.
    precision = {"brightness": 0.02, "contrast": 0.03 + pace**2 / 2, "black share": 0.01, "fine detail": 0.08}
    return Probe(image, read, precision | {"saturation": 0.04, "hue (degrees)": 2.0})


def _points(height: int, width: int) -> np.ndarray:
    """(H, W, 2): each pixel's x and y, from the centre."""
    return np.stack(np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2), -1)


def _motion(sources: np.ndarray, places: np.ndarray, shape: tuple[int, ...]) -> Readings:
    """The map from sources to places, as a mirroring, then a zoom, a shear, a rotation and a shift."""
    fit = np.linalg.lstsq(np.column_stack([places, np.ones(len(places))]), sources, rcond=None)[0]
    determinant = np.linalg.det(fit[:2])
    if not abs(determinant) > 1e-6:
        return {}
    forward = np.linalg.inv(fit[:2].T)
    x, y = -forward @ fit[2]
    (xx, xy), (yx, yy) = forward * [np.sign(determinant), 1]
    across, down = math.hypot(xx, yx), (xx * yy - xy * yx) / math.hypot(xx, yx)
    return {
        "mirrored": float(determinant < 0),
        "rotation (degrees)": _degrees(math.degrees(math.atan2(-yx, xx))),
        "shear (degrees)": math.degrees(math.atan2(-(xx * xy + yx * yy) / across, down)),
        "zoom x": across,
        "zoom y": down,
        "shift x (share of the width)": x / shape[1],
        "shift y (share of the height)": y / shape[0],
    }


def _degrees(angle: float) -> float:
    """`angle` within -172..188. Wrapping at 180 would scatter the readings of a half turn to both ends."""
    return (angle + 172) % 360 - 172


def _precision(slope: float, height: int, width: int) -> Readings:
    return {
        "mirrored": 0.01,
        **dict.fromkeys(("rotation (degrees)", "shear (degrees)"), math.degrees(slope)),
        **dict.fromkeys(("zoom x", "zoom y"), slope),
        # A library may shift by whole pixels.
        "shift x (share of the width)": 1 / width,
        "shift y (share of the height)": 1 / height,
    }

"""Each primitive on one float64 image, on other libraries' code, and random primitives to try."""

import colorsys

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage, special

from augbridge.core import primitives as p
from augbridge.core.arrays import NUMPY
from augbridge.core.draws import pixel_units
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix

PADS = {"constant": "constant", "edge": "edge", "reflect": "symmetric", "mirror": "reflect", "wrap": "wrap"}
CLIP = (0.0, 255.0)


def noise(shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).uniform(0, 255.9, shape).clip(0, 255).astype(dtype)


def expected(primitives, images):
    return np.stack([_chain(primitives, image) for image in images.astype(np.float64)])


def _chain(primitives, image):
    for primitive in primitives:
        if getattr(primitive, "on", True):
            image = _apply(primitive, image)
            image = image.clip(*primitive.clip) if getattr(primitive, "clip", None) else image
    return image


def _apply(step, x):
    match step:
        case p.Warp(antialias=True):
            size = step.size[::-1]
            return _by_channel(lambda c: Image.fromarray(c.astype("f4")).resize(size, Image.BILINEAR), x)
        case p.Warp():
            return _warp(step, x)
        case p.Linear():
            return x * step.gain + step.bias
        case p.Stretch():
            pivot = (x @ p.LUMA).mean() if step.luma else x.mean(axis=(0, 1))
            return pivot + (x - pivot) * step.factor
        case p.ColourMatrix():
            return x @ np.transpose(step.rows)
        case p.Hsv():
            return np.apply_along_axis(_turn, -1, x - step.value_range[0], step) + step.value_range[0]
        case p.Sharpen():
            smooth = ndimage.correlate(x, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]])[..., None] / 13)
            result = x.copy()
            result[1:-1, 1:-1] = (smooth + (x - smooth) * step.factor)[1:-1, 1:-1]
            return result
        case p.Erase():
            result = x.copy()
            result[_slices(step.box)] = step.value
            return result
        case p.UnitVariance():
            return (x - x.mean()) / (x.std() + step.epsilon)
        case p.Project():
            return (x.ravel() @ step.matrix).reshape(x.shape)
        case p.Homography():
            rows, columns = np.indices(x.shape[:2]) + 0.5
            divisor = 1 + step.wx * columns + step.wy * rows
            return _sample(x, *np.array(step.matrix.point(columns, rows)) / divisor, step.sampling)
        case p.Displace():
            rows, columns = np.indices(x.shape[:2]) + 0.5
            dx, dy = (_between_nodes(nodes, rows, columns, step.smooth) for nodes in (step.dx, step.dy))
            return _sample(x, columns + dx, rows + dy, step.sampling)
        case p.Power():
            low, high = step.value_range
            return ((x - low) / (high - low)).clip(0, 1) ** step.exponent * (high - low) + low
        case p.Fold():
            return np.where(x >= step.threshold, sum(step.value_range) - x, x)
        case p.OnLevels():
            low, high = step.value_range
            levels = np.rint((x - low) * 255 / (high - low)).clip(0, 255).astype(np.uint8)
            return _on_levels(step, levels) / 255 * (high - low) + low
        case p.FullRange():
            return _by_channel(
                lambda c: np.interp(c, (c.min(), c.max()), step.value_range) if np.ptp(c) else c, x
            )
        case p.SeparableFilter():
            return _apply(p.Filter(np.outer(step.weights, step.weights)), x)
        case p.Filter():
            radius = len(step.weights) // 2
            inner = slice(radius, -radius or None)
            return _by_channel(
                lambda c: ndimage.correlate(np.pad(c, radius, "reflect"), step.weights)[inner, inner], x
            )
        case p.Noise():
            return x + step.deviation * special.ndtri(_units(step, x))
        case p.Scramble():
            (low, high), result = step.value_range, x.copy()
            result[_slices(step.box)] = _units(step, x)[_slices(step.box)] * (high - low) + low
            return result
        case p.Lattice():
            rows, columns = np.indices(x.shape[:2]) + 0.5
            painted = (np.array(step.matrix.point(columns, rows)) % 1 < step.side).all(axis=0)
            return np.where(painted[..., None], step.value, x)
        case p.Blend():
            return sum(w * _chain(branch, x) for branch, w in zip(step.branches, step.weights, strict=True))
    raise AssertionError(step)


def _on_levels(step, levels):
    is_rgb = levels.shape[-1] == 3
    match step:
        case p.Quantize():
            return levels // step.step * step.step
        case p.Equalization():
            return _by_channel(cv2.equalizeHist, levels)
        case p.LocalEqualization():
            clahe = cv2.createCLAHE(step.limit, (step.tiles, step.tiles))
            source = np.rint(levels @ p.LUMA)[..., None].astype(np.uint8) if is_rgb else levels
            return (levels + (_by_channel(clahe.apply, source) - source)).clip(0, 255)
        case p.Jpeg():

            def round_trip(image):
                file = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(step.quality)])[1]
                return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)

            return round_trip(levels[..., ::-1])[..., ::-1] if is_rgb else _by_channel(round_trip, levels)
    raise AssertionError(step)


def _units(step, x):
    return (
        pixel_units(NUMPY, [step.key], np.arange(x.size, dtype=np.int32)).reshape(x.shape).astype(np.float64)
    )


def _between_nodes(nodes, rows, columns, smooth):
    position = np.stack([rows, columns]) * ((np.array(np.shape(nodes)) - 1) / rows.shape)[:, None, None]
    t = position % 1
    return ndimage.map_coordinates(nodes, position - t + (3 * t**2 - 2 * t**3 if smooth else t), order=1)


def _slices(box):
    x, y, width, height = map(int, box)
    return slice(y, y + height), slice(x, x + width)


def _by_channel(function, x):
    return np.stack([function(x[..., c]) for c in range(x.shape[-1])], -1).astype(np.float64)


def _turn(pixel, step):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
    return np.array(colorsys.hsv_to_rgb((hue + step.turns) % 1, min(saturation * step.saturation, 1), value))


def _warp(step, x):
    x, m = x[_slices(step.window)] if step.window else x, step.matrix
    rows, columns = np.indices(step.size) + 0.5
    return _sample(x, m.xx * columns + m.xy * rows + m.x0, m.yx * columns + m.yy * rows + m.y0, step.sampling)


def _sample(x, columns, rows, sampling):
    points = np.stack([rows, columns])
    points = np.floor(points) if sampling.interpolation == "nearest" else points - 0.5
    margin = int(np.abs(points).max()) + 2
    value = {"constant_values": sampling.fill_value} if sampling.fill == "constant" else {}

    def sample(plane):
        return ndimage.map_coordinates(
            np.pad(plane, margin, PADS[sampling.fill], **value), points + margin, order=1
        )

    return _by_channel(sample, x)


def random_box(rng, height, width):
    x, y = rng.integers(width), rng.integers(height)
    return p.Box(*map(float, (x, y, rng.integers(width - x) + 1, rng.integers(height - y) + 1)))


def random_warp(rng, height, width, fill, interpolation, kind):
    """Entries are sixteenths, so that float32 and float64 agree on every tie."""

    def draw(limit):
        return float(rng.integers(-16 * limit, 16 * limit + 1) / 16)

    if kind in ("copy", "swap"):
        xx, yy = rng.choice([-1.0, 1.0], 2).tolist()
        matrix = Matrix(xx, 0.0, draw(4) // 1 + (xx < 0) * width, 0.0, yy, draw(4) // 1 + (yy < 0) * height)
        matrix = matrix @ Matrix(0.0, 1.0, 0.0, 1.0, 0.0) if kind == "swap" else matrix
    else:
        slant = (draw(2), draw(2)) if kind == "slanted" else (0.0, 0.0)
        matrix = Matrix(draw(2), slant[0], draw(width), slant[1], draw(2), draw(height))
    size = int(rng.integers(1, 60)), int(rng.integers(1, 60))
    window = random_box(rng, height, width) if rng.random() < 0.4 else None
    return p.Warp(matrix, size, Sampling(fill, 77.0, interpolation), window, whole_pixels=kind == "swap")


def random_bends(rng, height, width, sampling):
    def nodes(rows, columns):
        return tuple(map(tuple, rng.uniform(-6, 6, (rows, columns)).tolist()))

    matrix = Matrix(*(np.array(Matrix()) + rng.uniform(-1, 1, 6) * [0.3, 0.1, 3, 0.1, 0.3, 3]).tolist())
    grid = rng.integers(2, 7, 2)
    return [
        p.Homography(matrix, rng.uniform(-0.3, 0.3) / width, rng.uniform(-0.3, 0.3) / height, sampling),
        *(p.Displace(nodes(*grid), nodes(*grid), smooth, sampling) for smooth in (False, True)),
    ]


def random_mixes(rng, count, height, width):
    def patch(weight, warp=None):
        boxes = np.float32([random_box(rng, height, width) for _ in range(count)])
        return p.Patch(
            rng.random(count, np.float32), p.Box(*boxes.T), np.resize(np.float32(weight), count), warp
        )

    shrink = p.Warp(Matrix(xx=1.5, yy=2.0), (height, width), Sampling("edge"))
    return [p.Mix((patch([0.25, 0, 1]),), opaque=False), p.Mix((patch([1, 0], shrink), patch(1)), shrink)]


def level_primitives(rng):
    """Those whose roundings can tip the other way in float32."""
    return [
        *(p.LocalEqualization(CLIP, rng.uniform(1, 40), tiles) for tiles in (1, 3, 8)),
        *(p.Jpeg(CLIP, quality) for quality in (1.0, float(rng.integers(2, 100)), 100.0)),
    ]


def value_primitives(rng, height, width, channels):
    """One or more of each kind but the plain warp."""

    def draws(count, low, high):
        return tuple(rng.uniform(low, high, count).tolist())

    def shares(count):
        """Some of them are 0."""
        parts = rng.uniform(-0.5, 1, count).clip(0) + (np.arange(count) == count // 2)
        return tuple((parts / parts.sum()).tolist())

    size = height * width * channels
    resized = int(rng.integers(1, 50)), int(rng.integers(1, 50))
    primitives = [
        p.Linear(draws(1, 0.5, 2), draws(1, -50, 50), CLIP),
        p.Linear(draws(channels, -2, 2), draws(channels, -50, 50), None),
        p.Stretch(1.7, False, CLIP),
        *(p.ColourMatrix(tuple(draws(channels, -1, 1) for _ in range(n)), CLIP) for n in (1, 2, channels)),
        p.Sharpen(2.5, CLIP),
        p.Erase(random_box(rng, height, width), 9.0),
        p.UnitVariance(),
        p.Warp(Matrix(), resized, Sampling("edge"), stays_inside=True, antialias=True),
        *(p.Power(exponent, (20.0, 230.0)) for exponent in (0.6, 7.0)),
        p.Fold(100.0, (-10.0, 255.0)),
        *(p.Quantize(CLIP, 8.0), p.Quantize((-255.0, 510.0), 1.0), p.Equalization((-255.0, 510.0))),
        *(p.Equalization(CLIP), p.FullRange((-1.0, 300.0))),
        *(p.SeparableFilter(shares(side)) for side in (1, 5, 21)),
        *(p.Filter(tuple(map(tuple, np.reshape(shares(side**2), (side, side))))) for side in (1, 3, 11)),
        p.Noise(20.0, float(rng.integers(2**24)), CLIP),
        p.Scramble(random_box(rng, height, width), float(rng.integers(2**24)), (-10.0, 255.0)),
        p.Lattice(Matrix(*(rng.integers(-16, 17, 6) / 64).tolist()), 0.4, 7.0),
        p.Blend(((), (p.Fold(99.0, CLIP), p.Sharpen(2.0, CLIP)), (p.FullRange(CLIP),)), shares(3)),
    ]
    if size < 2000:
        primitives.append(p.Project(rng.uniform(-1, 1, (size, size)).astype(np.float32) / size))
    if channels == 3:
        primitives += [p.Stretch(0.4, True, CLIP), p.Hsv(-0.37, 1.6, CLIP), p.Hsv(0.1, 0.5, (-10.0, 255.0))]
    return primitives

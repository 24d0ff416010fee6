"""Each primitive on one float64 image, on SciPy, Pillow and colorsys, and random primitives to try."""

import colorsys

import numpy as np
from PIL import Image
from scipy import ndimage

from augbridge.core import primitives as p
from augbridge.core.frame import Sampling
from augbridge.core.matrices import Matrix

PADS = {"constant": "constant", "edge": "edge", "reflect": "symmetric", "mirror": "reflect", "wrap": "wrap"}
CLIP = (0.0, 255.0)


def noise(shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).uniform(0, 255.9, shape).clip(0, 255).astype(dtype)


def expected(primitives, images):
    results = []
    for image in images.astype(np.float64):
        for primitive in primitives:
            image = _apply(primitive, image)
            if getattr(primitive, "clip", None):
                image = image.clip(*primitive.clip)
        results.append(image)
    return np.stack(results)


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
    raise AssertionError(step)


def _slices(box):
    x, y, width, height = map(int, box)
    return slice(y, y + height), slice(x, x + width)


def _by_channel(function, x):
    return np.stack([function(x[..., c]) for c in range(x.shape[-1])], -1).astype(np.float64)


def _turn(pixel, step):
    hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
    return np.array(colorsys.hsv_to_rgb((hue + step.turns) % 1, min(saturation * step.saturation, 1), value))


def _warp(step, x):
    x, m, sampling = x[_slices(step.window)] if step.window else x, step.matrix, step.sampling
    rows, columns = np.indices(step.size) + 0.5
    points = np.stack([m.yx * columns + m.yy * rows + m.y0, m.xx * columns + m.xy * rows + m.x0])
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

    if kind == "copy":
        xx, yy = rng.choice([-1.0, 1.0], 2).tolist()
        matrix = Matrix(xx, 0.0, draw(4) // 1 + (xx < 0) * width, 0.0, yy, draw(4) // 1 + (yy < 0) * height)
    else:
        slant = (draw(2), draw(2)) if kind == "slanted" else (0.0, 0.0)
        matrix = Matrix(draw(2), slant[0], draw(width), slant[1], draw(2), draw(height))
    size = int(rng.integers(1, 60)), int(rng.integers(1, 60))
    window = random_box(rng, height, width) if rng.random() < 0.4 else None
    return p.Warp(matrix, size, Sampling(fill, 77.0, interpolation), window)


def value_primitives(rng, height, width, channels):
    """One or more of each kind but the plain warp."""

    def draws(count, low, high):
        return tuple(rng.uniform(low, high, count).tolist())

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
    ]
    if size < 2000:
        primitives.append(p.Project(rng.uniform(-1, 1, (size, size)).astype(np.float32) / size))
    if channels == 3:
        primitives += [p.Stretch(0.4, True, CLIP), p.Hsv(-0.37, 1.6, CLIP), p.Hsv(0.1, 0.5, (-10.0, 255.0))]
    return primitives

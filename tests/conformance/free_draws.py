"""Reads the drawn parameters back from pixels, and checks them against the spec's distribution."""

import colorsys

import numpy as np
from scipy import ndimage, stats

COUNT = 600
WIDE, SQUARE = (60, 90), (72, 72)
SLOPE = 2.83
COLOUR = np.array([150, 100, 70])


def repeated(image):
    return np.repeat(np.uint8(image)[None], COUNT, axis=0)


def coordinates(size):
    """Red rises with x and green with y, so a pixel tells where it came from."""
    # The dither makes rounding errors differ from row to row, so that they average out.
    y, x = np.indices(size) + np.random.default_rng(0).uniform(0, 0.3, (2, *size))
    return repeated(np.stack([SLOPE * x, SLOPE * y, np.full(size, 100)], axis=-1).round())


def geometry(run, size):
    """Fit each image's map from output to source on its middle, where no fill reaches."""
    result = run(coordinates(size)).astype(float)
    height, width = result.shape[1:3]
    middle = np.s_[height // 2 - 14 : height // 2 + 14, width // 2 - 14 : width // 2 + 14]
    y, x = (axis[middle].ravel() for axis in np.indices((height, width)))
    points = np.stack([x - (width - 1) / 2, y - (height - 1) / 2, np.ones(x.size)], axis=1)
    sources = result[:, *middle, :2].reshape(COUNT, -1, 2) / SLOPE - 0.15 - (np.array(size[::-1]) - 1) / 2
    (xx, xy, x0), (yx, yy, y0) = (np.linalg.pinv(points) @ sources).transpose(2, 1, 0)
    mirror = np.sign(xx * yy - xy * yx)
    return {
        "degrees": np.degrees(np.arctan2(-xy, yy)),
        "x": -x0 / size[1],
        "y": -y0 / size[0],
        "drift": np.hypot(x0, y0),
        "view": np.hypot(xx, yx),
        "view_y": np.hypot(xy, yy),
        "scale": 1 / np.hypot(xx, yx),
        "shear_x": np.degrees(np.arctan(xy / yy)),
        "shear_y": np.degrees(np.arctan(yx / xx)),
        "flipped_x": xx < 0,
        "flipped_y": yy < 0,
        "mirrored": mirror < 0,
        "turns": np.round(np.degrees(np.arctan2(yx, xx)) / 90) % 4,
        "left": np.round(result[:, 0, 0, 0] / SLOPE - 0.15),
        "top": np.round(result[:, 0, 0, 1] / SLOPE - 0.15),
        "area": xx * width * yy * height / np.prod(size),
        "log_aspect": np.log(np.abs(xx * width / (yy * height)) + 1e-9),
        "gain": result[:, height // 2, width // 2, 2] / 100,
    }


def colour(run, size):
    """The left half is one colour, and the right half is the same colour at 60%."""
    image = np.where(np.arange(size[1])[:, None] < size[1] // 2, COLOUR, COLOUR * 0.6) + np.zeros((*size, 1))
    result = run(repeated(image)).astype(float)
    left, right, edge = result[:, 5, 5], result[:, 5, -5], result[:, 5, size[1] // 2 - 1]
    hue, saturation, _ = np.transpose([colorsys.rgb_to_hsv(*pixel) for pixel in left])
    first_hue, first_saturation, _ = colorsys.rgb_to_hsv(*COLOUR.astype(float))
    return {
        "gain": left[:, 0] / 150,
        "offset": (left[:, 0] - 150) / 255,
        "offset_blue": (left[:, 2] - 70) / 255,
        "contrast": (left - right).sum(axis=1) / (COLOUR.sum() * 0.4),
        "chroma": (left[:, 0] - left[:, 2]) / 80,
        "saturation": saturation / first_saturation,
        "hue": ((hue - first_hue + 0.5) % 1 - 0.5) * 360,
        "sharpness": 1 + (edge - COLOUR).sum(axis=1) / (COLOUR.sum() * 0.4 * 3 / 13),
        "grey": np.ptp(left, axis=1) < 2,
    }


def hole(run, size):
    erased = run(repeated(np.full((*size, 3), 200)))[..., 0] < 100
    erased = erased[cut := erased.any(axis=(1, 2))]
    rows, columns = erased.any(axis=2), erased.any(axis=1)
    # Sizes are whole pixels. Spreading each over its pixel lets a continuous distribution judge them.
    within_pixel = np.random.default_rng(0).uniform(-0.45, 0.45, (2, len(erased)))
    return {
        "cut": cut,
        "height": (rows.sum(axis=1) + within_pixel[0]) / size[0],
        "width": (columns.sum(axis=1) + within_pixel[1]) / size[1],
        "x": columns.argmax(axis=1) / (size[1] - columns.sum(axis=1)),
        "y": rows.argmax(axis=1) / (size[0] - rows.sum(axis=1)),
    }


def tone(run, size):
    """Every level once, in each channel."""
    levels = np.resize(np.arange(256), size)
    curve = run(repeated(np.dstack([levels] * 3)))[..., 0].reshape(COUNT, -1)[:, :256].astype(float).round()
    return {
        "gamma": np.log(np.maximum(curve[:, 60:120], 0.5) / 255).mean(axis=1)
        / np.log(np.arange(60, 120) / 255).mean(),
        "inverted": curve[:, 255] < 128,
        "threshold": (np.abs(curve - np.arange(256)) < 1).sum(axis=1) / 255,
        "bits": np.log2([len(set(row)) for row in curve]).round(),
    }


def texture(run, size):
    """The left half is flat grey, and the right half is black with one white pixel."""
    image = np.full((*size, 3), 100)
    image[:, 60:] = 0
    image[30, 75] = 255
    result = run(repeated(image))[..., 1].astype(float)
    spread = result[:, 24:37, 69:82]
    y, x = np.indices(spread.shape[1:]) - 6
    xx, yy, xy = (
        (spread * term).sum(axis=(1, 2)) / spread.sum(axis=(1, 2)) for term in (x * x, y * y, -x * y)
    )
    return {
        "std": result[:, :, :50].std(axis=(1, 2)) / 255,
        "degrees": np.degrees(np.arctan2(2 * xy, xx - yy)) / 2,
        "sigma": np.sqrt(np.abs(np.diff(result[:, 5, 48:72], axis=1)) @ (np.arange(23) - 11) ** 2 / 100),
    }


def channels(run, size):
    result = run(repeated(np.zeros((*size, 1)) + COLOUR))[:, 0, 0].astype(float).round()
    places = np.abs(result[..., None] - COLOUR).argmin(axis=-1)
    return {
        "order": places[:, 0] * 2 + (places[:, 1] > places[:, 2]),
        "dropped": (result == 0).sum(axis=1),
        "red_dropped": result[:, 0] == 0,
        "grey": np.ptp(result, axis=1) < 2,
        "inverted": result.sum(axis=1) > 400,
    }


def placed(run, size):
    shown = run(repeated(np.full((*size, 3), 200)))[..., 0] > 100
    rows, columns = shown.any(axis=2), shown.any(axis=1)
    holes = [ndimage.label(~image)[1] for image in shown]
    return {
        "left": columns.argmax(axis=1),
        "top": rows.argmax(axis=1),
        "height": rows.mean(axis=1),
        "holes": np.array(holes),
    }


def uniform(low, high):
    def check(values):
        slack = (high - low) * 0.08
        assert abs(values.min() - low) < slack
        assert abs(values.max() - high) < slack
        assert stats.kstest(values, stats.uniform(low, high - low).cdf).statistic < 0.1

    return check


def whole(low, high):
    def check(values):
        assert set(values) == set(range(low, high + 1))
        assert stats.chisquare(np.unique(values, return_counts=True)[1]).pvalue > 1e-4

    return check


def rate(p):
    def check(values):
        assert stats.binomtest(int(values.sum()), len(values), p).pvalue > 1e-4

    return check


def near(value, tolerance):
    def check(values):
        assert np.abs(values - value).max() < tolerance

    return check


def sometimes(p, neutral, tolerance, check_rest):
    def check(values):
        changed = np.abs(values - neutral) > tolerance
        rate(p)(changed)
        check_rest(values[changed])

    return check


def assert_independent(a, b):
    assert abs(np.corrcoef(a, b)[0, 1]) < 4 / np.sqrt(len(a))


def assert_drawn(measured, expected):
    """Each value has its distribution, and tells nothing of the next image's or of another value."""
    for name, check in expected.items():
        check(measured[name])
    varying = [measured[name] for name, check in expected.items() if "near" not in check.__qualname__]
    for position, values in enumerate(varying):
        assert_independent(values[1:], values[:-1])
        for other in varying[:position]:
            if len(other) == len(values):
                assert_independent(values, other)

"""Ops as `keras.layers`."""

import math
from functools import reduce
from operator import add
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.primitives import Hsv, Primitive
from augbridge.core.ranges import Pair, bounds, tidy
from augbridge.libraries.calls import Call, call
from augbridge.libraries.matches import (
    Match,
    Rules,
    anywhere,
    is_symmetric,
    mapped,
    nothing,
    reach,
    stock,
    zoom_as,
)
from augbridge.libraries.native import Native, as_itself
from augbridge.libraries.source import calls_of, module
from augbridge.libraries.translation import Request, Translation, in_a_graph, judge, resamples_in_place
from augbridge.ops.geometry import Resampling

RULES = Rules()
FILL_MODES = {"constant": "constant", "edge": "nearest", "reflect": "reflect"}
# Other layers may compute in the input's dtype, where uint8 wraps around or is refused.
_CASTING = ("keras_cv.", *(f"keras.layers.{name}" for name in ("RandomFlip", "RandomRotation", "Rescaling")))
_NEAREST_FILLS = {
    "mirror": ("reflect", "its reflection repeats the edge pixel"),
    "wrap": ("wrap", "it does not blend across the seam of a wrap"),
}


def translate(request: Request) -> Translation:
    return translate_with(RULES, "keras", request)


def translate_with(rules: Rules, backend: str, request: Request) -> Translation:
    matches = ((step, rules.match(step.op, step.before)) for step in request.steps)
    rows = (judge(step, match, request, has_kernel, "Keras") for step, match in matches)
    return Translation(backend, request, tuple(map(in_a_graph, rows)))


def opening_calls(translation: Translation) -> list[Call]:
    """A cast to float32, unless the first layer does that itself."""
    rows = (row for row in translation.rows if row.calls or row.verdict == "bridged")
    first = next(rows, None)
    casts = first and (not first.calls or first.calls[0].name.path.startswith(_CASTING))
    return [] if casts else [layer("Rescaling", scale=1.0)]


def source(translation: Translation, imports: str = "import keras") -> str:
    return module(
        translation, imports, "keras.layers.Pipeline([", calls_of, map(repr, opening_calls(translation))
    )


def has_kernel(primitive: Primitive, channels: int | None) -> bool:
    return (
        primitive.sampling.fill in FILL_MODES if resamples_in_place(primitive) else isinstance(primitive, Hsv)
    )


def layer(name: str, /, **arguments: Any) -> Call:
    return call(f"keras.layers.{name}", **arguments)


def _warp(op: Resampling, frame: Frame, name: str, **factors: Any) -> Match:
    sampling = op.sampling(frame)
    mode, gap = _NEAREST_FILLS.get(sampling.fill) or (FILL_MODES[sampling.fill], "")
    value = sampling.fill_value if sampling.fill == "constant" else None
    warp = layer(name, **factors, fill_mode=mode, fill_value=value, interpolation=sampling.interpolation)
    return stock(warp).but(gap, gap).always_applied(op)


def flip_mode(op: ops.Op) -> str:
    return "horizontal" if isinstance(op, ops.HorizontalFlip) else "vertical"


@RULES.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: ops.Op, frame: Frame) -> Match:
    return stock(layer("RandomFlip", mode=flip_mode(op))).but(op.p != 0.5, "it flips half of the images")


@RULES.of(ops.Rotate)
def _rotate(op: ops.Rotate, frame: Frame) -> Match:
    return _warp(op, frame, "RandomRotation", factor=mapped(op.degrees, lambda degrees: degrees / 360))


@RULES.of(ops.Shift)
def _shift(op: ops.Shift, frame: Frame) -> Match:
    return _warp(op, frame, "RandomTranslation", height_factor=op.y, width_factor=op.x)


@RULES.of(ops.Zoom)
def _zoom(op: ops.Zoom, frame: Frame) -> Match:
    view, drawing = zoom_as(op, "view")
    factor = mapped(view, lambda share: min(share - 1, 1.0))
    match = _warp(op, frame, "RandomZoom", height_factor=factor, width_factor=factor if op.per_axis else None)
    return match.but(view[1] > 2, "it shrinks to half at most") + drawing


@RULES.of(ops.Shear)
def _shear(op: ops.Shear, frame: Frame) -> Match:
    x, y = ((0.0, min(math.tan(math.radians(reach(span))), 1.0)) for span in (op.x, op.y))
    match = _warp(op, frame, "RandomShear", x_factor=x, y_factor=y)
    return match.but(True, "it shears about a corner, with a random sign")


def affine_by_layers(rules: Rules, op: ops.Affine, frame: Frame) -> Match:
    shared = {name: value for name, value in op.arguments().items() if name not in ("ops", "p")}
    children = [child.replace(**shared) if isinstance(child, Resampling) else child for child in op.ops]
    match = reduce(add, (rules.match(child, frame) for child in children)).always_applied(op)
    warps = sum(isinstance(child, Resampling) for child in children)
    return match.but(warps > 1, "each layer resamples and fills by itself")


@RULES.of(ops.Affine)
def _affine(op: ops.Affine, frame: Frame) -> Match:
    return affine_by_layers(RULES, op, frame)


@RULES.of(ops.Resize)
def _resize(op: ops.Resize, frame: Frame) -> Match:
    interpolation = op.sampling(frame).interpolation
    options = {"antialias": op.antialias or None, "crop_to_aspect_ratio": op.crop or None}
    match = stock(layer("Resizing", height=op.height, width=op.width, interpolation=interpolation, **options))
    return match.always_applied(op).but(interpolation == "nearest", "on torch it picks other nearest pixels")


@RULES.of(ops.CenterCrop)
def _center_crop(op: ops.CenterCrop, frame: Frame) -> Match:
    return stock(layer("CenterCrop", height=op.height, width=op.width)).always_applied(op)


@RULES.of(ops.RandomCrop)
def _random_crop(op: ops.RandomCrop, frame: Frame) -> Match:
    match = stock(layer("RandomCrop", height=op.height, width=op.width))
    return match.but(True, "it takes one window for a whole batch, and does not crop outside training")


@RULES.of(ops.RandomResizedCrop)
def _random_resized_crop(op: ops.RandomResizedCrop, frame: Frame) -> Match:
    zoom = layer("RandomZoom", height_factor=mapped(op.area, lambda area: math.sqrt(max(area, 1e-4)) - 1))
    resize = layer("Resizing", height=op.height, width=op.width, crop_to_aspect_ratio=True)
    return stock(zoom, resize).but(True, "its window is always central, with one aspect")


@RULES.of(ops.Pad)
def _pad(op: ops.Pad, frame: Frame) -> Match:
    sampling = op.sampling(frame)
    match = stock(layer("ZeroPadding2D", padding=op.pixels))
    match = match.but(sampling.fill != "constant" or sampling.fill_value, "it pads with zeros")
    return match.but(True, "it takes batches alone, and runs in tf.data only on TensorFlow")


@RULES.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    factor = op.offset or mapped(op.gain, lambda gain: min((gain - 1) / 2, 1.0))
    match = stock(layer("RandomBrightness", factor=factor, value_range=frame.value_range))
    return match.always_applied(op).but(op.gain, "it adds an offset instead of multiplying")


def contrast_about_channels(op: ops.Contrast, frame: Frame, made: Call) -> Match:
    luma = op.pivot == "luma" and frame.channels != 1
    return stock(made).always_applied(op).but(luma, "it pivots on each channel's mean, not on the luma")


@RULES.of(ops.Contrast)
def _contrast(op: ops.Contrast, frame: Frame) -> Match:
    low, high = bounds(op.factor)
    down, up = tidy(1 - low), tidy(high - 1)
    # Keras reads (a, b) as 1 - a to 1 + b, but sorts the pair first.
    factor = (down, up) if down <= up else (down, down)
    made = layer("RandomContrast", factor=factor, value_range=frame.value_range)
    match = contrast_about_channels(op, frame, made).noting("a pair, because a number only raises contrast")
    return match.but(down > up, "its range cannot reach further down than up")


def hsv_saturation(op: ops.Saturation, frame: Frame, **options: Any) -> Match:
    def to_factor(gain: Any) -> Any:
        return gain / (1 + gain)

    match = stock(layer("RandomSaturation", factor=mapped(op.factor, to_factor), **options))
    match = match.always_applied(op).drawn_as(op.factor, to_factor, "factor / (1 + factor)")
    return match.but(op.value_range(frame)[0] != 0, "it takes 0 for black")


@RULES.of(ops.Saturation)
def _saturation(op: ops.Saturation, frame: Frame) -> Match:
    if op.model == "hsv":
        match = hsv_saturation(op, frame, value_range=(0.0, 1.0))
        return match.noting("value_range=(0, 1), because the layer clips saturation to it, not pixels")
    low, high = mapped(op.factor, lambda factor: 1 - factor)
    made = layer("RandomColorDegeneration", factor=(low, max(high, -1.0)), value_range=frame.value_range)
    return stock(made).always_applied(op).but(high < -1, "its range must begin at 2 or below")


@RULES.of(ops.Hue)
def _hue(op: ops.Hue, frame: Frame) -> Match:
    match = stock(layer("RandomHue", factor=(0.0, reach(op.degrees) / 180), value_range=frame.value_range))
    return match.always_applied(op).but(not is_symmetric(op.degrees), "it turns either way at random")


@RULES.of(ops.Sharpness)
def _sharpness(op: ops.Sharpness, frame: Frame) -> Match:
    factor = mapped(op.factor, lambda sharpness: min(sharpness / 2, 1.0))
    match = stock(layer("RandomSharpness", factor=factor, value_range=frame.value_range))
    match = match.always_applied(op).but(bounds(op.factor)[1] > 2, "it stops at a factor of 2")
    return match.but(True, "it takes the outside for black, which marks the rim")


@RULES.of(ops.Grayscale)
def _grayscale(op: ops.Grayscale, frame: Frame) -> Match:
    if op.channels:
        return nothing("its layer keeps three channels")
    return stock(layer("RandomGrayscale", factor=op.p)).but(op.p == 1, "it is off outside training")


def _erasing(op: ops.Cutout | ops.RandomErasing, frame: Frame, scale: Pair) -> Call:
    fill = None if op.fill_value == "noise" else op.fill_value
    return layer(
        "RandomErasing", factor=(op.p, op.p), scale=scale, fill_value=fill, value_range=frame.value_range
    )


@RULES.of(ops.Cutout)
def _cutout(op: ops.Cutout, frame: Frame) -> Match:
    sides = op.height or op.size
    erasing = _erasing(op, frame, mapped(sides, lambda side: side**2))
    match = stock(erasing).drawn_as(sides, lambda side: side**2, "the square of each side")
    match = match.but((op.width or op.size) != sides, "its width and height share one range")
    match = match.but(op.fill_value == "noise", "its noise is half black")
    match = match.but(frame.value_range is None, "it clips the fill to 0..255")
    return match.but(not anywhere(op), "it puts the box anywhere")


@RULES.of(ops.Invert)
def _invert(op: ops.Invert, frame: Frame) -> Match:
    match = stock(layer("RandomInvert", factor=(op.p, op.p), value_range=frame.value_range))
    return match.but(op.value_range(frame)[0] != 0, "it takes 0 for black")


@RULES.of(ops.Solarize)
def _solarize(op: ops.Solarize, frame: Frame) -> Match:
    low, high = bounds(op.threshold)
    match = stock(layer("Solarization", threshold_factor=(0.0, high), value_range=frame.value_range))
    return match.always_applied(op).but(low, "its threshold always ranges from black")


def truncating(match: Match, frame: Frame) -> Match:
    """For layers that cast to whole levels, where rescaling can leave a level a hair short."""
    return match.but(frame.value_range != (0, 255), "it rounds rescaled values down")


@RULES.of(ops.Posterize)
def _posterize(op: ops.Posterize, frame: Frame) -> Match:
    fewest, most = bounds(op.bits)
    factor = fewest, most + (fewest < most)
    match = stock(layer("RandomPosterization", factor=factor, value_range=frame.value_range))
    return truncating(match.always_applied(op).noting("its upper bound is exclusive", fewest < most), frame)


@RULES.of(ops.AutoContrast)
def _auto_contrast(op: ops.AutoContrast, frame: Frame) -> Match:
    match = stock(layer("AutoContrast", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it also runs outside training")


@RULES.of(ops.Equalize)
def _equalize(op: ops.Equalize, frame: Frame) -> Match:
    match = stock(layer("Equalization", value_range=frame.value_range)).always_applied(op)
    return match.but(True, "it pools one histogram over the whole batch")


@RULES.of(ops.CLAHE)
def _clahe(op: ops.CLAHE, frame: Frame) -> Match:
    settings = {"clip_limit": sum(bounds(op.limit)) / 2, "tile_grid_size": (op.tiles, op.tiles)}
    made = layer("ContrastLimitedAdaptiveHistogramEqualization", value_range=frame.value_range, **settings)
    return stock(made).always_applied(op).but(True, "it has one limit, and equalises each channel")


@RULES.of(ops.GaussianBlur)
def _gaussian_blur(op: ops.GaussianBlur, frame: Frame) -> Match:
    low, high = mapped(op.sigma, lambda sigma: max(sigma, 0.01))
    settings = {
        "kernel_size": 2 * op.radius + 1,
        "sigma": (min(low, 1.0), high),
        "value_range": frame.value_range,
    }
    match = stock(layer("RandomGaussianBlur", factor=(op.p, op.p), **settings))
    return match.but(True, "it draws once a batch, and darkens the rim")


@RULES.of(ops.GaussianNoise)
def _gaussian_noise(op: ops.GaussianNoise, frame: Frame) -> Match:
    low, high = op.value_range(frame)
    noise = layer("GaussianNoise", stddev=sum(bounds(op.std)) / 2)
    match = stock(layer("Rescaling", scale=1 / (high - low)), noise, layer("Rescaling", scale=high - low))
    return match.always_applied(op).but(True, "it has one deviation, and does not clip")


@RULES.of(ops.RandomErasing)
def _random_erasing(op: ops.RandomErasing, frame: Frame) -> Match:
    made = _erasing(op, frame, bounds(op.area))
    return stock(made).but(True, "it draws the square of each side, not an area and an aspect")


@RULES.of(ops.Perspective)
def _perspective(op: ops.Perspective, frame: Frame) -> Match:
    made = layer("RandomPerspective", factor=(op.p, op.p), scale=2 * reach(op.shift))
    return stock(made).but(True, "it has a constant fill alone, and its own way to draw the corners")


@RULES.of(ops.Elastic)
def _elastic(op: ops.Elastic, frame: Frame) -> Match:
    made = layer("RandomElasticTransform", factor=(op.p, op.p), value_range=frame.value_range)
    return stock(made).but(True, "it smooths noise instead of moving a grid, with a strength of its own")


@RULES.of(ops.Letterbox)
def _letterbox(op: ops.Letterbox, frame: Frame) -> Match:
    made = layer("Resizing", height=op.height, width=op.width, pad_to_aspect_ratio=True)
    return stock(made).but(True, "it pads with zeros before it resizes")


def in_written_order(rules: Rules, op: ops.Group | ops.ColorJitter, frame: Frame) -> Match:
    children = op.parts if isinstance(op, ops.ColorJitter) else op.ops
    match = reduce(add, (rules.match(child, frame) for child in children), stock()).always_applied(op)
    return match.but(isinstance(op, ops.ColorJitter) and len(children) > 1, "the order is fixed")


@RULES.of(ops.Group, ops.ColorJitter)
def _sequence(op: ops.Group | ops.ColorJitter, frame: Frame) -> Match:
    return in_written_order(RULES, op, frame)


@RULES.of(ops.RandAugment)
def _rand_augment(op: ops.RandAugment, frame: Frame) -> Match:
    made = layer("RandAugment", value_range=frame.value_range, num_ops=op.count, factor=op.magnitude)
    return stock(made).always_applied(op).but(True, "it picks from other ops, once a batch, in one direction")


@RULES.of(ops.AugMix)
def _aug_mix(op: ops.AugMix, frame: Frame) -> Match:
    shape = {"num_chains": op.chains, "chain_depth": bounds(op.depth)[1], "alpha": op.alpha}
    made = layer("AugMix", value_range=frame.value_range, factor=op.magnitude, **shape)
    return stock(made).always_applied(op).but(True, "it picks from other ops, once a batch")


def mixing(op: ops.Op, made: Call) -> Match:
    gap = 'it needs a dict of "images" and one-hot "labels", and can pair an image with itself'
    return stock(made).always_applied(op).but(True, gap)


@RULES.of(ops.MixUp)
def _mix_up(op: ops.MixUp, frame: Frame) -> Match:
    return mixing(op, layer("MixUp", alpha=op.alpha))


@RULES.of(ops.CutMix)
def _cut_mix(op: ops.CutMix, frame: Frame) -> Match:
    return mixing(op, layer("CutMix", factor=(min(op.alpha, 1.0),) * 2))


@RULES.of(ops.Rescale)
def _rescale(op: ops.Rescale, frame: Frame) -> Match:
    return stock(layer("Rescaling", scale=op.scale, offset=op.offset or None))


@RULES.of(ops.Normalize)
def _normalize(op: ops.Normalize, frame: Frame) -> Match:
    gain, bias = op.coefficients()
    if len(gain) == 1:
        return stock(layer("Rescaling", scale=gain[0], offset=bias[0]))
    # A `Normalization` with given statistics fails inside a `Pipeline`.
    return stock(layer("Rescaling", scale=list(gain), offset=list(bias)))


@RULES.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    match = stock(layer("LayerNormalization", axis=(1, 2, 3), epsilon=1e-12, center=False, scale=False))
    return match.but(True, "it takes batches alone, and runs in tf.data only on TensorFlow")


def own_layer(op: Native, frame: Frame, *libraries: str) -> Match:
    match, steady = as_itself(op, frame, *libraries), op.for_eval()
    overruled = op.always is not None or (isinstance(steady, Native) and steady.step is not op.step)
    return match.but(match.calls and overruled, "it does something else outside training")


@RULES.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    return own_layer(op, frame, "keras")

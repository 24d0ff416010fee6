"""The traps of ImageDataGenerator."""

from __future__ import annotations

import math
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from augbridge.core.frame import Frame
from augbridge.core.ranges import span
from augbridge.libraries.host import BYTES
from augbridge.libraries.idg.host import GeneratorHost
from augbridge.libraries.idg.objects import specs_inside
from augbridge.libraries.idg.tables import UNSEEN_PIXELS
from augbridge.libraries.traps import Problems, Traps

if TYPE_CHECKING:
    from augbridge.libraries.idg.reader import GeneratorReader

TRAPS = Traps()
_INTENT = "from_native(..., intent=True)"


def _shifts(generator: Any) -> list[tuple[str, Any]]:
    return [(name, getattr(generator, name)) for name in ("width_shift_range", "height_shift_range")]


def _reach(given: Any, side: int) -> float:
    if isinstance(given, Integral) and int(given) > 0:
        return int(given) - 1
    return float(np.max(np.abs(given or 0)) * (side if np.max(given or 0) < 1 else 1))


def _pivots(generator: Any) -> bool:
    return bool(generator.rotation_range or generator.shear_range or generator.zoom_range != [1, 1])


@TRAPS.at("idg-shift-axes", fix=f"Swap the two and scale them by the aspect ratio, or use {_INTENT}.")
def _shift_axes(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    down = _reach(generator.width_shift_range, frame.width or 1)
    across = _reach(generator.height_shift_range, frame.height or 1)
    if not math.isclose(down, across):
        yield (
            "The shift axes are swapped: width_shift_range moves the image up and down (up to "
            f"{down:.4g} pixels), and height_shift_range left and right (up to {across:.4g})."
        )


@TRAPS.at("idg-shift-choice", fix="For a range, give one float below 1, or use Shift(x=(low, high)).")
def _shift_choice(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    for name, given in _shifts(generator):
        written = f"{name}={given!r}"
        if isinstance(given, list | tuple) and given:
            yield f"{written} is no interval: it picks one of those values, and gives it a random sign."


@TRAPS.at("idg-shift-pixels", fix="Give a float below 1 for a share of the side.")
def _shift_pixels(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    for name, value in _shifts(generator):
        if np.ndim(value) == 0 and value and value >= 1:
            whole = ", in whole pixels, with zero twice as likely as the rest"
            whole = whole if isinstance(value, Integral) else ""
            yield f"{name}={value!r} counts pixels: it moves the image by up to {_reach(value, 1):g}{whole}."


@TRAPS.at("idg-pivot", fix=f"Use square images, or {_INTENT}.")
def _pivot(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    away = abs(frame.height - frame.width) / math.sqrt(2) if frame.has_size else 0
    if _pivots(generator) and away:
        yield f"It turns, shears and zooms about a point {away:.0f} pixels off centre."


@TRAPS.at("idg-tiny-shear", fix="For a slope of 0.2, give shear_range=11.3.")
def _tiny_shear(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    degrees = abs(generator.shear_range)
    slope = math.sin(math.radians(degrees))
    if 0 < degrees <= 1:
        yield f"shear_range is in degrees: {degrees:g} is a slope of {slope:.4f}, nearly nothing."


@TRAPS.at("idg-shear-stretch", fix=f"Use Shear, which {_INTENT} gives.")
def _shear_stretch(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    cos = math.cos(math.radians(generator.shear_range))
    if (1 - cos) * (frame.height or 224) / 2 > UNSEEN_PIXELS:
        yield f"The shear also stretches the height, by up to {1 / cos - 1:.1%}."


@TRAPS.at("idg-zoom-distorts", fix="For an even zoom, use Zoom(view=...).")
def _zoom_distorts(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    low, high = sorted(generator.zoom_range)
    ratio = high / low if low > 0 else math.inf
    if ratio > 1:
        yield f"Width and height zoom separately, which distorts shapes by up to {ratio:.3g} to 1."


@TRAPS.at("idg-border", fix='Put "grid-" before the name, for the fill that other libraries mean.')
def _border(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    if generator.fill_mode == "constant" and GeneratorHost(generator).warps:
        yield 'fill_mode="constant" leaves a hard, jagged edge, where other libraries blend.'
    if generator.fill_mode == "wrap" and GeneratorHost(generator).warps:
        yield 'fill_mode="wrap" repeats the image with a period one pixel short.'


@TRAPS.at("idg-channel-shift", fix=f"Use ChannelShift, which {_INTENT} gives.")
def _channel_shift(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    if generator.channel_shift_range:
        yield (
            f"channel_shift_range adds one value of up to {abs(generator.channel_shift_range):g} levels to "
            "all channels, within each image's own extremes. That changes the brightness, not the colour."
        )


@TRAPS.at("idg-brightness-range", fix="Give it 0..255 images and use rescale=, which runs later.")
def _brightness_range(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    if generator.brightness_range and frame.value_range != BYTES:
        yield f"brightness_range cuts values down to 8 bits, which ruins images of {span(frame.value_range)}."


@TRAPS.at("idg-function-floats", fix="Put the transforms in the spec, where Native converts the values.")
def _function_floats(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    function = generator.preprocessing_function
    code = getattr(function, "__code__", None)
    if code is None or "uint8" in (*code.co_names, *code.co_consts) or frame.value_range != BYTES:
        return
    used = [function.__globals__.get(name) for name in code.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    if any(type(each).__module__.startswith("albumentations.") for each in used):
        yield (
            "preprocessing_function is given floats of 0..255, and calls Albumentations, whose colour "
            "transforms clip floats to 1. Unless the function converts them, the images turn almost black."
        )


@TRAPS.at(
    "idg-fit-skips-function", fix="Take the statistics with spec.fit, on Normalize() in the op's place."
)
def _fit_skips_function(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    if generator.preprocessing_function and generator.featurewise_center:
        yield "fit ignores preprocessing_function, so its statistics are of other values than it meets."


@TRAPS.at("idg-unfitted", fix=f"Call generator.fit(images) first, or {_INTENT}.fit(images).", left_out=True)
def _unfitted(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    if generator.featurewise_center and generator.mean is None and not (reader.awaits_fit or reader.intent):
        yield "The generator has not been fitted, so it skips its featurewise options."


@TRAPS.at("idg-zca-size", fix="Resize to 64x64 or less first, or use featurewise_std_normalization.")
def _zca_size(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    size = (frame.height * frame.width * (frame.channels or 3)) ** 2 * 4e-9 if frame.has_size else 0
    if generator.zca_whitening and size > 1:
        yield f"Whitening these images takes a matrix of {size:.0f} GB."


@TRAPS.at("idg-validation-augmented", fix="augbridge's flows give that subset the fixed steps alone.")
def _validation_augmented(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    host, inside = GeneratorHost(generator), specs_inside(generator.preprocessing_function)
    is_random = host.moves or generator.brightness_range or generator.channel_shift_range or inside
    if host.arguments()["validation_split"] and is_random:
        yield 'subset="validation" is augmented too.'


@TRAPS.at(
    "idg-flow-arguments",
    fix="Give validation_split to augbridge's flows, and dtype to ab.build.",
    left_out=True,
)
def _flow_arguments(generator: Any, frame: Frame, reader: GeneratorReader) -> Problems:
    chosen = GeneratorHost(generator).call.arguments
    if given := [f"{name}={chosen[name]!r}" for name in ("validation_split", "dtype") if name in chosen]:
        yield f"A spec does not hold {' and '.join(given)}, which is a matter for the flow."

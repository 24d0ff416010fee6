"""The traps of Albumentations."""

from collections.abc import Iterator
from typing import Any

import cv2

from augbridge.core.frame import Frame
from augbridge.libraries.albumentations.host import A, is_stock, needs_range
from augbridge.libraries.albumentations.reader import LibraryReader
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.reader import Visit
from augbridge.libraries.traps import Finding, Traps, names_of, span

TRAPS = Traps()
_WHOLE = "the pipeline"
_ANY_RANGE = (A.ChannelShuffle, A.ChannelDropout, A.ToRGB, A.Blur)
_AFFINE = ("Affine", "ShiftScaleRotate")
_RESIZING = (
    "Resize",
    "LongestMaxSize",
    "SmallestMaxSize",
    "RandomResizedCrop",
    "RandomSizedCrop",
    "RandomScale",
)


def findings(reader: LibraryReader) -> Iterator[Finding]:
    for visit in reader.visits:
        yield from TRAPS.met(visit, type(visit.step).__name__ * is_stock(visit.step), reader)
    if isinstance(reader.source, A.Compose):
        yield from TRAPS.met(Visit(reader.source, reader.frame), _WHOLE, reader)


def _params(compose: Any, key: str) -> Any:
    return compose.processors[key].params if key in compose.processors else None


@TRAPS.at(
    "albumentations-shared-seed",
    _WHOLE,
    fix="Call compose.set_random_state(compose.random_generator, compose.py_random). A spec's "
    "ops never share draws.",
    left_out=True,
)
def _shared_seed(compose: Any, frame: Frame, reader: LibraryReader) -> Any:
    steps = [step for step, _ in reader.visits if step.seed is not None and _draws(step)]
    return len({id(step.py_random) for step in steps}) > 1 and (
        f"seed={compose.seed} gives every transform the same seed, so their draws move "
        f"together: {names_of(steps)}. "
        "Two flips always happen together or not at all."
    )


def _draws(step: Any) -> bool:
    steady = (
        A.Resize,
        A.CenterCrop,
        A.Normalize,
        A.ToFloat,
        A.FromFloat,
        A.Pad,
        A.LongestMaxSize,
        A.SmallestMaxSize,
    )
    return 0 < step.p < 1 or not (isinstance(step, steady) or type(step).__name__ == "ToTensorV2")


@TRAPS.at("albumentations-ignored-arguments", fix="Use this release's names, and strict=True.", left_out=True)
def _ignored_arguments(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    # A saved file also holds the arguments of a transform's base classes.
    unknown = getattr(step, "invalid_args", ())
    ignored = [name for name in unknown if name not in step.get_transform_init_args_names()]
    return ignored and f"It ignores {', '.join(ignored)}, and runs on its defaults instead."


@TRAPS.at("albumentations-float-range", fix="Give it uint8 or 0..1, and normalise last.")
def _float_range(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    if not (isinstance(step, A.BasicTransform) and is_stock(step) and needs_range(step)):
        return None
    wrong = frame.value_range != UNIT and frame.value_range != BYTES and not isinstance(step, _ANY_RANGE)
    values = f"images of {span(frame.value_range)}" if frame.value_range else "normalised images"
    return wrong and f"It takes floats for 0..1 and clips to that, but it is given {values}."


@TRAPS.at("albumentations-constant", "Affine", fix="Give a pair, as in rotate=(-30, 30).")
def _constant(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    ranges = {"rotate": (step.rotate, 0), "scale": (step.scale["x"], 1)}
    ranges |= {"translate_percent": (step.translate_percent["x"], 0)} if step.translate_percent else {}
    fixed = [
        f"{name} is always {low:g}" for name, ((low, high), idle) in ranges.items() if low == high != idle
    ]
    return fixed and f"A single number is a constant here, not a range: {', '.join(fixed)}."


@TRAPS.at(
    "albumentations-shear-axis", "Affine", fix='Name both axes, as in shear={"x": (-10, 10), "y": (0, 0)}.'
)
def _shear_axis(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    left_out = [
        axis for axis in "xy" if tuple(step.shear[axis]) == (1, 1) and step.shear["x"] != step.shear["y"]
    ]
    return (
        left_out
        and f"Every image is also sheared by 1 degree along {left_out[0]}, the axis that was left out."
    )


@TRAPS.at("albumentations-scale-distorts", *_AFFINE, fix="Use A.Affine(keep_ratio=True), or Zoom(scale=...).")
def _scale_distorts(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    low, high = step.scale["x"]
    distorts = 0 < low < high and not step.keep_ratio
    return (
        distorts
        and f"Width and height scale separately, which distorts shapes by up to {high / low:.3g} to 1."
    )


@TRAPS.at("albumentations-whole-pixels", *_AFFINE, fix="Use Shift, which moves by fractions of a pixel.")
def _whole_pixels(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    if not (step.translate_percent and frame.has_size):
        return None
    pairs = zip((step.translate_percent[axis] for axis in "yx"), frame.size, strict=True)
    few = [reach for shares, side in pairs if 0 < (reach := max(map(abs, shares)) * side) < 5]
    return few and f"Shifts are cut down to whole pixels, which is coarse for a limit of {few[0]:.2g}."


@TRAPS.at("albumentations-nearest-resize", *_RESIZING, fix="Use cv2.INTER_NEAREST_EXACT.")
def _nearest_resize(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    return (
        step.interpolation == cv2.INTER_NEAREST
        and "INTER_NEAREST takes each pixel from half a step to one side."
    )


@TRAPS.at(
    "albumentations-contrast-is-gain", "RandomBrightnessContrast", fix="Use Contrast, or A.ColorJitter."
)
def _contrast_is_gain(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    gain = span([1 + limit for limit in step.contrast_limit])
    return (
        any(step.contrast_limit)
        and f"Its contrast multiplies every value by {gain}, so a flat grey changes too."
    )


@TRAPS.at("albumentations-full-hue", "ColorJitter", fix="Give hue=, as in hue=0.05.")
def _full_hue(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    return (
        tuple(step.hue) == (-0.5, 0.5)
        and "The default hue turns by up to 180 degrees, so colours are random."
    )


@TRAPS.at("albumentations-sharpen-darkens", "Sharpen", fix="Give lightness=(1, 1).")
def _sharpen_darkens(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    loss = step.alpha[1] * (1 - step.lightness[0])
    return (
        step.method == "kernel"
        and loss > 0
        and f"A lightness below 1 darkens the image, by up to {loss:.0%}."
    )


@TRAPS.at("albumentations-autocontrast", "AutoContrast", fix="Use augbridge's AutoContrast.")
def _autocontrast(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    if step.method == "cdf":
        return 'method="cdf" equalises the histogram, which is not the stretch that other libraries mean.'
    return "It overlooks pixels of 255 when it finds the greatest value, and so stretches too far."


@TRAPS.at("albumentations-equalize-mode", "Equalize", fix='Use mode="cv", which is exactly OpenCV\'s.')
def _equalize_mode(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    return step.mode == "pil" and 'mode="pil" does not give what Pillow gives.'


@TRAPS.at("albumentations-shift-fraction", "RGBShift", fix="For one level, give 1 / 255.")
def _shift_fraction(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    reaches = [max(map(abs, limit)) for limit in (step.r_shift_limit, step.g_shift_limit, step.b_shift_limit)]
    return 1 in reaches and "A limit of 1 is read as the whole range, and shifts by up to 255 levels."


@TRAPS.at("albumentations-hole-units", "CoarseDropout", fix="Give both in pixels, or both as shares below 1.")
def _hole_units(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    mixed = step.hole_height_range[1] >= 1 and min(step.hole_height_range[0], step.hole_width_range[0]) < 1
    return (
        mixed
        and "A height that reaches 1 makes all sizes pixels, so the shares among them become 0 or 1 pixel."
    )


@TRAPS.at(
    "albumentations-holes-drop-targets", "CoarseDropout", fix="Keep it as ab.Native if you rely on that."
)
def _holes_drop_targets(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    return step.processors and "It drops the boxes and keypoints that it paints over. A spec's ops keep them."


@TRAPS.at("albumentations-box-over-edge", _WHOLE, fix="Give clip=True. A spec always clips.")
def _box_over_edge(compose: Any, frame: Frame, reader: LibraryReader) -> Any:
    boxes = _params(compose, "bboxes")
    return boxes and not boxes.clip and "A box a hair over the image's edge raises an error."


@TRAPS.at(
    "albumentations-target-names",
    _WHOLE,
    fix='Pass the labels of boxes as "box_labels", several masks as a dict under "masks", '
    'and "keypoints" as x, y.',
    left_out=True,
)
def _target_names(compose: Any, frame: Frame, reader: LibraryReader) -> Any:
    boxes, points = _params(compose, "bboxes"), _params(compose, "keypoints")
    names = [
        *compose.additional_targets,
        *(name for each in (boxes, points) if each for name in each.label_fields or ()),
    ]
    lacking = [f"the entries {', '.join(names)}"] * bool(names)
    lacking += [f"keypoints as {points.format!r}"] if points and points.format != "xy" else []
    return lacking and f"A spec has fixed names and formats for its targets, without {' or '.join(lacking)}."


@TRAPS.at(
    "albumentations-to-tensor",
    "ToTensorV2",
    fix="Use torch.from_numpy(x).permute(0, 3, 1, 2).",
    left_out=True,
)
def _to_tensor(step: Any, frame: Frame, reader: LibraryReader) -> Any:
    return "A spec gives NumPy arrays with channels last, not tensors with channels first."

"""The traps of Albumentations."""

from typing import Any

import cv2

from augbridge.core.frame import Frame
from augbridge.core.ranges import span
from augbridge.libraries.albumentations.geometry import unnamed_axes
from augbridge.libraries.albumentations.host import UNIT_CHANGES, A, is_stock, needs_range
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.reader import Reader
from augbridge.libraries.traps import Problems, Traps, images_of, names_of

TRAPS = Traps()
WHOLE = "the pipeline"
_ANY_RANGE = (A.ChannelShuffle, A.ChannelDropout, A.ToRGB, A.Blur)
_AFFINE = ("Affine", "ShiftScaleRotate")
_RESIZING = ("Resize", "LongestMaxSize", "SmallestMaxSize", "RandomResizedCrop", "RandomSizedCrop")
_STEADY = (A.Resize, A.CenterCrop, A.Pad, A.LongestMaxSize, A.SmallestMaxSize, *UNIT_CHANGES)


def _params(compose: Any, key: str) -> Any:
    return compose.processors[key].params if key in compose.processors else None


@TRAPS.at(
    "albumentations-shared-seed",
    WHOLE,
    fix="Call compose.set_random_state(compose.random_generator, compose.py_random). A spec's "
    "ops never share draws.",
    left_out=True,
)
def _shared_seed(compose: Any, frame: Frame, reader: Reader) -> Problems:
    steps = [step for step, _ in reader.visits if step.seed is not None and _draws(step)]
    if len({id(step.py_random) for step in steps}) > 1:
        yield (
            f"seed={compose.seed} gives every transform the same seed, so their draws move together: "
            f"{names_of(steps)}. Two flips always happen together or not at all."
        )


def _draws(step: Any) -> bool:
    return 0 < step.p < 1 or not (isinstance(step, _STEADY) or type(step).__name__ == "ToTensorV2")


@TRAPS.at("albumentations-ignored-arguments", fix="Use this release's names, and strict=True.", left_out=True)
def _ignored_arguments(step: Any, frame: Frame, reader: Reader) -> Problems:
    # A saved file also holds the arguments of a transform's base classes.
    unknown = getattr(step, "invalid_args", ())
    if ignored := [name for name in unknown if name not in step.get_transform_init_args_names()]:
        yield f"It ignores {', '.join(ignored)}, and runs on its defaults instead."


@TRAPS.at("albumentations-float-range", fix="Give it uint8 or 0..1, and normalise last.")
def _float_range(step: Any, frame: Frame, reader: Reader) -> Problems:
    if not (isinstance(step, A.BasicTransform) and is_stock(step) and needs_range(step)):
        return
    if frame.value_range not in (UNIT, BYTES) and not isinstance(step, _ANY_RANGE):
        yield f"It takes floats for 0..1 and clips to that, but it is given {images_of(frame.value_range)}."


@TRAPS.at("albumentations-constant", "Affine", fix="Give a pair, as in rotate=(-30, 30).")
def _constant(step: Any, frame: Frame, reader: Reader) -> Problems:
    ranges = {"rotate": (step.rotate, 0), "scale": (step.scale["x"], 1)}
    ranges |= {"translate_percent": (step.translate_percent["x"], 0)} if step.translate_percent else {}
    fixed = [
        f"{name} is always {low:g}" for name, ((low, high), idle) in ranges.items() if low == high != idle
    ]
    if fixed:
        yield f"A single number is a constant here, not a range: {', '.join(fixed)}."


@TRAPS.at(
    "albumentations-shear-axis", "Affine", fix='Name both axes, as in shear={"x": (-10, 10), "y": (0, 0)}.'
)
def _shear_axis(step: Any, frame: Frame, reader: Reader) -> Problems:
    for axis in unnamed_axes(step.shear):
        yield f"Every image is also sheared by 1 degree along {axis}, the axis that was left out."


@TRAPS.at("albumentations-scale-distorts", *_AFFINE, fix="Use A.Affine(keep_ratio=True), or Zoom(scale=...).")
def _scale_distorts(step: Any, frame: Frame, reader: Reader) -> Problems:
    low, high = step.scale["x"]
    if 0 < low < high and not step.keep_ratio:
        yield f"Width and height scale separately, which distorts shapes by up to {high / low:.3g} to 1."


@TRAPS.at("albumentations-whole-pixels", *_AFFINE, fix="Use Shift, which moves by fractions of a pixel.")
def _whole_pixels(step: Any, frame: Frame, reader: Reader) -> Problems:
    if not (step.translate_percent and frame.has_size):
        return
    pairs = zip((step.translate_percent[axis] for axis in "yx"), frame.size, strict=True)
    if few := [reach for shares, side in pairs if 0 < (reach := max(map(abs, shares)) * side) < 5]:
        yield f"Shifts are cut down to whole pixels, which is coarse for a limit of {few[0]:.2g}."


@TRAPS.at("albumentations-nearest-resize", *_RESIZING, "RandomScale", fix="Use cv2.INTER_NEAREST_EXACT.")
def _nearest_resize(step: Any, frame: Frame, reader: Reader) -> Problems:
    if step.interpolation == cv2.INTER_NEAREST:
        yield "INTER_NEAREST takes each pixel from half a step to one side."


@TRAPS.at(
    "albumentations-contrast-is-gain", "RandomBrightnessContrast", fix="Use Contrast, or A.ColorJitter."
)
def _contrast_is_gain(step: Any, frame: Frame, reader: Reader) -> Problems:
    gain = span([1 + limit for limit in step.contrast_limit])
    if any(step.contrast_limit):
        yield f"Its contrast multiplies every value by {gain}, so a flat grey changes too."


@TRAPS.at("albumentations-full-hue", "ColorJitter", fix="Give hue=, as in hue=0.05.")
def _full_hue(step: Any, frame: Frame, reader: Reader) -> Problems:
    if tuple(step.hue) == (-0.5, 0.5):
        yield "The default hue turns by up to 180 degrees, so colours are random."


@TRAPS.at("albumentations-sharpen-darkens", "Sharpen", fix="Give lightness=(1, 1).")
def _sharpen_darkens(step: Any, frame: Frame, reader: Reader) -> Problems:
    loss = step.alpha[1] * (1 - step.lightness[0])
    if step.method == "kernel" and loss > 0:
        yield f"A lightness below 1 darkens the image, by up to {loss:.0%}."


@TRAPS.at("albumentations-autocontrast", "AutoContrast", fix="Use augbridge's AutoContrast.")
def _autocontrast(step: Any, frame: Frame, reader: Reader) -> Problems:
    if step.method == "cdf":
        yield 'method="cdf" equalises the histogram, which is not the stretch that other libraries mean.'
    else:
        yield "It overlooks pixels of 255 when it finds the greatest value, and so stretches too far."


@TRAPS.at("albumentations-equalize-mode", "Equalize", fix='Use mode="cv", which is exactly OpenCV\'s.')
def _equalize_mode(step: Any, frame: Frame, reader: Reader) -> Problems:
    if step.mode == "pil":
        yield 'mode="pil" does not give what Pillow gives.'


@TRAPS.at("albumentations-shift-fraction", "RGBShift", fix="For one level, give 1 / 255.")
def _shift_fraction(step: Any, frame: Frame, reader: Reader) -> Problems:
    reaches = [max(map(abs, limit)) for limit in (step.r_shift_limit, step.g_shift_limit, step.b_shift_limit)]
    if 1 in reaches:
        yield "A limit of 1 is read as the whole range, and shifts by up to 255 levels."


@TRAPS.at("albumentations-hole-units", "CoarseDropout", fix="Give both in pixels, or both as shares below 1.")
def _hole_units(step: Any, frame: Frame, reader: Reader) -> Problems:
    if step.hole_height_range[1] >= 1 and min(step.hole_height_range[0], step.hole_width_range[0]) < 1:
        yield "A height that reaches 1 makes all sizes pixels, so the shares among them become 0 or 1 pixel."


@TRAPS.at(
    "albumentations-holes-drop-targets", "CoarseDropout", fix="Keep it as ab.Native if you rely on that."
)
def _holes_drop_targets(step: Any, frame: Frame, reader: Reader) -> Problems:
    if step.processors:
        yield "It drops the boxes and keypoints that it paints over. A spec's ops keep them."


@TRAPS.at("albumentations-box-over-edge", WHOLE, fix="Give clip=True. A spec always clips.")
def _box_over_edge(compose: Any, frame: Frame, reader: Reader) -> Problems:
    boxes = _params(compose, "bboxes")
    if boxes and not boxes.clip:
        yield "A box a hair over the image's edge raises an error."


@TRAPS.at(
    "albumentations-target-names",
    WHOLE,
    fix='Give the entries their roles in Spec(targets=...), and pass "keypoints" as x, y.',
    left_out=True,
)
def _target_names(compose: Any, frame: Frame, reader: Reader) -> Problems:
    boxes, points = _params(compose, "bboxes"), _params(compose, "keypoints")
    names = list(compose.additional_targets)
    names += [name for each in (boxes, points) if each for name in each.label_fields or ()]
    lacking = [f"the entries {', '.join(names)}"] if names else []
    lacking += [f"keypoints as {points.format!r}"] if points and points.format != "xy" else []
    if lacking:
        yield f"The imported spec does not know {' or '.join(lacking)}."


@TRAPS.at(
    "albumentations-to-tensor",
    "ToTensorV2",
    fix="Use torch.from_numpy(x).permute(0, 3, 1, 2).",
    left_out=True,
)
def _to_tensor(step: Any, frame: Frame, reader: Reader) -> Problems:
    yield "A spec gives NumPy arrays with channels last, not tensors with channels first."

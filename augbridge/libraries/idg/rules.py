"""A spec as ImageDataGenerator's arguments.

The generator has one fixed order: a warp, flips, brightness, `preprocessing_function`, `rescale`, then
standardisation. So the ops that open and close a spec can be native, and the function bridges the rest.
"""

import math
from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.arrays import is_constant
from augbridge.core.frame import Frame
from augbridge.core.primitives import Linear, Primitive
from augbridge.core.ranges import bounds
from augbridge.libraries.calls import call
from augbridge.libraries.matches import (
    Match,
    Rules,
    is_pinned,
    is_symmetric,
    mapped,
    nothing,
    reach,
    stock,
    zoom_as,
)
from augbridge.libraries.source import module
from augbridge.libraries.translation import (
    Request,
    Row,
    Translation,
    judge,
    per_image_only,
    resamples_in_place,
)
from augbridge.ops.geometry import Flip, Resampling
from augbridge.spec import Step

RULES = Rules()
# The generator hands these to SciPy, whose plain "constant" and "wrap" mean something else.
FILL_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}
ORDERS = {"nearest": 0, "bilinear": 1}
_AFFINE_ORDER = (ops.Rotate, ops.Shift, ops.Shear, ops.Zoom)
_STAGES = (Resampling, ops.Brightness, ops.Rescale, ops.Standardize, ops.Normalize | ops.ZCAWhiten)
_HOOK = 1.5
UNSEEN_PIXELS = 0.1


def translate(request: Request) -> Translation:
    steps = request.steps
    matches = _in_order(steps, [RULES.match(step.op, step.before) for step in steps], request.stock)
    rows = [
        judge(*pair, request, has_kernel, "ImageDataGenerator") for pair in zip(steps, matches, strict=True)
    ]
    if request.standalone:
        rows = [_standalone(row, request) for row in rows]
    shaped = any(isinstance(row.op, Resampling) and row.calls for row in rows)
    caveats = (
        "These arguments hold for images of {}x{}, or of the same aspect ratio.".format(*request.shape),
    )
    return Translation("idg", request, tuple(rows), caveats if shaped else ())


def arguments_of(translation: Translation) -> dict[str, Any]:
    return {
        name: value
        for row in translation.rows
        for made in row.calls
        for name, value in made.arguments.items()
    }


def source(translation: Translation) -> str:
    unwritten = arguments_of(translation)

    def entries(row: Row) -> list[str]:
        names = [name for made in row.calls for name in made.arguments]
        return [f"{name}={unwritten.pop(name)!r}" for name in names if name in unwritten]

    imports = "from tensorflow.keras.preprocessing.image import ImageDataGenerator"
    return module(translation, imports, "ImageDataGenerator(", entries)


def has_kernel(primitive: Primitive, channels: int | None) -> bool:
    if isinstance(primitive, Linear):
        plain_gain = len(primitive.bias) == 1 and is_constant(primitive.bias[0]) and not primitive.bias[0]
        return plain_gain and primitive.clip == (0, 255) and channels in (1, 3)
    return resamples_in_place(primitive)


def _stage(op: ops.Op) -> float:
    return next((rank for rank, kind in enumerate(_STAGES) if isinstance(op, kind)), _HOOK)


def _in_order(steps: list[Step], matches: list[Match], stock_only: bool) -> list[Match]:
    """Add a gap to each match that the generator would run at another point than the spec does."""
    # An op after the function is in place only if every later op is in place after it.
    first_closing, limit = len(steps), math.inf
    for step, match in reversed(list(zip(steps, matches, strict=True))):
        if match.gaps or not _HOOK < _stage(step.op) < limit:
            break
        first_closing, limit = first_closing - 1, _stage(step.op)
    placed, reached, used = [], -1.0, set[str]()
    for position, (step, match) in enumerate(zip(steps, matches, strict=True)):
        stage = _stage(step.op)
        names = {name for made in match.calls or () for name in made.arguments}
        # Native warps are symmetric, so a flip before one draws the same pictures as a flip after it.
        free = isinstance(step.op, Flip) or match.calls == ()
        late = reached >= _HOOK and not stock_only if free else stage <= reached
        early = not stock_only and stage > _HOOK and position < first_closing
        if used & (names - {"fill_mode", "cval", "interpolation_order"}):
            match = nothing("an earlier op has taken the generator's argument for it")
        match = match.but(match.calls and (late or early), "it runs at another point of its fixed order")
        if match.gaps and not stock_only:
            reached = max(reached, _HOOK)
        else:
            reached, used = reached if free else max(reached, stage), used | names
        placed.append(match)
    return placed


def _standalone(row: Row, request: Request) -> Row:
    """The generator's own flows neither tell a spec the size nor let it change."""
    op, before, after, _ = row.step
    if op.mixes:
        return per_image_only(row)
    if isinstance(op, Resampling) and request.shape[0] is None:
        note = "The generator's geometry depends on the images' shape. Pass image_size=(height, width)."
        return replace(row, verdict="unsupported", calls=(), note=note)
    result, given = request.spec.output(*request.shape), request.steps[0].before
    resized = after.size != before.size and result.size != given.size
    if resized or after.channels != before.channels:
        note = "The generator's flows cannot change an image's shape. ab.build and augbridge's flows can."
        return replace(row, verdict="unsupported", calls=(), note=note)
    return row


def _arguments(**arguments: Any) -> Match:
    return stock(call("ImageDataGenerator", **arguments))


@RULES.of(ops.HorizontalFlip, ops.VerticalFlip)
def _flip(op: ops.Op, frame: Frame) -> Match:
    name = "horizontal_flip" if isinstance(op, ops.HorizontalFlip) else "vertical_flip"
    return _arguments(**{name: True}).but(op.p != 0.5, "it flips half of the images")


@RULES.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Affine)
def _affine(op: Resampling, frame: Frame) -> Match:
    children = op.ops if isinstance(op, ops.Affine) else (op,)
    kinds = [type(child) for child in children]
    if not frame.has_size or not set(kinds) <= set(_AFFINE_ORDER) or len(set(kinds)) < len(kinds):
        return nothing("its warp holds one each of rotation, shift, shear and zoom, on images of one size")
    arguments: dict[str, Any] = {}
    match = stock().always_applied(op)
    for child in children:
        more, differences = _affine_arguments(child, frame)
        arguments, match = arguments | more, (match + differences).always_applied(child)
    sampling = op.sampling(frame)
    match += _arguments(
        **arguments,
        fill_mode=FILL_MODES[sampling.fill],
        cval=sampling.fill_value if sampling.fill == "constant" else None,
        interpolation_order=0 if sampling.interpolation == "nearest" else None,
    )
    off_centre = frame.height != frame.width and kinds != [ops.Shift]
    match = match.but(off_centre, "it pivots off the centre of images that are not square")
    return match.but(
        kinds != sorted(kinds, key=_AFFINE_ORDER.index), "it rotates, shifts, shears and zooms, in that order"
    )


def _affine_arguments(op: ops.Op, frame: Frame) -> tuple[dict[str, Any], Match]:
    def both_ways(*spans: Any) -> Match:
        return stock().but(not all(map(is_symmetric, spans)), "its ranges are symmetric")

    if isinstance(op, ops.Rotate):
        return {"rotation_range": reach(op.degrees)}, both_ways(op.degrees)
    if isinstance(op, ops.Shift):
        shifts = {
            "height_shift_range": _shift(reach(op.x) * frame.width, frame.height),
            "width_shift_range": _shift(reach(op.y) * frame.height, frame.width),
        }
        return shifts, both_ways(op.x, op.y).noting("its two shift arguments move each other's axis")
    if isinstance(op, ops.Shear):
        angle = math.radians(reach(op.x))
        stretch = (1 - math.cos(angle)) * frame.height / 2
        match = both_ways(op.x).but(stretch > UNSEEN_PIXELS, "its shear also stretches the height")
        return {"shear_range": reach(op.x)}, match.but(reach(op.y), "it shears along x alone")
    assert isinstance(op, ops.Zoom)
    view, match = zoom_as(op, "view")
    return {"zoom_range": view}, match.but(
        not (op.per_axis or is_pinned(view)), "it zooms each axis separately"
    )


def _shift(pixels: float, side: int) -> float:
    """The generator reads a number below 1 as a share of `side`, and any other as pixels."""
    return pixels / side if pixels < side - 1e-6 else float(side if pixels < side else pixels)


@RULES.of(ops.Brightness)
def _brightness(op: ops.Brightness, frame: Frame) -> Match:
    if frame.value_range != (0, 255) or frame.channels not in (None, 1, 3):
        return nothing("its brightness takes RGB or grey images of 0..255")
    gain = bounds(op.gain) if op.gain else mapped(op.offset, lambda offset: max(1 + 2 * offset, 0.0))
    match = _arguments(brightness_range=gain).always_applied(op)
    return match.but(op.offset, "it multiplies instead of adding an offset")


@RULES.of(ops.Rescale)
def _rescale(op: ops.Rescale, frame: Frame) -> Match:
    return nothing("its rescale has no offset") if op.offset else _arguments(rescale=op.scale)


@RULES.of(ops.Standardize)
def _standardize(op: ops.Standardize, frame: Frame) -> Match:
    return _arguments(samplewise_center=True, samplewise_std_normalization=True)


@RULES.of(ops.Normalize, ops.ZCAWhiten)
def _fitted(op: ops.Op, frame: Frame) -> Match:
    name = "zca_whitening" if isinstance(op, ops.ZCAWhiten) else "featurewise_std_normalization"
    match = _arguments(featurewise_center=True, **{name: True})
    return match.but(True, "it takes its statistics from generator.fit(images), not from the spec")

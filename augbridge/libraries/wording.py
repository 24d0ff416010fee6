"""What an op does, in plain words and units."""

from collections.abc import Callable, Sequence
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.libraries.matches import is_pinned
from augbridge.libraries.native import Native
from augbridge.libraries.reader import scaled
from augbridge.libraries.traps import span
from augbridge.ops import Op
from augbridge.ops.base import Container
from augbridge.ops.geometry import Filling

_FILLS = {
    "edge": "the nearest edge pixel",
    "reflect": "a reflection",
    "mirror": "a reflection about the edge pixel",
    "wrap": "the opposite side",
}


def in_words(op: Op, frame: Frame) -> str:
    """A clause, as in "turns by -20 to 20 degrees counter-clockwise"."""
    text = _WORDS.get(type(op), _from_docstring)(op, frame)
    if isinstance(op, Filling) and op.fill:
        text += f", filling with {_FILLS.get(op.fill) or f'the value {op.fill_value or 0:g}'}"
    return text if op.p == 1 else f"{text} ({op.p:.0%} of images)"


def sequence_in_words(steps: Sequence[Any], frame: Frame) -> str:
    if [type(op) for op in steps] == [ops.Brightness] * 3 and steps[0].gain and steps[1].offset:
        # A gain and an offset that clip once are imported at a lower scale, which the third op undoes.
        restore = steps[2].gain and is_pinned(steps[2].gain) and steps[2].gain[0]
        if restore and all(op.p == 1 for op in steps):
            gain, offset = scaled(steps[0].gain, restore), scaled(steps[1].offset, restore)
            return f"multiplies the values by {span(gain)} and adds {_percent(offset)} of the value range"
    return ", then ".join(in_words(op, frame) for op in steps)


def _percent(pair: Any) -> str:
    return f"{span([100 * value for value in pair])}%"


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in values)


def _summary(thing: Any) -> str:
    line = (thing.__doc__ or "").strip().partition("\n")[0].partition(". ")[0].rstrip(".").replace("`", "")
    return line[:1].lower() + line[1:]


def _from_docstring(op: Op, frame: Frame) -> str:
    return f"applies {op.replace(p=1)!r}: {_summary(op)}"


def _native(op: Native, frame: Frame) -> str:
    summary = _summary(op.step) if op.host.is_stock and op.host.library == "albumentations" else ""
    return f"runs {op.host.name}" + f" ({summary})" * bool(summary)


def _shift(op: ops.Shift, frame: Frame) -> str:
    def along(shares: Any, side: Any, name: str, way: str) -> str:
        pixels = f" ({span([share * side for share in shares])} pixels)" if side else ""
        return f"{way} by {_percent(shares)} of the {name}{pixels}" * any(shares)

    parts = along(op.x, frame.width, "width", "right"), along(op.y, frame.height, "height", "down")
    return f"moves {' and '.join(filter(None, parts)) or 'nothing'}"


def _zoom(op: Any, frame: Frame) -> str:
    sizes = op.scale or [1 / view for view in op.view[::-1]]
    return f"scales {'width and height separately' if op.per_axis else 'the content'} to {_percent(sizes)}"


def _brightness(op: ops.Brightness, frame: Frame) -> str:
    if op.gain:
        return f"multiplies the values by {span(op.gain)}"
    return f"adds {_percent(op.offset)} of the value range"


def _holes(op: Any, frame: Frame) -> str:
    count = f"{span(op.holes)} boxes" if isinstance(op, ops.CoarseDropout) else "a box"
    sides = f"{_percent(op.height or op.size)} of the height and {_percent(op.width or op.size)} of the width"
    return f"paints {count} of {sides} with {'noise' if op.fill_value == 'noise' else f'{op.fill_value:g}'}"


def _normalize(op: ops.Normalize, frame: Frame) -> str:
    mean, std = (_numbers(each) if each else "a value yet to be fitted" for each in (op.mean, op.std))
    return f"subtracts {mean} and divides by {std}"


def _inside(op: Container, frame: Frame, joint: str) -> str:
    return joint.join(in_words(child, frame) for child in op.ops)


def _affine(op: Any, frame: Frame) -> str:
    first, last = op.ops[0], op.ops[-1]
    pinned = op.ops[2:] and isinstance(op.ops[-1], ops.Shift) and is_pinned(last.x) and is_pinned(last.y)
    # A fixed shift and its reverse move the point that the ops between them work about.
    if pinned and first == ops.Shift(scaled(last.x, -1), scaled(last.y, -1)):
        x, y = (50 + 100 * share[0] for share in (last.x, last.y))
        inner = _inside(op.replace(ops=op.ops[1:-1]), frame, ", then ")
        return f"in one warp about the point at {x:.0f}% of the width and {y:.0f}% of the height, {inner}"
    return f"in one warp, {_inside(op, frame, ', then ')}"


_WORDS: dict[type, Callable[[Any, Frame], str]] = {
    ops.HorizontalFlip: lambda op, frame: "mirrors left and right",
    ops.VerticalFlip: lambda op, frame: "mirrors top and bottom",
    ops.Transpose: lambda op, frame: "swaps rows and columns",
    ops.Rotate90: lambda op, frame: (
        f"turns by {span([90 * turn for turn in op.turns])} degrees"
        + ", in quarter turns" * (not is_pinned(op.turns))
    ),
    ops.Rotate: lambda op, frame: f"turns by {span(op.degrees)} degrees counter-clockwise",
    ops.Shift: _shift,
    ops.Zoom: _zoom,
    ops.Shear: lambda op, frame: (
        "shears by "
        + " and ".join(
            f"{span(getattr(op, axis))} degrees along {axis}" for axis in "xy" if any(getattr(op, axis))
        )
    ),
    ops.Affine: _affine,
    ops.Resize: lambda op, frame: f"{'crops the centre and ' * op.crop}resizes to {op.height}x{op.width}",
    ops.ResizeLongest: lambda op, frame: f"resizes the longer side to {op.size} pixels",
    ops.ResizeShortest: lambda op, frame: f"resizes the shorter side to {op.size} pixels",
    ops.CenterCrop: lambda op, frame: f"cuts {op.height}x{op.width} from the centre",
    ops.RandomCrop: lambda op, frame: f"cuts {op.height}x{op.width} from a random place",
    ops.RandomResizedCrop: lambda op, frame: (
        f"cuts out {_percent(op.area)} of the area, {span(op.aspect)} times as wide as high, "
        f"and resizes it to {op.height}x{op.width}"
    ),
    ops.Pad: lambda op, frame: f"adds {op.pixels} pixels on every side",
    ops.PadTo: lambda op, frame: f"pads to at least {op.height}x{op.width}",
    ops.Brightness: _brightness,
    ops.ChannelShift: lambda op, frame: (
        f"adds {_percent(op.offset)} of the value range to each channel separately"
    ),
    ops.Contrast: lambda op, frame: f"multiplies the contrast by {span(op.factor)}",
    ops.Saturation: lambda op, frame: f"multiplies the saturation by {span(op.factor)}",
    ops.Sharpness: lambda op, frame: f"sets the sharpness to {span(op.factor)}, where 1 changes nothing",
    ops.Hue: lambda op, frame: f"turns the hue by {span(op.degrees)} degrees",
    ops.ColorJitter: lambda op, frame: (
        f"in a random order, {', '.join(in_words(each, frame) for each in op.parts)}"
    ),
    ops.Grayscale: lambda op, frame: "turns the image grey" + ", in one channel" * bool(op.channels),
    ops.ChannelShuffle: lambda op, frame: "shuffles the channels",
    ops.Gamma: lambda op, frame: f"applies a gamma of {span(op.gamma)}",
    ops.Invert: lambda op, frame: "inverts the values",
    ops.Solarize: lambda op, frame: f"inverts the values above {_percent(op.threshold)} of the range",
    ops.Posterize: lambda op, frame: f"keeps {span(op.bits)} of 8 bits",
    ops.GaussianBlur: lambda op, frame: f"blurs with a sigma of {span(op.sigma)} pixels",
    ops.GaussianNoise: lambda op, frame: f"adds noise with a deviation of {_percent(op.std)} of the range",
    ops.Cutout: _holes,
    ops.CoarseDropout: _holes,
    ops.Group: lambda op, frame: sequence_in_words(op.ops, frame),
    ops.OneOf: lambda op, frame: f"either {_inside(op, frame, '; or ')}",
    ops.SomeOf: lambda op, frame: f"does {span(op.count)} of these: {_inside(op, frame, '; ')}",
    ops.Rescale: lambda op, frame: (
        f"multiplies by {op.scale:.4g}" + f" and adds {op.offset:.4g}" * bool(op.offset)
    ),
    ops.Normalize: _normalize,
    ops.Standardize: lambda op, frame: "gives each image a mean of 0 and a deviation of 1",
    ops.ZCAWhiten: lambda op, frame: "subtracts each channel's mean and decorrelates the pixels",
    ops.Custom: lambda op, frame: f"calls {op.name}",
    Native: _native,
}

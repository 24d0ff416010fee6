"""The tables of rules for Albumentations, and what the rules share.

Albumentations reads uint8 as 0..255 and floats as 0..1. A 0..255 spec therefore runs on uint8 until it
normalises, and every other spec on float32.
"""

from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame, Sampling
from augbridge.libraries.calls import Call, Name, call
from augbridge.libraries.matches import ExportRules, Match, nothing, stock
from augbridge.libraries.reader import ImportRules
from augbridge.ops import Op

EXPORTS, IMPORTS = ExportRules(), ImportRules()
BORDERS = {
    "constant": "BORDER_CONSTANT",
    "edge": "BORDER_REPLICATE",
    "reflect": "BORDER_REFLECT",
    "mirror": "BORDER_REFLECT_101",
    "wrap": "BORDER_WRAP",
}
INTERPOLATIONS = {"bilinear": "INTER_LINEAR", "nearest": "INTER_NEAREST"}
STORED_AS = "augbridge.native.albumentations.objects"
"""What files from `A.save` call the module of our classes. It must never change."""
# The arguments that the reader's methods `border`, `warping` and `resizing` read for a rule.
BORDER = ("border_mode", "fill", "fill_mask")
WARPING = ("interpolation", "mask_interpolation", "rotate_method", *BORDER)
RESIZING = ("interpolation", "mask_interpolation", "area_for_downscale")


def transform(name: str, op: Op, /, **arguments: Any) -> Call:
    return call(f"A.{name}", **arguments, p=op.p)


def is_bytes(frame: Frame) -> bool:
    return frame.value_range == (0, 255) and not frame.normalized


def on_colours(frame: Frame, *calls: Call) -> Match:
    usual = is_bytes(frame) or frame.value_range == (0, 1)
    return stock(*calls) if usual else nothing("its colour transforms clip floats to 0..1")


def border(sampling: Sampling) -> dict[str, Any]:
    value = sampling.fill_value if sampling.fill == "constant" else None
    return {"border_mode": Name(f"cv2.{BORDERS[sampling.fill]}"), "fill": value}


@EXPORTS.of(ops.HorizontalFlip, ops.VerticalFlip, ops.Transpose, ops.ChannelShuffle)
def _by_name(op: Op, frame: Frame) -> Match:
    return stock(transform(type(op).__name__, op))

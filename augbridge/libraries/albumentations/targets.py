"""What a spec says about its targets, in the arguments of stock transforms and of `A.Compose`."""

from dataclasses import replace
from typing import Any

from augbridge.core.roles import Role
from augbridge.libraries.calls import Call, Name
from augbridge.libraries.matches import Match
from augbridge.libraries.native import Held
from augbridge.libraries.translation import Request
from augbridge.ops import Op
from augbridge.ops.base import nested
from augbridge.ops.geometry import Flip
from augbridge.spec import Spec

TARGETS: dict[Role, str] = {
    "image": "image",
    "frames": "images",
    "mask": "mask",
    "boxes": "bboxes",
    "keypoints": "keypoints",
}
"""What Albumentations calls the roles that it has."""
BOX_LIMITS = ("min_area", "min_width", "min_height", "max_accept_ratio")


def additional_targets(spec: Spec) -> dict[str, str]:
    named = {key: TARGETS[role] for key, role in spec.targets if isinstance(key, str) and role in TARGETS}
    return {key: target for key, target in named.items() if key not in (*TARGETS.values(), "masks")}


def for_targets(match: Match, op: Op, request: Request) -> Match:
    """`match`, with the spec's `mask_fill`. Only stock exports have gaps, as our Compose closes them."""
    spec, unfilled = request.spec, []

    def filling(made: Call) -> Call:
        arguments: dict[str, Any] = {} if isinstance(made, Held) else made.arguments
        if "transforms" in arguments:
            return made.with_arguments(transforms=list(map(filling, arguments["transforms"])))
        if arguments.get("border_mode") == Name("cv2.BORDER_CONSTANT") and isinstance(spec.mask_fill, float):
            return made.with_arguments(fill_mask=spec.mask_fill)
        unfilled.append("border_mode" in arguments)
        return made

    if match.calls and spec.mask_fill is not None:
        match = replace(match, calls=tuple(map(filling, match.calls)))
    if not (request.stock and match.calls):
        return match
    mirrors = any(isinstance(each, Flip) for each in nested(op))
    match = match.but(any(unfilled), "it takes one mask_fill for all masks, and only with a constant fill")
    return match.but(mirrors and spec.keypoint_pairs, "it does not swap the keypoint_pairs")


def caveats(spec: Spec, reflects: bool) -> list[str]:
    """What a user of the stock pipeline must know about targets."""
    found, said = [], {*additional_targets(spec), *TARGETS.values(), "masks"}
    if reflects:
        found.append('Its borders repeat the boxes and keypoints. With those, use fill="constant".')
    if spec.min_visibility:
        found.append(f"Give it A.BboxParams(..., min_visibility={spec.min_visibility:g}).")
    for key, role in spec.targets:
        if role == "per_box":
            found.append(f"{key!r} follows the boxes only if it is in the label_fields of A.BboxParams.")
        elif role == "target_image" or (role in TARGETS and key not in said):
            found.append(f"It cannot treat {key!r} as the spec's {role}.")
    return found

"""The roles that the entries of a sample can have, and the keys that name them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Literal, TypeAlias, get_args

from augbridge.core.errors import suggest

Role: TypeAlias = Literal[
    "image", "frames", "target_image", "mask", "boxes", "keypoints", "per_box", "label", "keep"
]
BoxFormat: TypeAlias = Literal[
    "xyxy", "yxyx", "xywh", "cxcywh", "rel_xyxy", "rel_yxyx", "rel_xywh", "rel_cxcywh"
]
Key: TypeAlias = str | int
"""A name in a dict, a position in a tuple, or several of these joined by dots, as in "0.1"."""

DOCUMENTED: dict[Key, Role] = {
    "images": "image",
    "image": "image",
    "frames": "frames",
    "masks": "mask",
    "mask": "mask",
    "segmentation_masks": "mask",
    "segmentation_mask": "mask",
    "boxes": "boxes",
    "bboxes": "boxes",
    "box_labels": "per_box",
    "keypoints": "keypoints",
    "labels": "label",
    "label": "label",
}
"""The keys that have a role without being declared."""


def role_of(key: Key, declared: Mapping[Key, Role]) -> Role | None:
    """The role that its key alone gives an entry. `declared` is `spec.roles`."""
    return declared.get(key) or DOCUMENTED.get(key)


def as_key(key: Key) -> Key:
    """Files hold keys as text, so "1" and 1 are the same key."""
    return int(key) if not isinstance(key, str) or key.isdecimal() else key


def parse_targets(value: object) -> tuple[tuple[Key, Role], ...]:
    """`Spec(targets=)` as sorted pairs, which can be hashed and compared."""
    pairs = list(value.items()) if isinstance(value, Mapping) else () if value is None else value
    if not isinstance(pairs, list | tuple) or any(
        not isinstance(pair, list | tuple) or len(pair) != 2 for pair in pairs
    ):
        raise ValueError('give a role for each key, as in {"depth": "mask"}.')
    for key, role in pairs:
        is_position = isinstance(key, Integral) and not isinstance(key, bool) and int(key) >= 0
        if not (is_position or isinstance(key, str)):
            raise ValueError(f"{key!r} is no key. Give a name, or a position in a tuple from 0.")
        if role not in get_args(Role):
            raise ValueError(f"{role!r} is no role. {suggest(role, get_args(Role))}")
    roles = {as_key(key): role for key, role in pairs}
    return tuple(sorted(roles.items(), key=str))

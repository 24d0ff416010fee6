"""What the keys of a dict of training data mean."""

from collections.abc import Iterator, Mapping
from typing import Any

from augbridge.core.errors import DataError, SpecError, suggest

_SPELLINGS = {
    "images": ("images", "image"),
    "masks": ("masks", "mask", "segmentation_masks", "segmentation_mask"),
    "boxes": ("boxes", "bboxes"),
    "box_labels": ("box_labels",),
    "box_valid": ("box_valid",),
    "keypoints": ("keypoints",),
    "keypoint_visible": ("keypoint_visible",),
    "labels": ("labels", "label"),
}
_OWNERS = {"box_labels": "boxes", "box_valid": "boxes", "keypoint_visible": "keypoints"}
_TARGET_WORDS = ("mask", "box", "keypoint")
# These mark masks that are no pictures, and the names of files.
_PLAIN_WORDS = ("attention", "padding", "path", "name")
_ONLY_MASK = "masks"


def roles(element: Mapping[str, Any], moves_pixels: bool) -> dict[str, str]:
    """For each role that the dict fills, its key. Every other entry passes through as it is."""
    found: dict[str, str] = {}
    for role, spellings in _SPELLINGS.items():
        keys = [key for key in spellings if key in element]
        if len(keys) > 1:
            raise DataError(f"The dict has both {keys[0]!r} and {keys[1]!r}. Keep one of them.")
        found |= {role: keys[0]} if keys else {}
    if "images" not in found:
        raise DataError(f'A dict must hold its images under "images". This one has {list(element)}.')
    for role, owner in _OWNERS.items():
        if role in found and owner not in found:
            raise DataError(f"The dict has {role!r} and no {owner!r}. Pass the {owner} under that key.")
    others = {key: value for key, value in element.items() if key not in found.values()}
    for key in _all_keys(others) if moves_pixels else ():
        if _has_any(key, _TARGET_WORDS) and not _has_any(key, _PLAIN_WORDS):
            raise DataError(
                f'The spec moves pixels, and the entry {key!r} would not follow them. Use the keys "masks" '
                '(an array, or a dict of several), "boxes" and "keypoints", or rename it.'
            )
    return found


def from_keywords(entries: dict[str, Any]) -> dict[str, Any]:
    """Unlike a dict, keywords hold nothing that passes through, or a misspelt option would."""
    known = [key for spellings in _SPELLINGS.values() for key in spellings]
    for key in entries.keys() - known:
        raise SpecError(
            f"There is no argument {key!r}. {suggest(key, ['index', 'epoch', 'training', *known])}"
        )
    return entries


def named_masks(masks: Any) -> dict[str, Any]:
    return dict(masks) if isinstance(masks, Mapping) else {_ONLY_MASK: masks}


def with_entries(
    element: Mapping[str, Any], keys: Mapping[str, str], entries: Mapping[str, Any]
) -> dict[str, Any]:
    """`element` with new entries, given by role, under the keys that it uses."""
    result = {**element, **{keys.get(role, role): value for role, value in entries.items()}}
    if "masks" in entries and not isinstance(element[keys["masks"]], Mapping):
        result[keys["masks"]] = entries["masks"][_ONLY_MASK]
    return result


def _all_keys(element: Mapping[str, Any]) -> Iterator[str]:
    for key, value in element.items():
        yield key
        yield from _all_keys(value) if isinstance(value, Mapping) else ()


def _has_any(key: object, words: tuple[str, ...]) -> bool:
    return any(word in str(key).lower() for word in words)

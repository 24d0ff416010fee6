"""Stacks of pictures on arrays, where each sample may have its own size and its own number of them."""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from augbridge.core.batch import STACK_KINDS, Batch, Pictures, kind_of, stacked

_NO_PICTURE = np.empty((0, 0, 1), np.uint8)


def first_picture(key: str, pictures: Pictures) -> np.ndarray:
    """One that shows the target's dtype and channels. It may be empty."""
    if kind_of(key) not in STACK_KINDS:
        return pictures[0]
    for stack in pictures:
        if len(stack) or type(stack) is np.ndarray:
            return stack[0] if len(stack) else np.empty((0, 0, stack.shape[-1]), stack.dtype)
    return _NO_PICTURE


def on_stack(
    key: str, pictures: Pictures, images: Pictures, run: Callable[[Pictures, np.ndarray | None], Pictures]
) -> Pictures:
    """`run` on all of a target's pictures at once, with each one's sample unless there is one a sample.

    A target with no pixels takes the sizes of `images`, which have been through the same step.
    """
    like = first_picture(key, pictures)

    def empty(*counts: int) -> Pictures:
        return [np.empty((*counts, *image.shape[:2], like.shape[-1]), like.dtype) for image in images]

    if kind_of(key) not in STACK_KINDS:
        return run(pictures, None) if like.size else stacked(empty())
    counts, is_list = [len(stack) for stack in pictures], type(pictures) is list
    if not any(counts):
        return empty(0) if is_list else stacked(empty(0))
    flat = [each for stack in pictures for each in stack] if is_list else pictures.reshape(-1, *like.shape)
    results = run(flat, np.repeat(np.arange(len(counts)), counts))
    if not is_list and type(results) is not list:
        return results.reshape(len(counts), -1, *results.shape[1:])
    parts = (results[start:stop] for start, stop in pairwise(accumulate(counts, initial=0)))
    return [np.asarray(part) if len(part) else none for part, none in zip(parts, empty(0), strict=True)]


def dense(key: str, batch: Batch) -> np.ndarray:
    """A target of a stacked batch as one array. Short stacks are padded with zeros."""
    pictures = batch.targets[key]
    if type(pictures) is not list or kind_of(key) not in STACK_KINDS:
        return stacked(pictures)
    like = first_picture(key, pictures)
    depth = batch.targets["share"].shape[1] if kind_of(key) == "box_masks" else max(map(len, pictures))
    padded = np.zeros((len(pictures), depth, *batch.images.shape[1:3], like.shape[-1]), like.dtype)
    for target, stack in zip(padded, pictures, strict=True):
        for at, picture in enumerate(stack):
            target[at] = picture
    return padded


def trimmed(key: str, results: Pictures, given: Pictures) -> Pictures:
    """Takes off the padding of `dense`. The masks of boxes keep it, since the boxes do too."""
    if kind_of(key) not in STACK_KINDS or type(given) is not list:
        return results
    if kind_of(key) == "box_masks":
        return list(results)
    return [result[: len(stack)] for result, stack in zip(results, given, strict=True)]

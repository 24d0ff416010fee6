"""A spec inside an ImageDataGenerator that the user already has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from augbridge.augmenter import Augmenter, build
from augbridge.core import pixels
from augbridge.core.errors import UnsupportedError
from augbridge.spec import Spec, check_spec


def as_preprocessing_function(
    spec: Spec, backend: str = "cpu", seed: int | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function for `ImageDataGenerator(preprocessing_function=...)`. The spec must keep the shape.

    The generator calls it before `rescale`, so images from files arrive as 0..255, and it calls it for
    validation subsets too: give those a generator made from `spec.for_eval()`.

    >>> as_preprocessing_function(Spec([]))(np.full((8, 8, 3), 200, np.float32)).shape
    (8, 8, 3)
    """
    if check_spec(spec).needs_labels:
        mixing = next(op for op in spec.ops if op.mixes)
        raise UnsupportedError(
            f"{mixing!r} mixes the images and labels of a batch, and ImageDataGenerator hands its function "
            "one image and no label. Use ab.flow_from_directory or ab.flow."
        )
    return _PreprocessingFunction(build(spec, backend, seed=seed, dtype=np.float32, threads=1))


@dataclass(frozen=True)
class _PreprocessingFunction:
    augment: Augmenter

    def __call__(self, image: np.ndarray) -> np.ndarray:
        shape = pixels.as_batch(image)[0].shape[1:]
        frame = self.augment.spec.output(*shape)
        if (result := (*frame.size, frame.channels)) != shape:
            raise UnsupportedError(
                f"The spec turns an image of shape {shape} into {result}, and ImageDataGenerator needs the "
                "shape kept. Use ab.flow_from_directory or ab.flow, or remove the ops that change it."
            )
        return self.augment(image)

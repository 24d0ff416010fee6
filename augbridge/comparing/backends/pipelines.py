"""A user's own pipeline, run as its library runs it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from augbridge.comparing.backends.distributions import BatchFunction
from augbridge.core.errors import SpecError
from augbridge.core.optional import require
from augbridge.libraries import ALBUMENTATIONS, KERAS
from augbridge.libraries.library import library_of


def named_pipelines(pipelines: Any) -> dict[str, BatchFunction]:
    if pipelines is None:
        return {}
    named = pipelines if isinstance(pipelines, Mapping) else {"your pipeline": pipelines}
    return {str(name): _as_function(pipeline) for name, pipeline in named.items()}


def _as_function(pipeline: Any) -> BatchFunction:
    if isinstance(pipeline, list | tuple) and set(map(library_of, pipeline)) == {KERAS}:
        pipeline = require("keras").layers.Pipeline(list(pipeline))
    if hasattr(pipeline, "flow_from_directory"):
        return lambda images: next(pipeline.flow(images, batch_size=len(images), shuffle=False))
    if library_of(pipeline) is KERAS:
        as_array = require("keras").ops.convert_to_numpy
        return lambda images: as_array(pipeline(np.float32(images), training=True))
    if library_of(pipeline) is ALBUMENTATIONS:
        return lambda images: np.stack([np.atleast_3d(pipeline(image=image)["image"]) for image in images])
    if callable(pipeline):
        return lambda images: np.asarray(pipeline(images))
    raise SpecError(
        f"Cannot run {pipeline!r} as a pipeline. Give an ImageDataGenerator, Keras layers, an A.Compose, a "
        "function of a batch, or a dict from names to those."
    )

"""ImageDataGenerator's arguments, our function in its hook, and a seeded way to run it."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from augbridge.core.batch import Batch
from augbridge.core.draws import MASK
from augbridge.core.errors import SpecError
from augbridge.core.optional import require
from augbridge.core.primitives import Linear, Primitive, Warp
from augbridge.libraries.bridging import BridgedOp, at, image_by_image, index_matrix
from augbridge.libraries.idg import IDG, arguments_of
from augbridge.libraries.idg.tables import FILL_MODES, ORDERS
from augbridge.libraries.library import Driver
from augbridge.libraries.translation import Translation
from augbridge.spec import Section, Spec


def legacy_images() -> Any:
    """The one public home of ImageDataGenerator and its functions."""
    return require("tensorflow").keras.preprocessing.image


def export(translation: Translation, seed: int | None) -> dict[str, Any]:
    if seed is not None:
        raise SpecError("ImageDataGenerator takes no seed. Give it to its flow: generator.flow(x, seed=...).")
    arguments = arguments_of(translation)
    if sections := [translation.section(row) for row in translation.rows if row.verdict == "bridged"]:
        arguments["preprocessing_function"] = Bridge(sections)
    return arguments


class Bridge:
    """A `preprocessing_function`. Like the generator, it draws from NumPy's global state."""

    def __init__(self, sections: list[Section]) -> None:
        self.ops = [BridgedOp(section, IDG) for section in sections]

    def __call__(self, image: np.ndarray) -> np.ndarray:
        batch = Batch(image.astype(np.float32)[None], {})
        for op in self.ops:
            batch = op(batch, int(np.random.randint(MASK)))
        return batch.images[0]

    def __repr__(self) -> str:
        return f"<augbridge: {', '.join(repr(op.section.ops[0]) for op in self.ops)}>"


def specs_inside(function: Any) -> list[Spec]:
    """What a function from `export` or `as_preprocessing_function` runs."""
    if isinstance(function, Bridge):
        return [op.section for op in function.ops]
    spec = getattr(getattr(function, "augment", None), "spec", None)
    return [spec] if isinstance(spec, Spec) else []


@image_by_image
def kernel(primitive: Primitive, row: int, image: np.ndarray) -> np.ndarray:
    image = image.astype(np.float32, copy=False)
    if isinstance(primitive, Linear):
        return legacy_images().apply_brightness_shift(image, at(primitive.gain[0], row), scale=False)
    assert isinstance(primitive, Warp)
    sampling = primitive.sampling
    return legacy_images().apply_affine_transform(
        image,
        **_affine_arguments(index_matrix(primitive.matrix, row), *image.shape[:2]),
        row_axis=0,
        col_axis=1,
        channel_axis=2,
        fill_mode=FILL_MODES[sampling.fill],
        cval=sampling.fill_value,
        order=ORDERS[sampling.interpolation],
    )


def _affine_arguments(matrix: np.ndarray, height: int, width: int) -> dict[str, float]:
    """Solve `source = pivot + rotation @ (t + shear @ zoom @ (point - pivot))` for the generator's terms."""
    linear, offset = matrix[:2, :2], matrix[:2, 2]
    theta = math.atan2(linear[1, 0], linear[0, 0])
    unrotate = np.array([[math.cos(theta), math.sin(theta)], [-math.sin(theta), math.cos(theta)]])
    (zx, slant), (_, rise) = unrotate @ linear
    # The generator swaps the sides in its pivot.
    pivot = np.array([height - 1, width - 1]) / 2
    tx, ty = unrotate @ (offset + linear @ pivot - pivot)
    shear, zy = math.degrees(math.atan2(-slant, rise)), math.hypot(slant, rise)
    return {"theta": math.degrees(theta), "tx": tx, "ty": ty, "shear": shear, "zx": zx, "zy": zy}


def driver(translation: Translation) -> Driver:
    generator = legacy_images().ImageDataGenerator(**export(translation, None), dtype="float32")
    dice = random.Random(0)

    def augment(image: np.ndarray, key: int) -> np.ndarray:
        dice.seed(key)
        drawn = _draw(generator, dice.uniform, *image.shape[:2])
        return generator.standardize(generator.apply_transform(image.astype(np.float32), drawn))

    return lambda images, samples: np.stack(list(map(augment, images, samples.keys().tolist())))


def _draw(generator: Any, uniform: Callable[..., float], height: int, width: int) -> dict[str, Any]:
    """What `get_random_transform` gives. That draws from NumPy's global state, which other threads share."""

    def either_way(limit: float, side: int = 1) -> float:
        return uniform(-limit, limit) * (side if limit < 1 else 1)

    return {
        "theta": either_way(generator.rotation_range),
        "tx": either_way(generator.height_shift_range, height),
        "ty": either_way(generator.width_shift_range, width),
        "shear": either_way(generator.shear_range),
        "zx": uniform(*generator.zoom_range),
        "zy": uniform(*generator.zoom_range),
        "flip_horizontal": uniform(0, 1) < 0.5 and generator.horizontal_flip,
        "flip_vertical": uniform(0, 1) < 0.5 and generator.vertical_flip,
        "brightness": generator.brightness_range and uniform(*generator.brightness_range),
    }

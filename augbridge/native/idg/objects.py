"""ImageDataGenerator's arguments, our function in its hook, and a seeded way to run it."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from augbridge.core.draws import MASK, Samples, derive_seed
from augbridge.core.errors import SpecError
from augbridge.core.frame import Frame
from augbridge.core.libraries import require
from augbridge.core.primitives import Linear, Primitive, Warp
from augbridge.native.fragment import Fragment, index_matrix
from augbridge.native.idg.rules import FILL_MODES, ORDERS, has_kernel
from augbridge.native.translation import Translation


def legacy_images() -> Any:
    """The one public home of ImageDataGenerator and its functions."""
    return require("tensorflow").keras.preprocessing.image


def export(translation: Translation, seed: int | None) -> dict[str, Any]:
    if seed is not None:
        raise SpecError("ImageDataGenerator takes no seed. Give it to its flow: generator.flow(x, seed=...).")
    arguments = {k: v for row in translation.rows for made in row.calls for k, v in made.arguments.items()}
    if fragments := [Fragment.of(row.step) for row in translation.rows if row.verdict == "bridged"]:
        arguments["preprocessing_function"] = Bridge(fragments)
    return arguments


def _from_numpy(position: int, fragment: Fragment) -> int:
    return int(np.random.randint(MASK))


class Bridge:
    """A `preprocessing_function`. Like the generator, it draws from NumPy's global state."""

    def __init__(self, fragments: list[Fragment]) -> None:
        self.fragments = fragments
        self.next_key: Callable[[int, Fragment], int] = _from_numpy

    def __call__(self, image: np.ndarray) -> np.ndarray:
        # The generator goes on to scale the result in place.
        image = image.astype(np.float32)
        for position, fragment in enumerate(self.fragments):
            image = fragment.run(image, self.next_key(position, fragment), _kernel)
        return image

    def __repr__(self) -> str:
        return f"<augbridge: {', '.join(repr(fragment.op) for fragment in self.fragments)}>"


def _kernel(primitive: Primitive, frame: Frame, image: np.ndarray) -> np.ndarray | None:
    if not has_kernel(primitive, frame):
        return None
    if isinstance(primitive, Linear):
        return legacy_images().apply_brightness_shift(image, primitive.gain[0].item(), scale=False)
    assert isinstance(primitive, Warp)
    sampling = primitive.sampling
    return legacy_images().apply_affine_transform(
        image,
        **_affine_arguments(index_matrix(primitive.matrix), frame),
        row_axis=0,
        col_axis=1,
        channel_axis=2,
        fill_mode=FILL_MODES[sampling.fill],
        cval=sampling.fill_value,
        order=ORDERS[sampling.interpolation],
    )


def _affine_arguments(matrix: np.ndarray, frame: Frame) -> dict[str, float]:
    """Solve `source = pivot + rotation @ (t + shear @ zoom @ (point - pivot))` for the generator's terms."""
    linear, offset = matrix[:2, :2], matrix[:2, 2]
    theta = math.atan2(linear[1, 0], linear[0, 0])
    unrotate = np.array([[math.cos(theta), math.sin(theta)], [-math.sin(theta), math.cos(theta)]])
    (zx, slant), (_, rise) = unrotate @ linear
    # The generator swaps the sides in its pivot.
    pivot = np.array([frame.height - 1, frame.width - 1]) / 2
    tx, ty = unrotate @ (offset + linear @ pivot - pivot)
    shear = math.degrees(math.atan2(-slant, rise))
    return {
        "theta": math.degrees(theta),
        "tx": tx,
        "ty": ty,
        "shear": shear,
        "zx": zx,
        "zy": math.hypot(slant, rise),
    }


class Driver:
    """Runs the generator image by image.

    Its `get_random_transform` can only draw from NumPy's global state, which other threads share. So
    this draws the same terms from the same arguments, and the generator applies them.
    """

    def __init__(self, translation: Translation) -> None:
        self._generator = legacy_images().ImageDataGenerator(**export(translation, None), dtype="float32")
        self._random, self._batch_key = random.Random(0), 0
        if bridge := self._generator.preprocessing_function:
            bridge.next_key = self._next_key

    def __call__(self, images: np.ndarray, samples: Samples) -> np.ndarray:
        keys, results = samples.keys().tolist(), []
        self._batch_key = keys[0]
        for image, key in zip(images, keys, strict=True):
            self._random.seed(key)
            moved = self._generator.apply_transform(image.astype(np.float32), self._draw(*image.shape[:2]))
            results.append(self._generator.standardize(moved))
        return np.stack(results)

    def _next_key(self, position: int, fragment: Fragment) -> int:
        return (
            derive_seed(self._batch_key, position)
            if fragment.draws_per_batch
            else self._random.getrandbits(31)
        )

    def _draw(self, height: int, width: int) -> dict[str, Any]:
        generator, uniform = self._generator, self._random.uniform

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

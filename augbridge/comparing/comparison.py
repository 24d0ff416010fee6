"""`compare`: one spec on several backends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from augbridge.adapters.files import PathLike, find_images
from augbridge.augmenter import build
from augbridge.backends import BACKENDS, get_backend
from augbridge.comparing import measuring
from augbridge.core.errors import AugbridgeError
from augbridge.core.writing import write_atomically
from augbridge.native.translation import Request, Translation
from augbridge.spec import Spec, check_spec

SAMPLE_PHOTOS = Path(__file__).parent / "photos"
_PICTURES = 4


@dataclass
class Column:
    backend: str
    failure: str = ""
    translation: Translation | None = None
    error: float | None = None
    images_per_second: float | None = None
    replayed: list[np.ndarray] = field(default_factory=list)
    free: list[np.ndarray] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return "not run" if self.failure else self.translation.verdict if self.translation else "engine"


@dataclass
class Comparison:
    spec: Spec
    names: list[str]
    images: np.ndarray
    columns: list[Column]

    def save(self, path: PathLike) -> None:
        """Write one self-contained HTML file."""
        from augbridge.comparing.report import render

        write_atomically(path, render(self).encode(errors="replace"))


def compare(
    spec: Spec,
    data: PathLike | None = None,
    *,
    backends: Sequence[str] | None = None,
    size: tuple[int, int] = (224, 224),
    seed: int = 0,
    seconds: float = 1.0,
) -> Comparison:
    """Run `spec` on each backend over some images of the folder `data`, or over sample photos.

    Each backend replays the same draws, to be compared with `cpu`, and is timed for about `seconds`.
    A backend that is missing or fails gets its reason, and the others still run.
    """
    from augbridge.adapters.decoding import read_image

    check_spec(spec)
    chosen = {name: get_backend(name) for name in backends or BACKENDS}
    folder = Path(data or SAMPLE_PHOTOS)
    paths = find_images(folder)
    paths = paths[:: max(1, len(paths) // _PICTURES)][:_PICTURES]
    images = np.stack([read_image(path, size=size, interpolation="bilinear") for path in paths])
    if spec.value_range != (0, 255):
        images = np.interp(images, (0, 255), spec.value_range).astype(np.float32)
    expected = measuring.replay(spec, "cpu", images, seed)
    columns = [Column(name) for name in chosen]
    for column, backend in zip(columns, chosen.values(), strict=True):
        try:
            request = Request(spec, images.shape[1:], standalone=False)
            column.translation = backend.native.translate(request) if backend.native else None
            column.error = measuring.levels(
                spec, measuring.replay(spec, column.backend, images, seed), expected
            )
            column.replayed = measuring.replay(measuring.visible(spec), column.backend, images, seed)
            column.free = list(build(measuring.visible(spec), column.backend, seed=seed)(images))
            augment = build(spec, column.backend, seed=seed, dtype="float32")
            column.images_per_second = measuring.images_per_second(augment, images, seconds)
        except Exception as error:  # One broken library must not cost the other columns.
            column.failure = str(error) if isinstance(error, AugbridgeError) else repr(error)
    return Comparison(spec, [str(path.relative_to(folder)) for path in paths], images, columns)

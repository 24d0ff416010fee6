"""The arguments of the flows, validated."""

from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from pydantic import Field

from augbridge.core.draws import MASK
from augbridge.core.errors import SpecError
from augbridge.core.records import Number, Record, Side, Whole

ColorMode: TypeAlias = Literal["rgb", "rgba", "grayscale"]
ResizeFilter: TypeAlias = Literal["nearest", "bilinear", "bicubic", "hamming", "box", "lanczos"]
Subset: TypeAlias = Literal["training", "validation"]
SaveFormat: TypeAlias = Literal["png", "jpg", "jpeg", "bmp", "gif", "ppm", "tif", "tiff", "webp"]
OnError: TypeAlias = Literal["raise", "skip"]
Count: TypeAlias = Annotated[Whole, Field(ge=0, le=MASK)]
Positive: TypeAlias = Annotated[Whole, Field(ge=1, le=MASK)]

CACHE_BYTES = 2**30
# Each thread holds a batch in memory, and more than this gain little.
_MOST_THREADS = 16


class Extras(TypedDict, total=False):
    """The keyword-only arguments of every flow."""

    backend: str
    validation_split: float
    training: bool | None
    shard: tuple[int, int]
    resume: tuple[int, int]
    threads: int | None


class FlowOptions(Record):
    """Which samples a flow serves, and how."""

    batch_size: Positive = 32
    shuffle: bool = True
    seed: Any = None
    save_to_dir: Any = None
    save_prefix: str = ""
    save_format: SaveFormat = "png"
    subset: Subset | None = None
    backend: str = "cpu"
    validation_split: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    training: bool | None = None
    shard: tuple[Count, Positive] = (0, 1)
    resume: tuple[Count, Count] = (0, 0)
    threads: Positive | None = None

    def check(self) -> None:
        if bool(self.subset) != bool(self.validation_split):
            raise SpecError(
                f"subset={self.subset!r} and validation_split={self.validation_split:g} do not go together. "
                'Give both, as in subset="training", validation_split=0.2, or neither.'
            )
        if self.subset == "validation" and self.training:
            raise SpecError("A validation subset is never augmented. Remove training=True or subset=.")
        if self.shard[0] >= self.shard[1]:
            raise SpecError(f"shard={self.shard} is not valid. Give (rank, count), with ranks from 0.")

    @property
    def thread_count(self) -> int:
        return self.threads or default_threads()


class FileOptions(Record):
    """How files become pixels."""

    target_size: tuple[Side, Side]
    color_mode: ColorMode
    interpolation: ResizeFilter
    keep_aspect_ratio: bool
    on_error: OnError
    cache_bytes: Annotated[Whole, Field(ge=0)]


def default_threads() -> int:
    from augbridge.engines.cpu.workers import usable_cores

    return min(usable_cores(), _MOST_THREADS)

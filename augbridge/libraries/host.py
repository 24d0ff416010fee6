"""What a library has to tell about one of its objects, so that `Native` can hold it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from augbridge.core.batch import MASK_PREFIX, Batch, Targets
from augbridge.core.errors import AugbridgeError, DataError, SpecError, suggest
from augbridge.core.frame import Frame
from augbridge.core.ranges import Pair, is_number
from augbridge.libraries.calls import Call, Name
from augbridge.libraries.library import LIBRARIES, library_of

BYTES, UNIT = (0.0, 255.0), (0.0, 1.0)
CHANNELS_LAST = 'A spec is for channels last. Use data_format="channels_last", and transpose after.'
_EXACT_IN_FLOAT32 = 2**24


class Options(NamedTuple):
    """How `Native` wants one batch run."""

    as_bytes: bool
    training: bool
    inputs: Mapping[str, Any]


class Host:
    """Knows what one of a library's objects does to the images, and how to save it and run it with a seed."""

    library: str
    prefix: str
    """What comes before the name of the step's class in source code."""
    takes_bytes = False
    """Whether the library wants images of 0..255 as uint8."""
    is_stock: bool
    """Whether the library wrote all of the step's code, so that what is known of its class holds."""
    moves: bool
    mixes = False
    mirrors = False
    normalizes = False
    heeds_training = False
    """Whether the step is someone's own, and decides by a flag what it does outside training."""

    def __init__(self, step: Any) -> None:
        self.step, self.name = step, type(step).__name__

    @property
    def libraries(self) -> set[str]:
        """Those of the step and of the steps inside it."""
        return {self.library}

    @classmethod
    def classes(cls, library: str) -> Mapping[str, type]:
        """All that a file may name."""
        raise NotImplementedError

    @classmethod
    def make(cls, kind: type, arguments: dict[str, Any]) -> Any:
        return kind(**arguments)

    @classmethod
    def parameters(cls, kind: type) -> Mapping[str, inspect.Parameter]:
        _, *listed = inspect.signature(inspect.getattr_static(kind, "__init__")).parameters.values()
        starred = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
        return {each.name: each for each in listed if each.kind not in starred}

    @classmethod
    def check_names(cls, kind: type, arguments: Mapping[str, Any]) -> None:
        valid = cls.parameters(kind)
        if unknown := [name for name in arguments if name not in valid]:
            raise SpecError(f"{kind.__name__} has no argument {unknown[0]!r}. {suggest(unknown[0], valid)}")

    def check(self) -> None:
        """Refuse a step that cannot stand in a spec."""

    def arguments(self) -> dict[str, Any]:
        """What builds the step again, without its seed."""
        raise NotImplementedError

    def expected_range(self, current: Pair | None) -> Pair | None:
        """The values that the step takes for black and white. `current`, if it can work in those."""
        return current

    def output(self, frame: Frame) -> Frame:
        return frame

    def for_eval(self) -> Any:
        """The step itself, another of its library, or None."""
        raise NotImplementedError

    def run(self, batch: Batch, keys: list[int], options: Options) -> list[Batch]:
        raise NotImplementedError

    def pickled(self) -> Any:
        """What a pickle holds in the step's place."""
        return self.step

    def config(self) -> dict[str, Any]:
        """The step in types that JSON has."""
        if self.classes(self.library).get(self.name) is not type(self.step):
            raise SpecError(
                f"{self.name} cannot be saved: a file holds only the image steps that its library knows by "
                "name. Write it as an ab.Custom function, or add it to the spec after loading."
            )
        arguments = {name: self._plain(name, value) for name, value in self.arguments().items()}
        return {"library": self.library, "name": self.name, "arguments": arguments}

    @cached_property
    def call(self) -> Call:
        """The step as source code, without the arguments that are at their defaults."""
        defaults = {name: each.default for name, each in self.parameters(type(self.step)).items()}
        given = self.arguments_with(lambda step: host_of(step).call)
        chosen = {name: value for name, value in given.items() if not _is_default(value, defaults.get(name))}
        return Call(Name(self.prefix + self.name if self.is_stock else self.name), chosen)

    def arguments_with(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        """`arguments`, with `convert` of each step among them."""

        def converted(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(converted, value))
            return convert(value) if library_of(value) else value

        return {name: converted(value) for name, value in self.arguments().items()}

    def _plain(self, name: str, value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if library_of(value):
            return host_of(value).config()
        if isinstance(value, list | tuple):
            return [self._plain(name, entry) for entry in value]
        if isinstance(value, dict):
            return {key: self._plain(name, entry) for key, entry in value.items()}
        if value is None or isinstance(value, str | bool) or is_number(value):
            return value
        raise SpecError(f"{self.name} cannot be saved: a file holds plain values, and its {name}= is none.")


def _is_default(value: Any, default: Any) -> bool:
    def listed(entry: Any) -> Any:
        return list(entry) if isinstance(entry, tuple) else entry

    return not isinstance(value, np.ndarray | np.generic) and bool(listed(value) == listed(default))


def host_of(step: Any) -> Host:
    library = library_of(step)
    assert library, step
    return library.reader().host(step)


def from_config(config: Any) -> Any:
    """Build a step from `Host.config`. Names resolve through `Host.classes` alone."""
    if not isinstance(config, Mapping) or set(config) - {"arguments"} != {"library", "name"}:
        raise SpecError(
            "Native needs a step, as in {step: {library: albumentations, name: Blur, arguments: {p: 0.5}}}."
        )
    library, name, given = str(config["library"]), str(config["name"]), config.get("arguments") or {}
    if library not in LIBRARIES:
        raise SpecError(f"There is no library {library!r}. {suggest(library, LIBRARIES)}")
    host = LIBRARIES[library].reader().host
    if name not in (classes := host.classes(library)):
        raise SpecError(f"A file cannot name {name!r} of {library}. {suggest(name, sorted(classes))}")
    if not isinstance(given, Mapping):
        raise SpecError(f"Name the arguments of {name}, as in arguments: {{p: 0.5}}.")
    host.check_names(classes[name], given)
    arguments = {key: _built(value) for key, value in given.items()}
    with blaming(SpecError, f"{library} refuses these arguments of {name}"):
        return host.make(classes[name], arguments)


def _built(value: Any) -> Any:
    if isinstance(value, Mapping):
        return from_config(value) if "library" in value else {key: _built(value[key]) for key in value}
    return as_argument(value, _built)


def as_argument(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Constructors take numbers as a tuple, and anything else as a list, whose entries are converted."""
    if not isinstance(value, list | tuple):
        return value
    return tuple(value) if value and all(map(is_number, value)) else list(map(convert, value))


@contextmanager
def blaming(kind: type[AugbridgeError], opening: str) -> Iterator[None]:
    """Libraries raise errors of every type. This gives them ours, and says whose they are."""
    try:
        yield
    except AugbridgeError:
        raise
    except Exception as error:
        raise kind(f"{opening}: {error}") from error


def stacked_masks(targets: Targets) -> np.ndarray | None:
    """All masks as the channels of one array, in a dtype that every library can sample."""
    masks = [mask for name, mask in targets.items() if name.startswith(MASK_PREFIX)]
    if not masks:
        return None
    stacked = np.concatenate(masks, axis=-1)
    if stacked.dtype.kind in "iu" and max(-int(stacked.min()), int(stacked.max())) > _EXACT_IN_FLOAT32:
        raise DataError(f"Mask values are over the limit of {_EXACT_IN_FLOAT32:,}. Renumber them.")
    return stacked if stacked.dtype == np.uint8 else stacked.astype(np.float32)


def with_masks(targets: Targets, stacked: np.ndarray) -> Targets:
    """`targets` with the masks that `stacked_masks` became."""
    result, start = dict(targets), 0
    for name, mask in targets.items():
        if name.startswith(MASK_PREFIX):
            result[name] = stacked[..., start : (start := start + mask.shape[-1])].astype(mask.dtype)
    return result

"""The registry of backends, and translation to the ones that are libraries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from augbridge.core.draws import resolve_seed
from augbridge.core.errors import SpecError, UnsupportedError, suggest
from augbridge.core.optional import require
from augbridge.libraries.library import LIBRARIES, Library
from augbridge.libraries.translation import Request, Row, Translation, shape_of
from augbridge.runtime.backend import Backend as RunningBackend
from augbridge.runtime.backend import Runner, in_one_part
from augbridge.spec import Section, Spec, check_spec


@dataclass(frozen=True)
class Backend(RunningBackend):
    """Adds what `build`, `export` and `as_layer` need to know."""

    libraries: tuple[str, ...] = ()
    native: Library | None = None
    """Set where the backend is a library whose own objects `export` gives."""
    makes_layers: bool = False

    def check_installed(self) -> None:
        for library in self.libraries:
            require(library)


def _graph(section: Section) -> Runner:
    from augbridge.runtime.tensors import TensorExecutor

    return TensorExecutor(section).on_arrays


BACKENDS = {
    "cpu": Backend(shares_draws=True),
    "graph": Backend(in_one_part(_graph), shares_draws=True, libraries=("keras",), makes_layers=True),
    **{
        name: Backend(
            each.divider, each.kernels, libraries=each.needs, native=each, makes_layers=each.makes_layers
        )
        for name, each in LIBRARIES.items()
    },
}
_BUILT_IN = frozenset(BACKENDS)


def register_backend(name: str, make_runner: Callable[[Spec], Runner]) -> None:
    """Add a backend that `build`, the flows, `map_dataset` and `compare` then know by `name`.

    `make_runner(spec)` returns `run(images, samples, dtype)`, which augments an (N, H, W, C) array into a
    new one. To be repeatable it draws from `samples.keys()`, one seed an image. It is never given targets,
    mixing or foreign steps: augbridge runs those around it.
    """
    if name in _BUILT_IN or not callable(make_runner):
        raise SpecError(f"register_backend({name!r}, ...) needs a name of its own, and a function of a spec.")
    BACKENDS[name] = Backend(in_one_part(lambda section: make_runner(section.for_images())))


def get_backend(name: str) -> Backend:
    if not isinstance(name, str) or name not in BACKENDS:
        raise SpecError(f"There is no backend {name!r}. {suggest(name, BACKENDS)}")
    return BACKENDS[name]


def explain(
    spec: Spec, backend: str, *, image_size: Sequence[int] | None = None, stock: bool = False
) -> Translation:
    """Say, op by op, what `export` makes of the spec and how faithfully. This imports no library.

    >>> import augbridge as ab
    >>> explain(ab.Spec([ab.HorizontalFlip()]), "keras")
    keras: native
      native      HorizontalFlip()
                  -> keras.layers.RandomFlip(mode='horizontal')
    """
    request = Request(check_spec(spec), shape_of(image_size), stock)
    if library := get_backend(backend).native:
        return library.translate(request)
    rows = tuple(Row(step, "native") for step in request.steps)
    return Translation(backend, request, rows, ("This engine runs the spec itself.",))


def export(
    spec: Spec,
    backend: str,
    *,
    image_size: Sequence[int] | None = None,
    seed: int | None = None,
    stock: bool = False,
) -> Any:
    """Give the library's own objects, with the spec's meaning.

    That is the arguments of an `ImageDataGenerator` for "idg", a layer for "keras" and "keras_cv", and an
    `A.Compose` for "albumentations". `image_size` is (height, width) or (height, width, channels).
    `stock=True` takes the nearest stock object where a bridge would be needed; `explain` names the gaps.

    >>> import augbridge as ab
    >>> export(ab.Spec([ab.Rotate(20)]), "idg", image_size=(224, 224))
    {'rotation_range': 20.0, 'fill_mode': 'reflect'}
    """
    library = get_library(backend)
    translation = check_supported(explain(spec, backend, image_size=image_size, stock=stock))
    return library.objects().export(translation, None if seed is None else resolve_seed(seed))


def to_code(spec: Spec, library: str, *, image_size: Sequence[int] | None = None) -> str:
    """Give Python that defines `augment` from the library's stock objects alone.

    A comment names each difference from the spec. An op that nothing approximates is an error.

    >>> import augbridge as ab
    >>> print(to_code(ab.Spec([ab.HorizontalFlip()]), "keras"), end="")
    import keras
    <BLANKLINE>
    augment = keras.layers.Pipeline([
        keras.layers.RandomFlip(mode='horizontal'),
    ])
    """
    return get_library(library).source(
        check_supported(explain(spec, library, image_size=image_size, stock=True))
    )


def get_library(name: str) -> Library:
    if library := get_backend(name).native:
        return library
    libraries = ", ".join(LIBRARIES)
    raise UnsupportedError(
        f"{name!r} is an engine with no objects of its own. Use ab.build, or one of: {libraries}."
    )


def check_supported(translation: Translation) -> Translation:
    """Refuse a translation that would leave out an op."""
    problems = [f"- {row.op!r}: {row.note}" for row in translation.rows if row.verdict == "unsupported"]
    if not problems:
        return translation
    others = (library.translate(translation.request) for library in LIBRARIES.values())
    able = [other.backend for other in others if other.verdict != "unsupported"]
    ways = [f"These can: {', '.join(able)}."] if able else []
    if translation.request.stock:
        ways.append("Without stock objects alone, ab.export bridges what they lack.")
    raise UnsupportedError("\n".join([f"{translation.backend} cannot express this spec:", *problems, *ways]))

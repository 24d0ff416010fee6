"""`explain`, `export` and `to_code`: a spec as a library's own objects."""

from collections.abc import Sequence
from typing import Any

from augbridge.backends import get_backend
from augbridge.core.draws import resolve_seed
from augbridge.core.errors import UnsupportedError
from augbridge.libraries.library import LIBRARIES, Library
from augbridge.libraries.translation import Request, Row, Translation, shape_of
from augbridge.spec import Spec, check_spec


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
    get_backend(backend)
    if backend in LIBRARIES:
        return LIBRARIES[backend].translate(request)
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
    library = _library(backend)
    translation = _supported(explain(spec, backend, image_size=image_size, stock=stock))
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
    return _library(library).source(_supported(explain(spec, library, image_size=image_size, stock=True)))


def _library(name: str) -> Library:
    get_backend(name)
    if name not in LIBRARIES:
        ways = f"Use ab.build, or one of: {', '.join(LIBRARIES)}."
        raise UnsupportedError(f"{name!r} is an engine with no objects of its own. {ways}")
    return LIBRARIES[name]


def _supported(translation: Translation) -> Translation:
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

"""The registry of backends. The libraries add theirs when augbridge is imported."""

from collections.abc import Callable

from augbridge.core.errors import SpecError, suggest
from augbridge.runtime.backend import Backend, Runner, in_one_part
from augbridge.spec import Section, Spec


def _graph(section: Section) -> Runner:
    from augbridge.runtime.tensors import TensorExecutor

    return TensorExecutor(section).on_arrays


BACKENDS = {
    "cpu": Backend(shares_draws=True),
    "graph": Backend(in_one_part(_graph), shares_draws=True, libraries=("keras",), makes_layers=True),
}
_PLUGINS: set[str] = set()


def register_backend(name: str, make_runner: Callable[[Spec], Runner]) -> None:
    """Add a backend that `build`, the flows, `map_dataset` and `compare` then know by `name`.

    `make_runner(spec)` returns `run(images, samples, dtype)`, which augments an (N, H, W, C) array into a
    new one. To be repeatable it draws from `samples.keys()`, one seed an image. It is never given targets,
    mixing or foreign steps: augbridge runs those around it.
    """
    if name in BACKENDS.keys() - _PLUGINS or not callable(make_runner):
        raise SpecError(f"register_backend({name!r}, ...) needs a name of its own, and a function of a spec.")
    _PLUGINS.add(name)
    BACKENDS[name] = Backend(in_one_part(lambda section: make_runner(section.for_images())))


def get_backend(name: str) -> Backend:
    if not isinstance(name, str) or name not in BACKENDS:
        raise SpecError(f"There is no backend {name!r}. {suggest(name, BACKENDS)}")
    return BACKENDS[name]

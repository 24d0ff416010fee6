"""`compare`: specs on several backends, and beside the pipelines that they replace."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from augbridge.augmenter import build
from augbridge.backends import BACKENDS, get_backend
from augbridge.comparing.backends import speed
from augbridge.comparing.backends.distributions import BatchFunction, Trial, runner, trials
from augbridge.comparing.backends.outcome import Column, Comparison, Study, op_names
from augbridge.comparing.backends.pipelines import named_pipelines
from augbridge.comparing.backends.replay import SharedDraw, pinned_draws, replay
from augbridge.comparing.hardware import hardware, software
from augbridge.comparing.naming import Specs, listed, named_specs
from augbridge.comparing.pictures import result_levels
from augbridge.comparing.progress import progress_bar
from augbridge.comparing.seeding import global_seeds_kept
from augbridge.comparing.specimens import Specimens, pictures_of, take_specimens
from augbridge.core.draws import derive_seed, resolve_seed
from augbridge.core.errors import AugbridgeError, SpecError, UnsupportedError, suggest
from augbridge.core.optional import require
from augbridge.data.options import ColorMode
from augbridge.libraries.exporting import to_code
from augbridge.libraries.library import LIBRARIES
from augbridge.libraries.translation import Request
from augbridge.spec import Spec

_PICTURES = 4
_FEWEST_DRAWS = 64


def compare(
    specs: Specs,
    data: Any = None,
    *,
    backends: str | Sequence[str] | None = None,
    pipelines: Any = None,
    adapters: str | Sequence[str] = tuple(speed.ADAPTERS),
    size: tuple[int, int] | None = None,
    color_mode: ColorMode = "rgb",
    draws: int = 256,
    seconds: float = 0.5,
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """Run each spec on each backend: do they do the same thing, and which is fastest here?

    `specs` is a spec, a list, or a dict from names to specs. `data` is a folder, an array, a dict with
    targets or a tf.data.Dataset; without it, some sample photos serve. Files are read at `size`, 224x224
    by default. `pipelines` adds your existing pipeline as a column, or several in a dict by name.

    Each column's parameters are read back from `draws` draws, and each of the `adapters` is timed for
    about `seconds`. A backend that is missing or fails gets its reason, and the others still run.

    >>> import augbridge as ab
    >>> compare(ab.presets.mnist, backends="cpu", adapters=(), size=(28, 28), progress=False).agrees
    True
    """
    named, own, adapters = named_specs(specs), named_pipelines(pipelines), listed(adapters)
    backends = list(BACKENDS) if backends is None else listed(backends)
    _check_options(backends, own, adapters, draws)
    studies = []
    with global_seeds_kept(), progress_bar(len(named) * (len(backends) + len(own)), progress) as show:
        np.random.seed(derive_seed(resolve_seed(seed)))  # ImageDataGenerator draws from this.
        for name, spec in named.items():
            specimens = take_specimens(data, spec, _PICTURES, size, color_mode)
            bench = _Bench(spec, specimens, draws, seconds, resolve_seed(seed))
            jobs = {each: partial(bench.run_backend, adapters=adapters) for each in backends}
            jobs |= {
                each: partial(bench.run_pipeline, run=run, timed=bool(adapters)) for each, run in own.items()
            }
            columns = [Column(each) for each in jobs]
            studies.append(study := Study(name, spec, specimens, bench.levels, bench.trials, columns))
            for done, column in enumerate(columns, (len(studies) - 1) * len(columns)):
                show(f"Running {name} on {column.name}", done)
                column.failure = _reason(partial(jobs[column.name], column))
                _judge(study, column)
    return Comparison(studies, hardware(), software())


def _check_options(
    backends: list[str], own: dict[str, BatchFunction], adapters: list[str], draws: Any
) -> None:
    for name in backends:
        get_backend(name)
    if clash := next((name for name in backends if name in own), None):
        raise SpecError(f"A pipeline and a backend are both named {clash!r}. Give the pipeline another name.")
    for name in adapters:
        if name not in speed.ADAPTERS:
            raise SpecError(f"There is no adapter {name!r}. {suggest(name, speed.ADAPTERS)}")
    if not isinstance(draws, Integral) or int(draws) < _FEWEST_DRAWS:
        raise SpecError(f"draws={draws!r} cannot tell two distributions apart. Give {_FEWEST_DRAWS} or more.")


class _Bench:
    """What the `cpu` engine makes of a spec, and the same measurements on each column."""

    def __init__(self, spec: Spec, specimens: Specimens, draws: int, seconds: float, seed: int) -> None:
        self._spec, self._specimens = spec, specimens
        self._draws, self._seconds, self._seed = draws, seconds, seed
        self._pinned = pinned_draws(spec, specimens, seed)
        self._expected = replay(self._pinned, "cpu", specimens)
        self._batches = speed.batches_of(specimens.images)
        self.levels = result_levels(spec, specimens.images)
        self.trials = trials(spec, specimens.images)
        for trial in self.trials:
            trial.expected = trial.measure(runner(trial.spec, "cpu", derive_seed(seed, "spec")), 4 * draws)

    def run_backend(self, column: Column, adapters: list[str]) -> None:
        spec, specimens, name, backend = self._spec, self._specimens, column.name, get_backend(column.name)
        backend.check_installed()
        column.runs_as = "engine"
        if name in LIBRARIES:
            self._translate(column, LIBRARIES[name].translate)
        for adapter in filter(partial(speed.serves, backend=name), adapters):
            self._time(column, adapter, partial(speed.ADAPTERS[adapter], spec, name, self._batches))
        column.replayed = replay(self._pinned, name, specimens)
        column.differences = [
            self._difference(found["images"], wanted["images"])
            for found, wanted in zip(column.replayed, self._expected, strict=True)
        ]
        seed = derive_seed(self._seed, name)
        column.free = pictures_of(build(spec, name, seed=seed)(specimens.as_batch()))
        self._measure(column, self.trials, lambda trial: runner(trial.spec, name, seed))

    def run_pipeline(self, column: Column, run: BatchFunction, timed: bool) -> None:
        column.runs_as = "your own"
        results, frame = run(self._specimens.images), self._spec.output(*self._specimens.images.shape[1:])
        wanted = len(self._specimens.names), *frame.size, frame.channels
        if results.ndim != 4 or any(
            side and side != found for side, found in zip(wanted, results.shape, strict=True)
        ):
            column.findings.append(f"it gives a batch of {results.shape}, and the spec one of {wanted}")
            return
        column.free = pictures_of(np.float32(results))
        if timed:
            self._time(column, "its own call", partial(speed.calling, run, self._batches.copy()))
        self._measure(column, self.trials[-1:], lambda trial: run)

    def _translate(self, column: Column, translate: Callable[[Request], Any]) -> None:
        shape = self._specimens.images.shape[1:]
        whole, *pinned = (
            translate(Request(spec, shape, standalone=False)) for spec in (self._spec, *self._pinned)
        )
        column.translation, column.runs_as = whole, "native" if whole.verdict == "native" else "bridged"
        ours = (row.op for each in pinned for row in each.rows if row.on_our_kernel)
        column.on_our_kernels = op_names(op.ops[0] if isinstance(op, SharedDraw) else op for op in ours)
        try:
            column.code = to_code(self._spec, column.name, image_size=shape)
        except UnsupportedError as error:
            column.code = "\n".join(f"# {line}" for line in str(error).splitlines())

    def _time(self, column: Column, adapter: str, make: Callable[[], speed.Pass]) -> None:
        def run() -> None:
            if adapter == "map_dataset":
                require("tensorflow")  # Its import is no part of the warm-up.
            column.timings[adapter] = speed.time_passes(make, len(self._batches) * speed.BATCH, self._seconds)

        if reason := _reason(run):
            column.timings[adapter] = reason

    def _measure(self, column: Column, chosen: list[Trial], run_of: Callable[[Trial], BatchFunction]) -> None:
        # Nothing is stored until all have run, so that a column that fails leaves no readings.
        measured = [trial.measure(run_of(trial), self._draws) for trial in chosen]
        for trial, values in zip(chosen, measured, strict=True):
            trial.measured[column.name] = values

    def _difference(self, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        if found.shape != wanted.shape:
            return np.full(wanted.shape[:2], 255.0)
        return np.nan_to_num(np.abs(self.levels(found) - self.levels(wanted)).mean(axis=-1), nan=255)


def _judge(study: Study, column: Column) -> None:
    if column.failure:
        column.timings, column.differences = {}, []
        return
    if column.error and column.error > study.error_limit:
        column.findings.append(f"a replayed draw is off by {column.error:.1f} levels on average")
    for trial in (trial for trial in study.trials if column.name in trial.measured):
        place = "" if trial.is_whole else f"in {type(trial.spec.ops[0]).__name__}, "
        column.findings += [place + finding for finding in trial.findings(column.name)]


def _reason(job: Callable[[], None]) -> str:
    """Why the job failed, or nothing. One broken library must not cost the other columns."""
    try:
        job()
    except Exception as error:
        return str(error) if isinstance(error, AugbridgeError) else f"{type(error).__name__}: {error}"
    return ""

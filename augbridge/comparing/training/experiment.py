"""`compare_training`: every arm with every seed."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from augbridge.augmenter import build
from augbridge.comparing.hardware import hardware, software
from augbridge.comparing.naming import Specs, listed, named_specs
from augbridge.comparing.progress import progress_bar
from augbridge.comparing.seeding import global_seeds_kept
from augbridge.comparing.training.data import Data
from augbridge.comparing.training.outcome import BASELINE, ArmResult, TrainingComparison
from augbridge.comparing.training.runs import Arm, Epoch, Run
from augbridge.core.errors import SpecError
from augbridge.data.files import PathLike
from augbridge.integrations.as_layer import as_layer

CHECKPOINTS = "augbridge-training"


def compare_training(
    build_model: Callable[[], Any],
    train: Any,
    validation: Any,
    specs: Specs,
    backends: str | Sequence[str] = "cpu",
    *,
    epochs: int = 10,
    seeds: int | Sequence[int] = 3,
    in_model: str | Sequence[str] = (),
    checkpoints: PathLike | None = CHECKPOINTS,
    progress: bool = True,
    **flow_options: Any,
) -> TrainingComparison:
    """Train a model without augmentation, and with each spec on each backend.

    `build_model()` returns a new, compiled Keras model. `train` is a folder of class folders or
    (images, labels); so is `validation`, or it is the fraction of `train` to hold out. For each of the
    `seeds`, a count or a list, all arms start from the same weights and see the samples in the same order.
    The baseline runs the first spec's `for_eval()`.

    `backends` augment in the loader, and those named by `in_model` as the model's first layer. Each epoch
    is saved in the folder `checkpoints`, and the same call goes on from there, also with more epochs or
    arms. `flow_options`, such as `batch_size` and `target_size`, go to the flows.
    """
    arms, seeds = _arms(specs, listed(backends), listed(in_model)), _seeds(seeds)
    if not isinstance(epochs, Integral) or epochs < 1:
        raise SpecError(f"epochs={epochs!r} is not valid. Give a whole number from 1.")
    data = Data(train, validation, flow_options)
    digest, folder = data.digest(), None if checkpoints is None else Path(checkpoints)
    results = [ArmResult(arm.name, arm.runs_on, arm.spec, {}) for arm in arms]
    with global_seeds_kept(), progress_bar(len(seeds) * len(arms) * epochs, progress) as bar:

        def show(title: str, finished: int, steps: int, done: list[Epoch], step: int) -> None:
            last = f", validation loss {done[-1]['val_loss']:.3f}" if done else ""
            so_far = finished * epochs + len(done) + step / steps
            bar(f"{title}, epoch {len(done) + 1} of {epochs}{last}", so_far)

        for seed in seeds:
            initial = None
            for arm, result in zip(arms, results, strict=True):
                run = Run(arm, seed, build_model, data)
                initial = initial or run.model.get_weights()
                run.model.set_weights(initial)
                if folder:
                    folder.mkdir(parents=True, exist_ok=True)
                title = f"{arm.name} on {arm.runs_on}, seed {seed}"
                finished = sum(len(each.runs) for each in results)
                path = folder / run.name(digest) if folder else None
                run.train(epochs, path, partial(show, title, finished, run.steps))
                result.runs[seed] = run.epochs
    return TrainingComparison(results, hardware(), software())


def _arms(specs: Specs, backends: list[str], in_model: list[str]) -> list[Arm]:
    named = named_specs(specs)
    ways = [(backend, False) for backend in backends] + [(backend, True) for backend in in_model]
    arms = [Arm(name, spec, *way) for name, spec in named.items() for way in ways]
    # A backend that cannot run is better found now than after hours of training.
    for arm in arms:
        (as_layer if arm.in_model else build)(arm.spec, arm.backend)
    return [Arm(BASELINE, next(iter(named.values())).for_eval()), *arms]


def _seeds(seeds: Any) -> list[int]:
    chosen = list(seeds) if isinstance(seeds, Sequence) else range(seeds) if isinstance(seeds, int) else []
    if not chosen or not all(isinstance(seed, Integral) and 0 <= int(seed) < 2**32 for seed in chosen):
        raise SpecError(f"seeds={seeds!r} is not valid. Give a count, or a list of whole numbers from 0.")
    return list(dict.fromkeys(map(int, chosen)))

"""The exported KerasCV layers, in a wrapper that gives them a seed and a training flag."""

from functools import partial
from typing import Any

from augbridge.core.draws import derive_seed, resolve_seed
from augbridge.libraries.keras import objects as keras_objects
from augbridge.libraries.keras.objects import keras, run_seeded, stock_pipeline
from augbridge.libraries.keras_cv import KERAS_CV
from augbridge.libraries.keras_cv.layers import Dice
from augbridge.libraries.library import Driver
from augbridge.libraries.translation import Translation

kernel = keras_objects.kernel


def export(translation: Translation, seed: int | None) -> Any:
    make = stock_pipeline if translation.request.stock else Pipeline
    return make(translation, resolve_seed(seed))


@keras.saving.register_keras_serializable("augbridge", "KerasCVPipeline")
class Pipeline(keras_objects.Pipeline):
    """KerasCV's layers ignore `training`, so the random ones are left out when it is off."""

    _library = KERAS_CV

    def __init__(self, translation: Translation, seed: int, name: str | None = None) -> None:
        super().__init__(translation, seed, name)
        self.supports_jit = False
        self.shared_dice = Dice(derive_seed(seed))
        for layer in self.layers:
            if type(layer).__module__.startswith("keras_cv"):
                self.shared_dice.serve(layer)


def driver(translation: Translation) -> Driver:
    pipeline = Pipeline(translation, 0)
    return partial(run_seeded, pipeline, also=pipeline.shared_dice.seed)

"""A Keras or KerasCV layer inside `Native`. Importing this imports Keras."""

import inspect
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from augbridge.core.batch import Batch
from augbridge.core.draws import derive_seed
from augbridge.core.errors import SpecError, UnsupportedError
from augbridge.core.forking import new_lock
from augbridge.core.frame import Frame
from augbridge.core.keras_internals import global_seed_state
from augbridge.core.optional import require
from augbridge.core.ranges import Pair
from augbridge.libraries.host import CHANNELS_LAST, Host, Options, as_argument, stacked_masks, with_masks
from augbridge.libraries.keras import layers as stock
from augbridge.libraries.keras.layers import in_sequence, keras, leaves_of, package_of, stock_name
from augbridge.libraries.library import Pool
from augbridge.libraries.redirecting import redirect

_ELSEWHERE = {"Sequential": "keras.", "NormalFactorSampler": "keras_cv.core."}
_BUILDING = new_lock()


class LayerHost(Host):
    def __init__(self, step: Any) -> None:
        super().__init__(step)
        self.library, self._leaves = package_of(step), list(leaves_of(step))
        self.prefix = _ELSEWHERE.get(self.name, f"{self.library}.layers.")
        self.is_stock = all(map(stock_name, [step, *self._leaves]))
        self.moves = any(map(stock.moves, self._leaves))
        names = set(map(stock_name, self._leaves))
        self.mixes, self.normalizes = bool(names & stock.MIXING), bool(names & stock.UNIT_CHANGES)
        self.heeds_training = any(not stock_name(leaf) and stock.takes_flag(leaf) for leaf in self._leaves)
        self._copies = Pool(lambda: [_Seeded(layer) for layer in in_sequence(step)])

    @property
    def libraries(self) -> set[str]:
        return set(map(package_of, [self.step, *in_sequence(self.step)]))

    @classmethod
    def classes(cls, library: str) -> Mapping[str, type]:
        return stock.classes_of(library)

    @classmethod
    def make(cls, kind: type, arguments: dict[str, Any]) -> Any:
        for name, value in arguments.items():
            # Layers hand dicts to Keras's deserialiser, which imports what they name.
            if _holds_a_dict(value):
                raise SpecError(f"{kind.__name__}({name}=...) takes plain values, not a mapping.")
        takes_dtype = "kwargs" in inspect.signature(inspect.getattr_static(kind, "__init__")).parameters
        return kind(**arguments, **{"dtype": "float32"} if takes_dtype else {})

    def check(self) -> None:
        if not isinstance(self.step, keras.layers.Layer):
            raise SpecError(f"{self.name} is not a layer. Give the layer that draws from it.")
        if any(getattr(leaf, "data_format", None) == "channels_first" for leaf in self._leaves):
            raise SpecError(CHANNELS_LAST)
        if "RepeatedAugmentation" in map(stock_name, in_sequence(self.step)):
            raise SpecError(
                "RepeatedAugmentation multiplies the batch, and a spec cannot. Use ab.from_native."
            )

    def arguments(self) -> dict[str, Any]:
        layer, name = self.step, stock_name(self.step)
        if in_sequence(layer) != [layer]:
            return {"layers": list(layer.layers)}
        if not name:
            return {}
        config = layer.get_config()
        if self.library == "keras_cv":
            from augbridge.libraries.keras_cv.layers import plain_factor

            config = {key: plain_factor(value) for key, value in config.items()}
        elif name == "RandomShear":
            # Before Keras 3.16 it saves a single number as a pair that it would refuse.
            pairs = {key: np.ravel(config[key]).tolist() for key in ("x_factor", "y_factor")}
            config |= {key: pair[-1] for key, pair in pairs.items() if pair[0] == -pair[-1]}
        elif name == "Rescaling":
            config |= {key: np.asarray(getattr(layer, key)).tolist() for key in ("scale", "offset")}
        wanted = [key for key in self.parameters(type(layer)) if key not in ("seed", "name", "data_format")]
        found = {key: config.get(key, getattr(layer, key, ...)) for key in wanted}
        return {key: _untracked(value) for key, value in found.items() if value is not ...}

    def config(self) -> dict[str, Any]:
        if getattr(self.step, "built", False) and self.name in stock.CLASSES and self.step.weights:
            raise SpecError(
                f"{self.name} cannot be saved with its weights. Use ab.from_native to make it an op."
            )
        return super().config()

    def pickled(self) -> Any:
        # Keras's own pickles fail for several stock layers, and for every class that is not registered.
        from_keras = type(self.step).__module__.startswith("keras.")
        plain = isinstance(self.step, keras.layers.Layer) and not self.step.weights
        return _Recipe(self.step) if plain and (self.name in stock.CLASSES or not from_keras) else self.step

    def expected_range(self, current: Pair | None) -> Pair | None:
        for leaf in self._leaves:
            if declared := stock.declared_range(leaf):
                return declared
            if stock_name(leaf) in stock.UNIT_CHANGES:
                break
        return current

    def output(self, frame: Frame) -> Frame:
        return reduce(stock.output_after, in_sequence(self.step), frame)

    def for_eval(self) -> Any:
        layers = in_sequence(self.step)
        kept = [each for each in map(stock.outside_training, layers) if each is not None]
        if kept == layers:
            return self.step
        return keras.layers.Pipeline(kept) if len(kept) > 1 else next(iter(kept), None)

    def run(self, batch: Batch, keys: list[int], options: Options) -> list[Batch]:
        self._check_targets(batch)
        parts = [(batch, derive_seed(*keys))] if self.mixes else zip(batch.split(), keys, strict=True)
        with self._copies.borrowed() as layers:
            return [_run(layers, part, key, options.training) for part, key in parts]

    def _check_targets(self, batch: Batch) -> None:
        moving = [layer for layer in in_sequence(self.step) if any(map(stock.moves, leaves_of(layer)))]
        if batch.has_places and moving and (batch.has_objects or not all(map(stock.moves_masks, moving))):
            way = "Use an op instead" if self.is_stock else "If it moves no pixels, pass moves=False"
            kinds = "Boxes and keypoints" if batch.has_objects else "Masks"
            raise UnsupportedError(f"{kinds} cannot follow {self.call!r}. {way}.")


def _untracked(value: Any) -> Any:
    return as_argument(value, _untracked)


def _holds_a_dict(value: Any) -> bool:
    return isinstance(value, Mapping) or (isinstance(value, list | tuple) and any(map(_holds_a_dict, value)))


@dataclass(frozen=True)
class _Recipe:
    """Unpickles as a new layer with the same arguments."""

    layer: Any

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self.layer)
        if not stock_name(self.layer):
            return kind.from_config, (self.layer.get_config(),)
        arguments = LayerHost(self.layer).arguments_with(lambda inner: LayerHost(inner).pickled())
        return LayerHost.make, (kind, arguments)


def _run(layers: list["_Seeded"], batch: Batch, key: int, training: bool) -> Batch:
    images, targets = batch
    for position, seeded in enumerate(layers):
        data = {"images": images}
        if stock.moves_masks(seeded.original) and (masks := stacked_masks(targets)) is not None:
            data["segmentation_masks"] = np.float32(masks)
        elif any(stock_name(leaf) in stock.MIXING for leaf in leaves_of(seeded.original)):
            data["labels"] = targets.get("labels", np.zeros((len(images), 1), np.float32))
        result = seeded(data, derive_seed(key, position), training)
        images = result["images"]
        if "segmentation_masks" in data:
            targets = with_masks(targets, result["segmentation_masks"])
        elif "labels" in data and "labels" in targets:
            targets = targets | {"labels": result["labels"]}
    return Batch(images, targets)


class _Seeded:
    """Runs a layer on the draws of one key, and leaves its own random state as it is."""

    def __init__(self, layer: Any) -> None:
        self.original, self._python = layer, random.Random(0)
        self._dice = None
        if package_of(layer) == "keras_cv":
            from augbridge.libraries.keras_cv.layers import Dice

            self._dice = Dice()
        self._layer = _own(layer)
        self._serve(self._layer)
        self._flag = stock.takes_flag(layer)

    def __call__(self, data: dict[str, Any], key: int, training: bool) -> dict[str, Any]:
        if not self._layer.built:
            with _BUILDING:
                self._call(data, key, training)
        return self._call(data, key, training)

    def _call(self, data: dict[str, Any], key: int, training: bool) -> dict[str, Any]:
        self._python.seed(key)
        convert = keras.ops.convert_to_tensor
        if self._dice:
            self._dice.seed(key)
            convert = require("tensorflow").convert_to_tensor
        states = [global_seed_state()]
        states += [variable for variable in self._layer.variables if variable.name == states[0].name]
        seeds = [(state, np.array([derive_seed(key, i), 0], state.dtype)) for i, state in enumerate(states)]
        tensors = {name: convert(value) for name, value in data.items()}
        with keras.StatelessScope(seeds):
            flag = {"training": training} if self._flag else {}
            result = self._layer(tensors if len(data) > 1 else tensors["images"], **flag)
        return {name: _array(result[name] if isinstance(result, Mapping) else result) for name in data}

    def _serve(self, layer: Any) -> None:
        for child in stock.children_of(layer):
            self._serve(child)
        if self._dice and package_of(layer) == "keras_cv":
            redirect(layer, tf=self._dice.tf)
            self._dice.serve(layer)
        elif layer is self._layer and _draws_globally(layer):
            redirect(layer, py_random=self._python)


def _own(layer: Any) -> Any:
    """Copy the layers that draw from a global generator, so that they can be given ours."""
    if not isinstance(layer, keras.layers.Layer):
        return layer
    if not stock_name(layer):
        return type(layer).from_config(layer.get_config()) if package_of(layer) == "keras_cv" else layer
    if not any(map(_draws_globally, [layer, *leaves_of(layer)])):
        return layer
    return LayerHost.make(type(layer), LayerHost(layer).arguments_with(_own))


def _draws_globally(layer: Any) -> bool:
    return package_of(layer) == "keras_cv" or stock_name(layer) == "AugMix"


def _array(tensor: Any) -> np.ndarray:
    dense = tensor.to_tensor() if hasattr(tensor, "to_tensor") else tensor
    readable = dense if hasattr(dense, "__tf_tensor__") else keras.ops.convert_to_numpy(dense)
    return np.array(readable, np.float32)

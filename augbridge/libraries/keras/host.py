"""A Keras or KerasCV layer inside `Native`. Importing this imports Keras."""

import inspect
import random
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from augbridge.core.batch import Batch
from augbridge.core.draws import derive_seed
from augbridge.core.errors import SpecError, UnsupportedError
from augbridge.core.frame import Frame
from augbridge.core.keras_cv_internals import hidden_value_range
from augbridge.core.keras_internals import global_seed_state
from augbridge.core.optional import require
from augbridge.core.ranges import Pair, is_number
from augbridge.libraries.host import BYTES, UNIT, Host, Options, Pool, stacked_masks, with_masks
from augbridge.libraries.redirecting import redirect
from augbridge.ops import Rescale

keras = require("keras")

IMAGE_LAYERS = {
    name: kind
    for name, kind in vars(keras.layers).items()
    if isinstance(kind, type) and ".image_preprocessing." in kind.__module__
}
_OTHER_LAYERS = ("Rescaling", "Normalization", "Pipeline", "GaussianNoise", "ZeroPadding2D", "Cropping2D")
CLASSES = (
    IMAGE_LAYERS
    | {name: getattr(keras.layers, name) for name in _OTHER_LAYERS}
    | {"Sequential": keras.Sequential}
)

_MIXING = {"MixUp", "CutMix", "FourierMix", "Mosaic"}
_UNIT_CHANGES = {"Rescaling", "Normalization", "LayerNormalization"}
_STEADY = {"Resizing", "CenterCrop", "ZeroPadding2D", "Cropping2D", "Grayscale", *_UNIT_CHANGES}
_MOVING_MASKS = {
    *("RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear", "RandomPerspective"),
    *("RandomCrop", "CenterCrop", "Resizing"),
}
_MOVING = {
    *("RandomElasticTransform", "RandomCropAndResize", "JitteredResize", "RandomAspectRatio", "RandAugment"),
    *("AugMix", "ZeroPadding2D", "Cropping2D", "MaxNumBoundingBoxes", *_MOVING_MASKS, *_MIXING),
}
_CHOOSING = {"RandomApply", "RandomChoice", "RandomAugmentationPipeline", "RepeatedAugmentation"}
# These take no `value_range`, and assume one.
_ASSUMED_RANGES = {("keras_cv", "RandomJpegQuality"): UNIT, ("keras_cv", "RandomColorDegeneration"): BYTES}


def library_of(layer: Any) -> str:
    return (
        "keras_cv"
        if any(kind.__module__.startswith("keras_cv.") for kind in type(layer).__mro__)
        else "keras"
    )


def stock_name(layer: Any) -> str:
    """The name of a layer that its library wrote. Empty for any other, and for one that holds a function."""
    kind = type(layer)
    is_stock = kind.__module__.startswith(("keras.", "keras_cv.")) and kind.__name__ not in (
        "Lambda",
        "Functional",
    )
    return kind.__name__ * is_stock


def in_sequence(layer: Any) -> list[Any]:
    """The layers that run one after another."""
    if stock_name(layer) in ("Pipeline", "Sequential", "Augmenter"):
        return [leaf for child in layer.layers for leaf in in_sequence(child)]
    return [layer]


def children_of(layer: Any) -> list[Any]:
    """The layers that are attributes of this one."""
    values = (
        entry for value in vars(layer).values() for entry in (value if isinstance(value, list) else [value])
    )
    return list({id(value): value for value in values if isinstance(value, keras.layers.Layer)}.values())


def leaves_of(layer: Any) -> Iterator[Any]:
    for part in in_sequence(layer):
        if stock_name(part) in _CHOOSING:
            yield from (leaf for child in children_of(part) for leaf in leaves_of(child))
        else:
            yield part


def declared_range(layer: Any) -> Pair | None:
    name, library = stock_name(layer), library_of(layer)
    # Saturation does not depend on the scale, and Keras's layer clips saturation to its `value_range`.
    if name == "RandomSaturation":
        return None
    found = getattr(layer, "value_range", None) or hidden_value_range(layer)
    return (float(found[0]), float(found[1])) if found else _ASSUMED_RANGES.get((library, name))


def _keras_cv() -> Any:
    return import_module("augbridge.libraries.keras_cv.host")


class LibraryHost(Host):
    prefixes: ClassVar = {"keras": "keras.layers.", "keras_cv": "keras_cv.layers."}

    def __init__(self, step: Any) -> None:
        super().__init__(step)
        self._leaves = list(leaves_of(step))
        names = set(map(stock_name, self._leaves))
        self.mixes, self.normalizes = bool(names & _MIXING), bool(names & _UNIT_CHANGES)
        self.heeds_training = any(not stock_name(leaf) and _takes_flag(leaf) for leaf in self._leaves)
        self._copies = Pool(lambda: [_Seeded(layer) for layer in in_sequence(step)])

    @property
    def library(self) -> str:
        return library_of(self.step)

    @property
    def path(self) -> str:
        elsewhere = {"Sequential": "keras.", "NormalFactorSampler": "keras_cv.core."}
        return elsewhere.get(self.name, self.prefixes[self.library]) + self.name

    @property
    def libraries(self) -> set[str]:
        return set(map(library_of, [self.step, *in_sequence(self.step)]))

    @classmethod
    def classes(cls, library: str) -> Mapping[str, type]:
        return _keras_cv().CLASSES if library == "keras_cv" else CLASSES

    @classmethod
    def make(cls, kind: type, arguments: dict[str, Any]) -> Any:
        for name, value in arguments.items():
            # Layers hand dicts to Keras's deserialiser, which imports what they name.
            if _holds_a_dict(value):
                raise SpecError(f"{kind.__name__}({name}=...) takes plain values, not a mapping.")
        takes_dtype = "kwargs" in inspect.signature(inspect.getattr_static(kind, "__init__")).parameters
        return kind(**arguments, **{"dtype": "float32"} if takes_dtype else {})

    @cached_property
    def is_stock(self) -> bool:
        return all(map(stock_name, [self.step, *self._leaves]))

    @cached_property
    def moves(self) -> bool:
        return any(map(_moves, self._leaves))

    def check(self) -> None:
        if not isinstance(self.step, keras.layers.Layer):
            raise SpecError(f"{self.name} is not a layer. Give the layer that draws from it.")
        if any(getattr(leaf, "data_format", None) == "channels_first" for leaf in self._leaves):
            raise SpecError(
                'A spec is for channels last. Use data_format="channels_last", and transpose after.'
            )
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
            config = {key: _keras_cv().plain_factor(value) for key, value in config.items()}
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
        if getattr(self.step, "built", False) and self.name in CLASSES and self.step.weights:
            raise SpecError(
                f"{self.name} cannot be saved with its weights. Use ab.from_native to make it an op."
            )
        return super().config()

    def pickled(self) -> Any:
        # Keras's own pickles fail for several stock layers, and for every class that is not registered.
        plain = (
            self.name in self.classes(self.library) or type(self.step).__module__.partition(".")[0] != "keras"
        )
        return _Recipe(self.step) if plain and not getattr(self.step, "weights", None) else self.step

    def expected_range(self, current: Pair | None) -> Pair | None:
        for leaf in self._leaves:
            if declared := declared_range(leaf):
                return declared
            if stock_name(leaf) in _UNIT_CHANGES:
                break
        return current

    def output(self, frame: Frame) -> Frame:
        return reduce(_output, in_sequence(self.step), frame)

    def for_eval(self) -> Any:
        layers = in_sequence(self.step)
        kept = [each for each in map(_for_eval, layers) if each is not None]
        if kept == layers:
            return self.step
        return keras.layers.Pipeline(kept) if len(kept) > 1 else next(iter(kept), None)

    def run(self, batch: Batch, keys: list[int], options: Options) -> list[Batch]:
        self._check_targets(batch)
        parts = [(batch, derive_seed(*keys))] if self.mixes else zip(batch.split(), keys, strict=True)
        with self._copies.borrowed() as layers:
            return [_run(layers, part, key, options.training) for part, key in parts]

    def _check_targets(self, batch: Batch) -> None:
        moving = [layer for layer in in_sequence(self.step) if any(map(_moves, leaves_of(layer)))]
        placed = batch.targets.keys() & {"edges", "points"}
        if batch.has_places and moving and (placed or not all(map(_moves_masks, moving))):
            way = "Use an op instead" if self.is_stock else "If it moves no pixels, pass moves=False"
            kinds = "Boxes and keypoints" if placed else "Masks"
            raise UnsupportedError(f"{kinds} cannot follow {self.call!r}. {way}.")


def _holds_a_dict(value: Any) -> bool:
    return isinstance(value, Mapping) or (isinstance(value, list | tuple) and any(map(_holds_a_dict, value)))


def _untracked(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return tuple(value) if value and all(map(is_number, value)) else list(map(_untracked, value))


def _takes_flag(layer: Any) -> bool:
    return "training" in inspect.signature(layer.call).parameters


def _moves(layer: Any) -> bool:
    name = stock_name(layer)
    known = name in LibraryHost.classes(library_of(layer)) or name in _UNIT_CHANGES
    return name in _MOVING or not known


def _moves_masks(layer: Any) -> bool:
    return library_of(layer) == "keras" and stock_name(layer) in _MOVING_MASKS


def _fixed_size(layer: Any) -> tuple[int, int] | None:
    name = stock_name(layer)
    if name in ("Resizing", "CenterCrop", "RandomCrop"):
        return layer.height, layer.width
    if name in ("RandomCropAndResize", "JitteredResize"):
        return tuple(getattr(layer, "crop_size", None) or layer.target_size)
    return None


def _output(frame: Frame, layer: Any) -> Frame:
    name = stock_name(layer)
    if size := _fixed_size(layer):
        return replace(frame, height=size[0], width=size[1])
    if name == "Grayscale":
        return replace(frame, channels=layer.output_channels)
    if name == "Rescaling" and is_number(layer.scale) and is_number(layer.offset):
        return Rescale(layer.scale, layer.offset).output(frame)
    if name in _UNIT_CHANGES:
        return replace(frame, value_range=None, normalized=True)
    sizes_vary = name in _CHOOSING and any(
        _output(frame, leaf).size != frame.size for leaf in leaves_of(layer)
    )
    if name == "RandomAspectRatio" or sizes_vary:
        return replace(frame, height=None, width=None)
    if name and library_of(layer) == "keras" and name not in IMAGE_LAYERS:
        _, height, width, channels = layer.compute_output_shape((1, *frame.size, frame.channels))
        return replace(frame, height=height, width=width, channels=channels)
    return frame


def _for_eval(layer: Any) -> Any:
    """What the layer does in `predict`, except that random layers are off and sizes hold."""
    name, library, size = stock_name(layer), library_of(layer), _fixed_size(layer)
    if name in _STEADY or (name, library) == ("AutoContrast", "keras"):
        return layer
    if name == "RandomCrop" and size:
        return keras.layers.CenterCrop(*size, dtype="float32")
    if size:
        way = "pad_to_aspect_ratio" if name == "JitteredResize" else "crop_to_aspect_ratio"
        return keras.layers.Resizing(*size, **{way: True}, dtype="float32")
    return None if library == "keras_cv" or (name and _takes_flag(layer)) else layer


@dataclass(frozen=True)
class _Recipe:
    """Unpickles as a new layer with the same arguments."""

    layer: Any

    def __reduce__(self) -> tuple[Any, ...]:
        def packed(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(packed, value))
            return LibraryHost(value).pickled() if isinstance(value, keras.layers.Layer) else value

        kind = type(self.layer)
        if not stock_name(self.layer):
            return kind.from_config, (self.layer.get_config(),)
        arguments = LibraryHost(self.layer).arguments()
        return LibraryHost.make, (kind, {name: packed(value) for name, value in arguments.items()})


def _run(layers: list["_Seeded"], batch: Batch, key: int, training: bool) -> Batch:
    images, targets = batch
    for position, seeded in enumerate(layers):
        data = {"images": images}
        if _moves_masks(seeded.original) and (masks := stacked_masks(targets)) is not None:
            data["segmentation_masks"] = np.float32(masks)
        elif any(stock_name(leaf) in _MIXING for leaf in leaves_of(seeded.original)):
            data["labels"] = targets.get("labels", np.zeros((len(images), 1), np.float32))
        result = seeded(data, derive_seed(key, position), training)
        images = result["images"]
        if "segmentation_masks" in data:
            targets = with_masks(targets, result["segmentation_masks"])
        elif "labels" in data and "labels" in targets:
            targets = targets | {"labels": result["labels"]}
    return Batch(images, targets)


_BUILDING = threading.Lock()


class _Seeded:
    """Runs a layer on the draws of one key, and leaves its own random state as it is."""

    def __init__(self, layer: Any) -> None:
        self.original, self._python = layer, random.Random(0)
        self._dice = _keras_cv().Dice() if library_of(layer) == "keras_cv" else None
        self._layer = self._own(layer)
        self._serve(self._layer)
        self._flag = _takes_flag(layer)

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

    def _own(self, value: Any) -> Any:
        """A copy of each layer that draws from somewhere else than its variables."""
        if isinstance(value, list):
            return list(map(self._own, value))
        if not isinstance(value, keras.layers.Layer):
            return value
        if not stock_name(value):
            return type(value).from_config(value.get_config()) if library_of(value) == "keras_cv" else value
        if not any(map(_draws_globally, [value, *leaves_of(value)])):
            return value
        arguments = {name: self._own(entry) for name, entry in LibraryHost(value).arguments().items()}
        return LibraryHost.make(type(value), arguments)

    def _serve(self, layer: Any) -> None:
        for child in children_of(layer):
            self._serve(child)
        if self._dice and library_of(layer) == "keras_cv":
            self._dice.serve(layer)
        elif layer is self._layer and _draws_globally(layer):
            redirect(layer, py_random=self._python)


def _draws_globally(layer: Any) -> bool:
    return library_of(layer) == "keras_cv" or stock_name(layer) == "AugMix"


def _array(tensor: Any) -> np.ndarray:
    dense = tensor.to_tensor() if hasattr(tensor, "to_tensor") else tensor
    return np.array(
        dense if hasattr(dense, "__tf_tensor__") else keras.ops.convert_to_numpy(dense), np.float32
    )

"""Keras and KerasCV layers as ops. Importing this imports Keras."""

from importlib import import_module
from typing import Any

from augbridge.core.ranges import Pair, is_number
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.keras import models
from augbridge.libraries.keras.host import LibraryHost, declared_range, leaves_of, library_of, stock_name
from augbridge.libraries.reader import Reader, Visit, scaled
from augbridge.libraries.translation import ImageSize
from augbridge.ops import Op

# `data_format` is checked for all layers. Seeds and names are no part of a spec.
OF_EVERY_LAYER = {"data_format", "seed", "name"}
_USUAL_RANGES = (BYTES, UNIT, (-1.0, 1.0), (0.0, 65535.0))
_BOX_FORMATS = {
    **{name: name for name in ("xyxy", "yxyx", "xywh", "rel_xyxy", "rel_yxyx", "rel_xywh")},
    **{"center_xywh": "cxcywh", "rel_center_xywh": "rel_cxcywh"},
}


def rules_of(library: str) -> Any:
    return import_module(f"augbridge.libraries.{library}.import_rules").RULES


class LibraryReader(Reader):
    def __init__(self, source: Any, shape: ImageSize, *options: Any) -> None:
        self.layers, self.network = models.split(source)
        height, width, channels = (
            given or own for given, own in zip(shape, models.input_size(source), strict=True)
        )
        super().__init__(source, (height, width, channels), *options)

    def declared_range(self) -> Pair | None:
        """The first range that a layer names, taken back through the rescaling before it."""
        gain, bias = 1.0, 0.0
        for layer in self.layers:
            spec = models.spec_inside(layer)
            for declared in filter(None, [spec.value_range] if spec else map(_named_range, leaves_of(layer))):
                before = tuple(round(end, 6) + 0.0 for end in scaled(declared, 1 / gain, -bias / gain))
                return before if before in _USUAL_RANGES or (gain, bias) == (1, 0) else None  # type: ignore[return-value]
            if (
                stock_name(layer) == "Rescaling"
                and is_number(layer.scale)
                and is_number(layer.offset)
                and layer.scale
            ):
                gain, bias = gain * layer.scale, bias * layer.scale + layer.offset
            elif LibraryHost(layer).normalizes or not stock_name(layer):
                break
        return None

    def read(self) -> None:
        for layer in self.layers:
            if models.spec_inside(layer) is not None:
                self.add(layer, f"augbridge's layer {layer.name}")
                continue
            if stock_name(layer) == "RepeatedAugmentation":
                self.visits.append(Visit(layer, self.frame))
                layer = import_module("augbridge.libraries.keras_cv.import_rules").one_repetition(layer)
            LibraryHost(layer).check()
            self.add(layer)

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"The network begins at {layer.name}, and is no part of the spec." for layer in self.network[:1]
        )

    def convert(self, step: Any) -> list[Op]:
        if (spec := models.spec_inside(step)) is not None:
            return self.adopt(spec)
        if (parts := models.flattened(step)) != [step]:
            return [op for made in self.each(parts) for op in made]
        self.visits.append(Visit(step, self.frame))
        self.differs(not stock_name(step), "it is code of your own")
        if boxes := getattr(step, "bounding_box_format", None):
            ours = _BOX_FORMATS.get(boxes.lower())
            self.differs(
                not ours or self.settings.setdefault("box_format", ours) != ours, f"its boxes are {boxes}"
            )
        host = LibraryHost(step)
        parameters = host.parameters(type(step)).keys() - OF_EVERY_LAYER - {"bounding_box_format"}
        return rules_of(library_of(step)).apply(self, host.name, parameters, host.arguments())

    @property
    def layer(self) -> Any:
        """The layer whose rule is running."""
        return self.visits[-1].step


def _named_range(layer: Any) -> Pair | None:
    """A range that the layer only assumes says nothing of the images."""
    return declared_range(layer) if "value_range" in LibraryHost.parameters(type(layer)) else None

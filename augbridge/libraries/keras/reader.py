"""Keras and KerasCV layers as ops. Importing this imports Keras."""

from collections.abc import Iterator
from typing import Any

from augbridge.core.optional import require
from augbridge.core.ranges import Pair, is_number, scaled
from augbridge.libraries.host import BYTES, UNIT
from augbridge.libraries.keras import models
from augbridge.libraries.keras.host import LayerHost
from augbridge.libraries.keras.layers import declared_range, leaves_of, package_of, stock_name
from augbridge.libraries.keras.traps import PIPELINE_TRAPS, SHARED_TRAPS, TRAPS
from augbridge.libraries.keras_cv.traps import TRAPS as KERAS_CV_TRAPS
from augbridge.libraries.library import LIBRARIES
from augbridge.libraries.reader import Reader, Visit
from augbridge.libraries.translation import ImageSize
from augbridge.libraries.traps import Finding
from augbridge.ops import Op

# `data_format` is checked for all layers. Seeds and names are no part of a spec.
OF_EVERY_LAYER = {"data_format", "seed", "name"}
_USUAL_RANGES = (BYTES, UNIT, (-1.0, 1.0), (0.0, 65535.0))
_BOX_FORMATS = {
    **{name: name for name in ("xyxy", "yxyx", "xywh", "rel_xyxy", "rel_yxyx", "rel_xywh")},
    **{"center_xywh": "cxcywh", "rel_center_xywh": "rel_cxcywh"},
}


class LayerReader(Reader):
    host = LayerHost

    def __init__(self, source: Any, shape: ImageSize, *options: Any) -> None:
        self.layers, self.network = models.split(source)
        sides = zip(shape, models.input_size(source), strict=True)
        height, width, channels = (given or own for given, own in sides)
        super().__init__(source, (height, width, channels), *options)

    def declared_range(self) -> Pair | None:
        """The first range that a layer names, taken back through the rescaling before it."""
        gain, bias = 1.0, 0.0
        for layer in self.layers:
            spec, name = models.spec_inside(layer), stock_name(layer)
            named = [spec.value_range] if spec else map(_named_range, leaves_of(layer))
            if declared := next(filter(None, named), None):
                # Adding 0.0 turns -0.0 into 0.0.
                low, high = (round(end, 6) + 0.0 for end in scaled(declared, 1 / gain, -bias / gain))
                return (low, high) if (low, high) in _USUAL_RANGES or (gain, bias) == (1, 0) else None
            if name == "Rescaling" and is_number(layer.scale) and is_number(layer.offset) and layer.scale:
                gain, bias = gain * layer.scale, bias * layer.scale + layer.offset
            elif LayerHost(layer).normalizes or not name:
                break
        return None

    def read(self) -> None:
        for layer in self.layers:
            if models.spec_inside(layer) is not None:
                self.add(layer, f"augbridge's layer {layer.name}")
                continue
            if stock_name(layer) == "RepeatedAugmentation":
                self.visits.append(Visit(layer, self.frame))
                # Any one image of its result has met one of the augmenters.
                layer = require("keras_cv").layers.RandomChoice(list(layer.augmenters))
            LayerHost(layer).check()
            self.add(layer)

    def findings(self) -> Iterator[Finding]:
        for layer, frame in self.visits:
            for traps in (SHARED_TRAPS, KERAS_CV_TRAPS if package_of(layer) == "keras_cv" else TRAPS):
                yield from traps.met(layer, frame, stock_name(layer), self)
        yield from PIPELINE_TRAPS.met(self.source, self.frame, "", self)

    def notes(self) -> tuple[str, ...]:
        first = self.network[:1]
        return tuple(f"The network begins at {layer.name}, and is no part of the spec." for layer in first)

    def convert(self, step: Any) -> list[Op]:
        if (spec := models.spec_inside(step)) is not None:
            return self.adopt(spec)
        if (parts := models.flattened(step)) != [step]:
            return self.in_order(parts)
        self.visits.append(Visit(step, self.frame))
        self.differs(not stock_name(step), "it is code of your own")
        if boxes := getattr(step, "bounding_box_format", None):
            ours = _BOX_FORMATS.get(boxes.lower())
            agrees = ours and self.settings.setdefault("box_format", ours) == ours
            self.differs(not agrees, f"its boxes are {boxes}")
        host = LayerHost(step)
        parameters = host.parameters(type(step)).keys() - OF_EVERY_LAYER - {"bounding_box_format"}
        rule, values = LIBRARIES[host.library].imports.get(host.name), host.arguments()
        # The host gives uniform samplers as pairs.
        samplers = any(type(value).__name__.endswith("FactorSampler") for value in values.values())
        self.differs(rule and samplers, "it does not draw uniformly")
        return self.apply(rule, parameters, values)


def _named_range(layer: Any) -> Pair | None:
    """A range that the layer only assumes says nothing of the images."""
    return declared_range(layer) if "value_range" in LayerHost.parameters(type(layer)) else None

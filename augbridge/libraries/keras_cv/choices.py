"""Ops that hold other ops or a layer, and ops that mix images, to and from `keras_cv.layers`."""

from functools import partial
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds
from augbridge.libraries.keras.choices import in_written_order, mixing, own_layer
from augbridge.libraries.keras_cv.tables import EXPORTS, IMPORTS, layer
from augbridge.libraries.matches import Match, stock
from augbridge.libraries.native import Native
from augbridge.libraries.reader import Reader
from augbridge.ops import Op

_CUTS_OFF = "its labels ignore what the edge cuts off the box"
# Each image has the same chances whatever these say.
_BATCHING = ("batchwise", "auto_vectorize")

EXPORTS[ops.Group] = EXPORTS[ops.ColorJitter] = partial(in_written_order, EXPORTS)


@IMPORTS.of("RandomApply", also=_BATCHING)
def _read_apply(reader: Reader, layer: Any, rate: float) -> list[Op]:
    return reader.gated(reader.in_order([layer]), rate)


@IMPORTS.of("RandomChoice", also=_BATCHING)
def _read_choice(reader: Reader, layers: list[Any]) -> list[Op]:
    return reader.one_of(reader.each(layers), [1] * len(layers))


@IMPORTS.of("RandomAugmentationPipeline", also=("auto_vectorize",))
def _read_pipeline(reader: Reader, layers: list[Any], augmentations_per_image: int, rate: float) -> list[Op]:
    return reader.gated(_read_choice(reader, layers), rate) * augmentations_per_image


@EXPORTS.of(ops.RandAugment)
def _rand_augment(op: ops.RandAugment, frame: Frame) -> Match:
    strength = {"augmentations_per_image": op.count, "magnitude": sum(bounds(op.magnitude)) / 2}
    match = stock(layer("RandAugment", value_range=frame.value_range, **strength)).always_applied(op)
    return match.but(True, "it picks from other ops, with no rotation")


@EXPORTS.of(ops.AugMix)
def _aug_mix(op: ops.AugMix, frame: Frame) -> Match:
    shape = {"num_chains": op.chains, "chain_depth": list(bounds(op.depth)), "alpha": op.alpha}
    severity = max(bounds(op.magnitude)[1], 0.01)
    made = layer("AugMix", value_range=frame.value_range, severity=severity, **shape)
    return stock(made).always_applied(op).but(True, "its ops have other limits")


@EXPORTS.of(ops.MixUp, ops.CutMix)
def _mix(op: ops.MixUp | ops.CutMix, frame: Frame) -> Match:
    match = mixing(op, layer(type(op).__name__, alpha=op.alpha))
    return match.but(isinstance(op, ops.CutMix), _CUTS_OFF)


@IMPORTS.of("CutMix")
def _read_cut_mix(reader: Reader, alpha: float) -> list[Op]:
    reader.defect(True, _CUTS_OFF)
    return [ops.CutMix(alpha)]


@EXPORTS.of(ops.Mosaic)
def _mosaic(op: ops.Mosaic, frame: Frame) -> Match:
    return mixing(op, layer("Mosaic", offset=op.x)).but(True, "it crops each tile instead of resizing")


@EXPORTS.of(Native)
def _native(op: Native, frame: Frame) -> Match:
    match = own_layer(op, frame, "keras", "keras_cv")
    return match.but(match.calls and op.host.heeds_training, "the wrapper passes no training flag")

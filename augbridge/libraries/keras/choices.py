"""Ops that hold other ops or a layer, and ops that mix images, to and from `keras.layers`."""

from functools import partial, reduce
from operator import add

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.core.ranges import bounds
from augbridge.libraries.calls import Call
from augbridge.libraries.keras.tables import EXPORTS, IMPORTS, layer
from augbridge.libraries.matches import ExportRules, Match, stock
from augbridge.libraries.native import Native, as_itself
from augbridge.libraries.reader import Reader
from augbridge.ops import Op


def in_written_order(rules: ExportRules, op: ops.Group | ops.ColorJitter, frame: Frame) -> Match:
    children = op.parts if isinstance(op, ops.ColorJitter) else op.ops
    match = reduce(add, (rules.match(child, frame) for child in children), stock()).always_applied(op)
    return match.but(isinstance(op, ops.ColorJitter) and len(children) > 1, "the order is fixed")


EXPORTS[ops.Group] = EXPORTS[ops.ColorJitter] = partial(in_written_order, EXPORTS)


@EXPORTS.of(ops.RandAugment)
def _rand_augment(op: ops.RandAugment, frame: Frame) -> Match:
    made = layer("RandAugment", value_range=frame.value_range, num_ops=op.count, factor=op.magnitude)
    return stock(made).always_applied(op).but(True, "it picks from other ops, once a batch, in one direction")


@EXPORTS.of(ops.AugMix)
def _aug_mix(op: ops.AugMix, frame: Frame) -> Match:
    shape = {"num_chains": op.chains, "chain_depth": bounds(op.depth)[1], "alpha": op.alpha}
    made = layer("AugMix", value_range=frame.value_range, factor=op.magnitude, **shape)
    return stock(made).always_applied(op).but(True, "it picks from other ops, once a batch")


def mixing(op: Op, made: Call) -> Match:
    gap = 'it needs a dict of "images" and one-hot "labels", and can pair an image with itself'
    return stock(made).always_applied(op).but(True, gap)


@EXPORTS.of(ops.MixUp)
def _mix_up(op: ops.MixUp, frame: Frame) -> Match:
    return mixing(op, layer("MixUp", alpha=op.alpha))


@IMPORTS.of("MixUp")
def _read_mix_up(reader: Reader, alpha: float) -> list[Op]:
    return [ops.MixUp(alpha)]


@EXPORTS.of(ops.CutMix)
def _cut_mix(op: ops.CutMix, frame: Frame) -> Match:
    return mixing(op, layer("CutMix", factor=(min(op.alpha, 1.0),) * 2))


@EXPORTS.of(Native)
def own_layer(op: Native, frame: Frame, *other_libraries: str) -> Match:
    match, steady = as_itself(op, frame, "keras", *other_libraries), op.for_eval()
    overruled = op.always is not None or (isinstance(steady, Native) and steady.step is not op.step)
    return match.but(match.calls and overruled, "it does something else outside training")

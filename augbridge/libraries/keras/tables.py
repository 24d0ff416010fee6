"""The tables of rules for `keras.layers`, and what the rules share.

Import rules are given a layer's arguments as the layer stores them.
"""

from typing import Any

import numpy as np

from augbridge.core.ranges import Pair, is_number, scaled, tidy
from augbridge.libraries.calls import Call, call
from augbridge.libraries.matches import ExportRules
from augbridge.libraries.reader import ImportRules, Reader
from augbridge.ops import Op

EXPORTS, IMPORTS = ExportRules(), ImportRules()
FILL_MODES = {"constant": "constant", "edge": "nearest", "reflect": "reflect"}


def layer(name: str, /, **arguments: Any) -> Call:
    return call(f"keras.layers.{name}", **arguments)


def either_way(factor: Any, gain: float = 1.0, bias: float = 0.0) -> Pair:
    return scaled((-factor, factor) if is_number(factor) else factor, gain, bias)


def in_range(reader: Reader, value_range: Pair, *made: Op) -> list[Op]:
    """`made`, if the layer is told the range that the images have."""
    (low, high), have = value_range, reader.frame.value_range
    agrees = have is not None and np.allclose(value_range, have, rtol=1e-6, atol=1e-6)
    reader.defect(not agrees, f"it takes {low:g}..{high:g} for the range, and the images have another")
    return list(made)


def rate(factor: Pair) -> float:
    """The layer draws a probability for each image, and then tosses a coin with it."""
    return tidy(sum(factor) / 2)

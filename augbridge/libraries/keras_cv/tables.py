"""The tables of rules for `keras_cv.layers`: Keras's rules, with KerasCV's layer wherever it has one."""

from dataclasses import replace
from typing import Any

from augbridge import ops
from augbridge.core.frame import Frame
from augbridge.libraries.calls import Call, Name, call
from augbridge.libraries.keras import tables as keras_tables
from augbridge.libraries.matches import ExportRules, Match
from augbridge.libraries.reader import ImportRules
from augbridge.ops import Op

_READ_ALIKE = (
    *("RandomTranslation", "RandomZoom", "RandomShear", "RandomBrightness", "RandomHue"),
    *("Equalization", "MixUp", "Rescaling"),
)
EXPORTS = ExportRules(keras_tables.EXPORTS)
IMPORTS = ImportRules({name: keras_tables.IMPORTS[name] for name in _READ_ALIKE})


def layer(name: str, /, **arguments: Any) -> Call:
    return call(f"keras_cv.layers.{name}", **arguments)


def moved(match: Match) -> Match:
    """The same calls to KerasCV's layers of the same names."""
    paths = ((made.name.path.replace("keras.", "keras_cv."), made.arguments) for made in match.calls or ())
    return replace(match, calls=tuple(Call(Name(path), arguments) for path, arguments in paths))


@EXPORTS.of(ops.Rotate, ops.Shift, ops.Zoom, ops.Shear, ops.Brightness, ops.Hue)
def _as_in_keras(op: Op, frame: Frame) -> Match:
    return moved(keras_tables.EXPORTS.match(op, frame))

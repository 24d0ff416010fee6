"""`keras.layers`."""

from augbridge.core.primitives import Hsv, Primitive
from augbridge.libraries.calls import Call
from augbridge.libraries.keras import choices, colour, filters, geometry, tables  # noqa: F401
from augbridge.libraries.library import Library, Objects, resamples_in_place
from augbridge.libraries.reader import Reader
from augbridge.libraries.source import calls_of, module
from augbridge.libraries.translation import Request, Row, Translation, lost_settings
from augbridge.ops.base import nested
from augbridge.ops.foreign import Foreign

# Other layers may compute in the input's dtype, where uint8 wraps around or is refused.
_CASTING = ("keras_cv.", *(f"keras.layers.{name}" for name in ("RandomFlip", "RandomRotation", "Rescaling")))


class Keras(Library):
    name, title, makes_layers = "keras", "Keras", True
    needs: tuple[str, ...] = ("keras",)
    bases: tuple[str, ...] = ("keras.Layer", "keras_cv.FactorSampler")
    exports, imports = tables.EXPORTS, tables.IMPORTS

    def translate(self, request: Request) -> Translation:
        rows = tuple(map(_in_a_graph, self.judge(request)))
        return Translation(self.name, request, rows, lost_settings(request.spec) if request.stock else ())

    def source(self, translation: Translation) -> str:
        imports = "\n".join(f"import {name}" for name in sorted({"keras", self.name}))
        first = map(repr, opening_calls(translation))
        return module(translation, imports, ("keras.layers.Pipeline([", "])"), calls_of, first)

    def has_kernel(self, primitive: Primitive, channels: int | None) -> bool:
        if resamples_in_place(primitive):
            return primitive.sampling.fill in tables.FILL_MODES
        return isinstance(primitive, Hsv)

    def objects(self) -> Objects:
        from augbridge.libraries.keras import objects

        return objects

    def reader(self) -> type[Reader]:
        from augbridge.libraries.keras.reader import LayerReader

        return LayerReader


KERAS = Keras()


def opening_calls(translation: Translation) -> list[Call]:
    """A cast to float32, unless the first layer does that itself."""
    rows = (row for row in translation.rows if row.calls or row.verdict == "bridged")
    first = next(rows, None)
    casts = first and (not first.calls or first.calls[0].name.path.startswith(_CASTING))
    return [] if casts else [tables.layer("Rescaling", scale=1.0)]


def _in_a_graph(row: Row) -> Row:
    why = "It runs in Python, so it cannot be a layer. ab.build, the flows and map_dataset can run it."
    in_python = any(isinstance(op, Foreign) for op in nested(row.op))
    return row.refused(why) if row.verdict == "bridged" and in_python else row

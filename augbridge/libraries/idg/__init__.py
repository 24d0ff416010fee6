"""ImageDataGenerator.

The generator has one fixed order: a warp, flips, brightness, `preprocessing_function`, `rescale`, then
standardisation. So the ops that open and close a spec can be native, and the function bridges the rest.
"""

import math
from typing import Any

from augbridge import ops
from augbridge.core.arrays import is_constant
from augbridge.core.primitives import Linear, Primitive
from augbridge.libraries.idg.tables import EXPORTS
from augbridge.libraries.library import Library, Objects, resamples_in_place
from augbridge.libraries.matches import Match, nothing
from augbridge.libraries.reader import ImportRules, Reader
from augbridge.libraries.source import module
from augbridge.libraries.translation import Request, Row, Translation, lost_settings, per_image_only
from augbridge.ops.geometry import Flip, Resampling
from augbridge.spec import PlacedOp

_STAGES = (Resampling, ops.Brightness, ops.Rescale, ops.Standardize, ops.Normalize | ops.ZCAWhiten)
# `preprocessing_function` runs between the brightness and the rescale.
_FUNCTION = 1.5


class Generator(Library):
    name, title, needs = "idg", "ImageDataGenerator", ("tensorflow",)
    bases = ("keras.ImageDataGenerator",)
    exports, imports = EXPORTS, ImportRules()

    def matches(self, request: Request) -> list[Match]:
        return _in_order(request.steps, super().matches(request), request.stock)

    def translate(self, request: Request) -> Translation:
        rows = tuple(_standalone(row, request) if request.standalone else row for row in self.judge(request))
        shaped = any(isinstance(row.op, Resampling) and row.calls for row in rows)
        height, width, _ = request.shape
        caveat = f"These arguments hold for images of {height}x{width}, or of the same aspect ratio."
        caveats = (caveat,) if shaped else ()
        return Translation(self.name, request, rows, caveats + lost_settings(request.spec))

    def source(self, translation: Translation) -> str:
        unwritten = arguments_of(translation)

        def entries(row: Row) -> list[str]:
            names = [name for made in row.calls for name in made.arguments]
            return [f"{name}={unwritten.pop(name)!r}" for name in names if name in unwritten]

        imports = "from tensorflow.keras.preprocessing.image import ImageDataGenerator"
        return module(translation, imports, ("ImageDataGenerator(", ")"), entries)

    def has_kernel(self, primitive: Primitive, channels: int | None) -> bool:
        if isinstance(primitive, Linear):
            plain_gain = len(primitive.bias) == 1 and is_constant(primitive.bias[0]) and not primitive.bias[0]
            return plain_gain and primitive.clip == (0, 255) and channels in (1, 3)
        return resamples_in_place(primitive)

    def objects(self) -> Objects:
        from augbridge.libraries.idg import objects

        return objects

    def reader(self) -> type[Reader]:
        from augbridge.libraries.idg.reader import GeneratorReader

        return GeneratorReader


IDG = Generator()


def arguments_of(translation: Translation) -> dict[str, Any]:
    calls = (made for row in translation.rows for made in row.calls)
    return {name: value for made in calls for name, value in made.arguments.items()}


def _stage(op: ops.Op) -> float:
    return next((rank for rank, kind in enumerate(_STAGES) if isinstance(op, kind)), _FUNCTION)


def _in_order(steps: list[PlacedOp], matches: list[Match], stock_only: bool) -> list[Match]:
    """Add a gap to each match that the generator would run at another point than the spec does."""
    # An op after the function is in place only if every later op is in place after it.
    first_closing, limit = len(steps), math.inf
    for step, match in reversed(list(zip(steps, matches, strict=True))):
        if match.gaps or not _FUNCTION < _stage(step.op) < limit:
            break
        first_closing, limit = first_closing - 1, _stage(step.op)
    placed, reached, used = [], -1.0, set[str]()
    for position, (step, match) in enumerate(zip(steps, matches, strict=True)):
        stage = _stage(step.op)
        names = {name for made in match.calls or () for name in made.arguments}
        # Native warps are symmetric, so a flip before one draws the same pictures as a flip after it.
        free = isinstance(step.op, Flip) or match.calls == ()
        late = reached >= _FUNCTION and not stock_only if free else stage <= reached
        early = not stock_only and stage > _FUNCTION and position < first_closing
        if used & (names - {"fill_mode", "cval", "interpolation_order"}):
            match = nothing("an earlier op has taken the generator's argument for it")
        match = match.but(match.calls and (late or early), "it runs at another point of its fixed order")
        if match.gaps and not stock_only:
            reached = max(reached, _FUNCTION)
        else:
            reached, used = reached if free else max(reached, stage), used | names
        placed.append(match)
    return placed


def _standalone(row: Row, request: Request) -> Row:
    """The generator's own flows neither tell a spec the size nor let it change."""
    op, before, after, _ = row.step
    if op.mixes:
        return per_image_only(row)
    if isinstance(op, Resampling) and request.shape[0] is None:
        note = "The generator's geometry depends on the images' shape. Pass image_size=(height, width)."
        return row.refused(note)
    result, given = request.spec.output(*request.shape), request.steps[0].before
    resized = after.size != before.size and result.size != given.size
    if resized or after.channels != before.channels:
        note = "The generator's flows cannot change an image's shape. ab.build and augbridge's flows can."
        return row.refused(note)
    return row

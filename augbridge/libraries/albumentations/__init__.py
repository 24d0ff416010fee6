"""Albumentations 2.0."""

from augbridge.core.primitives import Hsv, Primitive
from augbridge.libraries.albumentations import choices, colour, filters, geometry, sizing, tables, targets  # noqa: F401
from augbridge.libraries.library import Library, Objects, resamples_in_place
from augbridge.libraries.matches import Match
from augbridge.libraries.reader import Reader
from augbridge.libraries.source import calls_of, module
from augbridge.libraries.translation import Request, Translation, per_image_only


class Albumentations(Library):
    name, title, needs = "albumentations", "Albumentations", ("albumentations",)
    bases = ("albumentations.BasicTransform", "albumentations.BaseCompose")
    exports, imports = tables.EXPORTS, tables.IMPORTS

    def matches(self, request: Request) -> list[Match]:
        pairs = zip(super().matches(request), request.spec.ops, strict=True)
        return [targets.for_targets(match, op, request) for match, op in pairs]

    def translate(self, request: Request) -> Translation:
        rows, spec = self.judge(request), request.spec
        rows = tuple(map(per_image_only, rows)) if request.standalone else rows
        if not request.stock:
            return Translation(self.name, request, rows)
        dtype = "uint8" if spec.value_range == (0, 255) else "float32"
        reflects = any("cv2.BORDER_REFLECT" in repr(row.calls) for row in rows)
        caveats = f"Give it {dtype} images.", *targets.caveats(spec, reflects)
        return Translation(self.name, request, rows, caveats)

    def source(self, translation: Translation) -> str:
        opencv = "\nimport cv2" if any("cv2." in repr(row.calls) for row in translation.rows) else ""
        more = targets.additional_targets(translation.request.spec)
        brackets = "A.Compose([", f"], additional_targets={more})" if more else "])"
        return module(translation, f"import albumentations as A{opencv}", brackets, calls_of)

    def has_kernel(self, primitive: Primitive, channels: int | None) -> bool:
        only_hue = isinstance(primitive, Hsv) and isinstance(primitive.saturation, float)
        return only_hue or resamples_in_place(primitive)

    def objects(self) -> Objects:
        from augbridge.libraries.albumentations import objects

        return objects

    def reader(self) -> type[Reader]:
        from augbridge.libraries.albumentations.reader import TransformReader

        return TransformReader


ALBUMENTATIONS = Albumentations()

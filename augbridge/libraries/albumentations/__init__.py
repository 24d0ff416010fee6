"""Albumentations 2.0."""

from augbridge.core.primitives import Hsv, Primitive
from augbridge.libraries.albumentations import choices, colour, filters, geometry, sizing, tables  # noqa: F401
from augbridge.libraries.library import Library, Objects
from augbridge.libraries.reader import Reader
from augbridge.libraries.source import calls_of, module
from augbridge.libraries.translation import Request, Translation, per_image_only, resamples_in_place


class Albumentations(Library):
    name, title, needs = "albumentations", "Albumentations", ("albumentations",)
    bases = ("albumentations.BasicTransform", "albumentations.BaseCompose")
    exports, imports = tables.EXPORTS, tables.IMPORTS

    def translate(self, request: Request) -> Translation:
        rows = self.judge(request)
        rows = tuple(map(per_image_only, rows)) if request.standalone else rows
        dtype = "uint8" if request.spec.value_range == (0, 255) else "float32"
        return Translation(self.name, request, rows, (f"Give it {dtype} images.",) if request.stock else ())

    def source(self, translation: Translation) -> str:
        opencv = "\nimport cv2" if any("cv2." in repr(row.calls) for row in translation.rows) else ""
        return module(translation, f"import albumentations as A{opencv}", "A.Compose([", calls_of)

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

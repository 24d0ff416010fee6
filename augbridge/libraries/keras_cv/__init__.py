"""`keras_cv.layers`. They are Keras layers, so Keras's host holds them and its reader reads them."""

from dataclasses import replace

from augbridge.libraries.keras import Keras
from augbridge.libraries.keras_cv import rules
from augbridge.libraries.library import Objects
from augbridge.libraries.translation import Request, Translation


class KerasCV(Keras):
    name, needs, bases = "keras_cv", ("keras_cv", "tensorflow"), ()
    exports, imports = rules.EXPORTS, rules.IMPORTS

    def translate(self, request: Request) -> Translation:
        caveat = (
            "The layers sit in a wrapper that seeds them, and turns the random ones off outside training."
        )
        if request.stock:
            caveat = "KerasCV's layers also augment in predict, and its colour layers ignore their seed."
        translation = super().translate(request)
        return replace(translation, caveats=(caveat, *translation.caveats))

    def objects(self) -> Objects:
        from augbridge.libraries.keras_cv import objects

        return objects


KERAS_CV = KerasCV()

"""`to_code`: the printed source runs, and is what `export(stock=True)` gives."""

import ast

import numpy as np
import pytest
import reference
from catalogue import RUNNABLE, name_of

import augbridge as ab

PHOTOS = reference.photos()


def run(code, library):
    scope = {}
    exec(code, scope)
    augment = scope["augment"]
    if library == "albumentations":
        return np.stack([augment(image=image)["image"] for image in PHOTOS])
    return next(augment.flow(PHOTOS, shuffle=False)) if library == "idg" else np.asarray(augment(PHOTOS))


@pytest.mark.parametrize("op", [op for op in RUNNABLE if not op.mixes], ids=name_of)
def test_the_code_of_every_op_runs_or_is_refused(op, library):
    spec, size = ab.Spec([op]), {"image_size": (48, 64, 3)}
    verdict = ab.explain(spec, library, stock=True, **size).verdict
    if verdict == "unsupported":
        with pytest.raises(ab.UnsupportedError, match=name_of(op)):
            ab.to_code(spec, library, **size)
        return
    code = ab.to_code(spec, library, **size)
    assert "augbridge" not in code
    assert (f"# Only approximates {name_of(op)}" in code) == (verdict == "approximate")
    assert run(code, library).shape == (4, *spec.output(48, 64, 3).size, 3)


def test_native_code_has_the_specs_meaning(library):
    ops = (
        [ab.Brightness(gain=(1.3, 1.3))]
        if library == "idg"
        else [ab.Brightness(offset=(0.4, 0.4)), ab.Rotate((20, 20))]
    )
    spec = ab.Spec([*ops, ab.Rescale(1 / 255)])
    result = run(ab.to_code(spec, library, image_size=(48, 64)), library)
    assert np.abs(result - reference.run(spec, PHOTOS)).mean() * 255 < 1.5


def test_a_users_text_stays_in_comments():
    class Hostile(ab.Rotate):
        def __repr__(self):
            return "Rotate\nimport os\rimport sys"

    from augbridge.libraries.keras.tables import EXPORTS

    EXPORTS[Hostile] = EXPORTS[ab.Rotate]
    try:
        code = ab.to_code(ab.Spec([Hostile(9, p=0.5)]), "keras")
    finally:
        del EXPORTS[Hostile]
    assert "import os" in code
    assert [type(node) for node in ast.parse(code).body] == [ast.Import, ast.Assign]

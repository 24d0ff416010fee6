"""Every image step of every library imports and runs, and the coverage page says so."""

import ast
import inspect
import pickle
import textwrap
from importlib import import_module

import coverage_page
import numpy as np
import pytest
import reference
import stock_steps
from originals import natives

import augbridge as ab
from augbridge.libraries.host import host_of
from augbridge.libraries.keras.reader import OF_EVERY_LAYER
from augbridge.libraries.library import LIBRARIES

PHOTOS = reference.photos(*stock_steps.SIZE[:2])
libraries = pytest.mark.parametrize("name", ["albumentations", "keras", "keras_cv"])
NEEDING_MASKS = ("MaskDropout", "ConstrainedCoarseDropout", "CropNonEmptyMaskIfExists")
IDLE = ("NoOp", "ToRGB", "MaxNumBoundingBoxes")


def augmented(spec, name, training=True):
    if None in spec.output(*stock_steps.SIZE).size:
        spec = spec.with_ops([*spec.ops, ab.Resize(32, 32)])
    element = {"images": PHOTOS if spec.value_range[1] == 255 else np.float32(PHOTOS / 255)}
    element |= {"masks": np.uint8(PHOTOS[..., 0] > 128)} if name in NEEDING_MASKS else {}
    result = ab.build(spec, seed=2)(element, index=range(4), training=training)["images"]
    assert np.isfinite(result).all()
    return result, result.shape != PHOTOS.shape or not np.array_equal(result, element["images"])


@libraries
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_step_imports_and_runs_and_also_stands_as_it_is(name):
    for title, step in getattr(stock_steps, name)().items():
        options = {"image_size": stock_steps.SIZE, "value_range": stock_steps.value_range_for(title)}
        spec = ab.from_native(step, inputs=stock_steps.INPUTS, **options)
        assert title in repr(ab.audit(step, **options))
        if title != "RepeatedAugmentation" and not natives(spec):
            assert augmented(spec, title)[1] != (title in IDLE), title
            spec = ab.Spec([step], value_range=options["value_range"])
        result, changed = augmented(spec, title)
        assert changed != (title in IDLE), title
        assert augmented(spec, title, training=False)[0].shape[1:] in (result.shape[1:], PHOTOS.shape[1:]), (
            title
        )
        saves = title != "Lambda" and not any(op.inputs for op in natives(spec))
        again = pickle.loads(pickle.dumps(ab.Spec.from_dict(spec.to_dict()) if saves else spec))
        assert np.array_equal(augmented(again, title)[0], result), title


@libraries
def test_each_rule_reads_every_argument_of_its_class(name):
    steps = getattr(stock_steps, name)()
    for title, rule in LIBRARIES[name].imports.items():
        kind = type(steps[title]) if title in steps else getattr(import_module("keras").layers, title)
        parameters = host_of(next(iter(steps.values()))).parameters(kind).keys()
        assert not rule.unknown(parameters - {"p", "bounding_box_format", *OF_EVERY_LAYER}), title
        function = ast.parse(textwrap.dedent(inspect.getsource(rule.make)))
        assert set(rule.named) <= {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}, (
            title
        )


def test_an_argument_that_a_release_adds_keeps_the_step_native(monkeypatch):
    import albumentations as A

    flip = A.HorizontalFlip()
    monkeypatch.setattr(A.HorizontalFlip, "__init__", lambda self, axis=1, p=0.5: None, raising=False)
    assert "Native, because its argument axis" in ab.audit(flip).steps[0][1]


def test_the_coverage_page_is_current_with_keras_cv():
    assert coverage_page.PAGE.read_text() == coverage_page.render(), "Run python scripts/coverage_page.py."

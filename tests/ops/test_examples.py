"""What every built-in op owes: a public name, an example that does something, and words for it."""

import numpy as np
import pytest
import reference
from catalogue import EVERY_OP, RUNNABLE, name_of

import augbridge as ab


@pytest.mark.parametrize("op", EVERY_OP, ids=name_of)
def test_every_op_is_public_and_has_words(op):
    name = name_of(op)
    assert name in ab.__all__, f"Import {name} in augbridge/ops/__init__.py."
    assert getattr(ab, name) is type(op)
    assert op.replace(p=1).in_words(ab.Spec().entry())[0].islower()


@pytest.mark.parametrize("op", RUNNABLE, ids=name_of)
def test_an_example_changes_the_images(op):
    """One that did not would pass every test that enumerates the ops."""
    images = np.tile(reference.photos(), (4, 1, 1, 1))
    result = ab.build(ab.Spec([op]), seed=0)({"images": images, "labels": np.arange(16) % 4})["images"]
    assert result.shape != images.shape or np.abs(np.float32(result) - images).mean() > 0.5

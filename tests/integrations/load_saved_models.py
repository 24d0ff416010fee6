"""Loads each model in a folder, with augbridge imported before Keras."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import_module("augbridge")
assert not {"keras", "tensorflow", "jax", "torch"} & sys.modules.keys()
keras = import_module("keras")

paths = sorted(Path(sys.argv[1]).glob("*.keras"))
assert paths
for path in paths:
    model, saved = keras.models.load_model(path), np.load(path.with_suffix(".npz"))
    np.testing.assert_allclose(model.predict(saved["images"], verbose=0)[0], saved["eval"], atol=1e-6)
    if path.stem == "graph":
        np.testing.assert_array_equal(model(saved["images"], training=True)[0], saved["next"])

"""What importing augbridge and its optional libraries does."""

import ast
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import augbridge as ab
from augbridge.core import keras_cv_internals, keras_internals


def test_an_editor_sees_every_public_name():
    source = Path(ab.__file__).read_text("utf-8")
    tree = ast.parse(source.replace("from augbridge.ops import *", Path(ab.ops.__file__).read_text("utf-8")))
    imported = {
        alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    assert set(ab.__all__) <= imported
    assert [name for name in ab.__all__ if not getattr(ab, name).__doc__] == []


def test_albumentations_opens_no_connection(monkeypatch):
    monkeypatch.delenv("NO_ALBUMENTATIONS_UPDATE")
    code = (
        "import os, sys, augbridge as ab\n"
        "sys.modules['torch'] = None\n"
        "sys.addaudithook(lambda name, _: name in ('urllib.Request', 'socket.getaddrinfo') and os._exit(3))\n"
        "ab.export(ab.presets.heavy, 'albumentations')"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_frozen_library_runs_or_names_the_cause():
    if metadata.version("keras").startswith("3.15."):
        assert ab.export(ab.presets.monkeys, "keras_cv").layers
    else:
        with pytest.raises(ab.MissingLibraryError, match=r'does not import on Keras 3.*backend="keras"'):
            ab.build(ab.presets.monkeys, "keras_cv")


def test_private_names_of_libraries_stay_in_their_modules():
    trees = {path: ast.parse(path.read_text("utf-8")) for path in Path(ab.__file__).parent.rglob("*.py")}
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    elsewhere = [node for path, node in nodes if not path.stem.endswith("_internals")]
    attributes = [node for node in elsewhere if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
    ours |= {node.name for node in elsewhere if isinstance(node, ast.FunctionDef)}
    of_named_tuples = {"_replace", "_asdict", "_make", "_fields"}
    assert {node.attr for node in attributes if re.match("_[a-z]", node.attr)} - ours <= of_named_tuples
    modules = [node.module for node in elsewhere if isinstance(node, ast.ImportFrom)]
    texts = [
        node.value for node in elsewhere if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    inner = r"(keras\.src|keras_cv\.src|tensorflow\.(python|compiler)|numba\.core)"
    assert [name for name in modules + texts if re.match(inner, name)] == []


def test_the_private_names_of_keras_are_still_there():
    import keras
    from tensorflow.keras.preprocessing.image import ImageDataGenerator

    first, second, images = keras.layers.RandomFlip(), keras.layers.Flatten(), keras.Input((4, 4, 3))
    nodes = keras_internals.nodes_in_order(keras.Model(images, second(first(images))))
    assert [node.operation for node in nodes] == [first, second]
    before = keras_internals.global_seed_state().numpy().copy()
    keras.random.uniform(())
    assert (keras_internals.global_seed_state().numpy() != before).any()
    assert keras_internals.validation_split_of(ImageDataGenerator(validation_split=0.3)) == 0.3
    assert len(keras_internals.loaded_input_types()) == 2


def test_the_private_names_of_keras_cv_are_still_there():
    import keras_cv
    import tensorflow as tf

    assert keras_cv_internals.hidden_value_range(keras_cv.layers.Posterization((0, 9), 2)) == (0, 9)
    layers = [keras_cv.layers.RandomRotation(0.4) for _ in range(2)]
    for layer in layers:
        keras_cv_internals.set_generator(layer, tf.random.Generator.from_seed(1))
    images = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    assert np.array_equal(*(layer(images) for layer in layers))

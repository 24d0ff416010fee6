"""What importing augbridge and its optional libraries does."""

import ast
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import augbridge as ab


def test_an_editor_sees_every_public_name():
    tree = ast.parse(Path(ab.__file__).read_text("utf-8"))
    imported = {alias.name for node in tree.body if isinstance(node, ast.ImportFrom) for alias in node.names}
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

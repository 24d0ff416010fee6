"""Runs the tests that need only Keras, as if TensorFlow were not installed."""

import sys
from pathlib import Path

import pytest

# Keras imports TensorFlow if it can.
sys.modules["tensorflow"] = None
sys.exit(
    pytest.main(["-q", "-p", "no:cacheprovider", str(Path(__file__).with_name("test_any_framework.py"))])
)

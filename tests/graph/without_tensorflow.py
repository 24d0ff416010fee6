"""Runs the tests that need only Keras, as if TensorFlow were not installed."""

import sys
from pathlib import Path

import pytest
from hiding import hide_tensorflow

hide_tensorflow()
tests = Path(__file__).with_name("test_any_framework.py")
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", str(tests), *sys.argv[1:]]))

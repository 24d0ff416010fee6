"""Makes a process behave as if TensorFlow were not installed. Keras imports it if it can."""

import sys
from importlib.machinery import PathFinder


class _WithoutTensorFlow(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "tensorflow" else super().find_spec(name, path, target)


def hide_tensorflow():
    assert "tensorflow" not in sys.modules
    sys.meta_path[sys.meta_path.index(PathFinder)] = _WithoutTensorFlow

"""Run by .ci/installs where only the base package is installed."""

import tempfile
from importlib import resources, util
from pathlib import Path

import pytest

import augbridge as ab

if __name__ == "__main__":
    assert not any(map(util.find_spec, ("keras", "tensorflow", "albumentations")))
    package = resources.files("augbridge")
    assert "site-packages" in str(package)
    assert (package / "py.typed").is_file()
    with tempfile.TemporaryDirectory() as folder:
        ab.presets.heavy.save(Path(folder, "spec.yaml"))
        spec = ab.load(Path(folder, "spec.yaml"))
    images, _ = next(ab.flow_from_directory(spec, package / "comparing" / "photos", classes=["."]))
    assert images.shape == (4, 256, 256, 3)
    with pytest.raises(ab.MissingLibraryError, match=r"pip install .augbridge\[keras\]"):
        ab.build(spec, "graph")
    print("The base install works.")

"""What version 0.1.0 saved opens in a new process, and gives what it gave then."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import augbridge as ab

RELEASED = Path(__file__).parent / "fixtures" / "released"
RESULTS = np.load(RELEASED / "results.npz")
DICTS = json.loads((RELEASED / "dicts.json").read_text())


def in_a_new_process(code, tmp_path):
    """`code` has `folder` and `images`, and fills the dict `results`."""
    opening = "import sys, numpy as np, augbridge as ab\nfolder, results = sys.argv[1], {}\n"
    opening += "images = np.load(f'{folder}/results.npz')['images']\n"
    script = f"{opening}{code}\nnp.savez(sys.argv[2], **results)"
    subprocess.run([sys.executable, "-c", script, RELEASED, tmp_path / "new.npz"], check=True)
    return np.load(tmp_path / "new.npz")


def assert_as_released(name, result):
    """Another CPU may round a value to the next level, and no more."""
    wanted = RESULTS[name]
    assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
    error = np.abs(np.float32(result) - wanted) / (np.ptp(wanted) / 255)
    assert error.mean() < 0.05, name


@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_spec_files(ending, tmp_path):
    code = f"""
for name in {list(DICTS)}:
    spec = ab.load(f"{{folder}}/{{name}}.{ending}", functions={{"flipud": np.flipud}})
    results[name] = ab.build(spec, seed=3)({{"images": images, "labels": np.arange(2)}})["images"]
"""
    results = in_a_new_process(code, tmp_path)
    for name, saved in DICTS.items():
        assert_as_released(name, results[name])
        assert ab.load(RELEASED / f"{name}.{ending}", functions={"flipud": np.flipud}).to_dict() == saved


def test_a_seed_gives_the_same_results(backend):
    augment = ab.build(ab.load(RELEASED / "backends.yaml"), backend, seed=3)
    assert_as_released(f"built on {backend}", augment(RESULTS["images"]))


def test_models_with_each_layer(tmp_path):
    code = """
import keras
for name in ("graph", "keras", "keras_cv", "bridge"):
    model = keras.models.load_model(f"{folder}/{name}.keras")
    for training in (False, True):
        results[f"{name} layer, training={training}"] = np.asarray(model(images, training=training))[:, :12]
"""
    results = in_a_new_process(code, tmp_path)
    assert len(results) == 8
    for name, result in results.items():
        assert_as_released(name, result)


def test_an_exported_compose(tmp_path):
    code = """
import albumentations as A
compose = A.load(f"{folder}/compose.json")
compose.set_random_seed(5)
results["compose"] = np.stack([compose(image=image)["image"] for image in images])
"""
    assert_as_released("compose", in_a_new_process(code, tmp_path)["compose"])


def test_a_compose_is_saved_under_the_same_names():
    import albumentations as A

    released = json.loads((RELEASED / "compose.json").read_text())
    assert json.loads(json.dumps(A.to_dict(A.from_dict(released))))["transform"] == released["transform"]

"""`A.load` opens a saved export in a process that has only imported augbridge."""

import subprocess
import sys

import albumentations as A
import numpy as np
import pytest
import reference

import augbridge as ab

IMPORTS = {
    "json": "import augbridge\nassert 'albumentations' not in sys.modules\nimport albumentations as A",
    "yaml": "import albumentations as A\nimport augbridge",
}
LOAD = """
folder, form = sys.argv[1:]
images = np.load(f"{folder}/images.npy")
compose = A.load(f"{folder}/stateless", form)
compose.set_random_seed(3)
flips = A.load(f"{folder}/flips", form)
flips.set_random_seed(3)
corners = [flips(image=np.uint8([[10, 70], [130, 190]]))["image"][0, 0] for _ in range(64)]
np.savez(f"{folder}/results.npz", images=[compose(image=image)["image"] for image in images], corners=corners)
"""


@pytest.mark.parametrize("form", IMPORTS)
def test_a_saved_export_opens_whichever_is_imported_first(form, tmp_path):
    images, compose = reference.photos(), ab.export(ab.presets.stateless, "albumentations", seed=3)
    flips = ab.export(ab.Spec([ab.HorizontalFlip(), ab.VerticalFlip()]), "albumentations")
    A.save(compose, tmp_path / "stateless", form)
    A.save(flips, tmp_path / "flips", form)
    np.save(tmp_path / "images.npy", images)
    # Albumentations would import torch, which takes seconds.
    script = f"import sys, numpy as np\nsys.modules['torch'] = None\n{IMPORTS[form]}{LOAD}"
    subprocess.run([sys.executable, "-c", script, tmp_path, form], check=True)
    results = np.load(tmp_path / "results.npz")
    assert np.array_equal(results["images"], [compose(image=image)["image"] for image in images])
    # Flips that shared their draws would never bring the other two corners to the top left.
    assert set(results["corners"]) == {10, 70, 130, 190}

import pandas as pd
import pytest
from pictures import CLASSES, photo, save


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """23 JPEGs of differing sizes in three classes, one of them with a nested folder."""
    root = tmp_path_factory.mktemp("classes")
    number = 0
    for name, count in CLASSES.items():
        for position in range(count):
            inner = "more" if name == "ant" and position % 2 else ""
            save(photo(number, 40 + number, 70 - number), root / name / inner / f"{position}.jpg")
            number += 1
    return root


@pytest.fixture
def frame(folder):
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*.jpg"))
    rows = range(len(paths))
    return pd.DataFrame(
        {
            "filename": [str(path) for path in paths],
            "class": [path.parts[0] for path in paths],
            "row": rows,
            "weight": [0.5 + row for row in rows],
            "tags": [["a", "b", "c"][row % 3 :] for row in rows],
        }
    )


@pytest.fixture(scope="session")
def generator():
    import tensorflow as tf

    return tf.keras.preprocessing.image.ImageDataGenerator

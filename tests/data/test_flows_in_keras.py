import pytest
from pictures import run_python


@pytest.mark.parametrize("framework", ["tensorflow", "jax", "torch"])
def test_fit_evaluate_and_predict(folder, framework):
    run_python("-m", "in_keras", folder, KERAS_BACKEND=framework)

"""`compare_training`: fair arms, and runs that survive an interruption."""

import json
import random

import numpy as np
import pytest
import reference

import augbridge as ab
from augbridge.comparing.training.runs import _state

LABELS = np.arange(24) % 4
DATA = reference.photos(12, 12)[LABELS], LABELS
SPEC = ab.Spec([ab.Rotate(30), ab.Rescale(1 / 255)])


def build_model():
    import keras

    layers = [keras.layers.Flatten(), keras.layers.Dropout(0.3), keras.layers.Dense(4, "softmax")]
    model = keras.Sequential(layers)
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def train(specs=SPEC, build=build_model, **options):
    options = {"epochs": 2, "seeds": 1, "checkpoints": None, "progress": False, "batch_size": 8} | options
    return ab.compare_training(build, DATA, DATA, specs, **options)


def losses(result):
    return np.array([arm.curves("loss") for arm in result.arms])


def test_arms_differ_in_their_augmentation_alone(tmp_path):
    state = random.getstate()
    result = train({"idle": ab.Spec([ab.Rotate(0), ab.Rescale(1 / 255)]), "turned": SPEC}, seeds=2)
    assert random.getstate() == state
    baseline, idle, turned = losses(result)
    np.testing.assert_allclose(idle, baseline, rtol=1e-5)
    assert np.abs(turned - baseline).min() > 1e-4
    assert np.abs(baseline[0] - baseline[1]).min() > 1e-4
    final = result.arms[2].curves("val_accuracy")[:, -1]
    assert f"{final.mean():.4f} ± {final.std(ddof=1):.4f}" in str(result)
    assert all(arm.seconds_an_epoch > 0 for arm in result.arms)
    result.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["arms"][2]["runs"][1]["epochs"][1]["loss"] == turned[1, 1]


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    calls = []

    def stop_midway(image):
        calls.append(1)
        if len(calls) == 2 * len(LABELS) + 1:
            raise KeyboardInterrupt
        return image

    def spec(function):
        function.__name__ = "step"
        return SPEC.with_ops([ab.Custom(function), *SPEC.ops])

    with pytest.raises(BaseException, match=r"KeyboardInterrupt|^$"):
        train(spec(stop_midway), epochs=3, checkpoints=tmp_path)
    resumed = train(spec(stop_midway), epochs=3, checkpoints=tmp_path)
    uninterrupted = train(spec(lambda image: image), epochs=3)
    np.testing.assert_allclose(losses(resumed), losses(uninterrupted), rtol=1e-6)
    calls.clear()
    again = train(spec(stop_midway), epochs=2, checkpoints=tmp_path)
    assert not calls
    assert np.array_equal(losses(again), losses(resumed)[..., :2])


def test_other_settings_do_not_resume_a_saved_run(tmp_path):
    def with_another_rate():
        model = build_model()
        model.optimizer.learning_rate = 0.1
        return model

    for number, options in enumerate([{}, {"batch_size": 6}, {"build": with_another_rate}], 1):
        train(backends=(), epochs=1, checkpoints=tmp_path, **options)
        assert len(list(tmp_path.iterdir())) == number


def test_a_layer_in_the_model_is_an_arm_too():
    result = train(backends=(), in_model="graph", epochs=1)
    assert [arm.backend for arm in result.arms] == ["cpu", "graph layer"]
    assert 1e-4 < np.abs(np.diff(losses(result), axis=0)).max() < 0.5


def test_mistakes_are_named_before_any_training():
    import keras

    with pytest.raises(ab.SpecError, match="not compiled"):
        train(build=keras.Sequential)
    with pytest.raises(ab.SpecError, match="Did you mean 'idg'"):
        train(backends=["cpu", "idf"], build=None)
    with pytest.raises(ab.DataError, match="same order"):
        ab.compare_training(build_model, iter([DATA]), DATA, SPEC)


def test_checkpoints_hold_no_state_of_the_range_check():
    """A checkpoint lists its variables by position, so one more would make earlier files unreadable."""
    import keras

    layer = ab.as_layer(ab.presets.mnist)
    model = keras.Sequential([keras.Input((28, 28, 1)), layer])
    model.compile("sgd", "mse")
    assert len(_state(model)) == len(model.weights) + len(model.optimizer.variables)

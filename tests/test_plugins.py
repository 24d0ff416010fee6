"""A user's function, op and backend."""

import pickle
from typing import Annotated

import numpy as np
import pytest
import reference

import augbridge as ab
from augbridge.backends import BACKENDS
from augbridge.extend import Linear, Range, Span

PHOTOS = reference.photos()


def darken(image, rng):
    image *= rng.uniform(0.2, 0.8)
    return image


def centre(image):
    return image / 127.5 - 1


class Fade(ab.Op):
    """Blend with white."""

    amount: Annotated[Range, Span(None, 0, 1)]

    def lower(self, draws, frame):
        amount, (_, white) = draws.uniform(self.amount), self.value_range(frame)
        return [Linear((1 - amount,), (amount * white,), clip=None)]


def test_a_users_op_runs_everywhere_and_saves(backend, tmp_path):
    spec = ab.Spec([Fade(0.25)])
    assert np.abs(ab.build(spec, backend)(PHOTOS) - (PHOTOS * 0.75 + 63.75)).max() <= 0.5
    spec.save(tmp_path / "spec.yaml")
    assert ab.load(tmp_path / "spec.yaml") == spec
    sometimes = ab.build(ab.Spec([Fade(1, p=0.3)]), backend, seed=0)(np.zeros((400, 2, 2, 3), np.uint8))
    assert 0.2 < sometimes.mean() / 255 < 0.4


def test_a_function_runs_between_the_backends_ops_seeded_by_sample(backend):
    spec = ab.Spec([ab.Rotate90(2), ab.Custom(darken, p=0.5), ab.Rescale(2)], value_range=(0, 1))
    images = np.float32(np.tile(PHOTOS, (10, 1, 1, 1)) / 255)
    given, augment = images.copy(), pickle.loads(pickle.dumps(ab.build(spec, backend, seed=0)))
    result = augment(images, index=range(40))
    gains = result.sum(axis=(1, 2, 3)) / images.sum(axis=(1, 2, 3)) / 2
    assert np.abs(result - images[:, ::-1, ::-1] * 2 * gains[:, None, None, None]).max() < 1e-4
    assert 10 < (gains < 0.81).sum() < 30
    assert np.array_equal(images, given)
    assert np.array_equal(augment(images[7], index=7), result[7])
    assert np.allclose(augment(images, training=False), images * 2)


def test_a_function_must_declare_what_it_changes():
    for function in (centre, lambda image: image - 120, lambda image: np.divide(image, 255, out=image)):
        with pytest.raises(ab.DataError, match="normalizes=True"):
            ab.build(ab.Spec([ab.Custom(function)]))(PHOTOS)
    with pytest.raises(ab.DataError, match="resizes=True"):
        ab.build(ab.Spec([ab.Custom(np.rot90)]))(PHOTOS)
    with pytest.raises(ab.UnsupportedError, match="moves=False"):
        ab.build(ab.Spec([ab.Custom(darken)]))({"images": PHOTOS, "masks": PHOTOS[..., 0]})
    augment = ab.build(ab.Spec([ab.Custom(np.rot90, resizes=True), ab.Custom(centre, normalizes=True)]))
    for training in (True, False):
        assert np.allclose(
            augment(PHOTOS, training=training), np.rot90(PHOTOS, axes=(1, 2)) / 127.5 - 1, atol=1e-6
        )


def test_a_function_runs_in_exports_and_tf_data_but_not_in_a_graph():
    import tensorflow as tf

    spec, expected = ab.Spec([ab.Custom(centre, normalizes=True)]), PHOTOS / 127.5 - 1
    hook = ab.export(spec, "idg")["preprocessing_function"]
    mapped = next(iter(ab.map_dataset(spec, tf.data.Dataset.from_tensors(PHOTOS))))
    for result in (hook(PHOTOS[0]), ab.export(spec, "albumentations")(image=PHOTOS[0])["image"], mapped[0]):
        assert np.allclose(result, expected[0], atol=1e-6)
    for make in (ab.as_layer, lambda spec: ab.export(spec, "keras")):
        with pytest.raises(ab.UnsupportedError, match="runs in Python"):
            make(spec)


def test_a_file_names_a_function_and_the_caller_supplies_it(tmp_path):
    spec = ab.Spec([ab.Custom(darken, p=0.5)])
    spec.save(tmp_path / "spec.yaml")
    assert ab.load(tmp_path / "spec.yaml", functions={"darken": darken}) == spec
    with pytest.raises(ab.SpecError, match="two share one"):
        ab.Spec([ab.Custom(lambda x: x), ab.Custom(lambda x: -x)]).save(tmp_path / "spec.yaml")


def test_a_registered_backend_serves_build_and_the_flows():
    ab.register_backend("plain", lambda spec: lambda images, samples, dtype: reference.run(spec, images))
    try:
        spec = ab.Spec([ab.Rotate((20, 20)), ab.Brightness(gain=(1.2, 1.2))], fill="edge")
        expected = ab.build(spec)({"images": PHOTOS, "keypoints": np.full((4, 1, 2), 20)})
        result = ab.build(spec, "plain")({"images": PHOTOS, "keypoints": np.full((4, 1, 2), 20)})
        assert np.array_equal(result["keypoints"], expected["keypoints"])
        for images in (result["images"], ab.flow(spec, PHOTOS, shuffle=False, backend="plain")[0]):
            assert np.abs(np.float32(images) - expected["images"]).max() <= 1
    finally:
        del BACKENDS["plain"]
    with pytest.raises(ab.SpecError, match="name of its own"):
        ab.register_backend("cpu", print)

"""Choices that hold steps in Python."""

import albumentations as A
import numpy as np
import pytest
import reference

import augbridge as ab

COUNT = 240
GREY = np.full((COUNT, 6, 8, 3), 100, np.uint8)


def adding(amount, calls=None):
    def add(image):
        if calls is not None:
            calls.append(amount)
        return image + amount

    return ab.Custom(add, moves=False)


def offset(levels):
    return ab.Brightness(offset=(levels / 255, levels / 255))


def added(ops, backend="cpu"):
    return ab.build(ab.Spec(ops), backend, seed=0)(GREY)[:, 0, 0, 0].astype(int) - 100


def test_one_of_runs_each_step_as_often_as_its_weight_says(backend):
    calls = []
    found = added(
        [offset(1), ab.OneOf(adding(10, calls), offset(20), weights=(1, 3), p=0.8), offset(2)], backend
    )
    shares = [(found == total).mean() for total in (3, 13, 23)]
    assert sum(shares) == pytest.approx(1)
    np.testing.assert_allclose(shares, [0.2, 0.2, 0.6], atol=0.08)
    assert len(calls) == (found == 13).sum()


def test_choices_nest_and_their_steps_keep_their_own_p():
    inner = ab.Group(adding(1), offset(2), p=0.5)
    found = added([ab.SomeOf(inner, adding(4).replace(p=0.5), offset(8), count=2)])
    assert set(found) == {0, 3, 4, 7, 8, 11, 12}


def test_a_choice_picks_the_same_with_a_python_step_in_it():
    assert np.array_equal(added([ab.OneOf(adding(5), offset(9))]), added([ab.OneOf(offset(5), offset(9))]))


def test_a_sample_does_not_depend_on_its_batch():
    choice = ab.OneOf(ab.Native(A.GaussNoise(p=1)), ab.Rotate(30), ab.Native(A.RandomCrop(20, 20)))
    augment, photos = (
        ab.build(ab.Spec([ab.HorizontalFlip(), choice, ab.Resize(16, 16)]), seed=0),
        reference.photos(),
    )
    images = np.tile(photos, (4, 1, 1, 1))
    whole = augment(images=images, masks=images[..., 0], index=range(16))
    for row, image in enumerate(images):
        alone = augment(image=image, mask=image[..., 0], index=row)
        assert np.array_equal(alone["image"], whole["images"][row])
        assert np.array_equal(alone["mask"], whole["masks"][row])


def test_a_step_that_is_not_drawn_costs_no_copy():
    import tracemalloc

    spec = ab.Spec([ab.HorizontalFlip(), adding(1).replace(p=1e-9), ab.RandomCrop(8, 8)])
    augment, tile = ab.build(spec, seed=0), np.zeros((1000, 1000, 3), np.uint8)
    augment(tile)
    tracemalloc.start()
    augment(tile)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < tile.nbytes / 10


def test_mixing_in_such_a_choice_takes_partners_from_the_whole_batch():
    labels = np.arange(COUNT) % 2
    given = {"images": np.float32(GREY) * labels[:, None, None, None], "labels": labels}
    result = ab.build(ab.Spec([ab.OneOf(ab.MixUp(1, classes=2), adding(150))]), seed=0)(given)
    values = result["images"][:, 0, 0, 0]
    shifted = values > 120
    assert 0.35 < shifted.mean() < 0.65
    np.testing.assert_allclose(result["labels"][:, 1] * 100, values - 150 * shifted, atol=1e-3)
    assert np.array_equal(result["labels"][shifted, 1], labels[shifted])


def test_such_a_choice_saves_and_exports_but_is_no_layer(tmp_path):
    spec = ab.Spec([ab.OneOf(ab.Native(A.InvertImg(p=1)), offset(9))])
    spec.save(tmp_path / "spec.yaml")
    assert ab.load(tmp_path / "spec.yaml") == spec
    compose = ab.export(spec, "albumentations", seed=0)
    assert {compose(image=GREY[0])["image"].max() for _ in range(30)} == {109, 155}
    for backend in ("graph", "keras"):
        with pytest.raises(ab.UnsupportedError, match="runs in Python"):
            ab.as_layer(spec, backend)


def test_a_choice_with_a_function_in_it_exports():
    compose = ab.export(
        ab.Spec([ab.OneOf(ab.Custom(lambda image: image + 9), ab.Invert())]), "albumentations", seed=0
    )
    assert {compose(image=GREY[0])["image"].max() for _ in range(30)} == {109, 155}


def test_a_choice_cannot_change_the_units():
    with pytest.raises(ab.SpecError, match="before or after the OneOf"):
        ab.Spec([ab.OneOf(ab.Custom(np.sqrt, normalizes=True), ab.Invert())])

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from graph_cases import (
    ANY_SIZE,
    OTHER_KERNELS,
    RGB,
    assert_same_pixels,
    assert_within_a_level,
    keys,
    noise,
    on_cpu,
)

import augbridge as ab
from augbridge.core.batch import Batch
from augbridge.core.draws import Samples
from augbridge.core.primitives import Hsv, Primitive
from augbridge.engines.graph.namespaces import tensorflow_namespace
from augbridge.engines.graph.registry import registered
from augbridge.runtime.tensors import TensorExecutor

xp = tensorflow_namespace()
ALL = ANY_SIZE | RGB


def augment(xp, spec, images, keys, **options):
    return TensorExecutor(spec, **options).uncompiled(xp, Batch(images, {}), keys).images


def eagerly(spec, images, **options):
    return augment(xp, spec, tf.constant(images), tf.constant(keys(len(images))), **options).numpy()


def with_unknown_sizes(spec):
    signature = [tf.TensorSpec((None, None, None, 3), tf.uint8), tf.TensorSpec((None,), tf.int32)]
    return tf.function(partial(augment, xp, spec), input_signature=signature, autograph=False)


@pytest.mark.parametrize("name", ALL)
def test_sizes_may_be_unknown_until_the_graph_runs(name):
    spec, run = ALL[name], with_unknown_sizes(ALL[name])
    for images in (noise(3, 29, 37, 3), noise(1, 40, 23, 3)):
        assert_same_pixels(spec, run(images, keys(len(images))), on_cpu(spec, images))


@pytest.mark.parametrize("name", ANY_SIZE)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 2), (6, 1, 4), (2, 2, 9)])
def test_tiny_images_and_any_channel_count(name, shape):
    spec, images = ANY_SIZE[name], noise(5, *shape, dtype=np.float32)
    assert_same_pixels(spec, eagerly(spec, images), on_cpu(spec, images))


def test_every_primitive_has_a_kernel():
    def leaves(kind):
        return [leaf for child in kind.__subclasses__() for leaf in leaves(child) or [child]]

    for kind in leaves(Primitive):
        if kind.__module__ == Primitive.__module__:
            assert registered(kind).kernel


@pytest.mark.parametrize("name", OTHER_KERNELS)
def test_other_kernels_take_unknown_sizes(name):
    spec, run = OTHER_KERNELS[name], with_unknown_sizes(OTHER_KERNELS[name])
    for images in (noise(5, 29, 37, 3), noise(2, 48, 33, 3), noise(2, 1, 1, 3), noise(2, 2, 5, 3)):
        assert_within_a_level(run(images, keys(len(images))), on_cpu(spec, images))


@pytest.mark.parametrize("name", OTHER_KERNELS)
@pytest.mark.parametrize("channels", [1, 4, 9])
def test_other_kernels_take_any_channel_count_in_sixteen_bits(name, channels):
    spec = OTHER_KERNELS[name].replace(value_range=(0, 65535))
    images = noise(4, 18, 21, channels, dtype=np.uint16) * 257
    assert_within_a_level(eagerly(spec, images), on_cpu(spec, np.float32(images)), level=257)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint16", "int64", "float64"])
def test_masks_keep_their_dtype_and_values(dtype):
    spec = ab.Spec([ab.HorizontalFlip(), ab.Pad(2), ab.Rotate(40)], fill="constant", mask_fill=1)
    values = np.array([0, 1, 2**40 + 1 if dtype == "int64" else 100]).astype(dtype)
    images, picks = noise(3, 9, 12, 1), noise(3, 9, 12, 1) % 3
    batch = Batch(tf.constant(images), {"mask:m": tf.constant(values[picks])})
    result = TensorExecutor(spec).uncompiled(xp, batch, tf.constant(keys(3))).targets["mask:m"].numpy()
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, values[on_cpu(spec, {"images": images, "masks": picks})["masks"]])


def test_whitening_checks_a_size_that_was_unknown():
    images = noise(200, 4, 5, 3)
    spec = ab.Spec([ab.ZCAWhiten()]).fit(images)
    with pytest.raises(tf.errors.InvalidArgumentError):
        with_unknown_sizes(spec)(noise(1, 5, 5, 3), keys(1))


def test_a_flat_image_standardises_to_zero():
    images = np.full((2, 224, 224, 3), 77.7, np.float32)
    assert np.abs(ab.build(ab.Spec([ab.Standardize()]), "graph")(images)).max() < 1e-2


@pytest.mark.parametrize("name", ["imagenet", "caltech"])
def test_compiling_never_splits_an_index_from_its_weight(name):
    spec, images = RGB[name], noise(16, 120, 156, 3)
    np.testing.assert_allclose(ab.build(spec, "graph", seed=0)(images), eagerly(spec, images), atol=2e-3)


def test_a_sample_does_not_depend_on_its_batch():
    run, images = ab.build(ab.presets.stateless, "graph", seed=0), noise(9, 20, 24, 3)
    alone = [run(image, index=i) for i, image in enumerate(images)]
    np.testing.assert_allclose(run(images, index=np.arange(9)), alone, atol=1e-4)


def test_seed_epoch_and_index_never_retrace():
    lowerings = []

    class Counted(ab.Rotate):
        def lower(self, draws, frame):
            if draws.xp is xp:
                lowerings.append(frame)
            return super().lower(draws, frame)

    run, images = TensorExecutor(ab.Spec([Counted(30)])).on_arrays, noise(2, 8, 8, 3)
    results = [run(images, Samples(n, n, np.arange(2) + n), np.dtype("float32")) for n in range(3)]
    assert len(lowerings) == 1
    assert len({result.tobytes() for result in results}) == 3


def test_a_drawn_size_works_eagerly_and_in_a_graph():
    spec, images = ab.Spec([ab.RandomHeight(0.5), ab.RandomWidth(0.5), ab.Rotate(20)]), noise(3, 20, 24, 3)
    expected = on_cpu(spec, images)
    assert expected.shape != images.shape
    assert_same_pixels(spec, ab.build(spec, "graph", seed=0, dtype="float32")(images), expected)
    assert_same_pixels(spec, with_unknown_sizes(spec)(images, keys(3)), expected)


def test_an_override_replaces_only_what_it_answers_for():
    def override(xp, primitive, images):
        return images * 0 + 10 if isinstance(primitive, Hsv) else None

    result = eagerly(ab.Spec([ab.Hue(20), ab.Rescale(2)]), noise(2, 4, 4, 3), override=override)
    assert (result == 20).all()


def test_the_barrier_reaches_xla_and_passes_gradients():
    """This covers the two names of TensorFlow that are not public."""

    @tf.function(jit_compile=True, autograph=False)
    def gradient(images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            result = augment(xp, ab.presets.monkeys, images, tf.constant(keys(2)))
        return tape.gradient(result, images)

    images = tf.constant(noise(2, 8, 8, 3, dtype=np.float32))
    assert "opt-barrier" in gradient.experimental_get_compiler_ir(images)("hlo")
    assert gradient(images).numpy().sum() == pytest.approx(2 * 8 * 8 * 3 / 255, rel=1e-4)

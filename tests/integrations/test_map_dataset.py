from typing import Any, NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf
from graph_cases import assert_same_pixels, noise, start

import augbridge as ab

Dataset, service = tf.data.Dataset, tf.data.experimental.service
SPEC = ab.Spec([ab.RandomCrop(12, 14), ab.Rotate(40), ab.Brightness(gain=0.3)])
SHIFT = ab.Spec([ab.ChannelShift(0.3), ab.Rescale(1 / 255)])
IMAGES, LABELS = noise(10, 16, 20, 3), np.arange(10)
PAIRS = Dataset.from_tensor_slices((IMAGES, LABELS))
GREY = np.full((2, 2, 3), 128, np.uint8)
ENGINES = ["cpu", "graph"]


def images_of(dataset):
    return np.concatenate([images.numpy().reshape(-1, *images.shape[-3:]) for images, _ in dataset])


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


@pytest.fixture
def global_seed():
    yield lambda: tf.random.set_seed(1)
    tf.random.set_seed(None)


@pytest.mark.parametrize("batch", [None, 4])
def test_shapes_length_and_labels_are_kept(backend, batch):
    source = PAIRS.batch(batch) if batch else PAIRS
    dataset = ab.map_dataset(SPEC, source, backend, seed=0)
    lead = (None,) if batch else ()
    assert dataset.element_spec == (tf.TensorSpec((*lead, 12, 14, 3), tf.uint8), source.element_spec[1])
    assert len(dataset) == len(source)
    np.testing.assert_array_equal(np.hstack([label for _, label in dataset]), LABELS)


def test_a_seed_repeats_the_run_and_epochs_differ(backend, global_seed):
    def two_epochs(threads):
        options = tf.data.Options()
        options.threading.private_threadpool_size = threads
        dataset = ab.map_dataset(SPEC, PAIRS.batch(2), backend, seed=5).with_options(options)
        return np.concatenate([images_of(dataset), images_of(dataset)])

    plain = two_epochs(1)
    global_seed()
    np.testing.assert_array_equal(two_epochs(8), plain)
    assert distinct(plain) == 20


def test_outside_training_it_runs_the_eval_spec(backend):
    dataset = ab.map_dataset(SPEC, PAIRS.batch(5), backend, training=False)
    np.testing.assert_array_equal(images_of(dataset), IMAGES[:, 2:14, 3:17])


@pytest.mark.parametrize("engine", ENGINES)
def test_engines_agree_however_the_data_is_batched(engine):
    expected = images_of(ab.map_dataset(SPEC, PAIRS.batch(10), seed=0)).astype(float)
    for source in (PAIRS, PAIRS.batch(3)):
        assert_same_pixels(SPEC, images_of(ab.map_dataset(SPEC, source, engine, seed=0)), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_fit_sees_new_draws_each_epoch_under_a_global_seed(engine, global_seed):
    def run():
        seen = []

        def record(images, labels):
            return images, tf.ensure_shape(
                tf.numpy_function(keep, [images, labels], labels.dtype), labels.shape
            )

        def keep(images, labels):
            seen.extend(images.copy())
            return labels

        global_seed()
        source = Dataset.from_tensors((GREY, np.zeros((2, 2, 1)))).repeat(6).batch(3)
        model = keras.Sequential([keras.Input((2, 2, 3)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(
            ab.map_dataset(SHIFT, source, engine, seed=0).map(record), epochs=3, shuffle=False, verbose=0
        )
        return seen

    first = run()
    assert distinct(first) == len(first) == 18
    np.testing.assert_array_equal(run(), first)


@pytest.mark.parametrize("engine", ENGINES)
def test_repeating_before_or_after_draws_anew(engine):
    source = Dataset.from_tensors(GREY)
    assert distinct(ab.map_dataset(SHIFT, source, engine, seed=0).repeat(5)) == 5
    endless = ab.map_dataset(SHIFT, source.repeat(), engine, seed=0)
    assert endless.cardinality() == tf.data.INFINITE_CARDINALITY
    assert distinct(endless.take(200)) == 200


class Example(NamedTuple):
    image: Any
    label: Any


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x,
        lambda x: (x,),
        lambda x: x[..., 0],
        lambda x: (x[..., 0], "name", 0.5),
        lambda x: Example(x, 1),
        lambda x: ({"image": x, "id": 7}, {"tags": tf.ragged.constant([[1], [2, 3]])}),
        lambda x: {"images": tf.cast(x, tf.float16), "labels": tf.range(tf.cast(x[0, 0, 0], tf.int32))},
    ],
)
def test_the_structure_of_elements_is_kept(engine, arrange):
    source = Dataset.from_tensor_slices(IMAGES).map(tf.autograph.experimental.do_not_convert(arrange))
    dataset = ab.map_dataset(ab.Spec([ab.VerticalFlip(p=1)]), source, engine)
    assert dataset.element_spec == source.element_spec
    for result, original in zip(dataset, source, strict=True):
        for after, before in zip(*(tf.nest.flatten(e, True) for e in (result, original)), strict=True):
            np.testing.assert_array_equal(after, before[::-1] if before.shape.rank > 1 else before)


def jpegs(channels=3):
    files = [tf.io.encode_jpeg(noise(*shape, 3)) for shape in ((30, 40), (25, 18), (9, 50))]
    return Dataset.from_tensor_slices(files).map(lambda data: tf.io.decode_jpeg(data, channels))


def test_images_of_unknown_size(backend):
    dataset = ab.map_dataset(ab.Spec([ab.RandomResizedCrop(8, 10), ab.Contrast(0.2)]), jpegs(), backend)
    assert dataset.element_spec.shape == (8, 10, 3)
    assert next(iter(dataset.batch(3))).shape == (3, 8, 10, 3)


@pytest.mark.parametrize("spec", [ab.presets.imagenet, ab.Spec([ab.RandomWidth(0.5), ab.Rotate(10)])])
def test_engines_agree_on_images_of_unknown_size(spec):
    results = (ab.map_dataset(spec, jpegs(), engine, seed=0) for engine in ENGINES)
    for on_cpu, in_graph in zip(*results, strict=True):
        assert_same_pixels(spec, tf.cast(in_graph, tf.float32), tf.cast(on_cpu, tf.float32))


@pytest.mark.parametrize("engine", ENGINES)
def test_faults_in_the_data_reach_the_user(engine):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"does not fit in .*Put a Resize or Pad"):
        list(ab.map_dataset(SPEC, jpegs(), engine))
    black_then_unit = Dataset.from_tensor_slices(np.stack([IMAGES * 0.0, IMAGES / 255]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="Declare their range"):
        list(ab.map_dataset(SPEC, black_then_unit, engine))
    assert len(list(ab.map_dataset(SPEC, black_then_unit.take(1), engine))) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: IMAGES, "from_tensor_slices"),
        (lambda: Dataset.from_tensor_slices(["a.jpg"]), "Decode them"),
        (lambda: Dataset.from_tensor_slices([b""]).map(tf.io.decode_image), "expand_animations"),
        (lambda: jpegs(channels=0), "channels=3"),
        (lambda: Dataset.from_tensor_slices(IMAGES[:, :5]), "does not fit"),
        (lambda: Dataset.from_tensor_slices({"image": IMAGES, "seg_mask": IMAGES}), "would not follow"),
        (lambda: Dataset.from_tensor_slices((IMAGES, IMAGES[:, ::2])), r"element\[1\].*would not follow"),
        (lambda: Dataset.from_tensor_slices(((IMAGES, IMAGES), LABELS)), "would not follow"),
        (lambda: Dataset.from_tensor_slices({"image": IMAGES, "mask": IMAGES[:, ::2]}), "images' size"),
    ],
)
def test_a_wrong_dataset_is_refused_at_once(make, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        ab.map_dataset(SPEC, make(), "graph")


@pytest.fixture(scope="module")
def distribute():
    dispatcher = service.DispatchServer()
    workers = [start("service_worker.py", dispatcher.target.removeprefix("grpc://")) for _ in range(2)]
    try:
        for worker in workers:
            assert "ready\n" in worker.stdout
        yield lambda dataset, policy: dataset.apply(service.distribute(policy, dispatcher.target))
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


def test_service_workers_that_share_the_data_draw_differently(distribute):
    source = Dataset.range(400).map(lambda label: (GREY, label)).batch(4)
    dataset = distribute(ab.map_dataset(SHIFT, source, "graph", seed=0), service.ShardingPolicy.DYNAMIC)
    images, labels = (np.concatenate(parts) for parts in zip(*dataset, strict=True))
    assert sorted(labels) == list(range(400))
    assert distinct(images) == 400


@pytest.mark.parametrize("seed", [None, 0])
def test_every_service_worker_and_job_draws_differently(distribute, seed):
    source = Dataset.from_tensors((GREY, 0)).repeat(5)
    dataset = distribute(ab.map_dataset(SHIFT, source, "graph", seed=seed), service.ShardingPolicy.OFF)
    assert distinct([*images_of(dataset), *images_of(dataset)]) == 20


@pytest.mark.parametrize("seed", [None, 0])
def test_an_iterator_resumes_from_a_checkpoint(seed, tmp_path):
    iterator = iter(ab.map_dataset(SPEC, PAIRS.batch(2), seed=seed))
    next(iterator)
    path = tf.train.Checkpoint(iterator).save(tmp_path / "saved")
    rest = images_of(iterator)
    tf.train.Checkpoint(iterator).restore(path)
    assert np.array_equal(images_of(iterator), rest)

"""`Native`: any library's step inside a spec."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import albumentations as A
import cv2
import keras
import numpy as np
import pytest
import reference
import tensorflow as tf
from originals import case_id, made, run

import augbridge as ab

PHOTOS = reference.photos()
MANY = np.tile(PHOTOS, (3, 1, 1, 1))
STEPS = [
    "A.GaussNoise(p=1)",
    "K.RandomShear(0.3)",
    "CV.RandomCutout(0.5, 0.5, 'gaussian_noise')",
    "IDG(shear_range=30)",
]


class Dim(keras.layers.Layer):
    def call(self, images, training=True):
        return images * keras.random.uniform((), 0.3, 0.9) if training else images - 1


def own_keras_cv_layer():
    class Darken(made("CV.BaseImageAugmentationLayer")):
        def augment_image(self, image, **options):
            return image * tf.random.uniform((), 0.3, 0.9)

    # Pickle finds a class by its name.
    Darken.__qualname__, globals()["Darken"] = "Darken", Darken
    return Darken()


class Tint(A.ImageOnlyTransform):
    def __init__(self, level=10, p=1.0):
        super().__init__(p=p)
        self.level = level

    def apply(self, image, **params):
        return np.maximum(image, self.level)


@pytest.mark.parametrize("source", [*STEPS, "K.AugMix(num_chains=1)", "Dim", "CV.own"], ids=case_id)
def test_draws_follow_the_sample_whatever_the_threads(source):
    step = {"Dim": Dim, "CV.own": own_keras_cv_layer}.get(source, lambda: made(source))()
    augment, python, numpy = (
        ab.build(ab.Spec([step]), seed=0),
        random.getstate(),
        np.random.get_state()[1].copy(),
    )
    whole = augment(MANY, index=range(12))
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda i: augment(MANY[i], index=i), range(12))), whole)
    assert np.array_equal(pickle.loads(pickle.dumps(augment))(MANY[5], index=5), whole[5])
    assert len({image.tobytes() for image in whole}) > 8
    assert not np.array_equal(augment(PHOTOS, index=range(4), epoch=1), whole[:4])
    assert np.array_equal(np.random.get_state()[1], numpy)
    assert source != "A.GaussNoise(p=1)" or random.getstate() == python


def test_the_users_own_object_keeps_its_random_state():
    layer, transform = keras.layers.RandomShear(0.3, seed=7), A.GaussNoise(p=1)
    state = transform.py_random.getstate()
    ab.build(ab.Spec([layer, transform]))(PHOTOS)
    assert (list(layer.generator.state.numpy()), transform.py_random.getstate()) == ([7, 0], state)


def test_it_runs_between_the_ops_of_every_backend(backend):
    spec = ab.Spec([ab.Rotate90(2), A.InvertImg(p=1), keras.layers.RandomInvert((1, 1)), A.ToFloat()])
    assert np.allclose(ab.build(spec, backend)(PHOTOS), PHOTOS[:, ::-1, ::-1] / 255, atol=1e-6)


def test_it_runs_in_flows_and_tf_data():
    spec = ab.Spec([A.RandomSizedCrop((20, 40), (16, 24)), keras.layers.RandomShear(0.3), A.Normalize()])
    dataset = tf.data.Dataset.from_tensor_slices(MANY).batch(4)
    runs = [np.concatenate(list(ab.map_dataset(spec, dataset, seed=0))) for _ in range(2)]
    assert np.array_equal(*runs)
    assert ab.map_dataset(spec, dataset).element_spec == tf.TensorSpec((None, 16, 24, 3), "float32")
    batches = [ab.flow(spec, MANY, seed=0, batch_size=12)[0] for _ in range(2)]
    assert np.array_equal(*batches)
    assert batches[0].shape == runs[0].shape == (12, 16, 24, 3)
    with pytest.raises(ab.UnsupportedError, match="runs in Python"):
        ab.as_layer(spec)


@pytest.mark.parametrize(
    ("value_range", "dtype"), [((0, 255), "f4"), ((0, 1), "f8"), ((-1, 1), "f4"), ((0, 65535), "u2")]
)
@pytest.mark.parametrize(
    "source",
    [
        "A.RandomBrightnessContrast((0, 0), (0.25, 0.25), p=1)",
        "K.RandomBrightness((0.2, 0.2))",
        "K.RandomContrast((-0.5, 0.5), value_range=(0, 1))",
        "IDG(brightness_range=(1.25, 1.25))",
    ],
    ids=case_id,
)
def test_values_are_converted_at_the_boundary(source, value_range, dtype):
    step, (low, high) = made(source), value_range
    scale = 255 if "(0, 1)" in source else 1
    expected = run(step, PHOTOS if scale == 1 else PHOTOS / 255) * scale
    result = ab.build(ab.Spec([step], value_range=value_range))(
        (PHOTOS / 255 * (high - low) + low).astype(dtype)
    )
    assert result.dtype == dtype
    assert np.abs((result.astype(float) - low) / (high - low) * 255 - expected).max() <= 1.01


def test_a_normalising_step_is_given_the_units_that_it_names():
    expected = run(A.Normalize(), PHOTOS)
    assert np.allclose(
        ab.build(ab.Spec([A.Normalize()], value_range=(0, 1)))(PHOTOS / 255), expected, atol=1e-5
    )
    with pytest.raises(ab.SpecError, match="needs a value range"):
        ab.Spec([A.Normalize(), A.RandomGamma()])
    rescaled = ab.Spec([keras.layers.Rescaling(1 / 255), ab.Invert()])
    assert np.allclose(ab.build(rescaled)(PHOTOS), 1 - PHOTOS / 255, atol=1e-6)


def test_outside_training_sizes_and_units_stay_and_chance_goes():
    steps = [
        A.Compose([A.RandomCrop(40, 50), A.RandomFog(p=1)]),
        keras.layers.RandomCrop(30, 40),
        Dim(),
        A.Blur(),
    ]
    result = ab.build(ab.Spec([*steps, keras.layers.Rescaling(2)]))(PHOTOS, training=False)
    assert np.array_equal(result, (PHOTOS[:, 9:39, 12:52] - 1.0) * 2)


def marked():
    """A bright box on black, with its mask and its centre."""
    images = np.zeros((12, 48, 64, 3), np.uint8)
    images[:, 14:26, 20:40] = 255
    boxes = np.tile([[[20, 14, 40, 26], [0, 0, 0, 0]]], (12, 1, 1))
    masks = {"wide": np.int64(images[..., 0] > 0) * 70000, "two": np.uint8(images[..., :2] > 0)}
    return {"images": images, "masks": masks, "boxes": boxes, "keypoints": np.full((12, 1, 2), (30, 20))}


@pytest.mark.parametrize(
    "source",
    [
        "A.SafeRotate(20, border_mode=cv2.BORDER_REFLECT, p=0.8)",
        "A.Perspective(p=1)",
        "A.Compose([A.RandomSizedCrop((40, 48), (60, 60), 1.3), A.D4()], bbox_params=A.BboxParams('yolo'))",
        "A.CropAndPad(px=(-4, 4), border_mode=cv2.BORDER_REFLECT_101)",
    ],
    ids=case_id,
)
def test_targets_follow_a_transform(source):
    result = ab.build(ab.Spec([made(source)]), seed=0)(marked())
    assert result["box_valid"].tolist() == [[True, False]] * 12
    assert set(np.unique(result["masks"]["wide"])) == {0, 70000}
    for row, image in enumerate(result["images"][..., 0] > 127):
        x, y = result["keypoints"][row, 0]
        parts = cv2.connectedComponents(np.uint8(image))[1]
        rows, columns = np.nonzero(parts == parts[int(y), int(x)])
        assert np.abs([columns.mean() + 0.5 - x, rows.mean() + 0.5 - y]).max() < 1.5
        assert (
            np.abs(
                result["boxes"][row, 0] - [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            ).max()
            < 2
        )
        assert (image != (result["masks"]["wide"][row] > 0)).mean() < 0.02


@pytest.mark.parametrize(
    "source",
    [
        *("K.RandomFlip()", "K.RandomRotation(0.2)", "K.RandomTranslation(0.2, 0.2)", "K.RandomZoom(0.4)"),
        *(
            "K.RandomShear(0.3)",
            "K.RandomPerspective((1, 1), 0.3)",
            "K.RandomCrop(30, 40)",
            "K.CenterCrop(30, 40)",
        ),
        *(
            "K.Pipeline([K.Resizing(70, 70), K.RandomGrayscale()])",
            "IDG(shear_range=30, horizontal_flip=True)",
        ),
    ],
    ids=case_id,
)
def test_masks_follow_layers_and_generators_and_boxes_are_refused(source):
    augment, element = ab.build(ab.Spec([made(source)]), seed=0), marked()
    result = augment({"images": element["images"][:4], "masks": element["masks"]["wide"][:4]})
    assert set(np.unique(result["masks"])) == {0, 70000}
    assert ((result["images"][..., 0] > 127) != (result["masks"] > 0)).mean() < 0.01
    with pytest.raises(ab.UnsupportedError, match="Boxes and keypoints cannot follow"):
        augment(element)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("CV.RandomShear(0.3)", {}, "cannot follow"),
        ("A.Lambda(bboxes=lambda rows, **_: np.tile(rows, (2, 1)))", {}, "splits or repeats boxes"),
        ("A.Mosaic()", {}, "Use ab.Mosaic"),
        ("A.D4()", {"keypoint_pairs": [(0, 1)]}, "keypoint_pairs"),
    ],
    ids=case_id,
)
def test_targets_that_cannot_follow_are_refused(source, settings, message):
    with pytest.raises(ab.UnsupportedError, match=message):
        ab.build(ab.Spec([made(source)], **settings))(marked())


def test_targets_pass_a_step_that_moves_nothing():
    element = marked()
    with pytest.raises(ab.UnsupportedError, match="moves=False"):
        ab.build(ab.Spec([Dim()]))(element)
    result = ab.build(ab.Spec([ab.Native(Dim(), moves=False), Tint(), keras.layers.RandomHue(0.2)]))(element)
    assert np.array_equal(result["boxes"], element["boxes"])
    assert np.array_equal(result["masks"]["two"], element["masks"]["two"])


def test_a_step_that_works_in_place_leaves_the_input_alone():
    images, step = PHOTOS.copy(), made("A.Lambda(image=lambda x, **_: np.invert(x, out=x))")
    assert np.array_equal(ab.build(ab.Spec([step]))(images), 255 - PHOTOS)
    assert np.array_equal(images, PHOTOS)


def test_the_transforms_of_a_replay_pipeline_run_without_it():
    spec = ab.from_native(A.ReplayCompose([Tint(99)]))
    assert np.array_equal(ab.build(spec)(PHOTOS), np.maximum(PHOTOS, 99))


def test_a_layer_that_mixes_mixes_the_labels():
    images = np.float32(np.arange(4) * 80).reshape(4, 1, 1, 1) + np.zeros((4, 32, 32, 3))
    result = ab.build(ab.Spec([keras.layers.CutMix()]), seed=3)({"images": images, "labels": np.eye(4)})
    assert not np.allclose(result["labels"], np.eye(4))
    assert np.allclose(result["images"].mean(axis=(1, 2, 3)), result["labels"] @ np.arange(4) * 80, atol=8)


def test_a_users_class_must_declare_what_it_changes():
    centring = keras.applications.resnet.preprocess_input
    for function, word in (
        (centring, "normalizes"),
        (lambda x: x / 255, "normalizes"),
        (lambda x: x[:, ::2], "resizes"),
    ):
        layer = keras.layers.Lambda(function)
        with pytest.raises(ab.DataError, match=f"{word}=True"):
            ab.build(ab.Spec([layer]))(PHOTOS)
        assert ab.from_native(layer) == ab.Spec([ab.Native(layer, **{word: True})])
        assert np.allclose(
            ab.build(ab.from_native(layer))(PHOTOS, training=False), function(np.float32(PHOTOS)), atol=1e-4
        )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ab.Native(print)", "ab.Custom"),
        ("ab.Native(A.ToTensorV2())", "channels last"),
        ("ab.Native(A.CubicSymmetry())", "flat images"),
        ("ab.Native(K.RandomFlip(data_format='channels_first'))", "channels last"),
        ("ab.Native(A.Normalize(), p=0.5)", "Remove p="),
        ("ab.Native(IDG(featurewise_center=True))", "from_native"),
        ("ab.build(ab.Spec([A.FDA()]))(np.zeros((8, 8, 3), 'u1'))", "inputs={'fda_metadata'"),
        (
            "ab.build(ab.Spec([A.RandomCrop(9, 9)]))(np.zeros((8, 8, 3), 'u1'))",
            r"RandomCrop.*failed on images of \(8",
        ),
    ],
    ids=case_id,
)
def test_mistakes_are_named(source, message):
    with pytest.raises(ab.AugbridgeError, match=message):
        made(source)


@pytest.mark.parametrize(
    ("source", "library", "elsewhere"),
    [
        ("A.OneOf([A.MedianBlur(), A.Emboss()], p=1)", "albumentations", "keras"),
        ("K.RandomShear(0.3)", "keras", "albumentations"),
        ("CV.RandomShear(0.3)", "keras_cv", "keras"),
    ],
    ids=case_id,
)
def test_its_own_library_exports_the_object_itself(source, library, elsewhere):
    spec = ab.Spec([ab.HorizontalFlip(), step := made(source)])
    exported = ab.export(spec, library, seed=0)
    assert (exported.transforms if library == "albumentations" else exported.layers)[-1] is step
    assert ab.from_native(exported) == spec
    scope = {}
    exec(ab.to_code(spec, library), scope)
    assert ab.from_native(scope["augment"]) == spec
    assert ab.explain(spec, elsewhere).verdict == ("unsupported" if elsewhere == "keras" else "bridged")


def test_an_export_converts_where_the_object_would_be_given_other_values():
    spec = ab.Spec([A.InvertImg(p=1)], value_range=(-1, 1))
    image = np.float32(PHOTOS[0] / 127.5 - 1)
    assert np.allclose(ab.export(spec, "albumentations")(image=image)["image"], -image, atol=1e-6)
    with pytest.raises(ab.UnsupportedError, match="cannot be written out"):
        ab.to_code(ab.Spec([Dim()]), "keras")


def test_containers_and_registered_transforms_are_saved(tmp_path):
    nested = A.SomeOf([Tint(99), A.OneOrOther(A.Blur(), A.Emboss()), A.ToSepia()], n=2, replace=True)
    spec = ab.Spec(
        [ab.Native(nested, p=0.9), keras.Sequential([keras.layers.RandomShear(0.2)]), made(STEPS[3])]
    )
    for name in ("spec.yaml", "spec.json"):
        spec.save(tmp_path / name)
        assert np.array_equal(*(ab.build(each, seed=0)(PHOTOS) for each in (spec, ab.load(tmp_path / name))))
    for step in (
        Dim(),
        keras.layers.Lambda(abs),
        A.Lambda(name="x"),
        A.Equalize(mask=np.ones),
        A.OneOf([A.Lambda()]),
    ):
        with pytest.raises(ab.SpecError, match="cannot be saved"):
            ab.Spec([step]).save(tmp_path / "spec.yaml")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{library: keras, name: Lambda, arguments: {function: x}}", "cannot name 'Lambda'"),
        ("{library: keras, name: TFSMLayer}", "cannot name"),
        ("{library: albumentations, name: Lambda}", "cannot name 'Lambda'"),
        ("{library: albumentations, name: os.getcwd}", "cannot name"),
        ("{library: os, name: getcwd}", "no library 'os'"),
        (
            "{library: keras, name: Rescaling, arguments: {scale: {module: os, class_name: getcwd}}}",
            "plain values",
        ),
        ("{library: keras, name: RandomFlip, arguments: {dtype: x}}", "no argument 'dtype'"),
        ("{library: albumentations, name: Blur, arguments: {blur_limt: 3}}", "Did you mean 'blur_limit'"),
        ("{library: albumentations, name: Blur, arguments: {p: 3}}", "refuses these arguments"),
        (
            "{library: idg, name: ImageDataGenerator, arguments: {preprocessing_function: exit}}",
            "cannot hold",
        ),
        ("Blur", "Native needs a step"),
    ],
    ids=case_id,
)
def test_a_file_names_stock_steps_alone(step, message, tmp_path):
    (tmp_path / "spec.yaml").write_text(f"ops:\n  - Native: {{step: {step}}}")
    with pytest.raises(ab.SpecError, match=f"line 2: .*{message}"):
        ab.load(tmp_path / "spec.yaml")


def test_a_layer_is_refused_where_its_framework_would_hang(monkeypatch):
    monkeypatch.setattr("augbridge.augmenter._inherited_frameworks", {"tensorflow"})
    assert ab.build(ab.Spec([A.Blur()]))(PHOTOS).shape == PHOTOS.shape
    with pytest.raises(ab.UnsupportedError, match=r"RandomShear.*forked process"):
        ab.build(ab.Spec([keras.layers.RandomShear(0.2)]))(PHOTOS)


def test_a_spec_wraps_a_transform_in_a_fresh_process():
    code = """
import sys, augbridge as ab
assert not {"albumentations", "keras", "tensorflow"} & set(sys.modules)
import albumentations as A
print(ab.Spec([A.Blur()]), "keras" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "Spec(ops=(Native(A.Blur()),)) False\n"

"""The forms that `from_native` takes: arguments, fitted objects, models, target settings and files."""

import json

import albumentations as A
import keras
import numpy as np
import pytest
import reference
from keras import layers
from originals import WIDE, case_id, made, run
from typer.testing import CliRunner

import augbridge as ab
from augbridge.cli import app

PHOTOS = reference.photos(*WIDE)
SMALL = np.random.default_rng(0).integers(0, 256, (200, 4, 4, 3), np.uint8)
pytestmark = pytest.mark.filterwarnings("ignore:This ImageDataGenerator specifies")


@pytest.mark.parametrize(
    "arguments",
    [
        "featurewise_center=True",
        "featurewise_std_normalization=True, rescale=1 / 255",
        "zca_whitening=True, zca_epsilon=10.0",
        "samplewise_center=True, featurewise_std_normalization=True, preprocessing_function=np.sqrt",
    ],
)
def test_fitted_statistics_carry_over(arguments):
    generator = made(f"IDG({arguments})")
    generator.fit(SMALL)
    augment = ab.build(ab.from_native(generator))
    for training in (True, False):
        assert np.allclose(augment(SMALL, training=training), run(generator, SMALL), atol=1e-3)


def test_statistics_are_fitted_after_a_function():
    arguments = {"featurewise_std_normalization": True, "preprocessing_function": lambda image: image / 255}
    spec = ab.from_native(arguments)
    with pytest.raises(ab.SpecError, match="no statistics yet"):
        ab.build(spec)
    result = ab.build(spec.fit(SMALL))(SMALL)
    assert np.allclose([result.mean(), result.std()], [0, 1], atol=1e-4)
    assert np.allclose(
        ab.Spec([A.ToFloat(), ab.Normalize()]).fit(SMALL).ops[1].mean, SMALL.mean(axis=(0, 1, 2)) / 255
    )


def test_an_adapted_normalization_carries_over():
    layer = layers.Normalization()
    layer.adapt(np.float32(PHOTOS))
    assert np.allclose(ab.build(ab.from_native(layer))(PHOTOS), run(layer, PHOTOS), atol=1e-4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("IDG(featurewise_center=True)", "has not been fitted"),
        ("IDG(validation_split=0.2)", "validation_split=0.2"),
        ("[K.RandomZoom(0.1, seed=1), K.RandomRotation(0.1, seed=1)]", "move together"),
        ("A.Compose([A.Blur(), A.ToTensorV2()])", "channels last"),
        ("A.Compose([A.Blur()], additional_targets={'depth': 'image'})", "depth"),
        ("A.GaussNoise(var_limit=9)", "ignores var_limit"),
    ],
    ids=case_id,
)
def test_what_a_spec_cannot_hold_is_named(source, message):
    pipeline = made(source)
    with pytest.warns(UserWarning, match=message):
        ab.from_native(pipeline)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{'rotation_rang': 9}", "Did you mean 'rotation_range'"),
        ("{'zoom_range': 'wide'}", "refuses these arguments"),
        ("{'rotation_range': 9}", "image_size"),
        ("IDG(data_format='channels_first')", "channels last"),
        ("type('Own', (IDG,), {'standardize': abs})()", "overrides standardize"),
        ("K.RandomFlip(data_format='channels_first')", "channels last"),
        ("[K.RandomFlip(), A.Blur()]", "not one library's"),
        ("[]", "not one library's"),
        ("print", "not one library's"),
        ("A.Compose([A.CubicSymmetry()])", "flat images"),
        ("type('Own', (keras.Model,), {})()", "as a list"),
        ("keras.Sequential([K.Conv2D(1, 1, name='first'), K.RandomFlip()])", "inside the network.*first"),
        ("{'transform': {'__class_fullname__': 'Blurr'}}", "Did you mean 'Blur'"),
        ("{'transform': {'__class_fullname__': 'Lambda', '__name__': 'x'}}", "cannot load"),
        ("{'transform': {'__class_fullname__': 'Blur', 'p': 7}}", "cannot load this pipeline"),
        ("'absent.keras'", "absent.keras: No such file"),
        ("'model.h5'", "not a .keras model"),
    ],
    ids=case_id,
)
def test_mistakes_are_named(source, message):
    with pytest.raises(ab.SpecError, match=message):
        ab.from_native(made(source))


@pytest.mark.parametrize(
    ("source", "value_range"),
    [
        ("[K.RandomFlip(), K.RandomBrightness(0.1, (0, 1))]", (0, 1)),
        ("[K.Rescaling(2, -1), K.RandomBrightness(0.1, (-1, 1))]", (0, 1)),
        ("[K.Rescaling(1 / 255), K.RandomBrightness(0.1, (0, 1))]", (0, 255)),
        ("[K.Rescaling(1 / 255), K.RandomBrightness(0.1)]", (0, 255)),
        ("K.RandomSaturation((0.4, 0.5), (0, 1))", (0, 255)),
        ("A.Compose([A.RandomGamma(), A.Normalize(max_pixel_value=1)])", (0, 1)),
        ("ab.export(ab.Spec([ab.Hue(9)], value_range=(-1, 1)), 'albumentations')", (-1, 1)),
    ],
    ids=case_id,
)
def test_the_value_range_is_the_one_that_the_pipeline_declares(source, value_range):
    assert ab.from_native(made(source)).value_range == value_range


def functional():
    block = keras.Sequential([layers.RandomFlip("vertical"), layers.RandomCrop(20, 20)])
    block(keras.Input((*WIDE, 3)))
    backbone = keras.Sequential([layers.Rescaling(3), layers.Conv2D(2, 3)], name="backbone")
    images, extra = keras.Input((*WIDE, 3)), keras.Input((2,))
    features = layers.GlobalAveragePooling2D()(backbone(layers.Rescaling(0.5)(block(images))))
    return keras.Model([extra, images], features + extra)


OF_THE_MODEL = ab.Spec([ab.VerticalFlip(), ab.RandomCrop(20, 20), ab.Rescale(0.5)])


def test_a_model_gives_the_layers_before_its_network():
    assert ab.from_native(functional()) == OF_THE_MODEL
    assert "The network begins at backbone" in repr(ab.audit(functional()))
    sequential = keras.Sequential(
        [layers.RandomFlip("vertical"), layers.ZeroPadding2D(), layers.Conv2D(2, 3)]
    )
    assert ab.from_native(sequential) == ab.Spec([ab.VerticalFlip()])


def test_outside_training_the_spec_does_what_predict_does():
    steps = [
        layers.Resizing(20, 30),
        layers.RandomGrayscale(1.0),
        layers.AutoContrast(),
        layers.RandomShear(0.2),
    ]
    model, images = keras.Sequential([*steps, layers.Rescaling(0.5)]), np.float32(PHOTOS // 2)
    assert np.allclose(
        ab.build(ab.from_native(model))(images, training=False), model(images, training=False), atol=0.01
    )


@pytest.mark.parametrize("form", ["pascal_voc", "coco", "yolo", "albumentations"])
def test_box_parameters_carry_over(form):
    corners = np.float32([[10, 6, 30, 22], [0, 6, 14, 22], [20, 10, 23, 13]])
    sizes, centres = corners[:, 2:] - corners[:, :2], (corners[:, 2:] + corners[:, :2]) / 2
    boxes = {
        "pascal_voc": corners,
        "coco": np.hstack([corners[:, :2], sizes]),
        "yolo": np.hstack([centres, sizes]) / (48, 32, 48, 32),
        "albumentations": corners / (48, 32, 48, 32),
    }[form]
    settings = A.BboxParams(form, min_visibility=0.5, min_area=10)
    compose = A.Compose([A.CenterCrop(24, 28), A.HorizontalFlip(p=1)], settings, A.KeypointParams("xy"))
    expected = compose(image=PHOTOS[0], bboxes=boxes, keypoints=np.float32([[12, 9]]))
    result = ab.build(ab.from_native(compose))(
        {"images": PHOTOS[0], "boxes": boxes, "keypoints": [[12.5, 9.5]]}
    )
    assert len(result["boxes"]) == 1
    assert np.allclose(result["boxes"], expected["bboxes"], atol=1e-4)
    assert np.allclose(result["keypoints"], expected["keypoints"] + 0.5)


def test_the_fill_of_masks_carries_over():
    def corners(compose):
        spec = ab.from_native(compose)
        masks = ab.build(spec)({"images": PHOTOS, "masks": np.ones((4, *WIDE), np.uint8)})["masks"]
        return list(masks[0, [0, 3], [0, 3]]), [type(op).__name__ for op in spec.ops]

    assert corners([A.Pad(2, fill_mask=255), A.Pad(2, fill_mask=255)]) == ([255, 255], ["Pad", "Pad"])
    assert corners([A.Pad(2, fill_mask=255), A.Pad(2)]) == ([0, 255], ["Native", "Pad"])


def pipeline():
    choice = A.OneOf([A.RGBShift(), A.Compose([A.Posterize(3), A.ToGray()])])
    steps = [A.PadIfNeeded(50, 50), choice, A.Affine(rotate=(-9, 9)), A.Emboss(), A.Normalize()]
    return A.Compose(steps, A.BboxParams("coco", min_visibility=0.3))


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.filterwarnings("error::UserWarning")
def test_saved_pipelines_import_like_the_objects(form, tmp_path):
    exported = ab.export(ab.Spec([ab.Contrast(0.2), ab.Hue(9)]), "albumentations")
    for compose in (pipeline(), exported):
        A.save(compose, tmp_path / f"saved.{form}", data_format=form)
        assert (
            ab.from_native(tmp_path / f"saved.{form}")
            == ab.from_native(A.to_dict(compose))
            == ab.from_native(compose)
        )


def imported(*arguments):
    return CliRunner().invoke(app, ["import", *map(str, arguments)])


def test_the_command_writes_a_spec_file_and_prints_the_audit(tmp_path):
    A.save(pipeline(), tmp_path / "old.json")
    assert "albumentations-box-over-edge" in imported(tmp_path / "old.json").stdout
    assert ab.load(tmp_path / "old.spec.yaml") == ab.from_native(pipeline())
    assert "--force" in imported(tmp_path / "old.json").stderr
    assert imported(tmp_path / "old.json", "--out", tmp_path / "old.json", "--force").exit_code == 1
    assert "transform" in json.loads((tmp_path / "old.json").read_text())
    functional().save(tmp_path / "model.keras")
    assert "keras-crop-predict" in imported(tmp_path / "model.keras", "-o", tmp_path / "new.json").stdout
    assert ab.load(tmp_path / "new.json") == OF_THE_MODEL


def test_a_model_file_with_code_in_it_is_refused(tmp_path):
    keras.Sequential([keras.Input((4, 4, 3)), layers.Lambda(lambda x: x + 1)]).save(tmp_path / "model.keras")
    result = imported(tmp_path / "model.keras")
    assert (result.exit_code, "without running code" in result.stderr) == (1, True)

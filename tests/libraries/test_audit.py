"""Each finding of `audit`, beside a measurement of the installed library that shows it to be true."""

import tempfile
from importlib import import_module
from pathlib import Path

import keras
import numpy as np
import pytest
import reference
import tensorflow as tf
from originals import WIDE, made, run
from PIL import Image, ImageOps

import augbridge as ab
from augbridge.libraries.keras import traps
from augbridge.libraries.library import LIBRARIES

PHOTOS = reference.photos(*WIDE)
SAME = np.repeat(PHOTOS[:1], 64, axis=0)
GREY = np.full((64, *WIDE, 3), 100, np.uint8)
BOXES = "bounding_box_format='xyxy'"
TRAPS = {}


def trap(code, source, clean=None, **options):
    """`source` meets the trap and `clean` does not. The function says whether a pipeline shows it."""

    def register(shows):
        TRAPS[code] = source, clean, options, shows

    return register


def sources(pipeline, count=64):
    """Where each output pixel came from, as (count, height, width, xy) offsets."""
    y, x = np.indices(WIDE, np.float32)
    grid = np.stack([x, y, x], axis=-1)
    return (run(pipeline, np.repeat(grid[None], count, axis=0)) - grid)[..., :2]


def at_centre(pipeline):
    return sources(pipeline)[:, 15:17, 23:25].mean(axis=(1, 2))


def steps_across(pipeline):
    """How far the source moves for one pixel along x, and along y."""
    moved = sources(pipeline)
    return 1 + moved[:, 16, 24, 0] - moved[:, 16, 23, 0], 1 + moved[:, 16, 24, 1] - moved[:, 15, 24, 1]


def fails(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception:
        return True
    return False


def variety(images):
    return len({np.asarray(image).tobytes() for image in images})


def contrasts(layer):
    return run(layer, SAME // 2 + 64).std(axis=(1, 2))[:, 0] / (SAME[0] // 2).std(axis=(0, 1))[0]


def reloaded(layer):
    with tempfile.TemporaryDirectory() as folder:
        keras.Sequential([keras.Input((*WIDE, 3)), layer]).save(Path(folder) / "model.keras")
        return keras.saving.load_model(Path(folder) / "model.keras")(np.float32(PHOTOS))


def predicted(layers):
    return np.asarray(
        keras.Sequential(layers if isinstance(layers, list) else [layers])(np.float32(SAME), training=False)
    )


# ImageDataGenerator

trap("idg-shift-axes", "IDG(width_shift_range=0.2)", "IDG(zoom_range=0.1)")(
    lambda g: np.abs(at_centre(g)[:, 1]).max() > 8 and np.abs(at_centre(g)[:, 0]).max() < 0.01
)
trap("idg-shift-choice", "IDG(height_shift_range=(-2, 6))", "IDG(height_shift_range=0.1)")(
    lambda g: set(at_centre(g)[:, 0].round(2)) == {-6, -2, 2, 6}
)
trap("idg-shift-pixels", "IDG(height_shift_range=3)", "IDG(height_shift_range=0.9)")(
    lambda g: set(at_centre(g)[:, 0].round(2)) == {-2, -1, 0, 1, 2}
)
trap("idg-pivot", "IDG(rotation_range=30)", "IDG(height_shift_range=0.001)")(
    lambda g: np.abs(at_centre(g)).max() > 3
)
trap("idg-tiny-shear", "IDG(shear_range=0.2)", "IDG(shear_range=11.3)")(
    lambda g: 0 < np.abs(sources(g)).max() < 0.1
)
trap("idg-shear-stretch", "IDG(shear_range=30)", "IDG(shear_range=1)")(
    lambda g: steps_across(g)[1].min() < 0.9
)
trap("idg-zoom-distorts", "IDG(zoom_range=0.2)", "IDG(zoom_range=(0.9, 0.9))")(
    lambda g: np.divide(*steps_across(g)).max() > 1.2
)
trap(
    "idg-border",
    "IDG(rotation_range=30, fill_mode='constant')",
    "IDG(rotation_range=30, fill_mode='grid-constant')",
)(lambda g: set(np.unique(run(g, GREY).round())) == {0, 100})
trap("idg-channel-shift", "IDG(channel_shift_range=50)")(lambda g: np.array_equal(run(g, GREY), GREY))
trap("idg-brightness-range", "IDG(brightness_range=(1, 1))", "IDG(vertical_flip=True)", value_range=(0, 1))(
    lambda g: not run(g, GREY / 255).any()
)
HOOK = (
    "IDG(preprocessing_function=(lambda t: lambda x: t(image=x{})['image'])(A.RandomBrightnessContrast(p=1)))"
)
trap("idg-function-floats", HOOK.format(""), HOOK.format(".astype('uint8')") + " and IDG()")(
    lambda g: run(g, GREY).max() <= 1
)


@trap(
    "idg-fit-skips-function",
    "IDG(featurewise_center=True, preprocessing_function=lambda x: x / 255)",
    "IDG(featurewise_center=True, rescale=1 / 255)",
)
def _(generator):
    generator.fit(PHOTOS)
    return abs(run(generator, PHOTOS).mean()) > 50


trap("idg-unfitted", "IDG(featurewise_center=True)", "IDG(samplewise_center=True)")(
    lambda g: np.array_equal(run(g, PHOTOS), PHOTOS)
)


@trap("idg-zca-size", "IDG(zca_whitening=True)", image_size=(224, 224))
def _(generator):
    generator.fit(PHOTOS[:, :4, :5])
    return generator.zca_whitening_matrix.shape == (4 * 5 * 3,) * 2


trap(
    "idg-validation-augmented", "IDG(vertical_flip=True, validation_split=0.5)", "IDG(validation_split=0.5)"
)(lambda g: variety(next(g.flow(SAME, subset="validation", seed=0))) > 1)
trap("idg-flow-arguments", "IDG(validation_split=0.5)", "IDG()")(
    lambda g: g.flow(SAME, subset="training").n == 32
)

# Keras

trap("keras-flip-one-coin", "K.RandomFlip()", "[K.RandomFlip('horizontal'), K.RandomFlip('vertical')]")(
    lambda layers: variety(run(layers, SAME)) == 2
)
trap("keras-flip-mode", "K.RandomFlip('horizonal')", "K.RandomFlip()")(
    lambda layer: variety(run(layer, SAME)) == 1
)
TWO_FLIPS = "[K.RandomFlip('horizontal', seed=1), K.RandomFlip('vertical', seed={})]"
trap("keras-shared-seed", TWO_FLIPS.format(1), TWO_FLIPS.format(2))(
    lambda layers: variety(run(layers, SAME)) == 2
)
NOISE = np.random.default_rng(0).integers(0, 256, SAME.shape)
trap(
    "keras-resamples-again",
    "[K.RandomRotation(0.1), K.RandomZoom(0.1), K.RandomTranslation(0.1, 0.1)]",
    "K.RandomZoom(0.1)",
)(lambda layers: run(layers, NOISE).std() < 40)
trap("keras-no-xla", "K.RandomRotation(0.1)", "K.RandomFlip()")(
    lambda layer: fails(tf.function(layer, jit_compile=True), tf.zeros((2, 8, 8, 3)))
)
NETWORK = "keras.Sequential([keras.Input((32, 48, 3)), {}, K.Flatten()])"
trap("keras-bare-call", NETWORK.format("K.RandomFlip()"), NETWORK.format("K.Rescaling(2)"))(
    lambda model: variety(model(np.float32(SAME))) > 1
)
trap(
    "keras-value-range",
    "[K.Rescaling(1 / 255), K.RandomBrightness(0.2)]",
    "[K.RandomBrightness(0.2), K.Rescaling(1 / 255)]",
)(lambda layers: run(layers, GREY).max() > 10)
trap("keras-rotation-turns", "K.RandomRotation((-30, 30))", "K.RandomRotation(30 / 360)")(
    lambda layer: steps_across(layer)[0].min() < -0.9
)
trap("keras-shear-corner", "K.RandomShear(0.3)", "K.RandomRotation(0.1)")(
    lambda layer: np.abs(at_centre(layer)).max() > 3
)
HALF_A_PIXEL = "K.RandomTranslation(0, (0.5 / 48, 0.5 / 48), '{}')"
trap("keras-wrap-seam", HALF_A_PIXEL.format("wrap"))(
    lambda layer: abs(sources(layer)[0, 0, 0, 0] - 47 / 2) > 10
)
trap("keras-saturation-neutral", "K.RandomSaturation(0.2)", "K.RandomSaturation((0.4, 0.6))")(
    lambda layer: np.ptp(run(layer, SAME), axis=-1).mean() < np.ptp(SAME, axis=-1).mean() / 4
)
trap(
    "keras-saturation-unclipped",
    "K.RandomSaturation((0.75, 0.75))",
    "K.RandomSaturation((0.75, 0.75), (0, 1))",
)(lambda layer: run(layer, PHOTOS).min() < -50)
trap("keras-blur-rim", "K.RandomGaussianBlur((1, 1), 5, (1, 1))")(
    lambda layer: run(layer, GREY[:2])[0, 0, 0, 0] < 60
)
trap("keras-blur-batch", "K.RandomGaussianBlur((1, 1), 5, (0.5, 2))")(
    lambda layer: variety(run(layer, SAME[:8])) == 1
)
trap("keras-sharpness-rim", "K.RandomSharpness((1, 1))")(lambda layer: run(layer, GREY[:2])[0, 0, 0, 0] > 130)
trap("keras-mixup-labels", "K.MixUp()")(
    lambda layer: layer({"images": np.float32(PHOTOS), "labels": np.arange(4.0)})["labels"].shape == (4, 4)
)
trap("keras-contrast-rises", "K.RandomContrast(0.2)", "K.RandomContrast((0.2, 0.2))")(
    lambda layer: contrasts(layer).min() > 0.99
)
trap("keras-contrast-sorted", "K.RandomContrast((0.5, 0.1))", "K.RandomContrast((0.1, 0.1))")(
    lambda layer: contrasts(layer).max() > 1.4
)
trap("keras-uint8", "[K.RandomBrightness((0.7, 0.7))]", "[K.RandomFlip(), K.RandomBrightness((0.7, 0.7))]")(
    lambda layers: (
        np.max(keras.layers.Pipeline(layers)(GREY)) < 100
        and fails(made("K.RandomContrast(0.2)"), GREY)
        and fails(made("K.RandomSaturation(0.2)"), GREY)
    )
)
trap("keras-crop-batch", "K.RandomCrop(9, 9)")(lambda layer: variety(run(layer, SAME)) == 1)
trap("keras-crop-predict", "K.RandomCrop(9, 9)", "K.CenterCrop(9, 9)")(
    lambda layer: predicted(layer).shape == SAME.shape
)
trap("keras-crop-not-random", "K.RandomCrop(32, 9)", "K.RandomCrop(31, 9)")(
    lambda layer: variety(run(layer, PHOTOS) for _ in range(8)) == 1
)


@trap("keras-crop-boxes", f"K.RandomCrop(30, 30, {BOXES})")
def _(layer):
    images, errors = np.zeros((1, *WIDE, 3), np.float32), []
    images[:, 20:24, 20:24] = 1
    for _ in range(8):
        boxes = {"boxes": np.float32([[[20, 20, 24, 24]]]), "labels": np.float32([[1]])}
        result = layer({"images": images, "bounding_boxes": boxes})
        left = np.argmax(np.max(result["images"][0], axis=(0, 2)))
        errors.append(abs(left - np.ravel(result["bounding_boxes"]["boxes"])[0]))
    return max(errors) > 3


@trap("keras-shear-boxes", f"K.RandomShear((0.4, 0.4), {BOXES})")
def _(layer):
    images = np.zeros((8, 32, 128, 3), np.float32)
    images[:, 20:24, 60:64] = 1
    boxes = {"boxes": np.tile(np.float32([60, 20, 64, 24]), (8, 1, 1)), "labels": np.ones((8, 1), np.float32)}
    result = layer({"images": images, "bounding_boxes": boxes})
    left = np.argmax(np.max(result["images"], axis=(1, 3)) > 0.5, axis=1)
    return np.abs(left - np.asarray(result["bounding_boxes"]["boxes"])[:, 0, 0]).max() > 5


@trap("keras-half-masks", "K.RandomFlip(dtype='mixed_float16')", "K.RandomFlip()")
def _(layer):
    result = layer(
        {"images": np.float32(GREY), "segmentation_masks": np.full((64, *WIDE, 1), 2049, np.int32)}
    )
    return int(np.max(result["segmentation_masks"])) != 2049


trap("keras-equalize-model", "K.Equalization()", "K.Pipeline([K.Equalization()])")(
    lambda layers: fails(predicted, layers)
)
trap("keras-shear-save", "K.RandomShear(0.2)", "K.RandomShear((0, 0.2))")(
    lambda layer: fails(reloaded, layer)
)
trap("keras-half-rate", "K.RandomInvert(1.0)", "K.RandomInvert((1, 1))")(
    lambda layer: 0.3 < (run(layer, GREY) == 155).mean() < 0.7
)
trap("keras-erasing-noise", "K.RandomErasing((1, 1))", "K.RandomErasing((1, 1), fill_value=9)")(
    lambda layer: 0.45 < ((erased := run(layer, GREY))[erased != 100] == 0).mean() < 0.55
)
trap("keras-noise-units", "K.GaussianNoise(0.2)")(
    lambda layer: 0 < np.std(layer(np.float32(GREY), training=True)) < 0.25
)
trap("keras-posterize-bound", "K.RandomPosterization(4)", "K.RandomPosterization((4, 4))")(
    lambda layer: set(np.unique(run(layer, GREY + 155))) == {128, 192, 224}
)
trap(
    "keras-solarize-threshold", "K.Solarization(0, (0.5, 0.5))", "K.Solarization(0, 0.1) and K.RandomFlip()"
)(lambda layer: (run(layer, GREY) == 155).any() and (run(made("K.Solarization()"), GREY - 99) == 254).all())
trap("keras-invert-range", "K.RandomInvert((1, 1), (-1, 1))", "K.RandomInvert((1, 1), (0, 1))")(
    lambda layer: run(layer, -np.ones((1, 4, 4, 3))).max() == 2 and layer.value_range[0] == -1
)
trap("keras-equalize-batch", "K.Equalization()")(
    lambda layer: np.abs(run(layer, PHOTOS)[0] - run(layer, PHOTOS[:1])[0]).mean() > 5
)
trap("keras-autocontrast-predict", "K.AutoContrast()", "K.RandomHue(0.1)")(
    lambda layer: not np.array_equal(predicted(layer), SAME)
)
trap("keras-grayscale-dict", "[K.RandomGrayscale(), K.MixUp()]", "[K.RandomHue(0.1), K.MixUp()]")(
    lambda layers: fails(layers[0], {"images": np.float32(PHOTOS), "labels": np.eye(4)})
)


@trap("keras-randaugment", "K.RandAugment()")
def _(layer):
    drawn = layer.get_random_transformation(np.float32(SAME))
    angles, brightness = (
        drawn["transforms"]["random_rotation"]["angle"],
        drawn["transforms"]["random_brightness"],
    )
    return len(drawn["layer_idxes"]) == 2 and np.min(angles) >= 0 <= np.min(brightness["rgb_delta"])


trap("keras-not-adapted", "K.Normalization()", "K.Normalization(mean=9, variance=2)")(
    lambda layer: np.array_equal(run(layer, PHOTOS), PHOTOS)
)

# KerasCV

trap("keras-cv-predict", "CV.RandomFlip()", "K.RandomFlip()")(lambda layer: variety(predicted(layer)) > 1)


def twins_differ(layer):
    return variety(run(type(layer).from_config(layer.get_config()), SAME) for _ in range(2)) == 2


@trap("keras-cv-seed-ignored", "CV.RandomBrightness(0.2, seed=1)", "CV.RandomRotation(0.2, seed=1)")
def _(layer):
    others = ("CV.RandomContrast((0, 255), 0.2, seed=1)", "CV.RandomSaturation(0.6, seed=1)")
    return twins_differ(layer) and all(twins_differ(made(source)) for source in others)


trap("keras-cv-seed-zero", "CV.RandomRotation(0.2, seed=0)", "CV.RandomRotation(0.2, seed=1)")(twins_differ)


@trap("keras-cv-repeats-epochs", "CV.RandomBrightness(0.2)", "CV.RandomRotation(0.2)")
def _(layer):
    dataset = tf.data.Dataset.from_tensors(np.float32(PHOTOS)).map(layer)
    return variety(next(iter(dataset)) for _ in range(2)) == 1


@trap("keras-cv-crop-resamples", "CV.RandomCrop(28, 28)", "K.RandomCrop(28, 28)")
def _(layer):
    columns = run(layer, np.zeros((64, 34, 34, 3)) + np.arange(34)[:, None])[:, 0, :, 0]
    return (np.abs(np.diff(columns) - 1) > 0.01).any()


trap("keras-cv-saturation-nan", "CV.RandomSaturation((1, 1))", "CV.RandomSaturation((0.9, 0.9))")(
    lambda layer: not np.array_equal(run(layer, GREY), GREY)
)
trap("keras-cv-only-softens", "CV.RandomSharpness(1.0, (0, 255))")(
    lambda layer: (run(layer, NOISE).std(axis=(1, 2, 3)) < NOISE.std(axis=(1, 2, 3))).all()
)
trap("keras-cv-one-channel", "CV.Grayscale()", "CV.Grayscale(3)")(
    lambda layer: run(layer, PHOTOS).shape[-1] == 1
)
trap("keras-cv-cutout-width", "CV.RandomCutout((0.5, 0.5), (1, 1))")(
    lambda layer: (run(layer, GREY) == 0).any(axis=(1, 3)).sum(axis=1).max() == 32
)


@trap("keras-cv-cutmix-labels", "CV.CutMix()", "K.CutMix()")
def _(layer):
    labels = np.float32(np.arange(64)[:, None] % 2)
    result = layer(
        {
            "images": tf.constant(GREY / 100 * labels[..., None, None], "float32"),
            "labels": tf.constant(labels),
        }
    )
    return np.abs(np.mean(result["images"], axis=(1, 2, 3)) - np.ravel(result["labels"])).max() > 0.2


trap("keras-cv-apply-save", "CV.RandomApply(CV.RandomFlip(), 1.0)", "CV.RandomFlip()")(
    lambda layer: fails(reloaded, layer)
)
trap("keras-cv-repeated", "CV.RepeatedAugmentation([CV.RandomFlip(), CV.Grayscale(3)])")(
    lambda layer: len(run(layer, PHOTOS)) == 8
)

# Albumentations


def as_seeded(compose):
    return [compose(image=image)["image"] for image in SAME]


FLIPS = "A.Compose([A.HorizontalFlip(), A.VerticalFlip()]{})"
trap(
    "albumentations-shared-seed",
    FLIPS.format(", seed=1"),
    f"ab.export(ab.from_native({FLIPS.format('')}), 'albumentations', seed=1)",
)(lambda compose: variety(as_seeded(compose)) == 2)
trap("albumentations-ignored-arguments", "A.GaussNoise(var_limit=(0, 0), p=1)", "A.GaussNoise((0, 0), p=1)")(
    lambda transform: run(transform, GREY).std() > 30
)
trap(
    "albumentations-float-range",
    "A.Compose([A.Normalize(), A.RandomBrightnessContrast(p=1)])",
    "A.Compose([A.RandomBrightnessContrast(p=1), A.Normalize()])",
)(lambda compose: run(compose, PHOTOS).min() >= 0)
trap("albumentations-constant", "A.Affine(rotate=30, p=1)", "A.Rotate(30, p=1)")(
    lambda each: variety(run(each, SAME)) == 1
)
trap(
    "albumentations-shear-axis",
    "A.Affine(shear={'x': (0, 0)}, p=1)",
    "A.Affine(shear={'x': (0, 0), 'y': (0, 0)}, p=1)",
)(lambda each: np.abs(sources(each)[:, 10:20, 5:40, 1]).max() > 0.2)
trap(
    "albumentations-scale-distorts", "A.Affine((0.8, 1.2), p=1)", "A.Affine((0.8, 1.2), keep_ratio=True, p=1)"
)(lambda each: np.divide(*steps_across(each)).max() > 1.2)
trap(
    "albumentations-whole-pixels",
    "A.Affine(translate_percent=(-0.02, 0.02), p=1)",
    "A.Affine(translate_percent=(-0.2, 0.2), p=1)",
)(lambda each: variety(run(each, SAME)) == 1)
trap(
    "albumentations-nearest-resize",
    "A.Resize(8, 8, cv2.INTER_NEAREST)",
    "A.Resize(8, 8, cv2.INTER_NEAREST_EXACT)",
)(lambda each: np.array_equal(run(each, PHOTOS), PHOTOS[:, ::4, ::6]))
trap(
    "albumentations-contrast-is-gain",
    "A.RandomBrightnessContrast(0, 0.3, p=1)",
    "A.ColorJitter(0, 0.3, 0, 0, p=1)",
)(lambda each: run(each, GREY).std() > 10)
trap("albumentations-full-hue", "A.ColorJitter(p=1)", "A.ColorJitter(hue=0.05, p=1)")(
    lambda each: set(run(each, GREY * np.uint8([2, 0, 0]))[:, 0, 0].argmax(axis=1)) == {0, 1, 2}
)
trap("albumentations-sharpen-darkens", "A.Sharpen(p=1)", "A.Sharpen(lightness=(1, 1), p=1)")(
    lambda each: run(each, GREY).min() < 85
)


@trap("albumentations-autocontrast", "A.AutoContrast(method='pil', p=1)")
def _(transform):
    image = np.uint8([[[[10] * 3, [60] * 3, [110] * 3, [255] * 3]]])
    ramp = np.uint8(np.linspace(0, 15, 64) ** 2).reshape(1, 8, 8, 1).repeat(3, axis=3)
    equalized = run(made("A.AutoContrast(p=1)"), ramp)
    return run(transform, image)[0, 0, 2, 0] == 255 and np.abs(equalized - ramp / 225 * 255).mean() > 20


trap("albumentations-equalize-mode", "A.Equalize('pil', p=1)")(
    lambda each: not np.array_equal(run(each, PHOTOS)[0], ImageOps.equalize(Image.fromarray(PHOTOS[0])))
)
trap("albumentations-shift-fraction", "A.RGBShift(1, 1, 1, p=1)", "A.RGBShift(2, 2, 2, p=1)")(
    lambda each: run(each, GREY).max() == 255
)
trap(
    "albumentations-hole-units",
    "A.CoarseDropout((1, 1), (0.5, 1), (0.5, 1), p=1)",
    "A.CoarseDropout((1, 1), (0.5, 0.9), (0.5, 0.9), p=1)",
)(lambda each: (run(each, GREY)[..., 0] == 0).sum(axis=(1, 2)).max() <= 1)
HOLE = (
    "A.Compose([A.CoarseDropout((1, 1), (0.99, 0.99), (0.99, 0.99), p=1)], "
    "keypoint_params=A.KeypointParams('xy'))"
)
trap("albumentations-holes-drop-targets", HOLE)(
    lambda compose: not len(compose(image=PHOTOS[0], keypoints=[(20, 20)])["keypoints"])
)
WITH_BOXES = "A.Compose([A.HorizontalFlip()], A.BboxParams('pascal_voc', {}))"
trap("albumentations-box-over-edge", WITH_BOXES.format(""), WITH_BOXES.format("clip=True"))(
    lambda compose: fails(compose, image=PHOTOS[0], bboxes=[(0, 0, 48.01, 9)])
)
trap("albumentations-target-names", WITH_BOXES.format("['kinds']"), WITH_BOXES.format(""))(
    lambda compose: fails(compose, image=PHOTOS[0], bboxes=[(0, 0, 9, 9)])
)
trap("albumentations-to-tensor", "A.Compose([A.ToTensorV2()])", "A.Compose([A.NoOp()])")(
    lambda compose: compose(image=PHOTOS[0])["image"].shape == (3, *WIDE)
)

FIXED_IN_3_16 = ("keras-crop-boxes", "keras-shear-save", "keras-half-masks")


def codes(pipeline, options):
    return [finding.code for finding in ab.audit(pipeline, **{"image_size": WIDE} | options).findings]


@pytest.mark.parametrize("code", TRAPS, ids=lambda code: code.replace("keras-cv", "keras_cv"))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_finding_is_made_where_the_library_shows_it(code):
    source, clean, options, shows = TRAPS[code]
    expected = traps.BEFORE_3_16 or code not in FIXED_IN_3_16
    assert (code in codes(made(source), options)) == expected
    assert bool(shows(made(source))) == expected
    if clean:
        assert code not in codes(made(clean), options)
        assert not shows(made(clean))


def test_every_finding_is_measured():
    modules = [import_module(f"augbridge.libraries.{name}.traps") for name in LIBRARIES]
    known = {
        code
        for module in modules
        for name, traps in vars(module).items()
        if "TRAPS" in name
        for code in traps
    }
    assert known == TRAPS.keys()


def test_the_report_gives_words_units_and_fixes():
    report = ab.audit({"width_shift_range": 0.25, "channel_shift_range": 9, "rescale": 0.5}, image_size=WIDE)
    assert [words for _, words in report.steps] == [
        "Moves down by -37.5 to 37.5% of the height (-12 to 12 pixels), filling with the nearest edge pixel.",
        "As documented: adds -3.529 to 3.529% of the value range to each channel separately. "
        "It stays Native, "
        "because it adds one value to all channels, and clips to each image's own extremes.",
        "Multiplies by 0.5.",
    ]
    text = " ".join(repr(report).split())
    assert "Outside training, its spec multiplies by 0.5." in text
    assert "up and down (up to 12 pixels)" in text
    assert text.count("Fix: ") == len(report.findings) == 2


def test_a_users_text_stays_text_in_a_notebook():
    page = ab.audit(keras.layers.RandomFlip("<script>"))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize("name", ["heavy", "monkeys", "stateless"])
def test_an_export_meets_no_trap_that_changes_its_meaning(name, library):
    found = set(
        codes(
            ab.export(ab.presets.ALL[name], library, image_size=WIDE, seed=None if library == "idg" else 1),
            {},
        )
    )
    assert found <= {"keras-no-xla", "keras-resamples-again", "albumentations-contrast-is-gain"}

"""What is imported as ops does what the library does, and what is kept as `Native` had no such op."""

import numpy as np
import pytest
from catalogue import KEEPING_SIZE, PIXELWISE, RESIZING, RUNNABLE, name_of
from originals import MOST_DISTANCE, SQUARE, WIDE, case_id, copies, distance, made, natives, on_cpu, run

import augbridge as ab

pytestmark = pytest.mark.filterwarnings("error:.*:UserWarning:augbridge")

RECIPES = {
    "caltech": "IDG(horizontal_flip=True, rotation_range=30, width_shift_range=0.1, height_shift_range=0.1, "
    "shear_range=0.2, zoom_range=0.2, fill_mode='nearest', rescale=1 / 255)",
    "monkeys": "keras.Sequential([K.RandomFlip('horizontal_and_vertical'), K.RandomRotation(0.1), "
    "K.RandomZoom(0.2), K.Rescaling(1 / 255)])",
    "mnist": "A.Compose([A.Pad(3), A.RandomCrop(28, 28), A.RandomBrightnessContrast(0.5, (0, "
    "0), p=1), A.ToFloat()])",
    "stateless": "[CV.RandomApply(CV.RandomRotation(15 / 360), 0.5), "
    "CV.RandomApply(CV.RandomTranslation(0.1, 0.1), 0.5), CV.RandomFlip(), "
    "CV.RandomApply(CV.RandomContrast((0, 255), 0.3), 0.5), CV.RandomApply(CV.RandomBrightness(0.15), 0.5), "
    "CV.RandomApply(CV.RandomSharpness(0.5, (0, 255)), 0.3), "
    "CV.RandomApply(CV.RandomHue(0.1, (0, 255)), 0.3), "
    "CV.RandomApply(CV.RandomSaturation((0.42, 0.56)), 0.5), K.RandomErasing((0.3, 0.3), (0.04, 0.09), 0.0)]",
    "heavy": "A.Compose([A.HorizontalFlip(), A.Affine(scale=(0.8, 1.2), keep_ratio=True, rotate=(-30, 30), "
    "translate_percent=(-0.1, 0.1), border_mode=cv2.BORDER_REFLECT, p=1), A.ColorJitter(0.3, "
    "0.3, 0.3, 0.05, p=1), "
    "A.CoarseDropout((1, 1), (0.1, 0.3), (0.1, 0.3), p=0.5), A.Normalize()])",
    "imagenet": "A.Compose([A.RandomResizedCrop((24, 24)), A.HorizontalFlip(), "
    "A.ColorJitter(0.4, 0.4, 0.4, 0, p=1), A.Normalize()])",
}
AS_OPS = [
    "IDG(width_shift_range=0.3, fill_mode='reflect', vertical_flip=True)",
    "IDG(height_shift_range=6.0, fill_mode='grid-constant', cval=90, interpolation_order=0)",
    "IDG(width_shift_range=4, fill_mode='grid-wrap')",
    "IDG(height_shift_range=12, fill_mode='mirror')",
    "IDG(width_shift_range=[0.1, 0.3], height_shift_range=(5, 0), rotation_range=20)",
    "IDG(zoom_range=(0.5, 0.5), brightness_range=(0.5, 1.2))",
    "IDG(samplewise_center=True, samplewise_std_normalization=True, rescale=0.5)",
    "K.RandomFlip('vertical')",
    "K.RandomRotation((-30, 30), 'constant', fill_value=200)",
    "K.RandomTranslation((0, 0.3), 0.1, 'nearest', 'nearest')",
    "K.RandomZoom((0, 0.5), (0, 0.5))",
    "[K.CenterCrop(20, 30), K.Resizing(10, 25, antialias=True), K.ZeroPadding2D(2)]",
    "[K.CenterCrop(40, 40), K.Resizing(20, 30, crop_to_aspect_ratio=True)]",
    "K.RandomBrightness((0, 0.3))",
    "K.RandomContrast(0.5)",
    "K.RandomContrast((0.6, 0.1))",
    "K.RandomSaturation((0.2, 0.3))",
    "K.RandomSaturation((0.6, 0.68), value_range=(0, 1))",
    "K.RandomColorDegeneration(0.8)",
    "K.RandomHue((0.2, 0.4))",
    "K.RandomColorJitter(brightness_factor=0.1, contrast_factor=(0.4, 0.4), hue_factor=0.3)",
    "[K.RandomGrayscale(0.3), K.RandomInvert(0.8)]",
    "K.RandomPosterization(4)",
    "K.Solarization(0.2, (0.5, 0.9))",
    "[K.Rescaling(1 / 127.5, -1), K.RandomBrightness(0.3, (-1, 1))]",
    "[K.Normalization(mean=[90, 9, 0], variance=[4, 9, 16]), K.Rescaling([1, 2, 3], [5, 0, 9])]",
    "K.Normalization(axis=None, mean=3.0, variance=4.0, invert=True)",
    "[CV.RandomFlip('horizontal_and_vertical', 0.3), CV.RandomZoom(0.3), CV.Grayscale()]",
    "CV.RandomContrast((0, 255), (0.6, 0.1))",
    "[CV.RandomColorDegeneration(0.9), CV.ChannelShuffle()]",
    "CV.RandomChannelShift((0, 255), 0.4)",
    "[K.Rescaling(1 / 255), CV.RandomColorJitter((0, 1), 0.1, 0.3, (0.4, 0.55), 0.2)]",
    "[CV.Solarization((0, 255), 30, (90, 200)), CV.Posterization((0, 255), 3), "
    "CV.Resizing(20, 20), CV.Rescaling(2)]",
    "[CV.RandomContrast((0, 255), (0.7, -0.5)), CV.AutoContrast((0, 255))]",
    "CV.RandomAugmentationPipeline([CV.RandomBrightness((0.1, 0.1)), CV.RandomFlip(rate=1)], 2, rate=0.6)",
    "A.Affine(scale=(0.7, 1.3), shear={'x': (0, 25)}, translate_px=(-3, 9), "
    "border_mode=cv2.BORDER_WRAP, p=0.7)",
    "A.Affine(rotate=30, scale=1.2, translate_percent=0.11, fill=77, p=1)",
    "A.Affine(scale=(0.7, 1.3), balanced_scale=True, keep_ratio=True, p=1)",
    "A.ShiftScaleRotate(0.2, 0.2, 20, border_mode=cv2.BORDER_REFLECT_101)",
    "A.Compose([A.Rotate((10, 40), interpolation=cv2.INTER_NEAREST), A.VerticalFlip(0.2)], p=0.6)",
    "A.Compose([A.CenterCrop(30, 30), A.D4(p=0.8)])",
    "A.Compose([A.SmallestMaxSize(20), A.RandomCrop(26, 26, True, 'random', fill=9), "
    "A.RandomRotate90(), A.Transpose()])",
    "A.Compose([A.LongestMaxSize(max_size_hw=(20, 40)), A.PadIfNeeded(36, 36, position='top_right')])",
    "A.Resize(16, 16, cv2.INTER_NEAREST_EXACT)",
    "A.RandomBrightnessContrast((-0.3, -0.2), (0.4, 0.6), p=1)",
    "A.RandomBrightnessContrast()",
    "A.Compose([A.RGBShift(40, 40, 40), A.ChannelShuffle(), A.ChannelDropout((1, 2), 50), A.ToGray(p=0.2)])",
    "A.Compose([A.RandomGamma((50, 200)), A.Solarize((0.4, 0.9)), A.Posterize((2, 4)), A.InvertImg(0.2)])",
    "A.Compose([A.Equalize(), A.GaussianBlur(), A.Normalize(normalization='image')])",
    "A.GaussNoise((0.05, 0.2))",
    "A.CoarseDropout((2, 5), (3, 8), (6, 12), fill=200, p=1)",
    "A.CoarseDropout((1, 2), (0.3, 0.6), (0.3, 0.6), fill='random', p=1)",
    "A.OneOf([A.InvertImg(0.1), A.NoOp(p=0.1), A.Sequential([A.VerticalFlip(), "
    "A.ToGray(p=1)], p=0.3)], p=0.8)",
    "A.SomeOf([A.InvertImg(0.5), A.VerticalFlip(1), A.OneOf([A.HorizontalFlip(), A.ToGray()])], n=2, p=0.9)",
    "A.OneOrOther(A.InvertImg(0.1), A.VerticalFlip(0.1), p=0.3)",
    "A.Compose([A.ToFloat(), A.RandomGamma((50, 200)), A.FromFloat(), A.Solarize()])",
]
# The op that the documentation promises is measurably another distribution.
WITH_DEFECTS = [
    "IDG(shear_range=40)",
    "IDG(width_shift_range=0.3, fill_mode='constant')",
    "IDG(channel_shift_range=60)",
    "K.RandomShear(0.5)",
    "K.RandomSharpness((0.9, 1))",
    "K.RandomGaussianBlur((1, 1), 7, (1, 1))",
    "K.RandomErasing((1, 1), (0.3, 0.4))",
    "K.RandomSaturation((0.88, 0.9))",
    "[K.Rescaling(1 / 255), K.RandomBrightness(0.2)]",
    "[K.Rescaling(1 / 127.5, -1), K.RandomInvert((1, 1), (-1, 1))]",
    "A.Affine(translate_px=(0, 1), p=1)",
    "A.Resize(9, 11, cv2.INTER_NEAREST)",
    "A.CLAHE((4, 4), (2, 2), p=1)",
    "A.Compose([A.Normalize(0.5, 0.5), A.RandomBrightnessContrast(p=1)])",
]


def check_ops_match(source, size):
    pipeline = made(source)
    spec = ab.from_native(pipeline, image_size=(*size, 3))
    assert not natives(spec)
    assert distance(run(pipeline, copies(size)), on_cpu(spec, copies(size))) < MOST_DISTANCE


@pytest.mark.parametrize("source", AS_OPS, ids=case_id)
def test_the_imported_ops_do_what_the_library_does(source):
    check_ops_match(source, WIDE)


@pytest.mark.parametrize("name", RECIPES, ids=lambda name: name + " keras_cv" * ("CV." in RECIPES[name]))
def test_an_imported_recipe_matches_the_original(name):
    check_ops_match(RECIPES[name], {"mnist": (28, 28), "heavy": (52, 64)}.get(name, WIDE))


@pytest.mark.parametrize("source", WITH_DEFECTS, ids=case_id)
def test_a_step_that_no_op_matches_is_kept_and_intent_gives_the_op(source):
    pipeline, images = made(source), copies(WIDE, 150)
    really, meant = (ab.from_native(pipeline, image_size=WIDE, intent=intent) for intent in (False, True))
    assert natives(really)
    assert not natives(meant)
    original = run(pipeline, images)
    # With 150 images, chance alone gives a distance of up to 0.25.
    assert distance(original, on_cpu(really, images)) < 0.25 < distance(original, on_cpu(meant, images))


@pytest.mark.parametrize("name", ["caltech", "monkeys"])
def test_the_intent_of_a_recipe_is_its_preset(name):
    pipeline, preset = made(RECIPES[name]), ab.presets.ALL[name]
    assert ab.from_native(pipeline, intent=True) == preset
    assert distance(run(pipeline, copies(WIDE)), on_cpu(preset, copies(WIDE))) > MOST_DISTANCE


@pytest.mark.parametrize(
    ("source", "ops"),
    [
        ("IDG(width_shift_range=0.3)", [ab.Shift(x=0.3)]),
        ("K.RandomContrast(0.2)", [ab.Contrast(0.2)]),
        ("K.RandomSaturation(0.2)", [ab.Saturation((0, 0.25), model="hsv")]),
        ("K.RandomPosterization(4)", [ab.Posterize(4)]),
        ("K.Solarization(0, (0.5, 0.5))", [ab.Solarize(0.5)]),
        ("A.Affine(shear={'x': (-9, 9)}, p=1)", [ab.Shear(x=9)]),
    ],
    ids=case_id,
)
def test_intent_follows_the_documentation(source, ops):
    assert list(ab.from_native(made(source), intent=True).ops) == ops


def test_a_hard_edge_is_within_the_tolerance_on_large_images():
    generator, images = (
        made("IDG(width_shift_range=[2.5], height_shift_range=[2.5], fill_mode='constant')"),
        copies((176, 176), 40),
    )
    spec = ab.from_native(generator, image_size=(176, 176))
    assert not natives(spec)
    ours, theirs = on_cpu(spec, images), run(generator, images[:4])
    assert max(np.abs(ours - image).mean(axis=(1, 2, 3)).min() for image in theirs) < 1.5


def test_sharpening_matches_on_a_pinned_draw():
    transform, images = made("A.Sharpen((0.2, 0.2), (1, 1), p=1)"), copies((64, 96), 1)
    assert ab.from_native(transform) == ab.Spec([ab.Sharpness((3.6, 3.6))])
    assert np.abs(run(transform, images) - on_cpu(ab.from_native(transform), images)).mean() < 1.5


def test_keras_crops_match_image_by_image():
    layer, images = made("K.RandomCrop(28, 45)"), copies(WIDE)
    windows = {run(layer, images[:1]).tobytes() for _ in range(150)}
    assert {image.tobytes() for image in on_cpu(ab.from_native(layer, image_size=WIDE), images)} == windows


def exported_and_imported(spec, library, size):
    exported = ab.export(spec, library, image_size=size, seed=None if library == "idg" else 0)
    return ab.from_native(exported, image_size=size)


def random_spec(seed, library):
    rng = np.random.default_rng(seed)
    resizing = [] if library == "idg" else [op for op in RESIZING if not op.draws_per_batch]
    pool = KEEPING_SIZE + PIXELWISE + resizing
    picked = [pool[index] for index in rng.choice(len(pool), 3, replace=False)]
    ops = [op for op in picked if op not in RESIZING] + [op for op in picked if op in RESIZING][:1]
    ops += [[], [ab.Rescale(1 / 255)], [ab.Normalize((90, 100, 110), 60)]][seed % 3]
    fill = ["reflect", "edge", "constant", "mirror", "wrap"][seed % 5]
    return ab.Spec(ops, fill=fill, fill_value=60 * (fill == "constant"))


@pytest.mark.parametrize("seed", range(8))
def test_importing_the_export_of_a_random_spec_gives_its_distribution(seed, library):
    spec, size = random_spec(seed, library), (48, 64 if seed % 2 else 48, 3)
    again = exported_and_imported(spec, library, size)
    assert not natives(again)
    images = copies(size[:2])
    assert distance(on_cpu(spec, images, seed=2), on_cpu(again, images)) < MOST_DISTANCE


@pytest.mark.parametrize("op", RUNNABLE, ids=name_of)
def test_every_op_imports_back_as_ops(op, library):
    spec, size = ab.Spec([op], fill="edge", mask_fill=255), (48, 64, 3)
    translation = ab.explain(spec, library, image_size=size)
    if translation.verdict == "unsupported":
        assert op.mixes or op in RESIZING
        return
    again = exported_and_imported(spec, library, size)
    assert not natives(again)
    assert (again.output(*size).size, again.normalizes) == (spec.output(*size).size, spec.normalizes)
    if translation.verdict == "bridged":
        element = {"images": copies(size[:2], 4), "labels": np.arange(4)}
        assert np.array_equal(*(on_cpu(each, element)["images"] for each in (spec, again)))
        assert again.mask_fill == 255


@pytest.mark.parametrize("name", ab.presets.ALL)
def test_the_adapters_import_back(name):
    spec = ab.presets.ALL[name]
    generator = {"preprocessing_function": ab.as_preprocessing_function(spec)}
    for again in (ab.from_native(ab.as_layer(spec)), ab.from_native(generator)):
        assert np.array_equal(on_cpu(again, copies(SQUARE, 4)), on_cpu(spec, copies(SQUARE, 4)))

"""One usual instance of every built-in op, with free draws. Each takes 48x64 RGB images."""

import augbridge as ab

KEEPING_SIZE = [
    ab.HorizontalFlip(),
    ab.VerticalFlip(),
    ab.Rotate90(2, p=0.5),
    ab.Rotate(30),
    ab.Shift(0.2, 0.2),
    ab.Zoom(0.3, per_axis=True),
    ab.Shear(15, 10),
    ab.Affine(ab.Zoom(0.2), ab.Rotate(40), ab.HorizontalFlip()),
    ab.Perspective(0.15),
    ab.Elastic(0.2),
    ab.GridDistortion(0.3),
]
RESIZING = [
    ab.Transpose(p=1),
    ab.Resize(56, 50),
    ab.CenterCrop(36, 40),
    ab.RandomCrop(36, 40),
    ab.RandomResizedCrop(44, 52, area=(0.4, 1)),
    ab.Pad(3),
    ab.PadTo(60, 70, x=(0, 1), y=(0, 1)),
    ab.ResizeLongest(70),
    ab.ResizeShortest(44),
    ab.Letterbox(60, 60),
    ab.ScaleJitter(52, 60, scale=(0.7, 1.4)),
    ab.RandomHeight(0.2),
    ab.RandomWidth(0.2),
]
PIXELWISE = [
    ab.Brightness(gain=0.3),
    ab.ChannelShift(0.1),
    ab.Contrast(0.3),
    ab.Saturation(0.3),
    ab.Hue(18),
    ab.Sharpness((0.5, 2)),
    ab.Grayscale(p=0.5),
    ab.ColorJitter(0.3, 0.3, 0.3, 18),
    ab.ChannelShuffle(),
    ab.ChannelDropout(),
    ab.Gamma(0.3),
    ab.Invert(p=0.5),
    ab.Solarize((0.4, 0.9)),
    ab.Posterize((2, 6)),
    ab.AutoContrast(p=0.5),
    ab.Equalize(p=0.5),
    ab.CLAHE(tiles=4),
    ab.GaussianBlur((0.5, 2)),
    ab.MotionBlur(),
    ab.GaussianNoise((0.02, 0.1)),
    ab.JpegCompression((20, 80)),
    ab.Cutout(),
    ab.CoarseDropout(),
    ab.RandomErasing(fill_value="noise"),
    ab.GridMask(degrees=30),
]
CHOOSING = [
    ab.OneOf(ab.Rotate(30), ab.Invert(), weights=(1, 2)),
    ab.SomeOf(ab.Shift(0.1), ab.Gamma(0.3), ab.Equalize(), count=2),
    ab.Group(ab.VerticalFlip(p=1), ab.Hue(30), p=0.5),
    ab.RandAugment(),
    ab.TrivialAugment(),
    ab.AugMix(chains=2, depth=(1, 2)),
]
MIXING = [ab.MixUp(1, classes=4), ab.CutMix(classes=4), ab.Mosaic(classes=4)]
NORMALIZING = [ab.Rescale(1 / 255), ab.Normalize((1, 2, 3), 60), ab.Standardize(), ab.ZCAWhiten()]
EVERY_OP = KEEPING_SIZE + RESIZING + PIXELWISE + CHOOSING + MIXING + NORMALIZING
RUNNABLE = EVERY_OP[:-1]
"""Without whitening, which must be fitted."""


def name_of(op):
    return type(op).__name__

"""Results as pictures for people to look at."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from augbridge.augmenter import build
from augbridge.comparing.specimens import Picture
from augbridge.core.roles import BoxFormat
from augbridge.data.saving import as_picture
from augbridge.ops.normalization import LinearUnits, Normalization
from augbridge.spec import Spec
from augbridge.targets.formats import corners

_COLOUR_BLIND_SAFE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
COLOURS = (*_COLOUR_BLIND_SAFE, "#7b3fb8", "#8c6d31", "#e7298a", "#344054")
SIDE = 224
FULL_DIFFERENCE = 16
"""The levels at which a difference map is at its darkest."""


@dataclass(frozen=True)
class Levels:
    """Takes values to levels from 0 to 255, whatever their units."""

    black: np.ndarray | float
    white: np.ndarray | float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.subtract(values, self.black, dtype=np.float32) * np.float32(255 / (self.white - self.black))

    def undo(self, levels: np.ndarray) -> np.ndarray:
        return (levels * ((self.white - self.black) / 255) + self.black).astype(np.float32)


def result_levels(spec: Spec, images: np.ndarray) -> Levels:
    """Undoes the spec's normalisation. Where that has no inverse, white is 2.5 deviations above the mean."""
    black, white = map(np.asarray, spec.value_range)
    for op, before, after, _ in spec.steps():
        if isinstance(op, LinearUnits):
            gain, bias = op.coefficients()
            black, white = black * gain + bias, white * gain + bias
        elif isinstance(op, Normalization) or after.value_range != before.value_range:
            results = build(spec)({"images": images}, training=False)["images"]
            mean, reach = float(results.mean()), 2.5 * float(results.std()) or 1.0
            return Levels(mean - reach, mean + reach)
    return Levels(black, white)


def draw(picture: Picture, levels: Levels, box_format: BoxFormat = "xyxy") -> Image.Image:
    """The image with its targets on top, scaled so that its longer side is `SIDE`."""
    values = levels(picture["images"])
    rgb = values[..., :3] if values.shape[-1] >= 3 else np.repeat(values[..., :1], 3, -1)
    if "masks" in picture:
        labels = np.atleast_3d(picture["masks"])
        labels = labels.argmax(-1) if labels.shape[-1] > 1 else np.rint(labels[..., 0]).astype(np.int64)
        tints = np.array(list(map(ImageColor.getrgb, COLOURS)))[labels % len(COLOURS)]
        rgb = np.where(labels[..., None] != 0, (rgb + tints) / 2, rgb)
    image = _scaled(rgb)
    pen, scale = ImageDraw.Draw(image), image.width / rgb.shape[1]
    if "boxes" in picture:
        sides = corners(picture["boxes"].reshape(-1, 4), box_format, rgb.shape[1], rgb.shape[0])
        for box in np.transpose(sides) * scale:
            if (box[2:] > box[:2]).all():
                pen.rectangle(box.tolist(), outline="#ffe600", width=2)
    if (points := picture.get("keypoints", np.empty(0))).size:
        for x, y, *visible in points.reshape(-1, points.shape[-1]) * scale:
            if all(visible):
                pen.ellipse((x - 3, y - 3, x + 3, y + 3), fill="#ffe600", outline="black")
    return image


def difference_map(levels: np.ndarray) -> Image.Image:
    """White where two images agree, and red where they are far apart."""
    share = np.minimum(levels / FULL_DIFFERENCE, 1)[..., None]
    return _scaled(255 + share * (np.array([190, 20, 40]) - 255))


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def as_jpeg(image: Image.Image) -> str:
    return data_url(encoded(image, "JPEG", quality=88), "jpeg")


def _scaled(rgb: np.ndarray) -> Image.Image:
    image = as_picture(rgb)
    scale = SIDE / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.NEAREST if scale > 2 else Image.Resampling.BILINEAR)

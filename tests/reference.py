"""What each op means with its ranges pinned, written plainly on SciPy, Pillow, OpenCV and Matplotlib.

It shares no code with the engines or with the ops' lowering.
"""

import io
from importlib import resources

import cv2
import numpy as np
from matplotlib import colors
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

import augbridge as ab

LUMA = np.array([0.299, 0.587, 0.114])
SCIPY_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}
NUMPY_MODES = {
    "constant": "constant",
    "edge": "edge",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
}


def photos(height=48, width=64):
    """Four real photos as one uint8 batch."""
    folder = resources.files("augbridge") / "comparing" / "photos"
    paths = sorted(str(path) for path in folder.iterdir() if path.name.endswith(".jpg"))
    return np.stack([Image.open(path).resize((width, height), Image.BILINEAR) for path in paths])


def run(spec, images):
    """Apply a spec whose ranges are pinned and whose probabilities are 0 or 1. The result is float64."""
    return np.stack([_run_one(spec, image.astype(np.float64)) for image in images])


def _run_one(spec, image):
    value_range = spec.value_range
    for op in spec.ops:
        assert op.p in (0, 1)
        if op.p:
            image = _apply(op, image, spec, value_range)
        if isinstance(op, ab.Rescale):
            value_range = sorted(end * op.scale + op.offset for end in value_range)
    return image


def pinned(span):
    assert span[0] == span[1]
    return span[0]


def forward_matrix(op, height, width):
    """Where the content goes, measured from the centre, with y down."""
    match op:
        case ab.Affine():
            matrices = [forward_matrix(child, height, width) for child in op.ops if child.p]
            return np.linalg.multi_dot([np.eye(3), np.eye(3), *reversed(matrices)])
        case ab.HorizontalFlip():
            return np.diag([-1.0, 1, 1])
        case ab.VerticalFlip():
            return np.diag([1.0, -1, 1])
        case ab.Rotate():
            angle = np.radians(pinned(op.degrees))
            return np.array(
                [[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
            )
        case ab.Shift():
            return np.array([[1, 0, pinned(op.x) * width], [0, 1, pinned(op.y) * height], [0, 0, 1]])
        case ab.Perspective():
            return np.diag([1 / (1 - 2 * pinned(op.shift))] * 2 + [1])
        case ab.Elastic():
            return forward_matrix(ab.Shift(*[(pinned(op.shift) / op.cells,) * 2] * 2), height, width)
        case ab.Zoom():
            scale = pinned(op.scale) if op.scale else 1 / pinned(op.view)
            return np.diag([scale, scale, 1])
        case ab.Shear():
            x, y = np.tan(np.radians([pinned(op.x), pinned(op.y)]))
            return np.array([[1, -x, 0], [-y, 1, 0], [0, 0, 1]])
    raise NotImplementedError(op)


def _setting(name, op, spec):
    own = getattr(op, name, None)
    setting = getattr(spec, name) if own is None else own
    return "reflect" if setting == "auto" else setting


def _per_channel(function, image):
    return np.stack([function(image[..., channel]) for channel in range(image.shape[-1])], axis=-1)


def _warp(op, image, spec):
    height, width, _ = image.shape
    centre = np.array([width - 1, height - 1])[:, None, None] / 2
    backward = np.linalg.inv(forward_matrix(op, height, width))
    points = np.stack(np.meshgrid(np.arange(width), np.arange(height))) - centre
    x, y = np.tensordot(backward[:2, :2], points, 1) + backward[:2, 2, None, None] + centre
    return _sample(op, image, spec, x, y)


def _sample(op, image, spec, x, y):
    options = {
        "order": int(_setting("interpolation", op, spec) == "bilinear"),
        "mode": SCIPY_MODES[_setting("fill", op, spec)],
        "cval": _setting("fill_value", op, spec),
    }
    return _per_channel(lambda plane: ndimage.map_coordinates(plane, [y, x], **options), image)


def _resize(op, image, spec, height, width):
    if _setting("interpolation", op, spec) == "nearest":
        # Pixel i covers [i, i + 1), so whole numbers settle each tie.
        rows, columns = (
            (2 * np.arange(new) + 1) * old // (2 * new)
            for old, new in zip(image.shape, (height, width), strict=False)
        )
        return image[rows][:, columns]
    if getattr(op, "antialias", False):
        return _per_channel(
            lambda plane: Image.fromarray(np.float32(plane)).resize((width, height), Image.BILINEAR), image
        )
    zoom = height / image.shape[0], width / image.shape[1]
    return _per_channel(
        lambda plane: ndimage.zoom(plane, zoom, order=1, mode="nearest", grid_mode=True), image
    )


def _window(image, height, width, op=None):
    def start(room, position):
        return room // 2 if op is None else min(int(pinned(position) * (room + 1)), room)

    top, left = start(image.shape[0] - height, op and op.y), start(image.shape[1] - width, op and op.x)
    return np.s_[top : top + height, left : left + width]


def _pad(op, image, spec, height, width):
    def sides(room, position):
        before = room // 2 if position is None else min(int(pinned(position) * (room + 1)), room)
        return before, room - before

    mode = NUMPY_MODES[_setting("fill", op, spec)]
    value = {"constant_values": _setting("fill_value", op, spec)} if mode == "constant" else {}
    down = sides(max(height - image.shape[0], 0), getattr(op, "y", None))
    across = sides(max(width - image.shape[1], 0), getattr(op, "x", None))
    return np.pad(image, [down, across, (0, 0)], mode, **value)


def _scale(op, image, spec, factor):
    return _resize(op, image, spec, round(image.shape[0] * factor), round(image.shape[1] * factor))


def _grid_lines(op, side):
    """Where each pixel of a row or column comes from."""
    lines = np.linspace(0, side, op.cells + 1)
    sources = lines - np.pad([pinned(op.shift) * side / op.cells] * (op.cells - 1), 1)
    return np.interp(np.arange(side) + 0.5, lines, sources) - 0.5


def _erase(op, image, height, width):
    image = image.copy()
    image[_window(image, height, width, op)] = op.fill_value
    return image


def _lattice(op, image):
    y, x = (np.indices(image.shape[:2]) + 0.5) / (pinned(op.period) * min(image.shape[:2]))
    turned = (x + 1j * y) * np.exp(1j * np.radians(pinned(op.degrees))) - complex(pinned(op.x), pinned(op.y))
    painted = np.maximum(turned.real % 1, turned.imag % 1) < pinned(op.side)
    return np.where(painted[..., None], op.fill_value, image)


def _line(op):
    """For horizontal and vertical lines of an odd length."""
    length, degrees = int(pinned(op.length)), pinned(op.degrees)
    return {0: np.ones((1, length)), 90: np.ones((length, 1))}[degrees][..., None] / length


def _round(value):
    return int(value + 0.5)


def _apply(op, image, spec, value_range):
    height, width, channels = image.shape
    match op:
        case ab.HorizontalFlip():
            return image[:, ::-1]
        case ab.VerticalFlip():
            return image[::-1]
        case ab.Rotate90():
            return np.rot90(image, pinned(op.turns))
        case (
            ab.Rotate() | ab.Shift() | ab.Zoom() | ab.Shear() | ab.Affine() | ab.Perspective() | ab.Elastic()
        ):
            return _warp(op, image, spec)
        case ab.GridDistortion():
            return _sample(op, image, spec, *np.meshgrid(_grid_lines(op, width), _grid_lines(op, height)))
        case ab.Transpose():
            return image.transpose(1, 0, 2)
        case ab.ResizeLongest():
            return _scale(op, image, spec, op.size / max(height, width))
        case ab.ResizeShortest():
            return _scale(op, image, spec, op.size / min(height, width))
        case ab.Letterbox():
            fitted = _scale(op, image, spec, min(op.height / height, op.width / width))
            return _pad(op, fitted, spec, op.height, op.width)
        case ab.ScaleJitter():
            scaled = _scale(op, image, spec, min(op.height / height, op.width / width) * pinned(op.scale))
            padded = _pad(op, scaled, spec, op.height, op.width)
            return padded[_window(padded, op.height, op.width, op)]
        case ab.PadTo():
            return _pad(op, image, spec, op.height, op.width)
        case ab.Group() | ab.OneOf() | ab.SomeOf():
            chosen = op.weights if isinstance(op, ab.OneOf) else [1] * len(op.ops)
            for child in (child for child, weight in zip(op.ops, chosen, strict=True) if weight and child.p):
                image = _apply(child, image, spec, value_range)
            return image
        case ab.ColorJitter():
            [name] = op.arguments()
            alone = {
                "brightness": ab.Brightness(gain=op.brightness),
                "contrast": ab.Contrast(op.contrast, pivot="luma"),
            }
            alone |= {"saturation": ab.Saturation(op.saturation), "hue": ab.Hue(op.hue)}
            return _apply(alone[name], image, spec, value_range)
        case ab.GaussianBlur():
            return ndimage.gaussian_filter(image, (pinned(op.sigma),) * 2 + (0,), mode="mirror", truncate=3.5)
        case ab.MotionBlur():
            return ndimage.correlate(image, _line(op), mode="mirror")
        case ab.RandomErasing():
            area, aspect = pinned(op.area) * height * width, pinned(op.aspect)
            return _erase(op, image, _round((area / aspect) ** 0.5), _round((area * aspect) ** 0.5))
        case ab.GridMask():
            return _lattice(op, image)
        case ab.Resize():
            if op.crop:
                sides = min(height, width * op.height // op.width), min(width, height * op.width // op.height)
                image = image[_window(image, *sides)]
            return _resize(op, image, spec, op.height, op.width)
        case ab.CenterCrop():
            return image[_window(image, op.height, op.width)]
        case ab.RandomCrop():
            return image[_window(image, op.height, op.width, op)]
        case ab.RandomResizedCrop():
            area, aspect = pinned(op.area) * height * width, pinned(op.aspect)
            window = _window(image, _round((area / aspect) ** 0.5), _round((area * aspect) ** 0.5), op)
            return _resize(op, image[window], spec, op.height, op.width)
        case ab.RandomHeight():
            return _resize(op, image, spec, _round(height * pinned(op.factor)), width)
        case ab.RandomWidth():
            return _resize(op, image, spec, height, _round(width * pinned(op.factor)))
        case ab.Pad():
            return _pad(op, image, spec, height + 2 * op.pixels, width + 2 * op.pixels)
        case ab.Cutout() | ab.CoarseDropout():
            sides = _round(pinned(op.height or op.size) * height), _round(pinned(op.width or op.size) * width)
            return _erase(op, image, *sides)
        case ab.Grayscale():
            return np.repeat(_luma(image), op.channels or channels, axis=-1)
        case ab.Rescale():
            return image * op.scale + op.offset
        case ab.Normalize():
            return (image - op.mean) / op.std
        case ab.Standardize():
            return (image - image.mean()) / image.std()
        case ab.ZCAWhiten():
            return ((image - op.mean).ravel() @ op.matrix.array).reshape(image.shape)
    low, high = value_range
    return np.clip(_colour(op, (image - low) / (high - low)), 0, 1) * (high - low) + low


def _luma(image):
    return image if image.shape[-1] == 1 else (image @ LUMA)[..., None]


def _jpeg(levels, quality):
    file = io.BytesIO()
    Image.fromarray(levels).save(
        file, "JPEG", quality=quality, subsampling="4:2:0" if levels.ndim == 3 else 0
    )
    return np.asarray(Image.open(file))


def _on_levels(op, levels):
    rgb = levels.shape[-1] == 3
    match op:
        case ab.Posterize():
            return _per_channel(
                lambda plane: ImageOps.posterize(Image.fromarray(plane), pinned(op.bits)), levels
            )
        case ab.Equalize():
            return _per_channel(cv2.equalizeHist, levels)
        case ab.CLAHE():
            equalize = cv2.createCLAHE(pinned(op.limit), (op.tiles, op.tiles)).apply
            luma = np.uint8(_luma(levels).round()) if rgb else levels
            return levels + (_per_channel(equalize, luma) - np.float64(luma))
    quality = pinned(op.quality)
    return _jpeg(levels, quality) if rgb else _per_channel(lambda plane: _jpeg(plane, quality), levels)


def _hsv(unit, turns=0, saturation=1):
    hsv = colors.rgb_to_hsv(unit.clip(0, 1))
    hsv[..., 0] = (hsv[..., 0] + turns) % 1
    hsv[..., 1] = np.minimum(hsv[..., 1] * saturation, 1)
    return colors.hsv_to_rgb(hsv)


def _colour(op, unit):
    match op:
        case ab.Posterize() | ab.Equalize() | ab.CLAHE() | ab.JpegCompression():
            return _on_levels(op, np.uint8((unit * 255).round())) / 255
        case ab.Gamma():
            return unit ** pinned(op.gamma)
        case ab.Invert():
            return 1 - unit
        case ab.Solarize():
            return np.where(unit >= pinned(op.threshold), 1 - unit, unit)
        case ab.AutoContrast():
            return (unit - unit.min(axis=(0, 1))) / np.ptp(unit, axis=(0, 1))
        case ab.Brightness():
            return unit * pinned(op.gain) if op.gain else unit + pinned(op.offset)
        case ab.ChannelShift():
            return unit + pinned(op.offset)
        case ab.Contrast(pivot="channel"):
            return unit.mean(axis=(0, 1)) + (unit - unit.mean(axis=(0, 1))) * pinned(op.factor)
        case ab.Contrast():
            return _luma(unit).mean() + (unit - _luma(unit).mean()) * pinned(op.factor)
        case ab.Saturation() | ab.Hue() if unit.shape[-1] == 1:
            return unit
        case ab.Saturation(model="hsv"):
            return _hsv(unit, saturation=pinned(op.factor))
        case ab.Saturation():
            return _luma(unit) + (unit - _luma(unit)) * pinned(op.factor)
        case ab.Hue():
            return _hsv(unit, turns=pinned(op.degrees) / 360)
        case ab.Sharpness():
            smooth = unit.copy()
            kernel = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]])[..., None] / 13
            smooth[1:-1, 1:-1] = ndimage.convolve(unit, kernel)[1:-1, 1:-1]
            return smooth + (unit - smooth) * pinned(op.factor)
    raise NotImplementedError(
        f"{type(op).__name__} has no reference. Add a case for it in tests/reference.py: to `_colour` if it "
        "works within the value range, and otherwise to `_apply`."
    )


def pillow(name, factor, images):
    """One of Pillow's enhancers, to check the formulas above against."""
    return np.stack([getattr(ImageEnhance, name)(Image.fromarray(image)).enhance(factor) for image in images])

"""What each op means with its ranges pinned, written plainly on SciPy, Pillow and tf.image.

It shares no code with the engines or with the ops' lowering.
"""

from importlib import resources

import numpy as np
from PIL import Image, ImageEnhance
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
        case ab.Zoom():
            scale = pinned(op.scale) if op.scale else 1 / pinned(op.view)
            return np.diag([scale, scale, 1])
        case ab.Shear():
            x, y = np.tan(np.radians([pinned(op.x), pinned(op.y)]))
            return np.array([[1, -x, 0], [-y, 1, 0], [0, 0, 1]])
    raise NotImplementedError(op)


def _setting(name, op, spec):
    own = getattr(op, name)
    return getattr(spec, name) if own is None else own


def _per_channel(function, image):
    return np.stack([function(image[..., channel]) for channel in range(image.shape[-1])], axis=-1)


def _warp(op, image, spec):
    height, width, _ = image.shape
    centre = np.array([width - 1, height - 1])[:, None, None] / 2
    backward = np.linalg.inv(forward_matrix(op, height, width))
    points = np.stack(np.meshgrid(np.arange(width), np.arange(height))) - centre
    x, y = np.tensordot(backward[:2, :2], points, 1) + backward[:2, 2, None, None] + centre
    options = {
        "order": int(_setting("interpolation", op, spec) == "bilinear"),
        "mode": SCIPY_MODES[_setting("fill", op, spec)],
        "cval": _setting("fill_value", op, spec),
    }
    return _per_channel(lambda plane: ndimage.map_coordinates(plane, [y, x], **options), image)


def _resize(op, image, spec, height, width):
    nearest = _setting("interpolation", op, spec) == "nearest"
    if nearest or getattr(op, "antialias", False):
        resample = Image.NEAREST if nearest else Image.BILINEAR
        return _per_channel(
            lambda plane: Image.fromarray(np.float32(plane)).resize((width, height), resample), image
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
        case ab.Rotate() | ab.Shift() | ab.Zoom() | ab.Shear() | ab.Affine():
            return _warp(op, image, spec)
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
            mode = NUMPY_MODES[_setting("fill", op, spec)]
            value = {"constant_values": _setting("fill_value", op, spec)} if mode == "constant" else {}
            return np.pad(image, [(op.pixels,) * 2, (op.pixels,) * 2, (0, 0)], mode, **value)
        case ab.Cutout():
            sides = _round(pinned(op.height or op.size) * height), _round(pinned(op.width or op.size) * width)
            image = image.copy()
            image[_window(image, *sides, op)] = op.fill_value
            return image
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


def _colour(op, unit):
    import tensorflow as tf

    match op:
        case ab.Brightness():
            return unit * pinned(op.gain) if op.gain else unit + pinned(op.offset)
        case ab.ChannelShift():
            return unit + pinned(op.offset)
        case ab.Contrast(pivot="channel"):
            return tf.image.adjust_contrast(np.float32(unit), pinned(op.factor)).numpy()
        case ab.Contrast():
            return _luma(unit).mean() + (unit - _luma(unit).mean()) * pinned(op.factor)
        case ab.Saturation() | ab.Hue() if unit.shape[-1] == 1:
            return unit
        case ab.Saturation(model="hsv"):
            return tf.image.adjust_saturation(np.float32(unit), pinned(op.factor)).numpy()
        case ab.Saturation():
            return _luma(unit) + (unit - _luma(unit)) * pinned(op.factor)
        case ab.Hue():
            return tf.image.adjust_hue(np.float32(unit), pinned(op.degrees) / 360).numpy()
        case ab.Sharpness():
            smooth = unit.copy()
            kernel = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]])[..., None] / 13
            smooth[1:-1, 1:-1] = ndimage.convolve(unit, kernel)[1:-1, 1:-1]
            return smooth + (unit - smooth) * pinned(op.factor)
    raise NotImplementedError(op)


def pillow(name, factor, images):
    """One of Pillow's enhancers, to check the formulas above against."""
    return np.stack([getattr(ImageEnhance, name)(Image.fromarray(image)).enhance(factor) for image in images])

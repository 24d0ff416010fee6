"""An ImageDataGenerator as ops, in its fixed order: warp, channel shift, flips, brightness, standardising."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from augbridge import ops
from augbridge.core.errors import SpecError, suggest
from augbridge.core.ranges import Pair, tidy
from augbridge.libraries.host import BYTES, UNIT, blaming
from augbridge.libraries.idg.host import WARPING, ImageDataGenerator, LibraryHost
from augbridge.libraries.idg.objects import Bridge
from augbridge.libraries.idg.rules import FILL_MODES, UNSEEN_PIXELS
from augbridge.libraries.matches import MAX_DISTANCE
from augbridge.libraries.reader import Entry, Reader, Visit, scaled
from augbridge.ops import Op
from augbridge.ops.lowering import output_of
from augbridge.spec import Spec

STAGES = {
    "warp": (*WARPING, "zoom_range", "fill_mode", "cval", "interpolation_order"),
    "channel_shift": ("channel_shift_range",),
    "flips": ("horizontal_flip", "vertical_flip"),
    "brightness": ("brightness_range",),
    "function": ("preprocessing_function",),
    "rescale": ("rescale",),
    "samplewise": ("samplewise_center", "samplewise_std_normalization"),
    "featurewise": ("featurewise_center", "featurewise_std_normalization", "zca_whitening", "zca_epsilon"),
}
# The first must be channels last, and the audit reports the others, which belong to a flow.
OF_THE_FLOW = ("data_format", "validation_split", "dtype")
_FILLS = {theirs: ours for ours, theirs in FILL_MODES.items()} | {"grid-mirror": "reflect"}
_LIKE_FILLS = {"constant": "constant", "wrap": "wrap"}
_MOST_CHOICES = 16
_MOST_LEVELS = 1.5


def generator_from(arguments: Mapping[str, Any]) -> Any:
    valid = LibraryHost.parameters(ImageDataGenerator)
    for name in arguments.keys() - valid:
        raise SpecError(f"ImageDataGenerator has no argument {name!r}. {suggest(name, valid)}")
    with blaming(SpecError, "ImageDataGenerator refuses these arguments"):
        return ImageDataGenerator(**arguments)


def spec_inside(function: Any) -> list[Spec]:
    """What a function from `export` or `as_preprocessing_function` runs."""
    if isinstance(function, Bridge):
        return list(function.sections)
    spec = getattr(getattr(function, "augment", None), "spec", None)
    return [spec] if isinstance(spec, Spec) else []


class LibraryReader(Reader):
    def __init__(self, source: Any, *options: Any) -> None:
        # Arguments alone have had no chance to be fitted.
        self.awaits_fit = isinstance(source, Mapping)
        super().__init__(generator_from(source) if self.awaits_fit else source, *options)

    def declared_range(self) -> Pair | None:
        generator = self.source
        if inside := spec_inside(generator.preprocessing_function):
            return inside[0].value_range
        earlier = generator.rescale or generator.preprocessing_function or generator.samplewise_center
        fitted_on_unit = (
            generator.mean is not None and 0 < np.min(generator.mean) <= np.max(generator.mean) < 1
        )
        return UNIT if fitted_on_unit and not earlier else None

    def read(self) -> None:
        generator, host = self.source, LibraryHost(self.source)
        self.visits.append(Visit(generator, self.frame))
        known = {*OF_THE_FLOW, *(name for names in STAGES.values() for name in names)}
        for name in host.parameters(ImageDataGenerator).keys() - known:
            raise SpecError(f"This ImageDataGenerator has an argument {name!r} that augbridge cannot read.")
        if generator.data_format != "channels_last":
            host.check()
        methods = ("get_random_transform", "apply_transform", "random_transform", "standardize")
        for name in (
            each
            for each in methods
            if getattr(type(generator), each) is not getattr(ImageDataGenerator, each)
        ):
            raise SpecError(
                f"{host.name} overrides {name}, so its arguments do not say what it does. "
                "Import the arguments as a dict, and add your code as an ab.Custom."
            )
        given, chosen = host.arguments(), host.call.arguments
        for stage, names in STAGES.items():
            if own := {name: chosen[name] for name in names if name in chosen}:
                self._read_stage(stage, own, {name: given[name] for name in names})

    def _read_stage(self, stage: str, own: dict[str, Any], values: dict[str, Any]) -> None:
        source = ", ".join(
            f"{name}={getattr(value, '__name__', None) or repr(value)}" for name, value in own.items()
        )
        rule = getattr(self, f"_{stage}")
        if stage in ("function", "featurewise"):
            before, made = self.frame, rule(**values)
            for op in made:
                self.frame = output_of(op, self.frame)
            self.entries.append(Entry(source, tuple(made), before))
            return
        if stage == "warp" and LibraryHost(generator_from(own)).moves and not self.frame.has_size:
            in_pixels = any(
                not (isinstance(values[name], Real) and values[name] < 1) for name in WARPING[1:3]
            )
            if in_pixels or not self.intent:
                raise SpecError(
                    "What the generator's warp does depends on the images' shape. Pass "
                    "image_size=(height, width)."
                )
        self.add(generator_from(own | {"data_format": "channels_last"}), source, lambda: rule(**values))

    def _warp(
        self,
        rotation_range: float,
        width_shift_range: Any,
        height_shift_range: Any,
        shear_range: float,
        zoom_range: Any,
        fill_mode: str,
        cval: float,
        interpolation_order: int,
    ) -> list[Op]:
        height, width = self.frame.size if self.frame.has_size else (1, 1)
        turn = [ops.Rotate(abs(rotation_range))] if rotation_range else []
        rest: list[Op] = [ops.Shear(x=abs(shear_range))] if shear_range else []
        rest += [ops.Zoom(view=scaled(zoom_range), per_axis=True)] if zoom_range else []
        named = self._shifts(width_shift_range, width), self._shifts(height_shift_range, height)
        across, down = named if self.intent else named[::-1]
        if not (turn or rest or any(span != (0, 0) for span in (*across, *down))):
            return []
        stretch = (1 - math.cos(math.radians(shear_range))) * max(width / 2, height - width / 2)
        self.defect(
            stretch > UNSEEN_PIXELS, f"its shear also stretches the height, by up to {stretch:.1f} pixels"
        )
        self.differs(len(across) * len(down) > _MOST_CHOICES, "it picks among many fixed shifts")
        there, back = [], []
        if (turn or rest) and height != width and not self.intent:
            # The generator swaps the sides in its pivot.
            x, y = tidy((height - width) / 2 / width), tidy((width - height) / 2 / height)
            there, back = [ops.Shift((-x, -x), (-y, -y))], [ops.Shift((x, x), (y, y))]
        sampling, choices = self._sampling(fill_mode, cval, interpolation_order), list[list[Op]]()
        for x_span, y_span in product(across, down):
            shift = ops.Shift(scaled(x_span, 1 / width), scaled(y_span, 1 / height))
            parts: list[Op] = [*there, *turn, *[shift] * bool(shift.arguments()), *rest, *back]
            choices.append(
                [ops.Affine(*parts, **sampling)] if parts[1:] else [op.replace(**sampling) for op in parts]
            )
        return self.one_of(choices, [a * b for a, b in product(across.values(), down.values())])

    def _shifts(self, given: Any, side: int) -> Counter[Pair]:
        """The ranges of pixels that one shift argument picks among, with their weights."""
        unit = side if np.max(given or 0) < 1 else 1
        if isinstance(given, Integral) and int(given) >= 1 / MAX_DISTANCE:
            return Counter([(1.0 - int(given), int(given) - 1.0)])
        if isinstance(given, Real) and not (isinstance(given, Integral) and int(given) > 0):
            return Counter([scaled((-float(given), float(given)), unit)])
        steps = range(given) if isinstance(given, Integral) else given or [0]
        return Counter(scaled((step, step), sign * unit) for step in steps for sign in (-1, 1))

    def _sampling(self, fill_mode: str, cval: float, order: int) -> dict[str, Any]:
        self.differs(order not in (0, 1), f"it interpolates with splines of order {order}")
        self.differs(
            fill_mode not in _FILLS | _LIKE_FILLS, f"its fill_mode {fill_mode!r} is none of the spec's"
        )
        self.defect(fill_mode == "wrap", "it wraps with a period one pixel short")
        if fill_mode == "constant" and not self.intent:
            # On average half of mid-grey is at stake, in a band of one pixel around the picture.
            error = 127.5 * sum(1 / side for side in self.frame.size)
            self.differs(
                error > _MOST_LEVELS, "its constant fill has a hard edge, which shows in images this small"
            )
        fill = (_FILLS | _LIKE_FILLS)[fill_mode]
        interpolation = "bilinear" if order else "nearest"
        return {
            "fill": fill,
            "fill_value": cval if fill == "constant" else None,
            "interpolation": interpolation,
        }

    def _channel_shift(self, channel_shift_range: float) -> list[Op]:
        self.defect(True, "it adds one value to all channels, and clips to each image's own extremes")
        low, high = self.value_range
        return [ops.ChannelShift(abs(channel_shift_range) / (high - low))]

    def _flips(self, horizontal_flip: bool, vertical_flip: bool) -> list[Op]:
        flips: list[Op] = [ops.HorizontalFlip()] * bool(horizontal_flip)
        return flips + [ops.VerticalFlip()] * bool(vertical_flip)

    def _brightness(self, brightness_range: Pair) -> list[Op]:
        self.defect(self.frame.value_range != BYTES, "it cuts the values down to whole numbers of 0..255")
        self.defect(self.frame.channels == 4, "it leaves the fourth channel as it is")
        return [ops.Brightness(gain=scaled(brightness_range))]

    def _function(self, preprocessing_function: Any) -> list[Op]:
        if inside := spec_inside(preprocessing_function):
            return [op for spec in inside for op in self.adopt(spec)]
        # Nothing says what units it gives. The generator calls it for validation too.
        return [ops.Custom(preprocessing_function, normalizes=True)]

    def _rescale(self, rescale: float) -> list[Op]:
        return [ops.Rescale(rescale)] if rescale else []

    def _samplewise(self, samplewise_center: bool, samplewise_std_normalization: bool) -> list[Op]:
        self.differs(not samplewise_std_normalization, "it centres each image without scaling it")
        self.differs(not samplewise_center, "it scales each image without centring it")
        return [ops.Standardize()]

    def _featurewise(
        self,
        featurewise_center: bool,
        featurewise_std_normalization: bool,
        zca_whitening: bool,
        zca_epsilon: float,
    ) -> list[Op]:
        generator, to_fit = self.source, self.awaits_fit or self.intent
        mean = generator.mean if featurewise_center else None
        std = generator.std if featurewise_std_normalization else None
        if zca_whitening and generator.zca_whitening_matrix is not None:
            matrix = generator.zca_whitening_matrix
            return [ops.ZCAWhiten(zca_epsilon, mean=_numbers(mean, 0), matrix=matrix)]
        if mean is None and std is None:
            if zca_whitening and to_fit:
                return [ops.ZCAWhiten(zca_epsilon)]
            return [ops.Normalize(std=None if featurewise_std_normalization else 1)] * (
                featurewise_center and to_fit
            )
        return [ops.Normalize(_numbers(mean, 0), _numbers(None if std is None else np.add(std, 1e-6), 1))]


def _numbers(statistics: Any, default: float) -> tuple[float, ...]:
    return tuple(np.ravel(default if statistics is None else statistics).tolist())

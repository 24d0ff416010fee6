"""An ImageDataGenerator as ops, in its fixed order: warp, channel shift, flips, brightness, standardising."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from augbridge import ops
from augbridge.core.errors import SpecError
from augbridge.core.ranges import Pair, scaled, tidy
from augbridge.libraries.host import BYTES, CHANNELS_LAST, UNIT, blaming
from augbridge.libraries.idg.host import GeneratorHost, ImageDataGenerator
from augbridge.libraries.idg.objects import specs_inside
from augbridge.libraries.idg.tables import FILL_MODES, UNSEEN_PIXELS
from augbridge.libraries.idg.traps import TRAPS
from augbridge.libraries.matches import MAX_DISTANCE
from augbridge.libraries.reader import ImportedStep, Reader, Visit, as_one_warp
from augbridge.libraries.traps import Finding
from augbridge.ops import Op
from augbridge.ops.lowering import output_of

# No op comes of these arguments. The audit reports the last two, which belong to a flow.
_OF_THE_FLOW = ("data_format", "validation_split", "dtype")
_FILLS = {theirs: ours for ours, theirs in FILL_MODES.items()}
_FILLS |= {"grid-mirror": "reflect", "constant": "constant", "wrap": "wrap"}
_MOST_CHOICES = 16
_MOST_LEVELS = 1.5


def generator_from(arguments: Mapping[str, Any]) -> Any:
    GeneratorHost.check_names(ImageDataGenerator, arguments)
    with blaming(SpecError, "ImageDataGenerator refuses these arguments"):
        return ImageDataGenerator(**arguments)


class GeneratorReader(Reader):
    """Each stage of the generator is a method that takes the stage's arguments."""

    host = GeneratorHost

    def __init__(self, source: Any, *options: Any) -> None:
        # Arguments alone have had no chance to be fitted.
        self.awaits_fit = isinstance(source, Mapping)
        super().__init__(generator_from(source) if self.awaits_fit else source, *options)

    def declared_range(self) -> Pair | None:
        generator = self.source
        if inside := specs_inside(generator.preprocessing_function):
            return inside[0].value_range
        earlier = generator.rescale or generator.preprocessing_function or generator.samplewise_center
        mean = generator.mean
        fitted_on_unit = mean is not None and 0 < np.min(mean) <= np.max(mean) < 1
        return UNIT if fitted_on_unit and not earlier else None

    def read(self) -> None:
        generator, host = self.source, GeneratorHost(self.source)
        self.visits.append(Visit(generator, self.frame))
        stages: list[Callable[..., list[Op]]] = [self._warp, self._channel_shift, self._flips]
        stages += [self._brightness, self._function, self._rescale, self._samplewise, self._featurewise]
        names = {stage: list(inspect.signature(stage).parameters) for stage in stages}
        if unknown := set(host.parameters(ImageDataGenerator)).difference(_OF_THE_FLOW, *names.values()):
            name = min(unknown)
            raise SpecError(f"This ImageDataGenerator has an argument {name!r} that augbridge cannot read.")
        if generator.data_format != "channels_last":
            raise SpecError(CHANNELS_LAST)
        for name in ("get_random_transform", "apply_transform", "random_transform", "standardize"):
            if getattr(type(generator), name) is not getattr(ImageDataGenerator, name):
                raise SpecError(
                    f"{host.name} overrides {name}, so its arguments do not say what it does. "
                    "Import the arguments as a dict, and add your code as an ab.Custom."
                )
        given, chosen = host.arguments(), host.call.arguments
        for stage in stages:
            if own := {name: chosen[name] for name in names[stage] if name in chosen}:
                self._read_stage(partial(stage, *(given[name] for name in names[stage])), own)

    def findings(self) -> Iterator[Finding]:
        return TRAPS.met(*self.visits[0], "", self)

    def _read_stage(self, make: partial[list[Op]], own: dict[str, Any]) -> None:
        """`own` are the stage's arguments that are not at their defaults."""
        source = ", ".join(f"{key}={getattr(own[key], '__name__', None) or repr(own[key])}" for key in own)
        if make.func in (self._function, self._featurewise):
            # These always give ops, and `Native` could not hold them.
            self.entries.append(ImportedStep(source, tuple(make()), self.frame))
            for op in self.entries[-1].ops:
                self.frame = output_of(op, self.frame)
            return
        step = generator_from(own | {"data_format": "channels_last"})
        shifts = step.width_shift_range, step.height_shift_range
        by_shares = all(isinstance(shift, Real) and shift < 1 for shift in shifts)
        if GeneratorHost(step).warps and not self.frame.has_size and not (self.intent and by_shares):
            way = "Pass image_size=(height, width)."
            raise SpecError(f"What the generator's warp does depends on the images' shape. {way}")
        self.add(step, source, make)

    def _warp(
        self, rotation_range: float, width_shift_range: Any, height_shift_range: Any, shear_range: float,
        zoom_range: Any, fill_mode: str, cval: float, interpolation_order: int,
    ) -> list[Op]:  # fmt: skip
        height, width = self.frame.size if self.frame.has_size else (1, 1)
        turn = [ops.Rotate(abs(rotation_range))] if rotation_range else []
        rest: list[Op] = [ops.Shear(x=abs(shear_range))] if shear_range else []
        rest += [ops.Zoom(view=scaled(zoom_range), per_axis=True)] if zoom_range else []
        named = self._shifts(width_shift_range, width), self._shifts(height_shift_range, height)
        across, down = named if self.intent else named[::-1]
        if not (turn or rest or any(span != (0, 0) for span in (*across, *down))):
            return []
        stretch = (1 - math.cos(math.radians(shear_range))) * max(width / 2, height - width / 2)
        shows = stretch > UNSEEN_PIXELS
        self.defect(shows, f"its shear also stretches the height, by up to {stretch:.1f} pixels")
        self.differs(len(across) * len(down) > _MOST_CHOICES, "it picks among many fixed shifts")
        there, back = [], []
        if (turn or rest) and height != width and not self.intent:
            # The generator swaps the sides in its pivot.
            x, y = tidy((height - width) / 2 / width), tidy((width - height) / 2 / height)
            there, back = [ops.Shift((-x, -x), (-y, -y))], [ops.Shift((x, x), (y, y))]
        sampling, choices = self._sampling(fill_mode, cval, interpolation_order), list[list[Op]]()
        for x_span, y_span in product(across, down):
            shift = ops.Shift(scaled(x_span, 1 / width), scaled(y_span, 1 / height))
            parts: list[Op] = [*there, *turn, *([shift] if shift.arguments() else []), *rest, *back]
            choices.append(as_one_warp(parts, sampling))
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
        self.differs(fill_mode not in _FILLS, f"its fill_mode {fill_mode!r} is none of the spec's")
        self.defect(fill_mode == "wrap", "it wraps with a period one pixel short")
        if fill_mode == "constant" and not self.intent:
            # On average half of mid-grey is at stake, in a band of one pixel around the picture.
            error = 127.5 * sum(1 / side for side in self.frame.size)
            shows = error > _MOST_LEVELS
            self.differs(shows, "its constant fill has a hard edge, which shows in images this small")
        fill, method = _FILLS[fill_mode], "bilinear" if order else "nearest"
        return {"fill": fill, "fill_value": cval if fill == "constant" else None, "interpolation": method}

    def _channel_shift(self, channel_shift_range: float) -> list[Op]:
        self.defect(True, "it adds one value to all channels, and clips to each image's own extremes")
        low, high = self.value_range
        return [ops.ChannelShift(abs(channel_shift_range) / (high - low))]

    def _flips(self, horizontal_flip: bool, vertical_flip: bool) -> list[Op]:
        flips = (ops.HorizontalFlip(), horizontal_flip), (ops.VerticalFlip(), vertical_flip)
        return [flip for flip, is_on in flips if is_on]

    def _brightness(self, brightness_range: Pair) -> list[Op]:
        self.defect(self.frame.value_range != BYTES, "it cuts the values down to whole numbers of 0..255")
        self.defect(self.frame.channels == 4, "it leaves the fourth channel as it is")
        return [ops.Brightness(gain=scaled(brightness_range))]

    def _function(self, preprocessing_function: Any) -> list[Op]:
        if inside := specs_inside(preprocessing_function):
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
        self, featurewise_center: bool, featurewise_std_normalization: bool, zca_whitening: bool,
        zca_epsilon: float,
    ) -> list[Op]:  # fmt: skip
        generator, to_fit = self.source, self.awaits_fit or self.intent
        mean = generator.mean if featurewise_center else None
        std = generator.std if featurewise_std_normalization else None
        if zca_whitening and generator.zca_whitening_matrix is not None:
            matrix = generator.zca_whitening_matrix
            return [ops.ZCAWhiten(zca_epsilon, mean=_numbers(mean, 0), matrix=matrix)]
        if mean is None and std is None:
            if zca_whitening and to_fit:
                return [ops.ZCAWhiten(zca_epsilon)]
            unfitted = ops.Normalize(std=None if featurewise_std_normalization else 1)
            return [unfitted] if featurewise_center and to_fit else []
        return [ops.Normalize(_numbers(mean, 0), _numbers(None if std is None else np.add(std, 1e-6), 1))]


def _numbers(statistics: Any, default: float) -> tuple[float, ...]:
    return tuple(np.ravel(default if statistics is None else statistics).tolist())

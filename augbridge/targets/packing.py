"""Turns the NumPy values of a sample into a `Batch`, and its results back, without copying a picture."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augbridge.core import pixels
from augbridge.core.batch import PIXEL_KINDS, STACK_KINDS, Batch, Pictures, stacked
from augbridge.core.errors import DataError
from augbridge.targets import checks, formats
from augbridge.targets.deciding import Schemas
from augbridge.targets.on_arrays import TAPED_ARRAYS
from augbridge.targets.schema import Entry, Schema, Values

# The shape of one row where no image has any, and what rows are padded with. -1 is a missing keypoint.
_COLUMNS = {"boxes": (4,), "keypoints": (2,)}
_PADDING = {"keypoints": -1}


class Packed:
    """`batch` is what the runtime takes. `unpack` gives its results the forms that `given` had."""

    def __init__(self, schema: Schema, given: Values) -> None:
        self._schema, self._given = schema, given
        self._lengths: dict[str, list[int]] = {}
        """How many rows each image had, for the entries that have been padded."""
        self._narrowed: dict[str, np.dtype] = {}
        """The pictures whose integers the engines do not take."""
        self._texts: np.ndarray | None = None
        """The further columns of keypoints, where they are no numbers."""
        values: Values = {}
        self._values = values
        pictures, batched = schema.pictures, schema.batched
        for key, entry in schema.entries.items():
            value = given[key]
            if batched and values and _count(value) != len(values[schema.main]):
                raise DataError(checks.count_problem(entry))
            if key not in pictures:
                values[key] = self._rows(key, entry, value if batched else [value])
            elif type(value) is np.ndarray and value.dtype in pixels.NATIVE_DTYPES and not entry.per_box:
                values[key] = value if batched else value[None]
            else:
                values[key] = self._pictures(key, entry, value)
        if self._lengths:
            self._check_lengths()
        images = formats.images_of(schema, values)
        for image in images if type(images) is list else (images,):
            if 0 in image.shape[-3:]:
                pixels.check_shape(image.shape)
        self.batch = formats.read(TAPED_ARRAYS, schema, values, check_values=True)
        if not schema.trusted.issuperset(schema.doubtful) and len(self.batch.images):
            checks.check_first_sample(TAPED_ARRAYS, schema, values)
            # A sample without keypoints says nothing of their units.
            if "keypoints" in values and self.batch.targets["points"].any():
                schema.trusted.add("keypoints")
            schema.trusted.update(schema.labels)

    def unpack(self, batch: Batch, restores_dtypes: bool) -> Values:
        schema = self._schema
        results = formats.write(TAPED_ARRAYS, schema, batch, self._values)
        for key, dtype in self._narrowed.items() if restores_dtypes else ():
            results[key] = _each(lambda picture: pixels.cast(picture, dtype), results[key])  # noqa: B023
        if self._texts is not None:
            results["keypoints"] = _with_texts(results["keypoints"], self._texts)
        if self._lengths:
            self._remove_rows(results)
        for key, entry in schema.pictures.items():
            if entry.kind in STACK_KINDS:
                results[key] = self._like_given(entry, results[key], self._given[key])
            else:
                # Pictures that no op has touched are still in their list.
                results[key] = stacked(results[key])
        return formats.without_batch_axis(schema, results)

    def _pictures(self, key: str, entry: Entry, value: Any) -> Pictures:
        def convert(picture: Any) -> np.ndarray:
            if entry.kind not in PIXEL_KINDS:
                array = pixels.as_array(picture, entry.shown)
                if array.dtype.kind not in "biuf":
                    raise DataError(f"{entry.shown} holds {array.dtype}. A mask holds numbers or booleans.")
                return np.moveaxis(array, -1, -3) if entry.boxes_last else array
            array = pixels.as_pixels(picture, entry.shown)
            if array.dtype in pixels.NATIVE_DTYPES:
                return array
            self._narrowed[key] = array.dtype
            return array.astype(np.float32)

        batched, is_stack = self._schema.batched, entry.kind in STACK_KINDS
        if is_stack and not batched and _is_empty(value):
            value = []
        if not _is_list(value) or not (batched or is_stack):
            pictures = convert(value) if batched else convert(value)[None]
            if entry.per_box and pictures.ndim > 1:
                self._lengths[key] = [pictures.shape[1]] * len(pictures)
            return pictures
        samples = value if batched else [value]
        if not samples:
            raise DataError(f"{entry.shown} is an empty list. Give a batch of no images as arrays.")
        if not is_stack:
            arrays = [convert(picture) for picture in samples]
            arrays = (
                arrays if entry.flat else [each[..., None] if each.ndim == 2 else each for each in arrays]
            )
            return _alike(entry, arrays)
        stacks = [
            list(map(convert, own)) if _is_list(own) or _is_empty(own) else convert(own) for own in samples
        ]
        _alike(entry, [picture for stack in stacks for picture in stack])
        if entry.kind == "frames" and not all(map(len, stacks)):
            raise DataError(f"{entry.shown} holds a clip with no frames. Leave that sample out.")
        if entry.per_box:
            self._lengths[key] = list(map(len, stacks))
        return stacks

    def _rows(self, key: str, entry: Entry, value: Any) -> np.ndarray:
        if entry.kind == "labels" or not _is_list(value):
            return self._numbers(entry, _as_rows(value, entry))
        rows = [_as_rows(each, entry) for each in value]
        if any(not each.ndim for each in rows):
            raise DataError(f"{entry.shown} must have a list of rows for each image, and not one value.")
        self._lengths[key] = lengths = [len(each) for each in rows]
        if len(rows) == 1 and lengths[0]:
            return self._numbers(entry, rows[0][None])
        filled = [each for each in rows if len(each)]
        if len({each.shape[1:] for each in filled}) > 1:
            raise DataError(f"{entry.shown} has different columns from image to image. Give them all alike.")
        shape = filled[0].shape[1:] if filled else rows[0].shape[1:] or _COLUMNS.get(key, ())
        dtypes = [each.dtype for each in filled or rows] + ([np.dtype(np.int8)] if key in _PADDING else [])
        dtype = np.result_type(*dtypes)
        padded = np.zeros((len(rows), max(lengths), *shape), dtype)
        if key in _PADDING:
            padded[:] = _PADDING[key]
        for target, each in zip(padded, rows, strict=True):
            target[: len(each)] = each.reshape(len(each), *shape)
        return self._numbers(entry, padded)

    def _numbers(self, entry: Entry, rows: np.ndarray) -> np.ndarray:
        """`rows`, once their coordinates or flags are known to be numbers."""
        if rows.dtype.kind in "biuf" or entry.kind == "box_rows":
            return rows
        columns = _COLUMNS.get(entry.kind, (None,))[0]
        try:
            numbers = rows[..., :columns].astype(np.float32)
        except (ValueError, TypeError, IndexError) as error:
            raise DataError(f"{entry.shown} must hold numbers, with any text in further columns.") from error
        if entry.kind != "keypoints":
            return rows if entry.kind == "boxes" else numbers
        # Text cannot ride along with a keypoint, so its place in a table does.
        places = np.arange(numbers.size // 2, dtype=np.float32).reshape(*numbers.shape[:-1], 1)
        self._texts = rows[..., 2:].reshape(places.size, rows.shape[-1] - 2)
        return np.concatenate([numbers, np.ones_like(places), places], -1)

    def _check_lengths(self) -> None:
        schema, lengths = self._schema, self._lengths
        if "boxes" in self._values and self._values["boxes"].ndim == 3:
            count, rows = self._values["boxes"].shape[:2]
            for key in (*schema.box_rows, "box_valid"):
                if key in lengths and lengths[key] != lengths.get("boxes", [rows] * count):
                    raise DataError(checks.rows_problem(schema.entries[key]))

    def _remove_rows(self, results: Values) -> None:
        """Take the padding off again, and the boxes that are gone with all that is theirs."""
        schema, lengths, mixes = self._schema, self._lengths, self._schema.spec.mixes
        kept: Any = results.get("box_valid")
        if schema.removes_rows:
            if schema.keeps_rows:
                kept = np.arange(len(kept[0])) < np.array(lengths["boxes"])[:, None]
            for key in ("boxes", *schema.box_rows):
                if key != "keypoints":
                    results[key] = list(map(_chosen, results[key], kept))
        if "keypoints" not in results:
            return
        points = self._values["keypoints"]
        counts = lengths.get("keypoints", [points.shape[1]] * len(points))
        by_instance = schema.removes_rows and (points.ndim == 4 or schema.entries["keypoints"].per_box)
        # Instances belong to the boxes where they are as many. Once images are mixed, that takes all of them.
        tied = [by_instance and count == lengths["boxes"][row] for row, count in enumerate(counts)]
        if all(tied) if mixes else any(tied) or "keypoints" in lengths:
            for key in ("keypoints", "keypoint_visible"):
                results[key] = [
                    _chosen(rows, kept[row]) if tied[row] else rows[: counts[row]]
                    for row, rows in enumerate(results[key])
                ]

    def _like_given(self, entry: Entry, stacks: Pictures, given: Any) -> Pictures:
        if entry.boxes_last:
            return _each(lambda stack: np.ascontiguousarray(np.moveaxis(stack, -3, -1)), stacks)
        samples = given if self._schema.batched else [given]
        if not _is_list(samples):
            return stacks
        return [list(stack) if _is_list(own) else stack for stack, own in zip(stacks, samples, strict=True)]


class _ImageAndMasks(Packed):
    """The commonest sample, with nothing to convert or to pad. It saves a few microseconds a call."""

    def __init__(self, schema: Schema, batch: Batch) -> None:
        self._schema, self.batch = schema, batch

    @classmethod
    def of(cls, schema: Schema, sample: Any) -> Packed | None:
        """None leaves the sample, and any error in it, to `Packed`."""
        pictures, size = {}, None
        for key, step, flat in schema.image_and_masks:
            value = sample[step]
            if type(value) is not np.ndarray or value.dtype not in pixels.NATIVE_DTYPES:
                return None
            size = size or value.shape[:2]
            if value.shape[:2] != size or value.ndim != 3 - flat or not value.size:
                return None
            pictures[key] = value[None, ..., None] if flat else value[None]
        return cls(schema, Batch(pictures.pop("images"), pictures)) if pictures else None

    def unpack(self, batch: Batch, restores_dtypes: bool) -> Values:
        results = {}
        for key, _, flat in self._schema.image_and_masks:
            picture = (batch.images if key == "images" else batch.targets[key])[0]
            results[key] = picture[..., 0] if flat else picture
        return results


def pack(schemas: Schemas, sample: Any) -> tuple[Schema, Packed]:
    schema = schemas.of(sample)
    if packed := _ImageAndMasks.of(schema, sample):
        return schema, packed
    try:
        return schema, Packed(schema, schema.take(sample))
    except DataError:
        # (H, W, C) and (boxes, H, W) masks have one structure, so the stored schema may be the other's.
        schema = schemas.of(sample, afresh=True)
    return schema, Packed(schema, schema.take(sample))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_empty(value: Any) -> bool:
    """Whether a value is what `np.array([])` gives, which has no axes for the pictures that it lacks."""
    return getattr(value, "shape", None) == (0,)


def _count(value: Any) -> int | None:
    """The length of the first axis, if there is one."""
    return (
        len(value)
        if isinstance(value, list | tuple | range)
        else next(iter(getattr(value, "shape", ())), None)
    )


def _each(function: Callable[[np.ndarray], np.ndarray], pictures: Pictures) -> Pictures:
    return [_each(function, each) for each in pictures] if type(pictures) is list else function(pictures)


def _alike(entry: Entry, pictures: list[np.ndarray]) -> list[np.ndarray]:
    if len({(each.dtype, each.ndim, each.shape[2:]) for each in pictures}) > 1:
        raise DataError(
            f"The pictures in {entry.shown} may differ in size alone. Give them one dtype and channel count."
        )
    return pictures


def _as_rows(value: Any, entry: Entry) -> np.ndarray:
    if type(value) is np.ndarray:
        return value
    try:
        rows = pixels.as_array(value, entry.shown)
    except DataError:
        if entry.kind != "box_rows" or not _is_list(value):
            raise
        # Rows of any shapes, such as polygons, are only ever picked.
        return np.fromiter(value, object, len(value))
    # Beside text, NumPy would turn the coordinates into text too.
    return np.array(value, object) if rows.dtype.kind in "SU" and entry.kind in _COLUMNS else rows


def _chosen(rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
    kept = kept[: len(rows)]
    # Indexing copies, which is only worth avoiding for masks.
    return rows if rows.ndim > 2 and kept.all() else rows[: len(kept)][kept]


def _with_texts(keypoints: np.ndarray, texts: np.ndarray) -> np.ndarray:
    return np.concatenate([keypoints[..., :2], texts[keypoints[..., 3].astype(np.intp)]], -1)

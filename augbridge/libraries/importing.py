"""`from_native` and `audit`: a pipeline that you already have, as a spec and in words."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from augbridge.core.errors import SpecError
from augbridge.core.ranges import Pair
from augbridge.libraries.albumentations import ALBUMENTATIONS
from augbridge.libraries.audit import Audit
from augbridge.libraries.idg import IDG
from augbridge.libraries.library import Library, library_of
from augbridge.libraries.translation import shape_of
from augbridge.ops.plain import bare
from augbridge.spec import Spec


def from_native(
    pipeline: Any,
    *,
    image_size: Sequence[int] | None = None,
    intent: bool = False,
    value_range: Pair | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Spec:
    """Give the spec that does what `pipeline` really does, or with `intent` what its documentation says.

    `pipeline` is an ImageDataGenerator or a dict of its arguments; Keras or KerasCV layers (one, a list, a
    pipeline, a model or a `.keras` file); or Albumentations transforms (one, a list, an `A.Compose`, or the
    dict or file that it saves). A step that no op matches stays as `Native`. A warning names whatever a
    spec cannot hold.

    `image_size` is (height, width) or (height, width, channels). `value_range` is that of the images; by
    default it is what the pipeline declares, or (0, 255). `inputs` is as in `Native`.

    >>> from_native({"rotation_range": 20, "horizontal_flip": True}, image_size=(224, 224))
    Spec(ops=(Rotate(degrees=(-20.0, 20.0)), HorizontalFlip()), fill='edge')
    """
    report = read_pipeline(pipeline, image_size, value_range, intent, inputs)
    for finding in report.findings:
        if finding.left_out:
            warnings.warn(f"{finding.step}: {finding.problem} {finding.fix}", stacklevel=2)
    return report.spec


def audit(
    pipeline: Any, *, image_size: Sequence[int] | None = None, value_range: Pair | None = None
) -> Audit:
    """Say what `pipeline` really does, and which known traps it meets. The arguments are `from_native`'s.

    >>> [finding.code for finding in audit({"shear_range": 0.2}, image_size=(224, 224)).findings]
    ['idg-tiny-shear']
    """
    return read_pipeline(pipeline, image_size, value_range)


def read_pipeline(
    pipeline: Any,
    image_size: Sequence[int] | None,
    value_range: Pair | None,
    intent: bool = False,
    inputs: Mapping[str, Any] | None = None,
) -> Audit:
    shape = shape_of(image_size)
    pipeline = _opened(pipeline) if isinstance(pipeline, str | os.PathLike) else pipeline
    pipeline = list(pipeline) if isinstance(pipeline, list | tuple) else pipeline
    reader = _owner(pipeline).reader()(pipeline, shape, value_range, intent)
    reader.inputs = inputs or {}
    reader.read()
    findings = tuple(dict.fromkeys(reader.findings()))
    return Audit(reader.spec(), tuple(reader.entries), findings, reader.notes())


def _owner(pipeline: Any) -> Library:
    if isinstance(pipeline, Mapping):
        return ALBUMENTATIONS if "transform" in pipeline else IDG
    owners = set(map(library_of, pipeline if isinstance(pipeline, list) else [pipeline]))
    library = owners.pop() if len(owners) == 1 else None
    if library is None or (library is IDG and isinstance(pipeline, list)):
        raise SpecError(
            f"This {type(pipeline).__name__} is not one library's pipeline. Give an ImageDataGenerator or a "
            "dict of its arguments, Keras 3 or KerasCV layers or a model, or Albumentations transforms."
        )
    return library


def _opened(path: str | os.PathLike[str]) -> Any:
    from augbridge.core import documents

    with documents.naming(path):
        if Path(path).suffix.lower() == ".keras" and Path(path).is_file():
            from augbridge.libraries.keras.models import load

            return load(path)
        saved = documents.read(path) if Path(path).suffix.lower() not in (".h5", ".hdf5") else None
        if not isinstance(saved, Mapping) or "transform" not in saved:
            raise SpecError(
                "This is not a .keras model, or JSON or YAML from A.save. For a spec file use ab.load."
            )
        from augbridge.libraries.albumentations.reader import from_saved

        return from_saved(bare(saved))

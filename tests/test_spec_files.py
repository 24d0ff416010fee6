import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import reference
from catalogue import EVERY_OP

import augbridge as ab
from augbridge import spec_files
from augbridge.core import documents

FIXTURES = Path(__file__).parent / "fixtures"
SCHEMA = json.loads((Path(__file__).parents[1] / "docs" / "spec.schema.json").read_text())
CLEAN = """\
fill: edge
ops:
  - HorizontalFlip
  - Rotate: {degrees: 20}
  - Resize:
      height: 64
      width: 64
  - Rescale: {scale: 0.001}
"""
SPEC = ab.Spec([ab.HorizontalFlip(), ab.Rotate(20), ab.Resize(64, 64), ab.Rescale(0.001)], fill="edge")
SETTINGS = {
    "box_format": "rel_xywh",
    "targets": {"depth": "mask", 1: "image", "0.1": "keep"},
    "min_visibility": 0.25,
    "mask_fill": {"no": 255, "1e3": 0, "a // b, \N{NO-BREAK SPACE}": 1},
    "keypoint_pairs": [(1, 2)],
}


def loaded(folder, content, name="spec.yaml"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return ab.load(folder / name)


@pytest.mark.parametrize("name", ["spec.yaml", "spec.JSON"])
def test_every_op_survives_saving(name, tmp_path):
    for spec in [*(ab.Spec([op], **SETTINGS) for op in EVERY_OP), *ab.presets.ALL.values()]:
        spec.save(tmp_path / name)
        assert ab.load(tmp_path / name) == spec
        jsonschema.Draft202012Validator(SCHEMA).validate(spec.to_dict())
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_fitted_statistics_survive(tmp_path):
    images = reference.photos(4, 6)
    spec = ab.Spec([ab.Normalize(), ab.ZCAWhiten()]).fit(images)
    spec.save(tmp_path / "spec.yaml")
    assert np.array_equal(ab.build(ab.load(tmp_path / "spec.yaml"))(images), ab.build(spec)(images))


@pytest.mark.parametrize("name", ["version-1.yaml", "version-1.json"])
def test_files_of_each_format_version_open(name):
    spec = ab.load(FIXTURES / name)
    assert spec.ops[:2] == (ab.Affine(ab.Rotate(30), ab.Zoom(view=0.2, per_axis=True)), ab.HorizontalFlip())
    assert spec.ops[2] == ab.OneOf(ab.Hue(18), ab.Cutout(fill_value="noise"), weights=(1, 3), p=0.5)
    assert spec.ops[3].matrix.array.tolist() == [[1, 2], [3, 4]]
    assert (spec.fill, spec.value_range, spec.mask_fills) == ("edge", (0, 1), {"classes": 255})


def test_a_saved_layer_config_opens():
    import keras

    layer = keras.saving.deserialize_keras_object(json.loads((FIXTURES / "layer-config-1.json").read_text()))
    assert (layer.spec, layer.seed) == (ab.presets.caltech, 7)


def test_the_published_schema_is_current_and_strict():
    current = spec_files.schema()
    ops, published = (each["$defs"]["op"]["anyOf"][1]["properties"] for each in (current, SCHEMA))
    built_in = {name: op for name, op in ops.items() if name in ab.__all__}
    assert (built_in, current["properties"]) == (published, SCHEMA["properties"]), "Run `augbridge schema`."
    validator = jsonschema.Draft202012Validator(SCHEMA)
    assert validator.is_valid(
        {"ops": ["HorizontalFlip", {"Rotate": {"degrees": 20}}, {"Normalize": {"mean": 1}}]}
    )
    for op in ["Rotate", {"Rotate": {"degres": 20}}, {"Hue": {"degrees": [0, 200]}}, {"Invert": {"p": 2}}]:
        assert not validator.is_valid({"ops": [op]})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  # café\n\n"),
        f"---\nVersion: 1\n{CLEAN}---\n",
        CLEAN.upper(),
        CLEAN.replace("HorizontalFlip", "horizontal_flip:"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "1/1000"),
        CLEAN.replace("0.001", ".001"),
        CLEAN.replace("64", "064"),
        CLEAN.replace("height: 64", "height: &side 64").replace("width: 64", "width: *side"),
        json.dumps(SPEC.to_dict(), indent="\t"),
        "// it's mine\n" + json.dumps(SPEC.to_dict(), indent=1).replace(",\n", ", // why\r\n // and\r\n"),
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
    ids=lambda content: None if isinstance(content, bytes) else "",
)
def test_files_load_as_people_type_them(content, tmp_path):
    assert loaded(tmp_path, content) == SPEC


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Rotate", "Rotat", "line 4: There is no op 'Rotat'. Did you mean 'Rotate'"),
        ("width", "widht", "line 7: Resize has no argument 'widht'.*Did you mean 'width'"),
        ("fill:", "fil:", "line 1: .*Did you mean 'fill'"),
        ("width", "height", "line 7: 'height' is given twice"),
        ("width", "HEIGHT", "line 7: 'HEIGHT' is given twice"),
        ("      width: 64\n", "", "line 5: Resize: missing.*'width'"),
        ("20", "[30, 10]", "line 4: .*reversed"),
        ("width: 64", "width: (1, 2)", r"line 7: .*\[low, high\]"),
        ("0.001", "0,001", "line 8: .*decimals with a point"),
        ("{degrees: 20}", "20", r"line 4: Name the arguments of Rotate, as in \{degrees: 20\}"),
        ("      ", "    ", "line 5: An op is one name"),
        ("      height", "\theight", "line 6: .*Indent with spaces"),
        ("fill: edge", "version: 2", "line 1: .*Upgrade"),
        ("edge", "!!python/object/apply:os.getcwd []", "line 1: A spec takes no tags"),
        ("edge", "&a [*a]", r"line 1: \*a"),
        ("edge", "[" * 70 + "]" * 70, "64 levels"),
        ("edge", "[" * 100_000, "(levels|nesting)"),
        (CLEAN, "", "is empty"),
        (CLEAN, "ops: []\n---\nops: []", "2 documents"),
        ("fill: edge", "version:", 'line 1: .*Write "version: 1"'),
        ("20", "['1', '2']", "line 4: .*without quotes"),
        ("fill: edge\nops:", "```yaml\n// note\nops:\n  - Rotat", "line 4: There is no op"),
        (CLEAN, "fill: edge", 'no "ops"'),
        (CLEAN, "ops: {Rotate: {degrees: 3}}", "dash"),
        (CLEAN, "ops: [Custom: {function: os.getcwd}]", "functions="),
    ],
    ids=lambda text: text[:16],
)
def test_mistakes_name_the_file_and_the_place(old, new, message, tmp_path):
    with pytest.raises(ab.SpecError, match=f"spec.yaml.*{message}"):
        loaded(tmp_path, CLEAN.replace(old, new))


def test_what_is_no_spec_file_is_refused(tmp_path):
    aliases = "\n".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]" for i in range(30))
    with pytest.raises(ab.SpecError, match="100,000 values"):
        loaded(tmp_path, f"a0: &a0 x\n{aliases}")
    with pytest.raises(ab.SpecError, match="UTF-8"):
        loaded(tmp_path, "# café\nops: []".encode("cp1252"))
    with pytest.raises(ab.SpecError, match="No such file"):
        ab.load(tmp_path / "absent.yaml")
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(documents.MAX_BYTES + 1)
    with pytest.raises(ab.SpecError, match="1 GiB"):
        ab.load(tmp_path / "huge.yaml")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    SPEC.save(tmp_path / "spec.yaml")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ab.DataError, match="No space left"):
        ab.presets.heavy.save(tmp_path / "spec.yaml")
    assert ab.load(tmp_path / "spec.yaml") == SPEC
    assert len(list(tmp_path.iterdir())) == 1
    with pytest.raises(ab.SpecError, match=r"\.yaml or \.json"):
        SPEC.save(tmp_path / "spec.txt")


def test_targets_are_read_from_a_file_and_survive_every_copy(tmp_path):
    (tmp_path / "spec.yaml").write_text("ops: [HorizontalFlip]\ntargets: {depth: mask, 1: image}")
    spec = ab.Spec([ab.HorizontalFlip()], targets={1: "image", "depth": "mask"})
    assert len({spec, ab.load(tmp_path / "spec.yaml"), pickle.loads(pickle.dumps(spec))}) == 1
    assert eval(repr(spec), dict(vars(ab))) == spec
    assert spec.for_eval().roles == spec.section(0, 1).roles == {1: "image", "depth": "mask"}


@pytest.mark.parametrize(
    ("targets", "message"),
    [({"depth": "masks"}, "Did you mean 'mask'"), ({-1: "mask"}, "position"), (["depth"], "for each key")],
)
def test_wrong_targets_are_explained(targets, message):
    with pytest.raises(ab.SpecError, match=message):
        ab.Spec([], targets=targets)

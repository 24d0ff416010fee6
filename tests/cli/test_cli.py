import pytest
from typer.testing import CliRunner

import augbridge as ab
from augbridge.cli import app


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_translate_and_explain_take_a_file_or_a_preset(tmp_path):
    ab.presets.heavy.save(tmp_path / "spec.yaml")
    expected = ab.to_code(ab.presets.heavy, "albumentations", image_size=(224, 224))
    for spec in (tmp_path / "spec.yaml", "heavy"):
        assert run("translate", spec, "--to", "albumentations").stdout == expected
    assert "idg: native" in run("explain", "caltech").stdout
    assert "idg: bridged" in run("explain", "caltech", "--size", 100, 200).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "caltec"], "Did you mean 'caltech'"),
        (["explain", "absent.yaml"], "absent.yaml: No such file"),
        (["translate", "heavy", "--to", "keraz"], "Did you mean 'keras'"),
        (["translate", "heavy", "--to", "idg"], "These can: keras, keras_cv, albumentations"),
    ],
)
def test_a_mistake_is_one_message_and_exit_code_1(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr

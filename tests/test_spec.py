import json
import pickle

import pytest

import augbridge as ab


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ab.Spec([ab.Rotate]), r"Call it: Rotate\("),
        (lambda: ab.Spec(ab.Rotate(9)), "list of ops"),
        (lambda: ab.Spec([], fill="nearest"), "'edge'"),
        (lambda: ab.Spec([], value_range=(255, 0)), "reversed"),
        (lambda: ab.Spec([ab.Rotate(9)], fill_value=128), 'fill="constant"'),
        (lambda: ab.Spec([ab.Cutout(fill_value=128)], value_range=(0, 1)), "0 to 1"),
        (lambda: ab.Spec([ab.Standardize(), ab.Hue(9)]), "Hue.*ahead of the normalisation"),
        (lambda: ab.Spec([ab.Normalize((0.485, 0.456, 0.406), 0.22)]), r"Rescale\(1 / 255\)"),
        (lambda: ab.build(ab.Spec([ab.Normalize()])), r"spec\.fit"),
    ],
)
def test_mistakes_name_the_cause_and_the_way_out(make, message):
    with pytest.raises(ab.SpecError, match=message):
        make()


def test_for_eval_keeps_size_and_units_alone():
    spec = ab.Spec(
        [
            ab.Resize(40, 40),
            ab.Pad(2),
            ab.RandomCrop(32, 32),
            ab.Hue(9),
            ab.RandomHeight(0.2),
            ab.Grayscale(p=0.5),
            ab.Grayscale(channels=1),
            ab.Rescale(2),
        ],
        fill="wrap",
    )
    kept = [ab.Resize(40, 40), ab.Pad(2), ab.CenterCrop(32, 32), ab.Grayscale(channels=1), ab.Rescale(2)]
    assert spec.for_eval() == ab.Spec(kept, fill="wrap")


@pytest.mark.parametrize("spec", ab.presets.ALL.values(), ids=ab.presets.ALL)
def test_specs_survive_json_and_pickle(spec):
    assert (
        ab.Spec.from_dict(json.loads(json.dumps(spec.to_dict()))) == pickle.loads(pickle.dumps(spec)) == spec
    )

import numpy as np
import pytest
import reference

import augbridge as ab

PHOTOS = reference.photos()
FOUR_BANDS = np.concatenate([PHOTOS, 255 - PHOTOS[..., :1]], axis=-1)


@pytest.mark.parametrize("gain", [0.7, 1])
def test_color_jitter_takes_four_channels_with_a_contrast_for_each(gain, backend):
    # Nothing clips at these values, so the order that is drawn makes no difference.
    spec = ab.Spec([ab.ColorJitter(brightness=(gain, gain), contrast=(0.5, 0.5))])
    expected = reference.run(ab.Spec([ab.Brightness(gain=(gain, gain)), ab.Contrast((0.5, 0.5))]), FOUR_BANDS)
    assert np.abs(ab.build(spec, backend, seed=0)(FOUR_BANDS) - expected).max() < 1.5


def test_color_jitter_refuses_to_turn_the_hue_of_four_channels(backend):
    with pytest.raises(ab.DataError, match="4 channels"):
        ab.build(ab.Spec([ab.ColorJitter(hue=9)]), backend)(FOUR_BANDS)


def test_an_exported_color_jitter_takes_four_channels():
    spec = ab.Spec([ab.ColorJitter(brightness=(0.7, 0.7), contrast=(0.5, 0.5))])
    expected, size = ab.build(spec)(np.float32(FOUR_BANDS)), FOUR_BANDS.shape[1:]
    compose = ab.export(spec, "albumentations", image_size=size)
    assert np.abs(compose(image=FOUR_BANDS[0])["image"] - expected[0]).max() < 1.5
    layers = ab.export(spec, "keras", image_size=size)
    assert np.abs(np.asarray(layers(np.float32(FOUR_BANDS), training=True)) - expected).max() < 1.5

"""What an op makes of its arguments."""

import numpy as np
import pytest

import augbridge as ab


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ab.Rotate(degres=3), "Rotate has no argument 'degres'.*Did you mean 'degrees'"),
        (lambda: ab.Rotate(), "Rotate: missing.*'degrees'"),
        (lambda: ab.Rotate((30, 10)), r"Rotate\(degrees=\(30, 10\)\).*Write \(10, 30\)"),
        (lambda: ab.Rotate(-30), r"\(-30, -30\) pins"),
        (lambda: ab.Rotate(float("nan")), "finite number"),
        (lambda: ab.Rotate(9, p=True), "finite number"),
        (lambda: ab.Rotate(9, p=50), r"Rotate\(p=50\).*less than or equal to 1"),
        (lambda: ab.Zoom(1.2), r"Zoom\(scale=1.2\).*\(1.2, 1.2\) pins"),
        (lambda: ab.Zoom(0.2, view=0.2), "exactly one of scale= and view="),
        (lambda: ab.Brightness(0.2), "Brightness.*gain, offset"),
        (lambda: ab.Shift(x=10), r"Shift\(x=10\).*at most 1"),
        (lambda: ab.Shear(50, 50), "flatten"),
        (lambda: ab.Resize(0, 10), r"Resize\(height=0\)"),
        (lambda: ab.Affine(ab.Hue(9)), "Affine cannot hold Hue"),
        (lambda: ab.Affine(ab.Rotate(9, fill="edge")), "move fill="),
        (lambda: ab.Rescale(2, p=0.5), "Remove p="),
    ],
)
def test_mistakes_name_the_op_the_value_and_the_way_out(make, message):
    with pytest.raises(ab.SpecError, match=message):
        make()


def test_a_number_is_symmetric_about_the_neutral_value():
    assert ab.Rotate(20) == ab.Rotate((-20, 20)) == ab.Rotate(np.float32(20)) == ab.Rotate([-20, 20])
    assert ab.Contrast(0.2).factor == ab.Zoom(view=0.2).view == (0.8, 1.2)

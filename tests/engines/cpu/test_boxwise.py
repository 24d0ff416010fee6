"""The tape gives what NumPy makes of the same code on boxes."""

import numpy as np
import pytest

from augbridge.core.arrays import NUMPY
from augbridge.targets import formats, outlines
from augbridge.targets.on_arrays import TAPED_ARRAYS


@pytest.mark.parametrize("boxes", [(1, 0), (1, 1), (3, 7), (2, 8)])
@pytest.mark.parametrize("box_format", ["xywh", "rel_cxcywh"])
def test_reading_cutting_covering_and_writing(boxes, box_format):
    def run(xp):
        rng, scale = np.random.default_rng(0), 1 if "rel" in box_format else 40
        given, valid = np.float32(rng.random((*boxes, 4)) * scale), np.float32(rng.random(boxes) < 0.9)
        outlined = xp.box_by_box(formats.outlined, given, valid, box_format, 50.0, 40.0)
        a, b, left = rng.uniform(0.2, 1, (3, boxes[0], 1, 1)).astype(np.float32)
        edges, share = xp.box_by_box(outlines.within, *outlined, a, -b, 9.0, -1.0, 0.0, 35.0)
        edges, seen = xp.box_by_box(outlines.without, edges, left * 20, 0.0, 30.0, 40.0)
        return (
            share,
            seen,
            *xp.box_by_box(formats.enclosed, edges, share * seen, box_format, 50.0, 40.0, 0.1, 0.0),
        )

    for taped, plain in zip(run(TAPED_ARRAYS), run(NUMPY), strict=True):
        assert taped.flags.c_contiguous
        np.testing.assert_allclose(taped, plain, rtol=0, atol=1e-4, strict=True)

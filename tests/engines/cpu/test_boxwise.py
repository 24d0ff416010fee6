"""The tape gives what NumPy makes of the same code on boxes."""

import numpy as np
import pytest

from augbridge.engines.arrays import ARRAYS
from augbridge.targets import formats, outlines
from augbridge.targets.on_arrays import TAPED_ARRAYS


@pytest.mark.parametrize("boxes", [(1, 0), (1, 1), (3, 7), (2, 8)])
@pytest.mark.parametrize("box_format", ["xywh", "rel_cxcywh"])
def test_reading_cutting_covering_and_writing(boxes, box_format):
    def run(xp):
        rng, scale = np.random.default_rng(0), 1 if "rel" in box_format else 40
        given = {"boxes": rng.random((*boxes, 4)) * scale, "box_valid": rng.random(boxes) < 0.9}
        targets = formats.read(xp, given, (40, 50), box_format)
        a, b, left = rng.uniform(0.2, 1, (3, boxes[0], 1, 1)).astype(np.float32)
        edges, share = xp.box_by_box(outlines.within, *targets.values(), a, -b, 9.0, -1.0, 0.0, 35.0)
        edges, seen = xp.box_by_box(outlines.without, edges, left * 20, 0.0, 30.0, 40.0)
        written = formats.write(xp, {"edges": edges, "share": share * seen}, given, (40, 50), box_format, 0.1)
        return share, seen, written["boxes"], written["box_valid"]

    for taped, plain in zip(run(TAPED_ARRAYS), run(ARRAYS), strict=True):
        assert taped.flags.c_contiguous
        np.testing.assert_allclose(taped, plain, rtol=0, atol=1e-4, strict=True)

import numpy as np
import pytest
from scipy import ndimage

import augbridge as ab


@pytest.mark.parametrize(("x", "y"), [(0.25, 0.75), (0.7, 0.3), (0.5, 0.25)])
@pytest.mark.parametrize(("height", "width"), [(160, 160), (144, 208)])
def test_a_disc_stays_round_in_every_tile_with_its_box_and_mask_on_it(height, width, x, y, backend):
    rows, columns = np.indices((height, width)) + 0.5
    disc = np.hypot(rows - height / 2, columns - width / 2) < 14
    masks = np.stack([np.uint8(disc)] * 4)
    box = np.float32([width / 2, height / 2] * 2) + np.float32([-14, -14, 14, 14])
    given = {"images": np.stack([masks * 255] * 3, -1), "masks": masks, "boxes": np.tile(box, (4, 1, 1))}
    result = ab.build(ab.Spec([ab.Mosaic(x, y)]), backend, seed=0)(given | {"labels": np.eye(4)})
    for image, mask, boxes in zip(result["images"], result["masks"], result["boxes"], strict=True):
        seen = image[..., 0] > 127
        found = ndimage.find_objects(ndimage.label(seen)[0])
        assert len(found) == len(boxes) == 4
        for down, across in found:
            assert abs((down.stop - down.start) - (across.stop - across.start)) <= 1
            outline = [across.start, down.start, across.stop, down.stop]
            assert np.abs(boxes - outline).max(axis=1).min() <= 1
        assert (seen & (mask > 0)).sum() > 0.9 * (seen | (mask > 0)).sum()

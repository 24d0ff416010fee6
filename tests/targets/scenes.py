"""Images whose pixels show where their boxes, masks and keypoints are."""

import numpy as np

HEIGHT, WIDTH = 48, 64
LABELS = (0, 7, 200)


def scene(count=4, seed=0):
    """Red and green each hold one box, which the mask also marks. Blue holds a spot at the keypoint."""
    rng = np.random.default_rng(seed)
    images, masks = np.zeros((count, HEIGHT, WIDTH, 3), np.uint8), np.zeros((count, HEIGHT, WIDTH), np.uint8)
    corners = rng.integers((2, 2), (WIDTH - 24, HEIGHT - 20), (count, 2, 2))
    boxes = np.concatenate([corners, corners + rng.integers((10, 8), (22, 18), (count, 2, 2))], -1)
    keypoints = rng.uniform((10, 10), (WIDTH - 10, HEIGHT - 10), (count, 1, 2))
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    for row in range(count):
        for channel, (left, top, right, bottom) in enumerate(boxes[row]):
            images[row, top:bottom, left:right, channel] = 255
            masks[row, top:bottom, left:right] = LABELS[channel + 1]
        images[row, ..., 2] = 255 * np.exp(
            -((x - keypoints[row, 0, 0]) ** 2 + (y - keypoints[row, 0, 1]) ** 2) / 3
        )
    labels = np.tile([0, 1], (count, 1))
    return {
        "images": images,
        "masks": masks,
        "boxes": np.float32(boxes),
        "box_labels": labels,
        "keypoints": keypoints,
    }


def extent(pixels):
    rows, columns = np.nonzero(pixels)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def holds(outer, inner):
    return (outer[:2] <= inner[:2] + 1).all() and (outer[2:] >= inner[2:] - 1).all()


def assert_targets_follow(result):
    for row, image in enumerate(np.asarray(result["images"])):
        for box, valid, channel in zip(
            *(result[key][row] for key in ("boxes", "box_valid", "box_labels")), strict=True
        ):
            solid, touched = image[..., channel] > 140, image[..., channel] > 0
            if solid.any():
                assert valid
                assert holds(box, extent(solid))
            if valid and solid.sum() > 12:
                assert holds(extent(touched), box)
        mask = result["masks"][row]
        assert set(np.unique(mask)) <= set(LABELS)
        assert (mask[image[..., 1] > 250] == LABELS[2]).all()
        assert not mask[image[..., :2].max(axis=-1) == 0].any()
        assert_keypoint_follows(
            image[..., 2], result["keypoints"][row, 0], result["keypoint_visible"][row, 0]
        )


def assert_keypoint_follows(spot, keypoint, visible):
    inside = (keypoint >= 0).all() and (keypoint <= spot.shape[::-1]).all()
    assert inside or not visible
    peak = spot > 0.6 * spot.max()
    # The centre of a spot can be told only where no edge has cut it.
    rim = np.abs(np.gradient(np.float32(peak))).sum(axis=0) > 0
    if spot.max() > 120 and (spot[rim] > 10).all() and not (peak[[0, -1]].any() or peak[:, [0, -1]].any()):
        assert visible
        assert np.abs(np.average(np.argwhere(peak), 0, spot[peak])[::-1] + 0.5 - keypoint).max() <= 1

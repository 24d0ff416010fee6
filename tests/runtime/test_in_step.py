"""Over random specs and samples, whatever is in sight has its box, its label and its mask on it."""

import cv2
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scenes import extent, holds

import augbridge as ab

OPS = [
    *(ab.HorizontalFlip(), ab.VerticalFlip(), ab.Rotate90(), ab.Transpose()),
    *(
        ab.Rotate(60),
        ab.Shift(0.4, 0.4),
        ab.Zoom((0.6, 1.5)),
        ab.Shear(20),
        ab.Perspective(0.15),
        ab.Elastic(),
    ),
    *(ab.RandomCrop(28, 32), ab.RandomCrop(30, 30, p=0.5), ab.RandomResizedCrop(44, 52, area=(0.2, 1))),
    *(ab.Pad(9), ab.PadTo(70, 80, x=(0, 1)), ab.Letterbox(60, 60), ab.ScaleJitter(52, 60, scale=(0.7, 1.4))),
    *(ab.Resize(50, 44), ab.ResizeLongest(70), ab.RandomWidth(0.2), ab.Brightness(gain=(1, 1.05))),
    ab.OneOf(ab.CenterCrop(30, 26), ab.RandomResizedCrop(40, 40), ab.Rotate(30), p=0.8),
    ab.SomeOf(ab.Pad(4), ab.Rotate90(1), ab.Zoom(0.3), count=2),
]


def sample_of(seed, size=None):
    """One to three objects, each alone in its colour channel, which is also its label."""
    rng = np.random.default_rng(seed)
    height, width = size or rng.integers(36, 80, 2)
    image, boxes, labels = (
        np.zeros((height, width, 3), np.uint8),
        [],
        rng.permutation(3)[: 3 if size else rng.integers(1, 4)],
    )
    for channel in labels:
        down, across = rng.integers(8, 20, 2)
        top, left = rng.integers((height - down + 1, width - across + 1))
        image[top : top + down, left : left + across, channel] = 255
        boxes.append([left, top, left + across, top + down])
    return {
        "image": image,
        "boxes": np.float32(boxes),
        "class_labels": labels,
        "masks": np.stack([image[..., channel] // 255 for channel in labels]),
        "bits": np.int32(image > 0) @ np.int32([1, 2, 4]),
    }


def spec_of(ops):
    return ab.Spec(ops, targets={"bits": "mask", "masks": "per_box", "class_labels": "per_box"})


def grown(pixels):
    """A mask takes the nearest pixel in each warp, so its rim may stray from the image's."""
    return cv2.dilate(np.uint8(pixels), np.ones((5, 5), np.uint8)) > 0


def shrunk(pixels):
    return ~grown(np.pad(~pixels, 1, constant_values=True))[1:-1, 1:-1]


def assert_in_step(result, covered=False):
    """A box is tight, unless a patch may have `covered` a corner of its object."""
    result = {key: np.asarray(value) for key, value in result.items()}
    image, valid = result["image"], result.get("box_valid", slice(None))
    boxes, labels, masks = (result[key][valid] for key in ("boxes", "class_labels", "masks"))
    for channel in range(3):
        solid, touched = image[..., channel] > 140, image[..., channel] > 0
        boxed, masked = np.zeros_like(solid), np.zeros_like(solid)
        for box, mask in zip(boxes[labels == channel], masks[labels == channel], strict=True):
            left, top, right, bottom = box
            boxed[max(int(top - 1), 0) : int(bottom + 2), max(int(left - 1), 0) : int(right + 2)] = True
            masked |= mask > 0
            if mask.sum() > 12:
                assert holds(box + np.array([-1, -1, 1, 1]), extent(mask))
                assert covered or holds(extent(touched), box)
        assert boxed[solid].all()
        for marked in (masked, result["bits"] >> channel & 1 > 0):
            assert marked[shrunk(solid)].all()
            assert grown(touched)[marked].all()


@pytest.mark.parametrize(("engine", "examples"), [("cpu", 400), ("graph", 40)])
def test_one_photo(engine, examples):
    @settings(max_examples=examples)
    @given(st.lists(st.sampled_from(OPS), min_size=1, max_size=4), st.integers(0, 10**6))
    def check(ops, seed):
        sample = sample_of(seed)
        try:
            spec = spec_of(ops)
            spec.output(*sample["image"].shape)
        except ab.DataError:
            assume(False)
        # The layer moves the targets on tensors too, which `build` does not.
        run = ab.build(spec, seed=seed) if engine == "cpu" else ab.as_layer(spec, seed=seed)
        try:
            result = run(sample)
        except ab.DataError as error:
            assume("does not fit" not in str(error))
            raise
        assert_in_step(result)

    check()


@pytest.mark.parametrize(("engine", "examples"), [("cpu", 100), ("graph", 6)])
def test_a_mixed_batch(engine, examples):
    keeping_size = [op for op in OPS if spec_of([op]).output(48, 56).size == (48, 56)]

    @settings(max_examples=examples)
    @given(
        st.sampled_from(keeping_size), st.sampled_from([ab.CutMix(), ab.Mosaic(p=0.8)]), st.integers(0, 10**6)
    )
    def check(op, mixing, seed):
        samples, spec = [sample_of(seed + row, (48, 56)) for row in range(4)], spec_of([op, mixing])
        run = ab.build(spec, seed=seed) if engine == "cpu" else ab.as_layer(spec, seed=seed)
        results = run({key: np.stack([sample[key] for sample in samples]) for key in samples[0]})
        for row in range(4):
            assert_in_step(
                {key: value[row] for key, value in results.items()}, covered=isinstance(mixing, ab.CutMix)
            )

    check()


def test_the_check_fails_where_something_is_out_of_step():
    sample = sample_of(0, (48, 56))
    moved = ab.build(spec_of([ab.Rotate90(2)]))(sample)
    assert_in_step(moved)
    wrong = [{key: sample[key]} for key in ("boxes", "masks", "bits")] + [
        {"class_labels": sample["class_labels"][::-1]}
    ]
    mirrored = ab.build(spec_of([ab.Zoom((0.4, 0.4))]).replace(fill="reflect"))(sample)
    for result in (mirrored, *(moved | change for change in wrong)):
        with pytest.raises(AssertionError):
            assert_in_step(result)


def test_the_default_fill_reflects_only_where_there_are_no_objects(backend):
    image, augment = np.full((40, 40, 3), 200, np.uint8), ab.build(ab.Spec([ab.Zoom((0.6, 0.6))]), backend)
    assert augment(image=image, mask=image[..., 0])["image"].min() >= 199
    for objects in ({"boxes": [[2, 2, 20, 20]]}, {"boxes": []}, {"keypoints": [[5, 5]]}):
        assert not augment(image=image, **objects)["image"][:6].any()
    above_zero = ab.Spec([ab.Pad(2)], value_range=(100, 300))
    assert ab.build(above_zero, backend)(image=np.float32(image), boxes=[[2, 2, 9, 9]])["image"].min() == 100

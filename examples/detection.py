"""Makes training batches for a detector from images of different sizes, and draws one of them."""

import argparse

import cv2
import numpy as np
from PIL import Image

import augbridge as ab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backend", default="cpu")
parser.add_argument("--output", default="detection.png")
arguments = parser.parse_args()
COLOURS = [(220, 70, 60), (60, 170, 90), (70, 110, 220)]


def scene(rng):
    """An image of any size with up to three objects, and their boxes as COCO writes them."""
    image = np.full((*rng.integers(200, 400, 2), 3), 200, np.uint8)
    labels = rng.integers(0, len(COLOURS), rng.integers(0, 4))
    boxes = rng.integers((0, 0, 30, 30), (130, 130, 70, 70), (len(labels), 4))
    for (x, y, width, height), label in zip(boxes, labels, strict=True):
        image[y : y + height, x : x + width] = COLOURS[label]
    return image, boxes, labels


spec = ab.Spec(
    [
        ab.ScaleJitter(256, 256, scale=(0.8, 1.6)),
        ab.Mosaic(p=0.5),
        ab.HorizontalFlip(),
        ab.Rotate(10),
        ab.ColorJitter(brightness=0.2, hue=10),
    ],
    fill="constant",
    fill_value=114,
    box_format="xywh",
    min_visibility=0.3,
)
augment = ab.build(spec, arguments.backend, seed=0)

rng = np.random.default_rng(0)
images, boxes, labels = zip(*(scene(rng) for _ in range(8)), strict=True)
batch = augment({"images": images, "boxes": boxes, "box_labels": labels})

for image, its_boxes, its_labels in zip(batch["images"], batch["boxes"], batch["box_labels"], strict=True):
    print(f"{image.shape}: classes {its_labels.tolist()}")
    for box in its_boxes.round().astype(int).tolist():
        cv2.rectangle(image, box, (0, 0, 0), 2)
Image.fromarray(np.hstack(batch["images"])).save(arguments.output)

"""Moves masks, boxes, keypoints and labels with the pixels, on arrays and on tensors alike."""

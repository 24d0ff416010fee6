"""A sample's masks, boxes, keypoints and labels, and how they follow its pixels."""

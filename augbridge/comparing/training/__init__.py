"""Trains one model under several augmentations, to see whether they help."""

"""Flows: batches of augmented images from arrays, folders and tables."""

"""Albumentations 2.0."""

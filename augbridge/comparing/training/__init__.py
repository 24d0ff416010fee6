"""Trains one model under several augmentations, to see whether they help.

An *arm* is a spec on a backend, and a *run* is one arm trained with one seed.
"""

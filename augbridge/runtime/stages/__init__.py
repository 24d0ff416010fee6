"""The kinds of stage that run on NumPy arrays."""

"""The loops that touch pixels. `tile.py` says what each is given, and `steps.py` which primitive uses it."""

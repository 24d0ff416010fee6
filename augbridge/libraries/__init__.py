"""The four libraries: specs exported to them, pipelines imported from them, and their steps run in a spec.

`library.py` has the contract. A library's folder has its `Library` in `__init__.py`, its rules (if many, in a
file for each family of ops), and a `host`, `reader` and `traps` that fill in those modules here.
"""

from augbridge.libraries.albumentations import ALBUMENTATIONS
from augbridge.libraries.idg import IDG
from augbridge.libraries.keras import KERAS
from augbridge.libraries.keras_cv import KERAS_CV
from augbridge.libraries.library import register

register(IDG, KERAS, KERAS_CV, ALBUMENTATIONS)

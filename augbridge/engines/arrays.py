from augbridge.core.arrays import NUMPY as ARRAYS  # noqa
from augbridge.core.arrays import Namespace as ArrayNamespace  # noqa

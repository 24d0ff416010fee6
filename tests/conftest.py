import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import pytest
from hypothesis import settings

from augbridge.backends import BACKENDS
from augbridge.libraries.library import LIBRARIES

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

# An environment without some library names the backends that it has. None is ever skipped silently.
TESTED = os.environ.get("AUGBRIDGE_TEST_BACKENDS", ",".join(BACKENDS)).split(",")


@pytest.fixture(params=TESTED)
def backend(request):
    return request.param


@pytest.fixture(params=[name for name in TESTED if name in LIBRARIES])
def library(request):
    return request.param

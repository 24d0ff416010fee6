import os
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import pytest
from hypothesis import settings

from augbridge import Augmenter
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


@pytest.fixture
def late_first_batch(monkeypatch):
    """Holds back the thread that has an adapter's first batch, so that later batches overtake it."""
    run = Augmenter.run

    def late(self, schema, values, index, *arguments):
        time.sleep(0.3 if index[0] == 0 else 0)
        return run(self, schema, values, index, *arguments)

    monkeypatch.setattr(Augmenter, "run", late)

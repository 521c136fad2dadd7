import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import fitwright as fw
from cases import customers

# No test fetches a checkpoint, or finds one that was fetched before.
_EMPTY = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=_EMPTY.name)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def classifier():
    return fw.fit(customers("binary"), "y", method=["logistic", "gradient-boosting"])


@pytest.fixture(scope="session")
def regressor():
    return fw.fit(customers("amount"), "y", method=["ridge", "gradient-boosting"])


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path

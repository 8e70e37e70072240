import os

import pytest
from hypothesis import HealthCheck, settings

from backstory import Backstory

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _away_from_the_real_store(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("BACKSTORY_") and "_TEST_" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BACKSTORY_DB", str(tmp_path / "default.db"))


@pytest.fixture
def path(tmp_path):
    """For a SQLite store, in a folder of its own."""
    return tmp_path / "store" / "memory.db"


@pytest.fixture
def location(path):
    """Where a new store can be opened."""
    return str(path)


@pytest.fixture
def store(location):
    with Backstory(location, background=False) as opened:
        yield opened


@pytest.fixture
def memory(store):
    return store.user("mira")

import gc
import itertools
import os
import ssl
from functools import cache, lru_cache

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

from backstory import Backstory
from backstory.embeddings import models
from tests.databases import POSTGRES, Schemas
from tests.disk import Sealed
from tests.upstream.fixtures import upstream  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through every SDK and framework that the tests import.


@pytest.fixture(scope="session", autouse=True)
def _models_read_once():
    """Reading a model's files takes longer than most tests do, and each store would read them again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "_tokenizer", cache(models._tokenizer))
        patch.setattr(models, "_encoder", _shared(models._encoder))
        yield


def _shared(load):
    """Loads each encoder once, and runs it once on the sentences that test after test stores."""

    @cache
    def loaded(files):
        run = load(files)
        remembered = lru_cache(2000)(lambda ids: run(np.array(ids, np.int64)))
        return lambda ids: remembered(tuple(ids.tolist())).copy() if len(ids) <= 64 else run(ids)

    return loaded


@pytest.fixture(scope="session", autouse=True)
def _certificates_read_once():
    """Each new HTTP client would parse the system's whole bundle again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl, "create_default_context", cache(ssl.create_default_context))
        yield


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
def sealed(monkeypatch):
    return Sealed(monkeypatch)


@pytest.fixture(scope="session")
def schemas():
    if not POSTGRES:
        pytest.skip("BACKSTORY_TEST_POSTGRES names no PostgreSQL server; `.ci/postgres pytest` starts one")
    with Schemas(POSTGRES) as opened:
        yield opened


@pytest.fixture
def new_postgres(schemas):
    """Each call returns the URL of another empty PostgreSQL store."""
    yield schemas.take
    schemas.take_back()


@pytest.fixture(scope="session")
def cluster(schemas):
    """A PostgreSQL server that the tests may stop, and whose files they may read."""
    from benchmarks import faults_cluster

    if not faults_cluster.INITDB:
        pytest.skip("PostgreSQL's server programs are not installed here")
    with faults_cluster.throwaway(fsync="off", autovacuum="off") as started:
        yield started


def pytest_generate_tests(metafunc):
    if "database_kind" in metafunc.fixturenames:
        once = metafunc.definition.get_closest_marker("sqlite_only")
        metafunc.parametrize("database_kind", ["sqlite"] if once else ["sqlite", "postgres"])


@pytest.fixture
def new_location(request, database_kind, path):
    """Each call returns another place for a new store. The test runs once for each kind of database."""
    if database_kind == "postgres":
        return request.getfixturevalue("new_postgres")
    others = (path.parent.with_name(f"store-{number}") / path.name for number in itertools.count(2))
    paths = itertools.chain([path], others)
    return lambda: str(next(paths))


@pytest.fixture
def location(new_location):
    """Where a new store can be opened. On SQLite, that is `path`."""
    return new_location()


@pytest.fixture
def store(location):
    with Backstory(location, background=False) as opened:
        yield opened


@pytest.fixture
def memory(store):
    return store.user("mira")

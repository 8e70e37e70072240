"""A few rounds of each run of `benchmarks/faults.py`."""

import pytest

from benchmarks import faults
from benchmarks.faults_ledger import Ledger, batch, open_store, owner

pytestmark = pytest.mark.filterwarnings("ignore:open_binary")


def wrong(report):
    assert report["acknowledged messages"]
    return {what: count for what, count in report["wrong"].items() if count}


def test_killed_writers_and_workers_lose_nothing_and_leave_nothing_half_done(location):
    report = faults.kills(location, rounds=3)
    assert report["mid-write"]
    assert wrong(report) == {}


def test_an_open_store_reports_a_crash_or_restart_and_then_carries_on(cluster):
    report = faults.restarts(cluster, f"{cluster.url}?schema=restarts", rounds=2)
    assert report["refused while down"] == 2
    assert wrong(report) == {}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_full_disk_gives_an_error_and_then_recovery(kind, request):
    if kind == "postgres":
        request.getfixturevalue("cluster")  # Skips where none can be started.
    try:
        report = faults.full_disk(kind, rounds=2)
    except PermissionError as error:
        pytest.skip(str(error))
    assert report["errors"] == 2
    assert any("disk is full" in message for message in report["messages"])
    assert wrong(report) == {}


def test_the_audit_notices_a_lost_write_and_half_of_one(path):
    ledger = Ledger(begun={"lost", "halved"}, acknowledged={"lost"})
    with open_store(str(path)) as store:
        assert len(batch("halved")) > 1
        owner(store, "halved").add(batch("halved")[:1], conversation="halved")
        found = ledger.audit(store)
    assert (found["lost"], found["half written"], found["notes missing"]) == (1, 1, 1)

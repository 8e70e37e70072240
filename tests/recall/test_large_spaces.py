"""What only a very large space does, with the sizes turned down."""

import pytest

from backstory import Backstory
from backstory.recall.facts import withheld
from backstory.recall.index import coverage, extents, jobs, tables
from backstory.store import segments
from tests.recall.conftest import FILLER, stored

SAID = [f"I keep {n} {animal}. {FILLER[n]}" for animal in ("otters", "bees", "goats") for n in range(8)]
QUERIES = ["Which animals do I have?", "honey", "Who is mending a wall?"]
PAGES = "vectors pages", "statements pages"
REQUEST = "forget what i told you about the hotel"


@pytest.fixture(autouse=True)
def _small_sizes(monkeypatch):
    monkeypatch.setattr(jobs, "_SEQS_PER_STEP", 3)
    monkeypatch.setattr(extents, "MOST_SEQS", 12)
    monkeypatch.setattr(tables, "MOST_SEQS", 12)
    monkeypatch.setattr(tables, "_PAGED_FROM", 20)
    monkeypatch.setattr(coverage, "_STORED_FROM", 0)


def fill(store, user="mira"):
    added = store.user(user).add([*SAID, " ".join(FILLER * 3), *FILLER], conversation="c", at="2024-01-01")
    store.catch_up()
    return added


def results(location, user="mira"):
    """As a new process finds them."""
    with Backstory(location, background=False) as store:
        found = [store.user(user).search(query, now="2024-01-02") for query in QUERIES]
        return [(hit.text, hit.score) for hits in found for hit in hits], store.user(user).profile().text


def owners(memory, kind):
    return {seq for data in stored(memory, kind) for seq in tables._decode(data).seqs.tolist()}


def test_paged_vectors_give_the_same_results(store, location, memory, monkeypatch):
    fill(store)
    monkeypatch.setattr(tables, "_PAGED_FROM", 1_000)
    fill(store, "whole")
    assert all(len(stored(memory, kind)) > 1 and not stored(store.user("whole"), kind) for kind in PAGES)
    assert results(location) == results(location, "whole")


@pytest.mark.sqlite_only
def test_a_view_that_held_the_vectors_carries_on_once_they_are_paged(store, location, memory):
    memory.add(FILLER, conversation="first", at="2024-01-01")
    store.catch_up()
    memory.search("kettle")
    fill(store)
    found = [memory.search(query, now="2024-01-02") for query in QUERIES]
    assert [(hit.text, hit.score) for hits in found for hit in hits] == results(location)[0]


def test_forgetting_reaches_outlines_and_pages(store, location, memory):
    added, kinds = fill(store), (tables.VECTORS, tables.STATEMENTS, *PAGES)
    before = [owners(memory, kind) for kind in kinds]
    memory.forget(added[2].id)
    [gone] = {frozenset(had - owners(memory, kind)) for had, kind in zip(before, kinds, strict=True)}
    assert len(gone) == 1
    assert SAID[2] not in dict(results(location)[0])


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["vectors", *PAGES])
def test_a_damaged_outline_or_page_is_made_again(store, location, memory, kind):
    fill(store)
    expected = results(location)
    with memory._space.write() as tx:
        second = segments.extents(tx, kind)[1]
        tx.db.run("UPDATE segments SET checksum = 0 WHERE kind = ? AND first_seq = ?", kind, second.first)
    assert memory.search("otters")
    store.catch_up()
    assert None not in stored(memory, kind)
    assert results(location) == expected


@pytest.mark.sqlite_only
def test_a_job_that_meets_a_damaged_page_makes_it_again(store, location, memory):
    fill(store)
    with memory._space.write() as tx:
        tx.db.run("UPDATE segments SET checksum = 0 WHERE kind = 'vectors pages'")
    fill(store)
    store.catch_up()
    assert None not in stored(memory, "vectors pages")
    with memory._space.read() as tx:
        assert segments.extents(tx, tables.VECTORS)[-1].last == tx.last_seq


@pytest.fixture
def searches(monkeypatch):
    """One item for each time that a request to forget is worked out."""
    calls, covered = [], withheld.covered
    monkeypatch.setattr(withheld, "covered", lambda *given: calls.append(given[1]) or covered(*given))
    return calls


def hotels(location):
    with Backstory(location, background=False, embeddings=None) as store:
        return [hit.text for hit in store.user("mira").search("hotel") if "hotel" in hit.text]


def test_what_a_request_covers_is_worked_out_again_only_if_it_may_have_changed(location, searches):
    with Backstory(location, background=False, embeddings=None) as store:
        memory = store.user("mira")
        first, *_ = memory.add(["I booked the Aurora hotel.", *FILLER], conversation="trip", at="2024-02-01")
        memory.add(REQUEST, conversation="later", at="2024-03-01")
        store.catch_up()
        assert (hotels(location), hotels(location), len(searches)) == ([], [], 1)

        memory.add("I like the Borealis hotel.", conversation="since", at="2024-04-01")
        assert (hotels(location), len(searches)) == (["I like the Borealis hotel."], 1)
        memory.add([{"role": "assistant", "content": "The hotel is forgotten."}], conversation="later")
        assert (hotels(location), len(searches)) == (["I like the Borealis hotel."], 2)
        memory.add("My hotel has a pool.", conversation="imported", at="2024-01-01")
        assert (hotels(location), len(searches)) == (["I like the Borealis hotel."], 3)

        memory.forget(first.id)
        assert not stored(memory, coverage.KIND)
        assert hotels(location) == ["I like the Borealis hotel."]

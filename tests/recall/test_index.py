import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory import Backstory, arrays
from backstory.recall.index import segment, storage, tables
from backstory.recall.rank import network
from backstory.store import segments, sources
from backstory.text import passages
from tests.recall.conftest import stored

WORDS = (
    "otter barge lantern quarry violin meadow copper harbour thistle walnut I my the went yesterday".split()
)
QUERIES = ["otter by the harbour", "Where did I go yesterday?", "copper violin", "walnut"]


def chatter(count):
    chance = random.Random(count)
    return [" ".join(chance.choices(WORDS, k=chance.choice([3, 8, 8, 8, 150]))) for _ in range(count)]


def results(memory):
    found = [memory.search(query, now="2024-01-02") for query in QUERIES]
    return [(hit.text, pytest.approx(hit.score, abs=1e-3)) for hits in found for hit in hits]


def test_results_do_not_depend_on_how_the_index_grew(location):
    texts = chatter(700)
    with Backstory(location, background=False, embeddings=None) as store:
        at_once, bit_by_bit = store.user("a"), store.user("b")
        at_once.add(texts, conversation="c", at="2024-01-01")
        for start in range(0, len(texts), 7):
            bit_by_bit.add(texts[start : start + 7], conversation="c", at="2024-01-01")
            if start % 91 < 14:
                bit_by_bit.search("otter")
        store.catch_up()
        expected = results(at_once)
        assert results(bit_by_bit) == expected
        assert len(stored(bit_by_bit, storage.WORDS)) < 8
    with Backstory(location, background=False, embeddings=None) as store:
        assert results(store.user("b")) == expected


def test_forgetting_leaves_no_word_or_vector_and_reaches_another_process(store, location, memory):
    texts = [f"An otter, number {n}." for n in range(70)]
    added = memory.add([*texts[:35], "The codeword is quillwort.", *texts[35:]], conversation="c")
    store.catch_up()
    vectors = sum(map(len, stored(memory, tables.VECTORS)))
    assert b"quillwort" in b"".join(stored(memory, storage.WORDS))
    with Backstory(location, background=False) as other:
        assert other.user("mira").search("quillwort")[0].source == added[35].id
        memory.forget(added[35].id)
        assert "quillwort" not in other.user("mira").recall("codeword quillwort").text
        assert other.user("mira").search("otter number 69")[0].text == texts[69]
    assert b"quillwort" not in b"".join(stored(memory, storage.WORDS))
    assert sum(map(len, stored(memory, tables.VECTORS))) == vectors - (384 + 8)


def test_an_erased_user_starts_empty_under_the_same_name(store, location, memory):
    memory.add("The codeword is quillwort.", conversation="c")
    assert memory.search("quillwort")
    with Backstory(location, background=False) as other:
        other.erase("mira")
        other.user("mira").add("A barge went by.", conversation="c")
    assert memory.search("quillwort") == []
    assert memory.search("barge")


def test_forgetting_leaves_the_segment_that_the_other_sources_would_make(memory):
    said = [
        {"role": "user", "name": name, "content": f"{name} met the {animal} yesterday. " * times}
        for name, animal, times in (("Ada", "walrus", 40), ("Ben", "otter", 1), ("Cleo", "heron", 40))
    ]
    first, *_ = memory.add(said * 200, conversation="c")
    memory.forget(*(message.id for message in memory.containing(first.text)))
    with memory._space.read() as tx:
        extents = segments.extents(tx, storage.WORDS)
        rebuilt = [segment.build(sources.scan(tx, e.first, e.last)).encode() for e in extents]
    assert rebuilt and stored(memory, storage.WORDS) == rebuilt


def test_segments_of_an_older_recipe_are_searched_and_then_rebuilt(location, monkeypatch):
    with Backstory(location, background=False, embeddings=None) as store:
        store.user("a").add(chatter(100), conversation="c", at="2024-01-01")
        expected = results(store.user("a"))
    monkeypatch.setattr(storage, "RECIPE", "a later one")
    with Backstory(location, background=False, embeddings=None) as store:
        assert results(store.user("a")) == expected
        assert [backlog.kind for backlog in store.status().jobs] == ["index", "statements"]
        assert store.catch_up() == ()
        with store.user("a")._space.read() as tx:
            assert storage.outdated_words(tx) == []


def test_segments_that_were_dropped_are_stored_again_without_waiting_for_a_write(location):
    with Backstory(location, background=False, embeddings=None) as store:
        memory = store.user("a")
        memory.add(chatter(200), conversation="c", at="2024-01-01")
        before = stored(memory, storage.WORDS)
        with memory._space.write() as tx:
            segments.clear_from(tx, 1)
        store.catch_up()
        assert stored(memory, storage.WORDS) == before != []


def test_idle_users_are_evicted_and_come_back(location):
    with Backstory(location, background=False, embeddings=None, cache_bytes=100_000) as store:
        for n in [*range(30), 0]:
            store.user(f"u{n}").add(f"My number is {n}.", conversation="c")
            assert store.user(f"u{n}").search("number")[0].text == f"My number is {n}."
        assert len(store._wiring.engine._cache._slots) <= 5


def test_each_thread_finds_what_it_just_wrote(location):
    def work(thread):
        for n in range(15):
            memory.add(f"marker{thread}x{n} was here", conversation=f"c{thread}")
            assert memory.search(f"marker{thread}x{n}")[0].text.startswith(f"marker{thread}x{n} ")

    with Backstory(location) as store, ThreadPoolExecutor(4) as pool:
        memory = store.user("mira")
        list(pool.map(work, range(4)))


@given(st.text("ab .\n。", max_size=30), st.integers(0, 300))
def test_passages_cover_a_text_exactly(piece, times):
    text = piece * times
    spans = passages.spans(text)
    assert "".join(text[start:end] for start, end in spans) == text
    assert all(end - start <= passages.WHOLE for start, end in spans)


@given(st.lists(st.integers(-1, 6), max_size=300), st.integers(1, 20))
def test_the_largest_values_are_found_with_ties_to_the_later(values, count):
    expected = sorted((value, position) for position, value in enumerate(values) if value > 0)[-count:]
    assert arrays.largest(np.array(values), count).tolist() == sorted(position for _, position in expected)


def test_the_shipped_weights_name_the_signals_that_are_measured(memory, monkeypatch):
    from backstory.recall.rank import relevance, signals

    seen = []
    for module in (signals, relevance):
        monkeypatch.setattr(
            module, "measure", lambda *a, real=module.measure: seen.append(real(*a)) or seen[-1]
        )
    memory.add("An otter.", conversation="c")
    memory.search("otter")
    assert [names for names, _ in seen] == [network.shipped().ranker.names, network.shipped().gate.names]


def test_a_huge_text_of_ideographs_has_a_bounded_vocabulary_and_is_found_by_its_end(monkeypatch):
    monkeypatch.setattr(segment, "_PAIRED_CHARACTERS", 1_000)
    text = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x4E00 + 2_000), k=20_000)))
    with Backstory(":memory:", background=False, embeddings=None) as store:
        memory = store.user("mira")
        memory.add(text, conversation="c")
        assert text[-50:-44] in memory.search(text[-50:-44])[0].text
        assert len(segment.Segment.decode(*stored(memory, storage.WORDS))[0].words) < 4_000


def test_a_note_leads_to_the_last_of_hundreds_of_versions(memory):
    memory.remember("My flat is in Quillwort Lane.", key="home")
    for number in range(220):
        memory.remember(f"Number {number} now.", key="home")
    assert memory.search("Quillwort")[0].text == "Number 219 now."

"""A view holds the same however it came by it: source by source, from segments, or from stored lexicons."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory import Backstory
from backstory.classifier import voices
from backstory.classifier.voices import Voice
from backstory.recall.index import lexicon, segment, shapes
from backstory.recall.index.numbering import NONE, Numbering
from backstory.recall.index.ownership import Ownership
from backstory.recall.index.segment import Segment
from backstory.recall.index.word_index import Index
from backstory.store import dismissals, sources
from backstory.text import terms

TEXTS = [
    "I went to Porto last Friday, and I'm going again on 3 May.",
    "Where did the otters go?",
    "Dogs! A dog was doing what dogs do.",
    "The nightly backup of server 17 finished without errors.",
    "The nightly backup of server 204 finished without errors.",
    "我喜欢水獭。",
    "...",
    "The heron stood by the weir yesterday. " * 30,
]
COLUMNS = (
    "seq group at day speaker digest passages origin kind asks work first_passage length novel cues shape"
)
COLUMNS += " visible previous following start end size mention_source mention_first mention_last"


@pytest.fixture(scope="module")
def said():
    chance = random.Random(0)
    with Backstory(":memory:", background=False, embeddings=None, spoken_rules=False) as store:
        memory = store.user("mira")
        for n in range(30):
            role, name = chance.choice([("user", "Ann Lee"), ("user", "Bob"), ("assistant", "Helper")])
            chat = [{"role": role, "name": name, "content": text} for text in chance.choices(TEXTS, k=5)]
            memory.add(chat, conversation=f"c{n % 3}", at="2024-01-01")
        memory.remember("Odile likes figs.")
        memory.add_document("# Care\n\nOtters eat fish.", name="care")
        with memory._space.read() as tx:
            return sources.scan(tx, 1, tx.last_seq)


def stored(some):
    words = segment.build(some)
    decoded, more = Segment.decode(words.encode(lexicon.of(words)))
    return decoded, lexicon.decode(more)


def contents(index):
    every, passages = np.arange(len(index.terms)), np.arange(len(index["size"]))
    return {name: index[name].tolist() for name in COLUMNS.split()} | {
        "postings": sorted(zip(*(part.tolist() for part in index.postings.find(every)), strict=True)),
        "scanned": sorted(zip(*(part.tolist() for part in index.scan(every).find(every)), strict=True)),
        "frequencies": index.postings.frequencies(every).tolist(),
        "repeats": index.shapes.repeats(every).tolist(),
        "terms": [
            part.tolist() for common in (False, True) for part in index.terms_in(passages, common=common)
        ],
        "spellings": index.terms.spellings,
        "named": index.named,
    }


@pytest.mark.parametrize("seed", range(4))
def test_an_index_is_the_same_however_it_was_filled(said, seed):
    whole, mixed, chance, rest = Index(), Index(), random.Random(seed), said
    whole.extend([(segment.build(said), None)], said[-1].seq)
    while rest:
        size = chance.choice([2, 9, 40])
        some, rest = rest[:size], rest[size:]
        if chance.random() < 0.5:
            for source in some:
                mixed.add(source)
        else:
            mixed.extend([stored(some[:1]), stored([]), (segment.build(some[1:]), None)], some[-1].seq)
    assert contents(mixed) == contents(whole)


@pytest.mark.parametrize("gone", [slice(0, 40), slice(0, None, 2), slice(None)])
def test_forgetting_leaves_the_lexicon_that_the_other_sources_would_make(said, gone):
    whole, known = stored(said)
    rest = segment.without(whole, [source.seq for source in said[gone]])
    rebuilt = segment.build([source for source in said if source not in said[gone]])
    assert rest.encode(lexicon.of_part(rest, whole, known)) == rebuilt.encode(lexicon.of(rebuilt))


def test_a_routine_message_counts_once_towards_its_words(said):
    index = Index()
    for source in said:
        index.add(source)
    backups = sum("backup" in source.text for source in said)
    wanted = np.array([index.terms[terms.stem(word)] for word in ("backup", "figs", "unsaid")])
    assert backups >= shapes.ROUTINE
    assert index.postings.frequencies(wanted).tolist() == [backups, 1, 0]
    assert index.shapes.repeats(wanted).tolist() == [backups - 1, 0, 0]


def test_a_segment_may_have_more_words_than_two_bytes_can_number(said):
    index, many = Index(), said[1]._replace(text=" ".join(map(str, range(70_000))))
    index.add(said[0])
    index.extend([stored([many])], many.seq)
    assert index.holders("69999") == [many.seq]
    assert index.terms_in(np.array([len(index["size"]) - 1]))[0][-1] == index.terms["69999"]


@given(st.lists(st.lists(st.integers(-5, 20), max_size=8), max_size=8))
def test_keys_are_numbered_in_the_order_that_they_are_met(batches):
    numbering, expected = Numbering(), {}
    for keys in batches:
        wanted = [expected.setdefault(key, len(expected)) for key in keys]
        found = map(numbering.add, keys) if len(keys) % 2 else numbering.extend(np.array(keys, np.int64))[0]
        assert list(found) == wanted
    assert [numbering.get(key) for key in range(-6, 22)] == [expected.get(key, NONE) for key in range(-6, 22)]


@pytest.mark.parametrize(
    ("opens", "leaves", "paused", "playing"),
    [
        ([], [3], [], []),
        ([0], [], [], range(120)),
        ([2, 100], [], [], range(2, 220)),
        ([2, 9], [5, 9], [12], [2, 3, 4, 9, 10, 11]),
        ([2], [], [2, 4], [2, 3]),
    ],
)
def test_how_long_a_role_play_lasts(opens, leaves, paused, playing):
    opens, leaves, paused = (np.isin(np.arange(300), some) for some in (opens, leaves, paused))
    found = voices.in_play(10**15 + np.cumsum(paused * 10**11), opens, leaves)
    assert np.flatnonzero(found).tolist() == list(playing)


@pytest.mark.sqlite_only
def test_ownership_kept_up_turn_by_turn_is_that_of_the_whole(store, memory):
    lines = [
        "Let's play a game: you are a dragon and I am a knight.",
        "I live in a castle by the sea.",
        "I live in a castle by the sea.",
        "Suppose I won the lottery. I own three yachts.",
        "OK, stop the role-play, back to real life.",
    ]
    chance, met = random.Random(0), set()
    for turn in range(60):
        role, name = chance.choice(
            [("user", "Ann"), ("user", "Ann"), ("user", "Bob"), ("assistant", "Helper")]
        )
        message = {"role": role, "name": name, "content": chance.choice(lines)}
        memory.add([message], conversation=chance.choice("ab"))
        if turn % 20 == 19:
            store.catch_up()
        with store._wiring.engine.finder.view(memory._space) as view, memory._space.read() as tx:
            whole = Ownership()
            whole.update(view.index, view.statements, dismissals.every(tx), 0)
            assert view.ownership.voices.tolist() == whole.voices.tolist()
            assert view.ownership.own.tolist() == whole.own.tolist()
            met |= {*whole.voices.tolist()}
    assert met >= {Voice.OWN, Voice.HYPOTHESIS, Voice.FICTION}

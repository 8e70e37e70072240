"""Turns histories into what the ranker and the gate are fitted on: signals, with labels.

Each question is seen in the states that a real space passes through: with sentence vectors, with some or none,
with no model at all, with notes among the messages, and when the space holds only a few messages.
"""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from backstory.arrays import Array
from backstory.embeddings.models import LocalModel
from backstory.recall import intent
from backstory.recall.index import jobs, segment, statements
from backstory.recall.index.tables import Part
from backstory.recall.index.vectors import SentenceVectors
from backstory.recall.index.view import View
from backstory.recall.intent import Exchange
from backstory.recall.rank import question, ranker, relevance, signals
from backstory.recall.rank.candidates import Candidates
from backstory.store.spaces import Source
from backstory.text import cues
from backstory.text.cues import Cue
from benchmarks import everyday
from benchmarks.datasets import History, Place, Question
from benchmarks.everyday import FOLDS, REQUESTS
from benchmarks.written import Article, Life


class Example(NamedTuple):
    dataset: str
    fold: int
    names: list[str]
    signals: Array
    labels: Array
    weight: float = 1


class Space:
    """A history in an index, with no store around it."""

    def __init__(
        self, sources: Sequence[tuple[Place, Source]], model: LocalModel, embedded: float = 1
    ) -> None:
        self.places = [place for place, _ in sources]
        self._model = model
        self._view = View()
        self._view.index.extend([(segment.build([source for _, source in sources]), None)], 1)
        done = [source for _, source in sources[: round(embedded * len(sources))] if jobs.embeds(source)]
        if texts := [(source.seq, text) for source in done for text in jobs.texts(source, model)]:
            vectors = model.sentences([text for _, text in texts])
            self._view.sentences = SentenceVectors(vectors.shape[1])
            self._view.sentences.extend(self._view.index, Part(np.array([seq for seq, _ in texts]), vectors))

        view, said = self._view, [source for _, source in sources]
        found = statements.find(said, model if embedded else None, None if embedded == 1 else 64)
        view.statements.add_stored(view.index, len(said), found)
        view.ownership.update(view.index, view.statements, (), -1)
        view.withhold({})

    def candidates(self, text: str, now: datetime, state: str) -> Candidates | None:
        view, model, vector = self._view, self._model, None
        if state == "sentences":
            vector = model.query(question.in_first_person(text, view.index)), model.baseline
        asked = question.Question(text, now, view, None if state == "no model" else model, vector)
        return ranker.observe(asked, view, view.index["visible"], view.index["visible"], 0)


def of_history(
    history: History, fold: int, model: LocalModel, borrowed: Sequence[str]
) -> tuple[list[Example], list[Example]]:
    """Examples for the ranker, and for the gate. `borrowed` are requests from other people's histories."""
    chance = random.Random(history.name)
    sources = list(_sources(history))
    whole = Space(sources, model)
    mixed = Space([_as_note(item) if chance.random() < 0.2 else item for item in sources], model, 0.7)
    ranks, gates = [], []

    def for_gate(candidates: Candidates | None, label: int, weight: float = 1) -> None:
        if candidates:
            gates.append(
                Example(history.dataset, fold, *relevance.measure(candidates), np.array(label), weight)
            )

    asked = [item for item in history.questions if item.evidence]
    for item in asked:
        others = chance.sample(sources, min(len(sources), chance.choice([1, 3, 10, 30])))
        small = Space([pair for pair in sources if pair[0] in item.evidence or pair in others], model)
        anyhow = chance.choice(_STATES)
        for space, state, weight in (
            (whole, "sentences", 1.0),
            (whole, "words", 0.8),
            (whole, "no model", 0.2),
            (mixed, chance.choice(_STATES[:2]), 0.5),
            (small, anyhow, 0.2),
        ):
            if candidates := space.candidates(item.text, item.now, state):
                ranks += _ranked(history, fold, item, space, candidates, weight)
                for_gate(candidates, 1)
        # A request is held out with the histories of its fold, so the gate is never tested on one that it saw.
        for space in (whole, small):
            for_gate(space.candidates(chance.choice(unrelated(fold)), item.now, chance.choice(_STATES)), 0)
        # A history that spans hundreds of subjects does bear on most requests.
        for space in (whole, small) if history.dataset in _ON_ONE_LIFE else (small,):
            for_gate(space.candidates(chance.choice(borrowed), item.now, chance.choice(_STATES)), 0, 0.7)
    if asked and history.dataset not in ("PrefEval", "MemDaily"):
        for item in _lookups(sources, asked[0].now, chance, 2 + len(asked) // 8):
            if candidates := whole.candidates(item.text, item.now, chance.choice(_STATES)):
                ranks += _ranked(History("lookups", "", [], []), fold, item, whole, candidates, 1)
                if len(item.text.split()) > 2:
                    for_gate(candidates, 1, 0.5)
    return ranks, gates


def as_history(dataset: str, life: Life, filler: Sequence[list[dict[str, str]]] = ()) -> History:
    """A request's evidence is the first message that has each phrase that it needs."""
    chats = life.mixed_with(filler)
    texts = {(c, n): m["content"] for c, chat in enumerate(chats) for n, m in enumerate(chat.messages)}
    questions = []
    for request in life.requests:
        *before, message = (m["content"] for m in request.messages)
        query = intent.search_text(message, list(map(Exchange, before[::2], before[1::2])), None)
        places = {
            next((place for place, text in texts.items() if phrase in text), None)
            for phrases in request.needs
            for phrase in phrases
        }
        questions.append(Question(query or message, life.now, request.kind, frozenset(places - {None})))
    return History(dataset, life.name, chats, questions)


def of_articles(articles: Sequence[Article], model: LocalModel) -> tuple[list[Example], list[Example]]:
    """A knowledge base, with its customers' questions and with requests that it does not answer."""
    at, ranks, gates = datetime(2025, 1, 1, tzinfo=UTC), [], []
    sources = [
        ((n, 0), Source(2 * n + 2, "", "document", "document", None, 2 * n + 1, None, at, False, body, title))
        for n, (title, body, _) in enumerate(articles)
    ]
    space, chance, history = Space(sources, model), random.Random(0), History("articles", "", [], [])
    for n, article in enumerate(articles):
        for text in article.questions:
            item, fold = Question(text, at + timedelta(days=30), "", frozenset({(n, 0)})), n % FOLDS
            for state in ("sentences", chance.choice(_STATES)):
                for query, label in ((text, 1), (chance.choice(unrelated(fold)), 0)):
                    if candidates := space.candidates(query, item.now, state):
                        gates.append(
                            Example("articles", fold, *relevance.measure(candidates), np.array(label))
                        )
                        ranks += _ranked(history, fold, item, space, candidates, 1) if label else ()
    return ranks, gates


def _lookups(
    sources: list[tuple[Place, Source]], now: datetime, chance: random.Random, count: int
) -> Iterator[Question]:
    """People also search for words that they remember, which no set does: what has them all should be first."""
    for _, source in chance.sample(sources, count):
        said = re.findall(r"[a-z0-9]+", source.text[:600].lower())
        if not (
            rare := sorted(
                {word for word in said if not cues.of(word) & Cue.COMMON}, key=lambda w: (-len(w), w)
            )[:8]
        ):
            continue
        start = chance.randrange(len(said))
        words = (
            chance.sample(rare, min(len(rare), chance.randint(1, 3)))
            if chance.random() < 0.7
            else said[start : start + 8]
        )
        forms = ["{}", "{}", *_RECOLLECTIONS[source.origin]] if not source.speaker else ["{}"]
        form = chance.choice(forms)
        holders = {
            place
            for place, other in sources
            if (form == "{}" or other.origin == source.origin)
            and all(word in other.text.lower() for word in words)
            and set(words) <= set(re.findall(r"[a-z0-9]+", other.text.lower()))
        }
        if 0 < len(holders) <= 4:
            yield Question(form.format(" ".join(words)), now, "", frozenset(holders))


def of_series(model: LocalModel) -> Iterator[Example]:
    """Messages that differ only in a number or a name, wherever in a conversation the right one stands."""
    start = datetime(2025, 1, 1, tzinfo=UTC)
    for position, (statement, query) in enumerate(REQUESTS["series"] * 8):
        chance = random.Random(position)
        keys = chance.sample(range(1, 200), chance.choice([3, 10, 60]))
        things = [chance.choice(REQUESTS["things"]) for _ in keys]
        length = chance.choice([1, 5, 100])
        sources = [
            ((0, n), Source(100 + n, "", "message", "user", None, 1 + n // length, "", start, True, text))
            for n, text in enumerate(map(statement.format, keys, things))
        ]
        space = Space([_as_note(item) if chance.random() < 0.1 else item for item in sources], model)
        for state in _STATES:
            n = chance.randrange(len(keys))
            item = Question(query.format(keys[n]), start + timedelta(days=40), "", frozenset({(0, n)}))
            if candidates := space.candidates(item.text, item.now, state):
                fold = position % len(REQUESTS["series"]) % FOLDS
                yield from _ranked(History("series", "", [], []), fold, item, space, candidates, 1)


def of_written_facts(model: LocalModel) -> tuple[list[Example], list[Example]]:
    """A request that one of a few short facts bears on, and requests that none of them does."""
    ranks, gates = [], []
    for case in everyday.cases():
        chance = random.Random(case.request)
        for state in _STATES * 3:
            size, again = chance.choice([0, 2, 6, 20, 50]), chance.random() < 0.25
            history = everyday.history(case, chance, size=size, asked_before=again)
            sources = [_as_note(item) if chance.random() < 0.15 else item for item in _sources(history)]
            space, [item] = Space(sources, model), history.questions
            for query, label in ((item.text, 1), (chance.choice(case.unrelated), 0)):
                candidates = (
                    None if relevance.is_courtesy(query) else space.candidates(query, item.now, state)
                )
                if (
                    candidates is None
                    or candidates.asks.all()
                    or (label and not _has_a_clue(space, candidates, item))
                ):
                    continue
                measured = relevance.measure(candidates, ~candidates.asks)
                gates.append(Example("written", case.fold, *measured, np.array(label)))
                if label:
                    ranks += _ranked(history, case.fold, item, space, candidates, 1)
    return ranks, gates


def _has_a_clue(space: Space, candidates: Candidates, item: Question) -> bool:
    """A link that no signal shows, such as a drug's to a headache, would only teach the networks to guess."""
    evidence = [space.places[row] in item.evidence for row in candidates.pool.rows]
    return bool((relevance.related(candidates, *signals.measure(candidates)) & evidence).any())


def unrelated(fold: int) -> list[str]:
    """The written requests of one fold that the gate has to judge."""
    return [text for text in everyday.unrelated(fold) if not relevance.is_courtesy(text)]


_ON_ONE_LIFE = ("LoCoMo", "BEAM 100K", "BEAM 500K", "BEAM 1M", "friends", "projects")
_RECOLLECTIONS = {
    "user": ["What did I say about {}?", "What was it I told you about {}?"],
    "assistant": ["What did you say about {}?", "Which {} did you suggest?"],
}
_STATES = ("sentences", "words", "no model")


def _ranked(
    history: History, fold: int, item: Question, space: Space, candidates: Candidates, weight: float
) -> Iterator[Example]:
    names, values = signals.measure(candidates)
    values = np.pad(values, ((0, ranker.POOL - len(values)), (0, 0)))
    places = [space.places[row] for row in candidates.pool.rows]
    labels = np.full(ranker.POOL, -1, np.int8)
    labels[: len(places)] = [place in item.evidence for place in places]
    yield Example(history.dataset, fold, names, values, labels, weight)
    if item.chats:  # The set also labels whole conversations: the strongest turn of each stands for it.
        labels = labels.copy()
        for chat in item.chats:
            if members := [n for n, place in enumerate(places) if place[0] == chat]:
                best = max(members, key=lambda n: (labels[n], candidates.strength[n]))
                labels[members], labels[best] = -1, 1
        yield Example(history.dataset, fold, names, values, labels, weight)


def _sources(history: History) -> Iterator[tuple[Place, Source]]:
    seq = len(history.chats)
    for number, chat in enumerate(history.chats):
        for position, message in enumerate(chat.messages):
            if text := message["content"]:
                seq += 1
                who = message["role"], message.get("name")
                at = message.get("at", chat.at)
                yield (number, position), Source(seq, "", "message", *who, number + 1, "", at, True, text)


def _as_note(item: tuple[Place, Source]) -> tuple[Place, Source]:
    """No set has notes or documents. A person's message, taken out of its conversation, stands in for one."""
    place, source = item
    if source.origin != "user":
        return item
    text = f"{source.speaker}: {source.text}" if source.speaker else source.text
    return place, source._replace(kind="note", group=0, speaker=None, text=text)

"""Finds what one space has for a query: brings its view up to date, and ranks its sources."""

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from backstory.arrays import Array
from backstory.recall import results
from backstory.recall.facts import companions, records, withheld
from backstory.recall.facts.records import Fact
from backstory.recall.index import statements, storage
from backstory.recall.index.embedder import Embedder
from backstory.recall.index.view import Cache, View
from backstory.recall.index.word_index import NONE, Index
from backstory.recall.query import Query, allowed_by
from backstory.recall.quotes.formatter import Found, SourceKey
from backstory.recall.quotes.packer import Piece
from backstory.recall.rank import network, ranker, repeats
from backstory.recall.rank.network import Weights
from backstory.recall.rank.question import Question, in_first_person
from backstory.recall.rank.ranker import Ranked
from backstory.recall.rank.selection import Wanted
from backstory.recall.work import clutter, handover, requests
from backstory.store import branches, conversations
from backstory.store.spaces import Space
from backstory.text import forgetting
from backstory.text.cues import Cue


class Findings(NamedTuple):
    found: list[Found]
    work: list[Piece]
    """What a query that is to be quoted needs of an agent's earlier work, best first."""


class Finder:
    def __init__(self, embedder: Embedder, cache: Cache, on_outdated: Callable[[Space, bool], None]) -> None:
        self._embedder = embedder
        self._cache = cache
        self._on_outdated = on_outdated
        self.weights: Weights | None = None
        """Stands in for the shipped weights, for cross-validation."""

    @contextmanager
    def view(self, space: Space, *, thorough: bool = True, filtered: bool = False) -> Iterator[View]:
        """Sole use of a space's view, brought up to date."""
        model = self._embedder.model()
        # OpenBLAS sometimes flags a product of finite numbers as invalid, which would reach the user as a warning.
        with self._cache.hold(space) as slot, np.errstate(invalid="ignore"):
            with space.read() as tx:
                if opening := not slot.view.follows(tx):
                    slot.view = View(tx.space, tx.epoch, space)
                view = slot.view
                changed = view.update(tx, model, thorough=thorough)
                if filtered:
                    view.metadata.update(tx, view.index)
                outdated = opening and (storage.outdated_words(tx) or view.lags(tx, model))
                requests = records.read(tx, view, withheld.requests(view)) if changed else {}
            if requests:
                at_work = handover.working(view.index, space.name)[view.statements.sources]
                view.withhold(
                    {
                        n: view.covered(n, partial(self._covered, space, view, n, request))
                        for n, request in requests.items()
                        if forgetting.is_request(request.text, at_work=at_work[n])
                    }
                )
            yield view
        if not (damaged := tx.damaged or view.pages.damaged):
            view.coverage.save(space)
        if damaged or outdated:
            self._on_outdated(space, damaged)

    def find(self, space: Space, query: Query, wanted: Wanted) -> Findings:
        """The best sources, and what comes with them."""
        quoting = wanted.characters is not None
        if query.text.strip() and (known := self._cache.peek(space)):
            self._sentence(known, query)  # Before taking the lock, which a knowledge base's readers share.
        with self.view(space, thorough=quoting, filtered=bool(query.filter)) as view:
            group, live, work = NONE, view.matching(query.filter), []
            if query.among is not None:
                live = live & _marked(view, query.among)
            if query.conversation is not None:
                with space.read() as tx:
                    tree = conversations.find(tx, query.conversation)
                    group = view.index.group(tree.seq) if tree else NONE
            if quoting:
                work = [] if query.borrowed else self._work(space, view, live, query, group, wanted)
                live = live & ~clutter.find(view.index, every_read=bool(work))
            ranked = self._rank(view, live, query, group, wanted) if query.text.strip() else []
            return Findings(results.read(space, view, ranked, query) if ranked else [], work)

    def vector(self, query: Query, text: str) -> tuple[Array, float] | None:
        if text not in query.vectors:
            query.vectors[text] = self._embedder.sentence(text)
        return query.vectors[text]

    def _sentence(self, view: View, query: Query) -> tuple[Array, float] | None:
        embedded = view.sentences or view.statements.embedded.any()
        return self.vector(query, in_first_person(query.text, view.index)) if embedded else None

    def _covered(self, space: Space, view: View, statement: int, request: Fact) -> Array:
        def ask(subject: str) -> Question:
            model, sentence = self._embedder.model(), self._embedder.sentence(subject)
            view.coverage.doubtful |= bool(model and not sentence)
            return Question(subject, request.source.at, view, model, sentence)

        seq = request.source.seq
        with space.read() as tx:
            absent = branches.absent(tx, [request.source.group])
        gap = max((n.seq for n in absent if n.forgotten and n.origin == "user" and n.seq < seq), default=0)
        return withheld.covered(view, statement, request, ask, gap)

    def _work(
        self, space: Space, view: View, live: Array, query: Query, group: int, wanted: Wanted
    ) -> list[Piece]:
        index, message = view.index, query.message or query.text
        if not (working := handover.working(index, space.name)).any():
            return []
        model = statements.usable(self._embedder.model()) if requests.is_short(message) else None
        sentence = model and self.vector(query, message)
        likeness = requests.likeness(sentence[0], model) if model and sentence else {}
        held = _marked(view, wanted.shown.held if wanted.shown else frozenset())
        opening = not handover.under_way(index, held, query.replied)
        if not (request := requests.read(message, likeness, opening=opening)):
            return []
        live = live & working & ~clutter.find(index, every_read=True) & ~repeats.repeated(message, index)
        with space.read() as tx:
            among = allowed_by(index, live, query, group) & (tx.space == view.space)
            return handover.pieces(tx, index, request, among, held)

    def _rank(self, view: View, live: Array, query: Query, group: int, wanted: Wanted) -> list[Ranked]:
        index = view.index
        times_asked, held = 0, None
        if wanted.shown:  # A window's query is a message, which may itself be stored.
            asked, held = repeats.repeated(query.text, index), _marked(view, wanted.shown.held)
            live, times_asked = live & ~asked, int(asked.sum())
        if not allowed_by(index, live, query, group).any():
            return []
        sentence = self._sentence(view, query)
        earlier = partial(_other_chats, index, held, query)
        question = Question(
            query.text, query.now, view, self._embedder.model(), sentence, times_asked, earlier, query.speaker
        )
        if not question.words:
            return []
        if wanted.shown and not (question.has(Cue.TALK) or question.to_assistant):
            live = live & ~repeats.reworded(question, view)
        allowed = allowed_by(index, live, query, group)
        candidates = ranker.observe(question, view, live, allowed, wanted.sources, held)
        weights = self.weights or network.shipped()
        ranked = ranker.rank(candidates, weights, wanted, explain=query.explain) if candidates else []
        if held is not None and not query.borrowed:
            ranked = companions.with_needs(view, question, ranked, allowed & ~held, query.speaker)
        if quoted := wanted.characters is not None:
            ranked = companions.with_answers(view, question, ranked, allowed)
        ranked = companions.with_changes(view, question, ranked, allowed, guess=quoted)
        return companions.with_voices(view, ranked)


def _marked(view: View, keys: Set[SourceKey]) -> Array:
    marked = np.zeros(len(view.index), bool)
    marked[view.index.rows(seq for space, seq in keys if space == view.space)] = True
    return marked


def _other_chats(index: Index, held: Array | None, query: Query) -> Array:
    """By source: whether it is from one of the asker's own conversations, besides the one that a window shows."""
    others: Array = index["visible"] & (not query.borrowed)
    return others if held is None else others & ~np.isin(index["group"], index["group"][held])

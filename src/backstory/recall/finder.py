"""Finds what one space has for a query: brings its view up to date, ranks, and reads the winners' words."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from backstory import times
from backstory.recall import network, question, ranking, segment, timelines
from backstory.recall.arrays import Array
from backstory.recall.embedder import Embedder
from backstory.recall.index import NONE, Index
from backstory.recall.network import Weights
from backstory.recall.quoting import Found
from backstory.recall.signals import Scene
from backstory.recall.view import Cache, Slot, View
from backstory.records import Kind
from backstory.store import conversations, sources
from backstory.store.spaces import Space


@dataclass(frozen=True)
class Query:
    text: str
    now: datetime
    since: datetime | None = None
    until: datetime | None = None
    """Filters keep what was said at `since` or later, and before `until`."""
    conversation: str | None = None
    kind: Kind | None = None
    explain: bool = False


class Finder:
    def __init__(self, embedder: Embedder, cache: Cache) -> None:
        self._embedder = embedder
        self._cache = cache
        self.weights: Weights | None = None
        """Stands in for the shipped weights, for cross-validation."""

    def find(self, space: Space, query: Query, count: int, *, asking: bool = False) -> list[Found]:
        """The best `count` sources, and what comes with them. With `asking`, the query is itself stored."""
        with self._cache.hold(space) as slot:
            scene = self.observe(slot, space, query, count, asking=asking)
            if scene is None:
                return []
            ranked = ranking.rank(scene, self.weights or network.shipped(), count, explain=query.explain)
            with space.read() as tx:
                if tx.space != slot.view.space:
                    return []
                texts = {source.seq: source for source in sources.fetch(tx, [item.seq for item in ranked])}
                found = [
                    Found((tx.space, seq), texts[seq], score, passages, signals)
                    for seq, score, passages, signals in ranked
                    if seq in texts
                ]
                followed = timelines.follow(tx, found, query.now)
            if followed is found:
                return found
            shown = set(slot.view.index["seq"][_visible(slot.view.index, followed)].tolist())
        return [
            item if query.explain else replace(item, signals={})
            for item in followed
            if item.source.seq in shown and _passes(item, query)
        ]

    def observe(
        self, slot: Slot, space: Space, query: Query, count: int, *, asking: bool = False
    ) -> Scene | None:
        model = self._embedder.model()
        with space.read() as tx:
            if not slot.view.follows(tx):
                slot.view = View(tx.space, tx.epoch)
            view = slot.view
            view.update(tx, model.recipe if model else None)
            tree = None if query.conversation is None else conversations.find(tx, query.conversation)
        index = view.index
        if not len(index):
            return None
        live = index["visible"]
        repeats = _repeats(index, query.text) if asking else np.zeros(0, np.intp)
        if len(repeats):
            live = live.copy()
            live[repeats] = False
        allowed = _allowed(index, live, query, index.group(tree.seq) if tree else NONE)
        embedded = self._embedder.vectors([query.text]) if view.sentences else None
        vector = embedded and (embedded[0][0], embedded[1])
        if vector and view.sentences and len(vector[0]) != view.sentences.width:
            vector = None
        asked = question.read(query.text, query.now, view, model, vector, len(repeats))
        return ranking.observe(asked, view, live, allowed, count) if asked.words else None


def _repeats(index: Index, text: str) -> Array:
    same = index["digest"] == segment.digest(text)
    return np.flatnonzero(same & (index["kind"] == segment.KINDS["message"]))


def _allowed(index: Index, live: Array, query: Query, group: int) -> Array:
    allowed = live
    if query.since:
        allowed = allowed & (index["at"] >= times.micros(query.since))
    if query.until:
        allowed = allowed & (index["at"] < times.micros(query.until))
    if query.conversation is not None:
        allowed = allowed & (index["group"] == group)
    if query.kind:
        allowed = allowed & (index["kind"] == segment.KINDS[query.kind])
    return allowed


def _visible(index: Index, found: list[Found]) -> Array:
    rows = index.rows(item.source.seq for item in found)
    return rows[index["visible"][rows]]


def _passes(item: Found, query: Query) -> bool:
    source = item.source
    return (
        (query.since is None or source.at >= query.since)
        and (query.until is None or source.at < query.until)
        and query.conversation in (None, source.conversation)
        and query.kind in (None, source.kind)
    )

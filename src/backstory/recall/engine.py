"""Recall for one store: indexes what is written, and answers `search`, `recall` and the window."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from backstory.embeddings.endpoint import EmbeddingEndpoint
from backstory.errors import InputError, StoreError
from backstory.metadata.filters import Filter
from backstory.recall import intent
from backstory.recall.facts import choice, records
from backstory.recall.facts.records import Fact
from backstory.recall.finder import Finder, Findings
from backstory.recall.index import jobs as index_jobs
from backstory.recall.index import statements, storage
from backstory.recall.index.embedder import Embedder
from backstory.recall.index.view import Cache
from backstory.recall.intent import Exchange
from backstory.recall.query import Query
from backstory.recall.quotes import gate, packer
from backstory.recall.quotes.formatter import SourceKey
from backstory.recall.quotes.gate import Shown
from backstory.recall.quotes.packer import Packer, Recalled
from backstory.recall.rank.selection import Wanted
from backstory.recall.work import handover, requests
from backstory.records import Hit
from backstory.store import jobs, segments, sources
from backstory.store.spaces import Source, Space, Transaction
from backstory.store.worker import Handler
from backstory.text.tokens import Counter

__all__ = ["Engine", "Exchange", "Fact", "Query", "Recalled", "Shown", "SourceKey", "Withheld"]

CACHE_BYTES = 512 * 2**20
JOBS = (index_jobs.INDEX, index_jobs.VECTORS, index_jobs.STATEMENTS)

_TOKENS_PER_QUOTE = 14
_SPARE_HITS = 20


class Withheld(NamedTuple):
    """A request to forget, and the sources that it covers."""

    request: Fact
    sources: list[Source]


class Engine:
    """Thread-safe. Models load when they are first needed, and never inside a write."""

    def __init__(
        self, *, embeddings: str | EmbeddingEndpoint | None = "english", cache_bytes: int = CACHE_BYTES
    ) -> None:
        if not isinstance(embeddings, str | EmbeddingEndpoint | None) or embeddings == "":
            raise InputError(
                f"embeddings is {embeddings!r:.60}; give 'english', 'multilingual', a Hugging Face "
                "repository, a folder, an EmbeddingEndpoint, or None for words alone"
            )
        if isinstance(embeddings, str) and embeddings.lower() == "none":
            embeddings = None
        self.embedder = Embedder(embeddings)
        self._cache = Cache(cache_bytes)
        self.finder = Finder(self.embedder, self._cache, self._renew)
        self.handlers: dict[str, Handler] = {
            index_jobs.INDEX: index_jobs.reindex,
            index_jobs.STATEMENTS: partial(index_jobs.classify, self.embedder),
        }
        if embeddings:
            self.handlers[index_jobs.VECTORS] = partial(index_jobs.embed, self.embedder)

    def derive(self, tx: Transaction) -> None:
        """Call inside every write that added something."""
        storage.add_words(tx)
        index_jobs.request(tx, vectors=index_jobs.VECTORS in self.handlers)

    def deleted(self, tx: Transaction, seqs: Collection[int]) -> None:
        """Call inside the write that deletes these sources, once their rows are gone."""
        gone = set(seqs)
        tx.written[:] = [source for source in tx.written if source.seq not in gone]
        storage.remove(tx, gone)
        self.evict(tx.space)

    def evict(self, space: int) -> None:
        self._cache.drop(space)
        if self.embedder.loaded:
            self.embedder.loaded.drop_recent()

    def prepare(self, space: Space) -> None:
        """Queue whatever is missing, or was made by another model or version."""
        model = self.embedder.model()
        recipes = {index_jobs.STATEMENTS: statements.recipe(model)}
        recipes |= {index_jobs.VECTORS: model.recipe} if model else {}
        with space.read() as tx:
            needed = index_jobs.missing(tx, recipes)
        if needed:
            with space.write(create=False, synced=False) as tx:
                for kind, first, last in index_jobs.missing(tx, recipes):
                    jobs.enqueue(tx, kind, first, last)
            space.record.committed()

    def repair(self, space: Space) -> int:
        """Replace the damaged segments, and return how many there were. `prepare` queues what is then missing."""
        with space.read() as tx:
            if not segments.damaged(tx):
                return 0
        with space.write(create=False) as tx:
            return storage.repair(tx)

    def search(self, spaces: Sequence[Space], query: Query, limit: int) -> list[Hit]:
        found = self._find(spaces, query, Wanted(limit)).found
        return [item.hit(item.passages[0][0]) for item in found[:limit]]

    def recall(self, spaces: Sequence[Space], query: Query, *, budget: int, count: Counter) -> Recalled:
        found, work = self._find(spaces, query, _enough_for(budget, count))
        pieces = handover.merged(work, [piece for _, piece in packer.offers(found)])
        quotes = Packer([*(item for item, _ in work), *found], query.text, query.now, count)
        quotes.fill(pieces, budget)
        return quotes.recalled()

    def query_for(self, message: Query, earlier: Sequence[Exchange]) -> Query | None:
        """What a chat's new message should search for; `None` for a greeting or thanks."""
        readable = statements.usable(self.embedder.model()) and len(message.text) <= intent.LONGEST_SOCIAL
        sentence = self.finder.vector(message, message.text) if readable else None
        text = intent.search_text(message.text, earlier, sentence[0] if sentence else None)
        if text is None and not requests.asks_to_go_on(
            message.text
        ):  # "Keep at it" may pass for a pleasantry.
            return None
        replied = sum(len(turn.reply[:1_000].split()) for turn in earlier)
        return replace(message, text=text or "", message=message.text, replied=replied)

    def gated(
        self,
        spaces: Sequence[Space],
        query: Query,
        *,
        budget: int,
        spare: int,
        shown: Shown,
        count: Counter,
        forced: bool = False,
    ) -> Recalled:
        """What is worth adding to a window: up to `spare` tokens, or up to `budget` if it beats all that is shown."""
        room = packer.capacity(spare, count)
        wanted = _enough_for(budget, count)._replace(shown=shown, spare=room, forced=forced)
        found, work = self._find(spaces, replace(query, explain=True), wanted)
        worthwhile, pressing = gate.admit(found, shown, forced=forced)
        unseen = [item for item in found if item.key not in shown.held]
        if work := gate.unseen(work, shown):
            unseen = [*(item for item, _ in work), *unseen]
            pressing, worthwhile = handover.merged(work, pressing), handover.merged(work, worthwhile)
            if requests.is_short(query.message or query.text):
                budget, spare = min(budget, handover.TOKENS), min(spare, handover.TOKENS)
        quotes = Packer(unseen, query.text, query.now, count)
        quotes.fill(pressing, budget)
        if quotes.tokens < spare and len(worthwhile) > len(pressing):
            quotes.fill(worthwhile, spare)
        return quotes.recalled()

    def holders(self, space: Space, text: str) -> list[int]:
        """The `seq` of each source that has all of these words."""
        with self.finder.view(space, thorough=False) as view:
            return view.index.holders(text)

    def facts(
        self,
        space: Space,
        now: datetime,
        speaker: str | None = None,
        filter: Filter | None = None,
        tokens: int | None = None,
    ) -> list[Fact]:
        """What the profile is chosen from, best first."""
        with self.finder.view(space, filtered=bool(filter)) as view:
            best = choice.for_profile(view, view.matching(filter), speaker, tokens)
            with space.read() as tx:
                found = records.read(tx, view, best) if best and tx.space == view.space else {}
                return records.holding(tx, found.values(), now) if found else []

    def withheld(self, space: Space) -> list[Withheld]:
        with self.finder.view(space) as view, space.read() as tx:
            covered = {n: rows for n, rows in view.withheld.items() if len(rows) and tx.space == view.space}
            return [
                Withheld(request, sources.fetch(tx, view.index["seq"][covered[n]].tolist()))
                for n, request in records.read(tx, view, list(covered)).items()
            ]

    def withheld_seqs(self, space: Space) -> set[int]:
        with self.finder.view(space) as view:
            return set(view.index["seq"][view.index["visible"] & ~view.live].tolist())

    def barred(self, space: Space, quoted: Collection[SourceKey], profile: str) -> bool:
        """Whether a window that quotes these sources, and has this profile, shows what is now withheld or hidden."""
        with self.finder.view(space) as view:
            rows = view.index.rows(seq for number, seq in quoted if number == view.space)
            if (view.index["visible"][rows] & ~view.live[rows]).any():
                return True
            hidden = np.flatnonzero(view.ownership.dismissed)
            if not len(hidden) or not len(hidden := hidden[np.isin(view.statements.sources[hidden], rows)]):
                return False
            with space.read() as tx:
                facts = records.read(tx, view, hidden.tolist()).values()
            return any(" ".join(fact.text.split()) in profile for fact in facts)

    def _find(self, spaces: Sequence[Space], query: Query, wanted: Wanted) -> Findings:
        if not (query.message or query.text).strip():
            return Findings([], [])
        each = [
            self.finder.find(space, replace(query, borrowed=True) if position else query, wanted)
            for position, space in enumerate(dict.fromkeys(spaces))
        ]
        found = sorted((item for some in each for item in some.found), key=lambda item: -item.score)
        return Findings(found, each[0].work if each else [])

    def _renew(self, space: Space, damaged: bool) -> None:
        with suppress(StoreError):  # A store that cannot be written to can still be searched.
            if damaged:
                self.repair(space)
            self.prepare(space)


def _enough_for(budget: int, count: Counter) -> Wanted:
    return Wanted(budget // _TOKENS_PER_QUOTE + _SPARE_HITS, packer.capacity(budget, count))

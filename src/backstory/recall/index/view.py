"""What this process knows of each space, and the bounded cache that holds it."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from backstory import forks
from backstory.arrays import Array, distinct
from backstory.embeddings.models import EmbeddingModel
from backstory.metadata.filters import Filter
from backstory.recall.index import statements, storage, tables
from backstory.recall.index.coverage import Coverage
from backstory.recall.index.metadata import MetadataIndex
from backstory.recall.index.ownership import Ownership
from backstory.recall.index.rows import Pages
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.statements import Statements
from backstory.recall.index.vectors import SentenceVectors, WordVectors
from backstory.recall.index.word_index import Index
from backstory.store import dismissals, jobs, sources
from backstory.store.dismissals import Dismissal
from backstory.store.spaces import Source, Space, Transaction
from backstory.text import terms

_BYTES_WHEN_EMPTY = 20_000
# Of the messages that the background job has not reached, a reader classifies this many of the latest.
_SHORT_TAIL, _LONG_TAIL = 64, 2_000
_TAIL_VECTORS = 64
_FORGETTING = terms.stems(["forget", "erase", "delete", "remove", "wipe"])


class View:
    """A space, as the latest read of it saw it."""

    def __init__(self, space: int = 0, epoch: int = 0, handle: Space | None = None) -> None:
        self.space = space
        self.epoch = epoch
        self.index = Index()
        self.pages = Pages(space, handle, self.index)
        self.words = WordVectors()
        self.sentences: SentenceVectors | None = None
        self.statements = Statements()
        self.metadata = MetadataIndex()
        """Read only for a query with a filter."""
        self.ownership = Ownership()
        self.withheld: dict[int, Array] = {}
        """For each statement that asks for something to be forgotten, the sources that it covers."""
        self.coverage = Coverage()
        self.live = self.index["visible"]
        """By source: whether it is visible, and not withheld."""
        self.last_seq = 0
        self.vectors_reach = 0
        self._revision = self._version = -1
        self._recipe: str | None = ""
        self._thorough = False
        self._dismissals: list[Dismissal] = []

    @property
    def nbytes(self) -> int:
        vectors = self.words.nbytes + (self.sentences.nbytes if self.sentences else 0)
        return _BYTES_WHEN_EMPTY + self.index.nbytes + self.statements.nbytes + self.metadata.nbytes + vectors

    def follows(self, tx: Transaction) -> bool:
        """Whether the space has only grown since it was last read, and needed no repair."""
        same = (tx.space, tx.epoch) == (self.space, self.epoch)
        return same and tx.version >= self._version and not self.pages.damaged

    def update(self, tx: Transaction, model: EmbeddingModel | None, *, thorough: bool) -> bool:
        """Returns whether anything changed. Unless `thorough`, a long backlog of statements is left to its job."""
        recipe = model.recipe if model else None
        renewed, revised = recipe != self._recipe, tx.revision != self._revision
        if not renewed and tx.version == self._version and thorough <= self._thorough:
            return False
        before, since = self._state(), self.last_seq  # Ownership is as it was up to `since`.
        tail = self._read_words(tx) if tx.last_seq > self.last_seq else []
        if revised and self._revise(tx):
            since = 0
        if renewed:
            self.statements, since = Statements(self.pages.of(tables.STATEMENTS, statements.recipe(model))), 0
            self.coverage.load(tx, f"{storage.RECIPE} {statements.recipe(model)} {recipe}")
        since = min(since, self._load(tx, model), self._classify(tx, model, thorough, tail))
        self._revision, self._version = tx.revision, tx.version
        self._recipe, self._thorough = recipe, thorough
        if changed := revised or renewed or self._state() != before:
            self.ownership.update(self.index, self.statements, self._dismissals, since)
            self.withhold({})
        return changed

    def covered(self, statement: int, find: Callable[[], Array]) -> Array:
        """The sources that a request to forget covers, by `find` unless they are known."""
        request = self.statements.sources.item(statement), self.statements.starts.item(statement)
        rows = self.coverage.of(self.index, request, (self.vectors_reach, self.statements.reach), find)
        self.coverage.doubtful |= self.pages.lacking
        return rows

    def matching(self, filter: Filter | None) -> Array:
        """By source: whether it is live, and the filter matches it."""
        return self.live if filter is None else self.live & self.metadata.matching(filter)

    def lags(self, tx: Transaction, model: EmbeddingModel | None) -> bool:
        """Whether it needs a job for vectors or statements, as when those that are stored are of another recipe."""
        if model and not self.vectors_reach and not jobs.waiting(tx, tables.VECTORS):
            return True
        return not self.statements.reach and self.last_seq > _SHORT_TAIL

    def withhold(self, withheld: dict[int, Array]) -> None:
        self.withheld, self.live = withheld, self.index["visible"].copy()
        for rows in withheld.values():
            self.live[rows] = False

    def _state(self) -> tuple[int, ...]:
        return self.last_seq, self.vectors_reach, self.statements.reach, self.statements.version

    def _read_words(self, tx: Transaction) -> list[Source]:
        """Returns the new sources, if they are few."""
        if (tail := storage.read_tail(tx, self.last_seq)) is None:
            self.index.extend(storage.read_words(tx, self.last_seq), tx.last_seq)
        for source in tail or ():
            self.index.add(source)
        self.last_seq = tx.last_seq
        return tail or []

    def _revise(self, tx: Transaction) -> bool:
        """Returns whether what is hidden or dismissed has changed."""
        before = self.index.hidden, self._dismissals
        self.index.hide(sources.hidden(tx))
        self._dismissals = dismissals.every(tx)
        return before != (self.index.hidden, self._dismissals)

    def _load(self, tx: Transaction, model: EmbeddingModel | None) -> int:
        """Read what the jobs have stored. Returns the `seq` up to which the statements are as they were."""
        if model and self.vectors_reach < self.last_seq:
            for reach, part in tables.read(tx, tables.VECTORS, model.recipe, self.vectors_reach):
                self.vectors_reach = reach
                if len(part.seqs):
                    if self.sentences is None:
                        fetch = self.pages.of(tables.VECTORS, model.recipe)
                        self.sentences = SentenceVectors(part.paged or part.rows.shape[1], fetch)
                    self.sentences.extend(self.index, part)
        stored = self.statements.reach
        for reach, part in tables.read(tx, tables.STATEMENTS, statements.recipe(model), stored):
            self.statements.add_stored(self.index, reach, part)
        return stored if self.statements.reach > stored else self.last_seq

    def _classify(
        self, tx: Transaction, model: EmbeddingModel | None, thorough: bool, tail: list[Source]
    ) -> int:
        """Find the statements that the job has not reached. Returns the same as `_load`."""
        index = self.index
        first = index["seq"].searchsorted(self.statements.reach, "right")
        theirs = (index["origin"][first:] == ORIGINS["user"]) | (index["kind"][first:] == KINDS["note"])
        rows = first + np.flatnonzero(theirs)
        if len(rows) > (most := _LONG_TAIL if thorough else _SHORT_TAIL):
            # A request to forget holds at once, however long the backlog.
            asking = distinct(index.postings.find(np.array([index.terms[term] for term in _FORGETTING]))[1])
            asking = asking[asking >= first]
            asking = asking[theirs[asking - first]][-_LONG_TAIL:]
            rows = np.union1d(asking, rows[-most:]) if thorough else asking
        if not (unread := self.statements.unread(index["seq"][rows].tolist())):
            return self.last_seq
        if len(said := [source for source in tail if source.seq in unread]) < len(unread):
            said = sources.fetch(tx, unread)
        self.statements.add_read(index, unread, statements.find(said, model, _TAIL_VECTORS))
        return unread[0] - 1


class Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.view = View()
        self.counted = 0


class Cache:
    """Past its size, it drops the spaces that were used longest ago; never the one that was used last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._used = 0
        self._slots: OrderedDict[Space, Slot] = OrderedDict()
        self._lock = threading.Lock()
        _caches.add(self)

    def _after_fork(self) -> None:
        """A view that a thread of the parent held may be half updated. The others are kept, and cost no memory."""
        self._lock = threading.Lock()
        self._slots = OrderedDict(item for item in self._slots.items() if not item[1].lock.locked())
        self._used = sum(slot.counted for slot in self._slots.values())

    @contextmanager
    def hold(self, space: Space) -> Iterator[Slot]:
        """Sole use of a space's view. Read the space only after this, so the view is never the newer."""
        with self._lock:
            slot = self._slots.get(space) or self._slots.setdefault(space, Slot())
            self._slots.move_to_end(space)
        with slot.lock:
            try:
                yield slot
            except BaseException:
                slot.view = View()  # It may be half updated.
                raise
            finally:
                self._count(space, slot)

    def peek(self, space: Space) -> View | None:
        """A space's view without its lock, for a guess: another thread may be changing it."""
        slot = self._slots.get(space)
        return slot.view if slot else None

    def drop(self, number: int) -> None:
        with self._lock:
            for space in [space for space, slot in self._slots.items() if slot.view.space == number]:
                self._used -= self._slots.pop(space).counted

    def _count(self, space: Space, slot: Slot) -> None:
        size = slot.view.nbytes
        with self._lock:
            if self._slots.get(space) is slot:
                self._used += size - slot.counted
                slot.counted = size
            while self._used > self._size and len(self._slots) > 1:
                self._used -= self._slots.popitem(last=False)[1].counted


_caches: weakref.WeakSet[Cache] = weakref.WeakSet()
forks.watch(_caches, child=Cache._after_fork)

"""One space's vectors or statements in memory. Those that are stored in pages are read when they are asked for."""

from collections.abc import Callable
from functools import partial

import numpy as np

from backstory.arrays import Array, Growing
from backstory.recall.index import tables
from backstory.recall.index.tables import Part
from backstory.recall.index.word_index import Index
from backstory.store.spaces import Space

Fetch = Callable[[Array, Array], list[bytes]]
"""As `tables.read_paged`, given each row's source by its number, and its place among that source's."""

_MOST_FETCHED = 8_000
_BYTES_PER_ENTRY = 120


class Pages:
    """Reads one space's pages, each time in a transaction of its own."""

    def __init__(self, number: int, space: Space | None, index: Index) -> None:
        self._number, self._space, self._index = number, space, index
        self.damaged = False
        self.lacking = False
        """Whether a row was not to be had, as while another process repairs the index."""

    def of(self, kind: str, recipe: str) -> Fetch | None:
        return partial(self._read, self._space, kind, recipe) if self._space else None

    def _read(self, space: Space, kind: str, recipe: str, sources: Array, places: Array) -> list[bytes]:
        wanted = list(zip(self._index["seq"][sources].tolist(), places.tolist(), strict=True))
        with space.read() as tx:
            if tx.space != self._number:
                return [b""] * len(wanted)
            found = list(tables.read_paged(tx, kind, recipe, wanted))
        self.damaged |= tx.damaged
        self.lacking |= not all(found)
        return found


class Rows:
    def __init__(self, width: int, fetch: Fetch | None) -> None:
        self._width, self._fetch = width, fetch
        self._sources = Growing(np.int32)
        self._paged = 0
        self._held = Growing(np.int8, width)  # Those that follow the paged ones.
        self._fetched: dict[int, bytes] = {}

    @property
    def sources(self) -> Array:
        """By row: its source's number in the index."""
        return self._sources.values

    @property
    def nbytes(self) -> int:
        fetched = len(self._fetched) * (self._width + _BYTES_PER_ENTRY)
        return self.sources.nbytes + self._held.values.nbytes + fetched

    def extend(self, part: Part, sources: Array, share: float) -> None:
        self._sources.extend(sources, share)
        if part.paged:  # Then so are all before it.
            self._paged, self._held = len(self.sources), Growing(np.int8, self._width)
        else:
            self._held.extend(part.rows, share)

    def truncate(self, count: int) -> None:
        self._sources.resize(count)
        self._held.resize(count - self._paged)

    def take(self, positions: Array) -> Array:
        """These rows, as bytes. One that has been forgotten since it was listed here is all zeros."""
        if not self._paged:
            return self._held.values.take(positions, axis=0)
        found, held = np.empty((len(positions), self._width), np.int8), positions >= self._paged
        found[held] = self._held.values[positions[held] - self._paged]
        found[~held] = np.frombuffer(self._read(positions[~held].tolist()), np.int8).reshape(-1, self._width)
        return found

    def _read(self, positions: list[int]) -> bytes:
        if len(self._fetched) > _MOST_FETCHED:
            self._fetched.clear()
        if self._fetch and (missing := sorted({n for n in positions if n not in self._fetched})):
            sources = self.sources[missing]
            rows = self._fetch(sources, missing - self.sources.searchsorted(sources))
            self._fetched |= {n: row for n, row in zip(missing, rows, strict=True) if row}
        gone = bytes(self._width)
        return b"".join([self._fetched.get(n, gone) for n in positions])

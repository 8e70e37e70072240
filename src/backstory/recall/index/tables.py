"""Stores the rows that jobs derive from sources: vectors, and statements.

They cover every `seq` from 1, as far as their jobs have come. They are most of a large space's index, and a search
needs few of them whole. So there a finished segment keeps only an outline of each row, and the rows move to small
pages, which are read as they are needed.
"""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backstory.arrays import Array
from backstory.recall.index import extents
from backstory.recall.index.extents import MOST_SEQS, DamagedError
from backstory.store import segments
from backstory.store.segments import Extent
from backstory.store.spaces import Transaction

VECTORS = "vectors"
STATEMENTS = "statements"

_PAGED_FROM = 250_000
_PAGE_SEQS = 10  # As many vectors as fit in a page of SQLite's.
_PAGES = " pages"
_HEADER = struct.Struct("<II")


class Part(NamedTuple):
    seqs: Array
    """Whose each row is."""
    rows: Array
    """As bytes."""
    paged: int = 0
    """If these are outlines, the width of the rows themselves."""

    def only(self, kept: Array | slice) -> "Part":
        return Part(self.seqs[kept], self.rows[kept], self.paged)


def reach(tx: Transaction, kind: str, recipe: str) -> int:
    """The `seq` up to which there are rows of this recipe."""
    return next((extent.last for extent in segments.newest(tx, kind, 1) if extent.recipe == recipe), 0)


def add(tx: Transaction, kind: str, extent: Extent, part: Part, outline: Callable[[Array], Array]) -> None:
    """Store the next rows. The first of a recipe take the place of all others."""
    if extent.first == 1:
        drop(tx, kind, 1)
    segments.write(tx, kind, extent, _encode([part]))
    paged = reach(tx, kind + _PAGES, extent.recipe) if tx.last_seq > _PAGED_FROM else None
    extents.merge(tx, kind, lambda run, _: _encode([_read(tx, kind, each) for each in run]), after=paged or 0)
    if paged is not None:
        for oldest in segments.extents(tx, kind, after=paged)[:1]:
            if oldest.last < extent.last - MOST_SEQS:
                _page_out(tx, kind, oldest, outline)


def read(tx: Transaction, kind: str, recipe: str, after: int) -> Iterator[tuple[int, Part]]:
    """For each segment past `after`: how far it reaches, and its later rows."""
    for extent in segments.extents(tx, kind, after=after):
        if extent.recipe == recipe:
            if (data := segments.read(tx, kind, extent)) is None:
                return
            part = _decode(data)
            if extent.first <= after:
                part = part.only(slice(part.seqs.searchsorted(after, "right"), None))
            yield extent.last, part


def read_paged(tx: Transaction, kind: str, recipe: str, wanted: Sequence[tuple[int, int]]) -> Iterator[bytes]:
    """Rows, each by its source's `seq` and its place among that source's. One that is gone has no bytes."""
    pages = segments.read_many(tx, kind + _PAGES, recipe, {_page(seq) for seq, _ in wanted})
    for seq, place in wanted:
        page = pages.get(_page(seq), bytes(_HEADER.size))
        count = _HEADER.unpack_from(page)[0]
        seqs, start = struct.unpack_from(f"<{count}q", page, _HEADER.size), _HEADER.size + 8 * count
        row, width = bisect_left(seqs, seq) + place, (len(page) - start) // (count or 1)
        yield page[start + row * width : start + (row + 1) * width] if seq in seqs[row : row + 1] else b""


def remove(tx: Transaction, seqs: list[int]) -> None:
    """Rewrite the segments and pages that held these sources, which are in order."""
    for kind in (VECTORS, STATEMENTS, VECTORS + _PAGES, STATEMENTS + _PAGES):
        for extent in extents.holding(tx, kind, seqs):
            try:
                part = _read(tx, kind, extent)
            except DamagedError:
                drop(tx, kind, extent.first)
                break
            segments.write(tx, kind, extent, _encode([part.only(~np.isin(part.seqs, seqs))]))


def drop(tx: Transaction, kind: str, seq: int) -> None:
    """Delete the segment that holds `seq` and all later ones, with their pages."""
    kind = kind.removesuffix(_PAGES)
    first = min([seq, *(extent.first for extent in segments.extents(tx, kind, after=seq - 1))])
    segments.clear(tx, kind, first=first)
    segments.clear(tx, kind + _PAGES, first=first)


def _page_out(tx: Transaction, kind: str, extent: Extent, outline: Callable[[Array], Array]) -> None:
    whole = _read(tx, kind, extent)
    starts = range(_page(extent.first), extent.last + 1, _PAGE_SEQS)
    bounds = [*whole.seqs.searchsorted(starts).tolist(), len(whole.seqs)]
    pages = [[whole.only(slice(*span))] for span in pairwise(bounds)]
    for begun in segments.extents(tx, kind + _PAGES, after=starts[0] - 1)[:1]:  # By the segment before.
        earlier = _read(tx, kind + _PAGES, begun)
        pages[0].insert(0, earlier.only(earlier.seqs < extent.first))
    for start, parts in zip(starts, pages, strict=True):
        last = min(start + _PAGE_SEQS - 1, extent.last)
        segments.write(tx, kind + _PAGES, Extent(start, last, extent.recipe), _encode(parts))
    if len(whole.seqs):
        segments.write(
            tx, kind, extent, _encode([Part(whole.seqs, outline(whole.rows), whole.rows.shape[1])])
        )


def _page(seq: int) -> int:
    """The first `seq` of the page that holds this one."""
    return seq - (seq - 1) % _PAGE_SEQS


def _read(tx: Transaction, kind: str, extent: Extent) -> Part:
    return _decode(extents.read(tx, kind, extent))


def _encode(parts: Sequence[Part]) -> bytes:
    seqs = b"".join(part.seqs.astype("<i8").tobytes() for part in parts)
    header = _HEADER.pack(len(seqs) // 8, parts[0].paged)
    return b"".join([header, seqs, *(part.rows.tobytes() for part in parts)])


def _decode(data: bytes) -> Part:
    count, paged = _HEADER.unpack_from(data)
    values = np.frombuffer(data, np.int8, offset=_HEADER.size + 8 * count)
    rows = values.reshape(count, len(values) // max(count, 1))
    return Part(np.frombuffer(data, "<i8", count, _HEADER.size), rows, paged)

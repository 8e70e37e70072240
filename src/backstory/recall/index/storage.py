"""Keeps a space's stored segments in step with its record.

Word segments cover every `seq` from 1 with no gap, up to a short tail that readers index for themselves; so
a single message costs its write nothing. The other kinds are in `tables.py`.
"""

from collections.abc import Collection, Iterator

import numpy as np
import Stemmer

from backstory.recall.index import coverage, extents, lexicon, segment, tables
from backstory.recall.index.extents import MOST_SEQS, DamagedError
from backstory.recall.index.lexicon import Lexicon
from backstory.recall.index.segment import Segment
from backstory.store import segments, sources
from backstory.store.segments import Extent
from backstory.store.spaces import Source, Transaction

WORDS = "words"

RECIPE = f"words 6 {Stemmer.version()}"
"""Change it with anything that changes a word segment's bytes: its layout, passages, words, cues or dates."""

_FEW_SEQS = 24
_TAIL_SEQS = 64
_TAIL_CHARACTERS = 16_000
_MOST_CHARACTERS = 4_000_000
_JOINED_TOKENS = 60_000


def add_words(tx: Transaction) -> None:
    """Index what `tx` wrote, with the tail before it, if there is enough for a segment."""
    newest = segments.newest(tx, WORDS, 1)
    first = newest[0].last + 1 if newest else 1
    if tx.last_seq - first < _TAIL_SEQS and sum(len(source.text) for source in tx.written) < _TAIL_CHARACTERS:
        return
    written = sorted(tx.written)
    for batch in _batches(sources.scan(tx, first, written[0].seq - 1) + written):
        extent = Extent(first, batch[-1].seq, RECIPE)
        segments.write(tx, WORDS, extent, _encode(extent, segment.build(batch)))
        first = batch[-1].seq + 1
    try:
        extents.merge(
            tx, WORDS, lambda run, whole: _encode(whole, segment.merge([_words(tx, e) for e in run]))
        )
    except DamagedError:
        repair(tx)


def read_words(tx: Transaction, after: int) -> Iterator[tuple[Segment, Lexicon | None]]:
    """Everything later than `after`, whatever is stored. Small segments are joined, to share one lexicon."""
    small: list[Segment] = []
    for words, meanings in _parts(tx, after):
        if small and (meanings or sum(len(s.tokens) + len(s.sources) for s in small) > _JOINED_TOKENS):
            yield segment.merge(small), None
            small = []
        if meanings:
            yield words, meanings
        else:
            small.append(words)
    if small:
        yield segment.merge(small), None


def read_tail(tx: Transaction, after: int) -> list[Source] | None:
    """The sources later than `after`, unless there are so many that `read_words` is quicker."""
    if tx.last_seq - after > _FEW_SEQS:
        return None
    tail = sources.scan(tx, after + 1, tx.last_seq)
    return tail if sum(len(s.text) + len(s.place or "") for s in tail) < _TAIL_CHARACTERS // 2 else None


def repair(tx: Transaction) -> int:
    """Rebuild the damaged word segments. Drop the others, with all that follow, for their jobs to make again."""
    damaged = segments.damaged(tx)
    for kind, extent in damaged:
        if kind == WORDS:
            segments.delete(tx, kind, extent)
        else:
            tables.drop(tx, kind, extent.first)
    first = 1
    for extent in [*segments.extents(tx, WORDS), Extent(tx.last_seq + 1, 0, RECIPE)] if damaged else []:
        for start in range(first, extent.first, MOST_SEQS):
            rebuild_words(tx, Extent(start, min(start + MOST_SEQS, extent.first) - 1, RECIPE))
        first = extent.last + 1
    return len(damaged)


def outdated_words(tx: Transaction) -> list[Extent]:
    """The segments of another recipe, and those that a migration dropped, which every reader would build."""
    stored = segments.extents(tx, WORDS)
    starts = range(stored[-1].last + 1 if stored else 1, tx.last_seq - _TAIL_SEQS + 1, MOST_SEQS)
    dropped = [Extent(start, min(start + MOST_SEQS - 1, tx.last_seq), "") for start in starts]
    return [extent for extent in stored + dropped if extent.recipe != RECIPE]


def rebuild_words(tx: Transaction, extent: Extent) -> None:
    rebuilt = segment.build(sources.scan(tx, extent.first, extent.last))
    segments.write(tx, WORDS, extent._replace(recipe=RECIPE), _encode(extent, rebuilt))


def remove(tx: Transaction, seqs: Collection[int]) -> None:
    """Rewrite the segments that held these sources, whose rows are gone."""
    ordered = sorted(seqs)
    for extent in extents.holding(tx, WORDS, ordered):
        if extent.recipe == RECIPE and (data := segments.read(tx, WORDS, extent)):
            whole, more = Segment.decode(data)
            rest = segment.without(whole, ordered)
            meanings = lexicon.of_part(rest, whole, lexicon.decode(more)) if more else ()
            segments.write(tx, WORDS, extent, rest.encode(meanings))
        else:
            rebuild_words(tx, extent)
    tables.remove(tx, ordered)
    segments.clear(tx, coverage.KIND)


def reindex(tx: Transaction, seqs: Collection[int]) -> None:
    """Rebuild the word segments that hold these sources."""
    for extent in extents.holding(tx, WORDS, sorted(seqs)):
        rebuild_words(tx, extent)


def _parts(tx: Transaction, after: int) -> Iterator[tuple[Segment, Lexicon | None]]:
    for extent in segments.extents(tx, WORDS, after=after):
        if extent.recipe == RECIPE and (data := segments.read(tx, WORDS, extent)):
            yield from _built(tx, after + 1, extent.first - 1)
            stored, more = Segment.decode(data)
            if extent.first <= after:
                yield segment.without(stored, np.arange(extent.first, after + 1)), None
            else:
                yield stored, lexicon.decode(more) if more else None
            after = max(after, extent.last)
    yield from _built(tx, after + 1, tx.last_seq)


def _built(tx: Transaction, first: int, last: int) -> Iterator[tuple[Segment, None]]:
    for start in range(first, last + 1, MOST_SEQS):
        for batch in _batches(sources.scan(tx, start, min(start + MOST_SEQS - 1, last))):
            yield segment.build(batch), None


def _batches(pending: list[Source]) -> Iterator[list[Source]]:
    start = characters = 0
    for end, source in enumerate(pending, 1):
        characters += len(source.text)
        if end - start == MOST_SEQS or characters >= _MOST_CHARACTERS or end == len(pending):
            yield pending[start:end]
            start, characters = end, 0


def _words(tx: Transaction, extent: Extent) -> Segment:
    if extent.recipe == RECIPE:
        return Segment.decode(extents.read(tx, WORDS, extent))[0]
    return segment.build(sources.scan(tx, extent.first, extent.last))


def _encode(extent: Extent, words: Segment) -> bytes:
    """Readers work out the lexicon of a segment that is yet to be joined, which saves a write from doing so often."""
    return words.encode(lexicon.of(words) if extents.is_full(extent) else ())

"""One space's words in memory. Sources and passages are numbered from 0, in the order they were recorded."""

from collections.abc import Callable, Collection, Iterable
from functools import reduce
from itertools import count
from operator import or_
from typing import NamedTuple

import numpy as np

from backstory.arrays import Array, Growing, distinct, offsets, owners, ranges, runs
from backstory.recall.index import lexicon, postings, segment
from backstory.recall.index.lexicon import COMMON, SHAPING, Lexicon
from backstory.recall.index.numbering import NONE, Numbering
from backstory.recall.index.postings import Postings
from backstory.recall.index.segment import KINDS, SOURCE, Segment
from backstory.recall.index.shapes import Shapes
from backstory.recall.index.vocabulary import Vocabulary
from backstory.store.spaces import Source
from backstory.text import cues, dates, terms

__all__ = ["NONE", "Index", "Mentions"]

_STORED = SOURCE.names or ()
_COLUMNS = {
    # By source.
    **{name: SOURCE[name].str for name in _STORED},
    "group": "i4",
    "first_passage": "i4",
    "length": "f4",  # In words.
    "novel": "f4",  # How many terms it was the first to use.
    "cues": "u2",
    "shape": "i4",
    "visible": "?",
    "previous": "i4",  # The visible source before it in its conversation.
    "following": "i4",
    # By passage.
    "start": "i4",
    "end": "i4",
    "size": "i4",
    "first_token": "u4",
    "first_word": "i4",  # Each segment brings its own words, and its tokens count from the first of them.
    # By token, and by word.
    "tokens": "u2",
    "word_term": "i4",
    "word_flags": "u1",
    # By mention of a date.
    "mention_source": "i8",
    "mention_first": "i4",
    "mention_last": "i4",
}
_LISTED = np.dtype([("key", "i8"), ("word", "i4"), ("source", "i4")])
_SCANNED_AT_ONCE = 2048
_MOST_READINGS = 20_000
_BYTES_PER_READING = 250
_BYTES_PER_SOURCE, _BYTES_PER_PASSAGE, _BYTES_PER_WORD = 80, 20, 5


class Mentions(NamedTuple):
    """The dates that sources mention, as ranges of ordinals, in order of source."""

    source: Array
    first: Array
    last: Array


class Index:
    def __init__(self) -> None:
        self.terms = Vocabulary()
        self.speakers: dict[str, int] = {}
        self.named: dict[str, list[int]] = {}
        """For each term in a speaker's name, the speakers."""
        self.postings = Postings()
        self.shapes = Shapes()
        self.hidden: tuple[int, ...] = ()
        """The `seq` of each invisible source, in order."""
        self._columns = {name: Growing(dtype) for name, dtype in _COLUMNS.items()}
        self._derived: dict[object, Growing] = {}
        self._groups = Numbering()
        self._last_in_group = Growing(np.int64)
        self._words: dict[str, tuple[int, int, int, int]] = {}
        """The term, flags, cues and part in a shape of those that `add` has met lately."""

    def __len__(self) -> int:
        return len(self._columns["seq"].values)

    def __getitem__(self, column: str) -> Array:
        return self._columns[column].values

    @property
    def mentions(self) -> Mentions:
        return Mentions(self["mention_source"], self["mention_first"], self["mention_last"])

    @property
    def groups(self) -> int:
        return len(self._groups)

    @property
    def nbytes(self) -> int:
        return (
            len(self) * _BYTES_PER_SOURCE
            + len(self["size"]) * _BYTES_PER_PASSAGE
            + len(self["word_term"]) * _BYTES_PER_WORD
            + len(self._words) * _BYTES_PER_READING
            + sum(part.nbytes for part in (self["tokens"], self.terms, self.postings, self.shapes))
        )

    def derived(self, work_out: Callable[["Index", slice], Array]) -> Array:
        """A column by source, of what a function makes of these sources' unchanging columns."""
        column = self._derived.get(work_out) or self._derived.setdefault(work_out, Growing(np.float32))
        if len(column.values) < len(self):
            column.extend(work_out(self, slice(len(column.values), None)))
        return column.values

    def group(self, seq: int) -> int:
        """The number of the conversation with that `seq`."""
        return self._groups.get(seq)

    def rows(self, seqs: Iterable[int]) -> Array:
        """The numbers of the sources that have these values of `seq`."""
        wanted = np.fromiter(seqs, np.int64)
        rows = self["seq"].searchsorted(wanted)
        return rows[self["seq"].searchsorted(wanted, "right") > rows]

    def terms_in(self, passages: Array, *, common: bool = False) -> tuple[Array, Array]:
        """The terms of these passages in turn, and which of them each is in. Common words count only if asked for."""
        words, holders = self._words_in(passages)
        if not common:
            content = (self["word_flags"].take(words) & COMMON == 0).nonzero()[0]
            words, holders = words[content], holders[content]
        return self["word_term"].take(words).astype(np.intp), holders

    def add(self, source: Source) -> None:
        """As `extend`, for one short source, on which array operations would cost more than they save."""
        row, spans, texts = segment.describe(source, self._speaker(source.speaker or ""))
        number, known = len(self), len(self.terms)
        said: list[str] = []
        values = dict(zip(_STORED, row, strict=True), first_passage=len(self["size"]))
        for (start, end), text in zip(spans, texts, strict=True):
            first_token, words = len(self["tokens"]) + len(said), terms.words(text)
            self._append(start=start, end=end, size=len(words), first_token=first_token)
            self._append(first_word=len(self["word_term"]))
            for first, last in () if dates.TRIGGERS.isdisjoint(words) else segment.days(source, text):
                self._append(mention_source=number, mention_first=first, mention_last=last)
            said += words

        readings = self._read(said)
        word_terms, flags, classes, parts = zip(*readings, strict=True) if readings else [()] * 4
        self._tokens(len(said)).extend(np.arange(len(said)))
        self._columns["word_term"].extend(word_terms)
        self._columns["word_flags"].extend(flags)
        self.postings.add(number, [term for term, flags, _, _ in readings if not flags & COMMON])

        values["group"] = group = self._groups.add(source.group if source.kind == "message" else source.seq)
        if group == len(self._last_in_group.values):
            self._last_in_group.append(NONE)
        if (previous := self._last_in_group.values.item(group)) != NONE:
            self["following"][previous] = number
        self._last_in_group.values[group] = number
        values |= {"length": len(said), "novel": len(self.terms) - known, "cues": reduce(or_, classes, 0)}
        self._append(**values, visible=True, previous=previous, following=NONE)
        self._append(shape=self.shapes.add(sum(parts) % 2**32 or values["digest"], number, self._shaping))

    def extend(self, parts: Iterable[tuple[Segment, Lexicon | None]], last_seq: int) -> None:
        """Add segments, which reach to about `last_seq`. Terms, groups and shapes are numbered once for them all."""
        first, first_word, listed = len(self), len(self["word_term"]), Growing(_LISTED)
        texts: dict[int, bytes] = {}  # Each segment's words, by the number of the first.
        shapes = Growing(np.uint32)
        for words, meanings in parts:
            if len(words.sources):
                meanings = meanings or lexicon.of(words)
                texts[len(self["word_term"])] = words.vocabulary
                self._copy(words, meanings, listed, share := min(1, words.sources["seq"].item(-1) / last_seq))
                shapes.extend(meanings.sources["shape"], share)
        if len(self) == first:
            return
        entries, word_terms = listed.values, self["word_term"][first_word:]
        numbers, new = self.terms.extend(entries["key"], entries["word"], self["word_flags"], texts)
        novel = np.bincount(entries["source"][new] - first, minlength=len(self) - first)
        del entries, listed, texts
        word_terms[:] = numbers[word_terms]
        self.postings.file(numbers)
        self._columns["novel"].extend(novel)
        self._columns["shape"].extend(self.shapes.extend(shapes.values, first, self._shaping))
        self["group"][first:] = self._groups.extend(self["group"][first:])[0]
        for name, fill in (("visible", True), ("previous", NONE), ("following", NONE)):
            self._columns[name].resize(len(self), fill)
        self._last_in_group.resize(self.groups, NONE)
        self._link(np.arange(first, len(self)))

    def scan(self, wanted: Array) -> Postings:
        """Postings for common words, which are half of all text and too seldom searched for to keep any."""
        found, wanted = Postings(), distinct(wanted)
        chosen = np.isin(self["word_term"], wanted)
        bounds = np.append(self["first_passage"][::_SCANNED_AT_ONCE], len(self["size"]))
        for first, passages in zip(count(0, _SCANNED_AT_ONCE), map(slice, bounds[:-1], bounds[1:])):
            starts = self["first_token"][self["first_passage"][first : first + _SCANNED_AT_ONCE]]
            words = self["first_word"][passages].astype(np.intp).repeat(self["size"][passages])
            words += self["tokens"][starts[0] :][: len(words)]
            places = np.flatnonzero(chosen.take(words))
            holders = owners(np.diff(places.searchsorted(starts - starts[0]), append=len(places)))
            local = wanted.searchsorted(self["word_term"][words[places]])
            found.extend(first, *postings.invert(local, holders, len(wanted)))
            found.file(wanted)
        return found

    def holders(self, text: str) -> list[int]:
        """The `seq` of each visible source that has all of these words."""
        words = terms.words(text)
        wanted = np.array([self.terms[stem] for stem in terms.stems(words)])
        if not len(wanted) or NONE in wanted:
            return []
        # By word and not by term: "willing" gives postings to the term of "Will", which has none of its own.
        rare = distinct(wanted[[not flags & COMMON for flags in lexicon.read(words).flags]])
        wanted = distinct(wanted)
        _, rows, _ = self.postings.find(rare) if len(rare) else self.scan(wanted).find(wanted)
        complete = np.bincount(rows, minlength=len(self)) >= (len(rare) or len(wanted))
        found: list[int] = self["seq"][complete & self["visible"]].tolist()
        return found

    def hide(self, seqs: Collection[int]) -> None:
        """Make these sources, and only these, invisible."""
        if (hidden := tuple(sorted(seqs))) != self.hidden:
            self.hidden = hidden
            self["visible"][:] = True
            self["visible"][self.rows(hidden)] = False
            self["previous"][:] = self["following"][:] = self._last_in_group.values[:] = NONE
            self._link(np.flatnonzero(self["visible"]))

    def _read(self, words: list[str]) -> list[tuple[int, int, int, int]]:
        if len(self._words) > _MOST_READINGS:
            self._words.clear()
        if new := [word for word in words if word not in self._words]:
            for word, key, flags, classes, part in zip(new, *lexicon.read(new), strict=True):
                self._words[word] = self.terms.add(word, key, flags), flags, classes, part
        return list(map(self._words.__getitem__, words))

    def _append(self, **values: int) -> None:
        for name, value in values.items():
            self._columns[name].append(value)

    def _copy(self, words: Segment, meanings: Lexicon, listed: Growing, share: float) -> None:
        """Add all that a segment says by itself. Its groups are left as keys, and its terms as places in `listed`."""
        sources, passages = words.sources, words.passages
        first, first_word = len(self), len(self["word_term"])
        new = {name: sources[name] for name in _STORED} | {
            # Only messages lean on their neighbours. A note or a section stands alone, as a group of one.
            "group": np.where(sources["kind"] == KINDS["message"], sources["group"], sources["seq"]),
            "speaker": np.array([self._speaker(name) for name in words.speakers])[sources["speaker"]],
            "first_passage": offsets(sources["passages"])[:-1] + len(self["size"]),
            "length": meanings.sources["length"],
            "cues": meanings.sources["cues"],
            "start": passages["start"],
            "end": passages["end"],
            "size": passages["tokens"],
            "first_token": offsets(passages["tokens"])[:-1] + len(self["tokens"]),
            "first_word": np.full(len(passages), first_word),
            "word_term": meanings.words["term"] + len(listed.values),
            "word_flags": meanings.words["flags"],
            "mention_source": first + sources["seq"].searchsorted(words.mentions["seq"]),
            "mention_first": words.mentions["first"],
            "mention_last": words.mentions["last"],
        }
        for name, values in new.items():
            self._columns[name].extend(values, share)
        self._tokens(len(meanings.words)).extend(words.tokens, share)
        entries = np.empty(len(meanings.terms), _LISTED)
        entries["key"], entries["word"] = meanings.terms["key"], meanings.terms["word"] + first_word
        entries["source"] = meanings.terms["source"] + np.int32(first)
        listed.extend(entries, share)
        self.postings.extend(first, meanings.terms["postings"], meanings.holders, meanings.counts, share)

    def _tokens(self, words: int) -> Growing:
        """That column, wide enough to number so many words."""
        if words > 1 << 16:
            self._columns["tokens"].widen(np.uint32)
        return self._columns["tokens"]

    def _words_in(self, passages: Array) -> tuple[Array, Array]:
        sizes = self["size"][passages]
        words = self["first_word"][passages].astype(np.intp).repeat(sizes)
        words += self["tokens"][ranges(self["first_token"][passages], sizes)]
        return words, owners(sizes)

    def _shaping(self, sources: Array) -> tuple[Array, Array]:
        counts = self["passages"][sources]
        words, holders = self._words_in(ranges(self["first_passage"][sources], counts))
        shaping = self["word_flags"][words] & SHAPING > 0
        return self["word_term"][words[shaping]], owners(counts)[holders[shaping]]

    def _link(self, rows: Array) -> None:
        rows = rows[np.argsort(self["group"][rows], kind="stable")]
        bounds = runs(groups := self["group"][rows])
        previous, groups = np.roll(rows, 1), groups[bounds[:-1]]
        previous[bounds[:-1]] = self._last_in_group.values[groups]
        self["previous"][rows] = previous
        self["following"][previous[previous != NONE]] = rows[previous != NONE]
        self._last_in_group.values[groups] = rows[bounds[1:] - 1]

    def _speaker(self, name: str) -> int:
        if name not in self.speakers:
            self.speakers[name] = len(self.speakers)
            words = [word for word in terms.words(name) if not cues.of(word) & COMMON]
            for stem in set(terms.stems(words)):
                self.named.setdefault(stem, []).append(self.speakers[name])
        return self.speakers[name]

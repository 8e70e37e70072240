"""A segment: all that search needs to know about a run of sources, in arrays that load without parsing."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, pairwise
from typing import get_args

import numpy as np

from backstory.arrays import Array, distinct, owners
from backstory.records import Kind, Origin
from backstory.store.spaces import Source
from backstory.text import cues, dates, passages, terms
from backstory.text.passages import Span
from backstory.times import micros

ORIGINS = {origin: code for code, origin in enumerate(get_args(Origin))}
KINDS = {kind: code for code, kind in enumerate(get_args(Kind))}
SOURCE = np.dtype(
    [
        *[("seq", "<i8"), ("group", "<i8"), ("at", "<i8")],
        ("day", "<i4"),  # The speaker's own date, as an ordinal; 0 if undated.
        *[("speaker", "<i4"), ("digest", "<u4"), ("passages", "<i4"), ("origin", "u1"), ("kind", "u1")],
        ("asks", "?"),  # Whether it is a user's question or request, and no more.
        ("work", "u1"),  # The actions of its tool calls, and `SILENT`.
    ]
)
SILENT = 128
"""Marks an assistant's message that says nothing, or only what it is about to look at."""
PASSAGE = np.dtype([("start", "<i4"), ("end", "<i4"), ("tokens", "<i4")])
MENTION = np.dtype([("seq", "<i8"), ("first", "<i4"), ("last", "<i4")])

# Every pair of ideographs is a word. Past this point a text is found by single ones, of which there are few.
_PAIRED_CHARACTERS = 200_000
_UNDATED_ORIGINS = ("assistant", "tool")  # Dates in their long texts are seldom events in anyone's life.


@dataclass(frozen=True)
class Segment:
    vocabulary: bytes
    """Its distinct words in order of first use, with spaces between them."""
    speakers: list[str]
    sources: Array
    passages: Array
    mentions: Array
    tokens: Array
    """The words of each passage in turn, as positions in `words`."""

    @property
    def words(self) -> list[str]:
        return self.vocabulary.decode().split()

    def encode(self, more: Sequence[Array] = ()) -> bytes:
        tokens = self.tokens.astype("<u2" if self.tokens.max(initial=0) < 1 << 16 else "<u4")
        parts = [self.sources, self.passages, self.mentions, tokens, *more]
        data = [self.vocabulary, *(part.tobytes() for part in parts)]
        header = json.dumps([self.speakers, tokens.dtype.str, list(map(len, data))])
        return b"".join([header.encode(), b"\n", *data])

    @classmethod
    def decode(cls, data: bytes) -> tuple["Segment", list[memoryview]]:
        """The segment, and the bytes of any `more` arrays."""
        start = data.index(b"\n") + 1
        speakers, token_type, sizes = json.loads(data[:start])
        vocabulary, *parts = (memoryview(data)[a:b] for a, b in pairwise(accumulate(sizes, initial=start)))
        arrays = map(np.frombuffer, parts, (SOURCE, PASSAGE, MENTION, token_type))
        return cls(bytes(vocabulary), speakers, *arrays), parts[4:]


def digest(text: str) -> int:
    """Equal for texts that say the same thing in the same words."""
    return zlib.crc32(text.strip().encode("utf-8", "replace"))


def describe(source: Source, speaker: int) -> tuple[tuple[int, ...], list[Span], list[str]]:
    """A source's row of `SOURCE`, its passages, and the text that each of them is found by."""
    seq, _, kind, origin, _, group, _, at, dated, text, place, _ = source
    spans = passages.spans(text)
    texts = [text[a:b] if a < _PAIRED_CHARACTERS else terms.unpaired(text[a:b]) for a, b in spans]
    day, asks = at.toordinal() * dated, origin == "user" and kind == "message" and cues.only_asks(text)
    codes = ORIGINS[origin], KINDS[kind], asks, _work(source)
    row = (seq, group, micros(at), day, speaker, digest(text), len(spans), *codes)
    # A section's heading says what each of its passages is about.
    return row, spans, [f"{place}\n{passage}" for passage in texts] if place else texts


def days(source: Source, passage: str) -> list[tuple[int, int]]:
    """The ranges of days that a passage mentions, as ordinals."""
    if not source.dated or source.origin in _UNDATED_ORIGINS:
        return []
    return [(m.first.toordinal(), m.last.toordinal()) for m in dates.mentions(passage, source.at.date())]


def build(sources: Sequence[Source]) -> Segment:
    speakers: dict[str, int] = defaultdict(count().__next__)
    rows, spans, texts = [], [], []
    for source in sources:
        row, cuts, passage_texts = describe(source, speakers[source.speaker or ""])
        rows.append(row)
        spans += cuts
        texts += passage_texts
    table = np.array(rows, SOURCE)
    words, tokens, counts = terms.split(texts)
    pieces = np.empty(len(spans), PASSAGE)
    pieces["start"], pieces["end"] = np.array(spans, np.int32).reshape(-1, 2).T
    pieces["tokens"] = counts

    triggers = np.fromiter(map(dates.TRIGGERS.__contains__, words), bool, len(words))
    dating = distinct(owners(counts)[triggers[tokens]])
    mentions = [
        (sources[owner].seq, *mention)
        for passage, owner in zip(dating.tolist(), owners(table["passages"])[dating].tolist(), strict=True)
        for mention in days(sources[owner], texts[passage])
    ]
    return Segment(_spelled(words), list(speakers), table, pieces, np.array(mentions, MENTION), tokens)


def _work(source: Source) -> int:
    if source.kind != "message" or source.origin != "assistant":
        return 0
    return sum({call.action.value for call in source.calls}) + SILENT * (not source.speech)


def merge(segments: Sequence[Segment]) -> Segment:
    """The segment that `build` would make of all their sources."""
    if len(segments) == 1:
        return segments[0]
    words: dict[str, int] = defaultdict(count().__next__)
    speakers: dict[str, int] = defaultdict(count().__next__)
    tokens, tables = [], []
    for segment in segments:
        tokens.append(_numbered(segment.words, words)[segment.tokens])
        tables.append(segment.sources.copy())
        tables[-1]["speaker"] = _numbered(segment.speakers, speakers)[segment.sources["speaker"]]
    return Segment(
        _spelled(words),
        list(speakers),
        np.concatenate(tables),
        np.concatenate([segment.passages for segment in segments]),
        np.concatenate([segment.mentions for segment in segments]),
        np.concatenate(tokens),
    )


def without(segment: Segment, seqs: Sequence[int] | Array) -> Segment:
    """The segment less these sources, and less the words and speakers that only they had."""
    sources = ~np.isin(segment.sources["seq"], seqs)
    pieces = np.repeat(sources, segment.sources["passages"])
    words, tokens = _renumbered(segment.words, segment.tokens[np.repeat(pieces, segment.passages["tokens"])])
    table = segment.sources[sources]
    speakers, table["speaker"] = _renumbered(segment.speakers, table["speaker"])
    mentions = segment.mentions[~np.isin(segment.mentions["seq"], seqs)]
    return Segment(_spelled(words), speakers, table, segment.passages[pieces], mentions, tokens)


def _renumbered(names: list[str], uses: Array) -> tuple[list[str], Array]:
    """The names that are used, in the order of first use, since their old order tells of the text that set it."""
    firsts = np.full(len(names), len(uses))
    np.minimum.at(firsts, uses, np.arange(len(uses)))
    order = firsts.argsort()
    used = order[: np.count_nonzero(firsts < len(uses))]
    return [names[number] for number in used.tolist()], order.argsort()[uses]


def _numbered(names: list[str], numbers: dict[str, int]) -> Array:
    return np.fromiter(map(numbers.__getitem__, names), np.uint32, len(names))


def _spelled(words: Iterable[str]) -> bytes:
    return " ".join(words).encode()

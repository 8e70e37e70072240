"""What a segment's words mean to search: their terms, which sources hold each, and what each source is like."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from backstory.arrays import Array, offsets, owners
from backstory.recall.index import postings, shapes
from backstory.recall.index.segment import Segment
from backstory.text import cues, terms
from backstory.text.cues import Cue

# A word's flags.
COMMON = Cue.COMMON.value
SHAPING = 2
"""It is part of a source's shape."""
MEANINGFUL = 4
"""A model may have a vector for it."""

_WORD = np.dtype([("term", "<i4"), ("flags", "u1")])
# `word` and `source` are the first to have the term.
_TERM = np.dtype([("key", "<i8"), ("word", "<i4"), ("source", "<u2"), ("postings", "<u2")])
_SOURCE = np.dtype([("length", "<i4"), ("cues", "<u2"), ("shape", "<u4")])


class Lexicon(NamedTuple):
    """Terms are numbered within the segment, in order of first use, and so are sources."""

    words: Array
    terms: Array
    sources: Array
    holders: Array
    """For each term in turn, the sources that hold it as a word that is not common."""
    counts: Array
    """How many times each of those holds it."""


class Readings(NamedTuple):
    """By word."""

    keys: Sequence[int]
    """Of its term."""
    flags: list[int]
    cues: list[int]
    parts: list[int]
    """What it adds to a shape."""


def keys(stems: Sequence[str]) -> Sequence[int]:
    digests = [blake2b(stem.encode(), digest_size=8).digest() for stem in stems]
    return struct.unpack(f">{len(stems)}q", b"".join(digests))


def read(words: Sequence[str]) -> Readings:
    classes, parts = list(map(cues.of, words)), list(map(shapes.of_word, words))
    flags = [
        (bits & COMMON or MEANINGFUL * (len(word) > 2 and (word.isalpha() or not word.isascii())))
        | (part and SHAPING)
        for word, bits, part in zip(words, classes, parts, strict=True)
    ]
    return Readings(keys(terms.stems(words)), flags, classes, parts)


def of(segment: Segment) -> Lexicon:
    readings, tokens = read(segment.words), segment.tokens.astype(np.intp)
    bounds = offsets(segment.passages["tokens"])[offsets(segment.sources["passages"])]
    sources = np.zeros(len(segment.sources), _SOURCE)
    sources["length"] = np.diff(bounds)
    said = np.flatnonzero(sources["length"])
    classes, parts = np.array(readings.cues, np.uint16), np.array(readings.parts, np.uint32)
    sources["cues"][said] = np.bitwise_or.reduceat(classes.take(tokens), bounds[said])
    sources["shape"][said] = np.add.reduceat(parts.take(tokens), bounds[said], dtype=np.uint32)
    sources["shape"] = np.where(sources["shape"], sources["shape"], segment.sources["digest"])
    return _assembled(tokens, readings.keys, np.array(readings.flags, np.uint8), sources)


def of_part(part: Segment, whole: Segment, known: Lexicon) -> Lexicon:
    """As `of`, from the lexicon of the whole, which is several times as quick."""
    places = dict(zip(whole.words, count()))
    words = known.words[[places[word] for word in part.words]]
    sources = known.sources[whole.sources["seq"].searchsorted(part.sources["seq"])]
    return _assembled(part.tokens, known.terms["key"][words["term"]].tolist(), words["flags"], sources)


def decode(parts: Sequence[memoryview]) -> Lexicon:
    types: list[DTypeLike] = [_WORD, _TERM, _SOURCE, "<u2", "u1"]
    return Lexicon(*(np.frombuffer(part, dtype) for part, dtype in zip(parts, types, strict=True)))


def _assembled(tokens: Array, keys: Sequence[int], flags: Array, sources: Array) -> Lexicon:
    numbers: dict[int, int] = defaultdict(count().__next__)
    words = np.empty(len(keys), _WORD)
    words["term"], words["flags"] = list(map(numbers.__getitem__, keys)), flags
    used, users = words["term"].take(tokens), owners(sources["length"])
    content = np.flatnonzero((flags & COMMON == 0).take(tokens))
    sizes, holders, counts = postings.invert(used[content], users[content], len(numbers))
    # Terms are numbered as they first appear, so the highest number so far shows where that is.
    firsts = np.maximum.accumulate(used).searchsorted(np.arange(len(numbers), dtype=used.dtype))
    table = np.empty(len(numbers), _TERM)
    table["key"], table["postings"] = list(numbers), sizes
    table["word"], table["source"] = tokens[firsts], users[firsts]
    return Lexicon(words, table, sources, holders, counts)

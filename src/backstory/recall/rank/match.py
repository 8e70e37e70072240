"""How closely some sources match a question, passage by passage."""

import numpy as np

from backstory.arrays import Array, maxima, offsets, owners, ranges
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE
from backstory.recall.rank.question import Question

_USUAL_WORDS = 50


class Match:
    """Arrays by source, `best` apart, have a spare last row of zeros for a neighbour that does not exist."""

    def __init__(self, question: Question, view: View, rows: Array) -> None:
        index, count = view.index, len(rows) + 1
        counts = index["passages"][rows]
        self.passages = ranges(index["first_passage"][rows], counts)
        self.sources = owners(counts)
        """By passage: whose it is."""
        self.bounds = offsets(counts)
        """Where each source's passages start."""

        sizes = index["size"][self.passages]
        self.terms, holders = index.terms_in(self.passages, common=question.all_common)
        """The terms of all the passages, common words apart."""
        self.term_passages = holders
        self.term_bounds = holders.searchsorted(np.arange(len(sizes) + 1))
        covered, exact, phrases = self._by_words(question, len(index.terms), sizes)

        self._sentences = view.sentences if question.vector is not None else None
        self._vector_rows, cosine = np.full(len(sizes), NONE), np.zeros(len(sizes))
        if self._sentences and question.vector is not None:
            self._vector_rows = self._sentences.rows(index, self.passages)
            known = np.flatnonzero(self._vector_rows != NONE)
            cosines = self._sentences.cosines(self._vector_rows[known], question.vector)
            cosine[known] = np.maximum(cosines - question.baseline, 0) / (1 - question.baseline)

        # Rounded, so that equal passages tie however the sums were ordered.
        self.strength = (covered @ question.shares + exact + 0.5 * phrases + cosine).round(5)
        """By passage: how good a quote it would be."""
        self.best = np.lexsort((-self.strength, self.sources))[self.bounds[:-1]]
        """By source: its best passage."""
        self._vector_rows = np.append(self._vector_rows[self.best], NONE)
        self.embedded = self._vector_rows != NONE
        self.covered = np.zeros((count, len(question.words)), np.float32)
        """By source and query word: the likeness of the closest word in the best passage."""
        self.covered[:-1] = covered[self.best]
        self.anywhere = self.covered.copy()
        """The same, in any passage."""
        if len(sizes) > len(rows):
            self.anywhere[:-1] = np.maximum.reduceat(covered, self.bounds[:-1])
        self.exact = maxima(self.sources, exact, count)
        """By source: BM25, as a share of the most that there could be."""
        self.phrases = maxima(self.sources, phrases, count)
        self.cosine = maxima(self.sources, cosine, count)
        """By source: its best cosine, on a scale where unrelated sentences have 0."""

    def units(self, sources: Array) -> Array:
        """The vectors, of length 1, of these sources' best passages; zeros where there is none."""
        if not self._sentences:
            return np.zeros((len(sources), 1), np.float32)
        return self._sentences.units(self._vector_rows[sources])

    def _by_words(self, question: Question, vocabulary: int, sizes: Array) -> tuple[Array, Array, Array]:
        # Few tokens have anything to do with the query, and the rest of the work is on those.
        slots = np.full(vocabulary, NONE, np.int32)
        slots[question.related] = np.arange(len(question.related))
        slot = slots[self.terms]
        places = np.flatnonzero(slot != NONE)
        width = len(question.words)
        found = question.likeness.take(slot[places], axis=0).ravel()
        cells = np.flatnonzero(found > 0)
        likeness, places, words = found[cells], places[cells // width], cells % width
        cells = self.term_passages[places] * width + words
        covered = maxima(cells, likeness, len(sizes) * width).reshape(len(sizes), width)
        same = np.flatnonzero(likeness == 1)
        repeats = np.bincount(cells[same], minlength=covered.size).reshape(covered.shape)
        exact = repeats / (repeats + (0.45 + 0.45 * sizes / _USUAL_WORDS)[:, None]) @ question.shares
        return covered, exact, self._phrases(question, places[same], words[same])

    def _phrases(self, question: Question, places: Array, words: Array) -> Array:
        """By passage: the weight of the query's neighbouring words that are neighbours there too."""
        shares, (first, second) = question.shares, question.pairs.T
        numbers = np.full((len(shares), len(shares)), NONE)
        numbers[first, second] = numbers[second, first] = np.arange(len(first))
        pairs, passages = numbers[words[:-1], words[1:]], self.term_passages[places]
        close = (pairs != NONE) & (places[1:] - places[:-1] <= 2) & (passages[:-1] == passages[1:])
        held = np.zeros((len(self.passages), len(first)), np.float32)
        held[passages[1:][close], pairs[close]] = 1
        found: Array = held @ ((shares[first] + shares[second]) / 2)
        return found

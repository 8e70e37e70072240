"""Counts sources by shape, which is the same for texts that differ only in numbers, dates and short words."""

import zlib
from collections.abc import Callable

import numpy as np

from backstory.arrays import Array, Growing, distinct, looked_up
from backstory.recall.index.numbering import Numbering
from backstory.text import dates

ROUTINE = 24
"""Sources of a shape that has this many are routine, as scheduled messages are."""

_FEWEST_TERMS = 3

TermsOf = Callable[[Array], tuple[Array, Array]]
"""Gives the terms that make up the shapes of some sources, and for each which of the sources it is from."""


def of_word(word: str) -> int:
    """A source's shape is the sum of these. An id such as `3fa9` is indexed by its letters too."""
    if not word.isalpha() or word in dates.TRIGGERS:
        return 0
    return 0 if word.isascii() and (len(word) < 4 or not word.strip("abcdef")) else zlib.crc32(word.encode())


class Shapes:
    def __init__(self) -> None:
        self._numbering = Numbering()
        self._counts = Growing(np.int32)
        self._repeats = Growing(np.int32)  # By term.

    @property
    def nbytes(self) -> int:
        return self._numbering.nbytes + self._counts.values.nbytes + self._repeats.values.nbytes

    def add(self, shape: int, source: int, terms_of: TermsOf) -> int:
        """Count a source, and return its shape's number."""
        if (number := self._numbering.add(shape)) == len(self._counts.values):
            self._counts.append(0)
        self._counts.values[number] = count = self._counts.values.item(number) + 1
        if count >= ROUTINE:
            self._repeat(np.array([1 if count > ROUTINE else count - 1]), *terms_of(np.array([source])))
        return number

    def extend(self, shapes: Array, first: int, terms_of: TermsOf) -> Array:
        """The same, for the sources from `first` on."""
        numbers, _ = self._numbering.extend(shapes)
        self._counts.resize(len(self._numbering))
        counts, added = self._counts.values, np.bincount(numbers, minlength=len(self._numbering))
        counts += added
        examples = np.empty(len(counts), np.intp)
        examples[numbers] = np.arange(first, first + len(numbers))
        if len(routine := np.flatnonzero((added > 0) & (counts >= ROUTINE))):
            counts, added = counts[routine], added[routine]
            self._repeat(np.where(counts - added >= ROUTINE, added, counts - 1), *terms_of(examples[routine]))
        return numbers

    def routine(self, shapes: Array) -> Array:
        found: Array = self._counts.values[shapes] >= ROUTINE
        return found

    def repeats(self, terms: Array) -> Array:
        """For each term, how many of the sources that hold it only repeat another."""
        return looked_up(self._repeats.values, terms)

    def _repeat(self, times: Array, terms: Array, whose: Array) -> None:
        pairs = distinct(whose << 32 | terms)
        terms, whose = pairs & 0xFFFFFFFF, pairs >> 32
        telling = np.bincount(whose)[whose] >= _FEWEST_TERMS
        self._repeats.resize(max(len(self._repeats.values), terms.max(initial=0) + 1))
        np.add.at(self._repeats.values, terms, (times[whose] * telling).astype(np.int32))

"""One space's terms, numbered in order of first use. Only their hashes are kept, and a few words that spell them."""

from itertools import pairwise

from backstory.arrays import Array
from backstory.recall.index import lexicon
from backstory.recall.index.lexicon import MEANINGFUL
from backstory.recall.index.numbering import NONE, Numbering

_MOST_SPELLINGS = 50_000
_BYTES_PER_SPELLING = 150


class Vocabulary:
    def __init__(self) -> None:
        self.spellings: list[tuple[int, str]] = []
        """The earliest terms whose first word is meaningful, with that word."""
        self._numbering = Numbering()

    def __len__(self) -> int:
        return len(self._numbering)

    def __contains__(self, term: str) -> bool:
        return self[term] != NONE

    def __getitem__(self, term: str) -> int:
        """Its number, or `NONE`."""
        return self._numbering.get(*lexicon.keys([term]))

    @property
    def nbytes(self) -> int:
        return self._numbering.nbytes + len(self.spellings) * _BYTES_PER_SPELLING

    def add(self, word: str, key: int, flags: int) -> int:
        """The number of a word's term."""
        if (number := self._numbering.get(key)) == NONE:
            number = self._numbering.add(key)
            if flags & MEANINGFUL and len(self.spellings) < _MOST_SPELLINGS:
                self.spellings.append((number, word))
        return number

    def extend(self, keys: Array, words: Array, flags: Array, texts: dict[int, bytes]) -> tuple[Array, Array]:
        """As `Numbering.extend`. Each key has a word, by number; `texts` spell the words from some numbers on."""
        numbers, firsts = self._numbering.extend(keys)
        spelled = firsts[flags[words[firsts]] & MEANINGFUL > 0][: _MOST_SPELLINGS - len(self.spellings)]
        bounds = [*words[spelled].searchsorted(list(texts)).tolist(), len(spelled)]
        for (first, text), span in zip(texts.items(), pairwise(bounds), strict=True):
            if len(some := spelled[slice(*span)]):
                said = text.split()
                spellings = (said[word].decode() for word in (words[some] - first).tolist())
                self.spellings += zip(numbers[some].tolist(), spellings, strict=True)
        return numbers, firsts

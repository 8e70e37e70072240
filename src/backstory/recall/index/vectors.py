"""One space's vectors in memory: of its words, and of its passages."""

import numpy as np

from backstory.arrays import Array, Growing, largest, product, signs
from backstory.embeddings.models import SCALE, EmbeddingModel
from backstory.recall.index.rows import Fetch, Rows
from backstory.recall.index.tables import Part
from backstory.recall.index.word_index import NONE, Index

_MOST_WORDS = 10_000
_EXACT_UP_TO = 1024
# So that what is made along the way stays in the processor's cache.
_WORDS_AT_ONCE, _ROWS_AT_ONCE, _SIGNS_AT_ONCE = 1024, 256, 32_768


class WordVectors:
    """Made when first needed, and never stored: looking a word up is as quick as reading it back."""

    def __init__(self) -> None:
        self._seen = 0
        self._terms = Growing(np.intp)
        self._matrix: Growing | None = None

    @property
    def nbytes(self) -> int:
        return self._matrix.values.nbytes if self._matrix else 0

    def similarities(self, index: Index, model: EmbeddingModel, words: list[str]) -> tuple[Array, Array]:
        """The terms that have a vector, and for each of them (a row) its cosine with each of `words`."""
        self._catch_up(index, model)
        known, vectors = model.words(words)
        if not self._matrix or not len(known):
            return self._terms.values, np.zeros((len(self._terms.values), len(words)), np.float32)
        columns = np.zeros((vectors.shape[1], len(words)), np.float32)
        columns[:, known] = vectors.T
        found = product(self._matrix.values, columns)
        found /= SCALE**2
        return self._terms.values, found

    def _catch_up(self, index: Index, model: EmbeddingModel) -> None:
        # Words that a space first meets very late are rare ones, which are best matched exactly.
        spellings = index.terms.spellings
        while self._seen < len(spellings) and (room := _MOST_WORDS - len(self._terms.values)):
            terms, words = zip(*spellings[self._seen : self._seen + min(room, _WORDS_AT_ONCE)], strict=True)
            known, vectors = model.words(words)
            if len(known):
                self._matrix = self._matrix or Growing(np.float32, vectors.shape[1])
                self._matrix.reserve(min(len(spellings) - self._seen, room) + len(self._terms.values))
                self._matrix.extend(vectors)
                self._terms.extend(np.array(terms)[known])
            self._seen += len(words)


def outline(vectors: Array) -> Array:
    """A row of 64-bit words for each vector: its signs, and then its length squared."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
    return np.column_stack([signs(vectors), squares.astype("<u8")])


class SentenceVectors:
    def __init__(self, width: int, fetch: Fetch | None = None) -> None:
        self.width = width
        self._vectors = Rows(width, fetch)
        self._norms = Growing(np.float32)
        self._signs = [Growing(np.uint64) for _ in range(0, width, 64)]
        self._rows = Growing(np.int32)  # By passage.
        self._readable = 0

    def __len__(self) -> int:
        """Vectors of zeros, for texts that the model cannot read, do not count."""
        return self._readable

    @property
    def nbytes(self) -> int:
        return self._vectors.nbytes + len(self._norms.values) * (8 * len(self._signs) + 8)

    def extend(self, index: Index, part: Part) -> None:
        """Add the vectors of the first passages of each source."""
        seqs, first = part.seqs, len(self._norms.values)
        *words, squares = (part.rows.view("<u8") if part.paged else outline(part.rows)).T
        sources, readable = index["seq"].searchsorted(seqs), squares.nonzero()[0]
        passages = index["first_passage"][sources[readable]] + readable - seqs.searchsorted(seqs[readable])
        self._rows.resize(len(index["start"]), NONE)
        self._rows.values[passages] = readable + first
        self._readable += len(readable)
        share = (sources.item(-1) + 1) / len(index)
        self._vectors.extend(part, sources, share)
        for column, values in zip((self._norms, *self._signs), (np.sqrt(squares), *words), strict=True):
            column.extend(values, share)

    def nearest(self, query: Array, allowed: Array) -> tuple[Array, Array]:
        """The allowed sources that are closest to `query`, once for each close passage, and the cosines."""
        wanted = allowed.take(self._vectors.sources)
        if self._readable < len(wanted):
            wanted &= self._norms.values > 0
        # Comparing signs is 30 times as quick, and finds the neighbourhood.
        rows = largest(
            self._agreement(query) * wanted if len(wanted) > _EXACT_UP_TO else wanted, _EXACT_UP_TO
        )
        return self._vectors.sources[rows].astype(np.intp), self.cosines(rows, query)

    def rows(self, index: Index, passages: Array) -> Array:
        """Where the vector of each passage is, or `NONE`."""
        self._rows.resize(len(index["start"]), NONE)
        found: Array = self._rows.values[passages]
        return found

    def cosines(self, rows: Array, query: Array) -> Array:
        vector, products = query.astype(np.float32), np.empty(len(rows), np.float32)
        vectors = self._vectors.take(rows)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            np.dot(vectors[some].astype(np.float32), vector, out=products[some])
        found: Array = products / (self._norms.values[rows] * np.sqrt(vector @ vector))
        return found

    def units(self, rows: Array) -> Array:
        """These vectors with length 1, and zeros for `NONE`."""
        found, known = np.zeros((len(rows), self.width), np.float32), rows != NONE
        found[known] = self._vectors.take(rows[known]) * (1 / self._norms.values[rows[known], None])
        return found

    def _agreement(self, query: Array) -> Array:
        """By vector: 1 more than the number of signs that it shares with `query`."""
        found = np.full(len(self._norms.values), self.width + 1, np.int16)
        [words] = signs(query[None])
        for start in range(0, len(found), _SIGNS_AT_ONCE):
            some = slice(start, start + _SIGNS_AT_ONCE)
            for column, word in zip(self._signs, words, strict=True):
                found[some] -= np.bitwise_count(column.values[some] ^ word)
        return found

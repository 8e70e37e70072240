"""Statements: the sentences in which a user states a fact, changes voice, or asks for something to be forgotten."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from backstory.arrays import Array, Growing, product, signs
from backstory.classifier import forgetting, network, voices
from backstory.classifier.labels import COLUMNS, Label
from backstory.embeddings.models import EmbeddingModel
from backstory.recall.index.rows import Fetch, Rows
from backstory.recall.index.tables import Part
from backstory.recall.index.word_index import Index
from backstory.store.spaces import Source
from backstory.text import people, voice, words
from backstory.text.codec import to_bytes

STATEMENT = np.dtype(
    [
        *[("start", "<i4"), ("end", "<i4")],
        ("subject", "<u4"),  # A hash of whom it is about; 0 for the speaker.
        ("words", "<u8", 4),  # A bit for the hash of each of its stems.
        ("labels", "u1", COLUMNS),
        ("vector", "i1", network.VECTOR_WIDTH),
    ]
)
_SIGNS = network.VECTOR_WIDTH // 64
_OUTLINE = np.dtype(
    [
        ("start", "<i4"),
        ("end", "<i4"),
        ("squares", "<i4"),
        ("labels", "u1", COLUMNS),
        ("signs", "<u8", _SIGNS),
    ]
)
_LAYOUT = 3  # Raise it with anything that changes which sentences are read, or how they are stored.
_KEPT_FOR = np.array([Label.FACT, Label.FORGET, Label.FICTION, Label.HYPOTHESIS, Label.DRAFT, Label.RESUME])
# Words alone rule out most sentences, and only the rest are embedded.
_WORTH_EMBEDDING, _WORTH_KEEPING = 0.03, 0.1
_LONGEST_NOTE = 400
_NOTHING = Part(np.zeros(0, np.int64), np.zeros((0, STATEMENT.itemsize), np.int8))
_BYTES_PER_STATEMENT = COLUMNS + 8 * _SIGNS + 48
_LETTER = re.compile(r"[^\W\d_]")


def usable(model: EmbeddingModel | None) -> EmbeddingModel | None:
    """The model, if it is the one whose vectors the classifier reads."""
    return model if model and model.recipe == network.shipped().model else None


def recipe(model: EmbeddingModel | None) -> str:
    versions = " ".join(map(network.version, (network.WEIGHTS, forgetting.WEIGHTS)))
    return f"{_LAYOUT} {versions} {'vectors' if usable(model) else 'words'}"


def has_statements(source: Source) -> bool:
    return source.kind == "note" or (source.kind == "message" and source.origin == "user")


def find(sources: Iterable[Source], model: EmbeddingModel | None, embedded: int | None = None) -> Part:
    """The sources' statements. Only the last `embedded` get a vector."""
    spans = [(source, span) for source in filter(has_statements, sources) for span in _spans(source)]
    texts = [source.text[start:end] for source, (start, end) in spans]
    notes = [n for n, (source, _) in enumerate(spans) if source.kind == "note"]
    labels = (classify := network.shipped())(texts)
    labels[:, Label.FORGET] = asking = [forgetting.probability(text) for text in texts]
    if not (chosen := sorted({*notes, *_likely(labels, _WORTH_EMBEDDING)})):
        return _NOTHING
    rows = np.zeros(len(spans), STATEMENT)
    if model := usable(model):
        chosen = chosen[-(embedded or len(chosen)) :]
        rows["vector"][chosen] = vectors = model.sentences([texts[n] for n in chosen])
        labels[chosen] = classify([texts[n] for n in chosen], vectors)
        labels[:, Label.FORGET] = asking
    for n in notes:
        labels[n, _KEPT_FOR] = _KEPT_FOR == Label.FACT  # Someone chose to keep it.
    rows["labels"], kept = np.rint(labels * 255), _likely(labels, _WORTH_KEEPING)
    for n in kept:
        rows["start"][n], rows["end"][n] = spans[n][1]
        rows["subject"][n], rows["words"][n] = hashes(texts[n])
    return Part(np.array([spans[n][0].seq for n in kept], np.int64), rows[:, None].view(np.int8)[kept])


def outline(rows: Array) -> Array:
    """What every search reads of each of these statements."""
    whole, found = rows.view(STATEMENT)[:, 0], np.empty(len(rows), _OUTLINE)
    found["start"], found["end"], found["labels"] = whole["start"], whole["end"], whole["labels"]
    found["squares"] = np.einsum("ij,ij->i", whole["vector"], whole["vector"], dtype=np.int32)
    found["signs"] = signs(whole["vector"])
    return found


def _likely(labels: Array, least: float) -> list[int]:
    return sorted(set((labels.take(_KEPT_FOR, axis=1) > least).nonzero()[0].tolist()))


def hashes(sentence: str) -> tuple[int, Array]:
    """A statement's `subject` and `words`."""
    bits = sum({1 << zlib.crc32(to_bytes(stem)) % 256 for stem in words.stems(sentence)})
    subject = zlib.crc32(to_bytes((people.subject(sentence) or "").removesuffix("s")))
    return subject, np.frombuffer(bits.to_bytes(32, "little"), "<u8")


def _spans(source: Source) -> list[tuple[int, int]]:
    if source.kind == "note":
        return [(0, len(source.text))] if len(source.text) <= _LONGEST_NOTE else []
    return [span for span in voice.typed_spans(source.text) if _LETTER.search(source.text, *span)]


class Statements:
    """One space's statements in memory, in the order said: first the stored ones, then those that it read itself."""

    def __init__(self, fetch: Fetch | None = None) -> None:
        self.reach = 0
        """The `seq` up to which they are stored."""
        self.version = 0
        """Rises with every change."""
        self._stored = 0
        self._read: set[int] = set()
        self._rows = Rows(STATEMENT.itemsize, fetch)
        self._seqs, self._sources = Growing(np.int64), Growing(np.int64)
        self._starts, self._ends = Growing(np.int32), Growing(np.int32)
        self._norms, self._labels = Growing(np.float32), Growing(np.uint8, COLUMNS)
        self._opens, self._resumes = Growing(np.uint8), Growing(bool)
        self._signs = Growing(np.uint64, _SIGNS)
        self._probabilities: dict[Label, Growing] = defaultdict(lambda: Growing(np.float32))

    def __len__(self) -> int:
        return len(self._sources.values)

    def __getitem__(self, label: Label) -> Array:
        """By statement: the probability of a label."""
        column = self._probabilities[label]
        if len(column.values) < len(self):
            column.extend(self.labels(slice(len(column.values), None), label))
        return column.values

    @property
    def seqs(self) -> Array:
        return self._seqs.values

    @property
    def sources(self) -> Array:
        """By statement: its source's number in the index."""
        return self._sources.values

    @property
    def starts(self) -> Array:
        return self._starts.values

    @property
    def ends(self) -> Array:
        return self._ends.values

    @property
    def opens(self) -> Array:
        """By statement: the voice that it opens."""
        return self._opens.values

    @property
    def resumes(self) -> Array:
        """By statement: whether it leaves a role-play."""
        return self._resumes.values

    @property
    def embedded(self) -> Array:
        return self._norms.values > 0

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + len(self) * _BYTES_PER_STATEMENT

    def take(self, statements: Array) -> Array:
        """Their rows of `STATEMENT`."""
        return self._rows.take(statements).view(STATEMENT)[:, 0]

    def span(self, statement: int) -> tuple[int, int]:
        return int(self.starts[statement]), int(self.ends[statement])

    def within(self, seq: int, span: tuple[int, int]) -> list[int]:
        """The statements of a source that overlap a span of its text."""
        some = range(*self.seqs.searchsorted([seq, seq + 1]))
        return [n for n in some if self.starts[n] < span[1] and self.ends[n] > span[0]]

    def labels(self, statements: Array | slice, columns: Label | slice = slice(None)) -> Array:
        rows = self._labels.values
        some = rows[statements] if isinstance(statements, slice) else rows.take(statements, axis=0)
        found: Array = some[:, columns] * np.float32(1 / 255)
        return found

    def cosines(self, statements: Array, unit: Array) -> Array:
        products = product(self.take(statements)["vector"].astype(np.float32), unit[:, None])[:, 0]
        found: Array = products / (self._norms.values[statements] + 1e-9)
        return found

    def rough_cosines(self, statements: Array, vectors: Array) -> Array:
        """By vector and statement, from their signs alone: several times as quick, and off by about 0.08."""
        theirs = np.ascontiguousarray(self._signs.values.take(statements, axis=0).T)
        unlike = np.bitwise_count(signs(vectors)[:, :, None] ^ theirs).sum(axis=1, dtype=np.uint16)
        found: Array = np.cos(unlike * np.float32(np.pi / network.VECTOR_WIDTH))
        return found

    def unread(self, seqs: Sequence[int]) -> list[int]:
        return [seq for seq in seqs if seq > self.reach and seq not in self._read]

    def add_stored(self, index: Index, reach: int, part: Part) -> None:
        """Add stored statements, in place of any that were read here from the same sources."""
        later = self._cut(self._stored) if len(self) > self._stored else None
        self._extend(index, part)
        if later:
            self._extend(index, later.only(later.seqs > reach))
        self._stored += len(part.seqs)
        self.reach, self._read = reach, {seq for seq in self._read if seq > reach}

    def add_read(self, index: Index, read: Iterable[int], part: Part) -> None:
        self._read.update(read)
        if len(part.seqs) and (place := int(self.seqs.searchsorted(part.seqs[0]))) < len(self):
            later = self._cut(place)
            part = Part(np.concatenate([part.seqs, later.seqs]), np.concatenate([part.rows, later.rows]))
            part = part.only(part.seqs.argsort(kind="stable"))
        self._extend(index, part)

    def _columns(self) -> tuple[Growing, ...]:
        places = self._seqs, self._sources, self._starts, self._ends
        return *places, self._norms, self._labels, self._opens, self._resumes, self._signs

    def _cut(self, first: int) -> Part:
        """Remove the statements from `first` on, and return them."""
        later = Part(self.seqs[first:].copy(), self._rows.take(np.arange(first, len(self))))
        self._rows.truncate(first)
        for column in (*self._columns(), *self._probabilities.values()):
            column.resize(min(first, len(column.values)))
        self.version += 1
        return later

    def _extend(self, index: Index, part: Part) -> None:
        if not len(part.seqs):
            return
        outlines = part.rows.view(_OUTLINE)[:, 0] if part.paged else outline(part.rows)
        sources, labels = index["seq"].searchsorted(part.seqs), outlines["labels"] * np.float32(1 / 255)
        share = (sources.item(-1) + 1) / len(index)
        self._rows.extend(part, sources, share)
        new = (
            *(part.seqs, sources, outlines["start"], outlines["end"]),
            *(np.sqrt(outlines["squares"]), outlines["labels"]),
            *(voices.of_sentences(labels), voices.resumes(labels), outlines["signs"]),
        )
        for column, values in zip(self._columns(), new, strict=True):
            column.extend(values, share)
        self.version += 1

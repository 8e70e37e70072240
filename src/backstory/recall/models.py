"""The embedding model: vectors for words, which are looked up, and for sentences, which are computed."""

import atexit
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from backstory.recall import endpoint, hub, tensors
from backstory.recall.arrays import Array, offsets
from backstory.recall.endpoint import EmbeddingEndpoint, EmbeddingError

NAMED = {
    "english": "Xenova/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
SCALE = 127
"""The length of a word vector. Components are whole numbers, so their products sum exactly, in any order."""

_LONGEST_INPUT = 128
_MOST_CHARACTERS = 2000
_MOST_PIECES = 3
_UNRELATED = (
    "The ferry leaves at noon.",
    "How do I sort a list of numbers?",
    "My aunt grows tomatoes on her balcony.",
    "Interest rates rose again this quarter.",
    "I finally learned the second movement on the cello.",
    "Could you proofread my cover letter?",
)


class Model(ABC):
    """Thread-safe. Any call may raise `EmbeddingError`."""

    recipe: str | None
    """Names its sentence vectors, which compare only within one recipe. None if it makes none."""

    @abstractmethod
    def sentences(self, texts: Sequence[str], *, patient: bool = True) -> Array:
        """A row for each text, as bytes. A text that the model cannot read gets zeros."""

    def words(self, words: Sequence[str]) -> tuple[Array, Array]:
        """The positions of the words that have a vector, and those vectors."""
        return np.zeros(0, np.intp), np.zeros((0, 0), np.float32)

    def familiarity(self, words: Sequence[str]) -> Array:
        """How everyday each word is, from 0 to 1, by how early the model's vocabulary has it."""
        return np.full(len(words), 0.5)

    @cached_property
    def baseline(self) -> float:
        """The cosine of unrelated sentences: near 0 for some models, and 0.7 for others."""
        vectors = self.sentences(_UNRELATED, patient=False).astype(np.float64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        return min(0.95, float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()))


class Remote(Model):
    def __init__(self, server: EmbeddingEndpoint) -> None:
        self._server = server
        self.recipe = f"endpoint {server.model}"

    def sentences(self, texts: Sequence[str], *, patient: bool = True) -> Array:
        inputs = [_clean(text).strip() or "." for text in texts]  # Servers refuse an empty input.
        return _quantised(np.array(endpoint.request(self._server, inputs, 120 if patient else 5)))


class Local(Model):
    def __init__(self, name: str) -> None:
        self._files = hub.locate(NAMED.get(name, name))
        # To this model all Chinese, say, looks alike, which is worse than knowing nothing about it.
        self._latin_only = NAMED.get(name, name) == NAMED["english"]
        self._starting = threading.Lock()
        self._session: Any = None
        with _native():
            self._tokenizer = _tokenizer(str(self._files.tokenizer))
            self._table = tensors.word_table(self._files.weights)
        if self._table is not None:
            self._centre = self._table[:: len(self._table) // 2000 + 1].mean(axis=0, dtype=np.float32)
        self.recipe = None
        if self._files.weights.suffix == ".onnx":
            with self._files.weights.open("rb") as file:
                size = file.seek(0, 2)
                file.seek(size // 2)
                self.recipe = f"onnx {size} {zlib.crc32(file.read(1 << 16)):08x}"

    def sentences(self, texts: Sequence[str], *, patient: bool = True) -> Array:
        # One at a time: an int8 model scales by the whole batch, so a vector would depend on its company.
        return _quantised(np.array([self._run(_clean(text)) for text in texts]))

    def words(self, words: Sequence[str]) -> tuple[Array, Array]:
        if self._table is None:
            return super().words(words)
        wanted = [n for n, word in enumerate(words) if self._has_meaning(word)]
        pieces = dict(zip(wanted, self._pieces([words[n] for n in wanted]), strict=True))
        pieces = {n: ids for n, ids in pieces.items() if 0 < len(ids) <= _MOST_PIECES}
        counts = np.array([len(ids) for ids in pieces.values()], np.intp)
        ids, starts = np.fromiter(chain(*pieces.values()), np.intp), offsets(counts)[:-1]
        vectors = self._table[ids[starts]] - self._centre
        for piece in range(1, _MOST_PIECES):
            longer = np.flatnonzero(counts > piece)
            vectors[longer] += self._table[ids[starts[longer] + piece]] - self._centre
        vectors *= SCALE / (np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-9)
        return np.fromiter(pieces, np.intp), np.rint(vectors, out=vectors)

    def familiarity(self, words: Sequence[str]) -> Array:
        found = super().familiarity(words)
        if self._latin_only:  # This vocabulary lists whole words by frequency, from position 1996.
            for n, ids in enumerate(self._pieces(words)):
                if ids and self._has_meaning(words[n]):
                    rank = max(ids[0] - 1900, 100) if len(ids) == 1 else 40_000
                    found[n] = 1 - np.log(rank / 100) / np.log(400)
        return found

    def _has_meaning(self, word: str) -> bool:
        return len(word) > 2 and word.isalpha() if word.isascii() else not self._latin_only

    def _pieces(self, words: Sequence[str]) -> list[list[int]]:
        with _native():
            return [self._tokenizer.encode(word, add_special_tokens=False).ids for word in words]

    def _run(self, text: str) -> Array:
        with _native():
            session = self._started()
            ids = self._tokenizer.encode(text).ids
            tokens = np.array([ids[: _LONGEST_INPUT - 1] + ids[_LONGEST_INPUT - 1 :][-1:]], np.int64)
            given = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
            output = session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: Array = output.mean(axis=0) if output.ndim == 2 else output
        return vector * 0 if self._latin_only and not _mostly_latin(text) else vector

    def _started(self) -> Any:
        with self._starting:
            if self._session is None:
                import onnxruntime

                options = onnxruntime.SessionOptions()
                # More threads cost more in all, and would take cores from the application.
                options.intra_op_num_threads = options.inter_op_num_threads = 1
                options.log_severity_level = 4
                weights = str(self._files.weights)
                self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
                self._inputs = [given.name for given in self._session.get_inputs()]
            return self._session


def _tokenizer(path: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):  # From version 1.
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _clean(text: str) -> str:
    """Of a long query, both ends: the request is at one or the other."""
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:250]} {text[-250:]}"
    return text.encode("utf-8", "replace").decode()


def _mostly_latin(text: str) -> bool:
    if text.isascii():
        return True
    letters = [character for character in text if character.isalpha()]
    return 3 * sum(letter > "\u036f" and not "\u1e00" <= letter <= "\u1eff" for letter in letters) < len(
        letters
    )


def _quantised(vectors: Array) -> Array:
    vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
    found: Array = np.rint(vectors * (127 / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-12)))
    return found.astype(np.int8)


class _NativeCalls:
    """Python ends a daemon thread at exit by unwinding it, which aborts the process if that passes through
    native code. So exit waits for the calls in progress, and daemon threads start no more."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._exiting = False
        atexit.register(self._drain)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (self._exiting and threading.current_thread().daemon))
            self._running += 1
        try:
            yield
        except Exception as error:  # Neither library has an error class of its own to catch.
            raise EmbeddingError(
                f"the embedding model failed ({type(error).__name__}); its files may be damaged, or of a "
                "kind that is not supported"
            ) from error
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _drain(self) -> None:
        with self._changed:
            self._exiting = True
            self._changed.wait_for(lambda: not self._running, timeout=10)


_native = _NativeCalls()

"""The sentence classifier: one hidden layer over word features and, if there is one, the sentence's vector.

`python -m benchmarks.fit_classifier` writes its weights.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from backstory.arrays import Array, product, units
from backstory.classifier import openers
from backstory.classifier.features import Features

WEIGHTS = Path(__file__).with_name("weights.npz")
FLOATS = ("meaning", "output", "bias", "needs", "changes")
_FAINT = 0.03
VECTOR_WIDTH = 384
"""Of the default embedding model, whose vectors alone it can read."""


@dataclass(frozen=True)
class Classifier:
    vocabulary: dict[str, int]
    table: Array
    """A row of whole numbers for each feature, in steps of `scale`."""
    scale: float
    meaning: Array
    """A row for each component of the vector, and a last one that is added whenever there is a vector."""
    output: Array
    bias: Array
    needs: Array
    """Maps a request's vector towards those of the facts that it needs."""
    changes: Array
    """The weights of `recall.facts.changes.signals`."""
    model: str
    """The recipe of the embedding model that all this was fitted on."""
    _features: Features[int | None] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        common = [*filter(str.isalpha, self.vocabulary), "?", "$"]
        object.__setattr__(self, "_features", Features(self.vocabulary.get, common))

    def __call__(self, sentences: Sequence[str], vectors: Array | None = None) -> Array:
        """For each sentence, the probability of each label. A vector of zeros counts as none."""
        if not sentences:
            return np.zeros((0, len(self.bias)), np.float32)
        sums = [np.add.reduce(self.table.take(self._rows(each), 0), 0, np.int32) for each in sentences]
        hidden = np.array(sums, np.float32) * self.scale
        if vectors is not None:
            hidden += product(np.column_stack([units(vectors), vectors.any(axis=1)]), self.meaning)
        odds = product(np.maximum(hidden, 0), self.output) + self.bias
        found: Array = 1 / (1 + np.exp(-np.maximum(odds, -30)))
        for label, cue in openers.REQUIRED.items():
            for n, likelihood in enumerate(found[:, label].tolist()):
                if likelihood > _FAINT and not cue.search(sentences[n].replace("’", "'")):
                    found[n, label] = 0
        return found

    def need(self, request: Array) -> Array:
        """A vector of length 1, to compare with those of statements."""
        return units(units(request) @ self.needs)

    def _rows(self, sentence: str) -> Array:
        found = self._features(sentence)
        found.discard(None)
        return np.fromiter(found, np.intp, len(found))


def read_vocabulary(stored: Array) -> dict[str, int]:
    """Each feature's row, from the bytes of their names, one to a line."""
    names = stored.tobytes().decode().split("\n")
    return dict(zip(names, range(len(names)), strict=True))


def load(path: Path) -> Classifier:
    with np.load(path) as stored:
        floats = {name: stored[name].astype(np.float32) for name in FLOATS}
        vocabulary = read_vocabulary(stored["vocabulary"])
        return Classifier(
            vocabulary, stored["table"], float(stored["scale"]), **floats, model=str(stored["model"])
        )


@cache
def shipped() -> Classifier:
    return load(WEIGHTS)


@cache
def version(weights: Path) -> str:
    """Changes with the weights, so that whatever was classified by others is done again."""
    return f"{zlib.crc32(weights.read_bytes()):08x}"

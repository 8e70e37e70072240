"""Tells a request to forget from a request to remember, a reproach or an edit, which have much the same words.

What differs is their order, so a network of its own reads that. `python -m benchmarks.fit_forgetting` fits it.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from backstory.arrays import Array
from backstory.classifier.features import GRAMMAR, spelt
from backstory.classifier.network import read_vocabulary

WEIGHTS = Path(__file__).with_name("forgetting.npz")
LIKELY = 0.4
"""From this probability, a sentence is taken for a request."""

_LONGEST_RUN, _WIDEST_GAP = 4, 8
_SYNONYMS = {
    "FORGET": "forget forgets forgetting forgot forgotten unlearn unremember unsave unknow amnesia "
    "olvida olvide olvides olvidar olvidate olvídate oublie oublier oubliez vergiss vergisst vergessen esquece esqueça "
    "dimentica vergeet",
    "DELETE": "delete deleted deleting deletion erase erased erasing erasure remove removed removing removal wipe "
    "wiped scrub scrubbed purge purged clear cleared discard discarded drop dropped bin binned scrap scratch flush "
    "lose strike struck expunge expunged ditch toss trash nuke throw thrown eliminate destroy destroyed rid "
    "disregard dispose evict undo retract withdraw gone disappear shred chuck ignore "
    "borra elimina efface supprime lösch lösche streich apaga apagar apague cancella verwijder",
    "KEEP": "remember remembering remembered keep keeping kept retain retaining retained store storing stored save "
    "saving saved hold holding hang memorize memorise track tracking preserve recall "
    "recuerda recuerdes guarda guardes guarde lembra lembre lembrar garde retiens retiennes merk behalte",
    "MEMORY": "memory memories notes record records profile brain mind head recollection "
    "memoria memória mémoire gedächtnis",
    "TOLD": "told said mentioned shared gave mention mentioning telling sharing heard know knew knowing",
    "NOT": "not dont never doesnt shouldnt didnt no stop quit cease cant wont mustnt não ne nicht niet non",
}
_OFTEN_MISTYPED = {"forget": "FORGET", "delete": "DELETE", "remember": "KEEP", "memory": "MEMORY"}


def _slips(word: str) -> Iterator[str]:
    """The word with an inner letter missed out, or swapped with the next."""
    for at in range(1, len(word) - 1):
        yield word[:at] + word[at + 1 :]
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]


_CLASSES = {slip: name for word, name in _OFTEN_MISTYPED.items() for slip in _slips(word)}
_CLASSES |= {word: name for name, synonyms in _SYNONYMS.items() for word in synonyms.split()}
CUES = frozenset(word for word, name in _CLASSES.items() if name != "NOT")
"""A sentence with none of these is no request."""


def features(sentence: str) -> set[str]:
    """Its words, and the runs and pairs in its form: "dont lose my visa dates" is `^ NOT DELETE my _ $`."""
    words = spelt(sentence)
    if CUES.isdisjoint(words):
        return set()
    form = ["^"]
    for word in (*words, "$"):
        part = _CLASSES.get(word) or (word if word in GRAMMAR else "_")
        if part != "_" or form[-1] != "_":
            form.append(part)
    found = {*words, *form, *map("+".join, pairwise(words))}
    for start, first in enumerate(form):
        runs = (" ".join(form[start : start + length]) for length in range(2, _LONGEST_RUN + 1))
        pairs = (f"{first}>{second}" for second in form[start + 1 : start + 1 + _WIDEST_GAP])
        found.update(name for name in (*runs, *pairs) if name != name.lower())  # Those with a class.
    return found


def probability(sentence: str) -> float:
    """That it asks for something to be forgotten."""
    if not (names := features(sentence)):
        return 0
    vocabulary, table, output, bias = _weights()
    rows = sorted(vocabulary[name] for name in names if name in vocabulary)
    odds = np.maximum(table[rows].sum(axis=0, dtype=np.float32), 0) @ output + bias
    return float(1 / (1 + np.exp(-max(odds, -30))))


@cache
def _weights() -> tuple[dict[str, int], Array, Array, float]:
    with np.load(WEIGHTS) as stored:
        vocabulary = read_vocabulary(stored["vocabulary"])
        return vocabulary, stored["table"], stored["output"], float(stored["bias"])

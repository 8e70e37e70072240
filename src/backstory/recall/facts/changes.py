"""Whether a later statement replaces an earlier one, however it is worded."""

from typing import NamedTuple

import numpy as np

from backstory.arrays import Array, largest, product, units
from backstory.classifier import network
from backstory.classifier.labels import ATTRIBUTE_COLUMNS, ATTRIBUTES, Label
from backstory.recall.index.statements import Statements
from backstory.recall.index.word_index import Index

LIKELY = 0.15
"""From this probability, the later statement is worth quoting with the earlier."""
SURE = 0.55
"""From this one, the earlier is marked as such, and leaves the profile."""

_SEVERAL = np.isin(ATTRIBUTES, ("medication", "diet", "exercise", "provider", "stack"))
_ONE_VALUE = np.isin(
    ATTRIBUTES, ("home", "job", "vehicle", "partner", "phone", "name", "manager", "database")
)
_UNSURE = SURE - 0.01
_CLEAR = 0.6
_ALIKE = 0.5
_MOST_LATER, _GUESSES = 2000, 128
_FACT = 0.3


class Change(NamedTuple):
    later: int
    """The statement."""
    probability: float


def latest(statements: Statements, usable: Array) -> Array:
    """The statements among which a change is looked for."""
    found: Array = (usable & (statements[Label.FACT] > _FACT)).nonzero()[0][-_MOST_LATER:]
    return found


def shortlist(index: Index, statements: Statements, earlier: Array, guessed: Array, later: Array) -> Array:
    """Of `later`: all that could surely replace one of `earlier`, and the likeliest to replace one of `guessed`."""
    if len(later) <= _GUESSES:
        return later
    old, new = statements.take(earlier), statements.labels(later)
    attributes = new[:, ATTRIBUTE_COLUMNS]
    valued = (old["labels"][:, ATTRIBUTE_COLUMNS] > 255 * _CLEAR).any(axis=0) & _ONE_VALUE
    kept = attributes[:, valued].sum(axis=1) > _CLEAR
    changing = (new[:, Label.CHANGE] > _CLEAR).nonzero()[0]
    cosines = _cosines(old["vector"], statements.take(later[changing])["vector"])
    kept[changing[cosines.max(axis=0, initial=0) > _ALIKE]] = True
    if len(guessed):  # The fitted weights, roughly and in units of a cosine.
        promise = statements.rough_cosines(later, statements.take(guessed)["vector"])
        promise += np.sqrt(statements.labels(guessed, ATTRIBUTE_COLUMNS) @ attributes.T)
        promise += 0.4 * new[:, Label.CHANGE] - new[:, Label.ADDITION] - 0.2 * new[:, Label.FACT] + 3
        kept[largest((promise * _follows(index, statements, guessed, later)).max(axis=0), _GUESSES)] = True
    found: Array = later[kept]
    return found


def find(index: Index, statements: Statements, earlier: Array, later: Array) -> dict[int, Change]:
    """By `earlier` statement: the latest of the `later` ones that is likely to replace it, if there is one."""
    possible = _follows(index, statements, earlier, later)
    if not (some := possible.any(axis=0)).any():
        return {}
    later = later[some]
    chances = probabilities(statements.take(earlier), statements.take(later)) * possible[:, some]
    best = chances.max(axis=1)
    in_time = np.argsort(index["at"][statements.sources[later]], kind="stable")[::-1]
    last = later[in_time[(chances[:, in_time] >= np.minimum(best, SURE)[:, None]).argmax(axis=1)]]
    found = zip(earlier.tolist(), last.tolist(), best.tolist(), strict=True)
    return {statement: Change(change, chance) for statement, change, chance in found if chance >= LIKELY}


def _follows(index: Index, statements: Statements, earlier: Array, later: Array) -> Array:
    """For each pair: whether the same person said the one after the other."""
    old, new = statements.sources[earlier][:, None], statements.sources[later]
    at, speaker = index["at"], index["speaker"]
    found: Array = (at[new] + (new > old) > at[old]) & (speaker[new] == speaker[old])
    return found


def probabilities(earlier: Array, later: Array) -> Array:
    """For each pair of an earlier and a later row of statements: the chance that the later replaces it.

    To end a fact that still holds is far worse than to quote two, as with a second medicine. So a change is sure
    only if it is to something that has one value, or if it names what it ends.
    """
    cosine = _cosines(earlier["vector"], later["vector"])
    odds = np.zeros(cosine.shape, np.float32)
    for weight, signal in zip(network.shipped().changes, _signals(earlier, later, cosine), strict=True):
        odds += weight * signal
    found: Array = 1 / (1 + np.exp(-odds))
    first, second = pairs = np.nonzero(found > _UNSURE)
    old, new = earlier["labels"][first] > 255 * _CLEAR, later["labels"][second] > 255 * _CLEAR
    one_value = (old[:, ATTRIBUTE_COLUMNS] & new[:, ATTRIBUTE_COLUMNS] & _ONE_VALUE).any(axis=1)
    one_value &= ~new[:, Label.ADDITION]
    names_it = (earlier["words"][first] & later["words"][second]).any(axis=1) & new[:, Label.CHANGE]
    names_it &= cosine[pairs] > _ALIKE
    found[pairs] = np.where((one_value | names_it) & new[:, Label.FACT], found[pairs], _UNSURE)
    return found


def signals(earlier: Array, later: Array) -> Array:
    """For each pair of an earlier and a later row of statements, what the fitted weights are applied to."""
    found = _signals(earlier, later, _cosines(earlier["vector"], later["vector"]))
    return np.stack(np.broadcast_arrays(*found), axis=2, dtype=np.float32)


def _signals(earlier: Array, later: Array, cosine: Array) -> tuple[Array | int, ...]:
    """Each in the smallest shape that broadcasts to all the pairs."""
    old, new = earlier["labels"] / np.float32(255), later["labels"] / np.float32(255)
    attributes = old[:, ATTRIBUTE_COLUMNS], new[:, ATTRIBUTE_COLUMNS]
    single, several = (np.sqrt((attributes[0] * some) @ attributes[1].T) for some in (~_SEVERAL, _SEVERAL))
    unseen = ~np.outer(earlier["vector"].any(axis=1), later["vector"].any(axis=1))
    change, addition = new[:, Label.CHANGE], new[:, Label.ADDITION]
    who, now = earlier["subject"][:, None], later["subject"]
    words = [np.ascontiguousarray(rows["words"].T) for rows in (earlier, later)]
    shared = np.bitwise_count(words[0][:, :, None] & words[1][:, None]).sum(axis=0, dtype=np.float32)
    sizes = [np.bitwise_count(bits).sum(axis=0, dtype=np.float32) for bits in words]
    return (
        *(1, cosine, cosine * change, np.maximum(cosine - 0.7, 0), unseen, unseen * single),
        *(single, single * change, several, several * change, change, addition, new[:, Label.FACT]),
        old[:, Label.CHANGE, None] * (1 - change),
        shared / (sizes[0][:, None] + 1),
        shared / (sizes[1] + 1) * change,
        shared == sizes[1],  # It only says the same again.
        (who == now) & (who != 0),
        (who != now) & (who == 0),
        (who != now) & (now == 0),
        (who != now) & (who != 0) & (now != 0),
    )


def _cosines(few: Array, many: Array) -> Array:
    """`product` splits its left side, so that is the long one."""
    vectors = many.astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + 1e-9
    found: Array = np.ascontiguousarray(product(vectors, np.ascontiguousarray(units(few).T)).T) / lengths
    return found

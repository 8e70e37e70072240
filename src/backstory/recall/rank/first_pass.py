"""The first pass: a cheap score for every source, which picks the few that are worth a close look."""

from typing import NamedTuple

import numpy as np

from backstory.arrays import Array, distinct, largest, maxima
from backstory.recall.index.segment import ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import Index
from backstory.recall.rank.question import Question
from backstory.text.cues import Cue

_MOST_POSTINGS = 20_000
_PERSONAL = (Cue.SELF | Cue.TASTE).value
_PRIORS = np.array([0.01 + 0.06 * bits.bit_count() for bits in range(_PERSONAL + 1)], np.float32)
COPIES = 3
_LOW_BITS = 2**32 - 1
_HELD = 12
_DAYS_OF_GRACE = 7.0


class Shortlist(NamedTuple):
    rows: Array
    """The candidates, in order."""
    held: Array
    """By candidate: whether the window has it already."""
    first_pass: Array
    """By source: its word score, as a share of the best."""


def choose(
    question: Question, view: View, live: Array, allowed: Array, count: int, held: Array | None
) -> Shortlist:
    """Only `allowed` sources are chosen, but any `live` one lends its neighbours its score.

    Those that a window has `held` take none of the `count` places, and the best few of them come besides.
    """
    index = view.index
    words = _word_scores(question, index, live)
    padded = np.empty(len(index) + 1, np.float32)  # With a 0 for a neighbour that does not exist.
    padded[:-1], padded[-1] = words, 0
    direct = padded[:-1]
    if question.vector is not None and view.sentences:
        sources, cosines = view.sentences.nearest(question.vector, allowed)
        if len(sources):
            closeness = np.maximum(cosines - question.baseline, 0)
            np.maximum.at(direct, sources, words[sources] + 0.7 * (closeness / (closeness.max() + 1e-9)) ** 2)
    for first, last in question.days:
        direct += np.float32(0.25) * ((index["day"] >= first - 1) & (index["day"] <= last + _DAYS_OF_GRACE))
        if question.only_when:
            direct += np.float32(2) * ((index["day"] >= first) & (index["day"] <= last))
        mentions = index.mentions
        direct[mentions.source[(mentions.first <= last) & (mentions.last >= first)]] += 0.1
    if question.speakers.any():
        direct += (np.float32(0.3) * question.speakers).take(index["speaker"])
    direct += index.derived(_priors)
    direct *= live
    eligible = direct * allowed
    if not question.to_assistant:
        eligible *= index.derived(_voices)

    seeds = _best(eligible, index["shape"], 3 * count, held)
    previous, following = index["previous"], index["following"]
    near = distinct(np.concatenate([seeds, previous[seeds], following[seeds]]))
    near = near[(near >= 0) & allowed[near]]
    own = direct[near]
    before, after, group = (column[near].astype(np.intp) for column in (previous, following, index["group"]))
    scores = own + 0.35 * padded[before] + 0.2 * padded[after]
    scores += 0.25 * padded[previous[before]] * (before >= 0) + 0.1 * padded[following[after]] * (after >= 0)
    scores += 0.3 * maxima(group, own, index.groups)[group] + 0.1 * (before < 0)
    if not question.to_assistant:
        scores *= index.derived(_voices)[near]
    rows = near[_best(scores, index["shape"][near], count, None if held is None else held[near])]
    if held is None and np.count_nonzero(words) <= count:  # Then copies crowd out nothing that has the words.
        matching = np.flatnonzero((words > 0) & allowed)
        if len(_surplus(words[matching], index["shape"][matching])):
            rows = distinct(np.concatenate([rows, matching]))
    return Shortlist(rows, np.zeros(len(rows), bool) if held is None else held[rows], words)


def _priors(index: Index, sources: slice) -> Array:
    """Enough to put a person's statements about themselves first among sources that match alike."""
    return _PRIORS.take(index["cues"][sources] & _PERSONAL)


def _voices(index: Index, sources: slice) -> Array:
    return np.where(index["origin"][sources] == ORIGINS["assistant"], 0.5, 1)


def _best(scores: Array, shapes: Array, count: int, held: Array | None) -> Array:
    if held is None:
        return _varied(scores, shapes, count)
    there = np.flatnonzero(held)
    besides = there[largest(scores[there], _HELD)]
    scores[there] = 0
    return np.sort(np.concatenate([_varied(scores, shapes, count), besides]))


def _varied(scores: Array, shapes: Array, count: int) -> Array:
    """As `largest`; but if copies of a few texts would crowd out the rest, all but the best go to the back."""
    best = largest(scores, count)
    if len(best) < count or 3 * len(distinct(shapes[best])) > 2 * count:
        return best
    looked_at = count
    while True:  # Whether a copy goes back depends only on better ones, so the rest need no sorting.
        looked_at *= 4
        best = largest(scores, looked_at)
        theirs, surplus = scores[best], _surplus(scores[best], shapes[best])
        if len(best) < looked_at or len(best) - len(surplus) >= count:
            theirs[surplus] *= 1e-3
            found: Array = best[largest(theirs, count)]
            return found


def _surplus(scores: Array, shapes: Array) -> Array:
    """The positions of all but the best few of each shape."""
    places = np.arange(len(scores))
    # Positive floats sort as their bits do, and plain sorts of whole numbers are far quicker than `lexsort`.
    ranked = np.sort(scores.view(np.int32).astype(np.int64) << 32 | places) & _LOW_BITS
    keys = np.sort(shapes[ranked].astype(np.int64) << 32 | places)
    found: Array = ranked[keys[:-COPIES][keys[:-COPIES] >> 32 == keys[COPIES:] >> 32] & _LOW_BITS]
    return found


def _word_scores(question: Question, index: Index, live: Array) -> Array:
    """BM25, in which a close word counts for part of the one that was asked for."""
    postings = index.scan(question.related) if question.all_common else index.postings
    close, words = np.nonzero(question.likeness)
    likeness = question.likeness[close, words]
    # The words themselves, and then the closest of the others for as long as they are cheap to follow.
    order = np.argsort(-likeness * question.weights[words] - 100 * (likeness == 1), kind="stable")
    cost = np.cumsum(postings.frequencies(question.related[close[order]]))
    kept = order[(cost <= _MOST_POSTINGS) | (likeness[order] == 1)]
    close, words, likeness = close[kept], words[kept], likeness[kept]
    which, sources, counts = postings.find(question.related[close])
    # Capped, or the one mention in a very long message could never surface.
    dilution = np.minimum(index["length"][sources] / np.float32(len(index["tokens"]) / len(index) + 1), 6)
    gains = (likeness**1.5 * question.weights[words])[which] * counts / (counts + 0.45 + 0.45 * dilution)
    # Whole numbers add up the same in any order, so the score does not depend on how postings are stored.
    scores = np.zeros(len(index), np.float32)
    np.add.at(scores, sources, np.rint(gains * 4096).astype(np.float32) * live[sources])
    scores /= scores.max() + np.float32(1e-9)
    return scores

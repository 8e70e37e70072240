"""The first pass: a cheap score for every source, which picks the few that are worth a close look."""

from typing import NamedTuple

import numpy as np

from backstory.recall.arrays import Array, largest, maxima
from backstory.recall.index import Index
from backstory.recall.question import Question
from backstory.recall.segment import ORIGINS
from backstory.recall.view import View

_CLOSE_WORD = 0.25
_DAYS_OF_GRACE = 7.0


class Pool(NamedTuple):
    rows: Array
    """The candidates, in order."""
    first_pass: Array
    """By source: its word score, as a share of the best."""
    postings: tuple[Array, Array]
    """The query's terms and the sources that hold them, pair by pair."""


def choose(question: Question, view: View, live: Array, allowed: Array, count: int) -> Pool:
    """Only `allowed` sources are chosen, but any `live` one lends its neighbours its score."""
    index = view.index
    words, postings = _word_scores(question, index, live)
    direct = words.copy()
    if question.vector is not None and view.sentences:
        sources, cosines = view.sentences.nearest(question.vector, allowed)
        if len(sources):
            closeness = np.maximum(cosines - question.baseline, 0)
            direct += 0.7 * maxima(sources, (closeness / (closeness.max() + 1e-9)) ** 2, len(index))
    for first, last in question.days:
        direct += np.float32(0.25) * ((index["day"] >= first - 1) & (index["day"] <= last + _DAYS_OF_GRACE))
        mentions = index["mentions"]
        direct[index.rows(mentions["seq"][(mentions["first"] <= last) & (mentions["last"] >= first)])] += 0.1
    if len(question.speakers):
        direct += np.float32(0.15) * np.isin(index["speaker"], question.speakers)
    if not question.to_assistant:
        direct *= 1 - np.float32(0.5) * (index["origin"] == ORIGINS["assistant"])

    seeds = largest(direct * allowed, 4 * count)
    previous, following = index["previous"], index["following"]
    near = np.unique(np.concatenate([seeds, previous[seeds], following[seeds]]))
    near = near[(near >= 0) & allowed[near]]
    direct = np.append(direct * live, np.float32(0))
    before = previous[near]
    spread = (
        0.4 * direct[before]
        + 0.25 * direct[following[near]]
        + 0.25 * direct[previous[before]] * (before >= 0)
    )
    if not question.to_assistant:
        spread *= 1 - np.float32(0.5) * (index["origin"][near] == ORIGINS["assistant"])
    return Pool(near[largest(direct[near] + spread, count)], words, postings)


def _word_scores(question: Question, index: Index, live: Array) -> tuple[Array, tuple[Array, Array]]:
    """BM25, in which a close word counts for part of the one that was asked for."""
    close, words = np.nonzero(question.likeness >= _CLOSE_WORD)
    which, sources, counts = index.postings.find(question.related[close])
    likeness = question.likeness[close, words]
    lengths = index["length"]
    # Capped, or the one mention in a very long message could never surface.
    dilution = np.minimum(lengths[sources] / np.float32(lengths.mean(dtype=np.float64) + 1), 6)
    gains = (likeness**2 * question.weights[words])[which] * counts / (counts + 0.45 + 0.45 * dilution)
    # Whole numbers add up the same in any order, so the score does not depend on how postings are stored.
    scores = np.bincount(sources, np.rint(gains * 4096), len(index)).astype(np.float32) * live
    exact = (likeness == 1)[which] & live[sources]
    return scores / (scores.max() + np.float32(1e-9)), (words[which[exact]], sources[exact])

"""How closely some sources match a question, passage by passage."""

from dataclasses import dataclass

import numpy as np

from backstory.recall.arrays import Array, maxima, offsets, owners, ranges
from backstory.recall.cues import Cue
from backstory.recall.question import Question
from backstory.recall.view import View


@dataclass(frozen=True)
class Match:
    """Arrays by source have a spare last row of zeros, for a neighbour that does not exist."""

    passages: Array
    bounds: Array
    """Where each source's passages start in `passages`."""
    strength: Array
    """By passage: how good a quote it would be."""
    best: Array
    """By source: its best passage, as a position in `passages`."""
    covered: Array
    """By source and query word: the likeness of the closest word in the best passage."""
    anywhere: Array
    """The same, in any passage."""
    exact: Array
    """By source: BM25 of its best passage, as a share of the most that there could be."""
    phrases: Array
    cosine: Array
    """By source: its best cosine, where 0 is that of unrelated sentences."""
    embedded: Array
    units: Array
    """By source: the vector of that passage, with length 1."""
    terms: Array
    """The terms of all the passages, common words apart."""
    term_passages: Array


def match(question: Question, view: View, rows: Array) -> Match:
    index, width = view.index, len(question.words)
    counts = index["passages"][rows]
    passages, source = ranges(index["first_passage"][rows], counts), owners(counts)
    sizes = index["size"][passages]
    tokens, passage = index["tokens"][ranges(index["first_token"][passages], sizes)], owners(sizes)
    if len(question.pairs) or not question.cues & Cue.COMMON:
        content = np.flatnonzero(index["word_cues"][tokens] & Cue.COMMON.value == 0)
        tokens, passage = tokens[content], passage[content]
    terms = index["word_term"][tokens]

    # Few tokens have anything to do with the query, and the rest of the work is on those.
    slots = np.full(len(index.terms), -1, np.int32)
    slots[question.related] = np.arange(len(question.related))
    slot = slots[terms]
    places = np.flatnonzero(slot >= 0)
    found = question.likeness[slot[places]]
    hit, word = np.nonzero(found)
    likeness, cell = found[hit, word], passage[places[hit]] * width + word
    covered = maxima(cell, likeness, len(passages) * width).reshape(len(passages), width)
    same = likeness == 1
    repeats = np.bincount(cell[same], minlength=covered.size).reshape(covered.shape)
    shares = question.weights / (question.weights.sum() + 1e-9)
    exact = (repeats / (repeats + 0.45 + 0.45 * sizes[:, None] / 50) * shares).sum(axis=1)
    phrases = _phrases(question, shares, places[hit[same]], word[same], passage, len(passages))

    cosine, embedded = np.zeros(len(passages)), np.zeros(len(passages), bool)
    units = np.zeros((len(rows) + 1, 0), np.float32)
    if question.vector is not None and view.sentences:
        known, vectors, norms = view.sentences.of(index, passages)
        query = question.vector.astype(np.float32)
        cosine[known] = (vectors @ query / (norms * np.linalg.norm(query)) - question.baseline) / (
            1 - question.baseline
        )
        embedded[known] = True
    strength = (covered * shares).sum(axis=1) + exact + 0.5 * phrases + np.maximum(cosine, 0)
    bounds = offsets(counts)
    best = np.lexsort((-strength, source))[bounds[:-1]]
    if embedded.any():
        units = np.zeros((len(rows) + 1, vectors.shape[1]), np.float32)
        having = np.flatnonzero(embedded[best])
        row = known.searchsorted(best[having])
        units[having] = vectors[row] / norms[row, None]

    def padded(values: Array) -> Array:
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])

    return Match(
        *(passages, bounds, strength, best, padded(covered[best])),
        anywhere=padded(np.maximum.reduceat(covered, bounds[:-1])),
        exact=maxima(source, exact, len(rows) + 1),
        phrases=maxima(source, phrases, len(rows) + 1),
        cosine=maxima(source, cosine, len(rows) + 1),
        embedded=padded(embedded[bounds[:-1]]),
        units=units,
        terms=terms,
        term_passages=passage,
    )


def _phrases(
    question: Question, shares: Array, places: Array, words: Array, passage: Array, size: int
) -> Array:
    """By passage: the weight of the query's neighbouring words that are neighbours there too."""
    numbers = np.full((len(shares), len(shares)), -1)
    first, second = question.pairs.T
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    pair = numbers[words[:-1], words[1:]]
    close = (pair >= 0) & (np.diff(places) <= 2) & (passage[places[:-1]] == passage[places[1:]])
    held = np.zeros((size, len(first)))
    held[passage[places[:-1][close]], pair[close]] = 1
    found: Array = (held * (shares[first] + shares[second]) / 2).sum(axis=1)
    return found

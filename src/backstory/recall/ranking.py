"""Ranks one space's sources for a query: candidates, their signals, and the fitted score."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from backstory.recall import candidates, relevance, signals, updates
from backstory.recall.arrays import Array, distinct
from backstory.recall.network import Weights
from backstory.recall.passages import Span
from backstory.recall.question import Question
from backstory.recall.scene import Scene
from backstory.recall.view import View

POOL = 160
"""How many sources get a close look, unless more hits than that are wanted."""

_MOST_PASSAGES = 400
# Someone chose to keep a note, which no data set can teach.
_KEPT_ON_PURPOSE = 1.0


class Ranked(NamedTuple):
    seq: int
    score: float
    """The log-odds that the space is relevant, less how far this source trails the space's best."""
    passages: list[tuple[Span, float]]
    """Best first, each with its strength as a share of the best."""
    signals: Mapping[str, float]


def observe(question: Question, view: View, live: Array, allowed: Array, count: int) -> Scene | None:
    pool = candidates.choose(question, view, live, allowed, max(POOL, count))
    return Scene(question, view, pool, live) if len(pool.rows) else None


def rank(
    scene: Scene, weights: Weights, count: int, *, explain: bool, held: Collection[int] | None = None
) -> list[Ranked]:
    """For a window, the `held` sources are ranked too, but relevance is judged on the others."""
    names, values = signals.measure(scene)
    scores = weights.ranker.score(values).round(5)
    rules = {"importance": _KEPT_ON_PURPOSE * ~scene.spoken * scene.coverage[scene.own]}
    rules["recency"] = updates.lifts(scene, scores + rules["importance"])
    scores += sum(rules.values())
    seqs = scene.column("seq")
    related = relevance.related(scene, names, values)
    fresh = related & ~np.isin(seqs, list(held)) if held else related
    if not fresh.any():
        return []
    [odds] = weights.gate.score(relevance.measure(scene, fresh)[1])
    if held is not None and odds < 0:
        return []
    scores = (scores - scores[fresh].max() + odds).round(4)
    order = np.flatnonzero(related)
    order = order[np.lexsort((order, scores[order]))[::-1]]
    if held is not None:
        order = order[relevance.stands_out(scene, scores)[order]]
    order = _with_few_copies(order, scene.column("digest"), count)
    reasons: list[dict[str, float]] = [{}] * len(order)
    if explain:
        families, shares = weights.ranker.explain(values[order])
        for family, added in rules.items():
            shares[:, families.index(family)] += added[order]
        reasons = _reasons(families, shares, scores[order])
    return list(
        map(Ranked, seqs[order].tolist(), scores[order].tolist(), _passages(scene, scene.own[order]), reasons)
    )


def _with_few_copies(order: Array, digests: Array, count: int) -> Array:
    """The first `count`, in which many copies of one text take no place that another text could have."""
    if len(order) > count and len(distinct(digests[order[:count]])) < count:
        seen: Counter[int] = Counter()
        surplus = []
        for digest in digests[order].tolist():
            seen[digest] += 1
            surplus.append(seen[digest] > candidates.COPIES)
        order = order[np.sort(np.argsort(surplus, kind="stable")[:count])]
    return order[:count]


def _passages(scene: Scene, positions: Array) -> list[list[tuple[Span, float]]]:
    match, index = scene.match, scene.index
    starts, ends = index["start"][match.passages], index["end"][match.passages]
    best = match.best[positions]
    found = [[(span, 1.0)] for span in zip(starts[best].tolist(), ends[best].tolist(), strict=True)]
    for n in np.flatnonzero(np.diff(match.bounds)[positions] > 1).tolist():
        first, last = match.bounds[positions[n] : positions[n] + 2]
        order = first + np.argsort(-match.strength[first:last], kind="stable")[:_MOST_PASSAGES]
        shares = (match.strength[order] + 0.05) / (match.strength[order[0]] + 0.05)
        spans = zip(starts[order].tolist(), ends[order].tolist(), strict=True)
        found[n] = list(zip(spans, shares.tolist(), strict=True))
    return found


def _reasons(families: list[str], shares: Array, scores: Array) -> list[dict[str, float]]:
    """The families that mattered. `query` takes whatever is the same for every hit, so that they add up."""
    shares = shares.round(4)
    shares[:, families.index("query")] += scores - shares.sum(axis=1)
    return [
        {family: share for family, share in zip(families, row, strict=True) if share}
        for row in shares.round(4).tolist()
    ]

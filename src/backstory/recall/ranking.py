"""Ranks one space's sources for a query: candidates, their signals, and the fitted score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from backstory.recall import candidates, relevance, signals
from backstory.recall.arrays import Array
from backstory.recall.network import Weights
from backstory.recall.passages import Span
from backstory.recall.question import Question
from backstory.recall.signals import Scene
from backstory.recall.view import View

POOL = 160
"""How many sources get a close look, unless more hits than that are wanted."""

_MOST_PASSAGES = 400


class Ranked(NamedTuple):
    seq: int
    score: float
    """The log-odds that the space is relevant, less how far this source trails the space's best."""
    passages: list[tuple[Span, float]]
    """Best first, each with its strength as a share of the best."""
    signals: Mapping[str, float]


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def observe(question: Question, view: View, live: Array, allowed: Array, count: int) -> Scene | None:
    pool = candidates.choose(question, view, live, allowed, max(POOL, count))
    return signals.observe(question, view, pool, live) if len(pool.rows) else None


def rank(scene: Scene, weights: Weights, count: int, *, explain: bool) -> list[Ranked]:
    names, values = signals.measure(scene)
    scores = weights.ranker.score(values).round(5)
    related = np.flatnonzero(relevance.related(scene, names, values))
    if not len(related):
        return []
    order = related[np.lexsort((related, scores[related]))[::-1][:count]]
    [odds] = weights.gate.score(relevance.measure(scene, scores)[1])
    scores = (scores[order] - scores[order[0]] + odds).round(4).tolist()
    reasons = weights.ranker.explain(values[order]) if explain else [{}] * len(order)
    seqs = scene.index["seq"][scene.pool.rows[order]].tolist()
    return [
        Ranked(seq, score, passages, _balanced(reason, score))
        for seq, score, passages, reason in zip(
            seqs, scores, _passages(scene, scene.own[order]), reasons, strict=True
        )
    ]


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


def _balanced(reason: dict[str, float], score: float) -> dict[str, float]:
    """The families that mattered, and under `query` whatever is the same for every hit."""
    if not reason:
        return reason
    found = {
        family: round(share, 4) for family, share in reason.items() if family != "query" and round(share, 4)
    }
    return found | {"query": round(score - sum(found.values()), 4)}

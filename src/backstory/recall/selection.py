"""Which of the scored candidates are handed on. Reading a source costs more than ranking it."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from backstory.recall import candidates, packing
from backstory.recall.arrays import Array, distinct
from backstory.recall.gate import Shown
from backstory.recall.quoting import SourceKey
from backstory.recall.scene import Scene

_LABEL_CHARACTERS = 30
# The last of a budget goes to whichever is short enough.
_SPARE_QUOTES = 8


class Wanted(NamedTuple):
    sources: int
    characters: int | None = None
    """If they are to be quoted: no more than this will fit."""
    shown: Shown | None = None
    """If they are for a window."""


def select(scene: Scene, scores: Array, among: Array, wanted: Wanted) -> Array:
    """Positions of candidates, best first."""
    order = np.flatnonzero(among)
    order = order[np.lexsort((order, scores[order]))[::-1]]
    if wanted.characters is None:
        return _with_few_copies(order, scene.column("digest"), wanted.sources)
    quoted = wanted.shown.quoted if wanted.shown else frozenset()
    return order[_quotable(scene, order, scores, wanted.characters, quoted)]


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


def _quotable(scene: Scene, order: Array, scores: Array, room: int, quoted: Set[SourceKey]) -> list[int]:
    """The positions in `order` of those that a packer could get to, with one copy of each message.

    The best that a window holds stays too, as the mark that the others have to beat.
    """
    best = scene.match.passages[scene.match.best[scene.own[order]]]
    lengths = scene.index["end"][best] - scene.index["start"][best]
    sizes = np.where(scene.column("passages")[order] > 1, packing.USUAL_PASSAGE, lengths).tolist()
    worths = list(map(packing.worth, scores[order].tolist(), sizes))
    held = scene.pool.held[order].tolist()
    seqs, texts = scene.column("seq")[order].tolist(), (scene.column("digest") * scene.spoken)[order].tolist()
    kept = [held.index(True)] if any(held) else []
    seen = {text for text, there in zip(texts, held, strict=True) if there}
    spare = _SPARE_QUOTES
    for n in sorted(range(len(order)), key=worths.__getitem__, reverse=True):
        if held[n] or (texts[n] and texts[n] in seen):
            continue
        if room < 0 and (spare := spare - 1) < 0:
            break
        kept.append(n)
        seen.add(texts[n])
        room -= 0 if (scene.space, seqs[n]) in quoted else sizes[n] + _LABEL_CHARACTERS
    return sorted(kept)

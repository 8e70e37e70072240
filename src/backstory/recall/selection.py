"""Which of the scored candidates are handed on. Reading a source costs more than ranking it."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from backstory.recall import candidates, gate, packing
from backstory.recall.arrays import Array, distinct
from backstory.recall.gate import Shown
from backstory.recall.scene import Scene

_LABEL_CHARACTERS = 30
# The last of a budget goes to whichever is short enough.
_MARGIN = 1500


class Wanted(NamedTuple):
    sources: int
    characters: int | None = None
    """If they are to be quoted: no more than this will fit."""
    shown: Shown | None = None
    """If they are for a window."""
    spare: int = 0
    """For a window: the characters that may go to what does not clearly beat all that it shows."""


def select(scene: Scene, scores: Array, among: Array, wanted: Wanted) -> Array:
    """Positions of candidates, best first."""
    order = np.flatnonzero(among)
    order = order[np.lexsort((order, scores[order]))[::-1]]
    if wanted.characters is None:
        return _with_few_copies(order, scene.column("digest"), wanted.sources)
    return order[_quotable(scene, order, scores[order].tolist(), wanted.characters, wanted)]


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


def _quotable(scene: Scene, order: Array, scores: list[float], room: int, wanted: Wanted) -> list[int]:
    """The positions in `order` of those that a packer could get to, with one copy of each message.

    The best that a window shows stays too, as the mark that the others have to beat.
    """
    best = scene.match.passages[scene.match.best[scene.own[order]]]
    whole = scene.column("passages")[order] == 1
    lengths = scene.index["end"][best] - scene.index["start"][best]
    sizes = np.where(whole, lengths, packing.USUAL_PASSAGE).tolist()
    worths = list(map(packing.worth, scores, sizes))
    texts = (scene.column("digest") * scene.spoken)[order].tolist()
    quoted = wanted.shown.quoted if wanted.shown else frozenset()
    in_part = [(scene.space, seq) in quoted for seq in scene.column("seq")[order].tolist()]
    shown = np.flatnonzero(scene.pool.held[order] | (whole & in_part)).tolist()

    kept, passed, seen = shown[:1], set(shown), {texts[n] for n in shown}
    mark = scores[shown[0]] + gate.CLEARLY if shown else -math.inf
    left = {True: room + _MARGIN, False: wanted.spare + _MARGIN}
    for n in sorted(range(len(order)), key=worths.__getitem__, reverse=True):
        pressing = scores[n] > mark
        if left[pressing] > 0 and n not in passed and not (texts[n] and texts[n] in seen):
            kept.append(n)
            seen.add(texts[n])
            left[pressing] -= 0 if in_part[n] else sizes[n] + _LABEL_CHARACTERS
    return sorted(kept)

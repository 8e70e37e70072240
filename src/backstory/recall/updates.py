"""Brings a later statement on the same matter along with an earlier one, so that recall is never only stale.

No set labels which of two statements should come first, so this is a rule and not a fitted weight.
"""

import numpy as np

from backstory.recall.arrays import Array, largest, maxima
from backstory.recall.cues import Cue
from backstory.recall.scene import Scene

_LEADERS = 3
_RIVALS = 8
_AS_RELEVANT = 0.8
_SAME_WORDS = 0.4
_SAME_MEANING = 0.7
_AHEAD = 0.05
_BEHIND = 1.5

_NEWS = 2
# A cosine, to which a statement's wording may add.
_SAME_MATTER = 0.3
_OF_A_CHANGE, _IN_THE_PAST = 0.2, 0.125
# Single words show less of a likeness than whole sentences do.
_UNSEEN = 0.07
_NEWS_BEHIND = 2.5


def restatements(scene: Scene, scores: Array) -> Array:
    """What to add to the scores of those that say a leader over again, with something changed.

    They go ahead of it, unless the question is about the past.
    """
    speaker, coverage = scene.column("speaker"), scene.coverage[scene.own]
    present = not (scene.question.has(Cue.PAST) or scene.question.days)
    lifted = scores.copy()
    for leader in np.argsort(-scores, kind="stable")[:_LEADERS].tolist():
        if not scene.stated[leader] or not coverage[leader]:
            continue
        fits = (
            scene.stated
            & ~scene.asks
            & (speaker == speaker[leader])
            & (coverage >= _AS_RELEVANT * coverage[leader])
        )
        later = scene.by_time[scene.lateness[leader] + 1 :]
        rivals = later[fits[later]][::-1][:_RIVALS]
        words = set(scene.terms_of(leader).tolist())
        for rival, cosine in zip(rivals.tolist(), _cosines(scene, leader, rivals).tolist(), strict=True):
            theirs = set(scene.terms_of(rival).tolist())
            alike = len(words & theirs) >= _SAME_WORDS * len(words | theirs)
            if alike or cosine >= _SAME_MEANING:
                ahead = present and alike and coverage[rival] >= coverage[leader]
                lifted[rival] = max(lifted[rival], scores[leader] + (_AHEAD if ahead else -_BEHIND))
                break
    found: Array = lifted - scores
    return found


def news(scene: Scene, scores: Array, among: Array) -> Array:
    """What to add to the scores of the later statements that are likeliest to overtake the best `among` these.

    "They rebooked me" shares no word with the question or the old booking, so this is a guess. It is worth a
    quote or two, and not a place among a search's first hits.
    """
    lifts = np.zeros(len(scores))
    statements = scene.statements
    leader = int(np.where(statements & among, scores, -np.inf).argmax())
    speaker, match = scene.column("speaker"), scene.match
    later = np.flatnonzero(
        statements
        & (scene.lateness > scene.lateness[leader])
        & ((speaker == speaker[leader]) | ~scene.spoken)
    )
    if not (statements[leader] and among[leader]) or not len(later):
        return lifts
    rows = scene.own[later]
    kinship = (_cosines(scene, leader, later) + match.cosine[rows]) / 2
    if not match.embedded[rows].all():  # Until there are vectors, the closest word must do.
        closeness = scene.question.topical * np.float32(0.6)
        closeness[scene.terms_of(leader)] = 2 / 3 * _SAME_MATTER
        closest = maxima(match.term_passages, closeness[match.terms], len(match.passages))
        kinship = np.where(match.embedded[rows], kinship, closest[match.best[rows]] + _UNSEEN)
    recounts = scene.has(Cue.PAST) & scene.spoken  # Notes are often in the past tense, whatever they say.
    kinship += np.maximum(_OF_A_CHANGE * scene.has(Cue.CHANGE), _IN_THE_PAST * recounts)[later]
    best = later[largest(kinship * (kinship >= _SAME_MATTER), _NEWS)]
    lifts[best] = np.maximum(scores[leader] - _NEWS_BEHIND - scores[best], 1e-4)
    return lifts


def _cosines(scene: Scene, leader: int, others: Array) -> Array:
    units = scene.match.units(scene.own[np.append(others, leader)])
    baseline = scene.question.baseline
    found: Array = (units[:-1] @ units[-1] - baseline) / (1 - baseline)
    return found

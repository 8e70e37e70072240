"""Brings a later statement on the same matter along with an earlier one, so that recall is never only stale.

No set labels which of two statements should come first, so this is a rule and not a fitted weight.
"""

import numpy as np

from backstory.recall.arrays import Array
from backstory.recall.cues import Cue
from backstory.recall.scene import Scene

_LEADERS = 3
_RIVALS = 8
_AS_RELEVANT = 0.8
_SAME_WORDS = 0.4
_SAME_MEANING = 0.7
_AHEAD = 0.05
_BEHIND = 1.5


def lifts(scene: Scene, scores: Array) -> Array:
    """What to add to each score. The update goes ahead, unless the question is about the past."""
    speaker, coverage = scene.column("speaker"), scene.coverage[scene.own]
    present = not (scene.question.has(Cue.PAST) or scene.question.days)
    lifted = scores.copy()
    for leader in np.argsort(-scores, kind="stable")[:_LEADERS].tolist():
        if not scene.stated[leader] or not coverage[leader]:
            continue
        fits = scene.stated & (speaker == speaker[leader]) & (coverage >= _AS_RELEVANT * coverage[leader])
        later = scene.by_time[scene.lateness[leader] + 1 :]
        words = set(scene.terms_of(leader).tolist())
        for rival in later[fits[later]][::-1][:_RIVALS].tolist():
            theirs = set(scene.terms_of(rival).tolist())
            alike = len(words & theirs) >= _SAME_WORDS * len(words | theirs)
            if alike or scene.units[leader] @ scene.units[rival] >= _SAME_MEANING:
                ahead = present and alike and coverage[rival] >= coverage[leader]
                lifted[rival] = max(lifted[rival], scores[leader] + (_AHEAD if ahead else -_BEHIND))
                break
    found: Array = lifted - scores
    return found

"""Voice: whether words are about the speaker's own life, and how long a role-play lasts."""

from enum import IntEnum

import numpy as np

from backstory.arrays import Array
from backstory.classifier.labels import Label

_SURE = 0.55
_SURE_OF_RESUMING = 0.4
# A chat can run for months under one id, and a game that nobody ended must not make all of it fiction.
_PAUSE_MICROSECONDS = 6 * 3600 * 10**6
MOST_MESSAGES = 120


class Voice(IntEnum):
    OWN = 0
    HYPOTHESIS = 1
    DRAFT = 2
    FICTION = 3


def of_sentences(labels: Array) -> Array:
    """The voice that each sentence opens, given its labels."""
    others = labels[:, [Label.HYPOTHESIS, Label.DRAFT, Label.FICTION]]
    return np.where((others.max(axis=1) > _SURE) & ~resumes(labels), others.argmax(axis=1) + 1, Voice.OWN)


def resumes(labels: Array) -> Array:
    found: Array = labels[:, Label.RESUME] > np.maximum(labels[:, Label.FICTION], _SURE_OF_RESUMING)
    return found


def in_play(times: Array, opens: Array, leaves: Array) -> Array:
    """For each message of a conversation, given its time and whether it opens or leaves a role-play: is it in one?"""
    places, stops = np.arange(len(times)), leaves | (np.diff(times, prepend=0) > _PAUSE_MICROSECONDS)
    opened = np.maximum.accumulate(np.where(opens, places, -MOST_MESSAGES))
    found: Array = (places - opened < MOST_MESSAGES) & (np.maximum.accumulate(places * stops) <= opened)
    return found

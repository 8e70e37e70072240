"""What the classifier can say of a sentence. Each label is judged apart, since one run-on can have several."""

from enum import IntEnum, auto


class Label(IntEnum):
    """Also the column of its probability."""

    FACT = 0
    """States something lasting about the speaker, their dependants or their work."""
    IMPORTANT = auto()
    """Of a fact: it should shape answers on other subjects, as an allergy should."""
    CHANGE = auto()
    """Of a fact: it gives a new value, or ends an old one."""
    ADDITION = auto()
    """Of a fact: it adds a second value, and leaves the first."""

    RULE = auto()
    CHAT_RULE = auto()
    """An instruction for the rest of this chat or task."""
    LIFT = auto()
    """Withdraws an instruction."""
    FORGET = auto()
    """Asks for something to be forgotten. A statement has the closer reading of `forgetting.py`."""

    FICTION = auto()
    HYPOTHESIS = auto()
    DRAFT = auto()
    """Asks for, or introduces, words in someone else's voice."""
    RESUME = auto()
    """Leaves a role-play."""

    SOCIAL = auto()
    """Thanks, greets or acknowledges, and asks for nothing."""
    ASSENT = auto()
    """Of a social turn: it would accept an offer, as "ok" would and "thanks" would not."""
    FOLLOW_UP = auto()
    """Asks for something, and means nothing without the turn before."""
    QUESTION = auto()
    """Asks about the speaker's own life or earlier chats."""
    ADVICE = auto()
    """Asks for something whose best answer may depend on the speaker's life."""


ATTRIBUTES = (
    "home job vehicle partner medication diet phone computer name age income study doctor exercise provider "
    "database stack manager"
).split()
"""What a fact can give a value to. Their columns follow the labels'."""

ATTRIBUTE_COLUMNS = slice(len(Label), len(Label) + len(ATTRIBUTES))
COLUMNS = ATTRIBUTE_COLUMNS.stop

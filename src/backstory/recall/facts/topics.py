"""What a request to forget is about: its words, less those that do the asking or give a reason."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from backstory.classifier import forgetting
from backstory.text import words

_VAGUE = frozenset(
    """memory memories notes records profile chat convo conversation message messages everything anything whatever
    thing things stuff bit part detail details info information data fact matter whole last other earlier previous
    private personal saved stored please pls""".split()
)
_ASKING = words.stems(
    " ".join([*_VAGUE, *forgetting.CUES])
    + """ away get got stop cease quit use pretend act bring tell say share give talk discuss ask request type write
    wrote learn hear put take let go come belong want wish need like rather prefer regret mean meant ensure sure may
    might possible reason dont didnt shouldnt cant im ive id u ur ya plz ok okay alright hey hi yeah oh um ugh lol
    oops sorry thanks kindly hereby actually ahead off onto down file business story related concerning regarding abt
    yesterday today night day ago back time completely entirely permanently anywhere forever good confidential secret
    embarrassing sensitive mistake accident wrong"""
)
_ATTRIBUTES = {
    "home": words.stems("address home residential street location"),
    "income": words.stems("salary income wage pay earnings compensation annual yearly"),
    "job": words.stems("job employer workplace occupation profession"),
    "age": words.stems("age"),
    "name": words.stems("name real full surname"),
    "medication": words.stems("medication medicine meds pills prescription"),
    "vehicle": words.stems("car vehicle"),
}
# "Where I live" and "how much I make" leave only a verb, which is everywhere.
_NOUNS = {"live": "address", "make": "salary", "work": "job", "drive": "car", "old": "age"}
_CLAUSES = re.compile(
    r"(?:[;:.!?]+|,(?! (?:was|dass|wo|wat|dat) (?:ich|ik)\b))(?:\s|$)|\n"
    r"|\s(?:[-–—]+|so|but|because|since|cos|cuz)\s|\s(?=and\s)",
    re.IGNORECASE,
)
_PLEASE = re.compile(r", please, ", re.IGNORECASE)
_ABOUT = re.compile(r"\b(?:about|abt|regarding|concerning) (.+)", re.IGNORECASE)
_ITEM = re.compile(
    r"(?:and )?(?!(?:and|i|it|he|she|we|they|you|then|just|start|move|give|tell|help|show|be|do|don'?t|let'?s?)\b)"
    r"(?:(?:my|our|the|his|her) )?\S+(?: \S+)?(?: from .*)?",
    re.IGNORECASE,
)
_AFTERTHOUGHT = re.compile(r"(?:about|abt|regarding) .*|(?:my|our|the) \S+(?: thing| stuff)?", re.IGNORECASE)
_NAME = re.compile(r"[A-Z][a-z]{2,}")
_DETERMINERS = ("my", "our", "the")
_MOST_TOPICS = 4
_MOST_CHARACTERS = 600


class Topic(NamedTuple):
    text: str
    attribute: str | None
    """What it asks for the value of, in words that the fact need not have: "address" for "I live at…"."""


def named(request: str) -> list[Topic]:
    """One topic, or a list's. "Please forget that, I was drunk" has none."""
    clauses, asking = _clauses(request)
    after = clauses[asking + 1 :]
    items = list(takewhile(_ITEM.fullmatch, after))
    # Only its "and" tells a list from a reason, as in "forget the divorce, my daughter knows".
    listed = max((n for n, item in enumerate(items, 1) if item.lower().startswith("and ")), default=0)
    return _topics([clauses[asking], *(items[:listed] or takewhile(_AFTERTHOUGHT.fullmatch, after))])


def raised(text: str, request: tuple[int, int]) -> list[Topic]:
    """What "forget it" may point back to in its own message, nearest first."""
    start, end = request
    clauses, asking = _clauses(text[start:end])
    before = _CLAUSES.split(text[max(start - _MOST_CHARACTERS, 0) : start])
    return _topics([*before, *clauses[:asking]][::-1])


def _clauses(request: str) -> tuple[list[str], int]:
    """Its clauses, and which of them asks: the first that would do so alone, or else the likeliest."""
    clauses = [clause.strip() for clause in _CLAUSES.split(_PLEASE.sub(" ", request[:_MOST_CHARACTERS]))]
    chances = [min(forgetting.probability(clause), forgetting.LIKELY) for clause in clauses]
    return clauses, chances.index(max(chances))


def _topics(clauses: list[str]) -> list[Topic]:
    texts = [_NOUNS.get(text.lower(), text) for text in map(_topic, clauses) if text][:_MOST_TOPICS]
    return [Topic(text, _attribute(words.stems(text))) for text in texts]


def _attribute(stems: frozenset[str]) -> str | None:
    return next((name for name, known in _ATTRIBUTES.items() if stems and stems <= known), None)


def _topic(clause: str) -> str:
    if not (about := _ABOUT.search(clause)):
        return _without_asking(clause)
    # People do speak "about Will" or "about quitting".
    plain = " ".join(word for word in about[1].split() if _has_substance(word) or _NAME.fullmatch(word))
    return _without_asking(about[1]) or plain or _without_asking(clause)


def _without_asking(text: str) -> str:
    """A determiner makes a topic of a word that would ask: "my back", and not "take it back"."""
    return " ".join(
        word
        for before, word in pairwise(["", *text.split()])
        if (_has_substance(word) if before.lower() in _DETERMINERS else words.stems(word) - _ASKING)
    )


def _has_substance(word: str) -> bool:
    return word.lower() not in _VAGUE and bool(words.stems(word))

"""What a request to forget is about: its words, less those that do the asking or give a reason."""

import re
from itertools import pairwise, takewhile

from backstory.classifier import forgetting
from backstory.text import words

_VAGUE = words.stems(
    """memory note record profile chat convo conversation message everything anything whatever thing stuff bit part
    detail info information data fact matter whole last other earlier previous private personal saved stored"""
)
_ASKING = _VAGUE | words.stems(
    " ".join(forgetting.CUES)
    + """ ignore away get got stop cease quit use pretend act bring tell say share give talk discuss ask request type
    write wrote learn hear put take let go come belong want wish need like rather prefer regret mean meant ensure sure
    may might possible reason dont didnt shouldnt cant im ive id u ur ya pls plz ok okay alright hey hi yeah oh um ugh
    lol oops sorry thanks kindly hereby actually ahead off onto down file business story related concerning regarding
    abt yesterday today night day ago back time completely entirely permanently anywhere forever good confidential
    secret embarrassing sensitive mistake accident wrong"""
)
_ATTRIBUTES = {
    "home": words.stems("address home house residential street live location"),
    "income": words.stems("salary income wage pay earn earnings make compensation annual yearly"),
    "job": words.stems("job work employer workplace occupation profession"),
    "age": words.stems("age old"),
    "name": words.stems("name real full surname"),
    "medication": words.stems("medication medicine meds pills prescription"),
    "vehicle": words.stems("car vehicle drive"),
}
_CLAUSES = re.compile(
    r"[,;:.!?]+(?:\s|$)|\n|\s(?:[-–—]+|so|but|because|since|cos|cuz)\s|\s(?=and (?:my|our|the)\b)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"\s*(?:and )?(?:my|our|the) \S+(?: \S+)?(?: from .*)?", re.IGNORECASE)
_ABOUT = re.compile(r"\b(?:about|abt|regarding|concerning) (.+)", re.IGNORECASE)
_DETERMINERS = ("my", "our", "the")
_MOST_TOPICS = 4
_MOST_CHARACTERS = 600


def named(request: str) -> list[str]:
    """One topic, or a list's. None for "please forget that, I was drunk"."""
    clauses = _CLAUSES.split(request[:_MOST_CHARACTERS])
    asking = [n for n, clause in enumerate(clauses) if forgetting.features(clause) and _topic(clause)]
    if not asking:
        return []
    first = max(asking, key=lambda n: forgetting.probability(clauses[n]))
    return _topics([clauses[first], *takewhile(_ITEM.fullmatch, clauses[first + 1 :])])


def raised(text: str, request: tuple[int, int]) -> list[str]:
    """What "forget it" may point back to in its own message, nearest first. What comes after it is a reason."""
    start, end = request
    clauses = _CLAUSES.split(text[start:end][:_MOST_CHARACTERS])
    asking = max(range(len(clauses)), key=lambda n: forgetting.probability(clauses[n]))
    before = _CLAUSES.split(text[max(start - _MOST_CHARACTERS, 0) : start])
    return _topics([*before, *clauses[:asking]][::-1])


def attribute(topic: str) -> str | None:
    """What it asks for the value of, in words that the fact need not have: "address" for "I live at…"."""
    return next((name for name, stems in _ATTRIBUTES.items() if words.stems(topic) <= stems), None)


def _topics(clauses: list[str]) -> list[str]:
    return [*filter(None, map(_topic, clauses))][:_MOST_TOPICS]


def _topic(clause: str) -> str:
    for part in [*_ABOUT.findall(clause), clause]:
        kept = [
            word
            for before, word in pairwise(["", *part.split()])
            # "Take it back" asks, and "my back" is a topic.
            if words.stems(word) - (_VAGUE if before.lower() in _DETERMINERS else _ASKING)
        ]
        if kept:
            return " ".join(kept)
    return ""

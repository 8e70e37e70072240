"""What "forget what I told you about X" covers. It is a guess, so it withholds and never deletes."""

import re
from collections.abc import Callable

import numpy as np

from backstory.arrays import Array
from backstory.classifier import forgetting
from backstory.classifier.labels import ATTRIBUTE_COLUMNS, ATTRIBUTES, Label
from backstory.recall.facts import topics
from backstory.recall.facts.records import Fact
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE, Index
from backstory.recall.rank import ranker
from backstory.recall.rank.question import Question

_SURE = 0.5
_MOST_REQUESTS = 200
_MOST_SOURCES = 1000
_OF_THE_BEST, _LEAST_SHARE = 0.75, 0.3
_SAME_MEANING = 0.42
_IF_CLOSEST = 0.36
"""A cosine that is enough while nothing else is much closer."""
_EVERYTHING = re.compile(
    r"\b(?:everything|all)\b.*\babout me\b(?! and (?:my|our|the)\b)|\b(?:wipe|clear|erase|reset) your memory\W*$",
    re.IGNORECASE,
)
_THIS_CHAT = re.compile(r"\b(?:everything|all) i(?:'ve| have)? (?:told|said)\b[^,;]*$", re.IGNORECASE)
_LAST_MESSAGE = re.compile(r"\bi just \w+|\b(?:last|previous) (?:message|msg)\b", re.IGNORECASE)


def requests(view: View) -> list[int]:
    """The statements that ask for something to be forgotten, and that the owner has not declined."""
    asking = (
        (view.statements[Label.FORGET] > forgetting.LIKELY) & view.ownership.own & ~view.ownership.dismissed
    )
    found: list[int] = np.flatnonzero(asking)[-_MOST_REQUESTS:].tolist()
    return found


def covered(view: View, request: int, fact: Fact, ask: Callable[[str], Question], gap: int) -> Array:
    """The sources that a request covers, itself among them; none if it matches nothing.

    `gap` is the `seq` of the last message of a user's before it in its conversation that has been forgotten.
    """
    index, row = view.index, int(view.statements.sources[request])
    earlier = (index["at"] <= index["at"][row]) & (np.arange(len(index)) != row) & index["visible"]
    earlier[row:] &= index["at"][row:] < index["at"][row]
    earlier &= (index["kind"] != KINDS["document"]) & _theirs(index, fact.source.speaker)
    earlier &= index["origin"] != ORIGINS["application"]  # What it keeps cannot be talked away.

    def about(topic: topics.Topic) -> Array:
        valued = [_valued(view, topic.attribute, earlier)] if topic.attribute else []
        return np.concatenate([_about(ask(topic.text), view, earlier), *valued])

    if named := topics.named(fact.text):
        rows = np.concatenate([about(topic) for topic in named])
    elif _EVERYTHING.search(fact.text):
        rows = np.flatnonzero(earlier)
    else:  # "Forget that": what the message began with, or else what they said here.
        here = (index["group"] == index["group"][row]) & (index["seq"] > gap)
        said = np.flatnonzero(earlier & here & _said(index))
        raised = [] if _LAST_MESSAGE.search(fact.text) else topics.raised(fact.source.text, fact.span)
        rows = next(filter(len, map(about, raised)), said if _THIS_CHAT.search(fact.text) else said[-1:])
    return _with_replies(index, np.append(rows, row)) if len(rows) else rows


def _about(topic: Question, view: View, among: Array) -> Array:
    candidates = ranker.observe(topic, view, among, among, _MOST_SOURCES) if topic.words else None
    if candidates is None:
        return np.zeros(0, np.intp)
    share = candidates.coverage[candidates.own]
    meaning = np.maximum(candidates.match.cosine[candidates.own], candidates.likeness)
    close = share >= max(_OF_THE_BEST * share.max(), _LEAST_SHARE)
    close |= meaning >= np.clip(_OF_THE_BEST * meaning.max(), _IF_CLOSEST, _SAME_MEANING)
    found: Array = candidates.pool.rows[close]
    return found


def _valued(view: View, attribute: str, among: Array) -> Array:
    """The sources in which a user gives their own home, say, a value."""
    statements = view.statements
    found = np.flatnonzero((statements[Label.FACT] > _SURE) & view.ownership.own & among[statements.sources])
    found = found[statements.labels(found, ATTRIBUTE_COLUMNS)[:, ATTRIBUTES.index(attribute)] > _SURE]
    of_themselves = statements.take(found)["subject"] == 0
    sources: Array = statements.sources[found[of_themselves]]
    return sources


def _theirs(index: Index, speaker: str | None) -> Array:
    """By source. One person in a group withholds only their own words, and the notes and replies that name them."""
    unnamed = index["speaker"] == index.speakers.get("", NONE)
    own = index["speaker"] == index.speakers.get(speaker or "", NONE)
    if speaker and (_said(index) & ~own & ~unnamed).any():
        unnamed &= np.isin(index["seq"], index.holders(speaker))
    found: Array = own | unnamed
    return found


def _said(index: Index) -> Array:
    found: Array = (index["origin"] == ORIGINS["user"]) & (index["kind"] == KINDS["message"])
    return found


def _with_replies(index: Index, rows: Array) -> Array:
    said, found = _said(index), [rows]
    rows = rows[said[rows]]
    while len(rows := index["following"][rows]):
        rows = rows[(rows != NONE) & ~said[rows]]
        found.append(rows)
    return np.unique(np.concatenate(found))

"""What "forget what I told you about X" covers. It is a guess, so it withholds and never deletes."""

import re
from collections.abc import Callable

import numpy as np

from backstory.arrays import Array
from backstory.classifier.labels import ATTRIBUTE_COLUMNS, ATTRIBUTES, Label
from backstory.recall.facts import topics
from backstory.recall.facts.records import Fact
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE, Index
from backstory.recall.rank import ranker
from backstory.recall.rank.question import Question

_REQUEST, _SURE = 0.4, 0.5
_MOST_REQUESTS = 200
_MOST_SOURCES = 1000
_OF_THE_BEST, _LEAST_SHARE = 0.75, 0.3
_SAME_MEANING, _IF_CLOSEST = 0.42, 0.36
_EVERYTHING = re.compile(r"\b(?:everything|all)\b.*\babout me\b", re.IGNORECASE)


def requests(view: View) -> list[int]:
    """The statements that ask for something to be forgotten, and that the owner has not declined."""
    asking = (view.statements[Label.FORGET] > _REQUEST) & view.ownership.own & ~view.ownership.dismissed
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

    def about(topic: str) -> Array:
        return _about(ask(topic), topics.attribute(topic), view, earlier)

    if named := topics.named(fact.text):
        rows = np.concatenate([about(topic) for topic in named])
    elif _EVERYTHING.search(fact.text):
        rows = np.flatnonzero(earlier)
    else:  # "Forget that": what the message began with, or else what they last said.
        here = (index["group"] == index["group"][row]) & (index["seq"] > gap)
        last = np.flatnonzero(earlier & here & _said(index))[-1:]
        rows = next(filter(len, map(about, topics.raised(fact.source.text, fact.span))), last)
    return _with_replies(index, np.append(rows, row)) if len(rows) else rows


def _about(topic: Question, attribute: str | None, view: View, among: Array) -> Array:
    valued = _valued(view, attribute, among) if attribute else np.zeros(0, np.intp)
    candidates = ranker.observe(topic, view, among, among, _MOST_SOURCES) if topic.words else None
    if candidates is None:
        return valued
    share = candidates.coverage[candidates.own]
    meaning = np.maximum(candidates.match.cosine[candidates.own], candidates.likeness)
    close = share >= max(_OF_THE_BEST * share.max(), _LEAST_SHARE)
    close |= meaning >= np.clip(_OF_THE_BEST * meaning.max(), _IF_CLOSEST, _SAME_MEANING)
    if len(valued):  # "Make" and "live" are everywhere, and now it is plain what they meant.
        close &= candidates.fact > _SURE
    return np.concatenate([valued, candidates.pool.rows[close]])


def _valued(view: View, attribute: str, among: Array) -> Array:
    """The sources in which a user gives their own home, say, a value."""
    statements = view.statements
    found = np.flatnonzero((statements[Label.FACT] > _SURE) & view.ownership.own & among[statements.sources])
    found = found[statements.labels(found, ATTRIBUTE_COLUMNS)[:, ATTRIBUTES.index(attribute)] > _SURE]
    sources: Array = statements.sources[found[statements.take(found)["subject"] == 0]]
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

"""What "forget what I told you about X" covers. It is a guess, so it withholds and never deletes."""

import re
from collections.abc import Callable

import numpy as np

from backstory.arrays import Array
from backstory.classifier.labels import Label
from backstory.recall.facts.records import Fact
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE, Index
from backstory.recall.rank import ranker
from backstory.recall.rank.question import Question
from backstory.text import words

_SURE = 0.6
_MOST_REQUESTS = 200
_MOST_SOURCES = 1000
_OF_THE_BEST, _LEAST_SHARE = 0.6, 0.3
_SAME_MEANING = 0.42
_ASKING = words.stems(
    "forget erase delete remove wipe scrub purge clear drop disregard ignore unlearn discard throw away rid get "
    "stop keep store save remember memory mind record bring use pretend told tell said say mention share gave "
    "know talk discuss chat convo conversation message everything anything whatever thing stuff bit part detail "
    "info information earlier yesterday last ago time actually pls plz u ur want need like rather dont didnt ok"
)
_SUBJECT = re.compile(r"\b(?:about|abt|regarding|concerning) ([^,;.!?]+)", re.IGNORECASE)
_EVERYTHING = re.compile(r"\b(?:everything|all)\b.*\babout me\b", re.IGNORECASE)


def requests(view: View) -> list[int]:
    """The statements that ask for something to be forgotten, and that the owner has not declined."""
    asking = (view.statements[Label.FORGET] > _SURE) & view.ownership.own & ~view.ownership.dismissed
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
    if subject := _subject(fact.text):
        rows = _about(ask(subject), view, earlier)
    elif _EVERYTHING.search(fact.text):
        rows = np.flatnonzero(earlier)
    else:  # "Forget that": what they last said.
        here = (index["group"] == index["group"][row]) & (index["seq"] > gap)
        rows = np.flatnonzero(earlier & here & _said(index))[-1:]
    return _with_replies(index, np.append(rows, row)) if len(rows) else rows


def _subject(text: str) -> str:
    for part in [*_SUBJECT.findall(text), text]:
        kept = " ".join(word for word in part.split() if words.stems(word).isdisjoint(_ASKING))
        if words.stems(kept):
            return kept
    return ""


def _about(subject: Question, view: View, among: Array) -> Array:
    candidates = ranker.observe(subject, view, among, among, _MOST_SOURCES) if subject.words else None
    if candidates is None:
        return np.zeros(0, np.intp)
    share = candidates.match.anywhere[candidates.own] @ subject.shares
    meaning = np.maximum(candidates.match.cosine[candidates.own], candidates.likeness)
    found: Array = candidates.pool.rows[
        (share >= max(_OF_THE_BEST * share.max(), _LEAST_SHARE)) | (meaning >= _SAME_MEANING)
    ]
    return found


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

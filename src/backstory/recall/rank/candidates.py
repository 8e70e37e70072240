"""The candidates for a query and the turns around them, matched against it. Signals are read from this."""

import numpy as np

from backstory.arrays import Array, distinct, matches, maxima
from backstory.classifier.labels import Label
from backstory.recall.index.segment import KINDS, ORIGINS
from backstory.recall.index.view import View
from backstory.recall.index.word_index import NONE
from backstory.recall.rank.first_pass import Shortlist
from backstory.recall.rank.match import Match
from backstory.recall.rank.question import Question
from backstory.text.cues import Cue

Signal = tuple[str, Array | float]


class Candidates:
    def __init__(self, question: Question, view: View, pool: Shortlist, live: Array) -> None:
        index = view.index
        self.question, self.space, self.index, self.pool = question, view.space, index, pool
        self._columns: dict[str, Array] = {}

        def step(rows: Array, column: str) -> Array:
            near = index[column][rows]
            return np.where((rows != NONE) & live[near], near, NONE)

        before, after = step(pool.rows, "previous"), step(pool.rows, "following")
        around = np.array([before, after, step(before, "previous"), step(after, "following")])
        self.rows = distinct(np.concatenate([[NONE], pool.rows, around.ravel()]))[1:]
        """The sources that `match` is about."""
        self.match = Match(question, view, self.rows)
        self.own = self.rows.searchsorted(pool.rows)
        """By candidate: its position in `rows`."""
        positions = np.where(around != NONE, self.rows.searchsorted(around), NONE)
        self.around = dict(zip(("before", "after", "before2", "after2"), positions, strict=True))
        """The same, for the turns one and two steps away."""
        self.coverage = (self.match.covered @ question.shares).round(5)
        """By source: the share of the query that its best passage has, close words counting in part."""

        # The rest are by candidate.
        self._cues, origin = self.column("cues"), self.column("origin")
        self.covered = self.match.covered[self.own]
        self.spoken = self.column("kind") == KINDS["message"]
        self.sections = self.column("kind") == KINDS["document"]
        self.stated = self.spoken & (origin == ORIGINS["user"])
        self.replied = self.spoken & (origin == ORIGINS["assistant"])
        self.asks = self.column("asks")
        self.statements = (self.stated & ~self.asks) | (self.column("kind") == KINDS["note"])
        self.named = question.speakers[self.column("speaker")]
        self.voice = np.where(self.replied & (not question.to_assistant), 0.5, 1)
        self.strength = self.match.strength[self.match.best[self.own]] * self.voice
        """A rough score, from its own text and voice alone."""
        self.other_voice = view.ownership.voices[pool.rows] > 0
        self.fact, self.importance, self.change, self.likeness = _statements(question, view, pool.rows)
        """Of its own statements, the greatest of these labels, and the likeness of the closest to the query."""
        self.by_time = np.argsort(self.column("at"), kind="stable")
        self.lateness = np.argsort(self.by_time)

    def column(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = self.index[name][self.pool.rows]
        return self._columns[name]

    def terms_of(self, candidate: int) -> Array:
        """The terms of its best passage."""
        passage, bounds = self.match.best[self.own[candidate]], self.match.term_bounds
        return self.match.terms[bounds[passage] : bounds[passage + 1]]

    def mentioned(self) -> tuple[Array, Array]:
        """The candidates' rows in the index's mentions of dates, and whose each is."""
        return matches(self.index.mentions.source, self.pool.rows)

    def has(self, cue: Cue) -> Array:
        found: Array = self._cues & cue.value > 0
        return found


def _statements(question: Question, view: View, rows: Array) -> list[Array]:
    statements = view.statements
    theirs, whose = matches(statements.sources, rows)
    labels = statements.labels(theirs)
    fact = labels[:, Label.FACT] * view.ownership.own[theirs]
    likeness = fact * 0 if question.need is None else statements.cosines(theirs, question.need)
    values = (fact, fact * labels[:, Label.IMPORTANT], fact * labels[:, Label.CHANGE], likeness)
    return [maxima(whose, value, len(rows)) for value in values]

"""Which of a space's statements are the speaker's own facts, and may be used."""

from collections.abc import Iterable

import numpy as np

from backstory.arrays import Array, Growing, maxima
from backstory.classifier import voices
from backstory.classifier.voices import Voice
from backstory.recall.index.segment import ORIGINS
from backstory.recall.index.statements import Statements
from backstory.recall.index.word_index import NONE, Index
from backstory.store.dismissals import Dismissal


class Ownership:
    def __init__(self) -> None:
        self._voices, self._own, self._dismissed = Growing(np.uint8), Growing(bool), Growing(bool)

    @property
    def voices(self) -> Array:
        """By source."""
        return self._voices.values

    @property
    def own(self) -> Array:
        """By statement: whether it is in the speaker's own voice, and its source is visible."""
        return self._own.values

    @property
    def dismissed(self) -> Array:
        """By statement: whether the owner has set it aside."""
        return self._dismissed.values

    def update(
        self, index: Index, statements: Statements, dismissals: Iterable[Dismissal], since: int
    ) -> None:
        """Nothing has changed of the sources up to the `seq` `since`."""
        first, start = (int(seqs.searchsorted(since, "right")) for seqs in (index["seq"], statements.seqs))
        for column, kept, size in (
            (self._voices, first, len(index)),
            (self._own, start, len(statements)),
            (self._dismissed, start, len(statements)),
        ):
            column.resize(kept)
            column.resize(size)
        self.own[start:] = index["visible"][statements.sources[start:]]
        for seq, begin, end in dismissals:
            if seq > since:
                self.dismissed[statements.within(seq, (begin, end))] = True
        games = self._games_before(index, first) if first else []
        if games or np.count_nonzero(statements.opens[start:]):
            rows = np.concatenate([np.array(sorted(games), np.intp), np.arange(first, len(index))])
            self._judge(index, statements, rows)

    def _games_before(self, index: Index, first: int) -> list[int]:
        """The sources of each role-play that those from `first` on may carry on, or show to have been none."""
        found, previous, spoken = [], index["previous"], self.voices
        for row in previous[first:].tolist():
            while NONE < row < first and spoken.item(row) == Voice.FICTION:
                found.append(row)
                row = previous.item(row)
        return found

    def _judge(self, index: Index, statements: Statements, rows: Array) -> None:
        start = statements.sources.searchsorted(rows[0])
        places = np.full(len(index) - rows[0], NONE)
        places[rows - rows[0]] = np.arange(len(rows))
        whose = places[statements.sources[start:] - rows[0]]
        theirs, whose = start + np.flatnonzero(whose != NONE), whose[whose != NONE]
        visible = index["visible"][rows[whose]]
        opened = statements.opens[theirs] * visible
        games = np.flatnonzero(opened == Voice.FICTION)
        opened[games[_answered_by_a_person(index, rows[whose[games]])]] = Voice.OWN
        # A voice lasts to the end of its message. Sources only rise, so their multiples keep messages apart.
        spoken = np.maximum.accumulate(whose * len(Voice) + opened) % len(Voice)
        by_source = maxima(whose[opened > 0], opened[opened > 0], len(rows))
        leaves = np.zeros(len(rows), bool)
        leaves[whose[statements.resumes[theirs]]] = True
        playing = _in_play(index, rows, by_source == Voice.FICTION, leaves)
        by_source[playing] = Voice.FICTION
        self.voices[rows], self.own[theirs] = by_source, visible & (spoken == Voice.OWN) & ~playing[whose]


def _answered_by_a_person(index: Index, rows: Array) -> Array:
    """Friends' talk of games and adventures is about real ones."""
    after, speakers = index["following"][rows], index["speaker"]
    theirs = (after != NONE) & (index["origin"][after] == ORIGINS["user"])
    found: Array = theirs & (speakers[after] != speakers[rows])
    return found


def _in_play(index: Index, rows: Array, opens: Array, leaves: Array) -> Array:
    playing = np.zeros(len(rows), bool)
    if opens.any():
        groups, played = index["group"][rows], np.zeros(index.groups, bool)
        played[groups[opens]] = True
        some = np.flatnonzero(played[groups] & index["visible"][rows])
        some = some[np.argsort(groups[some], kind="stable")]
        leaves = leaves[some] | (np.diff(groups[some], prepend=-1) != 0)
        playing[some] = voices.in_play(index["at"][rows[some]], opens[some], leaves)
    return playing

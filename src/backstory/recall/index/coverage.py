"""Remembers which sources each request to forget covers. It takes a search to find out, so a large space stores it."""

import json
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from backstory.arrays import Array
from backstory.errors import StoreError
from backstory.recall.index.word_index import Index
from backstory.store import segments
from backstory.store.segments import Extent
from backstory.store.spaces import Space, Transaction

KIND = "coverage"

_STORED_FROM = 20_000
_RULES = 2  # Raise it with anything that changes what `withheld.covered` finds.

Request = tuple[int, int]
"""A source's number, and where in it the request starts. Numbers hold until something is deleted."""


@dataclass
class _Answer:
    last: int
    """The last source that was said no later than the request, of the first `checked`. Only those bear on it."""
    checked: int
    basis: int | None
    """A hash of all else that it rests on."""
    rows: Array


class Coverage:
    def __init__(self) -> None:
        self.doubtful = False
        """Whether an answer was found without the model or some vectors, which keeps them all from being stored."""
        self._answers: dict[Request, _Answer] = {}
        self._of, self._recipe = (0, 0), ""
        self._unsaved: list[tuple[object, ...]] | None = None

    def load(self, tx: Transaction, recipe: str) -> None:
        self._answers, self._of, self._recipe = {}, (tx.space, tx.epoch), f"{tx.epoch} {_RULES} {recipe}"
        for extent in segments.extents(tx, KIND) if tx.last_seq > _STORED_FROM else ():
            if extent.recipe == self._recipe and (data := segments.read(tx, KIND, extent)):
                for row, start, last, checked, basis, rows in json.loads(data):
                    self._answers[row, start] = _Answer(last, checked, basis, np.array(rows, np.intp))

    def of(
        self, index: Index, request: Request, reaches: tuple[int, ...], find: Callable[[], Array]
    ) -> Array:
        """The sources that a request covers. `reaches` are those of the background jobs."""
        row, at = request[0], index["at"]
        answer = self._answers.setdefault(request, _Answer(row, row, None, np.zeros(0, np.intp)))
        if len(earlier := (at[answer.checked :] < at[row]).nonzero()[0]):
            answer.last = answer.checked + earlier.item(-1)
        answer.checked, seq = len(at), index["seq"].item(answer.last)
        state = seq, *(min(reach, seq) for reach in reaches), index.hidden[: bisect_right(index.hidden, seq)]

        def basis(rows: Array) -> int:  # A reply is covered with its message, and may come later.
            return hash((state, int(index["following"][rows].sum())))

        if answer.basis != basis(answer.rows):
            answer.rows = find()
            answer.basis = basis(answer.rows)
            if index["seq"].item(-1) > _STORED_FROM:
                self._unsaved = [(*key, *vars(each).values()) for key, each in self._answers.items()]
        return answer.rows

    def save(self, space: Space) -> None:
        """Call it with no view held, since it may wait for a write."""
        unsaved, self._unsaved = self._unsaved, None
        if unsaved and not self.doubtful:
            with suppress(StoreError), space.write(create=False, synced=False) as tx:  # It may be read-only.
                if (tx.space, tx.epoch) == self._of:
                    data = json.dumps(unsaved, default=np.ndarray.tolist).encode()
                    segments.write(tx, KIND, Extent(1, tx.last_seq, self._recipe), data)

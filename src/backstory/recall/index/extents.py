"""What all kinds of stored segment share: how they are found, and joined as they pile up."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from backstory.store import segments
from backstory.store.segments import Extent
from backstory.store.spaces import Transaction

MOST_SEQS = 4096
"""Forgetting rewrites a whole segment, which bounds how large one should be."""

_FAN_IN = 8


class DamagedError(Exception):
    pass


def read(tx: Transaction, kind: str, extent: Extent) -> bytes:
    if (data := segments.read(tx, kind, extent)) is None:
        raise DamagedError
    return data


def holding(tx: Transaction, kind: str, seqs: list[int]) -> list[Extent]:
    """The segments that hold any of these sources, which are in order."""
    later = segments.extents(tx, kind, after=seqs[0] - 1) if seqs else []
    return [e for e in later if bisect_left(seqs, e.first) < bisect_left(seqs, e.last + 1)]


def merge(tx: Transaction, kind: str, join: Callable[[list[Extent], Extent], bytes], after: int = 0) -> None:
    """Join the newest segments while none of them outweighs the rest, so that each is rewritten few times."""
    while len(run := segments.newest(tx, kind, _FAN_IN)) == _FAN_IN:
        while run and (run[0].first <= after or _span(run) > MOST_SEQS or 3 * _span(run[:1]) > _span(run)):
            del run[0]
        if len(run) < _FAN_IN // 2:
            return
        whole = run[-1]._replace(first=run[0].first)
        segments.write(tx, kind, whole, join(run, whole))


def is_full(extent: Extent) -> bool:
    """Whether it is too large to be joined with others like it."""
    return _span([extent]) * (_FAN_IN // 2) > MOST_SEQS


def _span(run: Sequence[Extent]) -> int:
    return run[-1].last - run[0].first + 1

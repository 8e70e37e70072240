"""Which sources hold each term. Blocks merge as they grow, so an append costs about its own size."""

from typing import NamedTuple

import numpy as np

from backstory.recall.arrays import Array, owners, ranges

_LARGEST_MERGE = 1_000_000


class _Block(NamedTuple):
    terms: Array
    bounds: Array
    sources: Array
    counts: Array


class Postings:
    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def extend(self, terms: Array, sources: Array) -> None:
        """Add one occurrence for each pair. The sources are later than any added before."""
        if not len(terms):
            return
        keys = _keys(terms, sources)
        while self._blocks and len(self._blocks[-1].sources) <= min(
            2 * len(keys), _LARGEST_MERGE - len(keys)
        ):
            old = self._blocks.pop()
            earlier = _keys(np.repeat(old.terms, np.diff(old.bounds)), old.sources)
            keys = np.concatenate([np.repeat(earlier, old.counts), keys])
        keys.sort()
        runs = _runs(keys)
        keys = keys[runs[:-1]]
        bounds = _runs(keys >> 32)
        counts = np.minimum(np.diff(runs), 255).astype(np.uint8)
        self._blocks.append(_Block(keys[bounds[:-1]] >> 32, bounds, keys.astype(np.int32), counts))

    def find(self, terms: Array) -> tuple[Array, Array, Array]:
        """For each source that holds one of `terms`: which of them, the source, and how many times."""
        found = [(np.zeros(0, np.intp), np.zeros(0, np.int32), np.zeros(0, np.uint8))]
        for block in self._blocks:
            starts, lengths = _locate(block, terms)
            rows = ranges(starts, lengths)
            found.append((owners(lengths), block.sources[rows], block.counts[rows]))
        which, sources, counts = zip(*found, strict=True)
        return np.concatenate(which), np.concatenate(sources, dtype=np.intp), np.concatenate(counts)

    def frequencies(self, terms: Array) -> Array:
        """How many sources hold each of `terms`."""
        return sum((_locate(block, terms)[1] for block in self._blocks), np.zeros(len(terms), np.int64))


def _locate(block: _Block, terms: Array) -> tuple[Array, Array]:
    starts = block.bounds[block.terms.searchsorted(terms)]
    return starts, block.bounds[block.terms.searchsorted(terms, "right")] - starts


def _keys(terms: Array, sources: Array) -> Array:
    keys: Array = terms.astype(np.int64) << 32 | sources
    return keys


def _runs(ordered: Array) -> Array:
    """Where each run of equal values starts, and then where the last one ends."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))

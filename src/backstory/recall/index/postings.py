"""Which sources hold each term.

A term has a list for each run of sources that it was added with. The lists stay as they came, and only the far
smaller directory of them is ever sorted.
"""

import numpy as np

from backstory.arrays import Array, Growing, looked_up, offsets, ranges, room, runs

_MOST_COUNTED = 255
_SMALL_BLOCK = 2048


def invert(terms: Array, sources: Array, vocabulary: int) -> tuple[Array, Array, Array]:
    """For these occurrences in a run of under 65,536 sources: the length of each
    term's list, and the lists' sources and counts."""
    keys: Array = terms.astype(np.uint32 if vocabulary <= 1 << 16 else np.uint64)
    keys = keys << 16 | sources.astype(np.uint16)
    keys.sort()
    bounds = runs(keys)
    keys, counts = keys[bounds[:-1]], np.minimum(np.diff(bounds), _MOST_COUNTED).astype(np.uint8)
    return np.bincount((keys >> 16).astype(np.intp), minlength=vocabulary), keys.astype("<u2"), counts


class Postings:
    def __init__(self) -> None:
        self._sources, self._counts = Growing(np.uint16), Growing(np.uint8)
        self._starts = Growing(np.uint32)  # By list.
        self._first_lists, self._first_sources = Growing(np.int64), Growing(np.int64)  # By run.
        self._starts.append(0)
        self._directory: list[Array] = []
        """Sorted blocks of a term and one of its lists, in 32 bits each. Blocks merge as they grow."""
        self._unfiled: list[tuple[int, int]] = []
        """The term and count of the latest lists, which have one source each."""
        self._frequencies = Growing(np.int32)

    @property
    def nbytes(self) -> int:
        lists = 12 * len(self._starts.values) + 150 * len(self._unfiled)
        return 3 * len(self._sources.values) + lists + self._frequencies.values.nbytes

    def add(self, source: int, terms: list[int]) -> None:
        """Add a source as a run of its own, with each of its uses of a term."""
        self._begin(source)
        counts = dict.fromkeys(terms, 0)
        for term in terms:
            counts[term] += 1
        self._unfiled += counts.items()

    def extend(self, first: int, lengths: Array, sources: Array, counts: Array, share: float = 1) -> None:
        """Add a run's lists, as `invert` makes them. They are found once their terms are given to `file`."""
        self._settle()
        self._begin(first)
        self._starts.extend(offsets(lengths)[1:] + len(self._sources.values), share)
        self._sources.extend(sources, share)
        self._counts.extend(counts, share)

    def file(self, terms: Array) -> None:
        """Give the latest lists their terms."""
        if not len(terms):
            return
        end = len(self._starts.values) - 1
        starts = self._starts.values[end - len(terms) :]
        block = np.left_shift(terms, 32, out=room(np.int64, len(terms)), dtype=np.int64)
        block |= np.arange(end - len(terms), end)
        block.sort()
        self._frequencies.resize(max(len(self._frequencies.values), int(block[-1] >> 32) + 1))
        np.add.at(self._frequencies.values, terms, (starts[1:] - starts[:-1]).view(np.int32))
        while self._directory and len(self._directory[-1]) <= max(4 * len(block), _SMALL_BLOCK):
            block = np.concatenate([self._directory.pop(), block])
            block.sort()
        self._directory.append(block)

    def find(self, terms: Array) -> tuple[Array, Array, Array]:
        """For each source that holds one of `terms`: which of them, the source, and how many times."""
        self._settle()
        lowest, positions = terms.astype(np.int64) << 32, np.arange(len(terms))
        which, keys = [positions[:0]], [lowest[:0]]
        for block in self._directory:
            starts = block.searchsorted(lowest)
            lengths = block.searchsorted(lowest + (1 << 32)) - starts
            which.append(positions.repeat(lengths))
            keys.append(block[ranges(starts, lengths)])
        lists = np.concatenate(keys) & 0xFFFFFFFF
        starts = self._starts.values[lists].astype(np.int64)
        lengths = self._starts.values[lists + 1] - starts
        rows = ranges(starts, lengths)
        firsts = self._first_sources.values[self._first_lists.values.searchsorted(lists, "right") - 1]
        sources = firsts.repeat(lengths) + self._sources.values[rows]
        return np.concatenate(which).repeat(lengths), sources, self._counts.values[rows]

    def frequencies(self, terms: Array) -> Array:
        """How many sources hold each of `terms`."""
        self._settle()
        return looked_up(self._frequencies.values, terms)

    def _begin(self, source: int) -> None:
        self._first_lists.append(len(self._starts.values) - 1 + len(self._unfiled))
        self._first_sources.append(source)

    def _settle(self) -> None:
        if self._unfiled:
            terms, counts = np.array(self._unfiled).T
            self._unfiled.clear()
            start = len(self._sources.values)
            self._starts.extend(np.arange(start + 1, start + len(terms) + 1))
            self._sources.resize(start + len(terms))
            self._counts.extend(np.minimum(counts, _MOST_COUNTED))
            self.file(terms)

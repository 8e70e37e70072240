"""Numbers 64-bit keys from 0, in the order that they are first met. A dict of a million would be slow to fill."""

from bisect import bisect_left

import numpy as np

from backstory.arrays import Array, room, runs

NONE = -1
"""Stands for what does not exist. As a position, it picks an array's spare last element."""

_BYTES_PER_ENTRY = 100


class Numbering:
    def __init__(self) -> None:
        self._keys, self._numbers = np.zeros(0, np.int64).data, np.zeros(0, np.int32).data  # In order of key.
        self._recent: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._keys) + len(self._recent)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes + self._numbers.nbytes + len(self._recent) * _BYTES_PER_ENTRY

    def get(self, key: int) -> int:
        at = bisect_left(keys := self._keys, key)
        return self._numbers[at] if at < len(keys) and keys[at] == key else self._recent.get(key, NONE)

    def add(self, key: int) -> int:
        if (number := self.get(key)) == NONE:
            number = self._recent[key] = len(self)
        return number

    def extend(self, keys: Array) -> tuple[Array, Array]:
        """The number of each key, and the position at which each new number is first given."""
        if recent := sorted(self._recent.items()):
            self._insert(*np.array(recent, np.int64).T)
            self._recent.clear()
        order, ordered = _sorted(keys)
        bounds = runs(ordered)
        firsts, met, known = order[bounds[:-1]], ordered[bounds[:-1]].astype(np.int64), np.asarray(self._keys)
        places = known.searchsorted(met)
        new = known.searchsorted(met, "right") == places
        opens = np.zeros(len(keys), bool)
        opens[firsts[new]] = True
        numbers = opens.cumsum(dtype=np.int32)[firsts] + (len(self) - 1)
        numbers[~new] = np.asarray(self._numbers)[places[~new]]
        self._insert(met[new], numbers[new])
        found = np.empty(len(keys), np.int32)
        found[order] = numbers.repeat(np.diff(bounds))
        return found, opens.nonzero()[0]

    def _insert(self, keys: Array, numbers: Array) -> None:
        """Add keys that are new, and in order."""
        new = np.zeros(len(self._keys) + len(keys), bool)
        new[np.searchsorted(self._keys, keys) + np.arange(len(keys))] = True
        merged_keys, merged_numbers = room(np.int64, len(new)), room(np.int32, len(new))
        merged_keys[new], merged_keys[~new] = keys, self._keys
        merged_numbers[new], merged_numbers[~new] = numbers, self._numbers
        self._keys, self._numbers = merged_keys.data, merged_numbers.data


def _sorted(keys: Array) -> tuple[Array, Array]:
    """A stable `argsort`, and the keys in that order. Sorting them with their positions is several times as quick."""
    bits = len(keys).bit_length()
    order = keys.astype(np.int64)
    order >>= bits if keys.itemsize == 8 else 0
    order <<= bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << bits) - 1
    ordered = keys[order]
    if (ordered[1:] < ordered[:-1]).any():  # Some differ only in the bits that made way.
        again = ordered.argsort(kind="stable")
        return order[again], ordered[again]
    return order, ordered

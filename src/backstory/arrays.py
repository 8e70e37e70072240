"""The few array operations that numpy lacks."""

import math
import mmap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_ONE_THREAD = 250_000
_TELLING_SHARE = 1 / 32
_SAMPLED_FROM = 20_000
_MAPPED_FROM = 2**20
_PRIVATE = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}  # Or a fork would share it.


class Growing:
    """An array that is appended to in amortised constant time. `values` is what it holds."""

    def __init__(self, dtype: DTypeLike, *width: int) -> None:
        self._buffer: Array = np.zeros((0, *width), dtype)
        self.values = self._buffer

    def append(self, row: float) -> None:
        used = len(self.values)
        if used == len(self._buffer):
            self.reserve(used + 1)
        self._buffer[used] = row
        self.values = self._buffer[: used + 1]

    def extend(self, rows: Array | Sequence[int], share: float = 1) -> None:
        """`share` is roughly how much of all that is coming it then holds."""
        used = len(self.values)
        needed = used + len(rows)
        if needed > len(self._buffer):
            self.reserve(int(needed / share) if share > _TELLING_SHARE else needed)
        self._buffer[used:needed] = rows
        self.values = self._buffer[:needed]

    def resize(self, rows: int, fill: int = 0) -> None:
        used = len(self.values)
        self.reserve(rows)
        self.values = self._buffer[:rows]
        if rows > used:
            self.values[used:] = fill

    def widen(self, dtype: DTypeLike) -> None:
        if self.values.dtype != dtype:
            self.values = self._buffer = self.values.astype(dtype)

    def reserve(self, rows: int) -> None:
        """Room that is not written to takes no memory, and growing takes twice the array's for a moment."""
        if rows > len(self._buffer):
            self._buffer = room(self._buffer.dtype, rows + rows // 2, *self._buffer.shape[1:])
            self._buffer[: len(self.values)] = self.values
            self.values = self._buffer[: len(self.values)]


def room(dtype: DTypeLike, *shape: int) -> Array:
    """An empty array to keep. A large one stays out of the heap, where it would hold freed memory in place."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < _MAPPED_FROM:
        return np.empty(shape, dtype)
    memory = mmap.mmap(-1, size, **_PRIVATE)
    with suppress(AttributeError, OSError):  # Huge pages fill quickly, but would waste room near the end.
        memory.madvise(mmap.MADV_HUGEPAGE, 0, size * 3 // 5)
    return np.frombuffer(memory, dtype).reshape(shape)


def offsets(counts: Array) -> Array:
    """Where each of these consecutive runs starts, and then where the last one ends."""
    found = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=found[1:], dtype=np.int64)
    return found


def ranges(starts: Array, counts: Array) -> Array:
    """The ranges with these starts and lengths, end to end."""
    bounds = offsets(counts)
    found: Array = (starts - bounds[:-1]).repeat(counts) + np.arange(bounds[-1])
    return found


def owners(counts: Array) -> Array:
    """For each element of these consecutive runs, which run it is in."""
    return np.arange(len(counts)).repeat(counts)


def runs(ordered: Array) -> Array:
    """Where each run of equal values starts, and then where the last one ends."""
    edges = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    return edges.nonzero()[0]


def matches(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """The positions in `ordered` of the values that are wanted, and for each, which of those it is."""
    starts = ordered.searchsorted(wanted)
    counts = ordered.searchsorted(wanted, "right") - starts
    return ranges(starts, counts), owners(counts)


def distinct(values: Array) -> Array:
    """As `np.unique`, which is several times slower on short arrays, and slow to import."""
    ordered = np.sort(values)
    found: Array = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]]
    return found


def looked_up(table: Array, positions: Array) -> Array:
    """The values at these positions, and 0 for those outside the table."""
    if not len(table):
        return np.zeros(len(positions), np.int64)
    found: Array = table.take(positions, mode="clip") * ((positions >= 0) & (positions < len(table)))
    return found.astype(np.int64)


def maxima(groups: Array, values: Array, size: int) -> Array:
    """The greatest value in each of `size` groups, or 0."""
    found = np.zeros(size, values.dtype)
    np.maximum.at(found, groups, values)
    return found


def product(left: Array, right: Array) -> Array:
    """`left @ right`, in blocks too small for BLAS to wake its other threads, which then spin for a while."""
    block = max(1, _ONE_THREAD // max(1, right.size))
    whole = len(left) // block * block
    if not whole:
        found: Array = left @ right
        return found
    blocks = left[:whole].reshape(whole // block, block, -1) @ right
    return np.concatenate([blocks.reshape(whole, -1), left[whole:] @ right])


def relative(values: Array) -> Array:
    """Values of 0 or more, as shares of the greatest."""
    found: Array = values * (1 / (float(np.maximum.reduce(values, None)) + 1e-6))
    return found


def largest(values: Array, count: int) -> Array:
    """The positions, in order, of the `count` largest positive values. Among equals, the later ones win."""
    if len(values) <= count:
        return (values > 0).nonzero()[0]
    if len(values) > max(_SAMPLED_FROM, 16 * count):  # A sample gives a floor that most values are under.
        above = _at_least(values, values[:: int((len(values) / count) ** 0.5)], count)[0]
        if 2 * len(above) < len(values):
            found: Array = above[largest(values[above], count)]
            return found
    above, floor = _at_least(values, values, count)
    if (surplus := len(above) - count) > 0:
        kept = np.ones(len(above), bool)
        kept[(values[above] == floor).nonzero()[0][:surplus]] = False
        above = above[kept]
    return above


def _at_least(values: Array, sample: Array, rank: int) -> tuple[Array, float]:
    """The positions of the positive values that reach the one of this rank in `sample`, and that one."""
    floor = np.partition(sample, -rank)[-rank]
    return (values >= floor if floor > 0 else values > 0).nonzero()[0], floor


def signs(vectors: Array) -> Array:
    """For each row, 64-bit words with a bit set for each positive component."""
    packed = np.packbits(vectors > 0, axis=1)
    found = np.zeros((len(vectors), -(-packed.shape[1] // 8)), "<u8")
    found.view(np.uint8)[:, : packed.shape[1]] = packed
    return found


def units(vectors: Array) -> Array:
    """The rows with length 1, apart from those that are all zeros."""
    found: Array = vectors.astype(np.float32)
    found /= np.sqrt(np.einsum("...i,...i->...", found, found))[..., None] + 1e-9
    return found

"""The `segments` table: parts of the indexes. Each covers a range of `seq`, and can be rebuilt from it."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from backstory.errors import StoreError
from backstory.store import damage
from backstory.store.database import Row
from backstory.store.keys import Vault
from backstory.store.spaces import Transaction

_OF_KIND = "FROM segments WHERE space = ? AND kind = ?"
_EVERY = "SELECT kind, first_seq, last_seq, recipe FROM segments WHERE space = ?"


class Extent(NamedTuple):
    first: int
    last: int
    recipe: str
    """The version of the code or model that built it. A segment with another recipe must be rebuilt."""


@damage.decodes
def extents(tx: Transaction, kind: str, *, after: int = 0) -> list[Extent]:
    """The segments that reach past `after`, in order."""
    rows = tx.db.run(
        f"SELECT first_seq, last_seq, recipe {_OF_KIND} AND first_seq >= "
        f"coalesce((SELECT max(first_seq) {_OF_KIND} AND first_seq <= ?), 0) ORDER BY first_seq",
        *(tx.space, kind, tx.space, kind, after),
    )
    return [Extent(*row) for row in rows if row[1] > after]


def newest(tx: Transaction, kind: str, count: int) -> list[Extent]:
    """The last `count` segments, in order."""
    sql = f"SELECT first_seq, last_seq, recipe {_OF_KIND} ORDER BY first_seq DESC LIMIT ?"
    return [Extent(*row) for row in reversed(tx.db.run(sql, tx.space, kind, count))]


def read(tx: Transaction, kind: str, extent: Extent) -> bytes | None:
    """`None` if it is damaged, which is noted in `tx.damaged`."""
    rows: list[Row] = []
    with suppress(StoreError):
        rows = tx.db.run(f"SELECT body, checksum {_OF_KIND} AND first_seq = ?", tx.space, kind, extent.first)
    return _opened(tx, kind, extent, *(rows[0] if rows else (None, None)))


def read_many(tx: Transaction, kind: str, recipe: str, firsts: Iterable[int]) -> dict[int, bytes]:
    """The sound segments of this recipe that start at these values of `seq`, by their start."""
    sql = f"SELECT first_seq, last_seq, body, checksum {_OF_KIND} AND first_seq IN (??) AND recipe = ?"
    return {
        first: data
        for first, last, body, stored in tx.db.run(sql, tx.space, kind, list(firsts), recipe)
        if (data := _opened(tx, kind, Extent(first, last, recipe), body, stored))
    }


def _opened(tx: Transaction, kind: str, extent: Extent, body: object, stored: object) -> bytes | None:
    with suppress(StoreError):
        if isinstance(body, bytes) and stored == checksum(
            tx.vault, kind, extent, data := tx.vault.open(body)
        ):
            return data
    tx.damaged = True
    return None


def checksum(vault: Vault, kind: str, extent: Extent, data: bytes) -> int:
    """Keyed, so that it tells nothing of an encrypted segment."""
    return vault.hash(f"{kind} {extent.first} {extent.last} {extent.recipe} {zlib.crc32(data)}")


def damaged(tx: Transaction) -> list[tuple[str, Extent]]:
    """Read every segment, and return those that are damaged."""
    rows = tx.db.run(_EVERY, tx.space)
    return [(kind, Extent(*extent)) for kind, *extent in rows if read(tx, kind, Extent(*extent)) is None]


def write(tx: Transaction, kind: str, extent: Extent, data: bytes) -> None:
    """Store a segment in place of those that start in its range."""
    tx.db.run(f"DELETE {_OF_KIND} AND first_seq BETWEEN ? AND ?", tx.space, kind, extent.first, extent.last)
    tx.db.run(
        "INSERT INTO segments (space, kind, first_seq, last_seq, recipe, body, checksum) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(tx.space, kind, extent.first, extent.last, extent.recipe, tx.vault.seal(data)),
        checksum(tx.vault, kind, extent, data),
    )


def delete(tx: Transaction, kind: str, extent: Extent) -> None:
    tx.db.run(f"DELETE {_OF_KIND} AND first_seq = ?", tx.space, kind, extent.first)


def clear(tx: Transaction, kind: str, *, first: int | None = None) -> None:
    """Delete the segments of a kind, or those that start at `first` or later."""
    later, parameters = ("", ()) if first is None else ("AND first_seq >= ?", (first,))
    tx.db.run(f"DELETE {_OF_KIND} {later}", tx.space, kind, *parameters)


def clear_from(tx: Transaction, seq: int) -> None:
    """Delete the segments of every kind that reach `seq` or beyond."""
    tx.db.run("DELETE FROM segments WHERE space = ? AND last_seq >= ?", tx.space, seq)


def add_checksums(tx: Transaction) -> None:
    """Give format 1's segments checksums. One that cannot be decrypted gets none, and so counts as damaged."""
    one = "WHERE space = ? AND kind = ? AND first_seq = ?"
    for kind, first, last, recipe in tx.db.run(_EVERY, tx.space):
        with suppress(StoreError):
            [(body,)] = tx.db.run(f"SELECT body FROM segments {one}", tx.space, kind, first)
            value = checksum(tx.vault, kind, Extent(first, last, recipe), tx.vault.open(body))
            tx.db.run(f"UPDATE segments SET checksum = ? {one}", value, tx.space, kind, first)

"""What the tables have in common. `migrations.py` creates them, and `docs/internals.md` describes them.

Two conventions let erasure and encryption treat all tables alike: a space's rows carry its number in `space`,
and text, with everything derived from it, is only ever in a column called `body`.
Times are microseconds since 1970, UTC. `seq` counts everything that a space has recorded, across tables.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate

from backstory.store.database import Connection, Row

_BATCH_ROWS = 400
_BATCH_BYTES = 2**19

# Each table that holds a space's rows, with the rest of its primary key if it has a `body`.
TABLES: dict[str, tuple[str, ...]] = {
    "conversations": ("seq",),
    "messages": ("seq",),
    "notes": ("seq",),
    "citations": ("note", "source"),
    "documents": ("seq",),
    "sections": ("seq",),
    "metadata": ("source",),
    "segments": ("kind", "first_seq"),
    "summaries": ("conversation", "last_seq"),
    "receipts": ("number",),
    "pieces": ("conversation", "digest"),
    "showings": (),
    "dismissals": (),
    "inclusions": (),
    "tombstones": (),
    "jobs": (),
}


def bodies(db: Connection, table: str, columns: tuple[str, ...], space: int) -> Iterator[tuple[Row, bytes]]:
    """A space's bodies in one table, each with its whole primary key. One can be large, so they are read singly."""
    keys = f"SELECT space, {', '.join(columns)} FROM {table} WHERE space = ? AND body IS NOT NULL"
    for row in db.run(keys, space):
        yield row, db.run(f"SELECT body FROM {table} {where(columns)}", *row)[0][0]


def change_bodies(
    db: Connection, table: str, columns: tuple[str, ...], space: int, change: Callable[[bytes], bytes]
) -> None:
    """Pass each of a space's bodies in one table through `change`."""
    after: Row | None = ()
    while after is not None:
        after = change_batch(db, table, columns, space, change, after)


def change_batch(
    db: Connection,
    table: str,
    columns: tuple[str, ...],
    space: int,
    change: Callable[[bytes], bytes],
    after: Row,
) -> Row | None:
    """The same for a few bodies, from the first or `after` a key. Returns the last one's key, unless none follows."""
    key, marks = ", ".join(columns), ", ".join("?" * len(columns))
    rows = f"FROM {table} WHERE space = ? AND body IS NOT NULL" + f" AND ({key}) > ({marks})" * bool(after)
    ahead = db.run(f"SELECT length(body), {key} {rows} ORDER BY {key} LIMIT {_BATCH_ROWS + 1}", space, *after)
    if not ahead:
        return None
    sizes = list(accumulate(row[0] for row in ahead[:_BATCH_ROWS]))
    last = ahead[bisect_left(sizes, _BATCH_BYTES, hi=len(sizes) - 1)][1:]
    found = db.run(f"SELECT body, space, {key} {rows} AND ({key}) <= ({marks})", space, *after, *last)
    # Forgetting in another space may blank a receipt meanwhile.
    update = f"UPDATE {table} SET body = ? {where(columns)} AND body IS NOT NULL"
    db.run_many(update, [(change(body), *row) for body, *row in found])
    return None if last == ahead[-1][1:] else last


def where(columns: tuple[str, ...]) -> str:
    return "WHERE " + " AND ".join(f"{column} = ?" for column in ("space", *columns))
